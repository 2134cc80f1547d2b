//! Which file an import means. Node and Bun know that themselves, but a browser must be told.

use crate::files;
use serde_json::Value;
use std::path::{Path, PathBuf};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Platform {
    Node,
    Browser,
}

impl Platform {
    /// Those of a package's `exports`, and then its fields, the best first.
    fn conditions_and_fields(self) -> [&'static [&'static str]; 2] {
        match self {
            Self::Node => [&["node", "import", "default", "require"], &["main"]],
            Self::Browser => [
                &["browser", "import", "module", "default", "require"],
                &["module", "browser", "main"],
            ],
        }
    }
}

/// The real path of what `importer` means by `specifier`.
pub fn resolve(specifier: &str, importer: &Path, platform: Platform) -> Option<PathBuf> {
    let folder = importer.parent()?;
    if specifier.starts_with(['.', '/']) {
        return existing(&folder.join(specifier));
    }
    let name_parts = if specifier.starts_with('@') { 2 } else { 1 };
    let end = specifier.match_indices('/').nth(name_parts - 1).map_or(specifier.len(), |own| own.0);
    let (name, rest) = specifier.split_at(end);
    let mut packages = folder.ancestors().map(|above| above.join("node_modules").join(name));
    let package = packages.find(|package| package.is_dir())?;
    let manifest = files::read_text(&package.join("package.json")).unwrap_or_default();
    let manifest: Value = serde_json::from_str(&manifest).unwrap_or_default();
    let [conditions, fields] = platform.conditions_and_fields();
    let entry = match manifest.get("exports") {
        Some(exports) => exported(exports, &format!(".{rest}"), conditions)?,
        None if rest.is_empty() => {
            fields.iter().find_map(|field| manifest.get(field)?.as_str()).unwrap_or(".").to_owned()
        }
        None => format!(".{rest}"),
    };
    existing(&package.join(entry))
}

/// Packages that are meant for a bundler leave out extensions.
fn existing(path: &Path) -> Option<PathBuf> {
    let spellings = ["", "js", "mjs"].map(|extension| path.with_added_extension(extension));
    let mut candidates = spellings.into_iter().chain([path.join("index.js")]);
    candidates.find(|path| path.is_file())?.canonicalize().ok()
}

fn exported(exports: &Value, subpath: &str, conditions: &[&str]) -> Option<String> {
    let Some(paths) = exports.as_object().filter(|own| own.keys().any(|key| key.starts_with('.')))
    else {
        return target(exports, conditions).filter(|_| subpath == ".").map(str::to_owned);
    };
    if let Some(exact) = paths.get(subpath) {
        return target(exact, conditions).map(str::to_owned);
    }
    let by_pattern = paths.iter().filter_map(|(pattern, value)| {
        let (before, after) = pattern.split_once('*')?;
        let middle = subpath.strip_prefix(before)?.strip_suffix(after)?;
        Some((before.len(), target(value, conditions)?.replace('*', middle)))
    });
    by_pattern.max().map(|(_, path)| path)
}

fn target<'a>(value: &'a Value, conditions: &[&str]) -> Option<&'a str> {
    match value {
        Value::Array(choices) => choices.iter().find_map(|choice| target(choice, conditions)),
        Value::Object(by_condition) => {
            conditions.iter().find_map(|name| target(by_condition.get(*name)?, conditions))
        }
        other => other.as_str(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn exports_go_by_subpath_and_then_by_condition() {
        let exports = serde_json::json!({
            ".": { "node": "./n.js", "browser": { "require": "./r.js", "import": "./b.js" } },
            "./*": "./all/*.js",
            "./deep/*.js": ["./d/*.mjs"],
        });
        let [conditions, _] = Platform::Browser.conditions_and_fields();
        let found =
            [".", "./x", "./deep/y.js"].map(|path| exported(&exports, path, conditions).unwrap());
        assert_eq!(found, ["./b.js", "./all/x.js", "./d/y.mjs"]);
        assert_eq!(exported(&"./only.js".into(), "./other", conditions), None);
    }
}
