//! `profile --why`: makes the builds that a case's profile calls for, and times them.

use super::language;
use super::maker::{Made, Maker, Recipe};
use super::tried::Tried;
use crate::analysis::tuning::{confidence_among, mean_ratio};
use crate::build::knobs::{Choice, Language};
use crate::build::remedies::Setting;
use crate::cli::args::Shared;
use crate::cli::console;
use crate::cli::project::Project;
use crate::os::interrupt;
use crate::record::{self, Build};
use crate::runner::Runner;
use anyhow::Result;

const NS_PER_BUILD: f64 = 1e9;

/// `project` has not been compiled.
pub fn try_remedies(
    project: Project,
    shared: &Shared,
    runner: &Runner,
    cases: &mut [record::Case],
) {
    let mut maker = Maker::new(project, shared, None);
    for case in cases
        .iter_mut()
        .filter(|case| !case.signs().is_empty())
        .take_while(|_| !interrupt::requested())
    {
        let plain = make(&mut maker, &Choice::of(&[]), &case.name);
        let (can_build, language) =
            (plain.is_ok(), plain.as_ref().map_or(Language::Other, language));
        let module = case.variants.iter().find(|variant| !variant.is_twin());
        let fitting = language.remedies(
            &case.signs(),
            module.and_then(|module| module.built_by.as_deref()).unwrap_or_default(),
        );
        let (settings, untried): (Vec<_>, Vec<_>) =
            fitting.into_iter().partition(|setting| can_build && language.can_try(*setting));

        let mut tried = Tried::default();
        tried.add(Build { name: "yours".into(), ..Build::default() }, plain);
        let each: Vec<Choice> = settings.iter().map(|setting| Choice::of(&[*setting])).collect();
        measure(&mut maker, &mut tried, &each, runner, &case.name);
        let helpful = settings.iter().zip(&tried.builds[1..]).filter(|(_, build)| build.helps());
        let helpful: Vec<Setting> = helpful.map(|(setting, _)| *setting).collect();
        if helpful.len() > 1 {
            measure(&mut maker, &mut tried, &[Choice::of(&helpful)], runner, &case.name);
        }
        let time = |build: &Build| build.time_ratio.unwrap_or(f64::INFINITY);
        tried.builds[1..].sort_by(|one, other| time(one).total_cmp(&time(other)));
        let advice = untried
            .into_iter()
            .map(|setting| Build { is_untried: true, ..describe(&Choice::of(&[setting])) });
        case.remedies =
            tried.builds.into_iter().chain(advice).filter(|_| !interrupt::requested()).collect();
    }
}

fn describe(choice: &Choice) -> Build {
    Build {
        name: choice.name(),
        changes: choice.changes(),
        instructions: choice.instructions(),
        ..Build::default()
    }
}

fn make(maker: &mut Maker, choice: &Choice, case: &str) -> Result<Made> {
    console::building(&if choice.changes() == 0 { "yours".into() } else { choice.name() });
    let recipe =
        Recipe { options: choice.options().like_measured(), command: None, other_suite: None };
    let mut made = maker.make(&recipe, choice.wasm_opt())?;
    made.cases.retain(|name, _| name == case);
    Ok(made)
}

/// Adds builds, checks them, and has them take turns with the first.
fn measure(maker: &mut Maker, tried: &mut Tried, choices: &[Choice], runner: &Runner, case: &str) {
    let first_new = tried.builds.len();
    choices.iter().for_each(|choice| tried.add(describe(choice), make(maker, choice, case)));
    tried.check_new(runner);
    let places: Vec<usize> =
        tried.sound().into_iter().filter(|place| *place == 0 || *place >= first_new).collect();
    if places.len() < 2 {
        return;
    }
    let (ns, confidence) = (NS_PER_BUILD * places.len() as f64, confidence_among(places.len()));
    let (_, ratios) = tried.time(runner, &[case.to_owned()], &places, ns, confidence);
    for (timed, place) in places.into_iter().enumerate() {
        let (ratio, build) = (mean_ratio(&ratios, timed, 0), &mut tried.builds[place]);
        (build.time_ratio, build.interval) =
            (ratio.map(|ratio| ratio.value), ratio.and_then(|ratio| ratio.interval));
    }
}
