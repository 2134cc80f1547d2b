//! Links the objects of one side into a module or a twin.

use super::object::Object;
use super::{Build, Linked, is_cpp};
use crate::build::compiler::{Compiler, Family};
use crate::build::{Failure, Side, find, note_built_by, stamp};
use crate::inspect::Shape;
use crate::text;
use std::fs;
use std::path::{Path, PathBuf};
use wasmparser::{KnownCustom, Linking, Parser, Payload, SymbolFlags, SymbolInfo};

/// wasm-ld's own 64 KiB overflow silently into the data. This is what Rust gives its modules.
const STACK_BYTES: u32 = 1 << 20;
const ALLOCATORS: [&str; 6] =
    ["malloc", "calloc", "realloc", "aligned_alloc", "posix_memalign", "free"];
const NATIVE_ENTRY: &str = "int main(int, char **);\nint native_entry(int count, char **args) { \
                            return main(count, args); }\n";

/// What the objects add up to.
pub struct Kind {
    /// The functions that wasmbench will call. Without any, it is a command.
    exports: Vec<String>,
    /// It calls wasmbench, which an executable cannot.
    calls_host: bool,
    counts_allocations: bool,
}

impl Kind {
    /// From the objects for wasm.
    pub fn of(objects: &[Object]) -> Result<Self, Failure> {
        let mut kind = Self { exports: Vec::new(), calls_host: false, counts_allocations: false };
        for (index, object) in objects.iter().enumerate() {
            let bytes = fs::read(&object.path)?;
            kind.counts_allocations |= text::holds(&bytes, "__wrap_malloc");
            // With -flto it is not wasm yet, and the source has to tell.
            let code = || find::code_of(&object.source);
            kind.calls_host |= match Shape::of(&bytes) {
                Ok(shape) => shape.imports_from("wasmbench") || shape.imports_from("bench"),
                Err(_) => code()?.contains("wasmbench"),
            };
            if index == 0 {
                kind.exports = match public_functions(&bytes) {
                    Some(names) => names,
                    None => find::entry_points(&code()?).map(str::to_owned).collect(),
                };
            }
        }
        let has_main = kind.exports.iter().any(|name| name == "main" || name == "__main_argc_argv");
        kind.exports.retain(|name| name.starts_with("bench_") || name.starts_with("benchmark"));
        let is_case = |name: &String| name == "benchmarkRun" || name.starts_with("bench_");
        if has_main && !kind.exports.iter().any(is_case) {
            kind.exports.clear();
        } else if !kind.exports.iter().any(is_case)
            && !find::code_of(&objects[0].source)?.contains("WASMBENCH_")
        {
            return Err(Failure::Failed(format!(
                "{} defines no main, benchmarkRun or bench_* function. In C++, those two need \
                 `extern \"C\"`",
                objects[0].source.display()
            )));
        } else if kind.exports.is_empty() {
            kind.exports.push("benchmarkRun".into());
        }
        Ok(kind)
    }

    fn is_command(&self) -> bool {
        self.exports.is_empty()
    }

    fn wasm_flags(&self, family: Family) -> Vec<String> {
        let mut flags: Vec<String> = match family {
            Family::Emcc => {
                ["-O2", "-sSTANDALONE_WASM", "-sALLOW_MEMORY_GROWTH", "--profiling-funcs"]
                    .map(str::to_owned)
                    .into_iter()
                    .chain((!self.is_command()).then(|| "--no-entry".into()))
                    // It takes wasmbench's imports for mistakes.
                    .chain(self.calls_host.then(|| "-sWARN_ON_UNDEFINED_SYMBOLS=0".into()))
                    .collect()
            }
            Family::Zig => Vec::new(),
            _ => vec![format!("-Wl,--strip-debug,--stack-first,-z,stack-size={STACK_BYTES}")],
        };
        if !self.is_command() && family != Family::Emcc {
            flags.push("-mexec-model=reactor".into());
        }
        let export = if family == Family::Zig { "--export" } else { "--export-if-defined" };
        flags.extend(self.exports.iter().map(|name| format!("-Wl,{export}={name}")));
        flags
    }

    fn is_library(&self) -> bool {
        self.calls_host || !self.is_command()
    }

