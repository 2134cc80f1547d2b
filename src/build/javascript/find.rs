//! Which files a project runs for its benchmarks in JavaScript.

use super::HARNESSES;
use crate::files::{self, is_javascript, is_typescript, script_stem};
use crate::inspect::script::{Outline, Platform};
use regex::regex;
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

/// A longer file is a bundle, which nobody runs as a benchmark.
const LONGEST: usize = 1 << 20;

/// Vitest runs it by its name, and may give it `bench` as a global.
pub fn has_vitest_name(file: &Path) -> bool {
    files::has_extension(&file.with_extension(""), &["bench", "benchmark"])
}

/// Neither how the path was typed nor where the project lies may decide.
fn has_likely_name(file: &Path, real: &Path) -> bool {
    let package = real.ancestors().find(|above| above.join("package.json").exists());
    let within = package.and_then(|package| real.strip_prefix(package).ok()).unwrap_or(file);
    regex!("(?i)bench|perf").is_match(&within.to_string_lossy())
}

/// Those that lead to a harness, and that no other such file imports. `all` are paths from `folder`.
pub fn benchmark_files(folder: &Path, all: &[PathBuf], is_named: bool) -> Vec<PathBuf> {
    let harness = regex!(r#"["'](benchmark|mitata|tinybench)["']"#);
    let bench_call = regex!(r"(?-u)\bbench\s*[.(]");
    let is_source = |file: &&PathBuf| {
        is_typescript(file) || is_javascript(file) && !all.contains(&file.with_extension("ts"))
    };
    let (mut imports, mut found) = (BTreeMap::new(), BTreeSet::new());
    for file in all.iter().filter(is_source).filter(|file| script_stem(file).is_none()) {
        let Ok(path) = folder.join(file).canonicalize() else { continue };
        let text =
            files::read_text(&path).ok().filter(|text| text.len() < LONGEST).unwrap_or_default();
        let calls_bench = bench_call.is_match(&text);
        if !(is_named || calls_bench || harness.is_match(&text) || has_likely_name(file, &path)) {
            continue;
        }
        let named = Outline::of(file, &text).imports;
        let is_harness = |name: &str| {
            HARNESSES.contains(&name) && (name != "vitest" || calls_bench || has_vitest_name(file))
        };
        if is_named
            || calls_bench && has_vitest_name(file)
            || named.iter().any(|import| is_harness(&import.specifier))
        {
            found.insert(path.clone());
        }
        let resolved = named
            .iter()
            .flat_map(|import| Platform::Tooling.resolve(&import.specifier, &path, import.kind));
        imports.insert(file, (resolved.collect::<Vec<_>>(), path));
    }
    while let Some((_, importer)) = imports.values().find(|(imported, path)| {
        !found.contains(path) && imported.iter().any(|one| found.contains(one))
    }) {
        found.insert(importer.clone());
    }
    let is_imported = |path: &PathBuf| {
        imports
            .values()
            .any(|(imported, by)| found.contains(by) && by != path && imported.contains(path))
    };
    let is_run =
        |(_, (_, path)): &(&&PathBuf, &(_, PathBuf))| found.contains(path) && !is_imported(path);
    imports.iter().filter(is_run).map(|(file, _)| file.to_path_buf()).collect()
}
