//! The cases that a source's modules and scripts hold.

use super::Request;
use super::companions::{Companions, Finder, Wanted};
use super::source::Source;
use super::{Case, Code, Grant, Origin, Problem, Settings, invoke, script};
use crate::inspect::drive::{self, Drive, Entry};
use crate::inspect::{self, Shape, Uses, imports};
use crate::record::Scope;
use crate::stats::MIN_ROUNDS;
use crate::{files, text};
use anyhow::{Result, ensure};
use std::collections::BTreeSet;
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

/// A case whose files may not be on disk yet.
pub struct Found {
    pub case: Case,
    /// Of its module, in the source.
    pub path: PathBuf,
    shares_expectation: bool,
    lacks_twin: bool,
}

struct Lister<'a> {
    source: &'a mut Source,
    origin: Arc<Origin>,
    request: &'a Request<'a>,
    has_scripts: bool,
}

pub fn cases(source: &mut Source, is_trusted: bool, request: &Request) -> Result<Vec<Found>> {
    let modules = std::mem::take(&mut source.modules);
    ensure!(
        !modules.is_empty(),
        "{} holds no .wasm or .wat module, and no source with a case; build one first, or try \
         `wasmbench init`",
        source.label.display()
    );
    let origin = Arc::new(Origin {
        folder: source.folder.clone(),
        label: source.label.clone(),
        is_bundle: source.is_bundle,
        is_trusted,
        foreign_platform: source.foreign_platform.clone(),
    });
    let has_scripts = modules.iter().any(|(_, path)| !files::is_module(path));
    let mut lister = Lister { source, origin, request, has_scripts };
    let mut all: Vec<Found> =
        modules.iter().flat_map(|(name, path)| lister.of_file(name, path)).collect();
    let preloads: BTreeSet<&PathBuf> =
        all.iter().flat_map(|found| &found.case.settings.preload).map(|(_, file)| file).collect();
    let preloads: Vec<PathBuf> =
        preloads.into_iter().filter_map(|file| file.canonicalize().ok()).collect();
    let is_preload = |file: &Path| file.canonicalize().is_ok_and(|real| preloads.contains(&real));
    all.retain(|found| preloads.is_empty() || !is_preload(found.case.code.file()));
    Ok(all)
}

