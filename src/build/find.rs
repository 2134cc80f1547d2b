//! Which sources under a path are cases.

use super::c::{self, entries::is_c_or_cpp};
use super::cargo::{self, CARGO_MANIFEST};
use super::language::{Language, Role, Search, Sources, Unit};
use super::{go, javascript};
use crate::files::{
    has_extension, is_ignored, is_javascript, is_runnable, is_typescript, script_stem,
};
use crate::text;
use anyhow::{Context, Result, bail, ensure};
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use walkdir::WalkDir;

/// Whether a file is one that a build starts from.
pub fn is_source(path: &Path) -> bool {
    is_c_or_cpp(path)
        || path.ends_with(CARGO_MANIFEST)
        || (is_javascript(path) || is_typescript(path)) && !is_runnable(path)
}

/// The scripts that a path holds, and the files for JavaScript harnesses.
pub fn scripts_below(path: &Path) -> Vec<PathBuf> {
    let (folder, files) = match path.is_dir() {
        true => (path, files_below(path)),
        false => (Path::new(""), vec![path.to_owned()]),
    };
    let scripts = files.iter().filter(|file| script_stem(file).is_some()).cloned();
    scripts
        .chain(javascript::benchmark_files(folder, &files, !path.is_dir()))
        .map(|file| folder.join(file))
        .collect()
}

impl Sources {
    /// They are empty if the path means nothing to build. `ignored_folders` gives those below the path
    /// that may be passed over as build output.
    ///
    /// A folder that holds modules has its own way of making them. So unless `takes_all`, only the
    /// sources there that hold benchmarks and have no module are ours to build.
    pub fn find(
        path: &Path,
        takes_all: bool,
        excluded: &[PathBuf],
        ignored_folders: impl FnOnce() -> Vec<PathBuf>,
    ) -> Result<Self> {
        let here = Path::new(".").join(path.parent().unwrap_or(path));
        let mut sources = if path.is_dir() {
            let mut files = files_below(path);
            files.retain(|file| !excluded.iter().any(|own| file.starts_with(own)));
            Self::in_folder(path, &files, takes_all, ignored_folders)?
        } else if path.is_file() && is_source(path) {
            let file = PathBuf::from(path.file_name().unwrap_or_default());
            Search::new(&here, &[file], true).all(true)?
        } else {
            return Ok(Self::default());
        };
        ensure!(
            !sources.is_empty() || path.is_dir(),
            "{} has nothing to measure. It needs a bench with criterion or divan, a library that \
             depends on wasmbench-guest, or a cdylib; `wasmbench init` can add the second",
            path.display()
        );
        let folder = if path.is_dir() { path } else { &here }.canonicalize();
        sources.folder = folder.with_context(|| format!("cannot read {}", path.display()))?;
        Ok(sources)
    }

    /// Only the cdylibs of its Cargo packages.
    pub fn shipped(self) -> Self {
        let mut units: Vec<_> =
            self.units.iter().filter_map(|unit| unit.language.shipped()).collect();
        units.dedup_by(|one, other| one.file == other.file);
        Self { units, others: Vec::new(), ..self }
    }

    pub fn is_empty(&self) -> bool {
        self.units.is_empty()
    }

    fn in_folder(
        folder: &Path,
        files: &[PathBuf],
        takes_all: bool,
        ignored_folders: impl FnOnce() -> Vec<PathBuf>,
    ) -> Result<Self> {
        let is_project = |file: &PathBuf| {
            file.ends_with(CARGO_MANIFEST)
                || file.ends_with("package.json")
                || has_extension(file, &["go"])
        };
        let mut ignored = if files.iter().any(is_project) { ignored_folders() } else { Vec::new() };
        let matters = |file: &PathBuf| is_runnable(file) || is_source(file) || is_project(file);
        ignored.retain(|own| files.iter().any(|file| file.starts_with(own) && matters(file)));
        if !ignored.is_empty() {
            let is_kept = |file: &&PathBuf| !ignored.iter().any(|own| file.starts_with(own));
            let kept: Vec<PathBuf> = files.iter().filter(is_kept).cloned().collect();
            let sources = Search::new(folder, &kept, takes_all).all(false)?;
            if sources
                .units
                .iter()
                .any(|unit| unit.role != Role::Library && !is_c_or_cpp(&unit.file))
            {
                return Ok(Self { passed_over: ignored, ..sources });
            }
        }
        Search::new(folder, files, takes_all).all(false)
    }
}

impl Search<'_> {
    fn all(mut self, is_named: bool) -> Result<Sources> {
        self.is_named = is_named;
        for find in
            [cargo::Target::find, c::Source::find, javascript::HarnessFile::find, go::Package::find]
        {
            find(&mut self)?;
        }
        self.leave_out_programs();
        self.finish()
    }

    /// A project with benchmarks also has tools, which nobody wants run unless they have a result.
    fn leave_out_programs(&mut self) {
        if self.found.units.iter().all(|unit| unit.role != Role::Benchmarks) {
            return;
        }

        let is_unwanted = |unit: &mut Unit| {
            let stem = unit.home.with_extension("");
            let is_expectation = |file: &PathBuf| {
                let own = file.with_extension("");
                has_extension(file, &["result", "expected"])
                    && (own == stem || own.with_extension("") == stem)
            };
            matches!(unit.role, Role::Program | Role::Library)
                && !self.files.iter().any(is_expectation)
        };
        let unwanted: Vec<Unit> = self.found.units.extract_if(.., is_unwanted).collect();
        let folder_of = |unit: &Unit| {
            let is_shared =
                self.found.units.iter().any(|kept| kept.file.parent() == unit.file.parent());
            self.shown(unit.file.parent().filter(|_| !is_shared).unwrap_or(&unit.file))
        };
        let mut folders: Vec<String> = unwanted.iter().map(folder_of).collect();
        folders.dedup();
        if !folders.is_empty() {
            self.found.warnings.push(format!(
                "these have no benchmarks, and are left out: {}. To measure one as a \
                 program, give it alone as the PATH",
                text::some_of(&folders)
            ));
        }
    }

    fn finish(mut self) -> Result<Sources> {
        // Scripts measure what those sources are built into.
        if !self.left_out.is_empty()
            && !self
                .files
                .iter()
                .chain(self.found.units.iter().map(|unit| &unit.home))
                .any(|file| script_stem(file).is_some())
        {
            self.found.warnings.push(format!(
                "{} holds modules, so these sources are left out: {}. To measure one, give it as \
                 a PATH too",
                self.folder.display(),
                text::some_of(&self.left_out)
            ));
        }
        let mut homes = BTreeMap::new();
        for Unit { home, file, .. } in &self.found.units {
            if let Some(other) = homes.insert(home.clone(), file) {
                let both = match other == file {
                    true => "two targets of".into(),
                    false => format!("{} and", self.shown(other)),
                };
                bail!("{both} {} would both give {}; rename one", self.shown(file), home.display());
            }
        }
        self.found
            .others
            .retain(|other| homes.values().any(|file| file.parent() == other.parent()));
        Ok(self.found)
    }
}

/// What cannot be read is reported when the suite is opened.
fn files_below(folder: &Path) -> Vec<PathBuf> {
    let walk = WalkDir::new(folder).follow_links(true).sort_by_file_name().into_iter();
    let entries = walk.filter_entry(|entry| entry.depth() == 0 || !is_ignored(entry.file_name()));
    let files = entries.flatten().filter(|entry| entry.file_type().is_file());
    files.filter_map(|entry| Some(entry.path().strip_prefix(folder).ok()?.to_owned())).collect()
}
