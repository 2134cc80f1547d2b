//! A folder that looks like a project but for a few files. All others are links to the project's.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::time::SystemTime;
use std::{fs, io};
use walkdir::WalkDir;

/// What a build changes or does not read.
const LEFT_OUT: [&str; 3] = ["target", ".git", ".wasmbench"];

pub enum Entry {
    Folder,
    Link(PathBuf),
    /// It gets the time of the file that it replaces, so that a compiler's cache still holds.
    File(String),
    /// The build writes this one, so it stays as it is.
    Kept,
}

/// Makes `mirror` show `original` with these entries in place of its own. What is already right is
/// left untouched.
pub fn update(
    mirror: &Path,
    original: &Path,
    mut entries: BTreeMap<PathBuf, Entry>,
) -> io::Result<()> {
    let folders: BTreeSet<PathBuf> =
        entries.keys().flat_map(|path| path.ancestors().skip(1)).map(Path::to_owned).collect();
    for folder in &folders {
        entries.insert(folder.clone(), Entry::Folder);
        for sibling in original.join(folder).read_dir()? {
            let sibling = sibling?;
            let is_left_out = LEFT_OUT.iter().any(|name| sibling.file_name() == *name)
                && sibling.path().with_file_name("Cargo.toml").exists();
            if !is_left_out && !mirror.starts_with(sibling.path()) {
                let path = folder.join(sibling.file_name());
                entries.entry(path).or_insert(Entry::Link(sibling.path()));
            }
        }
    }
    fs::create_dir_all(mirror)?;
    for found in WalkDir::new(mirror).min_depth(1).contents_first(true) {
        let found = found?;
        let (path, kind) = (found.path(), found.file_type());
        let is_right = match path.strip_prefix(mirror).ok().and_then(|below| entries.get(below)) {
            Some(Entry::Folder) => kind.is_dir(),
            Some(Entry::Link(target)) => path.read_link().is_ok_and(|own| own == *target),
            Some(Entry::File(_) | Entry::Kept) => kind.is_file(),
            None => false,
        };
        if !is_right {
            if kind.is_dir() { fs::remove_dir(path) } else { fs::remove_file(path) }?;
        }
    }
    for (below, entry) in &entries {
        let path = mirror.join(below);
        match entry {
            Entry::File(text) => {
                write_if_changed(&path, text)?;
                if let Ok(replaced) = original.join(below).metadata() {
                    set_time(&path, replaced.modified()?)?;
                }
            }
            _ if path.symlink_metadata().is_ok() => {}
            Entry::Folder => fs::create_dir(&path)?,
            Entry::Link(target) => std::os::unix::fs::symlink(target, &path)?,
            Entry::Kept => {}
        }
    }
    Ok(())
}

/// Returns whether it wrote.
pub fn write_if_changed(path: &Path, text: &str) -> io::Result<bool> {
    let differs = !fs::read(path).is_ok_and(|old| old == text.as_bytes());
    if differs {
        fs::create_dir_all(path.parent().unwrap_or(path))?;
        fs::write(path, text)?;
    }
    Ok(differs)
}

pub fn set_time(path: &Path, time: SystemTime) -> io::Result<()> {
    fs::File::open(path)?.set_modified(time)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_mirror_follows_its_project_and_never_writes_to_it() {
        let [project, mirror] = [(); 2].map(|()| tempfile::tempdir().unwrap());
        let (project, mirror) = (project.path(), mirror.path());
        for name in ["a/one", "a/two", "b/three"] {
            write_if_changed(&project.join(name), "old").unwrap();
        }
        let replace = |name: &str| {
            update(mirror, project, [(name.into(), Entry::File("new".into()))].into()).unwrap();
        };
        let read = |folder: &Path| {
            ["a/one", "a/two", "b/three"].map(|name| fs::read_to_string(folder.join(name)).ok())
        };
        let [old, new] = ["old", "new"].map(|text| Some(text.to_owned()));
        replace("a/one");
        assert_eq!(read(mirror), [new.clone(), old.clone(), old.clone()]);
        fs::remove_file(project.join("a/two")).unwrap();
        replace("b/three");
        assert_eq!(read(mirror), [old.clone(), None, new]);
        assert_eq!(read(project), [old.clone(), None, old]);
    }
}
