//! An engine as a flag or a manifest defines it.

use serde::Deserialize;
use std::path::PathBuf;

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(try_from = "toml::Value")]
pub struct EngineDefinition {
    /// Another runtime's command if it holds `{module}`, and otherwise flags for our wasmtime.
    pub text: String,
    /// How that runtime spells a folder and a variable, and the arguments that ask for its version.
    pub dir: Option<String>,
    pub env: Option<String>,
    pub version: Option<String>,
    /// What its relative paths start from.
    pub folder: PathBuf,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Table {
    command: String,
    dir: Option<String>,
    env: Option<String>,
    version: Option<String>,
}

impl From<&str> for EngineDefinition {
    fn from(text: &str) -> Self {
        Self { text: text.to_owned(), ..Self::default() }
    }
}

impl TryFrom<toml::Value> for EngineDefinition {
    type Error = String;

    fn try_from(value: toml::Value) -> Result<Self, String> {
        if let Some(text) = value.as_str() {
            return Ok(text.into());
        }
        let Table { command, dir, env, version } =
            value.try_into().map_err(|error: toml::de::Error| error.message().to_owned())?;
        match command.contains("{module}") {
            true => Ok(Self { dir, env, version, ..command.as_str().into() }),
            false => Err("an engine's command must hold {module}".into()),
        }
    }
}
