//! From folders, bundles, lists and manifests to cases.

mod bundle;
mod bundled_manifest;
mod case;
mod companions;
mod engine_definition;
pub mod expectation;
pub mod fault_kinds;
mod graal_options;
mod invoke;
mod layers;
mod manifest;
pub mod pack;
pub mod script;
mod select;
mod settings;
pub mod snapshot;
mod source;
mod user_build;

pub use case::{Case, Origin, Problem, module_names};
pub use engine_definition::EngineDefinition;
pub use layers::{Layers, Own};
pub use manifest::{MANIFEST_NAME, Manifest};
pub use select::Selection;
pub use settings::{Bytes, Grant, Invoke, Profiling, Settings, SizeBudget, TimeScope, Tool};
pub use source::{Location, module_name};
pub use user_build::UserBuild;

use crate::build::Failure;
use crate::inspect::drive::{self, Drive, Entry};
use crate::inspect::host_calls::HostCall;
use crate::inspect::invocation::Invocation;
use crate::inspect::{self, Shape, imports};
use crate::record::Scope;
use crate::stats::MIN_ROUNDS;
use crate::{files, text};
use anyhow::{Result, bail};
use companions::{Finder, Wanted};
use source::Source;
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// When a module is one case that is only loaded, and calls nothing.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Loading {
    Never,
    /// Where its scope is `load`.
    ByScope,
    /// Where it cannot be run.
    AsLastResort,
    /// The same, if all its metrics can be had without a call.
    ByMetric,
}

/// How to open a suite.
pub struct Request<'a> {
    pub locations: &'a [Location],
    pub manifest: &'a Manifest,
    pub config: Option<&'a str>,
    pub flags: &'a Settings,
    pub case_thresholds: BTreeMap<&'a str, f64>,
    pub loading: Loading,
    pub trust: bool,
    /// Where bundles are extracted.
    pub private_folder: PathBuf,
}

/// The cases that a suite holds. Nothing is extracted until some are taken.
pub struct Suite {
    sources: Vec<(Source, Arc<Origin>)>,
    found: BTreeMap<String, Found>,
    pub warnings: Vec<String>,
}

struct Found {
    source: usize,
    module_name: String,
    path: PathBuf,
    reports: Vec<HostCall>,
    export: Option<String>,
    shares_expectation: bool,
    opens_files: bool,
    is_go: bool,
    calls_host: bool,
    draws_random_numbers: bool,
    reads_clock: bool,
    is_unseen: bool,
    has_own_settings: bool,
    drive: Result<Drive, Problem>,
    invocation: Option<Invocation>,
    settings: Arc<Settings>,
}

impl Suite {
    pub fn open(request: &Request) -> Result<Self> {
        let mut suite = Self { sources: Vec::new(), found: BTreeMap::new(), warnings: Vec::new() };
        let layers = Layers::new(
            request.manifest,
            request.config,
            request.flags,
            request.case_thresholds.clone(),
        )?;
        let mut module_names = BTreeSet::new();
        for (index, location) in request.locations.iter().enumerate() {
            let private_folder = request.private_folder.join(index.to_string());
            let mut source = Source::open(location, private_folder, request.trust)?;
            if source.modules.is_empty() {
                bail!(
                    "{} holds no .wasm or .wat module, and no source with a case; build one \
                     first, or try `wasmbench init`",
                    source.label.display()
                );
            }
            let is_builtin = matches!(location, Location::Builtin);
            let origin = Origin {
                folder: source.folder.clone(),
                label: source.label.clone(),
                is_bundle: source.is_bundle,
                is_trusted: !source.is_bundle || is_builtin || request.trust,
                foreign_platform: source.foreign_platform.clone(),
            };
            suite.warnings.append(&mut source.warnings);
            let modules = std::mem::take(&mut source.modules);
            suite.sources.push((source, Arc::new(origin)));
            let has_scripts = modules.iter().any(|(_, path)| files::is_script(path));
            let preloads: BTreeSet<PathBuf> = (modules.iter())
                .flat_map(|(name, _)| {
                    layers.settings(&[name], &Own::default()).preload.clone().into_values()
                })
                .filter_map(|file| file.canonicalize().ok())
                .collect();
            for (name, path) in modules {
                let file = suite.sources[index].0.file(&path);
                if !preloads.is_empty()
                    && file.canonicalize().is_ok_and(|own| preloads.contains(&own))
                {
                    continue;
                }
                if has_scripts && suite.sources[index].0.is_only_for_scripts(&path, &name, &layers)
                {
                    continue;
                }
                suite.add_module(index, &name, &path, &layers, request)?;
                module_names.insert(name);
            }
        }
        let is_known =
            |name: &&str| module_names.contains(*name) || suite.found.contains_key(*name);
        let unknown = request
            .manifest
            .case_names()
            .filter(|name| !is_known(name) && !request.manifest.is_borrowed);
        let warnings: Vec<String> = unknown
            .map(|name| {
                let hint = text::nearest(name, suite.names());
                format!(
                    "{}: [case.\"{name}\"] matches no case{hint}",
                    request.manifest.path.display()
                )
            })
            .collect();
        suite.warnings.extend(warnings);
        Ok(suite)
    }

