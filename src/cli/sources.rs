//! `init`, `build` and `bundle`.

use super::args::Shared;
use super::project::Project;
use super::{Outcome, console};
use crate::build::scaffold::{self, Language};
use crate::build::{Failure, Product};
use crate::suite::pack::Contents;
use crate::suite::{Case, Loading, Location, Problem};
use crate::{files, text};
use anyhow::{Context, Result, bail, ensure};
use std::path::Path;

pub fn init(folder: &Path, language: Language) -> Result<Outcome> {
    console::print(&(text::printable_lines(&scaffold::init(folder, language)?, "  ") + "\n"))?;
    Ok(Outcome::Fine)
}

pub fn build(shared: &Shared) -> Result<Outcome> {
    let mut project =
        Project::of(shared)?.context("no PATH was given; try `wasmbench build FOLDER`")?;
    project.run_build_command(shared)?;
    project.compile(shared, true)?;
    let mut outcome = Outcome::Fine;
    for location in &project.locations {
        let products = match location {
            Location::Built { products, .. } => products,
            Location::Path(path) if !project.has_build_command(shared) => {
                path.metadata().with_context(|| format!("cannot read {}", path.display()))?;
                bail!(
                    "{} holds no C or C++ file with main, benchmarkRun or a bench_* function, and \
                     no Cargo or Go package with cases; `wasmbench init` writes an example",
                    path.display()
                )
            }
            _ => continue,
        };
        for product in products {
            if !tell_of(product)? {
                outcome = Outcome::CaseFailed;
            }
        }
    }
    Ok(outcome)
}

/// False if it did not build.
fn tell_of(product: &Product) -> Result<bool> {
    let here = std::env::current_dir()?;
    let shown =
        |path: &Path| text::printable(&path.strip_prefix(&here).unwrap_or(path).to_string_lossy());
    match (&product.module, &product.twin) {
        (Ok(module), Ok(twin)) => {
            let state = if product.was_rebuilt { "built" } else { "up to date" };
            let name = shown(&product.home.with_extension(""));
            console::print(&format!("{name}: {state}\n  {}\n  {}\n", shown(module), shown(twin)))?;
            Ok(true)
        }
        (Err(Failure::Unsupported(reason)), _) => {
            console::warning(&format!(
                "{} is skipped: {reason}",
                shown(&product.home.with_extension(""))
            ));
            Ok(true)
        }
        (Err(cause), _) | (_, Err(cause)) => {
            console::error(&format!("{}: {cause}", shown(&product.source)));
            Ok(false)
        }
    }
}

pub fn bundle(shared: &Shared, file: &Path, name: Option<String>) -> Result<Outcome> {
    let cannot_write = || format!("cannot write {}", file.display());
    ensure!(!file.is_dir(), "{}: it is a folder; name a .zip file", cannot_write());
    let mut replacement = files::replacement_for(file).with_context(cannot_write)?;
    let project = Project::of(shared)?
        .context("no PATH was given; try `wasmbench bundle FOLDER -o suite.zip`")?;
    let name = name.unwrap_or_else(|| project.name());
    let is_plain =
        |part: &str| !part.is_empty() && !part.contains('\\') && !files::is_ignored(part.as_ref());
    ensure!(
        name.split('/').all(is_plain),
        "`{name}` cannot be a suite's folder; choose another with --name"
    );
    let (suite, selection) =
        (project.built(shared)?.open(shared, Loading::Never, false)?, shared.cases.selection()?);
    let names =
        selection.own_share(&selection.matching(&suite.names().collect(), &suite.hiding_cases())?);
    let mut cases = suite.take(&names)?;
    cases.retain(|case| match &case.drive {
        Err(Problem::Unbuilt(Failure::Unsupported(reason))) => {
            console::warning(&format!("{} is left out: {reason}", case.name));
            false
        }
        _ => true,
    });
    cases.iter().try_for_each(require_whole)?;
    let contents = Contents::of(&cases, file.canonicalize().unwrap_or_default())?;
    contents.write(&name, &mut replacement).with_context(cannot_write)?;
    replacement.persist(file).with_context(cannot_write)?;
    let (count, file) =
        (text::count(cases.len(), "case"), text::printable(&file.to_string_lossy()));
    console::print(&format!("Wrote {count} to {file}. Its twins run only with --trust.\n"))?;
    Ok(Outcome::Fine)
}

/// A bundle that silently lacked a part would measure something else.
fn require_whole(case: &Case) -> Result<()> {
    let unbuilt = case.drive.as_ref().err().and_then(|problem| match problem {
        Problem::Unbuilt(failure) => Some(failure),
        _ => None,
    });
    if let Some(cause) = unbuilt.or(case.twin_failure()) {
        bail!("cannot bundle {}: {cause}", case.name);
    }
    ensure!(
        case.origin.foreign_platform.is_none(),
        "cannot bundle {}: its twin is for another platform",
        case.name
    );
    Ok(())
}
