//! What the records of a run set have in common, and what is kept of each variant for timelines.

use crate::record::{self, Links, Metric, Record, Side, Status};
use crate::text::printable;
use clap::ValueEnum;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::time::SystemTime;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct RunSet {
    pub id: String,
    pub created_ms: i64,
    pub machine: String,
    /// Empty until it has a record, since the machine that creates it may only hand out the jobs.
    pub fingerprint: String,
    pub config: String,
    /// Empty outside git, like the branch on a detached head.
    pub commit: String,
    pub branch: String,
    /// In seconds. Without a commit, it is when the record was started.
    pub commit_time: i64,
    /// Orders commits with one date.
    pub commit_rank: u32,
    pub dirty: bool,
    /// The other commits that matter. `wasmtime` is always one.
    pub products: BTreeMap<String, String>,
    pub links: Links,
}

impl RunSet {
    pub const ID_LENGTH: usize = 16;

    /// A new one, with this record's labels. PostgreSQL refuses text with a zero byte.
    pub fn for_record(record: &Record) -> Self {
        let since_1970 =
            |time: SystemTime| time.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default();
        let started = humantime::parse_rfc3339(&record.started).unwrap_or(SystemTime::now());
        let commit = record.commits.iter().find(|commit| commit.side != Some(Side::Base));
        let mut products = record.products.clone();
        products.insert("wasmtime".into(), record.tool.wasmtime.clone());
        Self {
            id: format!("{:0length$x}", rand::random::<u64>(), length = Self::ID_LENGTH),
            created_ms: since_1970(started).as_millis() as i64,
            machine: printable(&record.machine.name),
            fingerprint: String::new(),
            config: printable(&record.config),
            commit: commit.map(|own| printable(&own.hash)).unwrap_or_default(),
            branch: commit.and_then(|own| own.branch.as_deref()).map(printable).unwrap_or_default(),
            commit_time: commit
                .and_then(|own| own.time)
                .unwrap_or(since_1970(started).as_secs() as i64),
            commit_rank: commit.and_then(|own| own.rank).unwrap_or(0),
            dirty: commit.is_some_and(|own| own.dirty == Some(true)),
            products,
            links: record.links.clone(),
        }
    }

    /// Takes on what a record adds, or says why that does not belong here.
    pub fn admit(&mut self, record: &Record) -> Result<(), String> {
        let (other, fingerprint) = (Self::for_record(record), &record.machine.fingerprint);
        let mut pairs = vec![
            ("commit", &self.commit, &other.commit),
            ("machine", &self.machine, &other.machine),
            ("configuration", &self.config, &other.config),
        ];
        pairs.extend((!self.fingerprint.is_empty()).then_some((
            "machine fingerprint",
            &self.fingerprint,
            fingerprint,
        )));
        pairs.extend(
            other
                .products
                .iter()
                .filter_map(|(name, theirs)| Some((&**name, self.products.get(name)?, theirs))),
        );
        if let Some((what, own, theirs)) = pairs.into_iter().find(|(_, own, theirs)| own != theirs)
        {
            return Err(format!(
                "the run set {} has the {what} `{own}`, and this has `{theirs}`; make those \
                 agree, or start another run set",
                self.id
            ));
        }
        self.fingerprint.clone_from(fingerprint);
        self.dirty |= other.dirty;
        self.products.extend(other.products);
        let Links { build, log, pull_request } = std::mem::take(&mut self.links);
        let theirs = other.links;
        self.links = Links {
            build: build.or(theirs.build),
            log: log.or(theirs.log),
            pull_request: pull_request.or(theirs.pull_request),
        };
        Ok(())
    }

    pub fn has_records(&self) -> bool {
        !self.fingerprint.is_empty()
    }

    /// With a star if there were uncommitted changes.
    pub fn short_commit(&self) -> String {
        let hash = if self.commit.is_empty() { "none" } else { &self.commit };
        format!("{hash:.10}{}", if self.dirty { "*" } else { "" })
    }
}

/// One variant in one record.
#[serde_with::skip_serializing_none]
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Figures {
    pub status: Status,
    pub sha256: Option<String>,
    /// By the metric's name.
    pub values: BTreeMap<String, f64>,
    pub time_interval: Option<(f64, f64)>,
    /// That of the time.
    pub ratio_to_twin: Option<f64>,
    pub ratio_interval: Option<(f64, f64)>,
    /// The least and the most resident memory of the iterations that count.
    pub memory_range: Option<(f64, f64)>,
    /// That of the time.
    pub method: Option<String>,
    pub engine_version: Option<String>,
    pub engine_flags: Option<String>,
    /// As in [`record::Size`].
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub size_found_by_running: bool,
}

