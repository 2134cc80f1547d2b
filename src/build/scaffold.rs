//! `init`: a working case, with its own copy of the guest library.

use super::c::HEADER;
use super::cargo::CARGO_MANIFEST;
use super::cargo::workspace_root;
use super::first_script;
use super::guest_files::{Files, guest_crates};
use anyhow::{Context, Result, ensure};
use std::fs;
use std::path::{Path, PathBuf};

#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Language {
    C,
    Rust,
    /// A script that calls the package nearby
    Js,
}

fn owned<'a>(files: &[(&str, &'a str)]) -> Files<'a> {
    files.iter().map(|(name, content)| (name.to_string(), *content)).collect()
}

/// Returns what to tell the user.
pub fn init(folder: &Path, language: Language) -> Result<String> {
    let is_package = language == Language::Rust && folder.join(CARGO_MANIFEST).is_file();
    let script =
        (language == Language::Js).then(|| first_script::for_package_near(folder)).transpose()?;
    // The primes below 1,000 and below 100,000.
    let results = owned(&[
        ("primes.bench_sieve_1000.result", "168\n"),
        ("primes.bench_sieve_100000.result", "9592\n"),
    ]);
    let (own, library) = match language {
        Language::C => (
            owned(&[("primes.c", include_str!("templates/primes.c"))]),
            owned(&[("wasmbench.h", HEADER)]),
        ),
        Language::Js => (
            script
                .iter()
                .map(|own| (format!("{}.wasmbench.mjs", own.name), own.text.as_str()))
                .collect(),
            owned(&[("wasmbench.d.ts", include_str!("embedded/wasmbench.d.ts"))]),
        ),
        Language::Rust if is_package => (Vec::new(), guest_crates("wasmbench-guest")),
        Language::Rust => {
            let package = [
                ("src/lib.rs", include_str!("templates/primes.rs")),
                (CARGO_MANIFEST, include_str!("templates/primes.toml")),
            ];
            (owned(&package), guest_crates("wasmbench-guest"))
        }
    };
    let files =
        [own.clone(), if is_package || script.is_some() { Vec::new() } else { results }, library]
            .concat();
    // Cargo refuses a workspace with two copies, so its members share one at the top.
    let root = is_package.then(|| workspace_root(folder).zip(folder.canonicalize().ok())).flatten();
    let up = "../".repeat(root.map_or(0, |(root, own)| own.iter().count() - root.iter().count()));
    let paths: Vec<PathBuf> = files.iter().map(|(name, _)| folder.join(&up).join(name)).collect();
    for (path, (_, content)) in paths.iter().zip(&files) {
        ensure!(
            path.symlink_metadata().is_err()
                || fs::read(path).is_ok_and(|old| old == content.as_bytes()),
            "{} exists and differs, so nothing was written; remove it, or name another folder",
            path.display()
        );
    }
    for (path, (_, content)) in paths.iter().zip(&files) {
        fs::create_dir_all(path.parent().unwrap_or(folder))
            .and_then(|()| fs::write(path, content))
            .with_context(|| format!("cannot write {}", path.display()))?;
    }
    let name = folder.to_string_lossy();
    let run = format!("wasmbench run {}", shlex::try_quote(&name).unwrap_or(name.clone()));
    Ok(match own.first() {
        Some((source, _)) if script.is_some() => format!(
            "Wrote cases in {}. Give them real inputs, and then:\n{}\n{run}",
            folder.join(source).display(),
            run.replacen("run", "check --bless", 1)
        ),
        Some((source, _)) => format!(
            "Wrote a case in {}. To build and measure it:\n{run}",
            folder.join(source).display()
        ),
        None => format!(
            "Wrote the guest crates. Benches with criterion or divan need no change. For #[case] \
             functions, add this to Cargo.toml:\nwasmbench-guest = {{ path = \
             \"{up}wasmbench-guest\" }}\nThen:\n{run}"
        ),
    })
}
