//! The Go packages that can be cases.

use crate::files::{self, has_extension};
use regex::regex;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

pub const GO_MANIFEST: &str = "go.mod";

pub struct Package {
    /// The first file with a benchmark, or else the one with `main`.
    pub source: PathBuf,
    pub home: PathBuf,
    pub has_benchmarks: bool,
}

/// `files` are paths from `folder`.
pub(super) fn packages(folder: &Path, files: &[PathBuf]) -> Vec<Package> {
    let benchmark = regex!(r"(?m)^func Benchmark(?:[^a-z(]\w*)?\(\w* ?\*(?:\w+\.)?B\)");
    let main = regex!(r"(?ms)^package main\b.*^func main\(\)");
    let never_built = regex!(r"(?m)^// ?(?:go:|\+)build (?:ignore|tools|generate)\b");

    // As `go build ./...` has it.
    let is_hidden = |part: &std::ffi::OsStr| {
        part == "vendor" || part == "testdata" || part.as_encoded_bytes().starts_with(b"_")
    };
    let mut by_folder = BTreeMap::<&Path, Package>::new();
    for file in files.iter().filter(|own| has_extension(own, &["go"]) && !own.iter().any(is_hidden))
    {
        let code = files::read_text(&folder.join(file)).unwrap_or_default();
        let is_test = file.as_os_str().as_encoded_bytes().ends_with(b"_test.go");
        let own_folder = file.parent().unwrap_or(file);
        let is_taken = by_folder.get(own_folder).is_some_and(|own| own.has_benchmarks || !is_test);
        let entry = if is_test { benchmark } else { main };
        if !is_taken && entry.is_match(&code) && !never_built.is_match(&code) {
            let home = own_folder.join(format!("{}.wasm", name(&folder.join(own_folder))));
            by_folder.insert(
                own_folder,
                Package { source: file.clone(), home, has_benchmarks: is_test },
            );
        }
    }
    by_folder.into_values().collect()
}

/// What `go build` would call it. A module's folder has another name in every checkout.
fn name(folder: &Path) -> String {
    let module_pattern =
        regex!(r#"(?m)^\s*module\s+"?(?:\S*?/)??([\w.~-]+)(?:/v\d+)?"?\s*(?://.*)?$"#);
    let manifest = files::read_text(&folder.join(GO_MANIFEST)).unwrap_or_default();
    module_pattern.captures(&manifest).map(|found| found[1].to_owned()).unwrap_or_else(|| {
        let folder = Path::new(".").join(folder).canonicalize().unwrap_or_default();
        folder.file_name().unwrap_or_default().to_string_lossy().into_owned()
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_module_is_named_by_its_path_without_a_version() {
        let folder = tempfile::tempdir().unwrap();
        for path in ["hash", "example.com/a/hash/v2\r", "\"a/b/hash\" // old"] {
            std::fs::write(folder.path().join(GO_MANIFEST), format!("module {path}\ngo 1.24"))
                .unwrap();
            assert_eq!(name(folder.path()), "hash", "{path}");
        }
    }
}
