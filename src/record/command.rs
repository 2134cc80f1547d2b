//! The command that made a record, which decides what its reports show.

use serde::{Deserialize, Serialize};
use std::fmt;

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(from = "String", into = "String")]
pub enum Command {
    Run,
    Check,
    Memory,
    Phases,
    Profile,
    Compare,
    List,
    Tune,
    /// From a later wasmbench, or another program. It is shown as `run` is.
    Other(String),
}

impl Command {
    pub fn name(&self) -> &str {
        match self {
            Self::Run => "run",
            Self::Check => "check",
            Self::Memory => "memory",
            Self::Phases => "phases",
            Self::Profile => "profile",
            Self::Compare => "compare",
            Self::List => "list",
            Self::Tune => "tune",
            Self::Other(name) => name,
        }
    }
}

impl From<String> for Command {
    fn from(name: String) -> Self {
        [
            Self::Run,
            Self::Check,
            Self::Memory,
            Self::Phases,
            Self::Profile,
            Self::Compare,
            Self::List,
            Self::Tune,
        ]
        .into_iter()
        .find(|known| known.name().eq_ignore_ascii_case(name.trim()))
        .unwrap_or(Self::Other(name))
    }
}

impl From<Command> for String {
    fn from(command: Command) -> Self {
        command.to_string()
    }
}

impl fmt::Display for Command {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}
