//! Which sources under a path are cases.

use super::cargo::{self, CARGO_MANIFEST};
use crate::files;
use crate::files::{has_extension, is_ignored, is_module};
use anyhow::{Context, Result, bail, ensure};
use regex::Regex;
use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use walkdir::WalkDir;

pub const CPP_EXTENSIONS: [&str; 4] = ["cpp", "cc", "cxx", "c++"];
pub const HOOKS: [&str; 4] =
    ["benchmarkSetupOnce", "benchmarkSetupEach", "benchmarkTeardownEach", "wasmbench_setup"];

pub enum Unit {
    /// A C or C++ file with an entry point, from the sources' folder.
    C(PathBuf),
    Cargo(cargo::Target),
}

pub struct Sources {
    pub folder: PathBuf,
    pub(super) units: Vec<Unit>,
    /// The folder also holds modules that were built by other means.
    pub has_modules: bool,
    /// C and C++ files beside the cases that show no entry point.
    pub(super) others: Vec<PathBuf>,
}

impl Unit {
    /// Where its module would lie, and its own file.
    fn home_and_file(&self) -> (PathBuf, &Path) {
        match self {
            Self::C(file) => (file.with_extension("wasm"), file),
            Self::Cargo(target) => (target.home.clone(), &target.manifest),
        }
    }
}

pub fn is_c_or_cpp(path: &Path) -> bool {
    has_extension(path, &["c"]) || has_extension(path, &CPP_EXTENSIONS)
}

/// Whether a file is one that a build starts from.
pub fn is_source(path: &Path) -> bool {
    is_c_or_cpp(path) || path.ends_with(CARGO_MANIFEST)
}

impl Sources {
    /// `None` if the path means nothing to build.
    ///
    /// A folder that holds modules has its own way of making them, so unless `takes_all`, only the
    /// sources there that use our guest libraries and have no module are ours to build.
    pub fn find(path: &Path, takes_all: bool, warn: &dyn Fn(&str)) -> Result<Option<Self>> {
        let (folder, files) = if path.is_dir() {
            (path, files_below(path))
        } else if path.is_file() && is_source(path) {
            (
                path.parent().unwrap_or(path),
                path.file_name().into_iter().map(PathBuf::from).collect(),
            )
        } else {
            return Ok(None);
        };
        let has_modules = files.iter().any(|file| is_module(file));
        let takes_all = takes_all || !has_modules;
        let module_stems: HashSet<PathBuf> = files
            .iter()
            .filter(|file| is_module(file))
            .map(|file| file.with_extension(""))
            .collect();
        let has_module = |file: &Path| module_stems.contains(&file.with_extension(""));
        let packages: Vec<&Path> = files
            .iter()
            .filter(|file| file.ends_with(CARGO_MANIFEST))
            .filter_map(|f| f.parent())
            .collect();
        let (mut units, mut others, mut left_out) = (Vec::new(), Vec::new(), Vec::new());
        let stems: HashSet<_> = module_stems.iter().filter_map(|own| own.file_name()).collect();
        let has_namesake = |file: &Path| file.file_stem().is_some_and(|stem| stems.contains(stem));
        for file in files.iter().filter(|file| is_source(file)) {
            if file.ends_with(CARGO_MANIFEST) {
                // Somebody else's broken manifest must not keep the modules beside it from running.
                let targets =
                    cargo::targets(folder, file, warn).or_else(|error| match takes_all {
                        true => Err(error),
                        false => Ok(Vec::new()),
                    })?;
                let ours =
                    |own: &cargo::Target| takes_all || own.uses_guest && !has_module(&own.home);
                if targets.iter().any(|own| !ours(own) && !has_namesake(&own.home)) {
                    left_out.push(folder.join(file).display().to_string());
                }
                units.extend(targets.into_iter().filter(ours).map(Unit::Cargo));
            } else if let Ok(code) = code_of(&folder.join(file)) {
                // C files in a Cargo package are that package's business.
                let is_free =
                    takes_all && !packages.iter().any(|package| file.starts_with(package));
                let is_ours =
                    is_free || code.contains("wasmbench.h") && (takes_all || !has_module(file));
                let [source, module] =
                    [file.clone(), file.with_extension("wasm")].map(|file| folder.join(file));
                let modified = |path: &Path| path.metadata().and_then(|own| own.modified()).ok();
                if path.is_file() || is_ours && has_entry(&code) {
                    units.push(Unit::C(file.clone()));
                } else if is_ours {
                    others.push(file.clone());
                } else if !takes_all && !has_namesake(file) && has_entry(&code) {
                    left_out.push(source.display().to_string());
                } else if code.contains("wasmbench.h") && modified(&source) > modified(&module) {
                    warn(&format!(
                        "{} is used, but {} is newer; remove the module to have it built",
                        module.display(),
                        source.display()
                    ));
                }
            }
        }
        if !left_out.is_empty() {
            warn(&format!(
                "{} holds modules, so these sources are left out: {}. To measure one, give it as \
                 a PATH too",
                folder.display(),
                crate::text::some_of(&left_out)
            ));
        }
        let mut homes = BTreeMap::new();
        for (home, file) in units.iter().map(Unit::home_and_file) {
            if let Some(other) = homes.insert(home.clone(), file) {
                let both = if other == file {
                    "two targets of".into()
                } else {
                    format!("{} and", folder.join(other).display())
                };
                bail!(
                    "{both} {} would both give {}; rename one",
                    folder.join(file).display(),
                    home.display()
                );
            }
        }
        others.retain(|other| homes.values().any(|file| file.parent() == other.parent()));
        ensure!(
            !units.is_empty() || path.is_dir(),
            "{} has nothing to measure. It needs a library that depends on wasmbench-guest, a \
             cdylib, or a [[bench]] with `harness = false`; `wasmbench init` can add the first",
            path.display()
        );
        let folder = Path::new(".").join(folder).canonicalize();
        let folder = folder.with_context(|| format!("cannot read {}", path.display()))?;
        Ok((!units.is_empty()).then_some(Self { folder, units, has_modules, others }))
    }
}

