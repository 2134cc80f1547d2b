//! The imports through which a core module reports a failure, counters, spans and allocations.

use super::world::Host;
use crate::worker::events::{self, Event, LONGEST_MESSAGE, LONGEST_NAME};
use wasmtime::{Caller, Extern, Linker, Result, bail, format_err};

const MODULE: &str = "wasmbench";

pub fn add_to_linker(linker: &mut Linker<Host>) -> Result<()> {
    linker.func_wrap(MODULE, "fail", |mut caller: Caller<Host>, at, length| -> Result<()> {
        bail!("{}", String::from_utf8_lossy(&text(&mut caller, at, length, LONGEST_MESSAGE)?))
    })?;
    linker.func_wrap(MODULE, "counting", events::wanted)?;
    linker.func_wrap(MODULE, "count", |mut caller: Caller<Host>, at, length, amount: u64| {
        let fetch = || text(&mut caller, at, length, LONGEST_NAME);
        events::report_named(fetch, |name| Event::Count(name, amount))
    })?;
    linker.func_wrap(MODULE, "enter", |mut caller: Caller<Host>, at, length| {
        let fetch = || text(&mut caller, at, length, LONGEST_NAME);
        events::report_named(fetch, |name| Event::Enter(name))
    })?;
    linker.func_wrap(MODULE, "leave", || events::report(Event::Leave))?;
    linker.func_wrap(MODULE, "bytes", |amount| events::report(Event::Bytes(amount)))?;
    linker.func_wrap(MODULE, "items", |amount| events::report(Event::Items(amount)))?;
    linker.func_wrap(MODULE, "allocated", |address: u32, size: u32| {
        events::report(Event::Allocated { address: address.into(), size: size.into() });
    })?;
    linker
        .func_wrap(MODULE, "freed", |address: u32| events::report(Event::Freed(address.into())))?;
    Ok(())
}

fn text(caller: &mut Caller<Host>, at: u32, length: u32, longest: usize) -> Result<Vec<u8>> {
    let range = at as usize..at as usize + longest.min(length as usize);
    let text = match caller.get_export("memory") {
        Some(Extern::Memory(memory)) => memory.data(&*caller).get(range).map(<[u8]>::to_vec),
        Some(Extern::SharedMemory(memory)) => memory.data().get(range).map(|cells| {
            // SAFETY: a guest gets no second thread, and its only one is waiting for this call.
            cells.iter().map(|cell| unsafe { *cell.get() }).collect()
        }),
        _ => None,
    };
    text.ok_or_else(|| format_err!("it gave wasmbench a text that lies outside its memory"))
}
