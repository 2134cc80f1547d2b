//! Private copies of the code that some cases run, which a later build cannot overwrite.

use super::{Case, Code};
use crate::files;
use crate::inspect::script::Loads;
use anyhow::{Context, Result};
use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use walkdir::WalkDir;

/// Each copy lies below `folder` at its whole path, so that a script's imports still find each other.
pub struct Copies<'a> {
    pub folder: PathBuf,
    /// Writes the copy of a module.
    pub convert: &'a dyn Fn(&Path, &Path) -> Result<()>,
}

impl Copies<'_> {
    /// The case as it runs from the copies.
    pub fn of_case(&self, case: &Case) -> Result<Case> {
        case.require_copyable()?;
        needed_by(&case.code.loads()).iter().try_for_each(|file| self.of_file(file).map(drop))?;
        Ok(Case { code: Code::of(self.of_file(case.code.file())?), ..case.clone() })
    }

    pub fn of_file(&self, file: &Path) -> Result<PathBuf> {
        let whole =
            file.canonicalize().with_context(|| format!("cannot read {}", file.display()))?;
        let copy = self.folder.join(whole.strip_prefix("/")?);
        if !copy.exists() {
            fs::create_dir_all(copy.parent().unwrap_or(&self.folder))?;
            match files::is_module(file) {
                true => (self.convert)(file, &copy)?,
                false => drop(fs::copy(file, &copy)?),
            }
        }
        Ok(copy)
    }
}

/// A script's text does not show all that it reads, so what lies beside each file comes too.
fn needed_by(loads: &[Loads]) -> BTreeSet<PathBuf> {
    let files = || loads.iter().flat_map(|own| &own.files);
    let folders: BTreeSet<&Path> = files().filter_map(|file| file.parent()).collect();
    let beside = folders.into_iter().flat_map(|folder| WalkDir::new(folder).max_depth(1)).flatten();
    let beside = beside.map(walkdir::DirEntry::into_path).filter(|file| !files::is_module(file));
    let manifests = loads.iter().flat_map(Loads::manifests);
    files().cloned().chain(beside).chain(manifests).filter(|file| file.is_file()).collect()
}
