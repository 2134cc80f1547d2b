//! Decides which build to make next, and when to stop.

use super::maker::{Maker, Recipe};
use super::tried::Tried;
use crate::analysis::tuning::{leaders, mean_ratio};
use crate::build::knobs::{Choice, Knobs};
use crate::cli::console;
use crate::os::interrupt;
use crate::record::Build;
use crate::runner::Runner;
use std::time::{Duration, Instant};

/// The part of the budget for making builds and timing them roughly.
const SEARCH_SHARE: f64 = 0.65;
/// The part that each round of rough timing gets.
const SCREENING_SHARE: f64 = 0.05;
const MOST_SCREENED_CASES: usize = 8;
/// Each step tries the neighbours of the fastest and of the smallest build so far.
const MOST_STEPS: usize = 2;
const MOST_BUILDS_PER_STEP: usize = 10;

pub struct Search<'a> {
    pub maker: Maker<'a>,
    pub tried: Tried,
    pub knobs: Knobs,
    /// Each with its place among the builds.
    pub choices: Vec<(usize, Choice)>,
    pub started: Instant,
    pub budget: Duration,
    /// The longest that a compilation has taken since the user's own, which also filled the caches.
    pub compile_time: Duration,
    /// What the latest rough timing took for each of its builds.
    pub screening_time: Duration,
    pub was_cut_short: bool,
}

pub fn recipe(choice: &Choice) -> Recipe {
    Recipe { options: choice.options(), command: None, other_suite: None }
}

impl Search<'_> {
    pub fn add(&mut self, build: Build, recipe: &Recipe, wasm_opt_flags: Option<&str>) {
        console::building(&build.name);
        let started = Instant::now();
        let made = self.maker.make(recipe, wasm_opt_flags);
        if !interrupt::requested() {
            self.tried.add(build, made);
        }
        self.compile_time = self.compile_time.max(started.elapsed());
    }

    /// Returns whether it was new, and there was the time.
    fn try_choice(&mut self, choice: Choice) -> bool {
        if self.choices.iter().any(|(_, known)| *known == choice) || interrupt::requested() {
            return false;
        }
        let recipe = recipe(&choice);
        let compiling =
            if self.maker.has_compiled(&recipe) { Duration::ZERO } else { self.compile_time };
        let needed = compiling + self.screening_time * (self.to_screen().len() as u32 + 1);
        if self.started.elapsed() + needed > self.budget.mul_f64(SEARCH_SHARE) {
            self.was_cut_short = true;
            return false;
        }
        let (name, instructions) = (self.knobs.name(&choice), choice.instructions());
        self.add(
            Build { name, changes: choice.changes(), instructions, ..Build::default() },
            &recipe,
            choice.wasm_opt(),
        );
        self.choices.push((self.tried.builds.len() - 1, choice));
        true
    }

    pub fn run(&mut self, runner: &Runner) {
        for guess in self.knobs.guesses() {
            self.try_choice(guess);
        }
        self.screen(runner);
        for _ in 0..MOST_STEPS {
            let leaders = leaders(&self.tried.builds);
            let choice_of = |place: &usize| {
                self.choices.iter().find(|(own, _)| own == place).unwrap_or(&self.choices[0])
            };
            let neighbours = leaders.iter().flat_map(|place| {
                self.knobs.neighbours(&choice_of(place).1).into_iter().enumerate()
            });
            // The two leaders take turns.
            let mut neighbours: Vec<(usize, Choice)> = neighbours.collect();
            neighbours.sort_by_key(|(order, _)| *order);
            let added = neighbours
                .into_iter()
                .filter(|(_, own)| self.try_choice(own.clone()))
                .take(MOST_BUILDS_PER_STEP)
                .count();
            if added == 0 {
                break;
            }
            self.screen(runner);
        }
    }

    /// The places of the new builds, the user's own and the leaders.
    fn to_screen(&self) -> Vec<usize> {
        let builds = &self.tried.builds;
        let is_wanted = |place: &usize| {
            *place == 0 || builds[*place].time_ratio.is_none() || leaders(builds).contains(place)
        };
        self.tried.sound().into_iter().filter(is_wanted).collect()
    }

    /// Checks the new builds, and times them roughly.
    pub fn screen(&mut self, runner: &Runner) {
        let started = Instant::now();
        self.tried.check_new(runner);
        let (places, names) = (self.to_screen(), self.tried.case_names());
        let cases: Vec<String> = names
            .iter()
            .step_by(names.len().div_ceil(MOST_SCREENED_CASES).max(1))
            .cloned()
            .collect();
        let ns = SCREENING_SHARE * self.budget.as_nanos() as f64;
        let (_, ratios) = self.tried.time(runner, &cases, &places, ns, 0.95);
        self.screening_time = started.elapsed() / places.len().max(1) as u32;
        for (timed, place) in places.into_iter().enumerate().filter(|_| !interrupt::requested()) {
            self.tried.builds[place].time_ratio =
                mean_ratio(&ratios, timed, 0).map(|own| own.value);
        }
    }
}
