//! A private copy of the folders that a guest may write to, put back as it was before each call.
//!
//! The copies lie below one root at their guest paths, so that a twin that runs in the root sees
//! the same relative paths.

use crate::limits::Limit;
use crate::suite::workload::Folder;
use anyhow::{Context, Result, ensure};
use std::collections::BTreeMap;
use std::fs::{self, Metadata};
use std::os::unix::fs::{MetadataExt, symlink};
use std::path::{Component, Path, PathBuf};
use std::time::SystemTime;
use walkdir::WalkDir;

pub struct Workspace {
    pub root: PathBuf,
    entries: BTreeMap<PathBuf, Entry>,
}

enum Entry {
    Folder,
    /// A copy bears its source's time, which any write replaces with the present.
    File {
        source: PathBuf,
        length: u64,
        modified: SystemTime,
    },
    Link(PathBuf),
}

impl Entry {
    fn is_intact(&self, path: &Path, metadata: &Metadata) -> bool {
        match self {
            Self::Folder => metadata.is_dir(),
            Self::File { length, modified, .. } => {
                metadata.is_file()
                    && metadata.nlink() == 1
                    && metadata.len() == *length
                    && metadata.modified().ok() == Some(*modified)
            }
            Self::Link(target) => path.read_link().is_ok_and(|actual| actual == *target),
        }
    }

    fn create(&self, path: &Path) -> std::io::Result<()> {
        match self {
            Self::Folder => fs::create_dir_all(path),
            Self::File { source, modified, .. } => {
                fs::copy(source, path)?;
                fs::File::open(path)?.set_modified(*modified)
            }
            Self::Link(target) => symlink(target, path),
        }
    }
}

fn within_limits(bytes: u64, entries: usize) -> std::io::Result<()> {
    Limit::Folder.check(bytes, "its folder").and(Limit::Entries.check(entries as u64, "its folder"))
}

impl Workspace {
    /// Whatever of `own_folder` no grant hides is linked into the root, for the twin.
    pub fn new(
        root: PathBuf,
        grants: &[&Folder],
        own_folder: &Path,
        scratch: &Path,
    ) -> Result<Self> {
        let mut workspace = Self { root, entries: BTreeMap::new() };
        for grant in grants {
            workspace
                .add(grant, scratch)
                .with_context(|| format!("cannot copy {}", grant.host.display()))?;
        }
        if grants.iter().all(|grant| workspace.host_path(&grant.guest) != workspace.root) {
            for entry in own_folder.read_dir()? {
                let entry = entry?;
                workspace
                    .entries
                    .entry(workspace.root.join(entry.file_name()))
                    .or_insert(Entry::Link(entry.path()));
            }
        }
        fs::create_dir_all(&workspace.root)?;
        Ok(workspace)
    }

    fn add(&mut self, grant: &Folder, scratch: &Path) -> Result<()> {
        ensure!(grant.host.metadata()?.is_dir(), "it is not a folder");
        let target = self.host_path(&grant.guest);
        for folder in target.ancestors().take_while(|folder| folder.starts_with(&self.root)) {
            self.entries.insert(folder.to_owned(), Entry::Folder);
        }
        let mut bytes = 0;
        for entry in WalkDir::new(&grant.host)
            .min_depth(1)
            .into_iter()
            .filter_entry(|entry| entry.path() != scratch)
        {
            let entry = entry?;
            let (source, metadata) = (entry.path().to_owned(), entry.metadata()?);
            let path = target.join(source.strip_prefix(&grant.host)?);
            let copy = match metadata.file_type() {
                kind if kind.is_dir() => Entry::Folder,
                kind if kind.is_symlink() => Entry::Link(source.read_link()?),
                kind if kind.is_file() => {
                    Entry::File { source, length: metadata.len(), modified: metadata.modified()? }
                }
                _ => continue,
            };
            // Where grants overlap, a folder must win, or its files would be written through a
            // link.
            if !matches!(self.entries.get(&path), Some(Entry::Folder)) {
                self.entries.insert(path, copy);
            }
            bytes += metadata.len();
            within_limits(bytes, self.entries.len())?;
        }
        Ok(())
    }

    /// A guest that keeps making files would otherwise fill the disk before its time is up.
    pub fn check_size(&self) -> std::io::Result<()> {
        let mut bytes = 0;
        for (index, entry) in
            WalkDir::new(&self.root).min_depth(1).into_iter().flatten().enumerate()
        {
            bytes += entry.metadata().map_or(0, |own| own.len());
            within_limits(bytes, index + 1)?;
        }
        Ok(())
    }

    pub fn host_path(&self, guest_path: &str) -> PathBuf {
        let parts =
            Path::new(guest_path).components().filter(|part| matches!(part, Component::Normal(_)));
        self.root.components().chain(parts).collect()
    }

    /// A link that the guest made must not lead us to other files.
    pub fn written_file(&self, guest_path: &str) -> Option<PathBuf> {
        let path = self.host_path(guest_path).canonicalize().ok()?;
        (path.starts_with(self.root.canonicalize().ok()?) && path.is_file()).then_some(path)
    }

    /// What is new or differs from its source, each folder after its contents.
    fn changes(&self) -> Result<Vec<(PathBuf, Metadata)>> {
        let mut changes = Vec::new();
        for entry in WalkDir::new(&self.root).min_depth(1).contents_first(true) {
            let entry = entry?;
            let metadata = entry.metadata()?;
            if !self
                .entries
                .get(entry.path())
                .is_some_and(|known| known.is_intact(entry.path(), &metadata))
            {
                changes.push((entry.into_path(), metadata));
            }
        }
        Ok(changes)
    }

    /// The files that the guest wrote, by their paths from the root.
    pub fn written_files(&self) -> Result<Vec<String>> {
        let files = self.changes()?.into_iter().filter(|(_, metadata)| metadata.is_file());
        let mut names: Vec<String> = files
            .filter_map(|(path, _)| Some(path.strip_prefix(&self.root).ok()?.to_str()?.to_owned()))
            .collect();
        names.sort();
        Ok(names)
    }

    pub fn restore(&self) -> Result<()> {
        for (path, metadata) in self.changes()? {
            if metadata.is_dir() { fs::remove_dir(&path) } else { fs::remove_file(&path) }?;
        }
        for (path, entry) in &self.entries {
            if path.symlink_metadata().is_err() {
                entry.create(path).with_context(|| format!("cannot restore {}", path.display()))?;
            }
        }
        Ok(())
    }
}
