//! Offers the registered benchmarks to wasmbench.

use crate::bencher::{Bencher, USUAL_SAMPLE_SIZE};
use crate::counter::{BytesCount, BytesFormat, CharsCount, CyclesCount, IntoCounter, ItemsCount};
use crate::entry::{registered, Entry, Options, Threads};
use std::marker::PhantomData;
use std::time::Duration;
use wasmbench_harness::{offer, within_target, Filter};

#[derive(Debug, Default)]
pub struct Divan {
    options: Options,
    runs_ignored: bool,
    runs_only_ignored: bool,
    skipped_patterns: Vec<String>,
    skipped_paths: Vec<String>,
}

macro_rules! ignored {
    ($($name:ident($($type:ty)?)),*) => {
        $(pub fn $name(self, $(_: $type)?) -> Self { self })*
    };
}

macro_rules! counters {
    ($($name:ident: $type:ty),*) => {
        $(pub fn $name<C: Into<$type>>(self, count: C) -> Self { self.counter(count.into()) })*
    };
}

impl Divan {
    ignored!(
        config_with_args(),
        color(impl Into<Option<bool>>),
        sample_count(u32),
        min_time(Duration),
        max_time(Duration),
        skip_ext_time(bool),
        bytes_format(BytesFormat)
    );
    counters!(
        items_count: ItemsCount, bytes_count: BytesCount, chars_count: CharsCount,
        cycles_count: CyclesCount
    );

    pub fn from_args() -> Self {
        Self::default()
    }

    pub fn run_ignored(self) -> Self {
        Self { runs_ignored: true, ..self }
    }

    pub fn run_only_ignored(self) -> Self {
        Self { runs_ignored: true, runs_only_ignored: true, ..self }
    }

    pub fn skip_regex(mut self, pattern: impl ToString) -> Self {
        self.skipped_patterns.push(pattern.to_string());
        self
    }

    pub fn skip_exact(mut self, path: impl Into<String>) -> Self {
        self.skipped_paths.push(path.into());
        self
    }

    pub fn sample_size(mut self, size: u32) -> Self {
        self.options.sample_size = Some(size);
        self
    }

    pub fn threads(mut self, counts: impl IntoIterator<Item = usize>) -> Self {
        self.options.threads = counts.counts();
        self
    }

    pub fn counter<C: IntoCounter>(mut self, counter: C) -> Self {
        self.options.count(counter);
        self
    }

    pub fn list_benches(&self) {}

    pub fn test_benches(&self) {}

    pub fn run_benches(&self) {
        self.main();
    }

    pub fn main(&self) {
        let entries = registered();
        for entry in &entries {
            let Some(offer_each) = entry.offer else { continue };
            let path = format!("{}::{}", entry.module_path, entry.identifier);
            within_target(&path, || {
                let offer = self.offer_at(&path, entry, &entries);
                let is_ignored = offer.options.ignore;
                if if is_ignored { self.runs_ignored } else { !self.runs_only_ignored } {
                    offer_each(&offer);
                }
            });
        }
    }

    /// Goes down a function's path, and applies each group on the way.
    fn offer_at(
        &self,
        path: &str,
        function: &'static Entry,
        entries: &[&'static Entry],
    ) -> Offer<'_> {
        let mut offer = Offer { divan: self, options: Options::default(), names: Vec::new() };
        let parts: Vec<&str> = path.split("::").collect();
        for (depth, part) in parts.iter().enumerate() {
            let (module_path, is_function) = (parts[..depth].join("::"), depth + 1 == parts.len());
            let is_group = |own: &&Entry| {
                (own.module_path, own.identifier) == (&module_path, part) && own.offer.is_none()
            };
            let entry =
                if is_function { Some(function) } else { entries.iter().copied().find(is_group) };
            let name = entry.map_or(*part, |entry| entry.name);
            offer.names.push(name.trim_start_matches("r#").to_owned());
            if let Some(entry) = entry {
                (entry.options)(&mut offer.options);
            }
        }
        // The runner's own options win.
        let (own, all) = (&mut offer.options, &self.options);
        own.sample_size = all.sample_size.or(own.sample_size);
        own.counters.extend(&all.counters);
        if !all.threads.is_empty() {
            own.threads.clone_from(&all.threads);
        }
        offer
    }
}

/// What one function's benchmarks share.
pub struct Offer<'a> {
    divan: &'a Divan,
    options: Options,
    /// From the crate's on.
    names: Vec<String>,
}

impl Offer<'_> {
    /// `labels` are the benchmark's type, constant and argument, as far as it has them.
    pub fn benchmark(&self, labels: &[&str], run: impl Fn(Bencher)) {
        let names: Vec<&str> =
            self.names.iter().map(String::as_str).chain(labels.iter().copied()).collect();
        let (path, name) = (names.join("::"), names[1..].join("/"));
        if self.divan.skipped_paths.contains(&path) {
            return;
        }
        let filters: Vec<Filter> = (self.divan.skipped_patterns.iter())
            .map(|pattern| Filter { pattern, text: &path, must_match: false })
            .collect();
        let Options { threads, counters, sample_size, .. } = &self.options;
        if threads.iter().any(|count| *count != 1) {
            offer(&format!("{name}/threads"), &filters, |timer| {
                timer.skip("it asks for threads, which wasm cannot start");
            });
        }
        if threads.is_empty() || threads.contains(&1) {
            offer(&name, &filters, |timer| {
                counters.iter().for_each(|(declare, amount)| declare(*amount));
                let sample_size = sample_size.map_or(USUAL_SAMPLE_SIZE, u64::from);
                run(Bencher { timer, sample_size, inputs: (), context: PhantomData });
                timer.skip_unless_run();
            });
        }
    }
}
