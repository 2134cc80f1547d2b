//! Drives a library's function the way its module's export is driven.

use super::ffi::{Function, Image};
use crate::inspect::drive::FIND;
use crate::inspect::{Export, Hook};
use crate::value::{Number, Rule, Type, Value};
use crate::worker::protocol::{Answer, Ending, Fault, Job, Reply, Timing};
use crate::worker::timer::{self, Bracket, Meter};
use crate::worker::{LOOP_FLOOR_NS, Pace, Program, events};
use anyhow::Context;
use std::path::PathBuf;

pub struct ExportTwin {
    path: PathBuf,
    export: Export,
    rules: Vec<Rule>,
    meter: Meter,
    functions: Option<Functions>,
}

struct Functions {
    run: Function,
    setup: Option<Function>,
    teardown: Option<Function>,
}

impl Functions {
    #[inline]
    fn timed_call(&self, image: &mut Image) {
        let hook =
            |hook: &Option<Function>| hook.iter().for_each(|hook| hook.call(&mut Image::default()));
        hook(&self.setup);
        timer::begin(Bracket::Call, 0);
        self.run.call(image);
        timer::end(0);
        hook(&self.teardown);
    }

    fn ending(&self, image: &Image) -> Ending {
        Ending::Returned(self.run.results(image).map(Value::Number).collect())
    }
}

impl ExportTwin {
    pub fn new(job: &Job, export: &Export, path: PathBuf) -> Self {
        let rules = job.rules.clone().unwrap_or_default();
        Self { path, export: export.clone(), rules, meter: Meter::new(), functions: None }
    }
}

impl Program for ExportTwin {
    fn load(&mut self, _recompile: bool) -> Reply {
        let (library, export) = (super::library::open(&self.path)?, &self.export);
        events::forget_heap();
        let function = |name: &str, args: &[Number], results: &[Type]| {
            super::library::function(library, name, args, results)
        };
        let hook = |hook: &Option<Hook>| {
            hook.as_ref().map(|hook| function(&hook.name, &[], &[])).transpose()
        };
        let count = export.count_type.map(|ty| Number::new(ty, 1));
        let args: Vec<Number> = export.args.iter().copied().chain(count).collect();
        let run = function(&export.name, &args, &export.results)?;
        self.functions = Some(Functions {
            run,
            setup: hook(&export.setup_each)?,
            teardown: hook(&export.teardown_each)?,
        });
        if let Some(setup_once) = hook(&export.setup_once)? {
            setup_once.call(&mut Image::default());
        }
        if let Some(key) = export.key_to_find {
            function(FIND, &[key], &[])?.call(&mut Image::default());
        }
        Ok(Answer::default())
    }

    fn call(&mut self, ops: u64) -> Reply {
        let functions = self.functions.as_mut().context("nothing is loaded")?;
        if self.export.count_type.is_some() {
            functions.run.set_last_integer(ops);
        }
        let mut image = Image::default();
        self.meter.start(0);
        functions.timed_call(&mut image);
        let timing = self.meter.finish(ops)?;
        Ok(Answer { ending: Some(functions.ending(&image)), timing, ..Answer::default() })
    }

    fn repeat(&mut self, calls: u64, pace: Pace) -> Option<Result<Timing, Fault>> {
        let functions = self.functions.as_ref()?;
        let mut image = Image::default();
        self.meter.start(pace.singles(calls));
        let wrong_call = if pace == Pace::Together {
            timer::begin(Bracket::Calls, 0);
            let wrong_call = functions.run.repeat(calls, &self.rules, &mut image);
            timer::end(0);
            wrong_call
        } else {
            (1..=calls).find(|_| {
                functions.timed_call(&mut image);
                !functions.run.obeys(&image, &self.rules)
            })
        };
        let timing = self.meter.finish(calls);
        Some(match wrong_call {
            Some(call) => Err(Fault::Deviated { ending: functions.ending(&image), call }),
            None => timing.map(|timing| Timing {
                floor_ns: timing.floor_ns + calls * LOOP_FLOOR_NS,
                ..timing
            }),
        })
    }
}
