//! Binaryen's optimiser.

use super::tool;
use crate::{files, inspect, os};
use anyhow::{Context, Result, ensure};
use std::path::Path;
use std::process::Command;

/// Those of WebAssembly 2.0. It also heeds the features that a module declares.
pub const FEATURES: &str = "--enable-bulk-memory --enable-simd --enable-sign-ext --enable-multivalue \
                            --enable-nontrapping-float-to-int --enable-mutable-globals --enable-reference-types";

pub fn is_installed() -> bool {
    os::on_path("wasm-opt").is_some()
}

pub fn run(flags: &str, input: &Path, output: &Path) -> Result<()> {
    let program = os::on_path("wasm-opt").context("wasm-opt is not on PATH; install Binaryen")?;
    std::fs::write(output, inspect::to_binary(input, &files::read_file(input)?)?)?;
    let mut command = Command::new(program);
    command.args(FEATURES.split(' ')).args(shlex::split(flags).context("a quote is not closed")?);
    let ran = tool::run(command.arg(output).arg("-o").arg(output))?;
    ensure!(ran.succeeded, "wasm-opt failed:\n{}", ran.stderr);
    Ok(())
}
