//! A case, with its files on disk.

use super::companions::Companions;
use super::{Grant, Settings};
use crate::build::{Failure, FolderAlias};
use crate::inspect::Drive;
use crate::inspect::host_calls::HostCall;
use crate::inspect::invocation::Invocation;
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// One entry point of one module.
#[derive(Debug, Clone)]
pub struct Case {
    pub name: String,
    /// The name without an export.
    pub module_name: String,
    /// Or the script.
    pub module: PathBuf,
    /// Where the module lies among its inputs and expectations, or would if it were not built by us.
    pub home: PathBuf,
    /// What we built it from.
    pub source: Option<PathBuf>,
    /// The C and C++ files that we built it from.
    pub linked: Vec<PathBuf>,
    pub folder_alias: Option<FolderAlias>,
    pub twin_failure: Option<Failure>,
    pub opens_files: bool,
    pub is_go: bool,
    pub calls_host: bool,
    pub draws_random_numbers: bool,
    pub reads_clock: bool,
    /// Its imports that call for a counting pass.
    pub reports: Vec<HostCall>,
    pub drive: Result<Drive, Problem>,
    /// The `--invoke` that it comes from, with its own files.
    pub invocation: Option<Invocation>,
    pub companions: Companions,
    pub settings: Arc<Settings>,
    /// Some of them came with it, from an `.opts` file or from a manifest in its bundle.
    pub has_own_settings: bool,
    pub origin: Arc<Origin>,
}

/// Why a module cannot be driven.
#[derive(Debug, Clone)]
pub enum Problem {
    /// It is not WebAssembly, which a `validation` expectation asks for.
    Malformed(String),
    Unbuilt(Failure),
    Other(String),
}

#[derive(Debug)]
pub struct Origin {
    pub(super) folder: PathBuf,
    pub(super) label: PathBuf,
    pub is_bundle: bool,
    /// Whether its native code and scripts may run.
    pub is_trusted: bool,
    /// What its twins were built for, if that is not this machine.
    pub foreign_platform: Option<String>,
}

/// The names that a case's module could have. Both a path and an export can hold a colon.
pub fn module_names(case: &str) -> impl Iterator<Item = &str> {
    case.match_indices(':').map(|(end, _)| &case[..end])
}

impl Case {
    /// A path as the user knows it: as typed, or inside its bundle.
    pub fn shown(&self, path: &Path) -> String {
        if let Some(source) = &self.source
            && (path == self.module || Some(path) == self.companions.twin.as_deref())
        {
            let side = if path == self.module { "module" } else { "twin" };
            let source = self.home.with_file_name(source.file_name().unwrap_or_default());
            return format!("the {side} built from {}", self.shown(&source));
        }
        let below = path.strip_prefix(&self.origin.folder);
        below
            .map_or_else(|_| path.to_owned(), |below| self.origin.label.join(below))
            .display()
            .to_string()
    }

    pub fn is_script(&self) -> bool {
        crate::files::is_script(&self.module)
    }

    pub fn suite_folder(&self) -> &Path {
        &self.origin.folder
    }

    pub fn folder(&self) -> &Path {
        self.home.parent().unwrap_or(Path::new("/"))
    }

    /// Lets the guest write to a private copy of its own folder.
    pub fn own_folder_grant(&self) -> Grant {
        Grant { host: self.folder().to_owned(), guest: ".".into() }
    }

    pub fn twin(&self) -> Option<&PathBuf> {
        self.settings.twin.as_ref().or(self.companions.twin.as_ref())
    }
}
