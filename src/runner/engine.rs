//! The engines that a command can name.

use crate::suite::Case;
use crate::worker::external::{self, External};
use crate::{text, worker};
use anyhow::{Context, Result, anyhow, ensure};
use std::collections::BTreeMap;

#[derive(Debug, Clone)]
pub struct Engine {
    pub name: String,
    pub kind: Kind,
}

#[derive(Debug, Clone)]
pub enum Kind {
    /// With flags in wasmtime's own syntax.
    Wasmtime(String),
    Native,
    External(&'static External),
}

impl Engine {
    pub fn is_twin(&self) -> bool {
        matches!(self.kind, Kind::Native)
    }
}

pub struct Engines(BTreeMap<String, Kind>);

impl Engines {
    pub fn new<'a>(
        definitions: impl IntoIterator<Item = (&'a String, &'a String)>,
    ) -> Result<Self> {
        let pulley = format!("--target pulley{}", usize::BITS);
        let built_in = [
            ("wasmtime", Kind::Wasmtime(String::new())),
            ("winch", Kind::Wasmtime("-C compiler=winch".into())),
            ("pulley", Kind::Wasmtime(pulley)),
            ("native", Kind::Native),
        ];
        let externals = external::ALL.map(|engine| (engine.name, Kind::External(engine)));
        let built_in = [&built_in[..], &externals].concat();
        // A definition may take these names.
        let presets = [("pooling", "-O pooling-allocator=y"), ("no-cow", "-O memory-init-cow=n")];
        let mut engines = Self(
            presets.map(|(name, flags)| (name.to_owned(), Kind::Wasmtime(flags.into()))).into(),
        );
        for (name, flags) in definitions {
            ensure!(
                built_in.iter().all(|(own, _)| own != name),
                "`{name}` is a built-in engine; choose another name"
            );
            let is_plain =
                !name.is_empty() && name.chars().all(|c| c.is_alphanumeric() || "-_.".contains(c));
            ensure!(
                is_plain,
                "the engine name `{name}` may hold only letters, digits, `-`, `_` and `.`"
            );
            worker::check_flags(flags)
                .with_context(|| format!("cannot define the engine `{name}` as `{flags}`"))?;
            engines.0.insert(name.clone(), Kind::Wasmtime(flags.clone()));
        }
        engines.0.extend(built_in.into_iter().map(|(name, kind)| (name.to_owned(), kind)));
        Ok(engines)
    }

    pub fn validate(&self, name: &str) -> Result<()> {
        let kind = self.0.get(name);
        if let Some(Kind::External(External { needs, find, .. })) = kind {
            find().map_err(|advice| anyhow!("the engine `{name}` needs {needs}; {advice}"))?;
        }
        let hint = text::nearest(name, self.0.keys().map(String::as_str));
        let known: Vec<String> = self.0.keys().cloned().collect();
        ensure!(kind.is_some(), "unknown engine `{name}` (there are {}){hint}", known.join(", "));
        Ok(())
    }

    /// The engines of a case, each once, the twin first.
    pub(super) fn for_case(&self, case: &Case, with_twin: bool) -> Vec<Engine> {
        let twin = (with_twin && (case.twin().is_some() || case.twin_failure.is_some()))
            .then(|| "native".to_owned());
        let default: Vec<String> = twin.into_iter().chain(["wasmtime".to_owned()]).collect();
        let mut engines: Vec<Engine> = Vec::new();
        for name in case.settings.engine.as_ref().unwrap_or(&default) {
            if let Some(kind) =
                self.0.get(name).filter(|_| engines.iter().all(|engine| engine.name != *name))
            {
                engines.push(Engine { name: name.clone(), kind: kind.clone() });
            }
        }
        engines.sort_by_key(|engine| !engine.is_twin());
        engines
    }
}
