//! The commands that take each case of one suite in turn: `run`, `check`, `memory`, `phases`,
//! `profile` and `list`.

use super::args::Shared;
use super::project::{self, Project};
use super::recorder::Recorder;
use super::{Outcome, console, git};
use crate::os::interrupt;
use crate::record::Command;
use crate::runner::{self, Runner};
use crate::suite::{Case, Loading, results_folders};
use crate::{record, text};
use anyhow::{Context, Result, ensure};
use std::collections::{BTreeMap, BTreeSet};
use std::num::NonZero;
use std::sync::{Mutex, mpsc};
use std::time::Instant;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Task {
    Run,
    Check,
    Memory { only_names: bool },
    Phases,
    Profile { is_static: bool },
    List,
    Snapshot,
}

impl Task {
    pub fn command(self) -> Command {
        match self {
            Self::Run => Command::Run,
            Self::Check | Self::Snapshot => Command::Check,
            Self::Memory { .. } => Command::Memory,
            Self::Phases => Command::Phases,
            Self::Profile { .. } => Command::Profile,
            Self::List => Command::List,
        }
    }

    fn loading(self) -> Loading {
        match self {
            Self::Memory { .. } => Loading::ByScope,
            Self::Phases | Self::Profile { is_static: true } => Loading::AsLastResort,
            _ => Loading::Never,
        }
    }

    fn perform(self, runner: &Runner, case: &Case, shared: &Shared) -> record::Case {
        console::working_on(&case.name);
        match self {
            Self::Run => runner::run::run(runner, case, shared.reporting.verbose),
            Self::Check => runner::check::check(runner, case, shared.asked.bless),
            Self::Memory { .. } => runner.memory(case),
            Self::Phases => runner.phases(case),
            Self::Profile { .. } => runner::profile::profile(runner, case),
            Self::List => runner.list(case),
            Self::Snapshot => runner::snapshot::exact_figures(runner, case),
        }
    }
}

pub fn each(task: Task, shared: &Shared) -> Result<Outcome> {
    let mut recorder = Recorder::new(task.command(), shared)?;
    perform_each(task, shared, false, &mut recorder)?;
    if task == (Task::Memory { only_names: true }) {
        return Ok(Outcome::Fine);
    }
    Outcome::of(&recorder.finish()?, false)
}

/// Returns the names of all cases of the suite, also those that were not chosen.
pub fn perform_each(
    task: Task,
    shared: &Shared,
    is_for_gate: bool,
    recorder: &mut Recorder,
) -> Result<BTreeSet<String>> {
    let mut project = match Project::of(shared)? {
        None if task == Task::Run && !shared.saving.is_wanted() => {
            console::note("no PATH and no ./wasmbench.toml, so this is the built-in suite");
            Project::builtin()
        }
        // CI must never pass on our cases instead of the user's.
        project => project.ok_or_else(|| project::missing_suite(&task.command().to_string()))?,
    };
    if task != Task::List || shared.cases.build.is_some() {
        project.run_build_command(shared)?;
    }
    let unbuilt = project.clone();
    project.compile(shared, false)?;
    let heeds_iteration_counts = matches!(task, Task::Run | Task::Check) && !is_for_gate;
    let suite = project.open(shared, task.loading(), heeds_iteration_counts)?;
    let (engines, selection) = (project.engines(shared, &suite)?, shared.cases.selection()?);
    let names =
        selection.own_share(&selection.matching(&suite.names().collect(), &suite.hiding_cases())?);
    if task == (Task::Memory { only_names: true }) {
        console::print(&names.iter().map(|name| text::printable(name) + "\n").collect::<String>())?;
        return Ok(names);
    }
    let all_names = suite.names().map(str::to_owned).collect();
    let mut cases = suite.take(&names)?;
    if shared.asked.bless {
        bless_where_git_keeps_it(&mut cases)?;
    }
    let runner = project::runner(shared, engines, &cases, recorder)?;
    recorder.begin(cases.len());
    let perform = |case: &Case| {
        let started = Instant::now();
        let record = task.perform(&runner, case, shared);
        let seconds = Some(started.elapsed().as_secs_f64());
        Some(record::Case { seconds, ..record }).filter(|_| !interrupt::requested())
    };
    match task {
        Task::Check | Task::Snapshot => in_parallel(&cases, perform, |case| recorder.add(case)),
        _ => cases.iter().map_while(perform).for_each(|case| recorder.add(case)),
    }
    if shared.asked.profiling.as_ref().is_some_and(|asked| asked.why) {
        super::tune::try_remedies(unbuilt, shared, &runner, &mut recorder.record.cases);
    }
    Ok(all_names)
}

/// Otherwise CI would check nothing.
fn bless_where_git_keeps_it(cases: &mut [Case]) -> Result<()> {
    let mut chosen = BTreeMap::new();
    for case in cases {
        ensure!(
            !case.origin.is_bundle,
            "--bless cannot write into a bundle; unpack it, and bless the folder"
        );
        let (usual, folder) = (case.companions.own_result.clone(), case.folder().to_owned());
        let name = usual.file_name().unwrap_or_default();
        let place = chosen.entry(usual.with_file_name("")).or_insert_with_key(|usual| {
            let in_checkout =
                results_folders(&folder).take_while(|place| git::is_in_checkout(place));
            [usual.clone()]
                .into_iter()
                .chain(in_checkout)
                .find(|place| !git::ignores(&place.join(name)))
        });
        let advice =
            || format!("git ignores {}, wherever it lies; correct .gitignore", case.shown(&usual));
        case.companions.own_result = place.as_ref().with_context(advice)?.join(name);
    }
    Ok(())
}

fn in_parallel(
    cases: &[Case],
    perform: impl Fn(&Case) -> Option<record::Case> + Sync,
    finished: impl FnMut(record::Case),
) {
    let queue = Mutex::new(cases.iter());
    let (queue, perform) = (&queue, &perform);
    let (sender, receiver) = mpsc::channel();
    std::thread::scope(|scope| {
        for _ in 0..std::thread::available_parallelism().map_or(1, NonZero::get) {
            let sender = sender.clone();
            let next = move || queue.lock().ok()?.next();
            scope.spawn(move || {
                std::iter::from_fn(next)
                    .map_while(perform)
                    .try_for_each(|case| sender.send(case).ok())
            });
        }
        drop(sender);
        receiver.into_iter().for_each(finished);
    });
}