    fn add_module(
        &mut self,
        source: usize,
        name: &str,
        path: &Path,
        layers: &Layers,
        request: &Request,
    ) -> Result<()> {
        let loading = request.loading;
        let shape = self.sources[source].0.read(path).map_err(|error| {
            Problem::Other(format!("cannot read it: {error:#}. Check the path, or build it first"))
        });
        let product = self.sources[source].0.products.get(path);
        let failure = product.and_then(|product| product.module.clone().err());
        let script_entries = shape.as_ref().ok().filter(|_| files::is_script(path));
        let script_entries = script_entries.map(|bytes| script::entries(&text::decode(bytes)));
        let shape =
            failure.map_or(shape, |failure| Err(Problem::Unbuilt(failure))).and_then(|bytes| {
                if script_entries.is_some() {
                    return Ok(Shape::default());
                }
                let shape = inspect::to_binary(path, &bytes).and_then(|binary| Shape::of(&binary));
                shape.map_err(|error| Problem::Malformed(format!("{error:#}")))
            });
        let input_file = request.private_folder.join(format!("input-{}", self.found.len()));
        let (options, shape) = match self.sources[source].0.options_of(path, &input_file) {
            Ok(options) => (options, shape),
            Err(error) => (None, Err(Problem::Other(format!("{error:#}")))),
        };
        let iterations = (shape.as_ref().ok().and_then(drive::own_iterations))
            .filter(|count| request.flags.takes_own_iterations && *count >= MIN_ROUNDS as u64);
        let bundled = self.sources[source].0.manifest_for(path);
        let has_own_settings = options.is_some() || bundled.is_some();
        let own_settings = |export: Option<&String>| {
            let mut own =
                bundled.map(|own| own.settings(path, export, request.config)).unwrap_or_default();
            own.tables.extend(options.clone());
            own.defaults.extend(iterations.map(|_| Settings { iterations, ..Settings::default() }));
            own
        };
        let module_settings = layers.settings(&[name], &own_settings(None));
        let load_only = || vec![Entry::whole_module(Ok(Drive::Load))];
        let entries = match (script_entries, &shape) {
            (Some(entries), _) => entries,
            (_, Ok(shape))
                if !(loading == Loading::ByScope && module_settings.scope == Some(Scope::Load)) =>
            {
                let entries = invoke::entries(shape, &module_settings);
                let can_run =
                    entries.iter().any(|entry| entry.drive.is_ok() || entry.export.is_some())
                        && (module_settings.stub_imports.is_some()
                            || imports::unsupplied(shape, |name| {
                                module_settings.preload.contains_key(name)
                            })
                            .is_none());
                let may_load = loading == Loading::AsLastResort
                    || loading == Loading::ByMetric
                        && module_settings.metrics().iter().all(|metric| !metric.needs_a_call());
                if may_load && !can_run { load_only() } else { entries }
            }
            _ => load_only(),
        };
        for Entry { export, shares_expectation, drive, invocation } in entries {
            let case_name =
                export.as_ref().map_or(name.to_owned(), |export| format!("{name}:{export}"));
            let settings = layers.settings(&[&case_name, name], &own_settings(export.as_ref()));
            let is_stubbed = settings.stub_imports.is_some() || matches!(drive, Ok(Drive::Load));
            let drive = shape.as_ref().map_err(Problem::clone).and_then(|shape| {
                imports::unsupplied(shape, |name| settings.preload.contains_key(name))
                    .filter(|_| !is_stubbed)
                    .map_or(drive, Err)
                    .map_err(Problem::Other)
            });
            let opens_files =
                files::is_script(path) || shape.as_ref().is_ok_and(Shape::opens_files);
            let path = path.to_owned();
            let found = Found {
                source,
                module_name: name.to_owned(),
                path,
                reports: shape.as_ref().map(imports::reports).unwrap_or_default(),
                export,
                shares_expectation,
                opens_files,
                is_unseen: matches!(shape, Err(Problem::Unbuilt(_) | Problem::Other(_)))
                    && !matches!(shape, Err(Problem::Unbuilt(Failure::Unsupported(_)))),
                has_own_settings,
                draws_random_numbers: shape.as_ref().is_ok_and(Shape::draws_random_numbers),
                reads_clock: shape.as_ref().is_ok_and(Shape::reads_clock),
                is_go: shape.as_ref().is_ok_and(|shape| shape.is_go),
                calls_host: shape.as_ref().is_ok_and(|shape| !shape.imports.is_empty()),
                drive,
                invocation,
                settings,
            };
            if let Some(earlier) = self.found.get(&case_name) {
                let shown = |found: &Found| self.sources[found.source].0.label.join(&found.path);
                bail!(
                    "two cases are named `{case_name}`: {} and {}. Rename one, or give a folder \
                     that holds both",
                    shown(earlier).display(),
                    shown(&found).display()
                );
            }
            self.found.insert(case_name, found);
        }
        Ok(())
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.found.keys().map(String::as_str)
    }

