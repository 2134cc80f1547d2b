//! `wasmbench.toml`.

use super::{EngineDefinition, Settings, UserBuild};
use crate::{files, text};
use anyhow::{Result, anyhow, bail};
use serde::Deserialize;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

pub const MANIFEST_NAME: &str = "wasmbench.toml";

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct Manifest {
    pub paths: Vec<PathBuf>,
    /// Files and folders that hold no cases.
    pub exclude: Vec<PathBuf>,
    pub build: Option<String>,
    pub engines: BTreeMap<String, EngineDefinition>,
    pub compile: crate::build::Options,
    /// For `tune`.
    pub variant: BTreeMap<String, UserBuild>,
    defaults: Settings,
    config: BTreeMap<String, Settings>,
    case: BTreeMap<String, Settings>,
    #[serde(skip)]
    pub path: PathBuf,
    /// It lends its settings to paths other than its own, whose cases it need not know.
    #[serde(skip)]
    pub is_borrowed: bool,
}

impl Manifest {
    pub fn read(path: &Path) -> Result<Self> {
        let mut manifest = Self::from_text(&files::read_text(path)?, path)?;
        let folder = std::path::absolute(manifest.folder())?;
        manifest.compile = std::mem::take(&mut manifest.compile).anchored(&folder);
        manifest.engines.values_mut().for_each(|engine| engine.folder.clone_from(&folder));
        manifest.variant.values_mut().for_each(|build| build.folder.clone_from(&folder));
        manifest.layers().for_each(|settings| settings.anchor(&folder));
        Ok(manifest)
    }

    /// Its paths stay as they are written.
    pub(super) fn from_text(text: &str, path: &Path) -> Result<Self> {
        let manifest = Self::parse(text).map_err(|cause| anyhow!("{}{cause}", path.display()))?;
        Ok(Self { path: path.to_owned(), ..manifest })
    }

    pub(super) fn layers(&mut self) -> impl Iterator<Item = &mut Settings> {
        self.config.values_mut().chain(self.case.values_mut()).chain([&mut self.defaults])
    }

    /// An error is what follows the file's name in the message.
    fn parse(source: &str) -> Result<Self, String> {
        let manifest: Self = toml::from_str(source).map_err(|error| {
            let before = error.span().and_then(|span| source.get(..span.start)).unwrap_or_default();
            format!(":{}: {}", before.matches('\n').count() + 1, explain(error.message()))
        })?;
        let tables = [("config", &manifest.config), ("case", &manifest.case)];
        for (kind, table) in tables {
            for (name, settings) in table {
                settings
                    .validate()
                    .map_err(|cause| format!(": in [{kind}.\"{name}\"], {cause}"))?;
            }
        }
        manifest.defaults.validate().map_err(|cause| format!(": in [defaults], {cause}"))?;
        Ok(manifest)
    }

    pub fn folder(&self) -> &Path {
        self.path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
    }

    /// The defaults with a named configuration on top. Without any named ones, a name is a label.
    pub fn base_settings(&self, config: Option<&str>) -> Result<Settings> {
        match config.map(|name| (name, self.config.get(name))) {
            Some((_, Some(settings))) => Ok(settings.clone().over(&self.defaults)),
            Some((name, None)) if !self.config.is_empty() && name != "default" => bail!(
                "{} has no [config.{name}]{}",
                self.path.display(),
                text::nearest(name, self.config.keys().map(String::as_str))
            ),
            _ => Ok(self.defaults.clone()),
        }
    }

    pub fn case_settings(&self, name: &str) -> Option<&Settings> {
        self.case.get(name)
    }

    pub fn case_names(&self) -> impl Iterator<Item = &str> {
        self.case.keys().map(String::as_str)
    }
}

/// Serde lists every known key; the nearest one helps more.
fn explain(message: &str) -> String {
    let mut quoted = message.split('`').skip(1).step_by(2);
    match quoted.next().filter(|_| message.starts_with("unknown field")) {
        Some(key) if message.contains("`defaults`") && is_setting(key) => {
            format!("unknown key `{key}` at the top; did you mean to put it under [defaults]?")
        }
        Some(key) => format!("unknown key `{key}`{}", text::nearest(key, quoted)),
        None => message.to_owned(),
    }
}

fn is_setting(key: &str) -> bool {
    let error = toml::from_str::<Settings>(&format!("{key:?} = 1")).err();
    error.is_none_or(|error| !error.message().starts_with("unknown field"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_unknown_key_gets_its_line_and_the_nearest_known_one() {
        let error = Manifest::parse("paths = ['a']\n\n[case.x]\ntimeot = 3\n").unwrap_err();
        assert_eq!(error, ":4: unknown key `timeot`; did you mean `timeout`?");
        assert!(Manifest::parse("seconds = 2").unwrap_err().contains("under [defaults]"));
        assert!(Manifest::parse("[case.x]\nseconds = -1").unwrap_err().contains("[case.\"x\"]"));
    }

    #[test]
    fn a_configuration_lies_over_the_defaults() {
        let source = "[defaults]\nseconds = 2\ntimeout = 5\n[config.ci]\niterations = 7";
        let manifest = Manifest::parse(source).unwrap();
        let ci = manifest.base_settings(Some("ci")).unwrap();
        assert_eq!((ci.seconds, ci.iterations, ci.timeout), (None, Some(7), Some(5.0)));
        assert!(manifest.base_settings(Some("cj")).unwrap_err().to_string().contains("`ci`"));
    }
}
