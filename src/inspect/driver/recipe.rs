//! What a driver is made from, and the names by which the modules of a case find each other.

use crate::inspect::{Drive, Import, Shape, Stub};
use crate::value::Rule;

/// It has one function, `tell`. See [`crate::inspect::host_calls`].
pub const HOST: &str = "wasmbench-host";
pub const SUPPLIER: &str = "wasmbench-supplier";
pub const GUEST: &str = "guest";
pub const DRIVER: &str = "wasmbench-driver";
/// The name of a span ends in this if it is the call of a stub.
pub const STUB_SUFFIX: &str = " (stub)";

#[derive(Clone, Copy)]
pub struct Recipe<'a> {
    /// It is needed only where the guest's types cannot be written out alone.
    pub read_guest: &'a dyn Fn() -> std::io::Result<Vec<u8>>,
    pub guest: &'a Shape,
    /// The export of its first memory.
    pub memory: Option<&'a str>,
    pub drive: &'a Drive,
    pub rules: &'a [Rule],
    pub payloads: &'a [Vec<u8>],
    /// Each with the name of the imports that it supplies.
    pub preloads: &'a [(&'a str, &'a Shape)],
    pub stub: Option<Stub>,
    /// A counting pass is to see the call as a span, even where it is all that the driver does.
    pub shows_call: bool,
    /// All will be one module, so a compiler could inline a direct call and move it out of the loop.
    pub is_linked_statically: bool,
}

pub fn preload_name(index: usize) -> String {
    format!("wasmbench-preload-{index}")
}

/// The supplier's export for one module's import. Where there is none, the import comes from the
/// module of its name, or else from the engine.
pub fn supplied_name(importer: &str, module: &str, name: &str) -> String {
    format!("{importer} {module}.{name}")
}

impl Recipe<'_> {
    /// The first preload that defines an import.
    pub fn preload_for(&self, import: &Import) -> Option<usize> {
        let defines = |(name, shape): &(&str, &Shape)| {
            *name == import.module && shape.functions.contains_key(&import.name)
        };
        self.preloads.iter().position(defines)
    }
}
