//! What `#[case]` expands to: the function itself, and a `bench_*` export per size.

#[doc(hidden)]
#[macro_export]
macro_rules! __case {
    ([$($options:tt)*] $(#[$meta:meta])* $vis:vis fn $name:ident $params:tt $(-> $result:ty)?
        { $($body:tt)* }) => {
        $(#[$meta])*
        $vis fn $name $params $(-> $result)? {
            $crate::__case!(@throughput $($options)*);
            $($body)*
        }
        $crate::__case!(@sizes [$name $params [$($result)?]] $($options)*);
    };

    (@throughput) => {};
    (@throughput sizes = $sizes:tt $(, $($rest:tt)*)?) => {
        $crate::__case!(@throughput $($($rest)*)?)
    };
    (@throughput bytes = $amount:expr $(, $($rest:tt)*)?) => {
        $crate::bytes($amount as u64);
        $crate::__case!(@throughput $($($rest)*)?)
    };
    (@throughput items = $amount:expr $(, $($rest:tt)*)?) => {
        $crate::items($amount as u64);
        $crate::__case!(@throughput $($($rest)*)?)
    };

    (@sizes $function:tt) => { $crate::__case!(@export $function); };
    (@sizes $function:tt sizes = [$($size:literal),+ $(,)?] $($rest:tt)*) => {
        $($crate::__case!(@export $function $size);)+
    };
    (@sizes $function:tt sizes $($rest:tt)*) => {
        ::core::compile_error!("write the sizes as whole numbers: `sizes = [1000, 1_000_000]`");
    };
    (@sizes $function:tt $key:ident = $value:expr $(, $($rest:tt)*)?) => {
        $crate::__case!(@sizes $function $($($rest)*)?);
    };

    (@export [$name:ident $params:tt []] $($size:literal)?) => {
        $crate::__case!(@export [$name $params [()]] $($size)?);
    };
    (@export [$name:ident ($handle:tt: &mut $($rest:tt)*) [$result:ty]] $($size:literal)?) => {
        const _: () = {
            #[unsafe(export_name = ::core::concat!("bench_", ::core::stringify!($name) $(, "_", $size)?))]
            extern "C" fn __export(n: u64) -> <$result as $crate::Checked>::Exported {
                let handle = &mut $crate::__private::bencher(n);
                $crate::Checked::export($name(handle $(, $crate::black_box($size))?))
            }
        };
    };
    (@export [$name:ident $params:tt [$result:ty]] $($size:literal)?) => {
        const _: () = {
            #[unsafe(export_name = ::core::concat!("bench_", ::core::stringify!($name) $(, "_", $size)?))]
            extern "C" fn __export() -> <$result as $crate::Checked>::Exported {
                $crate::Checked::export($name($($crate::black_box($size))?))
            }
        };
    };

    ($($other:tt)*) => {
        ::core::compile_error!(
            "#[case] goes on a plain function, not a generic or async one, and its options are \
             `sizes = […]`, `bytes = …` and `items = …`"
        );
    };
}
