//! Gives a temporary checkout the npm packages that its scripts import.

use super::worktree::Worktree;
use crate::build::{self, tool};
use crate::cli::git::{self, git_in};
use crate::inspect::script::{Loads, Platform};
use crate::{files, os};
use anyhow::{Context, Result, bail};
use serde_json::Value;
use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

const PACKAGES: &str = "node_modules";
const MANIFEST: &str = "package.json";
/// Each lock file, and the command that installs just what it lists.
const INSTALLERS: [(&str, &str); 6] = [
    ("package-lock.json", "npm ci --no-audit --no-fund"),
    ("npm-shrinkwrap.json", "npm ci --no-audit --no-fund"),
    ("pnpm-lock.yaml", "pnpm install --frozen-lockfile"),
    ("yarn.lock", "yarn install --frozen-lockfile"),
    ("bun.lock", "bun install --frozen-lockfile"),
    ("bun.lockb", "bun install --frozen-lockfile"),
];

impl Worktree {
    /// `paths` are the user's. The inner error is the base's own fault.
    pub fn supply(&self, paths: &[PathBuf], has_build_command: bool) -> Result<Result<()>> {
        let scripts: Vec<PathBuf> = paths
            .iter()
            .flat_map(|path| build::scripts_below(path))
            .flat_map(|file| file.canonicalize())
            .collect();
        let above = scripts
            .iter()
            .flat_map(|script| script.ancestors())
            .filter(|folder| folder.join(PACKAGES).is_dir());
        let roots: BTreeSet<&Path> =
            above.filter_map(|folder| folder.strip_prefix(&self.own_root).ok()).collect();
        for root in roots {
            if self.root.join(root).is_dir()
                && !self.root.join(root).join(PACKAGES).exists()
                && let Err(error) = self.fill(root, has_build_command)?
            {
                return Ok(Err(error));
            }
        }
        scripts
            .iter()
            .filter(|_| !has_build_command)
            .try_for_each(|script| self.require_committed(script))
            .map(Ok)
    }

    fn fill(&self, root: &Path, has_build_command: bool) -> Result<Result<()>> {
        let base = self.root.join(root);
        let tracked = git_in(&base, &["ls-files", "-z", "--", "*package.json"], &[])?;
        let manifests = tracked
            .split(|byte| *byte == 0)
            .map(|name| Path::new(OsStr::from_bytes(name)))
            .filter(|name| name.ends_with(MANIFEST));
        let folders: BTreeSet<PathBuf> = manifests
            .map(|name| root.join(name).with_file_name(""))
            .chain([root.to_owned()])
            .collect();
        let is_alike = folders
            .iter()
            .all(|folder| wishes(&self.root.join(folder)) == wishes(&self.own_root.join(folder)));
        let installer = INSTALLERS
            .iter()
            .find(|(lock, _)| base.join(lock).is_file())
            .map(|(_, command)| *command);
        let is_there = |command: &&str| command.split(' ').next().and_then(os::on_path).is_some();
        // A build command may install too, and must not reach the user's packages through links.
        if let Some(command) = installer.filter(is_there).filter(|_| !is_alike || has_build_command)
        {
            return Ok(
                tool::shell(command, &base, |_| {}).context("its packages cannot be installed")
            );
        } else if !is_alike {
            let remedy = installer.map_or("commit a lock file".into(), |command| {
                format!("install the tool for `{command}`")
            });
            bail!(
                "the base needs other packages than those in {}; {remedy}",
                self.own_root.join(root).join(PACKAGES).display()
            );
        }
        for folder in folders
            .iter()
            .map(|folder| folder.join(PACKAGES))
            .filter(|folder| self.own_root.join(folder).is_dir())
        {
            self.link_all(&folder)
                .with_context(|| format!("cannot lend {} to the base", folder.display()))?;
        }
        Ok(Ok(()))
    }

    /// A package of the workspace is the base's own. All others are the user's.
    fn link_all(&self, folder: &Path) -> std::io::Result<()> {
        fs::create_dir_all(self.root.join(folder))?;
        for entry in self.own_root.join(folder).read_dir()? {
            let (name, path) = entry.map(|entry| (entry.file_name(), entry.path()))?;
            if path.is_dir() && (name.as_bytes().starts_with(b"@") || name == ".bin") {
                self.link_all(&folder.join(name))?;
                continue;
            }
            let real = path.canonicalize().unwrap_or(path);
            let member =
                real.strip_prefix(&self.own_root).ok().filter(|below| !files::is_installed(below));
            let target = member.map_or(real.clone(), |below| self.root.join(below));
            std::os::unix::fs::symlink(target, self.root.join(folder).join(name))?;
        }
        Ok(())
    }

    /// Otherwise the base would fail through no fault of its own, and the gate would pass.
    fn require_committed(&self, script: &Path) -> Result<()> {
        let is_in_base = |file: &Path| {
            file.strip_prefix(&self.own_root)
                .ok()
                .is_none_or(|below| self.root.join(below).exists())
        };
        let is_missing =
            |file: &&PathBuf| !files::is_installed(file) && !is_in_base(file) && git::ignores(file);
        match Loads::of(script, Platform::Tooling)
            .files
            .iter()
            .filter(|_| is_in_base(script))
            .find(is_missing)
        {
            Some(file) => bail!(
                "{} is not committed, so the base lacks it; say how to make it with --build COMMAND",
                file.display()
            ),
            None => Ok(()),
        }
    }
}

/// All that decides which packages a folder gets.
fn wishes(folder: &Path) -> (Vec<(String, Value)>, [Option<String>; 6]) {
    let manifest = files::read_text(&folder.join(MANIFEST))
        .ok()
        .and_then(|text| serde_json::from_str::<serde_json::Map<_, _>>(&text).ok());
    let decides = |key: &str| {
        key.ends_with("ependencies") || ["overrides", "resolutions", "workspaces"].contains(&key)
    };
    let lock =
        |(name, _)| files::read_text(&folder.join(name)).ok().map(|text| text.replace('\r', ""));
    (manifest.into_iter().flatten().filter(|(key, _)| decides(key)).collect(), INSTALLERS.map(lock))
}
