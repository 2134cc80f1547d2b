//! Any runtime that has a command line and WASI.

mod component;
mod core_module;
mod definition;
mod last_words;
mod messages;
mod presets;
mod process;
mod program;
mod self_timing;
mod words;

pub use program::program;
pub use words::MODULE;

use super::abilities::{Abilities, Compilation, Renewal};
use super::interface::Engine;
use super::staging::{Refusal, Staged, Staging};
use crate::build::tool;
use crate::inspect::Drive;
use crate::record::Phase;
use crate::suite::EngineDefinition;
use crate::worker::protocol::{Driven, OnRuntime, Setup, WasmKind, WirePath};
use anyhow::{Result, anyhow};
use definition::Definition;
use self_timing::Harness;
use std::sync::{Arc, OnceLock};

const EMPTY_COMPONENT: &str = r#"(component
  (core module $module (func (export "run") (result i32) i32.const 0))
  (core instance $core (instantiate $module))
  (func $run (result (result)) (canon lift (core func $core "run")))
  (instance $command (export "run" (func $run)))
  (export "wasi:cli/run@0.2.0" (instance $command)))"#;

pub struct Runtime {
    name: String,
    text: String,
    definition: Definition,
    how_to_get: &'static str,
    version: OnceLock<Option<String>>,
}

pub fn presets() -> Result<Vec<Arc<dyn Engine>>> {
    presets::all()
        .map(|(name, own, how_to_get)| Runtime::with_advice(name, &own, how_to_get))
        .collect()
}

impl Runtime {
    pub fn defined(name: &str, own: &EngineDefinition) -> Result<Arc<dyn Engine>> {
        Self::with_advice(name, own, "install it, or correct the engine's definition")
    }

    pub fn this_program(name: &str, words: &[&str]) -> Option<Arc<dyn Engine>> {
        let program = crate::os::own_program().ok()?;
        let definition = EngineDefinition {
            text: shlex::try_join([program.to_str()?].iter().chain(words).copied()).ok()?,
            dir: Some("--dir {host} {guest}".into()),
            env: Some("--env {name} {value}".into()),
            ..EngineDefinition::default()
        };
        Self::defined(name, &definition).ok()
    }

    fn with_advice(
        name: &str,
        own: &EngineDefinition,
        how_to_get: &'static str,
    ) -> Result<Arc<dyn Engine>> {
        let (name, text) =
            (name.to_owned(), own.text.split_whitespace().collect::<Vec<_>>().join(" "));
        Ok(Arc::new(Self {
            name,
            text,
            definition: Definition::read(own)?,
            how_to_get,
            version: OnceLock::new(),
        }))
    }
}

/// The module as it is to run, and an empty one.
fn self_timed(
    staging: &Staging,
    module: &WirePath,
    driven: &Driven,
    mark: [u8; 8],
) -> Result<[Vec<u8>; 2], Refusal> {
    let guest = &staging.input.module()?.shape;
    let preloads = staging.preloads.iter().map(|(_, input)| Ok(&input.module()?.shape));
    if let Some(obstacle) = self_timing::obstacle(guest, &preloads.collect::<Result<Vec<_>>>()?) {
        return Err(Refusal::Lacks(obstacle));
    }
    let input = staging.workload.inputs.stdin.as_ref().and_then(|file| file.0.metadata().ok());
    let harness = Harness {
        guest,
        returns_bytes: staging.workload.drive.returns_bytes(),
        checks_returned: staging.workload.checks_returned(),
        input_bytes: input.map_or(0, |input| input.len()),
        mark,
    };
    Ok([harness.link(module, driven)?, harness.link_nothing()?])
}

impl Engine for Runtime {
    fn name(&self) -> &str {
        &self.name
    }

    fn version(&self) -> Option<String> {
        self.version.get_or_init(|| tool::version(&mut self.definition.version_command()?)).clone()
    }

    fn flags(&self) -> Option<&str> {
        Some(&self.text)
    }

    fn measures(&self) -> &'static str {
        "time, memory, first result"
    }

    fn lack(&self) -> Option<String> {
        let lack = || format!("`{}` was not found; {}", self.definition.program, self.how_to_get);
        self.definition.find_program().is_none().then(lack)
    }

    fn stage(&self, staging: &Staging) -> Result<Staged, Refusal> {
        let program = self
            .definition
            .find_program()
            .ok_or_else(|| anyhow!(self.lack().unwrap_or_default()))?;
        if staging.workload.times_instances {
            return Err(Refusal::Lacks(
                "a command line cannot make a fresh instance without a new process",
            ));
        }
        // A runtime's words do not tell what is invalid from what it merely lacks.
        let (wasm, contents) = staging.module_for(true)?;
        staging.input.module()?.validate().map_err(Refusal::Invalid)?;
        let mark = [(); 8].map(|()| rand::random_range(b'0'..=b'z'));
        let ([module, empty], driven) = match (wasm.kind, &staging.workload.drive) {
            (WasmKind::Core(driven), _) => {
                (self_timed(staging, &wasm.module, &driven, mark)?, Some(driven))
            }
            (_, Drive::Command { span: false }) => {
                ([std::fs::read(wasm.module.path())?, wat::parse_str(EMPTY_COMPONENT)?], None)
            }
            _ => {
                return Err(Refusal::Lacks(
                    "a runtime's command line runs a component only as a whole command",
                ));
            }
        };
        let is_component = driven.is_none();
        let code = OnRuntime {
            command_line: self.definition.command_line(&program),
            module: staging.write("case.wasm", &module)?,
            empty_module: staging.write("empty.wasm", &empty)?,
            mark: (!is_component).then_some(mark),
            texts: driven.map(|driven| driven.texts).unwrap_or_default(),
            opens_files: staging.case.uses.files,
        };
        let abilities = Abilities {
            renewal: Renewal::Process,
            lacks_cpu_clock: true,
            compilation: Compilation::OnLoad,
            compiles_in_parallel: true,
            is_sandboxed: true,
            is_command_line: true,
            phases: &[Phase::FirstResult],
            reports: staging.reports()?,
            memory_obstacle: is_component
                .then_some("a component's process ends before it can be sampled"),
            sampling_obstacle: Some(
                "another runtime's stack cannot be sampled; use its own profiler",
            ),
            ..Abilities::default()
        };
        Ok(Staged { setup: Setup::CommandLine(code), abilities, contents })
    }
}
