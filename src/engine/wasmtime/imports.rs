//! What wasmtime itself supplies to core modules: WASI, and the way to wasmbench.

use super::faults;
use super::world::{self, Host};
use crate::inspect::driver::HOST;
use crate::inspect::imports::WASI_MODULES;
use crate::worker::host::{self, Guest};
use crate::worker::protocol::Counts;
use std::borrow::Cow;
use std::time::Duration;
use wasmtime::{Caller, Engine, Extern, Linker, Result, format_err};
use wasmtime_wasi::I32Exit;
use wasmtime_wasi::p1::WasiP1Ctx;

pub fn wasi_linker<T: Send + 'static>(
    engine: &Engine,
    wasi: impl Fn(&mut T) -> &mut WasiP1Ctx + Copy + Send + Sync + 'static,
) -> Result<Linker<T>> {
    let mut linker = Linker::new(engine);
    wasmtime_wasi::p1::add_to_linker_sync(&mut linker, wasi)?;
    wasmtime_wasi::p0::add_to_linker_sync(&mut linker, wasi)?;
    linker.allow_shadowing(true);
    for wasi in WASI_MODULES {
        // wasmtime's own refuses codes from 126 up; a process would keep their low byte.
        linker.func_wrap(wasi, "proc_exit", |code: i32| -> Result<()> {
            Err(I32Exit(code & 0xff).into())
        })?;
    }
    Ok(linker)
}

pub fn linker(engine: &Engine) -> Result<Linker<Host>> {
    let mut linker = wasi_linker(engine, |host: &mut Host| &mut host.wasi)?;
    linker.func_wrap(
        HOST,
        "tell",
        |mut caller: Caller<Host>, call, at: u32, length: u32, amount| {
            host::answer(&mut caller, call, at.into(), length.into(), amount)
                .map_err(faults::into_error)
        },
    )?;
    // For a preload that has a memory of its own, as one in C has.
    for (name, reads_guest) in [("guest_read", true), ("guest_write", false)] {
        linker.func_wrap(
            "wasmbench",
            name,
            move |mut caller: Caller<Host>, to: u32, from: u32, length: u32| {
                let [preload, guest] = [caller.get_export("memory"), caller.data().memory.clone()]
                    .map(|memory| memory?.into_memory());
                let (source, target) =
                    if reads_guest { guest.zip(preload) } else { preload.zip(guest) }.ok_or_else(
                        || {
                            format_err!(
                                "{name} needs a preload and a guest that each have a memory"
                            )
                        },
                    )?;
                let [to, from, length] = [to, from, length].map(|number| number as usize);
                wasmtime::ensure!(
                    from + length <= source.data_size(&caller)
                        && to + length <= target.data_size(&caller),
                    "out of bounds memory access in {name}"
                );
                // SAFETY: both ranges lie in their memories, which no wasm code is using just now.
                unsafe {
                    std::ptr::copy(
                        source.data_ptr(&caller).add(from),
                        target.data_ptr(&caller).add(to),
                        length,
                    )
                };
                Ok(())
            },
        )?;
    }
    Ok(linker)
}

#[inline]
fn memory<'a>(caller: &'a Caller<Host>) -> &'a [u8] {
    match &caller.data().memory {
        Some(Extern::Memory(memory)) => memory.data(caller),
        Some(Extern::SharedMemory(memory)) => {
            let cells = memory.data();
            // SAFETY: a guest gets no second thread, and its only one is waiting for this call.
            unsafe { std::slice::from_raw_parts(cells.as_ptr().cast(), cells.len()) }
        }
        _ => &[],
    }
}

impl Guest for Caller<'_, Host> {
    #[inline]
    fn bytes(&mut self, at: u64, length: u64) -> Option<Cow<'_, [u8]>> {
        memory(self).get(at as usize..(at + length) as usize).map(Cow::from)
    }

    fn c_string_length(&mut self, at: u64) -> Option<u64> {
        memchr::memchr(0, memory(self).get(at as usize..)?).map(|length| length as u64)
    }

    #[inline]
    fn counts(&mut self) -> Counts {
        world::counts(self)
    }

    fn now(&mut self) -> Duration {
        self.data().now()
    }
}
