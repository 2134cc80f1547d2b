//! Compiles one file for one side.

use super::{Build, entries, is_cpp, is_header, values_of};
use crate::build::compiler::{Compiler, Family};
use crate::build::{Failure, Side, short_hash, stamp};
use object::{Object as _, ObjectSymbol};
use std::collections::BTreeSet;
use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use wasmparser::{KnownCustom, Linking, Parser, Payload, SymbolFlags, SymbolInfo};

/// They change which headers are found.
const VARIABLES: [&str; 4] = ["CPATH", "C_INCLUDE_PATH", "CPLUS_INCLUDE_PATH", "EMCC_CFLAGS"];

pub struct Object {
    pub source: PathBuf,
    pub path: PathBuf,
    /// With `--span`, the preprocessed text that was compiled.
    pub marked: PathBuf,
    /// The source, every header, and the compiler.
    pub inputs: Vec<PathBuf>,
    /// What its project links it with.
    pub libraries: Vec<String>,
}

impl Build<'_> {
    pub(super) fn compile(
        &self,
        compiler: &Compiler,
        source: &Path,
        project_flags: &[String],
    ) -> Result<Object, Failure> {
        let path =
            self.work_folder()?.join(short_hash(&(source, compiler.side, project_flags)) + ".o");
        let (options, is_cpp) = (self.site.builder.options, is_cpp(source));
        let rule = path.with_extension("d");
        let mut command = compiler.command(is_cpp);
        command.args(compiler.code_flags(is_cpp));
        // Before the user's folders, which may hold the real Google Benchmark.
        command.arg("-I").arg(self.work_folder()?.join(super::STAND_INS));
        for part in compiler.emulations() {
            command.arg(format!("-D_WASI_EMULATED_{}", part.to_uppercase().replace('-', "_")));
        }
        // A case may mix the two languages, and each refuses the other's standard.
        let mut extra_flags = [project_flags, &options.extra_flags(compiler.side)?].concat();
        extra_flags.retain(|flag| !flag.starts_with("-std=") || flag.contains("++") == is_cpp);
        command.args(&extra_flags);
        if compiler.side == Side::Native {
            // Calls within the twin stay direct, as they are within a module.
            command.args(["-fPIC", "-fno-semantic-interposition"]);
        }
        // With debug information, Emscripten leaves out some of its optimisations.
        let has_line_tables = options.has_line_tables && compiler.family != Family::Emcc;
        if has_line_tables {
            command.arg("-g");
        } else if compiler.family == Family::Zig {
            command.arg("-g0");
        }
        if compiler.family == Family::Zig || cfg!(target_vendor = "apple") {
            command.arg("-DWASMBENCH_LINKER_CANNOT_WRAP");
        }
        // With its own path in `__FILE__`, a module would differ from checkout to checkout.
        let mut relative = OsString::from(if has_line_tables {
            "-fmacro-prefix-map="
        } else {
            "-ffile-prefix-map="
        });
        relative.extend([self.site.sources.as_os_str(), "=.".as_ref()]);
        command.args([relative, "-Wno-unused-command-line-argument".into()]);
        command.arg("-isystem").arg(self.work_folder()?);
        let language = if is_cpp { "c++" } else { "c" };
        let marked = path.with_extension(if is_cpp { "ii" } else { "i" });
        let mut compile_marked = compiler.command(is_cpp);
        compile_marked.args(command.get_args().skip(compile_marked.get_args().len()));
        if compiler.family == Family::Zig {
            // It cannot set the processor for text that is already preprocessed.
            compile_marked.args(["-x", language]);
        }
        compile_marked.args(["-w", "-c"]).arg(&marked).arg("-o").arg(&path);
        let (step, output) = if options.span.is_some() { ("-E", &marked) } else { ("-c", &path) };
        command.args(["-MD", "-MT", "object", "-MF"]).arg(&rule);
        command.args(["-x", language, step]).arg(source).arg("-o").arg(output);
        let folder = options.folder.as_deref().unwrap_or(self.site.sources);
        let searched = values_of("-I", &extra_flags)
            .map(|path| folder.join(path))
            .chain(source.parent().map(Path::to_owned));
        let recipe =
            format!("{command:?} {:?} {:?}", VARIABLES.map(std::env::var_os), headers_in(searched));
        let (inputs, _) = stamp::refresh::<Failure>(&path, &recipe, || {
            self.run(&mut command, compiler.side)?;
            if let Some(span) = &options.span {
                fs::write(&marked, span.mark(&fs::read(&marked)?, compiler.side, is_cpp))?;
                self.run(&mut compile_marked, compiler.side)?;
            }
            let files = prerequisites(&String::from_utf8_lossy(&fs::read(&rule)?));
            let named = files.into_iter().map(|file| folder.join(file));
            // By its own name, a link shows that it was pointed elsewhere; resolved, a file has one name.
            let inputs = named.flat_map(|file| {
                [file.canonicalize().ok().filter(|real| *real != file), Some(file)]
            });
            Ok(inputs.flatten().chain([compiler.program(is_cpp).to_owned()]).collect())
        })?;
        Ok(Object { source: source.to_owned(), path, marked, inputs, libraries: Vec::new() })
    }
}

