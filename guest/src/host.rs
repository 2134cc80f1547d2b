//! The functions that wasmbench supplies, as `docs/abi.md` gives them.

macro_rules! host_functions {
    ($(fn $name:ident($($argument:ident: $type:ty),*) $(-> $result:ty)?;)*) => {
        #[cfg(target_family = "wasm")]
        #[link(wasm_import_module = "wasmbench")]
        extern "C" {
            $(pub fn $name($($argument: $type),*) $(-> $result)?;)*
        }

        // Looked up by name, so that the crate's own tests and programs still link without us.
        $(#[cfg(not(target_family = "wasm"))]
        pub unsafe fn $name($($argument: $type),*) $(-> $result)? {
            static SYMBOL: native::Symbol =
                native::Symbol::new(concat!("wasmbench_", stringify!($name), "\0"));
            type Function = unsafe extern "C" fn($($type),*) $(-> $result)?;
            // SAFETY: wasmbench defines the symbol with this signature, and null becomes `None`.
            let function: Option<Function> = unsafe { core::mem::transmute(SYMBOL.address()) };
            // SAFETY: the caller vouches for the arguments.
            function.map_or_else(Default::default, |function| unsafe { function($($argument),*) })
        })*
    };
}

host_functions! {
    fn start();
    fn stop();
    fn restart();
    fn elapsed(nanoseconds: u64);
    fn suspend();
    fn fail(message: *const u8, length: usize);
    fn counting() -> u32;
    fn count(name: *const u8, length: usize, amount: u64);
    fn enter(name: *const u8, length: usize);
    fn leave();
    fn bytes(per_operation: u64);
    fn items(per_operation: u64);
    fn allocated(address: *const u8, size: usize);
    fn freed(address: *const u8);
}

/// Leaves the export for good, without unwinding.
pub fn suspend_for_good() -> ! {
    // SAFETY: it takes no arguments.
    unsafe { suspend() };
    unreachable!("only wasmbench can suspend a program")
}

/// Runs `work` until it calls [`suspend_for_good`], after which its frames stay as they are for good.
pub fn run_until_suspended(work: extern "C" fn()) {
    // A module is left through a trap, which does not unwind the stack in linear memory.
    #[cfg(target_family = "wasm")]
    work();
    #[cfg(not(target_family = "wasm"))]
    {
        static SYMBOL: native::Symbol = native::Symbol::new("wasmbench_on_new_stack\0");
        // SAFETY: wasmbench defines the symbol with this signature, and null becomes `None`.
        let run: Option<extern "C" fn(extern "C" fn())> =
            unsafe { core::mem::transmute(SYMBOL.address()) };
        run.map_or_else(|| work(), |run| run(work));
    }
}

#[cfg(not(target_family = "wasm"))]
mod native {
    use core::ffi::c_void;
    use core::ptr::null_mut;
    use core::sync::atomic::{AtomicPtr, Ordering::Relaxed};

    pub struct Symbol {
        /// Ends with a zero byte.
        name: &'static str,
        address: AtomicPtr<c_void>,
    }

    impl Symbol {
        pub const fn new(name: &'static str) -> Self {
            Self { name, address: AtomicPtr::new(null_mut()) }
        }

        /// Null outside wasmbench.
        pub fn address(&self) -> *mut c_void {
            if self.address.load(Relaxed).is_null() {
                self.address.store(look_up(self.name), Relaxed);
            }
            self.address.load(Relaxed)
        }
    }

    #[cfg(unix)]
    fn look_up(name: &str) -> *mut c_void {
        extern "C" {
            fn dlsym(library: isize, name: *const u8) -> *mut c_void;
        }
        const ANY_LIBRARY: isize = if cfg!(target_vendor = "apple") { -2 } else { 0 };
        // SAFETY: that is `RTLD_DEFAULT`, and the name ends with a zero byte.
        unsafe { dlsym(ANY_LIBRARY, name.as_ptr()) }
    }

    #[cfg(not(unix))]
    fn look_up(_name: &str) -> *mut c_void {
        null_mut()
    }
}
