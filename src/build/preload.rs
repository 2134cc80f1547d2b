//! Builds the C source of a preload.

use super::compiler::{Compiler, Family};
use super::{Failure, tool};
use std::path::Path;

/// Returns a module that exports every function which the source does not keep to itself.
pub fn from_c(source: &Path, scratch: &Path) -> Result<Vec<u8>, Failure> {
    let folder = tempfile::tempdir_in(scratch)?;
    let mut candidates = Compiler::candidates(None)?;
    // Emscripten has its own ways of exporting.
    candidates.retain(|own| own.family != Family::Emcc);
    let compiler = &candidates[Compiler::first_working(&candidates, false, folder.path())?];
    let (mut command, output) = (compiler.command(false), folder.path().join("preload.wasm"));
    command.args(compiler.code_flags(false)).args(["-mexec-model=reactor", "-fvisibility=default"]);
    command.arg("-Wl,--export-dynamic,--strip-debug").arg(source).arg("-o").arg(&output);
    match tool::run(&mut command)? {
        ran if ran.succeeded => Ok(std::fs::read(output)?),
        ran => Err(Failure::Failed(format!("it does not build:\n{}", ran.stderr))),
    }
}
