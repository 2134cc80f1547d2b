//! The targets of a Cargo package that can be cases.

use super::CARGO_MANIFEST;
use super::bench_code::BenchCode;
use super::dependencies::{self, DEV, NORMAL, entries, package_of};
use super::stand_ins::StandIn;
use crate::build::language::Role;
use crate::files;
use anyhow::{Context, Result};
use serde::Deserialize;
use std::path::{Path, PathBuf};

const GUEST_PACKAGES: [&str; 3] = ["wasmbench-guest", "wasmbench-criterion", "wasmbench-harness"];
const MAIN: &str = "src/main.rs";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Library,
    Bench,
    /// A WASI command, with an executable twin.
    Program,
}

#[derive(Clone)]
pub struct Target {
    pub manifest: PathBuf,
    pub package: String,
    pub name: String,
    pub kind: Kind,
    pub required_features: Vec<String>,
    pub(in crate::build) role: Role,
    /// It is a bench or a library with libtest's `#[bench]`.
    pub has_libtest: bool,
    /// The name of the package's cdylib, which is what it ships.
    pub cdylib: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
struct Manifest {
    package: Option<Table>,
    lib: Option<Table>,
    bench: Vec<Table>,
    bin: Vec<Table>,
}

/// The nearest folder, from this one up, whose manifest has a `[workspace]`.
pub fn workspace_root(folder: &Path) -> Option<PathBuf> {
    let is_root = |folder: &&Path| {
        dependencies::read(&folder.join(CARGO_MANIFEST))
            .is_ok_and(|own| own.contains_key("workspace"))
    };
    Path::new(".").join(folder).canonicalize().ok()?.ancestors().find(is_root).map(Path::to_owned)
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
struct Table {
    name: Option<String>,
    path: Option<PathBuf>,
    harness: Option<bool>,
    default_run: Option<String>,
    autobenches: Option<bool>,
    #[serde(alias = "crate_type")]
    crate_type: Vec<String>,
    required_features: Vec<String>,
}

/// `file` is the manifest's path from `folder`. Asking Cargo would take longer than a whole
/// unchanged build.
pub fn targets(folder: &Path, file: &Path, warnings: &mut Vec<String>) -> Result<Vec<Target>> {
    let path = folder.join(file);
    let table = dependencies::read(&path)?;
    let root = workspace_root(&path.with_file_name(""));
    let root = root
        .map(|root| dependencies::read(&root.join(CARGO_MANIFEST)))
        .transpose()?
        .unwrap_or_default();
    let [needed, needed_by_benches] = [NORMAL, DEV].map(|kind| {
        Vec::from_iter(entries(&table, kind).map(|(name, entry)| package_of(&root, name, entry)))
    });
    let manifest: Manifest = table
        .clone()
        .try_into()
        .with_context(|| format!("{} is not a valid Cargo manifest", path.display()))?;
    let about = manifest.package.unwrap_or_default();
    let Some(package) = about.name.clone().filter(|name| !GUEST_PACKAGES.contains(&&**name)) else {
        return Ok(Vec::new());
    };
    let has_guest = |packages: &[&str]| packages.iter().any(|name| GUEST_PACKAGES.contains(name));
    let library_uses_guest = has_guest(&needed);
    let has_usual_harness =
        needed.iter().chain(&needed_by_benches).any(|name| StandIn::replaces_harness(name));
    let has_library = manifest.lib.is_some() || path.with_file_name("src/lib.rs").is_file();
    let library = manifest.lib.unwrap_or_default();
    let library_name = library.name.unwrap_or(package.replace('-', "_"));
    let is_cdylib = library.crate_type.iter().any(|kind| kind == "cdylib");
    let target = |name: String, kind, required_features| Target {
        manifest: file.to_owned(),

        package: package.clone(),
        name,
        kind,
        required_features,
        role: match kind {
            Kind::Bench if has_usual_harness => Role::Benchmarks,
            _ if library_uses_guest || has_guest(&needed_by_benches) => Role::Guest,
            Kind::Bench => Role::Exports,
            _ => Role::Program,
        },
        has_libtest: false,
        cdylib: is_cdylib.then(|| library_name.clone()),
    };
    let (benches, mut with_libtest): (Vec<_>, Vec<_>) =
        manifest.bench.into_iter().partition(|bench| bench.harness == Some(false));
    let mut targets: Vec<Target> = (benches.into_iter())
        .filter_map(|bench| Some(target(bench.name?, Kind::Bench, bench.required_features)))
        .collect();

    let source = path.with_file_name("").join(library.path.unwrap_or("src/lib.rs".into()));
    // A cdylib beside benches is the product that they measure.
    if has_library && (library_uses_guest || is_cdylib && targets.is_empty()) {
        let library = target(library_name.clone(), Kind::Library, Vec::new());
        let shows_cases = library.role == Role::Guest
            || BenchCode::read(&source).mentions(&["bench_", "benchmarkRun"]);
        targets.push(Target {
            role: if shows_cases { library.role } else { Role::Library },
            ..library
        });
    } else if targets.is_empty() {
        let program = main_program(&about, manifest.bin, path.with_file_name(MAIN).is_file());
        targets.extend(program.map(|(name, features)| target(name, Kind::Program, features)));
    }

    let folder = path.with_file_name("benches");
    let found = folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
    with_libtest.extend(found.filter(|_| about.autobenches != Some(false)).map(|file| Table {
        name: file.file_stem().map(|stem| stem.to_string_lossy().into_owned()),
        ..Table::default()
    }));
    with_libtest.push(Table {
        name: Some(library_name.clone()),
        path: Some(std::path::absolute(source)?),
        ..Table::default()
    });
    for Table { name, path: own_path, required_features, .. } in with_libtest {
        let Some(name) = name else { continue };
        let usual = [folder.join(format!("{name}.rs")), folder.join(&name).join("main.rs")];
        let mut sources = own_path.map(|own| path.with_file_name(own)).into_iter().chain(usual);
        let Some(source) = sources.find(|source| source.is_file()) else { continue };
        let has_cases = |target: &Target| target.kind == Kind::Bench || target.role == Role::Guest;
        if targets.iter().any(|target| target.name == name && has_cases(target)) {
            continue;
        } else if BenchCode::read(&source).mentions(&["#[bench]"]) {
            targets.retain(|target| target.name != name);
            let bench = target(name, Kind::Bench, required_features);
            targets.push(Target { has_libtest: true, role: Role::Benchmarks, ..bench });
        } else if files::read_text(&source).is_ok_and(|code| code.contains("wasmbench_guest")) {
            warnings.push(format!(
                "{} is left out, unless a [[bench]] with `harness = false` names it",
                source.display()
            ));
        }
    }
    Ok(targets)
}

/// The name and required features of what `cargo run` would run.
fn main_program(
    package: &Table,
    bins: Vec<Table>,
    has_main: bool,
) -> Option<(String, Vec<String>)> {
    let is_alone = bins.len() == 1 && !has_main;
    let is_main = |bin: &Table| match &package.default_run {
        Some(name) => bin.name.as_ref() == Some(name),
        None if bin.name == package.name => true,
        None => is_alone || bin.path.as_ref().is_some_and(|path| path.ends_with(MAIN)),
    };
    match bins.into_iter().find(is_main) {
        Some(bin) => Some((bin.name?, bin.required_features)),
        None => {
            let name = package.default_run.clone().or(package.name.clone().filter(|_| has_main));
            Some((name?, Vec::new()))
        }
    }
}
