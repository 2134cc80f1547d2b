//! How much an operation handles.

use std::mem::{size_of, size_of_val};

/// An unsigned integer, or a reference to one.
pub trait Count {
    fn count(&self) -> u64;
}

macro_rules! counts {
    ($($type:ty),*) => {
        $(impl Count for $type {
            fn count(&self) -> u64 {
                *self as u64
            }
        }

        impl IntoCounter for $type {
            type Counter = ItemsCount;

            fn into_counter(self) -> ItemsCount {
                ItemsCount::new(self)
            }
        })*
    };
}

// `i32` is what a bare literal becomes.
counts!(u8, u16, u32, u64, usize, i32);

impl<T: Count> Count for &T {
    fn count(&self) -> u64 {
        T::count(self)
    }
}

pub trait Counter: Sized {
    #[doc(hidden)]
    const DECLARE: fn(u64);
    #[doc(hidden)]
    fn amount(&self) -> u64;
    #[doc(hidden)]
    fn of_amount(amount: u64) -> Self;
}

/// A counter, or a plain number of items.
pub trait IntoCounter {
    type Counter: Counter;

    fn into_counter(self) -> Self::Counter;
}

impl<C: Counter> IntoCounter for C {
    type Counter = C;

    fn into_counter(self) -> C {
        self
    }
}

macro_rules! counter {
    ($name:ident, $declare:expr) => {
        #[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
        pub struct $name(u64);

        impl $name {
            pub fn new<N: Count>(count: N) -> Self {
                Self(count.count())
            }
        }

        impl<N: Count> From<N> for $name {
            fn from(count: N) -> Self {
                Self::new(count)
            }
        }

        impl Counter for $name {
            const DECLARE: fn(u64) = $declare;

            fn amount(&self) -> u64 {
                self.0
            }

            fn of_amount(amount: u64) -> Self {
                Self(amount)
            }
        }
    };
}

counter!(BytesCount, wasmbench_harness::bytes);
counter!(ItemsCount, wasmbench_harness::items);
counter!(CharsCount, wasmbench_harness::items);
counter!(CyclesCount, drop);

macro_rules! bytes_of_numbers {
    ($($type:ident),*) => {
        $(pub const fn $type(count: usize) -> Self {
            Self::of_many::<$type>(count)
        })*
    };
}

impl BytesCount {
    bytes_of_numbers!(f32, f64, u8, u16, u32, u64, u128, usize, i8, i16, i32, i64, i128, isize);

    pub const fn of<T>() -> Self {
        Self::of_many::<T>(1)
    }

    pub const fn of_many<T>(count: usize) -> Self {
        Self(size_of::<T>() as u64 * count as u64)
    }

    pub fn of_val<T: ?Sized>(value: &T) -> Self {
        Self::new(size_of_val(value))
    }

    pub fn of_iter<T, I: IntoIterator<Item = T>>(items: I) -> Self {
        Self::of_many::<T>(items.into_iter().count())
    }

    pub fn of_str<S: ?Sized + AsRef<str>>(text: &S) -> Self {
        Self::of_val(text.as_ref())
    }

    pub fn of_slice<T, S: ?Sized + AsRef<[T]>>(items: &S) -> Self {
        Self::of_val(items.as_ref())
    }
}

impl CharsCount {
    pub fn of_str<S: ?Sized + AsRef<str>>(text: &S) -> Self {
        Self::new(text.as_ref().chars().count())
    }
}

impl ItemsCount {
    pub fn of_iter<T, I: IntoIterator<Item = T>>(items: I) -> Self {
        Self::new(items.into_iter().count())
    }
}

#[derive(Debug, Clone, Copy, Default)]
pub enum BytesFormat {
    #[default]
    Decimal,
    Binary,
}
