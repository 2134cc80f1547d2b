//! Compiled code that the cases of one module share.

use std::collections::{HashMap, VecDeque};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;
use tempfile::TempDir;

/// Cases are taken in the order of their names, so a module's come together.
const KEPT_MODULES: usize = 2;

#[derive(Clone, Default)]
pub struct Compiled {
    pub code_bytes: Option<u64>,
    /// The size of each of a core module's functions, in their order.
    pub function_bytes: Vec<u32>,
    /// Also where another case paid for it, so that all get the same plan.
    pub took: Duration,
}

/// The code of the latest modules, by name, so that one with many cases is compiled only once.
#[derive(Default)]
pub struct Cache(Mutex<VecDeque<(String, HashMap<String, Slot>)>>);

/// Whoever finds it empty holds the lock while compiling, so that the others wait for that.
type Slot = Arc<Mutex<Option<(Compiled, TempDir)>>>;

impl Cache {
    /// `recipe` stands for all that decides the code: the module, the engine and its settings.
    pub fn slot(&self, module_name: &str, recipe: String) -> Slot {
        let mut modules = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let index = modules.iter().position(|(name, _)| name == module_name).unwrap_or_else(|| {
            modules.push_front((module_name.to_owned(), HashMap::new()));
            modules.truncate(KEPT_MODULES);
            0
        });
        Arc::clone(modules[index].1.entry(recipe).or_default())
    }
}
