//! `tune`: which build should we ship?

mod maker;
mod remedies;
mod search;
mod tried;

pub use remedies::try_remedies;

use super::args::Shared;
use super::project::{self, Project};
use super::recorder::Recorder;
use super::{Outcome, console};
use crate::analysis::outcome;
use crate::analysis::tuning::{conclude, confidence_among, finalists};
use crate::build::knobs::{Knobs, Language};
use crate::build::{self, Options, wasm_opt};
use crate::os::interrupt;
use crate::record::{Build, Command, Tuning};
use crate::runner::Runner;
use crate::suite::UserBuild;
use anyhow::{Context, Result, ensure};
use maker::{Made, Maker, Recipe};
use search::Search;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};
use tried::Tried;

/// The part of the budget for the final rounds,
const FINAL_SHARE: f64 = 0.25;
/// of which each case and build takes no more than this.
const MOST_NS_PER_VARIANT: f64 = 1e9;

/// So many cases are profiled, to see which remedies fit.
const MOST_PROFILED: usize = 4;

#[derive(clap::Args)]
#[command(next_help_heading = "Tune")]
pub struct Wanted {
    /// Also try this build: flags, features:A,B, cargo-profile:KEY=VALUE, build:COMMAND, path:SUITE or
    /// wasm-opt:FLAGS (repeatable)
    #[arg(long, value_name = "NAME=HOW", value_parser = parse_variant)]
    variant: Vec<(String, UserBuild)>,
    /// Try only the builds from --variant and the manifest
    #[arg(long)]
    only_variants: bool,
    /// The seconds for all of it, builds included [default: 150 for Rust, and otherwise 25]
    #[arg(long, value_name = "S", value_parser = clap::value_parser!(u32).range(1..))]
    budget: Option<u32>,
    /// The module, C file or Cargo.toml whose size counts [default: the package's cdylib, or else
    /// the cases' modules]
    #[arg(long, value_name = "FILE")]
    ship: Option<PathBuf>,
}

fn parse_variant(text: &str) -> Result<(String, UserBuild), &'static str> {
    let (name, how) = text
        .split_once('=')
        .filter(|(name, _)| !name.is_empty())
        .ok_or("write NAME=HOW, as in 'fast=-O3 -ffast-math'")?;
    Ok((name.to_owned(), how.parse()?))
}

