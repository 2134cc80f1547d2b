//! What building asks of a language.

use super::{Failure, Site};
use crate::files::{is_module, is_runnable};
use anyhow::Result;
use std::collections::HashSet;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};

/// A value is one thing to build: a C file, a Cargo target or a Go package.
pub(super) trait Language {
    /// Hands its own to `search`.
    fn find(search: &mut Search) -> Result<()>
    where
        Self: Sized;

    /// The module's benchmarks are then listed, in one way for all languages.
    fn build(&self, site: &Site, unit: &Unit) -> Result<Built, Failure>;

    /// What the same project ships, if that is something else.
    fn shipped(&self) -> Option<Unit> {
        None
    }
}

pub(super) struct Unit {
    /// Where its module would lie, from the sources' folder.
    pub home: PathBuf,
    /// Its source or manifest, from there too.
    pub file: PathBuf,
    pub role: Role,
    pub language: Box<dyn Language>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Role {
    /// It holds the benchmarks of a project that was not written for wasmbench.
    Benchmarks,
    /// It uses our guest library.
    Guest,
    /// It may export cases by their names.
    Exports,
    /// What a project ships, or one of its tools.
    Program,
    /// A program that shows no sign of a case.
    Library,
}

pub(super) struct Built {
    pub module: Compiled,
    pub twin: Result<Compiled, Failure>,
    /// Otherwise the twin is an executable.
    pub is_library: bool,
    /// As in [`super::Product`].
    pub readable: Option<(PathBuf, String)>,
    pub linked: Vec<PathBuf>,
}

/// A file in a compiler's own folder.
pub struct Compiled {
    pub file: PathBuf,
    /// Where the file itself does not say.
    pub compiler: Option<String>,
    pub flags: Vec<String>,
}

#[derive(Default)]
pub struct Sources {
    pub folder: PathBuf,
    pub(super) units: Vec<Unit>,
    /// The folder also holds modules that were built by other means.
    pub has_modules: bool,
    /// Folders of build output, whose modules are no cases.
    pub passed_over: Vec<PathBuf>,
    pub warnings: Vec<String>,
    /// C and C++ files beside the cases that show no entry point.
    pub(super) others: Vec<PathBuf>,
}

/// The files below a path, and what the languages have found among them.
pub(super) struct Search<'a> {
    pub folder: &'a Path,
    /// From `folder`.
    pub files: &'a [PathBuf],
    pub takes_all: bool,
    /// The user has named the one file.
    pub is_named: bool,
    module_stems: HashSet<PathBuf>,
    /// The same, without their folders.
    module_names: HashSet<&'a OsStr>,
    pub found: Sources,
    /// The sources that are left to the folder's own build.
    pub left_out: Vec<String>,
}

impl<'a> Search<'a> {
    pub fn new(folder: &'a Path, files: &'a [PathBuf], takes_all: bool) -> Self {
        let modules = files.iter().filter(|file| is_module(file));
        let module_names = modules.clone().filter_map(|file| file.file_stem()).collect();
        let module_stems = modules.map(|file| file.with_extension("")).collect();
        let has_modules = files.iter().any(|file| is_runnable(file));
        let found = Sources { has_modules, ..Sources::default() };
        let (takes_all, is_named, left_out) = (takes_all || !has_modules, false, Vec::new());
        Self { folder, files, takes_all, is_named, module_stems, module_names, found, left_out }
    }

    pub fn shown(&self, file: &Path) -> String {
        self.folder.join(file).display().to_string()
    }

    pub fn has_module(&self, file: &Path) -> bool {
        self.module_stems.contains(&file.with_extension(""))
    }

    pub fn folders_with(&self, is_wanted: impl Fn(&Path) -> bool) -> HashSet<&'a Path> {
        self.files.iter().filter(|file| is_wanted(file)).filter_map(|file| file.parent()).collect()
    }

    /// Takes it if it is ours to build.
    pub fn consider(&mut self, unit: Unit) {
        let shown = self.shown(&unit.file);
        let has_namesake =
            unit.home.file_stem().is_some_and(|stem| self.module_names.contains(stem));
        if self.takes_all
            || matches!(unit.role, Role::Benchmarks | Role::Guest) && !self.has_module(&unit.home)
        {
            self.found.units.push(unit);
        } else if !has_namesake && !self.left_out.contains(&shown) {
            self.left_out.push(shown);
        }
    }
}
