//! The flags of the commands that work on a suite, in groups. `usage.rs` says which command uses which.

mod choice;
mod reporting;

pub use reporting::Reporting;

use super::labels::{Labels, Saving};
use crate::build::Options;
use crate::runner::Asked;
use crate::suite::{EngineDefinition, Settings};
use anyhow::{Context, Result, anyhow};
use clap::{Args, FromArgMatches};
use regex::Regex;
use std::path::{Path, PathBuf};

#[derive(Args, Default)]
pub struct Compiling {
    #[command(flatten)]
    pub options: Options,
    /// Where built files go [default: ./.wasmbench/build]
    #[arg(long, value_name = "DIR", help_heading = "Building sources")]
    pub build_dir: Option<PathBuf>,
}

#[derive(Args)]
pub struct Shared {
    /// Folders, projects, sources, modules, scripts or bundles [default: ./wasmbench.toml]
    #[arg(value_name = "PATH")]
    pub paths: Vec<PathBuf>,
    #[command(flatten)]
    pub cases: choice::Cases,

    #[command(flatten)]
    pub settings: Settings,
    /// Name a wasmtime configuration, as in 'noopt=-O opt-level=0', or a runtime's command, as in
    /// 'next=/opt/wasmtime run {dirs} {env} {module} {args}' (repeatable)
    #[arg(long, value_name = "NAME=DEFINITION", value_parser = parse_engine, help_heading = "Engines")]
    pub define_engine: Vec<(String, EngineDefinition)>,
    #[command(flatten)]
    pub reporting: Reporting,
    #[command(flatten)]
    pub labels: Labels,
    #[command(flatten)]
    pub saving: Saving,
    #[command(flatten)]
    pub compiling: Compiling,
    #[arg(skip)]
    pub asked: Asked,
    /// The files that every commit gets from the working tree.
    #[arg(skip)]
    pub kept: Vec<PathBuf>,
    /// The command's private folder.
    #[arg(skip)]
    pub scratch: PathBuf,
}

impl Shared {
    /// For a command that takes few of these flags, with the rest at their defaults.
    pub fn only(paths: Vec<PathBuf>, filter: Option<Regex>, compiling: Compiling) -> Result<Self> {
        let matches = Self::augment_args(clap::Command::new("")).try_get_matches_from([""])?;
        let mut shared = Self { paths, compiling, ..Self::from_arg_matches(&matches)? };
        shared.cases.filter = filter;
        Ok(shared)
    }

    pub fn start(mut self, scratch: &Path) -> Result<Self> {
        self.settings.validate().map_err(|cause| anyhow!("--{cause}"))?;
        self.settings.anchor(&std::env::current_dir()?);
        Ok(Self { scratch: scratch.to_owned(), ..self })
    }

    /// To be called after the build, which may make them.
    pub fn require_files(&self) -> Result<()> {
        let (flags, here) =
            (Settings::augment_args(clap::Command::new("")), std::env::current_dir()?);
        for (name, path) in self.settings.clone().paths() {
            let flag = flags
                .get_arguments()
                .find(|flag| flag.get_id() == name)
                .and_then(clap::Arg::get_long);
            let shown = path.strip_prefix(&here).unwrap_or(path).display();
            path.metadata()
                .with_context(|| format!("cannot read {shown} for --{}", flag.unwrap_or(name)))?;
        }
        Ok(())
    }
}

pub fn parse_engine(text: &str) -> Result<(String, EngineDefinition), &'static str> {
    let (name, value) =
        text.split_once('=').ok_or("write NAME=FLAGS, as in 'noopt=-O opt-level=0'")?;
    Ok((name.trim().to_owned(), value.into()))
}
