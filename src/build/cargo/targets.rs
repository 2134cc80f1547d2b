//! The targets of a Cargo package that can be cases.

use crate::text;
use anyhow::{Context, Result};
use serde::Deserialize;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

const GUEST_PACKAGES: [&str; 2] = ["wasmbench-guest", "wasmbench-criterion"];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Library,
    Bench,
    /// A WASI command, with an executable twin.
    Program,
}

pub struct Target {
    pub manifest: PathBuf,
    pub name: String,
    pub kind: Kind,
    pub required_features: Vec<String>,
    pub home: PathBuf,
    pub uses_guest: bool,
    pub uses_real_criterion: bool,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
struct Manifest {
    package: Option<Table>,
    lib: Option<Table>,
    bench: Vec<Table>,
    dependencies: BTreeMap<String, toml::Value>,
    #[serde(alias = "dev_dependencies")]
    dev_dependencies: BTreeMap<String, toml::Value>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
struct Table {
    name: Option<String>,
    harness: Option<bool>,
    #[serde(alias = "crate_type")]
    crate_type: Vec<String>,
    required_features: Vec<String>,
}

fn has_guest(dependencies: &BTreeMap<String, toml::Value>) -> bool {
    dependencies.iter().any(|(name, details)| {
        GUEST_PACKAGES
            .contains(&details.get("package").and_then(toml::Value::as_str).unwrap_or(name))
    })
}

/// `file` is the manifest's path from `folder`. Asking Cargo would take longer than a whole
/// unchanged build.
pub fn targets(folder: &Path, file: &Path) -> Result<Vec<Target>> {
    let path = folder.join(file);
    let manifest: Manifest = toml::from_str(&text::read_text(&path)?)
        .with_context(|| format!("{} is not a valid Cargo manifest", path.display()))?;
    let package = manifest.package.and_then(|package| package.name);
    let Some(package) = package.filter(|name| !GUEST_PACKAGES.contains(&name.as_str())) else {
        return Ok(Vec::new());
    };
    let library_uses_guest = has_guest(&manifest.dependencies);
    let uses_guest = library_uses_guest || has_guest(&manifest.dev_dependencies);
    // One that is inherited from the workspace may be either.
    let criterion = manifest.dev_dependencies.get("criterion");
    let is_real = |details: &toml::Value| {
        ["package", "workspace", "path", "git"].iter().all(|key| details.get(key).is_none())
    };
    let target = |name: String, kind, required_features| Target {
        manifest: file.to_owned(),
        home: file.with_file_name(format!("{name}.wasm")),
        name,
        kind,
        required_features,
        uses_guest,
        uses_real_criterion: kind == Kind::Bench && criterion.is_some_and(is_real),
    };
    let benches = manifest.bench.into_iter().filter(|bench| bench.harness == Some(false));
    let mut targets: Vec<Target> = benches
        .filter_map(|bench| Some(target(bench.name?, Kind::Bench, bench.required_features)))
        .collect();
    let has_library = manifest.lib.is_some() || path.with_file_name("src/lib.rs").is_file();
    let library = manifest.lib.unwrap_or_default();
    // A cdylib beside benches is the product that they measure.
    let is_cdylib = library.crate_type.iter().any(|kind| kind == "cdylib") && targets.is_empty();
    if has_library && (library_uses_guest || is_cdylib) {
        targets.push(target(
            library.name.unwrap_or(package.replace('-', "_")),
            Kind::Library,
            Vec::new(),
        ));
    } else if targets.is_empty() && path.with_file_name("src/main.rs").is_file() {
        targets.push(target(package, Kind::Program, Vec::new()));
    }
    Ok(targets)
}
