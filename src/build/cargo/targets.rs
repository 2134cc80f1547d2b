//! The targets of a Cargo package that can be cases.

use super::CARGO_MANIFEST;
use crate::files;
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
    #[serde(flatten)]
    needs: Needs,
    target: BTreeMap<String, Needs>,
    workspace: Option<Needs>,
}

type Dependencies = BTreeMap<String, toml::Value>;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
struct Needs {
    dependencies: Dependencies,
    #[serde(alias = "dev_dependencies")]
    dev_dependencies: Dependencies,
}

impl Manifest {
    fn read(path: &Path) -> Result<Self> {
        toml::from_str(&files::read_text(path)?)
            .with_context(|| format!("{} is not a valid Cargo manifest", path.display()))
    }

    /// The packages of one kind of dependency, on any target.
    fn packages(&self, kind: fn(&Needs) -> &Dependencies, inherited: &Dependencies) -> Vec<String> {
        let package = |(name, details): (&String, &toml::Value)| {
            let details = details.get("workspace").and(inherited.get(name)).unwrap_or(details);
            details.get("package").and_then(toml::Value::as_str).unwrap_or(name).to_owned()
        };
        self.target.values().chain([&self.needs]).flat_map(kind).map(package).collect()
    }
}

/// The nearest folder, from this one up, whose manifest has a `[workspace]`.
pub fn workspace_root(folder: &Path) -> Option<PathBuf> {
    let is_root = |folder: &&Path| {
        Manifest::read(&folder.join(CARGO_MANIFEST)).is_ok_and(|own| own.workspace.is_some())
    };
    Path::new(".").join(folder).canonicalize().ok()?.ancestors().find(is_root).map(Path::to_owned)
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

/// `file` is the manifest's path from `folder`. Asking Cargo would take longer than a whole
/// unchanged build.
pub fn targets(folder: &Path, file: &Path, warn: &dyn Fn(&str)) -> Result<Vec<Target>> {
    let path = folder.join(file);
    let manifest = Manifest::read(&path)?;
    let root = workspace_root(&path.with_file_name(""))
        .map(|root| Manifest::read(&root.join(CARGO_MANIFEST)));
    let inherited =
        root.transpose()?.and_then(|root| root.workspace).unwrap_or_default().dependencies;
    let needed = manifest.packages(|needs| &needs.dependencies, &inherited);
    let needed_by_benches = manifest.packages(|needs| &needs.dev_dependencies, &inherited);
    let package = manifest.package.and_then(|package| package.name);
    let Some(package) = package.filter(|name| !GUEST_PACKAGES.contains(&name.as_str())) else {
        return Ok(Vec::new());
    };
    let has_guest =
        |packages: &[String]| packages.iter().any(|name| GUEST_PACKAGES.contains(&name.as_str()));
    let library_uses_guest = has_guest(&needed);
    let uses_guest = library_uses_guest || has_guest(&needed_by_benches);
    let has_real_criterion =
        !uses_guest && needed_by_benches.iter().any(|name| name == "criterion");
    let target = |name: String, kind, required_features| Target {
        manifest: file.to_owned(),
        home: file.with_file_name(format!("{name}.wasm")),
        name,
        kind,
        required_features,
        uses_guest,
        uses_real_criterion: kind == Kind::Bench && has_real_criterion,
    };
    let benches = manifest.bench.into_iter().filter(|bench| bench.harness == Some(false));
    let mut targets: Vec<Target> = benches
        .filter_map(|bench| Some(target(bench.name?, Kind::Bench, bench.required_features)))
        .collect();
    for bench in path.with_file_name("benches").read_dir().into_iter().flatten().flatten() {
        let is_taken = targets
            .iter()
            .any(|target| bench.path().file_stem().is_some_and(|stem| *stem == *target.name));
        if !is_taken
            && files::read_text(&bench.path()).is_ok_and(|code| code.contains("wasmbench_guest"))
        {
            warn(&format!(
                "{} is left out, unless a [[bench]] with `harness = false` names it",
                bench.path().display()
            ));
        }
    }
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