/// A new header can hide one that was found further on, with no change to any file that was read.
fn headers_in(folders: impl Iterator<Item = PathBuf>) -> BTreeSet<PathBuf> {
    let entries = folders.flat_map(|folder| folder.read_dir().into_iter().flatten().flatten());
    entries.map(|entry| entry.path()).filter(|path| is_header(path)).collect()
}

impl Object {
    /// The functions and data that no other object may define too. `None` with -flto, where it is
    /// not machine code yet.
    pub fn public_symbols(&self) -> Option<BTreeSet<String>> {
        let bytes = fs::read(&self.path).ok()?;
        if let Ok(file) = object::File::parse(&*bytes) {
            let public = file
                .symbols()
                .filter(|own| own.is_global() && own.is_definition() && !own.is_weak());
            return public.map(|symbol| Some(symbol.name().ok()?.to_owned())).collect();
        }
        let mut names = BTreeSet::new();
        let is_public = |flags: SymbolFlags| {
            !flags.intersects(
                SymbolFlags::UNDEFINED | SymbolFlags::BINDING_LOCAL | SymbolFlags::BINDING_WEAK,
            )
        };
        for payload in Parser::new(0).parse_all(&bytes) {
            let Payload::CustomSection(section) = payload.ok()? else { continue };
            let KnownCustom::Linking(linking) = section.as_known() else { continue };
            for subsection in linking.subsections() {
                let Linking::SymbolTable(symbols) = subsection.ok()? else { continue };
                for symbol in symbols {
                    if let SymbolInfo::Func { flags, name: Some(name), .. }
                    | SymbolInfo::Data { flags, name, .. } = symbol.ok()?
                        && is_public(flags)
                    {
                        names.insert(name.to_owned());
                    }
                }
            }
        }
        Some(names)
    }

    /// Its `main`, and the functions that wasmbench would call.
    pub fn entry_points(&self) -> Vec<String> {
        let from_source = || {
            entries::entry_points(&entries::code_of(&self.source).unwrap_or_default())
                .map(str::to_owned)
                .collect()
        };
        let names = self.public_symbols().unwrap_or_else(from_source).into_iter();
        let names = names.map(|name| if name == "__main_argc_argv" { "main".into() } else { name });
        names
            .filter(|name| entries::is_entry(name) || entries::HOOKS.contains(&name.as_str()))
            .collect()
    }
}

/// The files after the colon of a rule in make's syntax.
fn prerequisites(rule: &str) -> Vec<String> {
    const SPACE: &str = "\0";
    let list = rule.split_once(": ").map_or("", |(_, list)| list);
    let list =
        list.replace("\\\n", " ").replace("\\ ", SPACE).replace("\\#", "#").replace("$$", "$");
    list.split_ascii_whitespace().map(|file| file.replace(SPACE, " ")).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    proptest! {
        #![proptest_config(crate::seeded_cases())]

        #[test]
        fn a_rule_gives_back_its_files(files in prop::collection::vec("[a-zé/.:#$ ]{1,12}", 1..5)) {
            let escape = |file: &String| file.replace(' ', "\\ ").replace('#', "\\#").replace('$', "$$");
            let rule = files.iter().map(escape).collect::<Vec<_>>().join(" \\\n  ");
            prop_assert_eq!(prerequisites(&format!("object: {rule}\n")), files);
        }
    }
}
