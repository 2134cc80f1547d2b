//! Notices what goes wrong around a worker: a changed file, or a full disk.

use crate::files::{self, Stamp};
use crate::os;
use crate::prepare::Prepared;
use crate::stop::Stop;
use anyhow::anyhow;
use std::collections::BTreeMap;
use std::io::{ErrorKind, Write};
use std::path::PathBuf;
use walkdir::WalkDir;

/// Of each folder. More would make every worker slow to start.
const MOST_WATCHED_FILES: usize = 2000;

/// The user's files in the case's folder and its grants, at one moment.
pub struct UserFiles(BTreeMap<PathBuf, Stamp>);

impl UserFiles {
    /// `None` where the variant's code is kept from writing to them.
    pub fn at_risk_from(prepared: &Prepared) -> Option<Self> {
        let can_write = !prepared.abilities.is_sandboxed || prepared.abilities.is_command_line;
        (can_write && !os::can_confine_writes()).then(|| Self::of(prepared))
    }

    fn of(prepared: &Prepared) -> Self {
        let scratch = prepared.folder.path().parent();
        let entries =
            prepared.workload.inputs.folders.iter().map(|folder| &folder.host).flat_map(|folder| {
                let walk = WalkDir::new(folder).sort_by_file_name().into_iter();
                let walk = walk.filter_entry(|entry| {
                    entry.depth() == 0
                        || !files::is_ignored(entry.file_name()) && Some(entry.path()) != scratch
                });
                walk.flatten().filter(|entry| !entry.file_type().is_dir()).take(MOST_WATCHED_FILES)
            });
        // `--bless` writes these meanwhile.
        let paths = entries.map(walkdir::DirEntry::into_path);
        let paths = paths.filter(|path| !files::has_extension(path, &["result", "expected"]));
        Self(paths.filter_map(|path| Some((path.clone(), Stamp::of(&path).ok()?))).collect())
    }

    pub fn require_unchanged(&self, prepared: &Prepared) -> Result<(), Stop> {
        let (before, after) = (&self.0, Self::of(prepared).0);
        let mut paths = before.keys().chain(after.keys());
        paths.find(|path| before.get(*path) != after.get(*path)).map_or(Ok(()), |path| {
            Err(prepared.error(anyhow!(
                "{} changed while it ran, and this system cannot keep it from writing. Grant \
                 the folder with --dir, and give the program the path as an argument",
                prepared.case.shown(path)
            )))
        })
    }
}

/// The record names the file as it was, so no figure may come from another.
pub fn require_same_code(prepared: &Prepared) -> Result<(), Stop> {
    match prepared.in_place.iter().all(|(file, stamp)| stamp.holds_for(file)) {
        true => Ok(()),
        false => Err(prepared
            .error(anyhow!("it changed during the run; let the build finish, and run again"))),
    }
}

/// On a full disk, programs lose output or fail in ways that do not name the cause.
pub fn require_room(prepared: &Prepared) -> Result<(), Stop> {
    let folder = prepared.folder.path();
    let written = tempfile::tempfile_in(folder).and_then(|mut file| file.write_all(&[1; 1 << 16]));
    match written.map_err(|error| error.kind()) {
        Err(ErrorKind::StorageFull | ErrorKind::QuotaExceeded) => Err(prepared.error(anyhow!(
            "the temporary folder {} is full, so output was lost. Free some space, or point \
             TMPDIR at a larger disk",
            folder.ancestors().nth(2).unwrap_or(folder).display()
        ))),
        _ => Ok(()),
    }
}
