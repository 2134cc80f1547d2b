//! What an engine is given to get a case ready, and what it hands back.

use super::abilities::Abilities;
use super::input::{Input, Module};
use crate::inspect::driver::{self, Recipe};
use crate::inspect::host_calls::HostCall;
use crate::inspect::{Drive, Shape, Stub, imports};
use crate::suite::{Case, Workload};
use crate::value::Rule;
use crate::worker::protocol::{Driven, Setup, Wasm, WasmKind, WirePath};
use crate::{files, text};
use anyhow::{Context, Result, ensure};
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

pub struct Staging<'a> {
    pub case: &'a Case,
    pub workload: &'a Workload,
    /// The module, twin or script that is to run.
    pub input: &'a Input,
    /// By the name of the imports that each supplies.
    pub preloads: &'a [(String, Arc<Input>)],
    /// What every call's results are held to.
    pub rules: &'a [Rule],
    pub payloads: &'a [Vec<u8>],

    /// The variant's private folder, where no build can change a file.
    pub folder: &'a Path,
    /// For what outlives the variant.
    pub scratch: &'a Path,
}

pub struct Staged {
    pub setup: Setup,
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
    pub glue: Option<crate::inspect::script::Glue>,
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
    pub fn write(&self, name: &str, bytes: &[u8]) -> Result<WirePath> {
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

    pub(super) fn module(&self) -> Result<(Wasm, Contents), Refusal> {
        self.module_for(false)
    }

    /// Places the module with all that drives it.
    pub(super) fn module_for(
        &self,
        is_linked_statically: bool,
    ) -> Result<(Wasm, Contents), Refusal> {
        if !self.workload.code.is_sandboxed() {
            return Err(Refusal::Lacks("a script needs node, bun, chromium or firefox"));
        }
        let module = self.input.module()?;
        let stub = self
            .workload
            .inputs
            .stub
            .or(matches!(self.workload.drive, Drive::Load).then_some(Stub::Zero));
        let kind = match module.shape.is_component {
            true => WasmKind::Component { stub },
            false => WasmKind::Core(self.driven(module, stub, is_linked_statically).map_err(
                |cause| {
                    module.validate().map_or_else(Refusal::Invalid, |()| Refusal::Failed(cause))
                },
            )?),
        };
        let wasm = Wasm { module: self.link(&module.copy, "module.wasm")?, kind };
        let contents = Contents {
            module: Some(wasm.module.path()),
            size_bytes: Some(module.size_bytes),
            built_by: module.built_by.clone(),
            harness: module.harness.filter(|_| self.workload.drive.is_command()),
            wraps_exports: module.shape.wraps_exports && self.workload.drive.export().is_some(),
            ..Contents::default()
        };
        Ok((wasm, contents))
    }

    fn driven(
        &self,
        module: &Module,
        stub: Option<Stub>,
        is_linked_statically: bool,
    ) -> Result<Driven> {
        let preloads = self
            .preloads
            .iter()
            .map(|(name, input)| Ok((name.as_str(), self.preload(name, input, &module.shape)?)));
        let preloads = preloads.collect::<Result<Vec<_>>>()?;
        let generated = driver::generate(&Recipe {
            read_guest: &|| fs::read(&module.copy),
            guest: &module.shape,
            memory: module.memories.first().map(String::as_str),
            drive: &self.workload.drive,
            rules: self.rules,
            payloads: self.payloads,
            preloads: &preloads
                .iter()
                .map(|(name, module)| (*name, &module.shape))
                .collect::<Vec<_>>(),
            stub,
            shows_call: self.workload.times_instances,
            is_linked_statically,
        })?;
        let link = |(index, (_, module)): (usize, &(&str, &Module))| {
            self.link(&module.copy, format!("preload-{index}.wasm"))
        };
        Ok(Driven {
            supplier: generated
                .supplier
                .map(|binary| self.write("supplier.wasm", &binary))
                .transpose()?,
            preloads: preloads.iter().enumerate().map(link).collect::<Result<_>>()?,
            driver: self.write("driver.wasm", &generated.driver)?,
            texts: generated.texts,
            memories: module.memories.clone(),
        })
    }

    fn preload<'a>(&self, name: &str, input: &'a Input, guest: &Shape) -> Result<&'a Module> {
        let in_preload = || format!("in its preload {}", self.case.shown(&input.file));
        let module = input.module().with_context(in_preload)?;
        module.validate().map_err(anyhow::Error::msg).with_context(in_preload)?;
        let wanted = imports::from_the_user(guest).filter(|import| import.module == name);
        let missing = wanted
            .map(|import| import.name.clone())
            .filter(|name| !module.shape.functions.contains_key(name));
        let missing: Vec<String> = missing.collect();
        ensure!(
            missing.is_empty() || self.workload.inputs.stub.is_some(),
            "{}, nothing defines {}. Add that, or pass --stub-imports trap or zero",
            in_preload(),
            text::some_of(&missing)
        );
        Ok(module)
    }

    /// What a module and its driver can report.
    pub(super) fn reports(&self) -> Result<Vec<HostCall>> {
        let shape = &self.input.module()?.shape;
        let has_parts = imports::from_the_user(shape).next().is_some()
            || !self.preloads.is_empty()
            || self.workload.drive.passes_bytes()
            || self.workload.times_instances;
        Ok(self
            .case
            .uses
            .reports
            .iter()
            .copied()
            .chain(has_parts.then_some(HostCall::EnterPart))
            .collect())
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
        Ok(Staged { setup: Setup::Harness { command }, abilities, contents })
    }

    pub(super) fn require_a_call(&self) -> Result<(), Refusal> {
        match self.workload.drive {
            Drive::Load => Err(Refusal::Lacks("a program cannot be loaded without running it")),
            _ => Ok(()),
        }
    }
}
