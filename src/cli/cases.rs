//! The commands that take each case of one suite in turn: `run`, `check`, `memory`, `phases`,
//! `profile` and `list`.

use super::args::Shared;
use super::project::{self, Project};
use super::recorder::Recorder;
use super::{Outcome, console};
use crate::analysis::warning::Warning;
use crate::os::interrupt;
use crate::record::Command;
use crate::runner::{self, Runner};
use crate::suite::{Case, Loading, Settings};
use crate::{record, text};
use anyhow::{Result, ensure};
use std::num::NonZero;
use std::path::Path;
use std::sync::{Mutex, mpsc};
use std::time::Instant;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Task {
    Run,
    Check { bless: bool },
    Memory { only_names: bool },
    Phases,
    Profile { is_static: bool },
    List,
}

impl Task {
    pub fn command(self) -> Command {
        match self {
            Self::Run => Command::Run,
            Self::Check { .. } => Command::Check,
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

    fn perform(self, runner: &Runner, case: &Case, verbose: bool) -> record::Case {
        console::working_on(&case.name);
        match self {
            Self::Run => runner::run::run(runner, case, verbose),
            Self::Check { bless } => runner::check::check(runner, case, bless),
            Self::Memory { .. } => runner.memory(case),
            Self::Phases => runner.phases(case),
            Self::Profile { .. } => runner::profile::profile(runner, case),
            Self::List => runner.list(case),
        }
    }
}

pub fn each(task: Task, shared: &Shared, own_flags: Settings, scratch: &Path) -> Result<Outcome> {
    let flags = shared.settings(own_flags)?;
    let mut recorder = Recorder::new(task.command(), shared)?;
    perform_each(task, shared, &flags, &mut recorder, scratch)?;
    if task == (Task::Memory { only_names: true }) {
        return Ok(Outcome::Fine);
    }
    let record = recorder.finish()?;
    Ok(if task == Task::List { Outcome::Fine } else { Outcome::of(&record) })
}

pub fn perform_each(
    task: Task,
    shared: &Shared,
    flags: &Settings,
    recorder: &mut Recorder,
    scratch: &Path,
) -> Result<()> {
    let mut project = find_project(task, shared)?;
    if task != Task::List || shared.cases.build.is_some() {
        project.build(shared.cases.build.as_deref(), Path::new(""), |_| {})?;
    }
    project.compile(shared, flags, Path::new(""), false, scratch)?;
    let suite = project.open(shared, flags, scratch.join("suite"), task.loading())?;
    let engines = project.engines(shared, &suite)?;
    let selection = shared.cases.selection()?;
    let matching = selection.matching(&suite.names().collect());
    let is_left_out =
        |name: &&str| !matching.as_ref().is_ok_and(|all| all.binary_search(name).is_ok());
    let unseen: Vec<String> = suite.unseen().filter(is_left_out).map(str::to_owned).collect();
    if !unseen.is_empty() {
        recorder.warn(&Warning::UnreadableModules { modules: unseen });
    }
    let names = selection.own_share(&matching?);
    if task == (Task::Memory { only_names: true }) {
        console::print(&names.iter().map(|name| text::printable(name) + "\n").collect::<String>())?;
        return Ok(());
    }
    let cases = suite.take(&names)?;
    project::validate(shared, &engines, &cases.iter().collect::<Vec<_>>())?;
    ensure!(
        task != Task::Check { bless: true } || cases.iter().all(|case| !case.origin.is_bundle),
        "--bless cannot write into a bundle; unpack it, and bless the folder"
    );

    let runner = Runner::new(engines, recorder.machine_name(), scratch, console::note);
    recorder.begin(cases.len());
    let perform = |case: &Case| {
        let started = Instant::now();
        let record = task.perform(&runner, case, shared.reporting.verbose);
        let seconds = Some(started.elapsed().as_secs_f64());
        Some(record::Case { seconds, ..record }).filter(|_| !interrupt::requested())
    };
    match task {
        Task::Check { .. } => in_parallel(&cases, perform, |case| recorder.add(case)),
        _ => cases.iter().map_while(perform).for_each(|case| recorder.add(case)),
    }
    Ok(())
}

fn find_project(task: Task, shared: &Shared) -> Result<Project> {
    if shared.cases.builtin {
        return Ok(Project::builtin());
    }
    match Project::find(Path::new(""), &shared.paths)? {
        Some(project) => Ok(project),
        None if task == Task::Run && !shared.saving.is_wanted() => {
            console::note("no PATH and no ./wasmbench.toml, so this is the built-in suite");
            Ok(Project::builtin())
        }
        // CI must never pass on our cases instead of the user's.
        None => Err(project::missing_suite(&task.command().to_string())),
    }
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
