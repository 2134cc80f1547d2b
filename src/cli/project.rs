//! What the paths on the command line mean: a manifest, a build command and a suite.

use super::args::{Compiling, Shared};
use super::console;
use crate::build::{self, Builder, Failure, Sources};
use crate::engine::Engines;
use crate::files::has_extension;
use crate::suite::{self, Loading, Location, MANIFEST_NAME, Manifest, Settings, Suite};
use anyhow::{Result, bail, ensure};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

pub struct Project {
    pub locations: Vec<Location>,
    pub manifest: Manifest,
    /// The manifest's build command, unless the manifest only lends its settings to other paths.
    build: Option<String>,
}

impl Project {
    pub fn builtin() -> Self {
        Self { locations: vec![Location::Builtin], manifest: Manifest::default(), build: None }
    }

    /// The project that `paths` mean, seen from `folder`. `None` if there are no paths and no
    /// manifest.
    pub fn find(folder: &Path, paths: &[PathBuf]) -> Result<Option<Self>> {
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
            return Ok(Some(Self { locations, build: manifest.build.clone(), manifest }));
        }
        let mut manifest =
            nearby.map(|path| Manifest::read(&path)).transpose()?.unwrap_or_default();
        manifest.is_borrowed = true;
        let locations: Vec<Location> = paths.into_iter().map(Location::Path).collect();
        Ok((!locations.is_empty()).then_some(Self { locations, manifest, build: None }))
    }

    /// Runs `command` in `folder` or, without one, the manifest's command beside the manifest.
    pub fn build(
        &self,
        command: Option<&str>,
        folder: &Path,
        prepare: impl FnOnce(&mut Command),
    ) -> Result<()> {
        let (command, folder) = match (command, &self.build) {
            (Some(command), _) => (command, Path::new(".").join(folder)),
            (None, Some(command)) => (command.as_str(), self.manifest.folder().to_owned()),
            (None, None) => return Ok(()),
        };
        let mut shell = Command::new("sh");
        // Standard output is for results alone.
        shell
            .args(["-c", command])
            .current_dir(folder)
            .stdin(Stdio::null())
            .stdout(std::io::stderr());
        prepare(&mut shell);
        let status = build::tool::status(&mut shell, |_| true)?;
        ensure!(
            status.success(),
            "the build command `{command}` failed ({status}); its output is above"
        );
        Ok(())
    }

    /// Builds the sources among the locations. `folder` is what paths in flags are relative to.
    pub fn compile(
        &mut self,
        compiling: &Compiling,
        folder: &Path,
        takes_all: bool,
        scratch: &Path,
    ) -> Result<()> {
        let here = std::path::absolute(Path::new(".").join(folder))?;
        let options = compiling.options.clone().anchored(&here).over(&self.manifest.compile);
        options.validate()?;
        for location in &mut self.locations {
            let Location::Path(path) = location else { continue };
            let Some(sources) = Sources::find(path, takes_all, &console::warning)? else {
                continue;
            };
            let build_folder = match &compiling.build_dir {
                // A temporary checkout would leave a folder behind that nothing uses again.
                _ if sources.folder.starts_with(scratch) => scratch.join("build"),
                Some(named) => std::path::absolute(named)?,
                None => default_build_folder().unwrap_or(scratch.join("build")),
            };
            let builder = Builder {
                options: &options,
                build_folder: &build_folder,
                announce: &console::note,
            };
            let products = builder.build(&sources)?;
            // Beside modules that need no compiler, such cases are only skipped.
            for product in products.iter().filter(|_| takes_all || !sources.has_modules) {
                if let Err(Failure::MissingTool(advice)) = &product.module {
                    bail!("cannot build {}: {advice}", product.source.display());
                }
            }
            *location = Location::Built { path: path.clone(), products };
        }
        let has_built = self.locations.iter().any(|own| matches!(own, Location::Built { .. }));
        if !has_built && compiling.options != build::Options::default() {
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

    pub fn engines(&self, shared: &Shared) -> Result<Engines> {
        Engines::new(
            self.manifest
                .engines
                .iter()
                .chain(shared.define_engine.iter().map(|(name, flags)| (name, flags))),
        )
    }

    pub fn open(
        &self,
        shared: &Shared,
        flags: &Settings,
        private_folder: PathBuf,
        loading: Loading,
    ) -> Result<Suite> {
        let suite = Suite::open(&suite::Request {
            locations: &self.locations,
            manifest: &self.manifest,
            config: shared.labels.config.as_deref(),
            flags,
            case_thresholds: shared.case_thresholds().collect(),
            loading,
            trust: shared.trust,

            private_folder,
        })?;
        suite.warnings.iter().for_each(|warning| console::warning(warning));
        Ok(suite)
    }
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
pub fn validate(shared: &Shared, engines: &Engines, cases: &[&suite::Case]) -> Result<()> {
    shared.require_files()?;
    let named: std::collections::BTreeSet<&String> =
        cases.iter().flat_map(|case| case.settings.engine.iter().flatten()).collect();
    named.iter().try_for_each(|name| engines.validate(name))?;
    for (name, _) in shared.define_engine.iter().filter(|(name, _)| !named.contains(name)) {
        console::warning(&format!(
            "the engine `{name}` is defined but not used; add --engine wasmtime,{name}"
        ));
    }
    if shared.native.is_some() && cases.iter().any(|case| case.module != cases[0].module) {
        bail!(
            "--native gives one twin, but there are several modules; give one module, or put each \
             twin in native/ beside its module"
        );
    }
    Ok(())
}
