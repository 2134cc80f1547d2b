//! What an engine is given to get a case ready, and what it hands back.

use super::abilities::Abilities;
use super::input::Input;
use crate::inspect::{Drive, Shape, Stub, driver, imports};
use crate::suite::Case;
use crate::value::Rule;
use crate::worker::protocol::{Code, Wasm, WirePath};
use crate::{files, text};
use anyhow::{Context, Result, ensure};
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

pub struct Staging<'a> {
    pub case: &'a Case,
    pub drive: &'a Drive,
    /// The module, twin or script that is to run.
    pub input: &'a Input,
    /// By the name of the imports that each supplies.
    pub preloads: &'a [(String, Arc<Input>)],
    /// What every call's results are held to.
    pub rules: &'a [Rule],
    /// The variant's private folder, where no build can change a file.
    pub folder: &'a Path,
    /// For what outlives the variant.
    pub scratch: &'a Path,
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
    /// Of all that runs, where that is more than the one file.
    pub sha256: Option<String>,
    /// The user's modules that a script loads.
    pub loaded_in_place: Vec<PathBuf>,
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
    pub(super) fn module(&self) -> Result<(Wasm, Contents), Refusal> {
        if self.drive.is_script() {
            return Err(Refusal::Lacks("a script needs node, bun, chromium or firefox"));
        }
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
            preloads: self
                .preloads
                .iter()
                .enumerate()
                .map(|(index, own)| self.preload(index, own, &module.shape))
                .collect::<Result<_>>()?,
            stub: self.case.settings.stub_imports.or(only_loads.then_some(Stub::Zero)),
        };
        let contents = Contents {
            module: Some(wasm.module.path()),
            size_bytes: Some(module.size_bytes),
            built_by: module.built_by.clone(),
            harness: module.harness.filter(|_| self.drive.is_command()),
            wraps_exports: module.shape.wraps_exports && self.drive.export().is_some(),
            ..Contents::default()
        };
        Ok((wasm, contents))
    }

    fn preload(
        &self,
        index: usize,
        (name, input): &(String, Arc<Input>),
        guest: &Shape,
    ) -> Result<(String, WirePath)> {
        let in_preload = || format!("in its preload {}", self.case.shown(&input.file));
        let module = input.module().with_context(in_preload)?;
        module.validate().map_err(anyhow::Error::msg).with_context(in_preload)?;
        let imports = imports::from_the_user(guest).filter(|own| own.module == *name);
        let missing: Vec<String> = imports
            .map(|own| own.name.clone())
            .filter(|own| !module.shape.functions.contains_key(own))
            .collect();
        ensure!(
            missing.is_empty() || self.case.settings.stub_imports.is_some(),
            "{}, nothing defines {}. Add that, or pass --stub-imports trap or zero",
            in_preload(),
            text::some_of(&missing)
        );
        Ok((name.clone(), self.link(&module.copy, format!("preload-{index}.wasm"))?))
    }

    /// For an engine that has no host of ours.
    pub(super) fn require_no_host(&self) -> Result<(), Refusal> {
        if self.drive.passes_bytes() || !self.preloads.is_empty() {
            Err(Refusal::Lacks("only the embedded wasmtime passes bytes and takes preloads"))
        } else if self.case.settings.times_instances() {
            Err(Refusal::Lacks("only the embedded wasmtime times fresh instances"))
        } else {
            Ok(())
        }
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