pub fn tune(asked: &Wanted, shared: &Shared) -> Result<Outcome> {
    let (started, mut recorder) = (Instant::now(), Recorder::new(Command::Tune, shared)?);
    let project = Project::required(shared, "tune")?;
    let threshold = project.layers(shared)?.settings(&[]).threshold_fraction();
    let user_builds: BTreeMap<String, UserBuild> =
        project.manifest.variant.clone().into_iter().chain(asked.variant.clone()).collect();
    ensure!(
        !asked.only_variants || !user_builds.is_empty(),
        "--only-variants leaves nothing to try; add --variant NAME=HOW"
    );
    ensure!(
        user_builds.keys().all(|name| !name.contains("yours")),
        "`yours` stands for the usual build; give the variant another name"
    );
    project.run_build_command(shared)?;

    let ship = asked.ship.as_deref();
    let mut maker = Maker::new(project, shared, ship);
    let plain = Recipe {
        options: Options::for_module(None, Vec::new(), Vec::new()),
        command: None,
        other_suite: None,
    };
    let own = maker.make(&plain, None)?;
    let engines =
        maker.project.engines(shared, maker.model.as_ref().context("nothing was built")?)?;
    let runner =
        project::runner(shared, engines, &Vec::from_iter(own.cases.values().cloned()), &recorder)?;
    let (language, mut notes) = (language(&own), size_note(&own));
    let profiled = own.cases.values().step_by(own.cases.len().div_ceil(MOST_PROFILED).max(1));
    let signs = profiled
        .filter(|_| language != Language::Other && !asked.only_variants)
        .flat_map(|case| crate::runner::profile::brief(&runner, case).signs());
    let knobs = Knobs::new(language, &maker.built_by, &signs.collect());
    let mut tried = Tried::default();
    tried.add(Build { name: knobs.name(&knobs.own()), ..Build::default() }, Ok(own));
    if let Some(failure) = &tried.builds[0].failure {
        anyhow::bail!("cannot take the size of what is shipped: {failure}");
    }
    let budget = Duration::from_secs(
        asked.budget.unwrap_or(if language == Language::Rust { 150 } else { 25 }).into(),
    );
    let choices = vec![(0, knobs.own())];
    let mut search = Search {
        maker,
        tried,
        knobs,
        choices,
        started,
        budget,
        compile_time: Duration::ZERO,
        screening_time: Duration::ZERO,
        was_cut_short: false,
    };

    console::begin_progress(0);
    if !asked.only_variants {
        search.run(&runner);
        notes.extend(
            (!wasm_opt::is_installed())
                .then(|| "wasm-opt is not on PATH, so it was not tried; install Binaryen".into()),
        );
        notes.extend(search.was_cut_short.then(|| {
            "the time ran out before the search did; a larger --budget tries more builds".into()
        }));
    }
    // They come last, since a command may overwrite what the others are built from.
    let restored = add_user_builds(&mut search, &user_builds, &runner);
    let Search { mut tried, .. } = search;
    let (places, cases) = (finalists(&tried.builds), tried.case_names());
    let confidence = confidence_among(places.len());
    let ns = (FINAL_SHARE * budget.as_nanos() as f64)
        .min(MOST_NS_PER_VARIANT * (places.len() * cases.len()) as f64);
    let (records, ratios) = tried.time(&runner, &cases, &places, ns, confidence);
    let own_name = tried.builds[0].name.clone();
    let mut tuning = Tuning { builds: tried.builds, confidence, notes, ..Tuning::default() };
    match interrupt::requested() {
        true => tuning
            .notes
            .push("it was stopped, so its times are rough and it advises no build".into()),
        false => conclude(&mut tuning, &places, &ratios, threshold),
    }
    recorder.record.tuning = Some(tuning);
    recorder.begin(cases.len());
    records.into_iter().for_each(|case| recorder.add(case));
    let record = recorder.finish()?;
    restored?;
    let has_failed = record
        .variants()
        .any(|own| own.status.is_failure() && own.build.as_ref() == Some(&own_name));
    if let Some(why) = outcome::lack(&record).filter(|_| !has_failed && !interrupt::requested()) {
        anyhow::bail!(why);
    }
    Ok(if has_failed { Outcome::CaseFailed } else { Outcome::Fine })
}

/// An error means that the usual build could not be put back.
fn add_user_builds(
    search: &mut Search,
    all: &BTreeMap<String, UserBuild>,
    runner: &Runner,
) -> Result<()> {
    let mut ordered: Vec<_> = all.iter().collect();
    ordered.sort_by_key(|(_, own)| own.build.is_some());
    for (name, own) in ordered.into_iter().take_while(|_| !interrupt::requested()) {
        let recipe = Recipe {
            options: Options::for_module(
                own.flags.clone(),
                own.features.clone(),
                own.cargo_profile.clone(),
            ),
            command: own.build.clone().map(|command| (command, own.folder.clone())),
            other_suite: own.path.as_ref().map(|path| own.folder.join(path)),
        };
        let build = Build {
            name: name.clone(),
            changes: 1,
            instructions: own.describe(),
            ..Build::default()
        };
        search.add(build, &recipe, own.wasm_opt.as_deref());
    }
    let (Maker { project, shared, .. }, mut restored) = (&search.maker, Ok(()));
    if all.values().any(|own| own.build.is_some()) {
        // That puts back what the commands have overwritten.
        restored = interrupt::postponed(|| project.run_build_command(shared));
        if restored.is_err() || !project.has_build_command(shared) {
            console::warning("a variant's build may still be in place; build again");
        }
    }
    if !all.is_empty() {
        search.screen(runner);
    }
    restored
}

fn language(made: &Made) -> Language {
    let all_are =
        |is_it: fn(&Path) -> bool| made.cases.values().all(|case| case.source().is_some_and(is_it));
    match (all_are(|source| source.ends_with("Cargo.toml")), all_are(build::is_c_or_cpp)) {
        (true, _) => Language::Rust,
        (_, true) => Language::C,
        _ => Language::Other,
    }
}

fn size_note(made: &Made) -> Vec<String> {
    let note = "the sizes are of the modules that hold the cases; --ship FILE names what you ship";
    let is_ours = made.ships_cases && made.cases.values().any(|case| case.product.is_some());
    is_ours.then(|| note.to_owned()).into_iter().collect()
}
