//! A case, with its files on disk.

use super::companions::Companions;
use super::{Code, Grant, Settings};
use crate::build::{Failure, Product};
use crate::inspect::invocation::Invocation;
use crate::inspect::{Drive, Uses};
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// One entry point of one module or script.
#[derive(Debug, Clone)]
pub struct Case {
    pub name: String,
    /// The name without an export.
    pub module_name: String,
    /// Its guest's first argument.
    pub program_name: String,
    pub code: Code,
    pub uses: Uses,
    /// Where the module lies among its inputs and expectations, or would if it were not built by us.
    pub home: PathBuf,
    /// If we built it.
    pub product: Option<Arc<Product>>,
    pub drive: Result<Drive, Problem>,
    /// The `--invoke` that it comes from, with its own files.
    pub invocation: Option<Invocation>,
    pub companions: Companions,
    pub settings: Arc<Settings>,
    /// Without its own table.
    pub module_settings: Arc<Settings>,
    /// Some of them came with it, from an `.opts` file or from a manifest in its bundle.
    pub brings_settings: bool,
    pub origin: Arc<Origin>,
}

/// Why a module cannot be driven.
#[derive(Debug, Clone)]
pub enum Problem {
    /// It is not WebAssembly, which a `validation` expectation asks for.
    Malformed(String),
    Unbuilt(Failure),
    Unreadable(String),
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
        if let Some(source) = self.source()
            && (path == self.code.file() || Some(path) == self.companions.twin.as_deref())
        {
            let side = if path == self.code.file() { "module" } else { "twin" };
            let source = self.home.with_file_name(source.file_name().unwrap_or_default());
            if !self.code.is_sandboxed() {
                return self.shown(&source);
            }
            return format!("the {side} built from {}", self.shown(&source));
        }
        let below = path.strip_prefix(&self.origin.folder);
        below
            .map_or_else(|_| path.to_owned(), |below| self.origin.label.join(below))
            .display()
            .to_string()
    }

    /// What we built it from.
    pub fn source(&self) -> Option<&Path> {
        Some(&self.product.as_ref()?.source)
    }

    /// Why a module that we built has no twin.
    pub fn twin_failure(&self) -> Option<&Failure> {
        self.product
            .as_ref()
            .filter(|product| product.module.is_ok() && self.code.is_sandboxed())?
            .twin
            .as_ref()
            .err()
    }

    /// Whether it stands for a module that could not be read or built, whose cases are unknown.
    pub fn hides_cases(&self) -> bool {
        matches!(
            self.drive,
            Err(Problem::Unreadable(_)
                | Problem::Unbuilt(Failure::Failed(_) | Failure::MissingTool(_)))
        )
    }

    /// What we make of a harness's file leads to the project by links, so a copy would not run.
    pub fn require_copyable(&self) -> anyhow::Result<()> {
        let is_linked = self.product.is_some() && !self.code.is_sandboxed();
        anyhow::ensure!(
            !is_linked,
            "a JavaScript harness's file runs only in its project; write {} as a script",
            self.name
        );
        Ok(())
    }

    pub fn with_settings(&self, change: impl FnOnce(&mut Settings)) -> Self {
        let mut changed = self.clone();
        change(Arc::make_mut(&mut changed.settings));
        changed
    }

    pub fn suite_folder(&self) -> &Path {
        &self.origin.folder
    }

    pub fn folder(&self) -> &Path {
        self.home.parent().unwrap_or(Path::new("/"))
    }

    /// Its own folder, as the guest's working folder.
    pub fn folder_grant(&self) -> Grant {
        Grant { host: self.folder().to_owned(), guest: ".".into() }
    }

    pub fn twin(&self) -> Option<&PathBuf> {
        self.settings.twin.as_ref().or(self.companions.twin.as_ref())
    }
}