impl Figures {
    /// By engine. Of a record from `compare`, only the head belongs to its commit.
    pub fn of(case: &record::Case) -> BTreeMap<String, Self> {
        let figures = |variant: &record::Variant| {
            let time = variant.time.as_ref().filter(|time| time.is_as_users_get());
            let time = time.filter(|_| variant.status == Status::Ok);
            let is_kept = |metric: &&Metric| **metric != Metric::Time || time.is_some();
            let value = |metric: &Metric| {
                Some((
                    metric.name().into(),
                    metric.of(variant).filter(|_| variant.status == Status::Ok)?,
                ))
            };
            let mut own = case.comparisons.iter().filter(|own| own.subject == variant.role());
            let to_twin = own
                .find(|own| record::is_twin(&own.baseline.engine) && own.baseline.side.is_none());
            let resident = (variant.memory.iter().flat_map(|memory| &memory.iterations))
                .filter(|own| !own.warmup && variant.status == Status::Ok)
                .filter_map(|own| Some(own.resident_bytes? as f64));
            Self {
                status: if variant.lacks_only_an_expectation() {
                    Status::Skipped
                } else {
                    variant.status
                },
                sha256: variant.sha256.clone(),
                values: Metric::value_variants().iter().filter(is_kept).filter_map(value).collect(),
                time_interval: time.and_then(|time| time.low.zip(time.high)),
                method: time.and_then(|time| time.method.clone()),
                engine_version: variant.engine_version.clone(),
                engine_flags: variant.engine_flags.clone(),
                size_found_by_running: variant
                    .size
                    .as_ref()
                    .is_some_and(|size| size.found_by_running),
                ratio_to_twin: to_twin.and_then(|own| own.ratio),
                ratio_interval: to_twin.and_then(|own| own.low.zip(own.high)),
                memory_range: resident.clone().reduce(f64::min).zip(resident.reduce(f64::max)),
            }
        };
        let own = case.variants.iter().filter(|variant| variant.side != Some(Side::Base));
        own.map(|variant| (variant.engine.clone(), figures(variant))).collect()
    }

    pub fn value(&self, metric: Metric) -> Option<f64> {
        self.values.get(metric.name()).copied()
    }

    pub fn interval(&self, metric: Metric) -> Option<(f64, f64)> {
        match metric {
            Metric::Time => self.time_interval,
            Metric::Memory => self.memory_range,
            _ => None,
        }
    }

    /// With its interval. Only time and resident memory mean the same for a module and a twin.
    pub fn ratio_to(
        &self,
        twin: Option<&Self>,
        metric: Metric,
    ) -> Option<(f64, Option<(f64, f64)>)> {
        match metric {
            Metric::Time => Some((self.ratio_to_twin?, self.ratio_interval)),
            Metric::Memory => {
                // A twin may touch no new page at all.
                let over = |own: f64, twin: f64| own.max(4096.0) / twin.max(4096.0);
                let ranges = self.memory_range.zip(twin?.memory_range);
                let interval = ranges.map(|(own, twin)| (over(own.0, twin.1), over(own.1, twin.0)));
                Some((over(self.value(metric)?, twin?.value(metric)?), interval))
            }
            _ => None,
        }
    }

    /// A later record's figures win, and earlier ones of the same file fill its gaps, unless it failed.
    pub fn update(&mut self, mut later: Self) {
        if later.status == Status::Ok
            && (&later.sha256, &later.engine_version) == (&self.sha256, &self.engine_version)
        {
            if !later.values.contains_key(Metric::Time.name()) {
                later.method = self.method.take();
            }
            if later.value(Metric::Size).is_none() {
                later.size_found_by_running = self.size_found_by_running;
            } else if later.size_found_by_running != self.size_found_by_running {
                self.values.retain(|metric, _| !metric.ends_with("size"));
            }
            later.values =
                std::mem::take(&mut self.values).into_iter().chain(later.values).collect();
            later.time_interval = later.time_interval.or(self.time_interval);
            later.ratio_to_twin = later.ratio_to_twin.or(self.ratio_to_twin);
            later.ratio_interval = later.ratio_interval.or(self.ratio_interval);
            later.memory_range = later.memory_range.or(self.memory_range);
        }
        if later.status != Status::Skipped {
            *self = later;
        }
    }
}
