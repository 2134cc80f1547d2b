//! Builds the timer library for twins, and packs the built-in suite with freshly compiled twins.

use std::error::Error;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};
use zip::ZipWriter;
use zip::write::SimpleFileOptions;

#[allow(dead_code, reason = "only the list of imports is needed here")]
#[path = "src/inspect/host_calls.rs"]
mod host_calls;

type Result<T> = std::result::Result<T, Box<dyn Error>>;

const SUITE: &str = "bench-cases";
const SHIM: &str = "src/engine/native/shim.c";

fn main() -> Result<()> {
    println!("cargo::rerun-if-changed={SUITE}\ncargo::rerun-if-changed={SHIM}");
    let out = PathBuf::from(env::var("OUT_DIR")?);
    let is_apple = env::var("CARGO_CFG_TARGET_VENDOR")? == "apple";
    let name = if is_apple { "-Wl,-install_name,libengine.so" } else { "-Wl,-soname,libengine.so" };
    let imports = out.join("imports.c");
    fs::write(&imports, twins_imports())?;
    compile(
        &["-O2", "-shared", "-fPIC", name, SHIM, &imports.to_string_lossy()],
        &out.join("libengine.so"),
    )?;

    let flags = fs::read_to_string(Path::new(SUITE).join("flags"))?;
    let stamp = format!("-DFLAGS=\"{}\"", flags.trim());
    let mut bundle = ZipWriter::new(fs::File::create(out.join("builtin.zip"))?);
    for path in suite_files()? {
        let mut add = |path: &Path, content: &Path| -> Result<()> {
            let name = Path::new("bench").join(path.strip_prefix(SUITE)?);
            bundle.start_file(name.to_string_lossy(), SimpleFileOptions::default())?;
            Ok(bundle.write_all(&fs::read(content)?)?)
        };
        if path.extension().is_none_or(|extension| extension != "c") {
            add(&path, &path)?;
            continue;
        }
        let source = path.to_string_lossy();
        let mut args: Vec<&str> = flags
            .split_whitespace()
            .chain([&stamp, &*source, "bench-cases/stamp.c", "-lm"])
            .collect();
        let mut twin = path.with_file_name("native").join(path.file_stem().unwrap_or_default());
        if !path.starts_with("bench-cases/wasi") {
            // Hidden symbols are called directly, as they would be in a program or a module.
            args.extend(["-shared", "-fPIC", "-fvisibility=hidden"]);
            twin.set_extension(if is_apple { "dylib" } else { "so" });
        }
        compile(&args, &out.join("twin"))?;
        add(&twin, &out.join("twin"))?;
    }
    bundle.finish()?;
    Ok(())
}

/// In C, a function for each import of wasmbench's that a twin may have too.
fn twins_imports() -> String {
    use host_calls::{HostCall, Slot};
    let mut text = "#include <stdint.h>\ntypedef uintptr_t At, Length;\ntypedef uint64_t Amount;\n\
        uint64_t (*wasmbench_tell)(unsigned, At, Length, Amount);\n"
        .to_owned();
    for (module, name, call, slots) in host_calls::IMPORTS {
        // `--span` calls a second name, since a program may have a `bench_start` of its own.
        let prefixes = match module {
            "bench" => vec!["bench", "wasmbench_span"],
            "wasmbench" if call != HostCall::Suspend => vec!["wasmbench"],
            _ => Vec::new(),
        };
        let params: Vec<String> =
            slots.iter().map(|slot| format!("{slot:?} the{slot:?}")).collect();
        let argument =
            |slot: Slot| if slots.contains(&slot) { format!("the{slot:?}") } else { "0".into() };
        let (params, arguments) =
            (params.join(", "), [Slot::At, Slot::Length, Slot::Amount].map(argument).join(", "));
        for prefix in prefixes {
            text += &format!(
                "uint64_t {prefix}_{name}({params}) {{ return wasmbench_tell({}, {arguments}); }}\n",
                call as u32
            );
        }
    }
    text
}

/// The files in the suite's folders, without the shared ones at its top, and without the Rust cases,
/// which need a wasm toolchain.
fn suite_files() -> Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for folder in fs::read_dir(SUITE)? {
        let folder = Some(folder?.path()).filter(|folder| !folder.ends_with("rust"));
        for entry in folder.into_iter().flat_map(fs::read_dir).flatten() {
            files.extend(Some(entry?.path()).filter(|path| path.is_file()));
        }
    }
    files.sort();
    Ok(files)
}

fn compile(args: &[&str], output: &Path) -> Result<()> {
    // clang built the modules, so it is the fair choice for their twins unless CC says otherwise.
    let may_choose = env::var_os("CC").is_none() && env::var("HOST")? == env::var("TARGET")?;
    let system = cc::Build::new().try_get_compiler()?;
    // A release names one that links for an older system.
    println!("cargo::rerun-if-env-changed=WASMBENCH_TWIN_CC");
    let compilers = match env::var_os("WASMBENCH_TWIN_CC") {
        Some(named) => vec![PathBuf::from(named)],
        None => {
            may_choose.then(|| "clang".into()).into_iter().chain([system.path().into()]).collect()
        }
    };
    let mut failure = String::new();
    for compiler in compilers {
        failure = match Command::new(compiler).args(args).arg("-o").arg(output).output() {
            Ok(result) if result.status.success() => return Ok(()),
            Ok(result) => String::from_utf8_lossy(&result.stderr).into_owned(),
            Err(error) => error.to_string(),
        };
    }
    Err(format!(
        "wasmbench needs a C compiler, and `{}` failed: {failure}",
        system.path().display()
    )
    .into())
}
