//! Builds a C or C++ file, with the files that implement its headers.

mod cmake;
pub mod entries;
mod link;
mod object;
mod span;

pub use span::Span;

use super::compiler::Compiler;
use super::language::{Built, Language, Role, Search, Unit};
use super::mirror::write_if_changed;
use super::{Failure, Product, Side, Site, stamp};
use crate::files::has_extension;
use entries::CPP_EXTENSIONS;
use link::Kind;
use object::Object;
use std::fs;
use std::path::{Path, PathBuf};

pub const HEADER: &str = include_str!("../embedded/wasmbench.h");
/// The folder of the headers that take the place of others.
const STAND_INS: &str = "stand-ins";

pub struct Source {
    /// The folder of the CMake project that it holds benchmarks for, from the sources' folder.
    cmake: Option<PathBuf>,
}

impl Language for Source {
    fn find(search: &mut Search) -> anyhow::Result<()> {
        let cargo_packages = search.folders_with(|file| file.ends_with("Cargo.toml"));
        let go_packages = search.folders_with(|file| has_extension(file, &["go"]));
        let cmake_folders = search.folders_with(|file| file.ends_with(cmake::LISTS));
        let copies_of_google: Vec<&Path> = (search.files.iter())
            .filter(|file| file.ends_with("include/benchmark/benchmark.h"))
            .filter_map(|file| file.ancestors().nth(3))
            .filter(|folder| *folder != Path::new(""))
            .collect();
        let has_go_module = search.files.iter().any(|file| file.ends_with("go.mod"));
        for file in search.files.iter().filter(|file| entries::is_c_or_cpp(file)) {
            let (home, code) = (
                file.with_extension("wasm"),
                entries::code_of(&search.folder.join(file)).unwrap_or_default(),
            );
            // C files in a package are that package's business.
            let is_in_package = file.ancestors().any(|above| cargo_packages.contains(above))
                || has_go_module
                    && file.parent().is_some_and(|folder| go_packages.contains(folder));
            let cmake = file.ancestors().filter(|above| cmake_folders.contains(above)).last();
            let cmake = cmake.filter(|_| entries::registers_benchmarks(&code)).map(Path::to_owned);
            let role = match entries::uses_guest_header(&code) {
                _ if copies_of_google.iter().any(|folder| file.starts_with(folder)) => continue,
                _ if cmake.is_some() => Role::Benchmarks,
                true => Role::Guest,
                false if is_in_package && search.takes_all => continue,
                false if entries::entry_points(&code).eq(["main"]) => Role::Program,
                false => Role::Exports,
            };
            let modified = |file: &Path| {
                search.folder.join(file).metadata().and_then(|metadata| metadata.modified()).ok()
            };
            if !search.takes_all
                && role == Role::Guest
                && search.has_module(file)
                && modified(file) > modified(&home)
            {
                let [module, source] = [&home, file].map(|file| search.shown(file));
                search.found.warnings.push(format!(
                    "{module} is used, but {source} is newer; remove the module to have it built"
                ));
            } else if search.is_named || entries::has_entry(&code) {
                search.consider(Unit {
                    home,
                    file: file.clone(),
                    role,
                    language: Box::new(Self { cmake }),
                });
            } else if search.takes_all || role == Role::Guest && !search.has_module(file) {
                search.found.others.push(file.clone());
            }
        }
        Ok(())
    }

    fn build(&self, site: &Site, unit: &Unit) -> Result<Built, Failure> {
        let build =
            |cmake| Build { site, cmake }.both_sides(&site.sources.join(&unit.file), &unit.home);
        let top = self.cmake.as_ref().filter(|_| site.builder.options.sources.is_empty());
        match top.map(|top| build(Some(site.sources.join(top)))) {
            // Its flags may be all that it needs.
            Some(built) => built.or_else(|failure| {
                let mut plain = build(None).map_err(|_| failure)?;
                // Against a side that has those flags, `compare` then warns.
                plain.module.flags.push("(without its CMake project)".into());
                Ok(plain)
            }),
            None => build(None),
        }
    }
}

struct Build<'a> {
    site: &'a Site<'a>,
    cmake: Option<PathBuf>,
}

