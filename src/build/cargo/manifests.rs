//! A workspace's manifests, rewritten for one target.

use super::dependencies::{DEV, NORMAL, entries, package_of};
use super::stand_ins::{self, ANY_FEATURE, StandIn};
use super::workspace::Workspace;
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use toml::{Table, Value, toml};

const BUILD: &str = "build-dependencies";

/// A bench, and what it needs of its package's dev-dependencies.
pub struct Bench<'a> {
    pub name: &'a str,
    pub source: PathBuf,
    pub uses: &'a dyn Fn(&str) -> bool,
    /// The compiler has asked for these, so they are needed on every target.
    pub demanded: &'a BTreeSet<String>,
    pub needs_clock: bool,
    pub has_libtest: bool,
}

pub struct Rewriter<'a> {
    pub workspace: &'a Workspace,
    pub mirror: &'a Path,
    /// The folder of the package that is built, below the root.
    pub package: &'a Path,
    pub bench: Option<Bench<'a>>,
    pub fixes_seed: bool,
    pub uses_talc: bool,
}

fn table<'a>(parent: &'a mut Table, key: &str) -> &'a mut Table {
    if !parent.get(key).is_some_and(Value::is_table) {
        parent.insert(key.into(), Table::new().into());
    }
    parent[key].as_table_mut().expect("it was just made a table")
}

impl Workspace {
    fn package_of<'a>(&'a self, name: &'a str, entry: &'a Value) -> &'a str {
        package_of(&self.manifests[Path::new("")], name, entry)
    }

    pub fn dev_dependencies(&self, package: &Path) -> impl Iterator<Item = &String> {
        self.manifests.get(package).into_iter().flat_map(|own| entries(own, DEV)).map(|own| own.0)
    }

    /// Whether a bench uses criterion or divan, by itself or through a library of the workspace.
    pub fn offers_benchmarks(&self, package: &Path, uses: &dyn Fn(&str) -> bool) -> bool {
        let is_harness = |(name, entry): (&String, &Value)| {
            StandIn::replaces_harness(self.package_of(name, entry))
        };
        let own = self.manifests.get(package).into_iter().flat_map(|own| entries(own, DEV));
        own.filter(|(name, _)| uses(name)).any(is_harness)
            || self.manifests.values().flat_map(|own| entries(own, NORMAL)).any(is_harness)
    }
}

