//! `init`: a working case, with its own copy of the guest library.
//!
//! `embedded/` holds links into `guest/`, because `cargo package` leaves out every folder that has
//! a manifest of its own, but follows links.

use super::c::HEADER;
use super::cargo::CARGO_MANIFEST;
use super::cargo::workspace_root;
use anyhow::{Context, Result, ensure};
use std::fs;
use std::path::{Path, PathBuf};

#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Language {
    C,
    Rust,
}

type Files = Vec<(String, &'static str)>;

macro_rules! embedded {
    ($to:literal, $from:literal: $($file:literal),*) => {
        vec![
            (concat!($to, "/Cargo.toml").to_owned(), include_str!(concat!("embedded/", $from, ".toml"))),
            $((concat!($to, "/src/", $file).to_owned(), include_str!(concat!("embedded/", $from, "/", $file)))),*
        ]
    };
}

fn guest_crates() -> Files {
    [
        embedded!("wasmbench-guest", "guest":
            "lib.rs", "allocator.rs", "bencher.rs", "checked.rs", "counts.rs", "export.rs", "host.rs", "panic.rs"),
        embedded!("wasmbench-guest/macros", "macros": "lib.rs"),
        embedded!("wasmbench-guest/criterion", "criterion": "lib.rs", "bencher.rs", "dispatch.rs", "group.rs"),
    ]
    .concat()
}

/// Returns what to tell the user.
pub fn init(folder: &Path, language: Language) -> Result<String> {
    let is_package = language == Language::Rust && folder.join(CARGO_MANIFEST).is_file();
    let owned = |files: &[(&str, &'static str)]| -> Files {
        files.iter().map(|(name, content)| (name.to_string(), *content)).collect()
    };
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
        Language::Rust if is_package => (Vec::new(), guest_crates()),
        Language::Rust => {
            let package = [
                ("src/lib.rs", include_str!("templates/primes.rs")),
                (CARGO_MANIFEST, include_str!("templates/primes.toml")),
            ];
            (owned(&package), guest_crates())
        }
    };
    let files = [own.clone(), if is_package { Vec::new() } else { results }, library].concat();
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
        Some((source, _)) => format!(
            "Wrote a case in {}. To build and measure it:\n{run}",
            folder.join(source).display()
        ),
        None => format!(
            "Wrote the guest crates. For criterion benches, change its line in Cargo.toml \
             to\ncriterion = {{ package = \"wasmbench-criterion\", path = \
             \"{up}wasmbench-guest/criterion\" }}\nFor #[case] functions, add\nwasmbench-guest = \
             {{ path = \"{up}wasmbench-guest\" }}\nThen:\n{run}"
        ),
    })
}
