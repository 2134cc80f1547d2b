//! Reads JavaScript without running it.

mod glue;
mod loads;
mod resolve;
mod syntax;

pub use glue::{EMBEDDED_MODULE, Glue, Nodes};
pub use loads::Loads;
pub use resolve::Platform;
pub use syntax::{ImportKind, Outline};
