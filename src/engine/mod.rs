//! What runs a case. Each kind of engine is one file behind the [`Engine`] trait.
//!
//! No other part asks which engine it has. It reads the variant's [`Abilities`] instead.

mod abilities;
mod catalogue;
mod input;
mod interface;
mod javascript;
mod runtime;
mod staging;
mod twin;
mod wasmtime;

pub use abilities::{Abilities, Compilation, HOST_PARTS, Renewal, Valgrind};
pub use catalogue::Engines;
pub use input::Input;
pub use interface::{Engine, Setting};
pub use staging::{Refusal, Staged, Staging};
