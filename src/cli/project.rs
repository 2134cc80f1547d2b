//! What the paths on the command line mean: a manifest, a build command and a suite.

use super::args::Shared;
use super::recorder::Recorder;
use super::{console, git};
use crate::build::{self, Builder, Failure, Product, Sources};
use crate::engine::Engines;
use crate::files::has_extension;
use crate::measure::profile::Profiling;
use crate::runner::Runner;
use crate::suite::{self, Case, Layers, Loading, Location, MANIFEST_NAME, Manifest, Suite};
use crate::text;
use anyhow::{Result, bail, ensure};
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

#[derive(Clone, Default)]
pub struct Project {
    /// In a temporary checkout, what stands for the current folder.
    checkout: Option<PathBuf>,
    pub locations: Vec<Location>,
    pub manifest: Manifest,
    /// The manifest's build command, unless the manifest only lends its settings to other paths.
    build: Option<String>,
    /// Set by `tune`, which builds the same sources again and again.
    pub retuned: Option<Retuned>,
}

#[derive(Clone)]
pub struct Retuned {
    /// They win over all others.
    pub options: build::Options,
    /// The packages' cdylibs are built in place of their cases.
    pub only_shipped: bool,
    /// What there is to say about the sources has been said.
    pub is_repeated: bool,
}

impl Project {
    pub fn builtin() -> Self {
        Self { locations: vec![Location::Builtin], ..Self::default() }
    }

    /// `None` if there are no paths and no manifest.
    pub fn of(shared: &Shared) -> Result<Option<Self>> {
        if shared.cases.builtin {
            Ok(Some(Self::builtin()))
        } else {
            Self::find(None, &shared.paths)
        }
    }

    pub fn required(shared: &Shared, command: &str) -> Result<Self> {
        Self::of(shared)?.ok_or_else(|| missing_suite(command))
    }

    pub fn find(checkout: Option<PathBuf>, paths: &[PathBuf]) -> Result<Option<Self>> {
        let folder = &checkout.clone().unwrap_or_default();
        let paths: Vec<PathBuf> = paths.iter().map(|path| folder.join(path)).collect();
        let nearby = Some(folder.join(MANIFEST_NAME)).filter(|path| path.is_file());
        let own = match paths.as_slice() {
            [] => nearby.clone(),
            [path] if has_extension(path, &["toml"]) && !build::is_source(path) => {
                Some(path.clone())
            }
            [path] => Some(path.join(MANIFEST_NAME)).filter(|path| path.is_file()),
            _ => None,
        };
        if let Some(path) = own {
            let manifest = Manifest::read(&path)?;
            let beside = |below: &PathBuf| path.parent().unwrap_or(folder).join(below);
            let mut locations: Vec<Location> =
                manifest.paths.iter().map(beside).map(Location::Path).collect();
            if locations.is_empty() {
                locations.push(Location::Path(manifest.folder().to_owned()));
            }
            return Ok(Some(Self {
                locations,
                build: manifest.build.clone(),
                manifest,
                checkout,
                retuned: None,
            }));
        }
        let mut manifest =
            nearby.map(|path| Manifest::read(&path)).transpose()?.unwrap_or_default();
        manifest.is_borrowed = true;
        let locations: Vec<Location> = paths.into_iter().map(Location::Path).collect();
        Ok((!locations.is_empty()).then_some(Self {
            locations,
            manifest,
            checkout,
            ..Self::default()
        }))
    }

    /// Before it is built.
    pub fn paths(&self) -> Vec<PathBuf> {
        let path = |location: &Location| {
            if let Location::Path(path) = location { Some(path.clone()) } else { None }
        };
        self.locations.iter().filter_map(path).collect()
    }

    fn folder(&self) -> &Path {
        self.checkout.as_deref().unwrap_or(".".as_ref())
    }

    pub fn has_build_command(&self, shared: &Shared) -> bool {
        shared.cases.build.is_some() || self.build.is_some()
    }

    /// The flag's, or else the manifest's, which runs beside the manifest.
    pub fn run_build_command(&self, shared: &Shared) -> Result<()> {
        let (command, folder) = match (&shared.cases.build, &self.build) {
            (Some(command), _) => (command, self.folder()),
            (None, Some(command)) => (command, self.manifest.folder()),
            (None, None) => return Ok(()),
        };
        // With one target folder for both, the base's build would overwrite the head's.
        let shared_with_head = git::REPOSITORY_VARIABLES.into_iter().chain(["CARGO_TARGET_DIR"]);
        build::tool::shell(command, folder, |shell| {
            shared_with_head
                .filter(|_| self.checkout.is_some())
                .for_each(|name| _ = shell.env_remove(name));
        })
    }

