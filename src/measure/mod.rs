//! One file or folder per measurement. None of them asks which engine it has, or words a warning.

pub mod agreement;
pub mod counts;
pub mod deadline;
mod differing_output;
pub mod first_calls;
pub mod fuel;
pub mod memory;
pub mod phases;
pub mod profile;
pub mod size;
pub mod time;
pub mod touched;
mod turns;
mod variant;

pub use variant::Variant;
