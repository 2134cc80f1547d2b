//! A module, twin or script as it was when it was read, with all that its cases can share.

use crate::build;
use crate::files::{self, Stamp};
use crate::inspect::{self, Shape, rewrite, toolchain};
use crate::text;
use anyhow::{Context, Result, anyhow};
use std::fs::{self, Permissions};
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use tempfile::TempPath;

pub struct Input {
    pub file: PathBuf,
    pub stamp: Stamp,
    pub bytes: Vec<u8>,
    pub sha256: String,
    scratch: PathBuf,
    module: OnceLock<Result<Module, String>>,
    copy: OnceLock<Result<TempPath, String>>,
}

/// An input that is WebAssembly.
pub(super) struct Module {
    /// Its binary form, with its memories exported.
    pub copy: TempPath,
    pub shape: Shape,
    pub memories: Vec<String>,
    pub size_bytes: u64,
    pub built_by: Option<String>,
    pub harness: Option<&'static str>,
    validity: OnceLock<Result<(), String>>,
}

impl Input {
    /// Its copies go into `scratch`.
    pub fn read(file: &Path, scratch: &Path) -> Result<Self> {
        let (stamp, bytes) = (Stamp::of(file)?, files::read_file(file)?);
        Ok(Self {
            file: file.to_owned(),
            stamp,
            sha256: text::sha256(&bytes[..])?,
            bytes,
            scratch: scratch.to_owned(),
            module: OnceLock::new(),
            copy: OnceLock::new(),
        })
    }

    pub(super) fn module(&self) -> Result<&Module> {
        once(&self.module, || {
            let binary = match files::has_extension(&self.file, &["c"]) {
                true => build::preload::from_c(&self.file, &self.scratch)
                    .map_err(|cause| anyhow!("{cause}"))?
                    .into(),
                false => inspect::to_binary(&self.file, &self.bytes)?,
            };
            let shape = Shape::of(&binary)?;
            let (rewritten, memories) = rewrite::expose(&binary, &shape)?;
            Ok(Module {
                copy: self.write(rewritten.as_deref().unwrap_or(&binary))?,
                shape,
                memories,
                size_bytes: binary.len() as u64,
                built_by: toolchain::of_module(&binary),
                harness: toolchain::harness(&binary),
                validity: OnceLock::new(),
            })
        })
    }

    /// A copy that may be run.
    pub(super) fn copy(&self) -> Result<&Path> {
        Ok(once(&self.copy, || self.write(&self.bytes))?)
    }

    fn write(&self, bytes: &[u8]) -> Result<TempPath> {
        let write = || -> std::io::Result<TempPath> {
            let mut builder = tempfile::Builder::new();
            let mut file =
                builder.permissions(Permissions::from_mode(0o700)).tempfile_in(&self.scratch)?;
            file.write_all(bytes)?;
            Ok(file.into_temp_path())
        };
        write().context("cannot write to the temporary folder")
    }
}

impl Module {
    pub fn validate(&self) -> Result<(), String> {
        let validate = || inspect::validate(&fs::read(&self.copy).map_err(|own| own.to_string())?);
        self.validity.get_or_init(validate).clone()
    }
}

fn once<T>(cell: &OnceLock<Result<T, String>>, make: impl FnOnce() -> Result<T>) -> Result<&T> {
    let made = cell.get_or_init(|| make().map_err(|error| format!("{error:#}")));
    made.as_ref().map_err(|cause| anyhow!("{cause}"))
}
