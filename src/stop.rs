//! Why nothing more is done with a variant.

use crate::record::{Reason, Status};
use std::path::PathBuf;

/// The status is `Ok` where stopping is no failure, as after an expected trap.
#[derive(Debug, Clone)]
pub struct Stop {
    pub status: Status,
    pub reason: Option<Reason>,
    pub message: String,
    pub wrong_output: Option<Box<WrongOutput>>,
}

/// An output that lacks the expected hash.
#[derive(Debug, Clone)]
pub struct WrongOutput {
    /// The file that the guest wrote, or else its standard output.
    pub name: Option<String>,
    pub kept: PathBuf,
}

impl Stop {
    pub fn new(status: Status, message: impl Into<String>) -> Self {
        Self { status, reason: None, message: message.into(), wrong_output: None }
    }

    pub fn skipped(reason: impl Into<String>) -> Self {
        Self::new(Status::Skipped, reason)
    }

    /// `shown` is the file at fault, as the user knows it.
    pub fn error(shown: &str, cause: impl Into<anyhow::Error>) -> Self {
        Self::new(Status::Error, format!("{shown}: {:#}", cause.into()))
    }

    pub fn because(self, reason: Reason) -> Self {
        Self { reason: Some(reason), ..self }
    }

    pub fn headline(&self) -> &str {
        self.message.lines().next().unwrap_or_default()
    }
}
