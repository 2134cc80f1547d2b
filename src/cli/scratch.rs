//! The private folder of one command. Workers load compiled code from it, so nobody else may write
//! to it, and it must allow programs.

use crate::os;
use anyhow::{Context, Result};
use std::fs::{self, File, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use tempfile::TempDir;

const PREFIX: &str = "wasmbench-";
/// A file that is locked while the folder is in use.
const LOCK: &str = "wasmbench.lock";

pub struct Scratch {
    path: PathBuf,
    _folder: TempDir,
    _lock: File,
}

impl Scratch {
    pub fn new() -> Result<Self> {
        let parent = parent();
        let make = || -> std::io::Result<Self> {
            let mut builder = tempfile::Builder::new();
            let folder = builder
                .prefix(PREFIX)
                .permissions(Permissions::from_mode(0o700))
                .tempdir_in(&parent)?;
            // It gets its name only once it is locked. Where locks fail, no sweep can take it either.
            let lock = File::create(folder.path().join("new"))?;
            let _ = lock.try_lock();
            fs::rename(folder.path().join("new"), folder.path().join(LOCK))?;
            Ok(Self { path: folder.path().canonicalize()?, _folder: folder, _lock: lock })
        };
        sweep(&parent);
        make().with_context(|| {
            format!("cannot make a folder in {}; point TMPDIR at a writable one", parent.display())
        })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }
}

/// The usual temporary folder, unless that is mounted `noexec` and another will do.
fn parent() -> PathBuf {
    let is_usable = |folder: &PathBuf| {
        !os::forbids_programs(folder)
            && rustix::fs::access(folder, rustix::fs::Access::WRITE_OK).is_ok()
    };
    let usual = std::env::temp_dir();
    if !os::forbids_programs(&usual) {
        return usual;
    }
    let others = [
        Some("/var/tmp".into()),
        std::env::home_dir().map(|home| home.join(".cache")),
        std::env::home_dir(),
    ];
    others.into_iter().flatten().find(is_usable).unwrap_or(usual)
}

/// Removes the folders of commands that were killed outright.
fn sweep(parent: &Path) {
    let is_ours = |entry: &fs::DirEntry| {
        entry.file_name().as_encoded_bytes().starts_with(PREFIX.as_bytes())
            && entry
                .metadata()
                .is_ok_and(|own| own.is_dir() && own.uid() == rustix::process::geteuid().as_raw())
    };
    for folder in parent.read_dir().into_iter().flatten().flatten().filter(is_ours) {
        if File::options()
            .write(true)
            .open(folder.path().join(LOCK))
            .is_ok_and(|lock| lock.try_lock().is_ok())
        {
            // Another command may be sweeping too.
            let _ = fs::remove_dir_all(folder.path());
        }
    }
}