    fn native_flags(&self, has_cpp: bool) -> Vec<&'static str> {
        let mut flags = vec!["-lm"];
        if self.is_library() {
            let binding = if cfg!(target_vendor = "apple") {
                "-Wl,-undefined,dynamic_lookup"
            } else {
                "-Wl,-Bsymbolic"
            };
            flags.extend(["-shared", "-fPIC", binding]);
        }
        // Only then does `new` inside the library reach the wrapped `malloc`, as it does in wasm.
        flags.extend((has_cpp && self.counts_allocations).then_some("-static-libstdc++"));
        flags
    }
}

/// `None` if this is not a wasm object.
fn public_functions(object: &[u8]) -> Option<Vec<String>> {
    let mut names = Vec::new();
    for payload in Parser::new(0).parse_all(object) {
        let Payload::CustomSection(section) = payload.ok()? else { continue };
        let KnownCustom::Linking(linking) = section.as_known() else { continue };
        for subsection in linking.subsections() {
            let Linking::SymbolTable(symbols) = subsection.ok()? else { continue };
            for symbol in symbols {
                if let SymbolInfo::Func { flags, name: Some(name), .. } = symbol.ok()?
                    && !flags.intersects(SymbolFlags::UNDEFINED | SymbolFlags::BINDING_LOCAL)
                {
                    names.push(name.to_owned());
                }
            }
        }
    }
    Some(names)
}

impl Build<'_> {
    pub(super) fn link(
        &self,
        compiler: &Compiler,
        objects: &[Object],
        kind: &Kind,
        home: &Path,
    ) -> Linked {
        let (side, has_cpp) = (compiler.side, objects.iter().any(|object| is_cpp(&object.source)));
        let output = self.site.destination(home, side, kind.is_library())?;
        let extra_flags = self.site.builder.options.extra_flags(side)?;
        let mut inputs: Vec<PathBuf> = objects.iter().map(|object| object.path.clone()).collect();
        let mut command = compiler.command(has_cpp);
        command.args(&inputs).arg("-Wno-unused-command-line-argument");
        match side {
            Side::Wasm => command.args(kind.wasm_flags(compiler.family)),
            Side::Native => command.args(kind.native_flags(has_cpp)),
        };
        if side == Side::Native && kind.is_command() && kind.is_library() {
            let entry = self.work_folder()?.join("native_entry.c");
            fs::write(&entry, NATIVE_ENTRY)?;
            command.args(["-x", "c"]).arg(entry).args(["-x", "none"]);
        }
        let copiers = ["strdup", "strndup"].into_iter().filter(|_| side == Side::Native);
        let wrapped = ALLOCATORS.into_iter().chain(copiers).filter(|_| kind.counts_allocations);
        command.args(wrapped.map(|name| format!("-Wl,--wrap={name}")));
        // Given -O when it links, clang runs wasm-opt wherever that happens to be installed. Zig
        // builds its C library at the level that it is given.
        let keeps_level = side == Side::Native
            || compiler.family != Family::Clang && compiler.family != Family::WasiSdk;
        if compiler.family == Family::Zig {
            command.args(compiler.code_flags(has_cpp));
        }
        command.args(extra_flags.iter().filter(|flag| keeps_level || !flag.starts_with("-O")));
        command.arg("-o").arg(&output);
        // A library that a flag names counts as much as an object does.
        let folder = self.site.builder.options.folder.as_deref().unwrap_or(self.site.sources);
        inputs.extend(libraries(&extra_flags, folder));
        let (_, is_new) = stamp::refresh::<Failure>(&output, &format!("{command:?}"), || {
            self.run(&mut command, side)?;
            note_built_by(
                &output,
                &compiler.describe(),
                &[compiler.code_flags(has_cpp), extra_flags].concat(),
            )?;
            Ok(inputs)
        })?;
        Ok((output, is_new))
    }
}

fn libraries(flags: &[String], folder: &Path) -> Vec<PathBuf> {
    let values = |option: &'static str| {
        let joined = flags.iter().filter_map(move |flag| flag.strip_prefix(option));
        joined.chain(flags.windows(2).filter(move |pair| pair[0] == option).map(|pair| &*pair[1]))
    };
    let searched =
        values("-L").flat_map(|path| values("-l").map(move |name| format!("{path}/lib{name}.a")));
    let named = flags.iter().cloned().chain(searched);
    named.map(|file| folder.join(file)).filter(|file| file.is_file()).collect()
}
