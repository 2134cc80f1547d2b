//! A `wasmbench.toml` inside a bundle. It speaks for the modules in and below its folder.

use super::bundle::within;
use super::{Manifest, Own, Settings, module_name};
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
            for path in settings.paths() {
                let below = inside(path);
                *path = reading.extracted_to.join(below.clone().unwrap_or(folder.join(&*path)));
                inputs.extend(below);
            }
        }
        Ok(Self { folder, manifest, inputs, ignored })
    }

    pub fn settings(&self, module: &Path, export: Option<&String>, config: Option<&str>) -> Own {
        let module = module_name(&self.name_of(module).unwrap_or_default());
        let names = export.map(|export| format!("{module}:{export}")).into_iter().chain([module]);
        let tables = names.filter_map(|name| self.manifest.case_settings(&name).cloned()).collect();
        // The user's configuration need not be one that the bundle knows.
        let base =
            [config, None].into_iter().find_map(|name| self.manifest.base_settings(name).ok());
        Own { tables, defaults: base.into_iter().collect() }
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
    let starts_program = |names: &mut Vec<String>| {
        names.iter().any(|name| !CONTAINED_ENGINES.contains(&name.as_str()))
    };
    let preloads = settings.preload.len();
    // A C source would run the compiler.
    settings.preload.retain(|_, file| is_inside(file) && crate::files::is_module(file));
    // A pattern that starts with a dot could match `..`.
    let stays_inside = |pattern: &PathBuf| {
        is_inside(pattern)
            && pattern.iter().all(|part| {
                part == super::pack::INPUTS || !part.as_encoded_bytes().starts_with(b".")
            })
    };
    let dropped = [
        (settings.preload.len() < preloads).then_some("preload"),
        settings.invoke.take_if(|own| !own.patterns().iter().all(stays_inside)).map(|_| "invoke"),
        settings.twin.take().map(|_| "twin"),
        settings.engine.take_if(starts_program).map(|_| "engine"),
        settings.stdin.take_if(|path| !is_inside(path)).map(|_| "stdin"),
        settings.dirs.take_if(|all| all.iter().any(|own| !is_inside(&own.host))).map(|_| "dirs"),
    ];
    dropped.into_iter().flatten().collect()
}
