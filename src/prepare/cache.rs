//! What the cases of one module share: its files as they were read, and its compiled code.

use crate::engine::Input;
use std::collections::{HashMap, VecDeque};
use std::path::Path;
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

/// Of the latest modules, so that one with many cases is read and compiled only once.
#[derive(Default)]
pub struct Cache {
    inputs: Mutex<VecDeque<Arc<Input>>>,
    /// By the module's name.
    code: Mutex<VecDeque<(String, HashMap<String, Slot>)>>,
}

/// Whoever finds it empty holds the lock while compiling, so that the others wait for that.
type Slot = Arc<Mutex<Option<(Compiled, TempDir)>>>;

impl Cache {
    pub fn input(&self, file: &Path, scratch: &Path) -> anyhow::Result<Arc<Input>> {
        let mut inputs = self.inputs.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(known) = inputs.iter().find(|own| own.file == file && own.stamp.holds_for(file))
        {
            return Ok(Arc::clone(known));
        }
        inputs.push_front(Arc::new(Input::read(file, scratch)?));
        // Each has a twin, or another side, and perhaps preloads.
        inputs.truncate(4 * KEPT_MODULES);
        Ok(Arc::clone(&inputs[0]))
    }

    /// `recipe` stands for all that decides the code: the module, the engine and its settings.
    pub fn slot(&self, module_name: &str, recipe: String) -> Slot {
        let mut modules = self.code.lock().unwrap_or_else(PoisonError::into_inner);
        let index = modules.iter().position(|(name, _)| name == module_name).unwrap_or_else(|| {
            modules.push_front((module_name.to_owned(), HashMap::new()));
            modules.truncate(KEPT_MODULES);
            0
        });
        Arc::clone(modules[index].1.entry(recipe).or_default())
    }
}
