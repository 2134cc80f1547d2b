//! From folders, bundles, lists and manifests to cases.

mod bundle;
mod bundled_manifest;
mod case;
mod companions;
pub mod copies;
mod engine_definition;
pub mod expectation;
pub mod fault_kinds;
mod graal_options;
mod invoke;
mod layers;
mod listing;
mod manifest;
pub mod pack;
pub mod script;
mod select;
mod settings;

mod source;
mod user_build;
pub mod workload;

pub use case::{Case, Origin, Problem, module_names};
pub use companions::results_folders;
pub use engine_definition::EngineDefinition;
pub use layers::Layers;
pub use listing::Loading;
pub use manifest::{MANIFEST_NAME, Manifest};
pub use select::Selection;
pub use settings::{Bytes, Grant, Invoke, Need, Settings, parse_percent};
pub use source::{Location, module_name};
pub use user_build::UserBuild;
pub use workload::{Code, Workload};

use crate::text;
use anyhow::{Result, bail};
use companions::Finder;
use listing::Found;
use source::Source;
use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

/// How to open a suite.
pub struct Request<'a> {
    pub locations: &'a [Location],
    pub layers: Layers<'a>,
    pub loading: Loading,
    /// A case's `benchmarkIterationsCount` is its default count. A gate needs more than that.
    pub heeds_iteration_counts: bool,
    pub trust: bool,
    /// Where bundles are extracted.
    pub private_folder: PathBuf,
}

/// The cases that a suite holds. Nothing is extracted until some are taken.
pub struct Suite {
    sources: Vec<Source>,
    /// Each with its source.
    found: BTreeMap<String, (usize, Found)>,
    pub warnings: Vec<String>,
}

impl Suite {
    pub fn open(request: &Request) -> Result<Self> {
        let mut suite = Self { sources: Vec::new(), found: BTreeMap::new(), warnings: Vec::new() };
        for (index, location) in request.locations.iter().enumerate() {
            let mut source = Source::open(
                location,
                request.private_folder.join(index.to_string()),
                request.trust,
            )?;
            let is_trusted =
                !source.is_bundle || matches!(location, Location::Builtin) || request.trust;
            suite.warnings.append(&mut source.warnings);
            let cases = listing::cases(&mut source, is_trusted, request)?;
            suite.sources.push(source);
            for found in cases {
                let (name, path) =
                    (found.case.name.clone(), suite.sources[index].label.join(&found.path));
                if let Some((other, earlier)) = suite.found.insert(name.clone(), (index, found)) {
                    bail!(
                        "two cases are named `{name}`: {} and {}. Rename one, or give a folder that holds both",
                        suite.sources[other].label.join(earlier.path).display(),
                        path.display()
                    );
                }
            }
        }
        let manifest = request.layers.manifest;
        let known: BTreeSet<&str> =
            suite.cases().flat_map(|case| [&*case.name, &case.module_name]).collect();
        let unknown =
            manifest.case_names().filter(|name| !known.contains(name) && !manifest.is_borrowed);
        let warning = |name| {
            let hint = text::nearest(name, suite.names());
            format!("{}: [case.\"{name}\"] matches no case{hint}", manifest.path.display())
        };
        suite.warnings = [suite.warnings.clone(), unknown.map(warning).collect()].concat();
        Ok(suite)
    }

    /// All of them, without their companions.
    pub fn cases(&self) -> impl Iterator<Item = &Case> {
        self.found.values().map(|(_, found)| &found.case)
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.found.keys().map(String::as_str)
    }

    pub fn hiding_cases(&self) -> Vec<&str> {
        self.cases().filter(|case| case.hides_cases()).map(|case| case.name.as_str()).collect()
    }

    pub fn is_lone_module(&self) -> bool {
        matches!(self.sources.as_slice(), [source] if source.is_lone_module)
    }

    /// Gives a lone module's cases the names that they would have in `other`, another lone module.
    pub fn rename_after(&mut self, other: &Self) {
        if let Some(model) = other.cases().next() {
            self.rename_modules(|_| model.module_name.clone());
        }
    }

    fn rename_modules(&mut self, rename: impl Fn(&str) -> String) {
        let renamed = std::mem::take(&mut self.found).into_values().map(|mut entry| {
            let case = &mut entry.1.case;
            let module_name = rename(&case.module_name);
            case.name.replace_range(..case.module_name.len(), &module_name);
            case.module_name = module_name;
            (case.name.clone(), entry)
        });
        self.found = renamed.collect();
    }

    /// The engines that the manifests in trusted bundles define.
    pub fn engine_definitions(&self) -> impl Iterator<Item = (&String, &EngineDefinition)> {
        let manifests = self.sources.iter().flat_map(|source| &source.manifests);
        manifests.flat_map(|bundled| &bundled.manifest.engines)
    }

    /// Where the two have no name in common, takes the suite's own folder off a bundle's names.
    /// They then are those of the sources that it was made from.
    pub fn match_names(&mut self, other: &mut Self) {
        let (ours, theirs) = (self.droppable_prefixes(), other.droppable_prefixes());
        let mut choices =
            ours.iter().flat_map(|ours| theirs.iter().map(move |theirs| (ours, theirs)));
        let pairs_up = |(ours, theirs): &(&String, &String)| {
            self.names()
                .any(|name| other.found.contains_key(&format!("{theirs}{}", &name[ours.len()..])))
        };
        if let Some((ours, theirs)) = choices.find(pairs_up) {
            self.rename_modules(|name| name[ours.len()..].into());
            other.rename_modules(|name| name[theirs.len()..].into());
        }
    }

    /// None at all, and in a bundle each run of folders that all modules lie in.
    fn droppable_prefixes(&self) -> Vec<String> {
        let is_bundle = self.sources.iter().all(|source| source.is_bundle);
        let modules = || self.cases().map(|case| case.module_name.as_str());
        let model = modules().next().filter(|_| is_bundle).unwrap_or_default();
        let folders = model.match_indices('/').map(|(end, _)| &model[..=end]);
        let common = folders.filter(|prefix| modules().all(|name| name.starts_with(prefix)));
        [""].into_iter().chain(common).map(str::to_owned).collect()
    }

    /// The named cases, with their files on disk.
    pub fn take(mut self, names: &BTreeSet<String>) -> Result<Vec<Case>> {
        let (taken, left): (Vec<_>, Vec<_>) =
            self.found.into_values().partition(|(_, found)| names.contains(&found.case.name));
        for (index, source) in self.sources.iter_mut().enumerate() {
            let chosen = taken.iter().filter(|(of, _)| *of == index).map(|(_, found)| found);
            let chosen = chosen.map(|found| (found.path.clone(), found.case.uses.files)).collect();
            // A module with nothing to call may be another case's input.
            let others = left.iter().filter(|(of, found)| *of == index && found.case.drive.is_ok());
            source.extract(
                &chosen,
                &others.map(|(_, found)| found.path.clone()).collect::<Vec<_>>(),
            )?;
        }
        let mut finder = Finder::default();
        Ok(taken.into_iter().map(|(_, found)| found.with_companions(&mut finder)).collect())
    }
}
