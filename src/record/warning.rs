//! A warning as data, beside its sentence in `warnings[]`.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use std::fmt::Display;

/// A later wasmbench may add kinds, so a record takes any.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct WarningDetail {
    pub kind: String,
    /// Its entry in `warnings`.
    pub message: String,
    /// Which figures there are depends on the kind.
    #[serde(default, skip_serializing_if = "Map::is_empty")]
    pub figures: Map<String, Value>,
}

impl WarningDetail {
    /// `warning` must serialise as its figures and a `kind`.
    pub fn of(warning: &(impl Display + Serialize)) -> Self {
        let Ok(Value::Object(mut figures)) = serde_json::to_value(warning) else {
            return Self { message: warning.to_string(), ..Self::default() };
        };
        let kind = figures.remove("kind").and_then(|kind| Some(kind.as_str()?.to_owned()));
        Self { kind: kind.unwrap_or_default(), message: warning.to_string(), figures }
    }
}
