//! A build that the user adds to those that `tune` tries.

use serde::Deserialize;
use std::path::PathBuf;
use std::str::FromStr;

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(deny_unknown_fields, default, rename_all = "kebab-case")]
pub struct UserBuild {
    pub flags: Option<String>,
    pub features: Vec<String>,
    pub cargo_profile: Vec<String>,
    /// A shell command that takes the place of the usual one.
    pub build: Option<String>,
    /// A suite that holds the same cases, built another way.
    pub path: Option<PathBuf>,
    pub wasm_opt: Option<String>,
    /// Where the command runs, and the path starts.
    #[serde(skip)]
    pub folder: PathBuf,
}

impl FromStr for UserBuild {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (none, list) = (Self::default(), |text: &str| {
            text.split(',').map(|own| own.trim().to_owned()).collect()
        });
        Ok(match text.split_once(':') {
            _ if text.trim_start().starts_with('-') => Self { flags: Some(text.into()), ..none },
            Some(("features", names)) => Self { features: list(names), ..none },
            Some(("cargo-profile", settings)) => Self { cargo_profile: list(settings), ..none },
            Some(("build", command)) => Self { build: Some(command.into()), ..none },
            Some(("path", path)) => Self { path: Some(path.into()), ..none },
            Some(("wasm-opt", flags)) => Self { wasm_opt: Some(flags.into()), ..none },
            _ => {
                return Err(
                    "after NAME=, write flags, or one of features:A,B cargo-profile:KEY=VALUE build:COMMAND path:SUITE wasm-opt:FLAGS",
                );
            }
        })
    }
}

impl UserBuild {
    /// A line for each part.
    pub fn describe(&self) -> Vec<String> {
        let list = |all: &[String]| Some(all.join(", ")).filter(|own| !own.is_empty());
        let parts = [
            ("Add the flags", self.flags.clone()),
            ("Turn on the features", list(&self.features)),
            ("Set in Cargo's release profile", list(&self.cargo_profile)),
            ("Build with", self.build.clone()),
            ("Ship", self.path.as_ref().map(|path| path.display().to_string())),
            ("Then run wasm-opt with", self.wasm_opt.clone()),
        ];
        parts.into_iter().filter_map(|(what, own)| Some(format!("{what}: {}", own?))).collect()
    }
}