/// What cannot be read is reported when the suite is opened.
fn files_below(folder: &Path) -> Vec<PathBuf> {
    let walk = WalkDir::new(folder).follow_links(true).sort_by_file_name().into_iter();
    let entries = walk.filter_entry(|entry| entry.depth() == 0 || !is_ignored(entry.file_name()));
    let files = entries.flatten().filter(|entry| entry.file_type().is_file());
    files.filter_map(|entry| Some(entry.path().strip_prefix(folder).ok()?.to_owned())).collect()
}

/// A C file without its comments.
pub fn code_of(path: &Path) -> Result<String> {
    static TOKENS: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"("(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])')|//.*|/\*(?s:.*?)\*/"#)
            .expect("it is valid")
    });
    Ok(TOKENS.replace_all(&files::read_text(path)?, "$1 ").into_owned())
}

pub fn has_entry(code: &str) -> bool {
    let macros = ["WASMBENCH_CASE", "WASMBENCH_LOOP", "WASMBENCH_SIZES"];
    macros.iter().any(|name| code.contains(name)) || entry_points(code).any(is_entry)
}

pub fn is_entry(name: &str) -> bool {
    name == "main" || name == "benchmarkRun" || name.starts_with("bench_")
}

/// The functions that a file seems to define and that we would call. `EXPORT(name)(…)` counts.
pub fn entry_points(code: &str) -> impl Iterator<Item = &str> {
    static DEFINITION: LazyLock<Regex> = LazyLock::new(|| {
        let name = r"(main|benchmark(?:Run|Setup\w+|Teardown\w+)|bench_\w+)";
        let pattern =
            format!(r"(?-u)(\bstatic\b[\w\s*]*)?\b{name}\s*\)?\s*\([\w\s,*\[\]]*\)[\w\s>-]*\{{");
        Regex::new(&pattern).expect("it is valid")
    });
    let public = DEFINITION.captures_iter(code).filter(|found| found.get(1).is_none());
    public.filter_map(|found| Some(found.get(2)?.as_str()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_public_definition_is_an_entry_point() {
        let code = "int main(int c, char *v[]);\nstatic inline int bench_helper(void) { return 0; \
                    }\nint32_t EXPORT(benchmarkRun)(void) {\n if (bench_helper()) { return 1; } \
                    }\nextern \"C\" auto bench_sum(int n) -> int\n{ return domain(n); }";
        assert_eq!(entry_points(code).collect::<Vec<_>>(), ["benchmarkRun", "bench_sum"]);
    }
}
