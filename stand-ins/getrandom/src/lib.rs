//! A stand-in for getrandom 0.2 to 0.4. It needs nothing of the system, and gives the same numbers
//! on every target, so that a module and its twin work on the same data.

#![no_std]

#[cfg(feature = "std")]
extern crate std;

use core::fmt;
use core::mem::MaybeUninit;
use core::num::NonZeroU32;
use core::sync::atomic::{AtomicU64, Ordering::Relaxed};

pub use {fill as getrandom, fill_uninit as getrandom_uninit};

/// SplitMix64.
fn next() -> u64 {
    const STEP: u64 = 0x9e37_79b9_7f4a_7c15;
    static STATE: AtomicU64 = AtomicU64::new(STEP);
    let mixed = STATE.fetch_add(STEP, Relaxed);
    let mixed = (mixed ^ (mixed >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let mixed = (mixed ^ (mixed >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    mixed ^ (mixed >> 31)
}

pub fn u64() -> Result<u64, Error> {
    Ok(next())
}

pub fn u32() -> Result<u32, Error> {
    Ok(next() as u32)
}

pub fn fill(bytes: &mut [u8]) -> Result<(), Error> {
    for chunk in bytes.chunks_mut(8) {
        chunk.copy_from_slice(&next().to_le_bytes()[..chunk.len()]);
    }
    Ok(())
}

pub fn fill_uninit(bytes: &mut [MaybeUninit<u8>]) -> Result<&mut [u8], Error> {
    bytes.fill(MaybeUninit::new(0));
    // SAFETY: every byte has just been written, and both types have one layout.
    let bytes = unsafe { &mut *(core::ptr::from_mut(bytes) as *mut [u8]) };
    fill(bytes).map(|()| bytes)
}

/// A source that a program registers is never asked.
#[macro_export]
macro_rules! register_custom_getrandom {
    ($source:path) => {
        const _: fn(&mut [u8]) -> ::core::result::Result<(), $crate::Error> = $source;
    };
}

pub type RawOsError = i32;

/// Only other crates ever make one.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Error(NonZeroU32);

impl Error {
    pub const INTERNAL_START: u32 = 1 << 31;
    pub const CUSTOM_START: u32 = 3 << 30;
    pub const UNSUPPORTED: Self = Self::numbered(Self::INTERNAL_START);
    pub const ERRNO_NOT_POSITIVE: Self = Self::numbered(Self::INTERNAL_START + 1);
    pub const UNEXPECTED: Self = Self::numbered(Self::INTERNAL_START + 2);

    const fn numbered(code: u32) -> Self {
        Self(NonZeroU32::MIN.saturating_add(code - 1))
    }

    pub const fn new_custom(code: u16) -> Self {
        Self::numbered(Self::CUSTOM_START + code as u32)
    }

    pub const fn code(self) -> NonZeroU32 {
        self.0
    }

    pub fn raw_os_error(self) -> Option<RawOsError> {
        self.0.get().try_into().ok()
    }
}

impl From<NonZeroU32> for Error {
    fn from(code: NonZeroU32) -> Self {
        Self(code)
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "no random numbers, code {}", self.0)
    }
}

impl core::error::Error for Error {}

#[cfg(feature = "std")]
impl From<Error> for std::io::Error {
    fn from(error: Error) -> Self {
        Self::other(error)
    }
}

#[cfg(feature = "sys_rng")]
pub use {rand_core, system_generator::SysRng};

#[cfg(feature = "sys_rng")]
mod system_generator {
    use crate::Error;

    #[derive(Debug, Clone, Copy, Default)]
    pub struct SysRng;

    impl rand_core::TryRng for SysRng {
        type Error = Error;

        fn try_next_u32(&mut self) -> Result<u32, Error> {
            crate::u32()
        }

        fn try_next_u64(&mut self) -> Result<u64, Error> {
            crate::u64()
        }

        fn try_fill_bytes(&mut self, bytes: &mut [u8]) -> Result<(), Error> {
            crate::fill(bytes)
        }
    }

    impl rand_core::TryCryptoRng for SysRng {}
}