impl Build<'_> {
    fn both_sides(&self, source: &Path, home: &Path) -> Result<Built, Failure> {
        let wasm = &self.compiler(is_cpp(source))?;
        let native = || {
            let compiler = wasm.native()?;
            Ok((self.objects(&compiler, source)?, compiler))
        };
        let (wasm_objects, native) = side_by_side(|| self.objects(wasm, source), native);
        let objects = wasm_objects?;
        let inputs = objects.iter().flat_map(|object| &object.inputs);
        let linked = inputs.filter(|file| entries::is_c_or_cpp(file)).cloned().collect();
        let kind = Kind::of(&objects, self.site.builder.options.span.as_ref())?;
        let (module, twin) = side_by_side(
            || self.link(wasm, &objects, &kind, home),
            || native.and_then(|(objects, native)| self.link(&native, &objects, &kind, home)),
        );
        Ok(Built { module: module?, twin, is_library: kind.is_library(), readable: None, linked })
    }

    /// The choice is kept, so that an unchanged build starts no compiler.
    fn compiler(&self, is_cpp: bool) -> Result<Compiler, Failure> {
        let candidates = Compiler::candidates(self.site.builder.options.compiler)?;
        let folder = self.work_folder()?;
        let choice = folder.join(if is_cpp { "choice-c++" } else { "choice-c" });
        stamp::refresh::<Failure>(&choice, &candidates, || {
            fs::write(&choice, Compiler::first_working(&candidates, is_cpp, &folder)?.to_string())?;
            Ok(candidates.iter().map(|compiler| compiler.program(false).to_owned()).collect())
        })?;
        write_if_changed(&folder.join("wasmbench.h"), HEADER)?;
        let stand_in = folder.join(STAND_INS).join("benchmark/benchmark.h");
        write_if_changed(&stand_in, include_str!("../embedded/cpp/benchmark.h"))?;
        let index = fs::read_to_string(&choice)?.parse().unwrap_or(0);
        candidates.into_iter().nth(index).ok_or(Failure::Failed("no compiler was chosen".into()))
    }

    fn work_folder(&self) -> std::io::Result<PathBuf> {
        let folder = self.site.output.join(".objects");
        fs::create_dir_all(&folder).map(|()| folder)
    }

    /// The file itself, those that the options name, and for each header that any of them includes,
    /// a source of the same name beside it.
    fn objects(&self, compiler: &Compiler, source: &Path) -> Result<Vec<Object>, Failure> {
        if let Some(top) = &self.cmake {
            return self
                .objects_of_target(compiler, cmake::parts(self.site, top, compiler, source)?);
        }
        let mut sources = vec![source.to_owned()];
        for extra in &self.site.builder.options.sources {
            let missing =
                |error| Failure::Failed(format!("cannot read {}: {error}", extra.display()));
            sources.push(extra.canonicalize().map_err(missing)?);
        }
        let (named, mut objects) = (sources.len(), Vec::<Object>::new());
        for index in 0.. {
            let Some(source) = sources.get(index).cloned() else { break };
            if sources[..index].contains(&source) {
                continue;
            }

            let is_included = objects.iter().any(|object| object.inputs.contains(&source));
            let object = match self.compile(compiler, &source, &[]) {
                Err(_) if index >= named && is_included => continue,
                object => object?,
            };
            if index < named || is_library(&object, is_included, &objects) {
                sources.extend(object.inputs.iter().filter_map(|header| implementation_of(header)));
                objects.push(object);
            }
        }
        Ok(objects)
    }

    fn objects_of_target(
        &self,
        compiler: &Compiler,
        (parts, libraries): (Vec<cmake::Part>, Vec<String>),
    ) -> Result<Vec<Object>, Failure> {
        let mut objects = Vec::new();
        for part in parts {
            match self.compile(compiler, &part.source, &part.flags) {
                Err(failure) if part.is_optional => self.site.show_warnings(format!(
                    "{} is left out, since {failure}",
                    part.source.display()
                )),
                object => objects.push(Object { libraries: libraries.clone(), ..object? }),
            }
        }
        Ok(objects)
    }

    /// Runs a compiler, and shows its warnings or returns its errors.
    fn run(&self, command: &mut std::process::Command, side: Side) -> Result<(), Failure> {
        let options = self.site.builder.options;
        let ran = super::tool::run(
            command.current_dir(options.folder.as_deref().unwrap_or(self.site.sources)),
        )?;
        if !ran.succeeded {
            let what = if side == Side::Wasm { "the module" } else { "the twin" };
            let is_unresolved =
                ["undefined symbol", "undefined reference"].map(|mark| ran.stderr.contains(mark));
            let hint = match is_unresolved.contains(&true) {
                true => "\nIf another file defines that, name it with --source FILE.",
                false => "",
            };
            return Err(Failure::Failed(format!("{what} does not build:\n{}{hint}", ran.stderr)));
        }
        self.site.show_warnings(ran.stderr);
        Ok(())
    }
}

fn is_cpp(source: &Path) -> bool {
    has_extension(source, &CPP_EXTENSIONS)
}

fn is_header(path: &Path) -> bool {
    has_extension(path, &["h", "hpp", "hh", "hxx"])
}

fn implementation_of(header: &Path) -> Option<PathBuf> {
    let extensions = ["c"].into_iter().chain(CPP_EXTENSIONS).filter(|_| is_header(header));
    extensions
        .map(|extension| header.with_extension(extension))
        .find_map(|source| source.canonicalize().ok())
}

/// False for another case, and for a file that the `others` include whole and not just in part.
fn is_library(object: &Object, is_included: bool, others: &[Object]) -> bool {
    let repeats = |other: &Object| match object.public_symbols().zip(other.public_symbols()) {
        Some((own, theirs)) => !own.is_disjoint(&theirs),
        None => true,
    };
    object.entry_points().is_empty() && !(is_included && others.iter().any(repeats))
}

pub fn lacks_entry(product: &Product) -> bool {
    matches!(&product.module, Err(Failure::Failed(cause)) if cause == link::NO_ENTRY)
}

/// What follows an option, as in `-Ipath` or `-I path`.
fn values_of<'a>(option: &'a str, flags: &'a [String]) -> impl Iterator<Item = &'a str> {
    let joined = flags
        .iter()
        .filter_map(move |flag| flag.strip_prefix(option))
        .filter(|value| !value.is_empty());
    joined.chain(flags.windows(2).filter(move |pair| pair[0] == option).map(|pair| &*pair[1]))
}

fn side_by_side<A, B: Send>(
    first: impl FnOnce() -> A,
    second: impl FnOnce() -> B + Send,
) -> (A, B) {
    std::thread::scope(|scope| {
        let second = scope.spawn(second);
        (first(), second.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
    })
}
