//! The trait that every engine implements.

use super::staging::{Refusal, Staged, Staging};
use crate::suite::Case;
use crate::worker::protocol::{Compile, Purpose, WirePath};
use std::path::PathBuf;
use std::sync::Arc;

pub trait Engine: Send + Sync {
    /// For the record and for the user's choice of engines. Nothing else depends on it.
    fn name(&self) -> &str;

    /// The version, unless it is the wasmtime that every record names.
    fn version(&self) -> Option<String> {
        None
    }

    /// Whether it is a configuration of that wasmtime.
    fn is_embedded(&self) -> bool {
        false
    }

    /// What sets this configuration apart from the engine's default, or another runtime's command.
    fn flags(&self) -> Option<&str> {
        None
    }

    /// Whether it runs a case's native twin instead of its module.
    fn runs_twins(&self) -> bool {
        false
    }

    /// The same runtime, to run a script's twin.
    fn for_script_twins(&self) -> Option<Arc<dyn Engine>> {
        None
    }

    /// The engine that this one runs the scripts' twins for.
    fn twin_of(&self) -> Option<&str> {
        None
    }

    /// What it can measure, in words.
    fn measures(&self) -> &'static str;

    /// What is not installed, and how to get it.
    fn lack(&self) -> Option<String> {
        None
    }

    /// Whether a lack stops the command, and not just the engine's own variants.
    fn is_required_up_front(&self) -> bool {
        false
    }

    /// A script that this engine runs in place of the case's module.
    fn script<'a>(&self, _case: &'a Case) -> Option<&'a PathBuf> {
        None
    }

    /// Writes what its workers need into the variant's folder, and says what they can do.
    fn stage(&self, staging: &Staging) -> Result<Staged, Refusal>;

    /// The request that compiles modules for later workers, on an engine that does that.
    fn compile_request(
        &self,
        _modules: Vec<WirePath>,
        _purpose: Purpose,
        _aligns_functions: bool,
    ) -> Option<Compile> {
        None
    }

    /// The settings that `profile --why` tries.
    fn settings_to_try(&self) -> Vec<Setting> {
        Vec::new()
    }

    /// The same engine behind a command line, to be timed beside engines that only have that.
    fn as_command(&self) -> Option<Arc<dyn Engine>> {
        None
    }

    /// The same engine, held to the instructions that valgrind knows, if that takes a change.
    fn for_valgrind(&self) -> Option<Arc<dyn Engine>> {
        None
    }
}

/// An engine with one setting changed.
pub struct Setting {
    pub flags: String,
    /// It is named after the setting.
    pub engine: Arc<dyn Engine>,
}
