//! Answers a twin's calls, which reach us through `shim.c`.

use crate::worker::host::{self, Guest};
use crate::worker::protocol::{Ending, Fault};
use anyhow::Result;
use libloading::os::unix::{Library, RTLD_GLOBAL, RTLD_NOW};
use std::borrow::Cow;
use std::ffi::c_uint;
use std::io::Write;
use std::path::Path;

pub static SHIM: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/libengine.so"));

type Tell = extern "C" fn(c_uint, usize, usize, u64) -> u64;

pub fn install(shim: &Path) -> Result<()> {
    // SAFETY: the shim is our own. It has no constructors, `wasmbench_tell` has this type there, and
    // it is never unloaded.
    unsafe {
        let shim = Library::open(Some(shim), RTLD_NOW | RTLD_GLOBAL)?;
        **shim.get::<*mut Tell>("wasmbench_tell")? = tell;
        std::mem::forget(shim);
    }
    Ok(())
}

struct Twin;

impl Guest for Twin {
    fn bytes(&mut self, at: u64, length: u64) -> Option<Cow<'_, [u8]>> {
        // SAFETY: the twin vouches for the texts that it passes. If it is mistaken, the damage stays
        // in this process, whose results are checked.
        let bytes = || unsafe { std::slice::from_raw_parts(at as *const u8, length as usize) };
        Some(if length == 0 { &[] } else { bytes() }.into())
    }
}

extern "C" fn tell(call: c_uint, at: usize, length: usize, amount: u64) -> u64 {
    host::answer(&mut Twin, call, at as u64, length as u64, amount).unwrap_or_else(|fault| {
        if let Fault::Deviated { ending: Ending::Trapped(cause), .. } = fault {
            // The parent shows the end of this stream. There is nobody to tell if it is closed.
            let _ = std::io::stderr().write_all(format!("\n{cause}\n").as_bytes());
        }
        std::process::abort()
    })
}
