//! Links the objects of one side into a module or a twin.

use super::object::Object;
use super::{Build, Span, entries, is_cpp, values_of};
use crate::build::compiler::{Compiler, Family};
use crate::build::language::Compiled;
use crate::build::mirror::write_if_changed;
use crate::build::{Failure, Side, short_hash, stamp};
use crate::inspect::Shape;
use crate::inspect::drive::{FIND, LIST, LISTED};
use crate::text;
use std::fs;
use std::path::{Path, PathBuf};

/// wasm-ld's own 64 KiB overflow silently into the data. This is what Rust gives its modules.
const STACK_BYTES: u32 = 1 << 20;
const ALLOCATORS: [&str; 6] =
    ["malloc", "calloc", "realloc", "aligned_alloc", "posix_memalign", "free"];
pub const NO_ENTRY: &str = "it defines no main, benchmarkRun or bench_* function. In C++, the \
                            last two need `extern \"C\"`";

/// What the objects add up to.
pub struct Kind {
    /// The functions that wasmbench will call. Without any, it is a command.
    exports: Vec<String>,
    /// It calls wasmbench, which an executable cannot.
    calls_host: bool,
    counts_allocations: bool,
    has_main: bool,
}

impl Kind {
    /// From the objects for wasm.
    pub fn of(objects: &[Object], span: Option<&Span>) -> Result<Self, Failure> {
        let mut kind = Self {
            exports: objects[0].entry_points(),
            calls_host: false,
            counts_allocations: false,
            has_main: false,
        };
        kind.exports.retain(|name| span.is_none_or(|span| !span.0.contains(name)));
        for object in objects {
            let bytes = fs::read(&object.path)?;
            kind.counts_allocations |= text::holds(&bytes, "__wrap_malloc");
            // With -flto it is not wasm yet, and the source has to tell.
            kind.calls_host |= match Shape::of(&bytes) {
                Ok(shape) => shape.imports_from("wasmbench") || shape.imports_from("bench"),
                Err(_) => entries::code_of(&object.source)?.contains("wasmbench"),
            };
        }
        kind.has_main = kind.exports.extract_if(.., |name| name == "main").count() > 0;
        let has_cases = kind.exports.iter().any(|name| entries::is_entry(name));
        let has_stand_in =
            objects[0].inputs.iter().any(|file| file.ends_with("benchmark/benchmark.h"));
        if has_stand_in {
            kind.has_main |=
                objects.iter().any(|object| object.entry_points().contains(&"main".into()));
            (kind.exports, kind.calls_host) = ([LISTED, FIND, LIST].map(Into::into).into(), true);
        } else if kind.has_main && !has_cases {
            if let Some(span) = span {
                require_span(span, objects)?;
                kind.calls_host = true;
            }
            kind.exports.clear();
        } else if !has_cases && kind.calls_host && objects[0].public_symbols().is_none() {
            // The header's macros export their functions by themselves.
            kind.exports.push("benchmarkRun".into());
        } else if !has_cases {
            return Err(Failure::Failed(NO_ENTRY.into()));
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
                    // The older name of STACK_SIZE, which every version knows.
                    .chain([format!("-sTOTAL_STACK={STACK_BYTES}")])
                    .chain((!self.is_command()).then(|| "--no-entry".into()))
                    // It takes wasmbench's imports for mistakes.
                    .chain(self.calls_host.then(|| "-sWARN_ON_UNDEFINED_SYMBOLS=0".into()))
                    .collect()
            }
            Family::Zig => Vec::new(),
            _ => vec![format!("-Wl,--stack-first,-z,stack-size={STACK_BYTES}")],
        };
        if !self.is_command() && family != Family::Emcc {
            flags.push("-mexec-model=reactor".into());
        }
        let export = if family == Family::Zig { "--export" } else { "--export-if-defined" };
        flags.extend(self.exports.iter().map(|name| format!("-Wl,{export}={name}")));
        flags
    }

    /// The name by which `main` is called, where it is not the program's own entry.
    fn main_alias(&self, side: Side) -> Option<&str> {
        match self.exports.iter().any(|name| name == LISTED) {
            true => self.has_main.then_some("wasmbench_main"),
            false => (side == Side::Native && self.is_command() && self.is_library())
                .then_some("native_entry"),
        }
    }

    pub fn is_library(&self) -> bool {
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

impl Build<'_> {
    pub(super) fn link(
        &self,
        compiler: &Compiler,
        objects: &[Object],
        kind: &Kind,
        home: &Path,
    ) -> Result<Compiled, Failure> {
        let (side, has_cpp) = (compiler.side, objects.iter().any(|object| is_cpp(&object.source)));
        let work = self.work_folder()?.join(short_hash(&(home, side)));
        fs::create_dir_all(&work)?;
        let name = home.file_name().filter(|_| side == Side::Wasm);
        let (output, description) =
            (work.join(name.unwrap_or("twin".as_ref())), work.join("compiler"));
        let extra_flags = self.site.builder.options.extra_flags(side)?;
        let mut inputs: Vec<PathBuf> = objects.iter().map(|object| object.path.clone()).collect();
        let mut command = compiler.command(has_cpp);
        command.args(&inputs).args(&objects[0].libraries).arg("-Wno-unused-command-line-argument");
        match side {
            Side::Wasm => command.args(kind.wasm_flags(compiler.family)),
            Side::Native => command.args(kind.native_flags(has_cpp)),
        };
        let is_linked_by_clang = matches!(compiler.family, Family::Clang | Family::WasiSdk);
        let strips =
            side == Side::Wasm && is_linked_by_clang && !self.site.builder.options.has_line_tables;
        command.args(strips.then_some("-Wl,--strip-debug"));
        command.args(compiler.emulations().iter().map(|part| format!("-lwasi-emulated-{part}")));
        if let Some(alias) = kind.main_alias(side) {
            let entry = work.join("entry.c");
            let call =
                format!("int {alias}(int count, char **args) {{ return main(count, args); }}");
            write_if_changed(&entry, &format!("int main(int, char **);\n{call}\n"))?;
            command.args(["-x", "c"]).arg(entry).args(["-x", "none"]);
        }
        let copiers = ["strdup", "strndup"].into_iter().filter(|_| side == Side::Native);
        let wrapped = ALLOCATORS.into_iter().chain(copiers).filter(|_| kind.counts_allocations);
        command.args(wrapped.map(|name| format!("-Wl,--wrap={name}")));
        // Given -O when it links, clang runs wasm-opt wherever that happens to be installed. Zig
        // builds its C library at the level that it is given.
        let keeps_level = side == Side::Native || !is_linked_by_clang;
        if compiler.family == Family::Zig {
            command.args(compiler.code_flags(has_cpp));
        }
        command.args(extra_flags.iter().filter(|flag| keeps_level || !flag.starts_with("-O")));
        command.arg("-o").arg(&output);
        // A library that a flag names counts as much as an object does.
        let folder = self.site.builder.options.folder.as_deref().unwrap_or(self.site.sources);
        inputs.extend(libraries(&extra_flags, folder));
        stamp::refresh::<Failure>(
            &output,
            &format!("{command:?} {:?}", kind.main_alias(side)),
            || {
                self.run(&mut command, side)?;
                fs::write(&description, compiler.describe())?;
                Ok(inputs)
            },
        )?;
        let flags = [compiler.code_flags(has_cpp), extra_flags].concat();
        Ok(Compiled { file: output, compiler: Some(fs::read_to_string(description)?), flags })
    }
}

fn require_span(span: &Span, objects: &[Object]) -> Result<(), Failure> {
    let texts = objects.iter().map(|own| fs::read(&own.marked)).collect::<Result<Vec<_>, _>>()?;
    span.missing_from(&texts).map_or(Ok(()), |name| {
        Err(Failure::Failed(format!(
            "none of its files defines `{name}`, which the span names. Check the name, and the -D \
             flags that turn its timer on; --source adds a file"
        )))
    })
}

fn libraries(flags: &[String], folder: &Path) -> Vec<PathBuf> {
    let values = |option| values_of(option, flags);
    let searched =
        values("-L").flat_map(|path| values("-l").map(move |name| format!("{path}/lib{name}.a")));
    let named = flags.iter().cloned().chain(searched);
    named.map(|file| folder.join(file)).filter(|file| file.is_file()).collect()
}
