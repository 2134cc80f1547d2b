//! The embedded wasmtime, in any configuration.

mod collector;
pub mod command;
mod compiler;
mod component;
mod component_call;
mod component_link;
mod component_lookup;
mod core;
mod faults;
mod holder;
mod imports;
mod layout;
mod list;
mod phases;
mod program;
mod world;

pub use compiler::{check_flags, compile};
pub use list::list_cases;
pub use program::program;

use super::abilities::{Abilities, Compilation, Renewal, Valgrind};
use super::command_line::{MODULE, Runtime};
use super::interface::{Engine, Setting};
use super::staging::{Refusal, Staged, Staging};

use crate::record::Phase;

use crate::worker::protocol::{Compile, Purpose, Setup, WasmKind, WirePath};
use std::sync::Arc;

const ALIGNED_TO_CACHE_LINES: &str = "-C cranelift-log2-min-function-alignment=6";
const WITHOUT_AVX: &str = "-C cranelift-has-avx=false,cranelift-has-avx2=false,\
                           cranelift-has-fma=false,cranelift-has-avx-vnni=false";
const WITHOUT_AVX512: &str = "-C cranelift-has-avx512f=false,cranelift-has-avx512vl=false,\
                              cranelift-has-avx512dq=false,cranelift-has-avx512vbmi=false,\
                              cranelift-has-avx512bitalg=false,cranelift-has-avx512vnni=false";

/// The quick ones first, so that compiling gets the time that they leave.
const PHASES: [Phase; 7] = [
    Phase::Serialise,
    Phase::DeserialiseFile,
    Phase::Deserialise,
    Phase::Validate,
    Phase::Compile,
    Phase::Instantiate,
    Phase::FirstCall,
];

pub struct Wasmtime {
    name: String,
    /// In wasmtime's own syntax.
    flags: String,
}

impl Wasmtime {
    pub fn configured(name: &str, flags: &str) -> Arc<dyn Engine> {
        Arc::new(Self { name: name.to_owned(), flags: flags.trim().to_owned() })
    }

    fn with_flags(&self, name: &str, more: &str) -> Arc<dyn Engine> {
        Self::configured(name, &format!("{} {more}", self.flags))
    }

    fn interprets(&self) -> bool {
        self.flags.contains("pulley")
    }
}

impl Engine for Wasmtime {
    fn name(&self) -> &str {
        &self.name
    }

    fn flags(&self) -> Option<&str> {
        Some(self.flags.as_str()).filter(|flags| !flags.is_empty())
    }

    fn is_embedded(&self) -> bool {
        true
    }

    fn measures(&self) -> &'static str {
        if self.interprets() {
            "time, memory, phases, fuel"
        } else {
            "time, memory, phases, fuel, profile"
        }
    }

    fn stage(&self, staging: &Staging) -> Result<Staged, Refusal> {
        let (wasm, contents) = staging.module()?;
        // Winch leaves only its trampolines to Cranelift.
        let uses_cranelift = !self.flags.contains("winch");
        let abilities = Abilities {
            renewal: Renewal::Instance,
            compilation: Compilation::Ahead,
            compiles_in_parallel: self.flags.contains("parallel-compilation"),
            can_shift_code: uses_cranelift
                && !self.interprets()
                && matches!(wasm.kind, WasmKind::Core(_)),
            stack_bytes: compiler::stack_bytes(&self.flags),
            is_sandboxed: true,
            times_itself: false,
            runs_in_worker: true,
            can_exit_worker: false,
            unsupported_advice: self.flags.is_empty().then_some("Try `--define-engine 'all=-W all-proposals=y' --engine all`, or rebuild it without that feature"),
            counts_fuel: true,
            can_speed_up_clock: true,
            reports: staging.reports()?,
            allocation_cost_ns: Some(9.0),
            phases: &PHASES,
            times_compiler_passes: uses_cranelift,
            surveys_instances: true,
            sampling_obstacle: self
                .interprets()
                .then_some("an interpreter's stack shows no wasm functions"),
            valgrind: Valgrind::Worker,
            stack_advice: Some(
                "Recurse less, or define an engine with a larger `-W max-wasm-stack=BYTES`",
            ),
            ..Abilities::default()
        };
        let setup = Setup::Wasmtime { flags: self.flags.clone(), is_compiled: false, wasm };
        Ok(Staged { setup, abilities, contents })
    }

    fn compile_request(
        &self,
        modules: Vec<WirePath>,
        purpose: Purpose,
        aligns_functions: bool,
    ) -> Option<Compile> {
        let alignment = if aligns_functions { ALIGNED_TO_CACHE_LINES } else { "" };
        Some(Compile { flags: format!("{} {alignment}", self.flags), purpose, modules })
    }

    fn settings_to_try(&self) -> Vec<Setting> {
        let without_vectors = format!("{WITHOUT_AVX} {WITHOUT_AVX512}");
        let mut settings = vec![
            ("explicit bounds checks", "-O memory-reservation=0,memory-guard-size=0"),
            ("inlining", "-C inlining=y"),
            ("no optimisation", "-O opt-level=0"),
            ("fuel", "-W fuel=1"),
            ("epochs", "-W epoch-interruption=y"),
        ];
        if cfg!(target_arch = "x86_64") {
            settings.push(("no host vector extensions", &without_vectors));
        }
        let setting = |(name, flags): (&str, &str)| Setting {
            flags: flags.to_owned(),
            engine: self.with_flags(name, flags),
        };
        settings.into_iter().map(setting).collect()
    }

    fn as_command(&self) -> Option<Arc<dyn Engine>> {
        let flags = format!("--flags={}", self.flags);
        let words = [command::COMMAND, &flags, "{dirs}", "{env}", "--", MODULE, "{args}"];
        Runtime::this_program(&self.name, &words)
    }

    fn for_valgrind(&self) -> Option<Arc<dyn Engine>> {
        let flags = format!("{WITHOUT_AVX512},cranelift-has-avx-vnni=false");
        (cfg!(target_arch = "x86_64") && !self.interprets())
            .then(|| self.with_flags(&self.name, &flags))
    }
}