    /// The modules that could not be read or built, whose cases are therefore unknown.
    pub fn unseen(&self) -> impl Iterator<Item = &str> {
        self.found.iter().filter(|(_, found)| found.is_unseen).map(|(name, _)| name.as_str())
    }

    pub fn has_problems(&self) -> bool {
        self.found.values().any(|found| found.drive.is_err())
    }

    pub fn is_lone_module(&self) -> bool {
        matches!(self.sources.as_slice(), [(source, _)] if source.is_lone_module)
    }

    /// The name and settings of every case, taken or not.
    pub fn settings(&self) -> impl Iterator<Item = (&str, &Settings)> {
        self.found.iter().map(|(name, found)| (name.as_str(), &*found.settings))
    }

    /// Gives a lone module's cases the names that they would have in `other`, another lone module.
    pub fn rename_after(&mut self, other: &Self) {
        let Some(model) = other.found.values().next() else { return };
        let stem = module_name(model.path.file_name().unwrap_or_default().as_ref());
        let renamed = std::mem::take(&mut self.found).into_values().map(|found| {
            (found.export.as_ref().map_or(stem.clone(), |export| format!("{stem}:{export}")), found)
        });
        self.found = renamed.collect();
    }

    /// The engines that the manifests in trusted bundles define.
    pub fn engine_definitions(&self) -> impl Iterator<Item = (&String, &EngineDefinition)> {
        let manifests = self.sources.iter().flat_map(|(source, _)| &source.manifests);
        manifests.flat_map(|own| &own.manifest.engines)
    }

