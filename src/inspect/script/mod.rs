//! Reads JavaScript without running it.

mod glue;
mod loads;
mod resolve;
mod syntax;
mod typescript;

pub use glue::{EMBEDDED_MODULE, Glue, Nodes, STAND_INS};
pub use loads::Loads;
pub use resolve::Platform;
pub use syntax::{Import, ImportKind, Outline};
pub use typescript::without_types;
