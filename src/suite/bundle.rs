//! Zip and jar bundles.
//!
//! Links are resolved inside the archive and extracted as copies, so no link ever reaches the disk.

use crate::limits::Limit;
use crate::{files, text};
use anyhow::{Context, Result, anyhow, bail, ensure};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::fs;
use std::io::{self, Read, Seek, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use zip::ZipArchive;

const DEEPEST_LINK_CHAIN: usize = 8;

pub const LABEL_PATH: &str = "META-INF/wasmbench.json";

/// What `wasmbench bundle` says of a bundle.
#[derive(Serialize, Deserialize)]
pub struct Label {
    format: u32,
    /// What the twins were built for.
    pub platform: String,
}

impl Label {
    pub fn of_this_machine() -> Self {
        use std::env::consts::{ARCH, OS};
        let library = if cfg!(target_env = "musl") { "-musl" } else { "" };
        Self { format: 1, platform: format!("{OS}-{ARCH}{library}") }
    }
}

pub trait Archive: Read + Seek {}
impl<T: Read + Seek> Archive for T {}

pub struct Bundle {
    archive: ZipArchive<Box<dyn Archive>>,
    files: BTreeMap<PathBuf, Stored>,
}

#[derive(Clone, Copy)]
struct Stored {
    index: usize,
    size: u64,
}

impl Bundle {
    pub fn open(mut source: Box<dyn Archive>) -> Result<Self> {
        let mut start = Vec::new();
        source.by_ref().take(64).read_to_end(&mut start)?;
        files::refuse_lfs_pointer(&start)?;
        let archive = ZipArchive::new(source).context("it is damaged or not a zip archive")?;
        Limit::Entries.check(archive.len() as u64, "it")?;
        let mut bundle = Self { archive, files: BTreeMap::new() };
        let mut links = Vec::new();
        for index in 0..bundle.archive.len() {
            let entry = bundle.archive.by_index_raw(index)?;
            // Archivers often write UTF-8 names without saying so.
            let name = match str::from_utf8(entry.name_raw()) {
                Ok(name) => name.to_owned(),
                Err(_) => entry.name()?.into_owned(),
            };
            let path = within(Path::new(""), &name)
                .with_context(|| format!("its entry `{name}` leaves the bundle"))?;
            let stored = Stored { index, size: entry.size() };
            if name.ends_with(['/', '\\'])
                || path.as_os_str().is_empty()
                || is_archiver_litter(&path)
            {
                continue;
            } else if entry.is_symlink() {
                links.push((path, stored));
            } else {
                bundle.files.insert(path, stored);
            }
        }
        bundle.resolve_links(links)?;
        Ok(bundle)
    }

    /// The zip crate shows only the last entry of each name.
    pub fn repeats_names(&self) -> bool {
        self.archive.has_duplicate_names()
    }

    pub fn unpacked_bytes(&self) -> u64 {
        self.files.values().fold(0, |total, file| total.saturating_add(file.size))
    }

    fn resolve_links(&mut self, links: Vec<(PathBuf, Stored)>) -> Result<()> {
        let mut targets = Vec::new();
        for (path, stored) in links {
            let mut target = Vec::new();
            self.copy(Stored { size: stored.size.min(4096), ..stored }, &mut target)?;
            let target = String::from_utf8_lossy(&target);
            let resolved =
                within(path.parent().unwrap_or(Path::new("")), &target).with_context(|| {
                    format!("its link `{}` to `{target}` leaves the bundle", path.display())
                })?;
            // A link to a folder above itself would never end.
            if !path.starts_with(&resolved) {
                targets.push((path, resolved));
            }
        }
        for _ in 0..DEEPEST_LINK_CHAIN {
            let known = self.files.len();
            for (link, target) in &targets {
                let aliases: Vec<_> = self
                    .files
                    .range(target.clone()..)
                    .map_while(|(path, stored)| Some((path.strip_prefix(target).ok()?, *stored)))
                    .map(|(below, stored)| (link.iter().chain(below).collect::<PathBuf>(), stored))
                    .collect();
                self.files.extend(aliases);
                Limit::Entries.check(self.files.len() as u64, "with its links, it")?;
            }
            if self.files.len() == known {
                break;
            }
        }
        Ok(())
    }

    pub fn has_label(&self) -> bool {
        self.holds(LABEL_PATH.as_ref())
    }

    pub fn holds(&self, path: &Path) -> bool {
        self.files.contains_key(path)
    }

    /// The platform of its twins, if it names one and that is not this one.
    pub fn foreign_platform(&mut self) -> Result<Option<String>> {
        if !self.has_label() {
            return Ok(None);
        }
        let label: Label = serde_json::from_str(&text::decode(&self.read(LABEL_PATH.as_ref())?))
            .with_context(|| format!("its {LABEL_PATH} is damaged; make the bundle again"))?;
        let own = Label::of_this_machine();
        ensure!(
            label.format <= own.format,
            "it has format {}, which is newer than this wasmbench; upgrade it",
            label.format
        );
        Ok(Some(label.platform).filter(|platform| *platform != own.platform))
    }

    pub fn files(&self) -> impl Iterator<Item = &Path> {
        self.files.keys().map(PathBuf::as_path)
    }

    /// The folder that case names start from: GraalWasm's `bench`, or one that wraps everything.
    pub fn root(&self) -> PathBuf {
        let mut tops = self
            .files()
            .filter(|path| !path.starts_with("META-INF"))
            .map(|path| path.iter().next().filter(|_| path.iter().count() > 1));
        let first = tops.next().flatten();
        let wrapper =
            first.filter(|_| tops.all(|top| top == first)).map(PathBuf::from).unwrap_or_default();
        let holds_modules = |folder: &PathBuf| {
            self.files().any(|path| path.starts_with(folder) && files::is_runnable(path))
        };
        [PathBuf::from("bench"), wrapper.join("bench")]
            .into_iter()
            .find(holds_modules)
            .unwrap_or(wrapper)
    }

    pub fn read(&mut self, path: &Path) -> Result<Vec<u8>> {
        let stored = *self.files.get(path).context("the bundle has no such file")?;
        Limit::File.check(stored.size, "its size")?;
        let mut bytes = Vec::new();
        self.copy(stored, &mut bytes)?;
        Ok(bytes)
    }

    /// Every file gets the run bit, since archivers lose it and the folder is private.
    pub fn extract(&mut self, path: &Path, folder: &Path) -> Result<()> {
        let stored = *self.files.get(path).context("the bundle has no such file")?;
        let target = folder.join(path);
        if target.is_file() {
            return Ok(());
        }
        fs::create_dir_all(target.parent().unwrap_or(folder))?;
        let mut file =
            fs::File::options().write(true).create_new(true).mode(0o700).open(&target)?;
        self.copy(stored, &mut file)
    }

    fn copy(&mut self, stored: Stored, target: &mut impl Write) -> Result<()> {
        const ADVICE: &str = "zip it again with deflate, and no password";
        let entry =
            self.archive.by_index(stored.index).map_err(|error| anyhow!("{error}; {ADVICE}"))?;
        let method = entry.compression();
        ensure!(
            zip::SUPPORTED_COMPRESSION_METHODS.contains(&method),
            "its compression is not supported; {ADVICE}"
        );
        if io::copy(&mut entry.take(stored.size.saturating_add(1)), target)? > stored.size {
            bail!("an entry is larger than the archive declares");
        }
        Ok(())
    }
}

/// Resolves `name` against `folder` by its text alone; `None` if it leads outside.
pub fn within(folder: &Path, name: &str) -> Option<PathBuf> {
    let has_drive = matches!(name.as_bytes(), [_, b':', b'/' | b'\\', ..]);
    if name.starts_with(['/', '\\']) || has_drive || name.contains('\0') {
        return None;
    }
    let mut path = folder.to_owned();
    for part in name.split(['/', '\\']) {
        match part {
            "" | "." => {}
            ".." => path.pop().then_some(())?,
            _ => path.push(part),
        }
    }
    Some(path)
}

fn is_archiver_litter(path: &Path) -> bool {
    path.iter().any(|part| {
        part == "__MACOSX" || part == ".DS_Store" || part.as_encoded_bytes().starts_with(b"._")
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;
    use std::path::Component;

    proptest! {
        #![proptest_config(crate::seeded_cases())]

        #[test]
        fn an_accepted_name_stays_inside(name in r"(\.\.|\.|/|\\|a|C:){0,10}") {
            let path = within(Path::new("top"), &name).unwrap_or_default();
            prop_assert!(path.components().all(|part| matches!(part, Component::Normal(_))));
        }
    }
}