impl Rewriter<'_> {
    /// By their folders below the root.
    pub fn manifests(&self) -> BTreeMap<PathBuf, Table> {
        let rewritten = |(folder, original): (&PathBuf, &Table)| {
            let mut manifest = original.clone();
            self.anchor_paths(&mut manifest, folder);
            let bench = self.bench.as_ref().filter(|_| folder == self.package);
            self.choose_dependencies(&mut manifest, bench);
            if let Some(bench) = bench {
                self.make_example(&mut manifest, bench);
            }
            if self.bench.is_some()
                && let Some(Value::Table(library)) = manifest.get_mut("lib")
            {
                // A bench needs only the rlib, and a cdylib beside it takes long to link.
                let is_cdylib = |kinds: &Value| kinds.to_string().contains("cdylib");
                library.retain(|key, value| !(key.starts_with("crate") && is_cdylib(value)));
            }
            if self.uses_talc && folder == self.package {
                table(&mut manifest, NORMAL)
                    .extend(crate::build::remedies::TALC.0.parse::<Table>().unwrap_or_default());
            }
            if folder == Path::new("") {
                self.make_root(&mut manifest);
            }
            (folder.clone(), manifest)
        };
        self.workspace.manifests.iter().map(rewritten).collect()
    }

    /// A path that leaves the workspace would lead nowhere from the mirror.
    fn anchor_paths(&self, table: &mut Table, folder: &Path) {
        let root = &self.workspace.root;
        for (key, value) in table.iter_mut() {
            match value {
                Value::String(path) if ["path", "build"].contains(&key.as_str()) => {
                    let real = root.join(folder).join(&*path).canonicalize();
                    if let Some(real) = real.ok().filter(|real| !real.starts_with(root)) {
                        *path = real.to_string_lossy().into_owned();
                    }
                }
                Value::Table(inner) => self.anchor_paths(inner, folder),
                Value::Array(items) => (items.iter_mut().filter_map(Value::as_table_mut))
                    .for_each(|inner| self.anchor_paths(inner, folder)),
                _ => {}
            }
        }
    }

    /// Puts in the stand-ins, and leaves out the dev-dependencies that `bench` does not use.
    fn choose_dependencies(&self, manifest: &mut Table, bench: Option<&Bench>) {
        let original = manifest.clone();
        let own_name = original.get("package").and_then(|own| own.get("name")?.as_str());
        // Such an entry is there to turn features on.
        let adds_features = |name: &str| {
            Some(name) == own_name || entries(&original, NORMAL).any(|(own, _)| own == name)
        };
        let is_needed =
            |name: &str| bench.is_some_and(|own| (own.uses)(name) || adds_features(name));
        let (mut everywhere, mut replaced) = (Table::new(), BTreeSet::new());
        let mut rewrite = |scope: &mut Table| {
            let dev = [DEV, "dev_dependencies"].map(|key| scope.remove(key));
            let dev = dev.into_iter().flatten().filter_map(|own| own.try_into::<Table>().ok());
            for (name, entry) in dev.flatten() {
                let is_demanded = bench.is_some_and(|own| own.demanded.contains(&name));
                match self.replacement(&name, &entry) {
                    _ if !is_demanded && !is_needed(&name) => {}
                    // A manifest may keep the real one from wasm, which it does not build for.
                    Some(stand_ins) => {
                        everywhere.extend(stand_ins);
                        replaced.insert(name);
                    }
                    None if is_demanded => drop(everywhere.insert(name, entry)),
                    None => drop(table(scope, DEV).insert(name, entry)),
                }
            }
            let Some(Value::Table(normal)) = scope.get_mut(NORMAL) else { return };
            for (name, entry) in normal.clone() {
                // A library may use more of pprof than the stand-in has.
                if StandIn::replaces_harness(self.workspace.package_of(&name, &entry)) {
                    normal.extend(self.replacement(&name, &entry).into_iter().flatten());
                    replaced.insert(name);
                }
            }
        };
        rewrite(manifest);
        if let Some(Value::Table(targets)) = manifest.get_mut("target") {
            targets.iter_mut().filter_map(|(_, scope)| scope.as_table_mut()).for_each(rewrite);
        }
        if !everywhere.is_empty() {
            table(manifest, DEV).extend(everywhere);
        }
        correct_features(manifest, &replaced);
    }

    fn replacement(&self, name: &str, entry: &Value) -> Option<Table> {
        let package = self.workspace.package_of(name, entry);
        let stand_in = StandIn::of(package)?;
        let mut alias = stand_ins::alias_dependency(package, self.mirror);
        alias.extend(entry.get("optional").map(|optional| ("optional".into(), optional.clone())));
        let mut entries = Table::from_iter([(name.to_owned(), alias.into())]);
        if stand_in == stand_ins::DIVAN {
            // Its attributes expand to paths through this name.
            entries.insert(stand_in.package.into(), stand_in.dependency(self.mirror).into());
        }
        Some(entries)
    }

    /// Of the targets that get dev-dependencies, only an example can be a library.
    fn make_example(&self, manifest: &mut Table, bench: &Bench) {
        let benches = manifest.get("bench").and_then(Value::as_array).into_iter().flatten();
        let mut benches = benches.filter_map(Value::as_table);
        let own = benches.find(|own| own.get("name").and_then(Value::as_str) == Some(bench.name));
        let mut example = own.cloned().unwrap_or_default();
        let path = self.mirror.join(&bench.source).to_string_lossy().into_owned();
        let name = bench.name;
        example.extend(toml! { name = name  path = path  crate-type = ["cdylib"] });
        manifest.insert("example".into(), vec![example].into());
        manifest.remove("bench");
        table(manifest, "package").extend(toml! { autoexamples = false  autobenches = false });
        let dev = table(manifest, DEV);
        dev.insert("wasmbench-harness".into(), stand_ins::HARNESS.dependency(self.mirror).into());
        if bench.has_libtest {
            dev.insert("test".into(), stand_ins::LIBTEST.dependency(self.mirror).into());
        }
        if bench.needs_clock {
            let target = table(table(manifest, "target"), "wasm32-unknown-unknown");
            table(target, DEV).insert("std".into(), stand_ins::STD.dependency(self.mirror).into());
        }
    }

    fn make_root(&self, manifest: &mut Table) {
        let mut excluded = vec![Value::from(stand_ins::FOLDER)];
        if !manifest.contains_key("workspace") {
            // The mirror needs one, or Cargo would look above it. It must gain no members by that.
            let folders = self.workspace.root.read_dir().into_iter().flatten().flatten();
            excluded.extend(folders.filter_map(|own| Some(own.file_name().to_str()?.into())));
        }
        let workspace = table(manifest, "workspace");
        excluded.extend(
            workspace.get("exclude").and_then(Value::as_array).cloned().unwrap_or_default(),
        );
        workspace.insert("exclude".into(), excluded.into());

        let patches = table(table(manifest, "patch"), "crates-io");
        let has_own = (patches.iter())
            .any(|(name, entry)| self.workspace.package_of(name, entry) == "getrandom");
        if self.fixes_seed && !has_own {
            let ours = stand_ins::getrandom_patches(self.mirror);
            patches.extend(ours.map(|(name, entry)| (name, entry.into())));
        }
    }
}

/// A feature may turn on one of a dependency that is now replaced or gone.
fn correct_features(manifest: &mut Table, replaced: &BTreeSet<String>) {
    let kinds = [NORMAL, DEV, BUILD].into_iter();
    let kept: BTreeSet<String> =
        kinds.flat_map(|kind| entries(manifest, kind)).map(|(name, _)| name.clone()).collect();
    let corrected = |feature: &Value| {
        let Some((dependency, _)) = feature.as_str()?.split_once('/') else {
            return Some(feature.clone());
        };
        match dependency.trim_end_matches('?') {
            name if replaced.contains(name) => Some(format!("{dependency}/{ANY_FEATURE}").into()),
            name => kept.contains(name).then(|| feature.clone()),
        }
    };
    let Some(Value::Table(features)) = manifest.get_mut("features") else { return };
    for list in features.iter_mut().filter_map(|(_, list)| list.as_array_mut()) {
        *list = list.iter().filter_map(corrected).collect();
    }
}