impl Lister<'_> {
    fn of_file(&mut self, name: &str, path: &Path) -> Vec<Found> {
        let (product, code) =
            (self.source.products.get(path).cloned(), Code::of(self.source.file(path)));
        let (options, bytes) = match self.source.options_of(path) {
            Ok(options) => (options, self.read(path)),
            Err(error) => (None, Err(Problem::Unreadable(format!("{error:#}")))),
        };
        let shape = match &code {
            Code::Script(_) => bytes.clone().map(|_| Shape::default()),
            _ => bytes.as_ref().map_err(Problem::clone).and_then(|bytes| {
                let shape = inspect::to_binary(path, bytes).and_then(|binary| Shape::of(&binary));
                shape.map_err(|error| Problem::Malformed(format!("{error:#}")))
            }),
        };
        let iterations = shape.as_ref().ok().and_then(drive::own_iterations);
        let project = product.as_ref().and_then(|product| product.readable.clone());
        let implied = Settings {
            iterations: iterations
                .filter(|count| self.request.heeds_iteration_counts && *count >= MIN_ROUNDS as u64),
            project: project.map(|(host, guest)| Grant { host, guest }),
            ..Settings::default()
        };
        let bundled = self.source.manifest_for(path);
        let settings_of = |names: &[&str], export: Option<&String>| {
            let brought =
                bundled.map(|bundled| bundled.settings(path, export, self.request.layers.config));
            let mut brought = brought.unwrap_or_default();
            brought.tables.extend(options.clone());
            brought.defaults.push(implied.clone());
            Arc::new(self.request.layers.with(names, &brought))
        };
        let module_settings = settings_of(&[name], None);
        let mut uses = shape.as_ref().map(Uses::of).unwrap_or_default();
        let mut home = self.origin.folder.join(path);
        let entries = match (&code, &shape, &bytes) {
            (Code::Script(_), _, Ok(bytes)) => {
                (uses.files, uses.clock) = (true, true);
                home = files::script_stem(&home).unwrap_or_default().with_added_extension("mjs");
                script::entries(path, &text::decode(bytes))
            }
            (_, Ok(shape), _) => self.entries(shape, &module_settings, &home),
            _ => vec![Entry::whole_module(Ok(Drive::Load))],
        };
        let found = |Entry { export, shares_expectation, drive, invocation }| {
            let case_name =
                export.as_ref().map_or(name.to_owned(), |export| format!("{name}:{export}"));
            let settings = settings_of(&[&case_name, name], export.as_ref());
            let drive = shape.as_ref().map_err(Problem::clone).and_then(|shape| {
                let lack =
                    lacking_imports(shape, &settings).filter(|_| !matches!(drive, Ok(Drive::Load)));
                lack.map_or(drive, Err).map_err(Problem::Other)
            });
            let case = Case {
                name: case_name,
                module_name: name.to_owned(),
                program_name: code.file().file_name().unwrap_or_default().to_string_lossy().into(),
                code: code.clone(),
                uses: uses.clone(),
                home: home.clone(),
                product: product.clone(),
                drive,
                invocation,
                companions: Companions::default(),
                settings,
                module_settings: Arc::clone(&module_settings),
                brings_settings: options.is_some() || bundled.is_some(),
                origin: Arc::clone(&self.origin),
            };
            let lacks_twin = shape
                .as_ref()
                .ok()
                .zip(export)
                .is_some_and(|(shape, name)| shape.cases_without_twin.contains(&name));
            Found { case, path: path.to_owned(), shares_expectation, lacks_twin }
        };
        entries.into_iter().map(found).collect()
    }

    fn read(&mut self, path: &Path) -> Result<Vec<u8>, Problem> {
        if let Some(Err(failure)) = self.source.products.get(path).map(|product| &product.module) {
            return Err(Problem::Unbuilt(failure.clone()));
        }
        self.source.read(path).map_err(|error| {
            Problem::Unreadable(format!(
                "cannot read it: {error:#}. Check the path, or build it first"
            ))
        })
    }

    fn entries(&self, shape: &Shape, settings: &Settings, home: &Path) -> Vec<Entry> {
        let entries = invoke::entries(shape, settings);
        let can_run = entries.iter().any(|entry| entry.drive.is_ok() || entry.export.is_some())
            && lacking_imports(shape, settings).is_none();
        let is_only_loaded = match self.request.loading {
            Loading::Never => false,
            Loading::ByScope => settings.scope == Some(Scope::Load),
            Loading::AsLastResort => !can_run,
            Loading::ByMetric => {
                !can_run && settings.metrics().iter().all(|metric| !metric.needs_a_call())
            }
        };
        match is_only_loaded {
            // It is there for the scripts to load.
            _ if self.has_scripts && !can_run && !has_expectation(home, &entries) => Vec::new(),
            true => vec![Entry::whole_module(Ok(Drive::Load))],
            false => entries,
        }
    }
}

fn has_expectation(module: &Path, entries: &[Entry]) -> bool {
    let mut finder = Finder::default();
    let has_one = |entry: &Entry| {
        let export = entry.export.as_deref();
        let wanted =
            Wanted { export, shares_expectation: true, is_command: false, has_span: false };
        finder.companions(module, &wanted).expectation_file().is_some()
    };
    // Those of a script with the same name are the script's.
    !module.with_extension("wasmbench.mjs").exists() && entries.iter().any(has_one)
}

fn lacking_imports(shape: &Shape, settings: &Settings) -> Option<String> {
    imports::unsupplied(shape, |name| settings.is_preloaded(name))
        .filter(|_| settings.stub_imports.is_none())
}

impl Found {
    pub fn with_companions(self, finder: &mut Finder) -> Case {
        let Self { case, shares_expectation, lacks_twin, .. } = self;
        let wanted = Wanted {
            export: case.name[case.module_name.len()..].strip_prefix(':'),
            shares_expectation,
            is_command: case.drive.as_ref().is_ok_and(Drive::is_command),
            has_span: matches!(case.drive, Ok(Drive::Command { span: true })),
        };
        let mut companions = finder.companions(&case.home, &wanted);
        match case.code {
            Code::Script(_) => companions.script = None,
            _ => companions.script_twin = None,
        }
        if let Some(product) = &case.product {
            companions.twin = product.twin.clone().ok();
        }
        if let Ok(Drive::Script(script)) = &case.drive
            && script.is_listed
        {
            companions.script_twin = script.baseline.as_ref().map(|_| case.code.file().to_owned());
        }
        companions.twin.take_if(|_| lacks_twin);
        Case { companions, ..case }
    }
}
