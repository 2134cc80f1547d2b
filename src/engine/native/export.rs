//! Drives a library's function the way its module's export is driven.

use super::exchanger::Exchanger;
use super::ffi::{Function, Image};
use super::library;
use crate::inspect::Export;
use crate::inspect::drive::FIND;
use crate::value::{Number, Rule, Value};
use crate::worker::events;
use crate::worker::operation::{Operation, Spans};
use crate::worker::protocol::{Counts, Ending, Fault, Job};
use crate::worker::tally::Event;
use crate::worker::timer::{self, Bracket};
use anyhow::Context;
use std::path::PathBuf;

pub struct ExportTwin {
    path: PathBuf,
    export: Export,
    rules: Vec<Rule>,
    exchanger: Option<Exchanger>,
    run: Option<Function>,
    setup: Option<Function>,
    teardown: Option<Function>,
}

impl ExportTwin {
    pub fn new(job: &Job, export: &Export, path: PathBuf) -> Result<Self, Fault> {
        let exchanger =
            export.exchange.as_ref().map(|exchange| Exchanger::new(job, exchange)).transpose()?;
        let rules = job.rules.clone().unwrap_or_default();
        Ok(Self {
            path,
            export: export.clone(),
            rules,
            exchanger,
            run: None,
            setup: None,
            teardown: None,
        })
    }
}

fn call_hook(hook: &Option<Function>) -> Result<(), Fault> {
    hook.iter().for_each(|hook| hook.call(&mut Image::default()));
    Ok(())
}

impl Operation for ExportTwin {
    type Results = Image;

    fn load(&mut self, _recompile: bool) -> Result<(), Fault> {
        let (library, export) = (library::open(&self.path)?, &self.export);
        events::report(|| Some(Event::Initialized));
        let hook = |name: &Option<String>| {
            name.as_ref().map(|name| library::function(library, name, &[], &[])).transpose()
        };
        let count = export.count_type.map(|ty| Number::new(ty, 1));
        let args: Vec<Number> = export.args.iter().copied().chain(count).collect();
        self.run = Some(match &mut self.exchanger {
            Some(exchanger) => exchanger.load(library, &export.name)?,
            None => library::function(library, &export.name, &args, &export.results)?,
        });
        (self.setup, self.teardown) = (hook(&export.setup_each)?, hook(&export.teardown_each)?);
        call_hook(&hook(&export.setup_once)?)?;
        call_hook(
            &export
                .key_to_find
                .map(|key| library::function(library, FIND, &[key], &[]))
                .transpose()?,
        )
    }

    fn before(&mut self) -> Result<(), Fault> {
        call_hook(&self.setup)
    }

    #[inline]
    fn perform(&mut self, n: u64, image: &mut Image) -> Result<(), Fault> {
        let run = self.run.as_mut().context("nothing is loaded")?;
        if let Some(exchanger) = &mut self.exchanger {
            return exchanger.perform(run, image);
        } else if self.export.count_type.is_some() {
            run.set_last_integer(n);
        }
        run.call(image);
        Ok(())
    }

    fn after(&mut self) -> Result<(), Fault> {
        call_hook(&self.teardown)
    }

    fn ending(&self, image: &Image) -> Ending {
        let results = self.run.iter().flat_map(|run| run.results(image));
        Ending::Returned(results.take(self.export.results.len()).map(Value::Number).collect())
    }

    fn repeat(&mut self, spans: Spans) -> Option<Result<(), Fault>> {
        if let Some(exchanger) = &mut self.exchanger {
            exchanger.checks_addresses = false;
            return None;
        }
        let run = self.run.as_ref().filter(|_| spans.bracket == Bracket::Calls)?;
        let wanted = run.wanted_bits(&self.rules)?;
        timer::begin(Bracket::Calls, Counts::NONE);
        let wrong = run.repeat(spans.calls, wanted);
        timer::end(Counts::NONE);
        Some(wrong.map_or(Ok(()), |(call, bits)| {
            Err(Fault::Deviated { ending: self.ending(&Image::default().map(|_| bits)), call })
        }))
    }
}
