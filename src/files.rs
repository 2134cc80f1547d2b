//! Users' files: what their names say, reading them within limits, and replacing them whole.

use crate::limits::Limit;
use crate::text::decode;
use anyhow::{Context, Result};
use std::ffi::OsStr;
use std::fs::Permissions;
use std::io;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use tempfile::NamedTempFile;

pub fn read_file(path: &Path) -> io::Result<Vec<u8>> {
    read_within(Limit::File, path)
}

/// Reads a regular file. A pipe or device could block for ever or never end.
fn read_within(limit: Limit, path: &Path) -> io::Result<Vec<u8>> {
    let metadata = std::fs::metadata(path)?;
    if !metadata.is_file() {
        return Err(io::Error::other("it is not a regular file"));
    }
    limit.check(metadata.len(), "its size")?;
    std::fs::read(path)
}

pub fn read_text(path: &Path) -> Result<String> {
    read_text_within(Limit::File, path)
}

pub fn read_text_within(limit: Limit, path: &Path) -> Result<String> {
    let bytes =
        read_within(limit, path).with_context(|| format!("cannot read {}", path.display()))?;
    refuse_lfs_pointer(&bytes).with_context(|| format!("cannot read {}", path.display()))?;
    Ok(decode(&bytes).into_owned())
}

pub fn refuse_lfs_pointer(start: &[u8]) -> Result<()> {
    anyhow::ensure!(
        !start.starts_with(b"version https://git-lfs"),
        "it is a Git LFS pointer, which `git lfs pull` replaces with the file"
    );
    Ok(())
}

/// A new file beside `path`, to be renamed over it once it is whole.
pub fn replacement_for(path: &Path) -> io::Result<NamedTempFile> {
    let permissions =
        path.metadata().map_or(Permissions::from_mode(0o666), |metadata| metadata.permissions());
    let folder = Path::new(".").join(path.parent().unwrap_or(Path::new("")));
    tempfile::Builder::new().prefix(".wasmbench-").permissions(permissions).tempfile_in(folder)
}

/// Gives `path` this content, whole or not at all.
pub fn replace(path: &Path, mut content: impl io::Read) -> io::Result<()> {
    let mut file = replacement_for(path)?;
    io::copy(&mut content, &mut file)?;
    Ok(file.persist(path).map(drop)?)
}

/// Gives a private file a second name, or else copies it.
pub fn link(file: &Path, name: &Path) -> io::Result<()> {
    // Copying over an earlier link to the same file would empty both.
    let _ = std::fs::remove_file(name);
    std::fs::hard_link(file, name).or_else(|_| std::fs::copy(file, name).map(drop))
}

/// What changes when a file is written or replaced.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Stamp {
    inode: u64,
    length: u64,
    modified: (i64, i64),
}

impl Stamp {
    pub fn of(path: &Path) -> io::Result<Self> {
        let own = path.metadata()?;
        Ok(Self { inode: own.ino(), length: own.len(), modified: (own.mtime(), own.mtime_nsec()) })
    }

    pub fn holds_for(self, path: &Path) -> bool {
        Self::of(path).is_ok_and(|now| now == self)
    }
}

pub fn has_extension(path: &Path, extensions: &[&str]) -> bool {
    path.extension()
        .is_some_and(|own| extensions.iter().any(|extension| own.eq_ignore_ascii_case(extension)))
}

pub fn is_module(path: &Path) -> bool {
    has_extension(path, &["wasm", "wat"])
}

pub fn is_javascript(path: &Path) -> bool {
    has_extension(path, &["js", "mjs", "cjs"])
}

pub fn is_typescript(path: &Path) -> bool {
    has_extension(path, &["ts", "mts", "cts"]) && !has_extension(&path.with_extension(""), &["d"])
}

pub fn is_installed(path: &Path) -> bool {
    path.iter().any(|part| part == "node_modules")
}

/// The `NAME` of `NAME.wasmbench.mjs`, with its folder.
pub fn script_stem(path: &Path) -> Option<PathBuf> {
    let rest = path.with_extension("");
    (has_extension(path, &["mjs"]) && has_extension(&rest, &["wasmbench"]))
        .then(|| rest.with_extension(""))
}

/// Whether a file can hold cases as it is.
pub fn is_runnable(path: &Path) -> bool {
    is_module(path) || script_stem(path).is_some()
}

/// Build output, dependencies and hidden files hold modules that are nobody's cases.
pub fn is_ignored(name: &OsStr) -> bool {
    name.as_encoded_bytes().starts_with(b".")
        || ["target", "node_modules", "__MACOSX"].iter().any(|n| name == *n)
}

/// Of git or of wasmbench, and so no part of a guest's input.
pub fn is_bookkeeping(name: &OsStr) -> bool {
    name == ".git" || name == ".wasmbench"
}
