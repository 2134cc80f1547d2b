//! The builds that have been tried, and the rounds that they take together.

use super::maker::Made;
use crate::analysis::tuning::Ratios;
use crate::cli::console;
use crate::measure::size;
use crate::os::interrupt;
use crate::record::{self, Build, Status};
use crate::runner::{self, Runner};
use crate::suite::Case;
use anyhow::Result;

/// The first is the user's own.
#[derive(Default)]
pub struct Tried {
    pub builds: Vec<Build>,
    made: Vec<Option<Made>>,
    checked: usize,
}

impl Tried {
    pub fn add(&mut self, build: Build, made: Result<Made>) {
        let sized = made.and_then(|made| Ok((size::of_files(&made.shipped, true)?, made)));
        let (failure, (size, made)) =
            (sized.as_ref().err().map(|error| format!("{error:#}")), sized.ok().unzip());
        self.builds.push(Build { failure, size, ..build });
        self.made.push(made);
    }

    pub fn own_cases(&self) -> Vec<&Case> {
        self.made.iter().take(1).flatten().flat_map(|made| made.cases.values()).collect()
    }

    pub fn case_names(&self) -> Vec<String> {
        self.own_cases().into_iter().map(|case| case.name.clone()).collect()
    }

    pub fn sound(&self) -> Vec<usize> {
        (0..self.builds.len()).filter(|place| self.builds[*place].failure.is_none()).collect()
    }

    /// Checks every case of the builds that were added since the last time.
    pub fn check_new(&mut self, runner: &Runner) {
        for name in self.case_names() {
            console::working_on(&format!("checking {name}"));
            for (build, made) in self.builds.iter_mut().zip(&self.made) {
                if made.as_ref().is_some_and(|made| !made.cases.contains_key(&name)) {
                    build.failure.get_or_insert(format!("it lacks the case {name}"));
                }
            }
            let places: Vec<usize> = self
                .sound()
                .into_iter()
                .filter(|place| *place == 0 || *place >= self.checked)
                .collect();
            let record = runner::tune::check(runner, &self.of_case(&name, &places));
            if interrupt::requested() {
                return;
            }
            self.note_failures(&record, &places);
        }
        self.checked = self.builds.len();
    }

    /// Gives the cases `ns` in all.
    pub fn time(
        &mut self,
        runner: &Runner,
        cases: &[String],
        places: &[usize],
        ns: f64,
        confidence: f64,
    ) -> (Vec<record::Case>, Vec<Ratios>) {
        let (mut records, mut ratios) = (Vec::new(), Vec::new());
        for name in cases {
            console::working_on(&format!("timing {} builds of {name}", places.len()));
            let (record, more) = runner::tune::time(
                runner,
                &self.of_case(name, places),
                ns / cases.len() as f64,
                confidence,
            );
            if interrupt::requested() {
                break;
            }
            self.note_failures(&record, places);
            records.push(record);
            ratios.extend(more);
        }
        (records, ratios)
    }

    fn of_case(&self, name: &str, places: &[usize]) -> Vec<(&str, &Case)> {
        let of = |place: &usize| {
            Some((self.builds[*place].name.as_str(), self.made[*place].as_ref()?.cases.get(name)?))
        };
        places.iter().filter_map(of).collect()
    }

    /// A build fails where it does not do what the user's own does.
    fn note_failures(&mut self, record: &record::Case, places: &[usize]) {
        for on_engine in
            record.variants.chunks(places.len()).filter(|all| all[0].status == Status::Ok)
        {
            for (variant, place) in
                on_engine.iter().zip(places).filter(|(own, _)| own.status != Status::Ok)
            {
                let cause = variant
                    .message
                    .as_deref()
                    .and_then(|text| text.lines().next())
                    .unwrap_or_default();
                self.builds[*place].failure.get_or_insert(format!(
                    "{} on {}: {}: {cause}",
                    record.name,
                    variant.engine,
                    variant.status.name()
                ));
            }
        }
    }
}
