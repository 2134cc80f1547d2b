//! A `wasmbench.toml` inside a bundle. It speaks for the modules in and below its folder.

use super::bundle::within;
use super::layers::Brought;
use super::{Invoke, Manifest, Settings, module_name};
use crate::record::TWIN_ENGINE;
use anyhow::Result;
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

/// The engines that start no other program. The twin has its own need for `--trust`.
const CONTAINED_ENGINES: [&str; 6] =
    ["wasmtime", "winch", "pulley", "pooling", "no-cow", TWIN_ENGINE];

pub struct BundledManifest {
    /// Its folder in the bundle.
    pub folder: PathBuf,
    pub manifest: Manifest,
    /// The files and folders of the bundle that its settings name.
    pub inputs: Vec<PathBuf>,
    /// The keys that were dropped for lack of trust.
    pub ignored: BTreeSet<&'static str>,
}

pub struct Reading<'a> {
    /// The manifest's path in the bundle.
    pub path: &'a Path,
    /// The bundle, as the user knows it.
    pub label: &'a Path,
    pub extracted_to: &'a Path,
    pub is_trusted: bool,
    /// `wasmbench bundle` made it, so it holds the modules and twins that the manifest led to.
    pub is_built: bool,
}

impl BundledManifest {
    pub fn read(text: &str, reading: &Reading) -> Result<Self> {
        let folder = reading.path.parent().unwrap_or(reading.path).to_owned();
        let mut manifest = Manifest::from_text(text, &reading.label.join(reading.path))?;
        if reading.is_built {
            (manifest.build, manifest.paths) = (None, Vec::new());
            manifest.layers().for_each(|settings| settings.twin = None);
        }
        let inside = |path: &Path| within(&folder, &path.to_string_lossy());
        let mut ignored = BTreeSet::new();
        let paths: Vec<PathBuf> = manifest.paths.iter().filter_map(|path| inside(path)).collect();
        ignored.extend((paths.len() < manifest.paths.len()).then_some("paths"));
        manifest.paths = paths;
        manifest.exclude = manifest.exclude.iter().filter_map(|path| inside(path)).collect();
        if !reading.is_trusted {
            ignored.extend(manifest.build.take().map(|_| "build"));
            // A definition can start a program, or weaken wasmtime's sandbox.
            ignored.extend(std::mem::take(&mut manifest.engines).keys().map(|_| "engines"));
            for settings in manifest.layers() {
                ignored.extend(contain(settings, |path| inside(path).is_some()));
            }
        }
        let mut inputs = Vec::new();
        for settings in manifest.layers() {
            for (_, path) in settings.paths() {
                let below = inside(path);
                *path = reading.extracted_to.join(below.clone().unwrap_or(folder.join(&*path)));
                inputs.extend(below);
            }
        }
        Ok(Self { folder, manifest, inputs, ignored })
    }

    pub fn settings(
        &self,
        module: &Path,
        export: Option<&String>,
        config: Option<&str>,
    ) -> Brought {
        let module = module_name(&self.name_of(module).unwrap_or_default());
        let names = export.map(|export| format!("{module}:{export}")).into_iter().chain([module]);
        let tables = names.filter_map(|name| self.manifest.case_settings(&name).cloned()).collect();
        // The user's configuration need not be one that the bundle knows.
        let base =
            [config, None].into_iter().find_map(|name| self.manifest.base_settings(name).ok());
        Brought { tables, defaults: base.into_iter().collect() }
    }

    /// The module's name as the manifest's tables have it. `None` if `paths` or `exclude` leaves it out.
    pub fn name_of(&self, module: &Path) -> Option<PathBuf> {
        let own_folder = std::slice::from_ref(&self.folder);
        let paths = if self.manifest.paths.is_empty() { own_folder } else { &self.manifest.paths };
        let is_wanted = !self.manifest.exclude.iter().any(|path| module.starts_with(path));
        let below =
            paths.iter().find_map(|path| module.strip_prefix(path).ok()).filter(|_| is_wanted)?;
        let is_the_path = below.as_os_str().is_empty();
        Some(if is_the_path { module.file_name()?.into() } else { below.to_owned() })
    }
}

/// Drops the keys that run a program or reach outside, and returns their names.
fn contain(settings: &mut Settings, is_inside: impl Fn(&Path) -> bool) -> Vec<&'static str> {
    let starts_program = |name: &String| !CONTAINED_ENGINES.contains(&name.as_str());
    // A pattern that starts with a dot could match `..`.
    let stays_inside = |pattern: PathBuf| {
        let is_plain = |part: &std::ffi::OsStr| {
            part == super::pack::INPUTS || !part.as_encoded_bytes().starts_with(b".")
        };
        is_inside(&pattern) && pattern.iter().all(is_plain)
    };
    let others = [
        ("twin", settings.twin.is_some()),
        ("engine", settings.engine.iter().flatten().any(starts_program)),
        // A C source would run the compiler.
        ("preload", settings.preload.iter().any(|(_, file)| !crate::files::is_module(file))),
        ("invoke", !settings.invoke.iter().flatten().flat_map(Invoke::patterns).all(stays_inside)),
    ];
    let with_paths = settings.paths().map(|(name, path)| (name, !is_inside(path)));
    let dropped: Vec<_> = with_paths
        .chain(others)
        .filter_map(|(name, is_unsafe)| is_unsafe.then_some(name))
        .collect();
    dropped.iter().for_each(|name| settings.remove(name));
    dropped
}
