//! Reads a Cargo manifest, and the dependencies that it names.

use crate::files;
use anyhow::{Context, Result};
use std::path::Path;
use toml::{Table, Value};

pub const NORMAL: &str = "dependencies";
pub const DEV: &str = "dev-dependencies";

pub fn read(path: &Path) -> Result<Table> {
    let invalid = || format!("{} is not a valid Cargo manifest", path.display());
    files::read_text(path)?.parse().with_context(invalid)
}

/// The package that a dependency stands for. `root` is the workspace's manifest.
pub fn package_of<'a>(root: &'a Table, name: &'a str, entry: &'a Value) -> &'a str {
    let inherited = || root.get("workspace")?.get(NORMAL)?.get(name);
    let entry = entry.get("workspace").and_then(|_| inherited()).unwrap_or(entry);
    entry.get("package").and_then(Value::as_str).unwrap_or(name)
}

/// Each dependency of one kind, on any target, with its name in the manifest.
pub fn entries<'a>(
    manifest: &'a Table,
    kind: &str,
) -> impl Iterator<Item = (&'a String, &'a Value)> {
    let targets = manifest.get("target").and_then(Value::as_table).into_iter().flatten();
    let scopes = targets.filter_map(|(_, scope)| scope.as_table()).chain([manifest]);
    let spellings = [kind.to_owned(), kind.replace('-', "_")];
    let tables = scopes.filter_map(move |own| spellings.iter().find_map(|key| own.get(key)));
    tables.filter_map(Value::as_table).flatten()
}
