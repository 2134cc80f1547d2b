//! What flags and the manifest's `[compile]` table can say about building sources.

use super::Side;
use super::c::Span;
use super::compiler::Family;
use anyhow::{Context, Result};
use serde::Deserialize;
use std::path::{Path, PathBuf};

#[derive(Debug, Clone, PartialEq, Default, Deserialize, clap::Args)]
#[serde(deny_unknown_fields, default, rename_all = "kebab-case")]
#[command(next_help_heading = "Building sources")]
pub struct Options {
    /// More flags for the compiler, on both sides
    #[arg(long, value_name = "FLAGS", allow_hyphen_values = true)]
    flags: Option<String>,
    /// More flags for the module alone
    #[arg(long, value_name = "FLAGS", allow_hyphen_values = true)]
    wasm_flags: Option<String>,
    /// More flags for the twin alone
    #[arg(long, value_name = "FLAGS", allow_hyphen_values = true)]
    native_flags: Option<String>,
    /// The C and C++ compiler [default: the first of these that is installed]
    #[arg(long, value_name = "NAME")]
    pub(super) compiler: Option<Family>,
    /// Link this C or C++ file into every case too (repeatable)
    #[arg(long = "source", value_name = "FILE")]
    pub(super) sources: Vec<PathBuf>,
    /// Set a variable of a CMake project (repeatable)
    #[arg(long = "cmake-option", value_name = "NAME=VALUE")]
    pub(super) cmake_options: Vec<String>,
    /// In C and C++, time `main` from the return of START to the call of STOP
    #[arg(long, value_name = "START,STOP")]
    pub span: Option<Span>,
    /// The Rust target [default: wasm32-wasip1, or else wasm32-unknown-unknown]
    #[arg(long, value_name = "TRIPLE")]
    pub(super) target: Option<String>,
    /// Cargo features to turn on
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    pub(super) features: Vec<String>,
    /// Turn on all Cargo features
    #[arg(long)]
    pub(super) all_features: bool,
    /// Turn off the default Cargo features
    #[arg(long)]
    pub(super) no_default_features: bool,
    /// Set a key of Cargo's profile, as in lto=fat (repeatable)
    #[arg(long, value_name = "KEY=VALUE")]
    pub(super) cargo_profile: Vec<String>,
    /// The module is built as the project would ship it, without the SIMD that makes Rust fair to a twin.
    #[arg(skip)]
    #[serde(skip)]
    pub(super) is_for_shipping: bool,
    #[arg(skip)]
    #[serde(skip)]
    pub(super) needs_no_twin: bool,
    #[arg(skip)]
    #[serde(skip)]
    pub(super) uses_talc: bool,
    /// For a profile. They go into a file beside the module.
    #[arg(skip)]
    #[serde(skip)]
    pub(super) has_line_tables: bool,
    /// Where the C compiler runs, which is what paths in flags are relative to.
    #[arg(skip)]
    #[serde(skip)]
    pub(super) folder: Option<PathBuf>,
}

impl Options {
    pub fn for_module(
        wasm_flags: Option<String>,
        features: Vec<String>,
        cargo_profile: Vec<String>,
    ) -> Self {
        Self {
            wasm_flags,
            features,
            cargo_profile,
            is_for_shipping: true,
            needs_no_twin: true,
            ..Self::default()
        }
    }

    /// For the module that `run` and `profile` measure.
    pub fn like_measured(self) -> Self {
        Self { is_for_shipping: false, ..self }
    }

    pub fn with_line_tables(self, has_line_tables: bool) -> Self {
        Self { has_line_tables, ..self }
    }

    /// Makes relative paths mean what they did where they were written.
    pub fn anchored(mut self, folder: &Path) -> Self {
        self.sources.iter_mut().for_each(|source| *source = folder.join(&*source));
        let has_flags = [&self.flags, &self.wasm_flags, &self.native_flags].map(Option::is_some);
        Self { folder: has_flags.contains(&true).then(|| folder.to_owned()), ..self }
    }

    /// Flags and lists add up, with these last so that they win.
    pub fn over(self, weaker: &Self) -> Self {
        let both = |weaker: &Option<String>, own: Option<String>| {
            weaker.clone().into_iter().chain(own).reduce(|first, last| format!("{first} {last}"))
        };
        Self {
            flags: both(&weaker.flags, self.flags),
            wasm_flags: both(&weaker.wasm_flags, self.wasm_flags),
            native_flags: both(&weaker.native_flags, self.native_flags),
            compiler: self.compiler.or(weaker.compiler),
            sources: [weaker.sources.clone(), self.sources].concat(),
            cmake_options: [weaker.cmake_options.clone(), self.cmake_options].concat(),
            target: self.target.or(weaker.target.clone()),
            features: [weaker.features.clone(), self.features].concat(),
            span: self.span.or(weaker.span.clone()),
            all_features: self.all_features || weaker.all_features,
            no_default_features: self.no_default_features || weaker.no_default_features,
            cargo_profile: [weaker.cargo_profile.clone(), self.cargo_profile].concat(),
            folder: weaker.folder.clone().or(self.folder),
            ..self
        }
    }

    pub fn validate(&self) -> Result<()> {
        if let Some(setting) = self.cargo_profile.iter().find(|own| !own.contains('=')) {
            anyhow::bail!(
                "`{setting}` is no setting of a Cargo profile; write KEY=VALUE, as in lto=fat"
            );
        }
        [Side::Wasm, Side::Native].into_iter().try_for_each(|side| self.extra_flags(side).map(drop))
    }

    pub(super) fn extra_flags(&self, side: Side) -> Result<Vec<String>> {
        let own = if side == Side::Wasm { &self.wasm_flags } else { &self.native_flags };
        let mut words = Vec::new();
        for flags in self.flags.iter().chain(own) {
            let split = shlex::split(flags);
            words.extend(split.with_context(|| format!("a quote is not closed in `{flags}`"))?);
        }
        Ok(words)
    }
}
