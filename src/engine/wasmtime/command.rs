//! Drives a core module as a WASI command: a fresh instance for every call of `_start`.

use super::answers::{answer, ending_of};
use super::link::{Core, Live};
use super::world::fuel_used;
use crate::worker::Program;
use crate::worker::protocol::{Answer, Ending, Job, Reply, Request};
use crate::worker::timer::{self, Bracket, Meter};

pub struct CommandProgram {
    core: Core,
    /// `None` where the module is only to be loaded.
    bracket: Option<Bracket>,
    times_instances: bool,
    meter: Meter,
    /// Kept until the next call, so that the parent can sample its memory.
    last: Option<Live>,
}

impl CommandProgram {
    pub fn new(core: Core, Job { drive, times_instances, .. }: &Job) -> Self {
        let bracket = drive.is_command().then(|| Bracket::of(drive));
        let times_instances = *times_instances && bracket == Some(Bracket::Call);
        Self { core, bracket, times_instances, meter: Meter::new(), last: None }
    }
}

impl Program for CommandProgram {
    fn load(&mut self, recompile: bool) -> Reply {
        self.last = None;
        if self.bracket.is_some() {
            self.core.module(recompile)?;
            if self.times_instances {
                self.core.link_ahead()?;
            }
            return Ok(Answer::default());
        }
        let live = self.last.insert(self.core.instantiate(recompile)?);
        Ok(Answer { linear_bytes: Some(self.core.linear_bytes(live)), ..Answer::default() })
    }

    fn answer(&mut self, request: &Request) -> Reply {
        self.core.answer(request, &mut self.last, |_| Ok(()))
    }

    fn call(&mut self, ops: u64) -> Reply {
        self.meter.start(0);
        if self.times_instances {
            timer::begin(Bracket::Call, 0);
        }
        self.last = None;
        let live = self.last.insert(self.core.instantiate(false)?);
        let start = live.function("_start")?;
        // Some toolchains let `_start` return the exit code.
        let (plain, with_code) =
            (start.typed::<(), ()>(&live.store), start.typed::<(), i32>(&live.store));
        if !self.times_instances {
            timer::begin(self.bracket.unwrap_or(Bracket::Call), fuel_used(&live.store));
        }
        let result = match (plain, with_code) {
            (Ok(start), _) => start.call(&mut live.store, ()).map(|()| 0),
            (_, Ok(start)) => start.call(&mut live.store, ()),
            (Err(error), _) => return Err(error.context("`_start` must take no arguments").into()),
        };
        timer::end(fuel_used(&live.store));
        let ending = result.map_or_else(|error| ending_of(&error), Ending::Exited);
        let mut answer = answer(&self.meter, ops, ending, self.core.linear_bytes(live))?;
        answer.timing.total_fuel = fuel_used(&live.store);
        Ok(answer)
    }
}
