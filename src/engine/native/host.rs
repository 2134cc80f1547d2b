//! Answers a twin's calls, which reach us through `shim.c`.

use crate::worker::events::{self, Event, LONGEST_MESSAGE, LONGEST_NAME};
use crate::worker::timer::{self, Control};
use anyhow::Result;
use libloading::os::unix::{Library, RTLD_GLOBAL, RTLD_NOW};
use std::ffi::c_uint;
use std::io::Write;
use std::path::Path;

pub static SHIM: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/libengine.so"));

type Host = unsafe extern "C" fn(c_uint, *const u8, usize, u64) -> u32;

pub fn install(shim: &Path) -> Result<()> {
    // SAFETY: the shim is our own `shim.c`. It has no constructors, `wasmbench_host` has this type
    // there, and it is never unloaded.
    unsafe {
        let shim = Library::open(Some(shim), RTLD_NOW | RTLD_GLOBAL)?;
        **shim.get::<*mut Host>("wasmbench_host")? = host;
        std::mem::forget(shim);
    }
    Ok(())
}

/// # Safety
/// Where the function takes a text, `address` must point at `length` bytes.
unsafe extern "C" fn host(function: c_uint, address: *const u8, length: usize, amount: u64) -> u32 {
    if let Some((.., control)) = Control::IMPORTS.get(function as usize) {
        timer::control(*control, 0);
        return 0;
    }
    let text = |longest: usize| match length {
        0 => &[][..],
        // SAFETY: the caller vouches for these bytes.
        _ => unsafe { std::slice::from_raw_parts(address, length.min(longest)) },
    };
    events::report(match function {
        5 => {
            // The parent shows the end of this stream. There is nobody to tell if it is closed.
            let _ = std::io::stderr().write_all(&[b"\n", text(LONGEST_MESSAGE), b"\n"].concat());
            std::process::abort()
        }
        6 => return events::wanted(),
        7 => Event::Count(text(LONGEST_NAME), amount),
        8 => Event::Enter(text(LONGEST_NAME)),
        9 => Event::Leave,
        10 => Event::Bytes(amount),
        11 => Event::Items(amount),
        12 => Event::Allocated { address: address.addr() as u64, size: length as u64 },
        13 => Event::Freed(address.addr() as u64),
        _ => {
            timer::replace_time(amount, 0);
            return 0;
        }
    });
    0
}
