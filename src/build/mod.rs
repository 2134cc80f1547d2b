//! From sources to modules and their twins.

mod c;
mod cargo;
mod compiler;
mod find;
mod first_script;
mod go;
mod guest_files;
mod javascript;
pub mod knobs;
mod language;
mod listed;
mod mirror;
mod options;
mod place;
pub mod preload;
pub mod remedies;
pub mod scaffold;
mod stamp;
pub mod tool;
pub mod wasm_opt;

pub use c::entries::is_c_or_cpp;
pub use find::{is_source, scripts_below};
pub use language::Sources;
pub use options::Options;

use crate::os::interrupt;
use crate::text;
use anyhow::{Context, Result, ensure};

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Mutex;
use std::time::Duration;

/// Beside a built file, with this added to its name, lie its compiler and flags.
pub const BUILT_BY_EXTENSION: &str = "built-by";

/// What became of one source file, Cargo target, Go package or JavaScript harness's file.
#[derive(Debug, Clone)]
pub struct Product {
    /// Where its module would lie among the sources, from their folder. Expectations lie there.
    pub home: PathBuf,
    /// Its source file or manifest.
    pub source: PathBuf,
    pub module: Result<PathBuf, Failure>,
    pub twin: Result<PathBuf, Failure>,
    /// The C and C++ files that went into it.
    pub linked: Vec<PathBuf>,
    /// The folder that its benchmarks may read, and the path that they know it by.
    pub readable: Option<(PathBuf, String)>,
    pub was_rebuilt: bool,
}

#[derive(Debug, Clone, thiserror::Error)]
#[error("{0}")]
pub enum Failure {
    /// It says what to install.
    MissingTool(String),
    /// It holds the compiler's own words.
    Failed(String),
    /// It is of a kind that cannot be measured, which is nobody's fault.
    Unsupported(String),
}

impl From<anyhow::Error> for Failure {
    fn from(error: anyhow::Error) -> Self {
        Self::Failed(format!("{error:#}"))
    }
}

impl From<std::io::Error> for Failure {
    fn from(error: std::io::Error) -> Self {
        Self::Failed(format!("cannot use the build folder: {error}. Name another with --build-dir"))
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Side {
    Wasm,
    Native,
}

pub struct Builder<'a> {
    pub options: &'a Options,
    /// It holds a folder for each source folder and set of options.
    pub build_folder: &'a Path,
    /// The variables that the cases of a module get, by its home.
    pub guest_variables: &'a (dyn Fn(&Path) -> BTreeMap<String, String> + Sync),
    /// Hears of a compiler's warnings, and of builds that take a while.
    pub announce: &'a (dyn Fn(&str) + Sync),
}

/// The folders of one build.
struct Site<'a> {
    builder: &'a Builder<'a>,
    sources: &'a Path,
    output: PathBuf,
    /// For what a compiler caches by itself, which all options can share.
    cache: PathBuf,
    /// The compilers' warnings so far, since both sides usually give the same.
    shown: Mutex<BTreeSet<String>>,
}

impl Builder<'_> {
    /// A source that does not compile fails alone, in its product.
    pub fn build(&self, sources: &Sources) -> Result<Vec<Product>> {
        let (site, _lock) = self.site(sources).with_context(|| {
            format!("cannot write to {}; name another --build-dir", self.build_folder.display())
        })?;
        let mut products = Vec::new();
        for unit in &sources.units {
            products.push(site.product(unit));
            ensure!(!interrupt::requested(), "interrupted");
        }
        // A library's file may hold a `main` for its own tests that is not compiled.
        let linked: Vec<PathBuf> =
            products.iter().flat_map(|product| product.linked.clone()).collect();
        products.retain(|own| !(c::lacks_entry(own) && linked.contains(&own.source)));
        let is_unused = |file: &&PathBuf| !linked.contains(&sources.folder.join(file));
        for file in sources
            .others
            .iter()
            .filter(is_unused)
            .filter(|_| products.iter().all(|own| own.module.is_ok()))
        {
            (self.announce)(&format!(
                "{} is left out: it shows no entry point, and no case includes a header of its \
                 name. If it is a case, give it as a PATH",
                file.display()
            ));
        }
        Ok(products)
    }

    fn site<'a>(&'a self, sources: &'a Sources) -> Result<(Site<'a>, File)> {
        let homes = sources.units.iter().map(|unit| &unit.home);
        let variables: BTreeSet<_> = homes.flat_map(|home| (self.guest_variables)(home)).collect();
        let sources = sources.folder.as_path();
        let name = sources.file_name().unwrap_or_default().to_string_lossy();
        let cache = self.build_folder.join(format!("{name}-{}", short_hash(&sources)));
        // Two runs with different flags must never measure each other's files.
        let output = cache.join(short_hash(&(self.options, variables, shaping_variables())));
        fs::create_dir_all(&output)?;
        let ignore = self.build_folder.join(".gitignore");
        if !ignore.exists() && self.build_folder.read_dir()?.count() == 1 {
            fs::write(ignore, "*\n")?;
        }
        let lock = File::create(cache.join("lock"))?;
        if lock.try_lock().is_err() {
            (self.announce)(&format!("waiting for another build of {}", sources.display()));
            while matches!(lock.try_lock(), Err(fs::TryLockError::WouldBlock)) {
                ensure!(!interrupt::requested(), "interrupted");
                std::thread::sleep(Duration::from_millis(50));
            }
        }
        Ok((Site { builder: self, sources, output, cache, shown: Mutex::default() }, lock))
    }
}

impl Site<'_> {
    fn show_warnings(&self, said: String) {
        if !said.is_empty() && self.shown.lock().is_ok_and(|mut shown| shown.insert(said.clone())) {
            (self.builder.announce)(&format!("the compiler says:\n{said}"));
        }
    }

    /// Tells the user of the `task` if it takes a while.
    fn run_announced(&self, command: &mut Command, task: &str) -> Result<tool::Ran> {
        let mut has_told = false;
        tool::run_watched(command, None, |elapsed| {
            if elapsed > Duration::from_secs(2) && !std::mem::replace(&mut has_told, true) {
                (self.builder.announce)(task);
            }
        })
    }

    /// Where one side of a product goes, in the layout of a suite.
    fn destination(&self, home: &Path, side: Side, is_library: bool) -> std::io::Result<PathBuf> {
        let mut path = self.output.join(home);
        if side == Side::Native {
            path = path.with_file_name("native").join(home.file_stem().unwrap_or_default());
            path.add_extension(if is_library { crate::os::LIBRARY_EXTENSION } else { "" });
        }
        fs::create_dir_all(path.parent().unwrap_or(&self.output))?;
        Ok(path)
    }
}

/// Those of our own environment that change what Cargo or Go makes.
fn shaping_variables() -> BTreeMap<std::ffi::OsString, std::ffi::OsString> {
    let shapes = |name: &str| {
        name.ends_with("RUSTFLAGS") || name.starts_with("CARGO_PROFILE_") || name == "GOFLAGS"
    };
    std::env::vars_os().filter(|(name, _)| name.to_str().is_some_and(shapes)).collect()
}

fn short_hash(value: &impl std::fmt::Debug) -> String {
    text::sha256(format!("{value:?}").as_bytes()).unwrap_or_default().chars().take(8).collect()
}
