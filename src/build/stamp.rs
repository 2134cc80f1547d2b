//! Remembers how a file was made, to tell whether making it again would change anything.

use serde::{Deserialize, Serialize};
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

/// Length, inode and time of the last change, which, unlike the modification time, no `cp -p`,
/// archive or checkout can set back.
type Version = (u64, u64, i64, i64);

#[derive(Serialize, Deserialize)]
struct Stamp {
    recipe: String,
    files: Vec<(PathBuf, Version)>,
}

fn version(path: &Path) -> Option<Version> {
    let metadata = path.metadata().ok()?;
    Some((metadata.len(), metadata.ino(), metadata.ctime(), metadata.ctime_nsec()))
}

/// Has `make` write `output`, unless that came from the same `recipe` and from files that have not
/// changed since. `make` returns the files that it read.
///
/// Returns those files, and whether it was made now.
pub fn refresh<E: From<std::io::Error>>(
    output: &Path,
    recipe: &impl std::fmt::Debug,
    make: impl FnOnce() -> Result<Vec<PathBuf>, E>,
) -> Result<(Vec<PathBuf>, bool), E> {
    let path = output.with_added_extension("stamp");
    let recipe = format!("{} {recipe:?}", env!("CARGO_PKG_VERSION"));
    let stamp = fs::read(&path).ok().and_then(|json| serde_json::from_slice::<Stamp>(&json).ok());
    let is_fresh = |stamp: &Stamp| {
        stamp.recipe == recipe
            && stamp.files.iter().all(|(file, then)| version(file) == Some(*then))
    };
    if let Some(stamp) = stamp.filter(is_fresh) {
        let files = stamp.files.into_iter().map(|(file, _)| file);
        return Ok((files.filter(|file| file != output).collect(), false));
    }
    // An empty stamp is never fresh, and it takes the start time from the file system's own clock.
    fs::write(&path, "")?;
    let started = version(&path).map(|(_, _, seconds, nanos)| (seconds, nanos));
    let inputs = make()?;
    // A file that was saved while the compiler ran may have been read before that.
    let settled = |file: &PathBuf| {
        let version = version(file).filter(|version| Some((version.2, version.3)) <= started)?;
        Some((file.clone(), version))
    };
    let own = version(output).map(|version| (output.to_owned(), version));
    let files = inputs.iter().map(settled).chain([own]).collect::<Option<_>>();
    if let Some(json) = files.and_then(|files| serde_json::to_vec(&Stamp { recipe, files }).ok()) {
        fs::write(&path, json)?;
    }
    Ok((inputs, true))
}
