//! The trait that every engine implements.

use super::staging::{Refusal, Staged, Staging};
use crate::suite::Case;
use crate::worker::protocol::{Purpose, Request, WirePath};
use std::path::PathBuf;
use std::sync::Arc;

pub trait Engine: Send + Sync {
    /// For the record and for the user's choice of engines. Nothing else depends on it.
    fn name(&self) -> &str;

    /// The version, unless it is the wasmtime that every record names.
    fn version(&self) -> Option<String> {
        None
    }

    /// What sets this configuration apart from the engine's default.
    fn flags(&self) -> Option<&str> {
        None
    }

    /// Whether it runs a case's twin instead of its module.
    fn runs_twins(&self) -> bool {
        false
    }

    /// Fails with advice if the engine is not installed.
    fn require(&self) -> anyhow::Result<()> {
        Ok(())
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
    ) -> Option<Request> {
        None
    }

    /// The settings that `profile --why` tries.
    fn settings_to_try(&self) -> Vec<Setting> {
        Vec::new()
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
