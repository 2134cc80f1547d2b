//! The engines that a command can name.

use super::command_line::{self, Runtime};
use super::interface::Engine;
use super::javascript::{self, DEFAULT_FOR_SCRIPTS};
use super::native::Twin;
use super::wasmtime::{self, Wasmtime};
use crate::suite::{Case, Code, EngineDefinition};
use crate::{record, text};
use anyhow::{Context, Result, bail, ensure};
use std::collections::BTreeMap;
use std::sync::Arc;

const DEFAULT: &str = "wasmtime";

pub struct Engines(BTreeMap<String, Arc<dyn Engine>>);

pub fn default_engine() -> Arc<dyn Engine> {
    Wasmtime::configured(DEFAULT, "")
}

/// The engines whose names no definition may take.
fn built_in() -> Vec<Arc<dyn Engine>> {
    let mut engines = vec![
        default_engine(),
        Wasmtime::configured("winch", "-C compiler=winch"),
        Wasmtime::configured("pulley", &format!("--target pulley{}", usize::BITS)),
        Arc::new(Twin),
    ];
    engines.extend(javascript::engines().filter(|own| own.name() == DEFAULT_FOR_SCRIPTS));
    engines
}

impl Engines {
    pub fn new<'a>(
        definitions: impl IntoIterator<Item = (&'a String, &'a EngineDefinition)>,
    ) -> Result<Self> {
        let built_in = built_in();
        let mut engines = vec![
            Wasmtime::configured("pooling", "-O pooling-allocator=y"),
            Wasmtime::configured("no-cow", "-O memory-init-cow=n"),
        ];
        engines.extend(javascript::engines());
        engines.extend(command_line::presets()?);
        for (name, definition) in definitions {
            ensure!(
                built_in.iter().all(|engine| engine.name() != name),
                "`{name}` is a built-in engine; choose another name"
            );
            let is_plain =
                !name.is_empty() && name.chars().all(|c| c.is_alphanumeric() || "-_.".contains(c));
            ensure!(
                is_plain,
                "the engine name `{name}` may hold only letters, digits, `-`, `_` and `.`"
            );
            let text = &definition.text;
            let engine = match text.contains(command_line::MODULE) {
                true => Runtime::defined(name, definition),
                false if !text.trim_start().starts_with('-') && !text.trim().is_empty() => {
                    Err(anyhow::anyhow!(
                        "give flags for wasmtime, or a runtime's command that holds {{module}}"
                    ))
                }
                false => wasmtime::check_flags(text).map(|()| Wasmtime::configured(name, text)),
            };
            engines.push(
                engine.with_context(|| format!("cannot define the engine `{name}` as `{text}`"))?,
            );
        }
        // Of two with one name, the later stays.
        let named = engines.into_iter().chain(built_in).map(|own| (own.name().to_owned(), own));
        Ok(Self(named.collect()))
    }

    pub fn validate(&self, name: &str) -> Result<()> {
        let Some(engine) = self.0.get(name) else {
            let known: Vec<&str> = self.0.keys().map(String::as_str).collect();
            let hint = text::nearest(name, known.iter().copied());
            bail!("unknown engine `{name}` (there are {}){hint}", known.join(", "));
        };
        engine.lack().filter(|_| engine.is_required_up_front()).map_or(Ok(()), |lack| bail!(lack))
    }

    pub fn all(&self) -> impl Iterator<Item = &Arc<dyn Engine>> {
        self.0.values()
    }

    pub fn named(&self, name: &str) -> Option<Arc<dyn Engine>> {
        self.0.get(name).cloned()
    }

    /// The engines of a case, each once, the twin first. Where the user named none, `with_twin`
    /// decides whether the twin is one of them.
    pub fn for_case(&self, case: &Case, with_twin: bool) -> Vec<Arc<dyn Engine>> {
        let has_twin = case.twin().is_some() || case.twin_failure().is_some();
        let default = if let Code::Script(_) = case.code { DEFAULT_FOR_SCRIPTS } else { DEFAULT };
        let names: Vec<&str> = match &case.settings.engine {
            Some(names) => names.iter().map(String::as_str).collect(),
            None if with_twin && has_twin => vec![record::TWIN_ENGINE, default],
            None => vec![default],
        };
        let mut engines: Vec<Arc<dyn Engine>> = Vec::new();
        for engine in names.into_iter().filter_map(|name| self.0.get(name)) {
            if !engines.iter().any(|known| Arc::ptr_eq(known, engine)) {
                engines.push(Arc::clone(engine));
            }
        }
        engines.sort_by_key(|engine| !engine.runs_twins());
        let has_script_twin = with_twin && case.companions.script_twin.is_some();
        let after_its_twin = |engine: Arc<dyn Engine>| {
            engine.for_script_twins().filter(|_| has_script_twin).into_iter().chain([engine])
        };
        engines.into_iter().flat_map(after_its_twin).collect()
    }
}
