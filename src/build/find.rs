//! Which sources under a path are cases.

use super::c::entries::{code_of, entry_points, has_entry, is_c_or_cpp, uses_guest_header};
use super::cargo::{self, CARGO_MANIFEST, Kind};
use super::go::{self, GO_MANIFEST};
use crate::files::{has_extension, is_ignored, is_module, is_runnable, is_script};
use crate::text;
use anyhow::{Context, Result, bail, ensure};
use std::collections::{BTreeMap, HashSet};
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use walkdir::WalkDir;

pub enum Unit {
    /// A C or C++ file with an entry point, from the sources' folder.
    C(PathBuf),
    Cargo(cargo::Target),
    Go(go::Package),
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

impl Unit {
    /// Where its module would lie, and its own file.
    pub(super) fn home_and_file(&self) -> (PathBuf, &Path) {
        match self {
            Self::C(file) => (file.with_extension("wasm"), file),
            Self::Cargo(target) => (target.home.clone(), &target.manifest),
            Self::Go(package) => (package.home.clone(), &package.source),
        }
    }

    /// Whether it holds the benchmarks of a project that was not written for wasmbench.
    fn has_usual_harness(&self) -> bool {
        match self {
            Self::C(_) => false,
            Self::Cargo(target) => target.has_usual_harness,
            Self::Go(package) => package.has_benchmarks,
        }
    }

    /// Whether it is what a project ships, or one of its tools.
    fn is_product(&self, folder: &Path) -> bool {
        match self {
            Self::C(file) => code_of(&folder.join(file))
                .is_ok_and(|code| !uses_guest_header(&code) && entry_points(&code).eq(["main"])),
            Self::Cargo(target) => target.kind != Kind::Bench && !target.uses_guest,
            Self::Go(package) => !package.has_benchmarks,
        }
    }

    fn is_case_of_project(&self) -> bool {
        match self {
            Self::C(_) => false,
            Self::Cargo(target) => target.may_have_cases,
            Self::Go(_) => true,
        }
    }
}

/// Whether a file is one that a build starts from.
pub fn is_source(path: &Path) -> bool {
    is_c_or_cpp(path) || path.ends_with(CARGO_MANIFEST)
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
            Search::new(&here, &[file], true).lone_file()?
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
        let shipped =
            |unit: &Unit| if let Unit::Cargo(target) = unit { target.shipped() } else { None };
        let mut targets: Vec<_> = self.units.iter().filter_map(shipped).collect();
        targets.dedup_by(|one, other| one.manifest == other.manifest);
        Self { units: targets.into_iter().map(Unit::Cargo).collect(), others: Vec::new(), ..self }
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
        let is_project =
            |file: &PathBuf| file.ends_with(CARGO_MANIFEST) || has_extension(file, &["go"]);
        let mut ignored = if files.iter().any(is_project) { ignored_folders() } else { Vec::new() };
        let matters = |file: &PathBuf| is_runnable(file) || is_source(file) || is_project(file);
        ignored.retain(|own| files.iter().any(|file| file.starts_with(own) && matters(file)));
        if !ignored.is_empty() {
            let is_kept = |file: &&PathBuf| !ignored.iter().any(|own| file.starts_with(own));
            let kept: Vec<PathBuf> = files.iter().filter(is_kept).cloned().collect();
            let sources = Search::new(folder, &kept, takes_all).all()?;
            if sources.units.iter().any(Unit::is_case_of_project) {
                return Ok(Self { passed_over: ignored, ..sources });
            }
        }
        Search::new(folder, files, takes_all).all()
    }
}

struct Search<'a> {
    folder: &'a Path,
    /// From `folder`.
    files: &'a [PathBuf],
    takes_all: bool,
    module_stems: HashSet<PathBuf>,
    /// The same, without their folders.
    module_names: HashSet<&'a OsStr>,
    found: Sources,
    /// The sources that are left to the folder's own build.
    left_out: Vec<String>,
}

impl<'a> Search<'a> {
    fn new(folder: &'a Path, files: &'a [PathBuf], takes_all: bool) -> Self {
        let modules = files.iter().filter(|file| is_module(file));
        let module_names = modules.clone().filter_map(|file| file.file_stem()).collect();
        let module_stems = modules.map(|file| file.with_extension("")).collect();
        let has_modules = files.iter().any(|file| is_runnable(file));
        let found = Sources { has_modules, ..Sources::default() };
        let takes_all = takes_all || !has_modules;
        Self { folder, files, takes_all, module_stems, module_names, found, left_out: Vec::new() }
    }

    fn lone_file(mut self) -> Result<Sources> {
        self.add_cargo_targets()?;
        let c_files = self.files.iter().filter(|file| is_c_or_cpp(file));
        self.found.units.extend(c_files.cloned().map(Unit::C));
        self.finish()
    }

    fn all(mut self) -> Result<Sources> {
        self.add_cargo_targets()?;
        self.add_c_files();
        self.add_go_packages();
        self.leave_out_products();
        self.finish()
    }

    fn shown(&self, file: &Path) -> String {
        self.folder.join(file).display().to_string()
    }

    fn has_module(&self, file: &Path) -> bool {
        self.module_stems.contains(&file.with_extension(""))
    }

    fn has_namesake(&self, file: &Path) -> bool {
        file.file_stem().is_some_and(|stem| self.module_names.contains(stem))
    }

