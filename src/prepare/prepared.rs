//! A variant that is ready to run.

use super::cache::{Cache, Compiled};
use super::workspace::Workspace;
use crate::engine::{Abilities, Engine};
use crate::files::Stamp;
use crate::inspect::Drive;
use crate::inspect::ownership::Ownership;
use crate::inspect::script::Glue;
use crate::record::Scope;
use crate::stop::Stop;
use crate::suite::{Case, Workload};
use crate::worker::protocol::Job;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, OnceLock};
use tempfile::TempDir;

/// What all variants of one command share.
pub struct Site {
    pub machine_name: String,
    /// A private folder that outlives them.
    pub scratch: PathBuf,
    pub cache: Cache,
    /// So that no advice is to do just that.
    pub is_blessing: bool,
}

pub struct Prepared {
    pub case: Case,
    pub engine: Arc<dyn Engine>,
    pub abilities: Abilities,
    pub workload: Workload,
    /// The file that runs, as the user knows it.
    pub shown: String,
    /// The private copy of the module. A twin or a script has none.
    pub module: Option<PathBuf>,
    /// The native code that runs, if this variant is a twin.
    pub twin: Option<PathBuf>,
    pub sha256: String,
    /// The user's own files, where those run instead of private copies.
    pub in_place: Vec<(PathBuf, Stamp)>,
    pub job: Job,
    /// Set once a worker has found it out.
    pub ownership: OnceLock<Ownership>,
    pub glue: Option<Glue>,
    /// Those that a script has been seen to compile, once it has been run for that.
    pub script_modules: Mutex<Option<Vec<PathBuf>>>,
    pub(super) counter: OnceLock<Option<Arc<Prepared>>>,
    pub payload_bytes: Option<u64>,
    pub workspace: Option<Workspace>,
    pub folder: TempDir,
    /// Set once the folder holds the code that users would get.
    pub compiled: OnceLock<Compiled>,
    pub site: Arc<Site>,
}

/// Where a module's compiled functions start within a 64-byte cache line. Cranelift starts each
/// at byte 0 or 32, as the sizes of those before it happen to decide.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Placement {
    /// What users get.
    AsCompiled,
    /// Each in the other half of its line, as any change to the module may have it.
    Flipped,
    /// All at byte 0, however the module was linked.
    LineStart,
    /// All at byte 32.
    LineMiddle,
    /// One of those two, with the functions at distances that this seed chooses.
    Scattered(u32),
}

impl Prepared {
    pub fn placed_path(&self, placement: Placement) -> PathBuf {
        match (placement, &self.module) {
            (Placement::AsCompiled, Some(module)) => module.clone(),
            _ => self.folder.path().join(format!("{placement:?}.wasm")),
        }
    }

    pub fn instrumented_path(&self) -> PathBuf {
        self.folder.path().join("instrumented.wasm")
    }

    /// How long one of its instances lives, unless a shorter life is asked for.
    pub fn natural_scope(&self) -> Scope {
        match self.job.drive {
            Drive::Load => Scope::Load,
            Drive::Command { .. } => Scope::Instance,
            _ if self.abilities.times_itself => Scope::Instance,
            _ => Scope::Call,
        }
    }

    pub fn error(&self, cause: impl Into<anyhow::Error>) -> Stop {
        Stop::error(&self.shown, cause)
    }
}
