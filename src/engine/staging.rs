//! What an engine is given to get a case ready, and what it hands back.

use super::abilities::Abilities;
use crate::inspect::{self, Drive, Shape, Stub, driver, rewrite, toolchain};
use crate::suite::Case;
use crate::value::Rule;
use crate::worker::protocol::{Code, Wasm, WirePath};
use anyhow::{Context, Result};
use std::borrow::Cow;
use std::fs;
use std::path::{Path, PathBuf};

pub struct Staging<'a> {
    pub case: &'a Case,
    pub drive: &'a Drive,
    /// The module, twin or script that is to run, and its contents.
    pub file: &'a Path,
    pub bytes: &'a [u8],
    /// What every call's results are held to.
    pub rules: &'a [Rule],
    /// The variant's private folder, where no build can change a file.
    pub folder: &'a Path,
}

pub struct Staged {
    pub code: Code,
    pub abilities: Abilities,
    pub contents: Contents,
}

/// What is known of the file that runs.
#[derive(Default)]
pub struct Contents {
    /// The private copy of the module.
    pub module: Option<PathBuf>,
    /// The native code, if the variant is a twin.
    pub twin: Option<PathBuf>,
    pub size_bytes: Option<u64>,
    pub built_by: Option<String>,
    /// The benchmarking framework whose whole harness a command holds.
    pub harness: Option<&'static str>,
}

pub enum Refusal {
    /// The module is not valid.
    Invalid(String),
    /// The engine lacks something that the case needs.
    Lacks(&'static str),
    Failed(anyhow::Error),
}

impl<E: Into<anyhow::Error>> From<E> for Refusal {
    fn from(error: E) -> Self {
        Self::Failed(error.into())
    }
}

impl Staging<'_> {
    pub(super) fn write(&self, name: &str, bytes: &[u8]) -> Result<WirePath> {
        let path = self.folder.join(name);
        fs::write(&path, bytes).context("cannot write to the temporary folder")?;
        Ok(WirePath::new(&path))
    }

    pub(super) fn binary(&self) -> Result<Cow<'_, [u8]>> {
        inspect::to_binary(self.file, self.bytes)
    }

    /// Writes the module, with its memories exported, and the driver that calls it in a loop.
    pub(super) fn module(&self, binary: &[u8]) -> Result<(Wasm, Contents)> {
        let shape = Shape::of(binary)?;
        let (rewritten, memories) = rewrite::export_memories(binary, &shape)?;
        let driver = match self.drive.export() {
            Some(export) => driver::generate(export, self.rules)?,
            None => None,
        };
        let only_loads = matches!(self.drive, Drive::Load);
        let wasm = Wasm {
            module: self.write("module.wasm", rewritten.as_deref().unwrap_or(binary))?,
            driver: driver.map(|driver| self.write("driver.wasm", &driver)).transpose()?,
            is_component: shape.is_component,
            memories,
            imported: shape.imports,
            stub: self.case.settings.stub_imports.or(only_loads.then_some(Stub::Zero)),
        };
        let contents = Contents {
            module: Some(wasm.module.path()),
            twin: None,
            size_bytes: Some(binary.len() as u64),
            built_by: toolchain::of_module(binary),
            harness: self.drive.is_command().then(|| toolchain::harness(binary)).flatten(),
        };
        Ok((wasm, contents))
    }

    /// A command that takes a count of iterations, and prints a line for each.
    pub(super) fn harness(
        &self,
        command: Vec<WirePath>,
        contents: Contents,
    ) -> Result<Staged, Refusal> {
        self.require_a_call()?;
        let abilities = Abilities {
            times_itself: true,
            sampling_obstacle: Some(
                "a harness does not show which part it times; build the twin as a library",
            ),
            ..Abilities::default()
        };
        Ok(Staged { code: Code::Harness { command }, abilities, contents })
    }

    pub(super) fn require_a_call(&self) -> Result<(), Refusal> {
        match self.drive {
            Drive::Load => Err(Refusal::Lacks("a program cannot be loaded without running it")),
            _ => Ok(()),
        }
    }
}
