//! What runs a case. Each kind of engine is one folder, with the parent's half
//! behind the [`Engine`] trait, and the worker's behind [`crate::worker::Program`].
//!
//! No other part asks which engine it has. It reads the variant's [`Abilities`] instead.

mod abilities;
mod catalogue;
mod command_line;
mod harness;
mod input;
mod interface;
mod javascript;
mod native;
mod serve;
mod staging;

mod wasmtime;

pub use abilities::{Abilities, Compilation, Renewal, Valgrind};
pub use catalogue::{Engines, default_engine};
pub use input::Input;
pub use interface::{Engine, Setting};
pub use serve::{be_worker, list_cases};
pub use staging::{Refusal, Staged, Staging};
pub use wasmtime::command as wasmtime_command;
