//! Shows a panic's message, even on a target that has no standard error.

use crate::host;
use core::fmt::{self, Display, Write};

/// The start of a message. The heap may be what failed, or may not exist.
struct Message {
    bytes: [u8; 600],
    length: usize,
}

impl Write for Message {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        for (slot, byte) in self.bytes[self.length..].iter_mut().zip(text.bytes()) {
            *slot = if byte == b'\n' { b' ' } else { byte };
            self.length += 1;
        }
        Ok(())
    }
}

/// Fails the case. It returns only outside wasmbench.
pub fn report_panic(info: &dyn Display) {
    let mut message = Message { bytes: [0; 600], length: 0 };
    // A message whose formatting fails is shown as far as it got.
    let _ = write!(message, "{info}");
    // SAFETY: that many bytes have been written.
    unsafe { host::fail(message.bytes.as_ptr(), message.length) }
}

/// wasmbench calls this once, before any case.
#[cfg(feature = "std")]
#[no_mangle]
extern "C" fn wasmbench_setup() {
    std::panic::set_hook(std::boxed::Box::new(|info| report_panic(info)));
}

/// Defines the panic handler of a `no_std` crate, which shows the message and fails the case.
#[macro_export]
macro_rules! panic_handler {
    () => {
        #[cfg(not(test))]
        const _: () = {
            #[panic_handler]
            fn panic(info: &::core::panic::PanicInfo) -> ! {
                $crate::__private::report_panic(info);
                loop {}
            }

            // The precompiled `core` and `alloc` name this, though nothing ever unwinds.
            #[cfg(not(target_family = "wasm"))]
            #[unsafe(no_mangle)]
            extern "C" fn rust_eh_personality() {}
        };
    };
}
