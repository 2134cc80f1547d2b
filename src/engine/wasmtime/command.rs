//! This program as wasmtime's command line, so that it can be timed just as other runtimes are.

use super::compiler::{Artefact, Loader};
use super::imports;
use crate::worker::protocol::{Purpose, compiled_path};
use anyhow::Result;
use clap::Parser;
use std::fs;
use std::path::Path;
use wasmtime::component::Component;
use wasmtime::{Engine, Module, Store};
use wasmtime_wasi::p1::WasiP1Ctx;
use wasmtime_wasi::p2::bindings::sync::Command;
use wasmtime_wasi::{FsPerms, I32Exit, WasiCtxBuilder};

pub const COMMAND: &str = "__wasmtime";

#[derive(Parser)]
struct Words {
    #[arg(long, allow_hyphen_values = true)]
    flags: String,
    #[arg(long, num_args = 2, allow_hyphen_values = true)]
    dir: Vec<String>,
    #[arg(long, num_args = 2, allow_hyphen_values = true)]
    env: Vec<String>,
    /// The module, and then its arguments.
    #[arg(last = true, required = true)]
    args: Vec<String>,
}

/// Returns the guest's exit code.
pub fn be_command() -> Result<u8> {
    let Words { flags, dir, env, args } = Words::parse_from(std::env::args_os().skip(1));
    let mut wasi = WasiCtxBuilder::new();
    wasi.inherit_stdio().allow_blocking_current_thread(true).args(&args);
    for [name, value] in env.as_chunks().0 {
        wasi.env(name, value);
    }
    for [host, guest] in dir.as_chunks().0 {
        wasi.preopened_dir(host, guest, FsPerms::ReadWrite)?;
    }
    let (file, binary) = (Path::new(&args[0]), fs::read(&args[0])?);
    let is_component = wasmparser::Parser::is_component(&binary);
    let engine = &Loader::new(&flags, Purpose::Time, false, is_component)?.engine;
    let mut store = Store::new(engine, wasi.build_p1());
    super::world::never_interrupt(&mut store)?;
    let ending = if is_component {
        let mut linker = wasmtime::component::Linker::new(engine);
        wasmtime_wasi::p2::add_to_linker_sync(&mut linker)?;
        let component = compiled_once::<Component>(engine, file, &binary)?;
        let command = Command::instantiate(&mut store, &component, &linker)?;
        command.wasi_cli_run().call_run(&mut store).map(|result| u8::from(result.is_err()))
    } else {
        let module = compiled_once::<Module>(engine, file, &binary)?;
        let linker = imports::wasi_linker(engine, |wasi: &mut WasiP1Ctx| wasi)?;
        let instance = linker.instantiate(&mut store, &module)?;
        instance.get_typed_func::<(), ()>(&mut store, "_start")?.call(&mut store, ()).map(|()| 0)
    };
    Ok(ending.or_else(|error| error.downcast::<I32Exit>().map(|exit| exit.0 as u8))?)
}

fn compiled_once<A: Artefact>(engine: &Engine, file: &Path, binary: &[u8]) -> Result<A> {
    let kept = compiled_path(file, Purpose::Time);
    if !kept.exists() {
        fs::write(&kept, A::compile(engine, binary)?.serialise()?)?;
    }
    // SAFETY: only this function writes that file, in the variant's private folder.
    Ok(unsafe { A::restore(engine, &kept, false) }?)
}