    fn folders_with(&self, is_wanted: impl Fn(&Path) -> bool) -> HashSet<&'a Path> {
        self.files.iter().filter(|file| is_wanted(file)).filter_map(|file| file.parent()).collect()
    }

    /// Takes a Cargo target or a Go package, if it is ours to build.
    fn consider(&mut self, unit: Unit) {
        let (home, file) = unit.home_and_file();
        let uses_guest = matches!(&unit, Unit::Cargo(target) if target.uses_guest);
        if self.takes_all || (uses_guest || unit.has_usual_harness()) && !self.has_module(&home) {
            self.found.units.push(unit);
        } else if !self.has_namesake(&home) && !self.left_out.contains(&self.shown(file)) {
            self.left_out.push(self.shown(file));
        }
    }

    fn add_cargo_targets(&mut self) -> Result<()> {
        let packages = self.folders_with(|file| file.ends_with(CARGO_MANIFEST));
        for file in self.files.iter().filter(|file| file.ends_with(CARGO_MANIFEST)) {
            let is_nested = file.ancestors().skip(2).any(|above| packages.contains(above));
            match cargo::targets(self.folder, file, &mut self.found.warnings) {
                Ok(targets) => targets.into_iter().for_each(|own| self.consider(Unit::Cargo(own))),
                // Somebody else's broken manifest must not keep the modules beside it from running.
                Err(_) if !self.takes_all => {}
                // It may be a template, or the input of a test.
                Err(error) if is_nested => {
                    self.found.warnings.push(format!("{error}, so it is left out"))
                }
                Err(error) => return Err(error),
            }
        }
        // Benches that can only be skipped would make a run pass that measured nothing.
        let obstacle = |unit: &Unit| match unit {
            Unit::Cargo(target) => {
                target.obstacle.as_ref().map(|why| format!("{}: {why}", target.name))
            }
            _ => None,
        };
        if let Some(reasons) = self.found.units.iter().map(obstacle).collect::<Option<Vec<_>>>() {
            self.found.warnings.extend(reasons);
            self.found.units.clear();
        }
        Ok(())
    }

    fn add_c_files(&mut self) {
        let cargo_packages = self.folders_with(|file| file.ends_with(CARGO_MANIFEST));
        let go_packages = self.folders_with(|file| has_extension(file, &["go"]));
        let has_go_module = self.files.iter().any(|file| file.ends_with(GO_MANIFEST));
        for file in self.files.iter().filter(|file| is_c_or_cpp(file)) {
            let Ok(code) = code_of(&self.folder.join(file)) else { continue };
            // C files in a package are that package's business.
            let is_in_package = file.ancestors().any(|above| cargo_packages.contains(above))
                || has_go_module && file.parent().is_some_and(|own| go_packages.contains(own));
            let uses_header = uses_guest_header(&code);
            let is_ours = self.takes_all && !is_in_package
                || uses_header && (self.takes_all || !self.has_module(file));
            let [source, module] =
                [file.clone(), file.with_extension("wasm")].map(|file| self.folder.join(file));
            let modified = |path: &Path| path.metadata().and_then(|own| own.modified()).ok();
            if is_ours && has_entry(&code) {
                self.found.units.push(Unit::C(file.clone()));
            } else if is_ours {
                self.found.others.push(file.clone());
            } else if !self.takes_all && !self.has_namesake(file) && has_entry(&code) {
                self.left_out.push(self.shown(file));
            } else if uses_header && modified(&source) > modified(&module) {
                self.found.warnings.push(format!(
                    "{} is used, but {} is newer; remove the module to have it built",
                    module.display(),
                    source.display()
                ));
            }
        }
    }

    /// Beside other sources, Go files without a module are taken for somebody's scripts.
    fn add_go_packages(&mut self) {
        let is_alone = self.found.units.is_empty() && !self.found.has_modules;
        let real = self.folder.canonicalize().unwrap_or_default();
        for package in go::packages(self.folder, self.files) {
            let source = real.join(&package.source);
            if is_alone || source.ancestors().any(|above| above.join(GO_MANIFEST).is_file()) {
                self.consider(Unit::Go(package));
            }
        }
    }

    /// A project with benchmarks also has tools, which nobody wants run unless they have a result.
    fn leave_out_products(&mut self) {
        if !self.found.units.iter().any(Unit::has_usual_harness) {
            return;
        }
        let (folder, files) = (self.folder, self.files);
        let is_unwanted = |unit: &mut Unit| {
            let stem = unit.home_and_file().0.with_extension("");
            let is_expectation = |file: &PathBuf| {
                let own = file.with_extension("");
                has_extension(file, &["result", "expected"])
                    && (own == stem || own.with_extension("") == stem)
            };
            unit.is_product(folder) && !files.iter().any(is_expectation)
        };
        let unwanted: Vec<Unit> = self.found.units.extract_if(.., is_unwanted).collect();
        let folder_of =
            |unit: &Unit| self.shown(unit.home_and_file().1.parent().unwrap_or("".as_ref()));
        let folders: Vec<String> = unwanted.iter().map(folder_of).collect();
        if !folders.is_empty() {
            self.found.warnings.push(format!(
                "these folders have no benchmarks, and are left out: {}. To measure one as a \
                 program, give it alone as the PATH",
                text::some_of(&folders)
            ));
        }
    }

    fn finish(mut self) -> Result<Sources> {
        // Scripts measure what those sources are built into.
        if !self.left_out.is_empty() && !self.files.iter().any(|file| is_script(file)) {
            self.found.warnings.push(format!(
                "{} holds modules, so these sources are left out: {}. To measure one, give it as \
                 a PATH too",
                self.folder.display(),
                text::some_of(&self.left_out)
            ));
        }
        let mut homes = BTreeMap::new();
        for (home, file) in self.found.units.iter().map(Unit::home_and_file) {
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
