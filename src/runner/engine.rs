//! The engines that a command can name.

use crate::suite::Case;
use crate::{os, text, worker};
use anyhow::{Context, Result, bail, ensure};
use std::collections::BTreeMap;
use std::path::PathBuf;

#[derive(Debug, Clone)]
pub struct Engine {
    pub name: String,
    pub kind: Kind,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Kind {
    /// With flags in wasmtime's own syntax.
    Wasmtime(String),
    Native,
    /// With the program, if it was found.
    Node(Option<PathBuf>),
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
            ("node", Kind::Node(find_node())),
        ];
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
        engines.0.extend(built_in.map(|(name, kind)| (name.to_owned(), kind)));
        Ok(engines)
    }

    pub fn validate(&self, name: &str) -> Result<()> {
        let kind = self.0.get(name);
        if kind == Some(&Kind::Node(None)) {
            bail!(match std::env::var_os("NODE_DIR").filter(|folder| !folder.is_empty()) {
                Some(folder) => format!(
                    "NODE_DIR is {}, which holds no `node`; correct or unset it",
                    folder.display()
                ),
                None => "the engine `node` needs Node.js 20 or later; put `node` on PATH, or its \
                         folder in NODE_DIR"
                    .into(),
            });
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
        engines.sort_by_key(|engine| engine.kind != Kind::Native);
        engines
    }
}

fn find_node() -> Option<PathBuf> {
    match std::env::var_os("NODE_DIR").filter(|folder| !folder.is_empty()).map(PathBuf::from) {
        Some(folder) => os::program_in([folder.clone(), folder.join("bin")], "node"),
        None => os::on_path("node"),
    }
}
