//! The imports through which a core module reports a failure, counters, spans and allocations.

use super::host::Host;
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
    let memory = caller.get_export("memory").and_then(Extern::into_memory);
    let memory = memory.map_or(&[][..], |memory| memory.data(&*caller));
    let text = memory.get(at as usize..).and_then(|rest| rest.get(..longest.min(length as usize)));
    text.map(<[u8]>::to_vec)
        .ok_or_else(|| format_err!("it gave wasmbench a text that lies outside its memory"))
}