    pub fn built(mut self, shared: &Shared) -> Result<Self> {
        self.run_build_command(shared)?;
        self.compile(shared, false).map(|()| self)
    }

    pub fn layers<'a>(&'a self, shared: &'a Shared) -> Result<Layers<'a>> {
        Layers::new(&self.manifest, shared.labels.config.as_deref(), &shared.settings)
    }

    /// Builds the sources among the locations.
    pub fn compile(&mut self, shared: &Shared, takes_all: bool) -> Result<()> {
        let (compiling, scratch) = (&shared.compiling, &shared.scratch);
        let here = std::path::absolute(self.folder())?;
        let options = compiling.options.clone().anchored(&here).over(&self.manifest.compile);
        let options = match &self.retuned {
            Some(own) => own.options.clone().anchored(&here).over(&options),
            None => options.with_line_tables(
                shared.asked.profiling.as_ref().is_some_and(Profiling::takes_samples),
            ),
        };
        let (is_repeated, only_shipped) =
            self.retuned.as_ref().map_or((false, false), |own| (own.is_repeated, own.only_shipped));
        options.validate()?;
        let layers =
            Layers::new(&self.manifest, shared.labels.config.as_deref(), &shared.settings)?;
        let guest_variables =
            |home: &Path| layers.settings(&[&suite::module_name(home)]).env.into_iter().collect();
        // What a build command has made is ignored by git too.
        let has_build_command = self.has_build_command(shared);
        for location in &mut self.locations {
            let Location::Path(path) = location else { continue };
            let ignored =
                || if has_build_command { Vec::new() } else { git::ignored_folders(path) };
            let mut passed_over = excluded_below(&self.manifest, path)?;
            let sources = Sources::find(path, takes_all, &passed_over, ignored)?;
            if !is_repeated {
                tell_of(&sources, path);
            }
            let sources = if only_shipped { sources.shipped() } else { sources };
            if sources.is_empty() {
                if !passed_over.is_empty() {
                    *location =
                        Location::Built { path: path.clone(), products: Vec::new(), passed_over };
                }
                continue;
            }
            let build_folder = match &compiling.build_dir {
                // A temporary checkout would leave a folder behind that nothing uses again.
                _ if sources.folder.starts_with(scratch) => scratch.join("build"),
                Some(named) => std::path::absolute(named)?,
                None => default_build_folder().unwrap_or(scratch.join("build")),
            };
            let builder = Builder {
                options: &options,
                build_folder: &build_folder,
                guest_variables: &guest_variables,
                announce: if is_repeated { &|_| {} } else { &console::note },
            };
            let products = builder.build(&sources)?;
            // Beside modules that need no compiler, such cases are only skipped.
            if takes_all || !sources.has_modules {
                require_tools(&products)?;
            }
            passed_over.extend(sources.passed_over);
            *location = Location::Built { path: path.clone(), products, passed_over };
        }
        if is_repeated { Ok(()) } else { self.require_use_of(&compiling.options) }
    }

    fn require_use_of(&self, flags: &build::Options) -> Result<()> {
        let products: Vec<&Product> = self.locations.iter().flat_map(Location::products).collect();
        let has_bundle = self.locations.iter().any(Location::is_bundle);
        ensure!(
            flags.span.is_none()
                || has_bundle
                || products.iter().any(|own| build::is_c_or_cpp(&own.source)),
            "--span works on C and C++ sources, and none was built; give the sources as PATH"
        );
        if products.is_empty() && *flags != build::Options::default() {
            console::warning(
                "no source was built, so the flags for building change nothing; give the sources \
                 as PATH, or put the flags in your own build",
            );
        }
        Ok(())
    }

    /// What to call the suite: its first path's last part.
    pub fn name(&self) -> String {
        let Some(Location::Path(path)) = self.locations.first() else { return "suite".into() };
        let path = path.canonicalize().unwrap_or(path.clone());
        let name = match path.parent().filter(|_| path.ends_with("Cargo.toml")) {
            Some(package) => package.file_name(),
            None if path.is_dir() => path.file_name(),
            None => path.file_stem(),
        };
        name.map_or("suite".into(), |name| name.to_string_lossy().into_owned())
    }

