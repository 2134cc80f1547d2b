//! Answers what a guest or its driver tells wasmbench, whatever engine they run on.

use super::output::Outputs;
use super::protocol::{Counts, Fault, Job};
use super::tally::Event;
use super::timer::{self, Bracket};
use super::{events, returned};
use crate::inspect::host_calls::HostCall;
use std::borrow::Cow;
use std::cell::RefCell;
use std::ops::Range;
use std::sync::OnceLock;
use std::time::{Duration, UNIX_EPOCH};

const LONGEST_NAME: u64 = 200;
const LONGEST_MESSAGE: u64 = 2000;
/// What ends a call in which the guest suspends itself. In its set-up, that is no fault.
pub const SUSPENDED: &str = "it called wasmbench.suspend outside wasmbench_find";

/// What an engine knows of the guest that is calling.
pub trait Guest {
    /// `None` unless all of it lies in the guest's memory.
    fn bytes(&mut self, at: u64, length: u64) -> Option<Cow<'_, [u8]>>;

    fn c_string_length(&mut self, _at: u64) -> Option<u64> {
        None
    }

    fn counts(&mut self) -> Counts {
        Counts::NONE
    }

    /// The time since 1970.
    fn now(&mut self) -> Duration {
        UNIX_EPOCH.elapsed().unwrap_or_default()
    }
}

struct Host {
    texts: Vec<String>,
    outputs: Outputs,
    checks_returned: bool,
}

static HOST: OnceLock<Host> = OnceLock::new();

thread_local! {
    static RESULTS: RefCell<Vec<u64>> = RefCell::default();
    static BLOCKS: RefCell<Vec<Range<u64>>> = RefCell::default();
}

/// `texts` are the driver's.
pub fn install(job: &Job, texts: &[String], outputs: &Outputs) {
    HOST.get_or_init(|| Host {
        texts: texts.to_vec(),
        outputs: outputs.clone(),
        checks_returned: job.watched[2],
    });
}

/// Moves the bits of the results that were told since the last time.
#[inline]
pub fn take_results(results: &mut Vec<u64>) {
    results.clear();
    RESULTS.with_borrow_mut(|told| results.append(told));
}

pub fn take_blocks() -> Vec<Range<u64>> {
    BLOCKS.take()
}

pub fn note_block(block: Range<u64>) {
    BLOCKS.with_borrow_mut(|blocks| blocks.push(block));
}

/// See [`returned::check`].
pub fn check_returned() -> std::io::Result<u64> {
    returned::check(HOST.get().filter(|host| host.checks_returned).map(|host| &host.outputs.0[2]))
}

fn driver_text(number: u64) -> String {
    HOST.get().and_then(|host| host.texts.get(number as usize).cloned()).unwrap_or_default()
}

fn text(guest: &mut impl Guest, at: u64, length: u64) -> Result<String, Fault> {
    let outside = || Fault::trap("it gave wasmbench a text that lies outside its memory");
    Ok(String::from_utf8_lossy(&guest.bytes(at, length).ok_or_else(outside)?).into_owned())
}

/// It is UTF-16, with its length in bytes just before it.
fn assemblyscript_text(guest: &mut impl Guest, at: u64, most_bytes: u64) -> Option<String> {
    let length = u32::from_le_bytes(*guest.bytes(at.checked_sub(4)?, 4)?.first_chunk()?);
    let bytes = guest.bytes(at, most_bytes.min(length.into()))?;
    Some(encoding_rs::UTF_16LE.decode_without_bom_handling(&bytes).0.into_owned())
}

/// A fault ends the guest's call.
#[inline]
pub fn answer(
    guest: &mut impl Guest,
    call: u32,
    at: u64,
    length: u64,
    amount: u64,
) -> Result<u64, Fault> {
    use HostCall::*;
    match HostCall::from_repr(call as usize).unwrap_or(Nothing) {
        control @ (Start | Stop | Restart | SpanStart | SpanEnd) => {
            timer::control(control, guest.counts())
        }
        Elapsed => timer::replace_time(amount, guest.counts()),
        Begin => {
            timer::begin(Bracket::from_repr(at as usize).unwrap_or(Bracket::Call), guest.counts())
        }
        End => timer::end(guest.counts()),
        Keep => {
            let length = if length == u64::from(u32::MAX) {
                guest.c_string_length(at)
            } else {
                Some(length)
            };
            let bytes = length.and_then(|length| guest.bytes(at, length));
            return Ok(bytes
                .inspect(|bytes| returned::keep(bytes))
                .map_or(u64::MAX, |bytes| bytes.len() as u64));
        }
        Returned => RESULTS.with_borrow_mut(|results| results.push(amount)),
        call => return answer_rarely(guest, call, at, length, amount),
    }
    Ok(0)
}

fn answer_rarely(
    guest: &mut impl Guest,
    call: HostCall,
    at: u64,
    length: u64,
    amount: u64,
) -> Result<u64, Fault> {
    use HostCall::*;
    let mut failure = None;
    let mut name =
        || text(guest, at, length.min(LONGEST_NAME)).map_err(|fault| failure = Some(fault)).ok();
    match call {
        Count => events::report(|| Some(Event::Count(name()?, amount))),
        Enter => events::report(|| Some(Event::Enter(name()?))),
        EnterPart => events::report(|| Some(Event::Enter(driver_text(at)))),
        Leave => events::report(|| Some(Event::Leave)),
        Bytes => events::report(|| Some(Event::Bytes(amount))),
        Items => events::report(|| Some(Event::Items(amount))),
        Allocated => events::report(|| Some(Event::Allocated { address: at, size: length })),
        Freed => events::report(|| Some(Event::Freed(at))),
        Initialized => events::report(|| Some(Event::Initialized)),
        Counting => return Ok(events::wanted().into()),
        Differs => return Ok(check_returned()?),
        Block => note_block(at..at + length),
        // `Math.random` starts from this. A constant makes its results checkable.
        Seed => return Ok(1f64.to_bits()),
        DateNow => return Ok((guest.now().as_millis() as f64).to_bits()),
        PerformanceNow => {
            static ORIGIN: OnceLock<Duration> = OnceLock::new();
            let now = guest.now();
            return Ok(
                (now.saturating_sub(*ORIGIN.get_or_init(|| now)).as_secs_f64() * 1e3).to_bits()
            );
        }
        Print | PrintError => {
            let outside = || Fault::trap("it printed a string that lies outside its memory");
            let line = assemblyscript_text(guest, at, u64::MAX).ok_or_else(outside)? + "\n";
            let stream = HOST.get().map(|host| &host.outputs.0[usize::from(call == PrintError)]);
            stream.map(|stream| stream.append(line.as_bytes())).transpose()?;
        }
        Abort if (at, length, amount) == (0, 0, 0) => return Err(Fault::trap("abort")),
        Abort => {
            let [message, file] = [at, length]
                .map(|at| assemblyscript_text(guest, at, LONGEST_MESSAGE).unwrap_or_default());
            return Err(Fault::trap(format!("abort: {message} at {file}:{amount}")));
        }
        Fail => return Err(Fault::trap(text(guest, at, length.min(LONGEST_MESSAGE))?)),
        Suspend => return Err(Fault::trap(SUSPENDED)),
        Trap => return Err(Fault::trap(driver_text(at))),
        Malformed => {
            return Err(Fault::Malformed { flaw: length, at, length: amount as i64, call: 1 });
        }
        _ => {}
    }
    failure.map_or(Ok(0), Err)
}
