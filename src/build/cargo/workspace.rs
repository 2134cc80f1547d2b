//! A package's workspace, as Cargo sees it.

use super::CARGO_MANIFEST;
use super::targets::{Kind, Target};
use crate::build::{Failure, tool};
use crate::files;
use cargo_metadata::{Metadata, MetadataCommand, Package};
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Command;
use toml::Table;

pub const LOCK_FILE: &str = "Cargo.lock";

pub struct Workspace {
    pub root: PathBuf,
    /// Of the root, the members and what they depend on within it, by their folders below the root.
    pub manifests: BTreeMap<PathBuf, Table>,
    /// Empty if there is none.
    pub lock: String,
    packages: Vec<Package>,
}

impl Workspace {
    /// `cargo` must run in the package's folder.
    pub fn read(mut cargo: Command) -> Result<Self, Failure> {
        // Without dependencies, Cargo neither reads the registry nor writes a lock file.
        let ran = tool::run(cargo.args(["metadata", "--no-deps", "--format-version=1"]))?;
        let Metadata { workspace_root, packages, .. } = MetadataCommand::parse(&ran.stdout)
            .map_err(|_| Failure::Failed(format!("Cargo cannot read it:\n{}", ran.stderr)))?;
        let root = workspace_root.into_std_path_buf();
        let members = packages.iter().filter_map(|own| own.manifest_path.parent());
        let dependencies = packages.iter().flat_map(|own| &own.dependencies);
        let folders = members.chain(dependencies.filter_map(|own| own.path.as_deref()));
        let mut manifests = BTreeMap::new();
        for folder in folders.map(|folder| folder.as_std_path()).chain([&*root]) {
            let path = folder.join(CARGO_MANIFEST);
            if let Ok(below) = folder.strip_prefix(&root)
                && path.is_file()
            {
                manifests.insert(below.to_owned(), super::dependencies::read(&path)?);
            }
        }
        let lock = files::read_text(&root.join(LOCK_FILE)).unwrap_or_default();
        Ok(Self { root, manifests, lock, packages })
    }

    /// A path from the root.
    pub fn below(&self, path: &Path) -> Result<PathBuf, Failure> {
        let folder = path.parent().unwrap_or(path).canonicalize()?;
        let below = folder.strip_prefix(&self.root).map_err(|_| {
            Failure::Failed(format!("{} lies outside its workspace; move it in", path.display()))
        })?;
        Ok(below.join(path.file_name().unwrap_or_default()))
    }

    /// The file that a target starts from.
    pub fn source(&self, manifest: &Path, target: &Target) -> Result<&Path, Failure> {
        let (name, is_program) = (&target.name, target.kind == Kind::Program);
        let packages = self.packages.iter().filter(|package| package.manifest_path == manifest);
        let all = packages
            .flat_map(|package| &package.targets)
            .filter(|other| !other.is_example() && !other.is_test());
        // A library can hold libtest's benchmarks too.
        let named = all.filter(|other| other.name == *name && other.is_bin() == is_program);
        let best = named.max_by_key(|other| other.is_bench() == (target.kind == Kind::Bench));
        let source = best.map(|best| best.src_path.as_std_path()).filter(|path| path.is_file());
        source.ok_or_else(|| {
            Failure::Failed(format!("the target `{name}` has no source file; correct its `path`"))
        })
    }
}