    pub fn engines(&self, shared: &Shared, suite: &Suite) -> Result<Engines> {
        let flags = shared.define_engine.iter().map(|(name, flags)| (name, flags));
        Engines::new(suite.engine_definitions().chain(&self.manifest.engines).chain(flags))
    }

    pub fn open(
        &self,
        shared: &Shared,
        loading: Loading,
        heeds_iteration_counts: bool,
    ) -> Result<Suite> {
        let suite = Suite::open(&suite::Request {
            locations: &self.locations,
            layers: self.layers(shared)?,
            loading,
            heeds_iteration_counts,
            trust: shared.cases.trust,
            private_folder: tempfile::tempdir_in(&shared.scratch)?.keep(),
        })?;
        if !self.retuned.as_ref().is_some_and(|own| own.is_repeated) {
            suite.warnings.iter().for_each(|warning| console::warning(warning));
        }
        Ok(suite)
    }
}

/// What the manifest excludes, as paths from `folder`.
fn excluded_below(manifest: &Manifest, folder: &Path) -> Result<Vec<PathBuf>> {
    let Some(folder) = folder.canonicalize().ok().filter(|own| own.is_dir()) else {
        return Ok(Vec::new());
    };
    let top = manifest.folder().canonicalize()?;
    let below = |path: &PathBuf| Some(top.join(path).strip_prefix(&folder).ok()?.to_owned());
    // A folder that is named is not excluded.
    Ok(manifest.exclude.iter().filter_map(below).filter(|own| own != Path::new("")).collect())
}

fn tell_of(sources: &Sources, path: &Path) {
    sources.warnings.iter().for_each(|warning| console::warning(warning));
    let shown = |folder: &PathBuf| format!("{}/", path.join(folder).display());
    let folders: Vec<String> = sources.passed_over.iter().map(shown).collect();
    if !folders.is_empty() {
        console::note(&format!(
            "passing over {}, which git ignores. To measure what is there, give it as a PATH",
            text::some_of(&folders)
        ));
    }
}

/// A Go package among other sources may be no more than the project's tooling.
fn require_tools(products: &[Product]) -> Result<()> {
    let is_go = |product: &&Product| has_extension(&product.source, &["go"]);
    let is_all_go = products.iter().all(|product| is_go(&product));
    for product in products.iter().filter(|product| is_all_go || !is_go(product)) {
        if let Err(Failure::MissingTool(advice)) = &product.module {
            bail!("cannot build {}: {advice}", product.source.display());
        }
    }
    Ok(())
}

/// `None` in a folder that cannot be written to.
fn default_build_folder() -> Option<PathBuf> {
    let folder = std::path::absolute(".wasmbench/build").ok()?;
    std::fs::create_dir_all(&folder).ok()?;
    rustix::fs::access(&folder, rustix::fs::Access::WRITE_OK).ok().map(|()| folder)
}

pub fn missing_suite(command: &str) -> anyhow::Error {
    anyhow::anyhow!(
        "no PATH was given, and there is no ./{MANIFEST_NAME}. Try `wasmbench {command} FOLDER`, \
         or --builtin for the built-in suite"
    )
}

/// Refuses flags that would do nothing or the wrong thing for these cases.
pub fn runner(
    shared: &Shared,
    engines: Engines,
    cases: &[Case],
    recorder: &Recorder,
) -> Result<Runner> {
    shared.require_files()?;
    let named = cases.iter().flat_map(|case| case.settings.engine.iter().flatten());
    let named: BTreeSet<&String> = named.chain(&shared.asked.base_engine).collect();
    named.iter().try_for_each(|name| engines.validate(name))?;
    for (name, _) in shared.define_engine.iter().filter(|(name, _)| !named.contains(name)) {
        console::warning(&format!(
            "the engine `{name}` is defined but not used; add --engine wasmtime,{name}"
        ));
    }
    ensure!(
        shared.settings.twin.is_none() || cases.iter().all(|case| case.code == cases[0].code),
        "--native gives one twin, but there are several modules; give one module, or put each \
         twin in native/ beside its module"
    );
    let machine = recorder.record.machine.name.clone();
    Ok(Runner::new(engines, shared.asked.clone(), machine, &shared.scratch, console::note))
}
