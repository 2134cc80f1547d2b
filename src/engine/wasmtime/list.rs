//! Has a module print the cases that it names at run time.

use super::imports::wasi_linker;
use std::io::Write;
use std::path::Path;
use wasmtime::{Caller, Config, Engine, Module, OptLevel, Result, Store};
use wasmtime_wasi::p1::WasiP1Ctx;
use wasmtime_wasi::{FsPerms, WasiCtxBuilder};

/// `project` is a folder that it may read besides the current one, and its name for that.
pub fn list_cases(path: &Path, project: Option<(&Path, &str)>) -> Result<()> {
    let mut config = Config::new();
    let engine =
        Engine::new(config.cranelift_opt_level(OptLevel::None).wasm_wide_arithmetic(true))?;
    let module = Module::from_binary(&engine, &std::fs::read(path)?)?;
    let (mut wasi, here) = (WasiCtxBuilder::new(), std::env::current_dir()?);
    wasi.inherit_stdout().inherit_env().allow_blocking_current_thread(true).arg("benchmarks");
    match project {
        // Go finds its working folder by an absolute name.
        Some((root, "/")) => {
            wasi.env("PWD", Path::new("/").join(here.strip_prefix(root)?).to_string_lossy())
        }
        _ => wasi.preopened_dir(".", ".", FsPerms::ReadOnly)?,
    };
    if let Some((host, guest)) = project {
        wasi.preopened_dir(host, guest, FsPerms::ReadOnly)?;
    }
    let mut store = Store::new(&engine, wasi.build_p1());
    let mut linker = wasi_linker(&engine, |wasi| wasi)?;
    // Without WASI, it has no other way to print.
    linker.func_wrap(
        "wasmbench",
        "fail",
        |mut caller: Caller<WasiP1Ctx>, at: u32, length: u32| {
            let memory = caller.get_export("memory").and_then(|export| export.into_memory());
            let line = memory
                .and_then(|memory| memory.data(&caller).get(at as usize..)?.get(..length as usize));
            Ok(std::io::stdout().write_all(&[b"\n", line.unwrap_or_default(), b"\n"].concat())?)
        },
    )?;
    linker.define_unknown_imports_as_default_values(&mut store, &module)?;
    let instance = linker.instantiate(&mut store, &module)?;
    let start = ["_initialize", "__wasm_call_ctors"]
        .into_iter()
        .find(|name| module.get_export(name).is_some());
    for name in start.into_iter().chain([crate::inspect::drive::LIST]) {
        instance.get_typed_func::<(), ()>(&mut store, name)?.call(&mut store, ())?;
    }
    Ok(())
}
