//! The flags of the commands that work on a suite, in groups. `usage.rs` says which command uses which.

mod choice;
mod guest;
mod measuring;
mod reporting;

pub use choice::parse_engine;
#[cfg(feature = "history")]
pub use measuring::parse_percent;
pub use reporting::Reporting;

use super::labels::{Labels, Saving};
use crate::build::Options;
use crate::suite::{Invoke, Settings};
use anyhow::{Result, anyhow};
use clap::{Args, FromArgMatches};
use regex::Regex;
use std::path::PathBuf;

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
    /// Arguments for the guest
    #[arg(last = true, value_name = "ARGS")]
    args: Option<Vec<String>>,
    #[command(flatten)]
    pub cases: choice::Cases,
    #[command(flatten)]
    pub engines: choice::Engines,
    #[command(flatten)]
    guest: guest::Guest,
    #[command(flatten)]
    effort: measuring::Effort,
    #[command(flatten)]
    pub verdicts: measuring::Verdicts,
    #[command(flatten)]
    pub reporting: Reporting,
    #[command(flatten)]
    pub labels: Labels,
    #[command(flatten)]
    pub saving: Saving,
    #[command(flatten)]
    pub compiling: Compiling,
}

impl Shared {
    /// For a command that takes few of these flags, with the rest at their defaults.
    pub fn only(paths: Vec<PathBuf>, filter: Option<Regex>, compiling: Compiling) -> Result<Self> {
        let matches = Self::augment_args(clap::Command::new("")).try_get_matches_from([""])?;
        let mut shared = Self { paths, compiling, ..Self::from_arg_matches(&matches)? };
        shared.cases.filter = filter;
        Ok(shared)
    }

    /// The flags as the strongest layer of settings, over those that only one command has.
    pub fn settings(&self, of_command: Settings) -> Result<Settings> {
        let settings = Settings {
            engine: self.engines.engine.clone().or(of_command.engine.clone()),
            twin: self.engines.native.clone(),
            invoke: self.cases.invoke.clone().map(Invoke::from),
            args: self.args.clone(),
            ..of_command
        };
        let mut settings = self.guest.over(self.effort.over(self.verdicts.over(settings)));
        settings.validate().map_err(|cause| anyhow!("--{cause}"))?;
        settings.anchor(&std::env::current_dir()?);
        Ok(settings)
    }

    /// To be called after the build, which may make them.
    pub fn require_files(&self) -> Result<()> {
        let twin = self.engines.native.iter().map(|file| ("--native", file.as_path()));
        for (flag, path) in self.guest.files().chain(twin) {
            path.metadata()
                .map_err(|error| anyhow!("cannot read {} for {flag}: {error}", path.display()))?;
        }
        Ok(())
    }
}
