//! `imports`.

use super::{Outcome, console};
use crate::inspect::{self, Shape, skeleton};
use crate::{files, text};
use anyhow::{Context, Result, bail, ensure};
use std::path::Path;

pub fn print(module: &Path, name: Option<&str>, as_c: bool) -> Result<Outcome> {
    let shown = module.display();
    let unreadable = || format!("cannot read the module {shown}");
    let bytes = files::read_file(module).with_context(unreadable)?;
    let binary = inspect::to_binary(module, &bytes).with_context(unreadable)?;
    let shape = Shape::of(&binary).with_context(unreadable)?;
    ensure!(
        !shape.is_component,
        "{shown} is a component; compose it with another that exports what it imports"
    );
    let missing = skeleton::missing(&shape);
    ensure!(!missing.is_empty(), "{shown} imports no function that wasmbench does not supply");
    let chosen: Vec<_> =
        missing.iter().filter(|(own, _)| name.is_none_or(|name| name == **own)).collect();
    let [(name, functions)] = chosen[..] else {
        let names: Vec<String> = missing.keys().map(ToString::to_string).collect();
        bail!("{shown} imports from {}; name one of these after the module", text::some_of(&names));
    };
    console::print(&match as_c {
        true => skeleton::in_c(functions)
            .context("C has no type for some of these imports; leave out --c")?,
        false => skeleton::in_wat(functions, !shape.memories.is_empty()),
    })?;
    console::note(&format!("save this as FILE, and pass --preload {name}=FILE"));
    Ok(Outcome::Fine)
}
