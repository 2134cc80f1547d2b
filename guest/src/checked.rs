//! What a case may return.

use core::fmt::Debug;
use core::hash::{Hash, Hasher};

/// A result that wasmbench can hold against a `.result` file: a number, a `bool`, nothing, or a
/// `Result` of those, whose error fails the case.
#[diagnostic::on_unimplemented(
    message = "a wasmbench case cannot return `{Self}`",
    note = "return a number, such as `wasmbench_guest::digest(&value)`"
)]
pub trait Checked {
    /// The type that the export returns, which is the same on every target.
    type Exported;

    /// The value that the export returns.
    fn export(self) -> Self::Exported;
}

macro_rules! exported_as {
    ($exported:ty: $($type:ty),*) => {
        $(impl Checked for $type {
            type Exported = $exported;

            #[inline]
            fn export(self) -> $exported {
                self as $exported
            }
        })*
    };
}

exported_as!(i32: bool, char, i8, u8, i16, u16, i32, u32);
exported_as!(i64: i64, u64, isize, usize);
exported_as!(f32: f32);
exported_as!(f64: f64);

impl Checked for () {
    type Exported = ();

    fn export(self) {}
}

impl<T: Checked, E: Debug> Checked for Result<T, E> {
    type Exported = T::Exported;

    fn export(self) -> T::Exported {
        self.expect("the case returned an error").export()
    }
}

/// Turns a larger result into a number that is the same on both sides. Call it outside the timer.
///
/// A slice of `usize` or `isize` is hashed as it lies in memory, so convert those first.
pub fn digest<T: Hash + ?Sized>(value: &T) -> u64 {
    let mut hasher = Fnv(0xcbf2_9ce4_8422_2325);
    value.hash(&mut hasher);
    hasher.finish()
}

/// FNV-1a, with lengths and discriminants widened to 64 bits.
struct Fnv(u64);

impl Hasher for Fnv {
    fn write(&mut self, bytes: &[u8]) {
        for byte in bytes {
            self.0 = (self.0 ^ u64::from(*byte)).wrapping_mul(0x100_0000_01b3);
        }
    }

    fn write_usize(&mut self, value: usize) {
        self.write_u64(value as u64);
    }

    fn write_isize(&mut self, value: isize) {
        self.write_i64(value as i64);
    }

    fn finish(&self) -> u64 {
        self.0
    }
}
