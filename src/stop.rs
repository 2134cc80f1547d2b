//! Why nothing more is done with a variant.

use crate::record::Status;

/// The status is `Ok` where stopping is no failure, as after an expected trap.
#[derive(Debug, Clone)]
pub struct Stop {
    pub status: Status,
    pub message: String,
}

impl Stop {
    pub fn new(status: Status, message: impl Into<String>) -> Self {
        Self { status, message: message.into() }
    }

    pub fn skipped(reason: impl Into<String>) -> Self {
        Self::new(Status::Skipped, reason)
    }

    /// `shown` is the file at fault, as the user knows it.
    pub fn error(shown: &str, cause: impl Into<anyhow::Error>) -> Self {
        Self::new(Status::Error, format!("{shown}: {:#}", cause.into()))
    }

    pub fn headline(&self) -> &str {
        self.message.lines().next().unwrap_or_default()
    }
}
