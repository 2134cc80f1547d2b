//! Reading and rewriting modules without running them.

pub mod census;
pub mod drive;
pub mod driver;
pub mod exchange;
pub mod fillers;
pub mod fingerprint;
pub mod host_calls;
pub mod imports;
pub mod instrument;
pub mod invocation;
pub mod lines;
pub mod link;
pub mod names;
pub mod native;
pub mod ownership;
pub mod rewrite;
pub mod script;
mod sections;
mod shape;
pub mod sizes;
pub mod skeleton;
pub mod toolchain;
mod wrappers;

pub use drive::{COMPONENT_RUN_PREFIX, Drive, Export};
pub use imports::{Stub, Uses};
pub use shape::{CASES_SECTION, Function, Import, Shape, WASM_ONLY_SECTION, to_binary};

/// Says why a module is not valid under any proposal, if it is not.
pub fn validate(binary: &[u8]) -> Result<(), String> {
    let mut validator = wasmparser::Validator::new_with_features(wasmparser::WasmFeatures::all());
    validator.validate_all(binary).map(drop).map_err(|error| error.to_string())
}