    /// Where the two have no name in common, takes the suite's own folder off a bundle's names.
    /// They then are those of the sources that it was made from.
    pub fn match_names(&mut self, other: &mut Self) {
        let (own, theirs) = (self.droppable_prefixes(), other.droppable_prefixes());
        let mut choices = own.iter().flat_map(|own| theirs.iter().map(move |theirs| (own, theirs)));
        let pairs_up = |(own, theirs): &(&String, &String)| {
            self.names()
                .any(|name| other.found.contains_key(&format!("{theirs}{}", &name[own.len()..])))
        };
        let Some((own, theirs)) = choices.find(pairs_up) else { return };
        for (suite, prefix) in [(self, own), (other, theirs)] {
            let renamed = std::mem::take(&mut suite.found).into_iter().map(|(name, mut found)| {
                found.module_name.drain(..prefix.len());
                (name[prefix.len()..].to_owned(), found)
            });
            suite.found = renamed.collect();
        }
    }

    /// None at all, and in a bundle each run of folders that all modules lie in.
    fn droppable_prefixes(&self) -> Vec<String> {
        let is_bundle = self.sources.iter().all(|(source, _)| source.is_bundle);
        let modules = || self.found.values().map(|found| found.module_name.as_str());
        let model = modules().next().filter(|_| is_bundle).unwrap_or_default();
        let folders = model.match_indices('/').map(|(end, _)| &model[..=end]);
        let common = folders.filter(|prefix| modules().all(|name| name.starts_with(prefix)));
        [""].into_iter().chain(common).map(str::to_owned).collect()
    }

    /// The named cases, with their files on disk.
    pub fn take(mut self, names: &BTreeSet<String>) -> Result<Vec<Case>> {
        let (taken, left): (Vec<_>, Vec<_>) =
            self.found.into_iter().partition(|(name, _)| names.contains(name));
        for (index, (source, _)) in self.sources.iter_mut().enumerate() {
            let chosen = taken.iter().map(|(_, found)| found).filter(|found| found.source == index);
            let chosen = chosen.map(|found| (found.path.clone(), found.opens_files)).collect();
            // A module with nothing to call may be another case's input.
            let others = left
                .iter()
                .map(|(_, found)| found)
                .filter(|f| f.source == index && f.drive.is_ok());
            source.extract(&chosen, &others.map(|found| found.path.clone()).collect::<Vec<_>>())?;
        }
        let mut finder = Finder::default();
        let cases = taken.into_iter().map(|(name, found)| {
            let (source, origin) = &self.sources[found.source];
            let script_home =
                files::script_stem(&found.path).map(|stem| stem.with_added_extension("mjs"));
            let home = origin.folder.join(script_home.as_ref().unwrap_or(&found.path));
            let product = source.products.get(&found.path);
            let wanted = Wanted {
                export: found.export.as_deref(),
                shares_expectation: found.shares_expectation,
                is_command: found.drive.as_ref().is_ok_and(Drive::is_command),
                is_script: script_home.is_some(),
                has_span: matches!(found.drive, Ok(Drive::Command { span: true })),
            };
            let mut companions = finder.companions(&home, &wanted);
            if let Some(product) = product {
                companions.twin = product.twin.clone().ok();
            }
            Case {
                name,
                module_name: found.module_name,
                module: source.file(&found.path),
                home,
                source: product.map(|product| product.source.clone()),
                linked: product.map(|product| product.linked.clone()).unwrap_or_default(),
                folder_alias: product.and_then(|product| product.folder_alias.clone()),
                has_own_settings: found.has_own_settings,
                twin_failure: product
                    .filter(|product| product.module.is_ok())
                    .and_then(|product| product.twin.clone().err()),
                opens_files: found.opens_files,
                is_go: found.is_go,
                calls_host: found.calls_host,
                draws_random_numbers: found.draws_random_numbers,
                reads_clock: found.reads_clock,
                reports: found.reports,
                drive: found.drive,
                invocation: found.invocation,
                companions,
                settings: found.settings,
                origin: Arc::clone(origin),
            }
        });
        Ok(cases.collect())
    }
}
