//! Collects finished cases into a record, and keeps the output files up to date with it.

use super::args::{Reporting, Shared};
use super::autosave::Autosave;
use super::labels::{Labels, Saving, now};
use super::{console, git, publish};
use crate::analysis::ratio;
use crate::analysis::warning::Warning;
use crate::record::{self, Command, Commit, Links, Machine, Record, Side, Tool};
use crate::report::Format;
use crate::text::web_address;
use crate::{os, text};
use anyhow::{Result, ensure};

pub struct Recorder {
    pub record: Record,
    reporting: Reporting,
    saving: Option<Saving>,
    expected_cases: usize,
    autosave: Option<Autosave>,
}

impl Recorder {
    pub fn new(command: Command, shared: &Shared) -> Result<Self> {
        shared.reporting.check_outputs()?;
        let filtered = shared.cases.is_filtered();
        let record =
            Record { shard: shared.cases.shard, filtered, ..labelled(command, &shared.labels) };
        let saving = Some(shared.saving.clone()).filter(Saving::is_wanted);
        if let Some(Saving { database, run_set, .. }) = &saving {
            ensure!(
                record.tool.command != Command::List,
                "list measures nothing, so there is nothing to save"
            );
            ensure!(
                record.tool.command != Command::Tune,
                "history holds one build of a commit; write tune's record with --output"
            );
            database.check(&record, run_set.as_deref())?;
        }
        Ok(Self {
            record,
            reporting: shared.reporting.clone(),
            saving,
            expected_cases: 0,
            autosave: None,
        })
    }

    /// For a record that only goes into another, and is sent nowhere itself.
    pub fn inner(&self, command: Command) -> Self {
        let tool = Tool { command, ..self.record.tool.clone() };
        let reporting = Reporting { format: Format::Table, output: Vec::new(), verbose: false };
        Self {
            record: Record { tool, ..self.record.clone() },
            reporting,
            saving: None,
            autosave: None,
            ..*self
        }
    }

    pub fn into_record(mut self) -> Record {
        console::end_progress();
        self.complete_record();
        self.record
    }

    pub fn warn(&mut self, warning: &Warning) {
        console::warning(&warning.to_string());
        self.record.warn(warning);
    }

    pub fn begin(&mut self, cases: usize) {
        self.expected_cases = cases;
        let Reporting { output, verbose, .. } = &self.reporting;
        self.autosave = Some(Autosave::start(&self.record, output, *verbose));
        console::begin_progress(cases);
    }

    pub fn add(&mut self, case: record::Case) {
        self.tell_of(&case);
        // The last case goes straight into the finished record.
        if let Some(autosave) = &self.autosave
            && self.record.cases.len() + 1 < self.expected_cases
        {
            autosave.add(&case);
        }
        self.record.cases.push(case);
        console::advance();
    }

    /// For cases that are all finished.
    pub fn with_cases(mut self, cases: Vec<record::Case>) -> Self {
        (self.expected_cases, self.record.cases) = (cases.len(), cases);
        self
    }

    pub fn finish(mut self) -> Result<Record> {
        console::end_progress();
        self.complete_record();
        if self.record.incomplete {
            self.warn(&Warning::Stopped {
                finished: self.record.cases.len(),
                cases: self.expected_cases,
            });
        } else if self.expected_cases == 0 {
            self.warn(&Warning::EmptyShard);
        }
        let published = publish::publish(&self.record, &self.reporting);
        let saved = self.saving.map(|own| own.database.save(&self.record, own.run_set.as_deref()));
        published.and(saved.transpose())?;
        Ok(self.record)
    }

    fn complete_record(&mut self) {
        self.autosave = None;
        let record = &mut self.record;
        record.cases.sort_by(|a, b| a.name.cmp(&b.name));
        record.incomplete = record.cases.len() < self.expected_cases;
        record.geomeans = ratio::geomeans(&record.cases);
        record.finished = now();
    }

    fn tell_of(&self, case: &record::Case) {
        let name = text::printable(&case.name);
        for variant in &case.variants {
            let subject = format!("{name} on {}", variant.role());
            let message = || {
                format!(
                    "{subject}: {}: {}",
                    variant.status.name(),
                    variant.message.as_deref().unwrap_or_default()
                )
            };
            if variant.status.is_failure() && variant.side == Some(Side::Base) {
                console::warning(&format!("{}\nWithout a base, it gets no verdict.", message()));
            } else if variant.status.is_failure() && self.reporting.format != Format::Table {
                console::error(&message());
            }
        }
    }
}

/// A record with no cases yet.
pub fn labelled(command: Command, labels: &Labels) -> Record {
    let commit = git::describe(labels.commit.as_deref())
        .map(|own| Commit { branch: labels.branch.clone().or(own.branch), ..own });
    // An address may have been copied with its password.
    let link = |given: &Option<String>| {
        given.as_ref().map(|text| web_address(text).map_or(text.clone(), String::from))
    };
    Record {
        format: record::FORMAT,
        id: format!("{:032x}", rand::random::<u128>()),
        started: now(),
        finished: now(),
        tool: Tool {
            version: env!("CARGO_PKG_VERSION").into(),
            wasmtime: wasmtime_environ::VERSION.into(),
            command,
        },
        machine: this_machine(labels.machine.clone()),
        config: labels.config.clone().unwrap_or("default".into()),
        commits: commit.into_iter().collect(),
        products: labels.product.iter().cloned().collect(),
        links: Links {
            build: link(&labels.build_url),
            log: link(&labels.log_url),
            pull_request: link(&labels.pr_url),
        },
        shard: None,
        incomplete: true,
        filtered: false,
        warnings: Vec::new(),
        warning_details: Vec::new(),
        cases: Vec::new(),
        geomeans: Vec::new(),
        tuning: None,
        bisection: None,
    }
}

fn this_machine(name: Option<String>) -> Machine {
    use std::env::consts::{ARCH, OS};
    let (system, cpu) = (rustix::system::uname(), os::cpu_model());
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    let identity = format!("{OS} {ARCH} {cpu:?} {cores}");
    Machine {
        name: name.unwrap_or_else(|| system.nodename().to_string_lossy().into_owned()),
        fingerprint: text::sha256(identity.as_bytes())
            .unwrap_or_default()
            .chars()
            .take(12)
            .collect(),
        os: OS.into(),
        kernel: system.release().to_string_lossy().into_owned(),
        arch: ARCH.into(),
        cpu,
        cores,
    }
}
