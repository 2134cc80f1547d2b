//! How a call ends, and why a request fails.

use crate::inspect::Drive;
use crate::value::{Number, Rule, Value};
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Fault {
    /// The module is not valid.
    Invalid(String),
    /// This engine lacks something that the case needs.
    Unsupported(String),
    /// A call did not end as the rules and the first call say. It was call number `call` of its
    /// request, or 0 for instantiation and one-time set-up.
    Deviated {
        ending: Ending,
        call: u64,
    },
    /// A call returned something that cannot be right, whatever is expected.
    Malformed {
        flaw: u64,
        at: u64,
        length: i64,
        call: u64,
    },
    Error(String),
}

impl Fault {
    /// The same, for the call with this number.
    pub fn numbered(self, call: u64) -> Self {
        match self {
            Self::Deviated { ending, .. } => Self::Deviated { ending, call },
            Self::Malformed { flaw, at, length, .. } => Self::Malformed { flaw, at, length, call },
            other => other,
        }
    }

    pub fn trap(cause: impl Into<String>) -> Self {
        Self::Deviated { ending: Ending::Trapped(cause.into()), call: 1 }
    }
}

impl<E: Into<anyhow::Error>> From<E> for Fault {
    fn from(error: E) -> Self {
        Self::Error(format!("{:#}", error.into()))
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Ending {
    Returned(Vec<Value>),
    Exited(i32),
    /// The cause, and a backtrace on the following lines.
    Trapped(String),
    Killed {
        signal: i32,
    },
}

impl From<std::process::ExitStatus> for Ending {
    fn from(status: std::process::ExitStatus) -> Self {
        use std::os::unix::process::ExitStatusExt;
        status.code().map_or(Self::Killed { signal: status.signal().unwrap_or(0) }, Self::Exited)
    }
}

impl Ending {
    /// Takes the bits of the results that a driver has told.
    pub fn of(drive: &Drive, results: &[u64]) -> Self {
        match drive.export() {
            Some(export) => {
                let value = |(ty, bits): (_, &u64)| Value::Number(Number::new(ty, *bits));
                Self::Returned(export.results.iter().copied().zip(results).map(value).collect())
            }
            // Some toolchains let `_start` return the exit code.
            None => Self::Exited(results.first().map_or(0, |code| *code as i32)),
        }
    }

    /// Without rules, it must be like the `judged` one.
    pub fn obeys(&self, rules: Option<&[Rule]>, judged: Option<&Self>) -> bool {
        match (self, rules) {
            (Self::Returned(values), Some(rules)) => {
                values.iter().zip(rules).all(|(value, rule)| match value {
                    Value::Number(number) => rule.accepts(*number),
                    Value::Wave(_) => *rule == Rule::Any,
                })
            }
            _ => Some(self) == judged,
        }
    }
}
