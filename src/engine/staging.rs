//! What an engine is given to get a case ready, and what it hands back.

use super::abilities::Abilities;
use super::input::Input;
use crate::files;
use crate::inspect::{Drive, Stub, driver};
use crate::suite::Case;
use crate::value::Rule;
use crate::worker::protocol::{Code, Wasm, WirePath};
use anyhow::{Context, Result};
use std::fs;
use std::path::{Path, PathBuf};

pub struct Staging<'a> {
    pub case: &'a Case,
    pub drive: &'a Drive,
    /// The module, twin or script that is to run.
    pub input: &'a Input,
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
    /// The linker has each call run the module's constructors or destructors.
    pub wraps_exports: bool,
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

    /// Gives the variant its own name for a copy that it shares with others.
    pub(super) fn link(&self, copy: &Path, name: impl AsRef<Path>) -> Result<WirePath> {
        let path = self.folder.join(name);
        files::link(copy, &path).context("cannot write to the temporary folder")?;
        Ok(WirePath::new(&path))
    }

    /// Places the module, and writes the driver that calls it in a loop.
    pub(super) fn module(&self) -> Result<(Wasm, Contents)> {
        let module = self.input.module()?;
        let driver = match self.drive.export() {
            Some(export) => driver::generate(export, self.rules)?,
            None => None,
        };
        let only_loads = matches!(self.drive, Drive::Load);
        let wasm = Wasm {
            module: self.link(&module.copy, "module.wasm")?,
            driver: driver.map(|driver| self.write("driver.wasm", &driver)).transpose()?,
            is_component: module.shape.is_component,
            memories: module.memories.clone(),
            imported: module.shape.imports.clone(),
            stub: self.case.settings.stub_imports.or(only_loads.then_some(Stub::Zero)),
        };
        let contents = Contents {
            module: Some(wasm.module.path()),
            twin: None,
            size_bytes: Some(module.size_bytes),
            built_by: module.built_by.clone(),
            harness: module.harness.filter(|_| self.drive.is_command()),
            wraps_exports: module.shape.wraps_exports && self.drive.export().is_some(),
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
