//! `init` and `build` on Cargo packages.

use crate::counts::assert_abilities;
use crate::support::*;

/// Puts the toolchain that WASMBENCH_TEST_RUST names first on PATH.
pub fn with_rust(folder: &Folder, arguments: &str) -> std::process::Command {
    let folders =
        ["WASMBENCH_TEST_RUST", "PATH"].map(|name| std::env::var(name).unwrap_or_default());
    let mut command = folder.command(arguments);
    command.env("PATH", folders.join(":").trim_start_matches(':'));
    command
}

pub fn run(folder: &Folder, arguments: &str) -> Ran {
    folder.run_command(&mut with_rust(folder, arguments))
}

#[track_caller]
pub fn record(folder: &Folder, arguments: &str, code: i32) -> Record {
    let ran = run(folder, &format!("{arguments} --format json"));
    assert_eq!(ran.code, code, "{}", ran.stderr);
    Record(serde_json::from_str(&ran.stdout).unwrap())
}

#[test]
#[ignore = "needs a wasm32 target for Rust"]
fn init_gives_a_checked_ratio_and_the_crate_does_what_the_header_does() {
    let folder = Folder::new();
    assert_eq!(run(&folder, "init r --lang rust").code, 0);
    let first = record(&folder, &format!("run r {BRIEF}"), 0);
    let name = "primes:bench_sieve_1000";
    assert!(number(&first.case(name)["comparisons"][0]["ratio"]) > 0.0);
    for (engine, flag) in [("wasmtime", "+simd128"), ("native", "panic=abort")] {
        assert_eq!(first.variant(name, engine)["checked"], true);
        assert_mentions(
            &first.variant(name, engine)["built_by"].to_string(),
            &["rustc 1.", "opt-level=3", flag],
        );
    }
    assert_mentions(&run(&folder, "build r/Cargo.toml").stdout, &["up to date"]);
    assert!(!folder.path("r/target").exists());

    folder.write("r/src/lib.rs", fixture("guests/abilities.rs"));
    let abilities = record(&folder, &format!("run r {BRIEF}"), 1);
    assert_abilities(&abilities, "primes");
    abilities.assert_status("primes:bench_fails", "wasmtime", "trapped", &["src/lib.rs:"]);

    folder.write("r/src/lib.rs", "#[wasmbench_guest::case] fn text() -> String { String::new() }");
    record(&folder, "check r", 1).assert_status(
        "primes",
        "wasmtime",
        "error",
        &["cannot return `String`", "digest"],
    );
}

#[test]
#[ignore = "needs a wasm32 target for Rust"]
fn a_case_needs_no_std() {
    let folder = Folder::new();
    run(&folder, "init . --lang rust");
    let manifest =
        folder.read("Cargo.toml").replace("guest\" }", "guest\", default-features = false }");
    folder.write("Cargo.toml", manifest).write("src/lib.rs", fixture("guests/bare.rs"));
    let record = record(&folder, "run . --iterations 4", 1);
    for (engine, failure) in [("wasmtime", "trapped"), ("native", "crashed")] {
        record.assert_status("primes:bench_index_2", engine, "ok", &[]);
        record.assert_status("primes:bench_fresh_input", engine, "ok", &[]);
        record.assert_status(
            "primes:bench_index_9",
            engine,
            failure,
            &["the len is 3 but the index is 9"],
        );
    }
}

#[test]
#[ignore = "needs a wasm32 target for Rust"]
fn a_manifest_that_names_the_criterion_stand_in_still_works() {
    let folder = Folder::new();
    let manifest = "[package]\nname = 'p'\nversion = '0.1.0'\nedition = \
                    '2021'\n[workspace]\n[[bench]]\nname = 'all'\nharness = \
                    false\n[dev-dependencies]\n";
    let line =
        "criterion = { package = 'wasmbench-criterion', path = 'wasmbench-guest/criterion' }";
    folder.write("Cargo.toml", format!("{manifest}{line}")).write("src/lib.rs", "");
    folder.write("benches/all.rs", fixture("guests/criterion.rs"));
    run(&folder, "init . --lang rust");

    let timed = record(&folder, &format!("run . {BRIEF}"), 0);
    assert_eq!(
        timed.names(),
        ["all:only here", "all:sort/reversed/10", "all:sort/reversed/1000", "all:sum 100"]
    );
    for engine in ["wasmtime", "native"] {
        let variant = timed.variant("all:sort/reversed/1000", engine);
        assert_eq!(
            (&variant["checked"], &variant["counts"]["items_per_op"]),
            (&false.into(), &1000.into())
        );
        assert!(timed.variant("all:sum 100", engine)["time"].is_object());
    }
    assert_mentions(&run(&folder, "build .").stdout, &["up to date"]);
    let checked = run(&folder, "check . --bless");
    assert_eq!(checked.code, 0);
    assert_mentions(&checked.stdout, &["unchecked", "gives a benchmark no result"]);
}

#[test]
#[ignore = "needs a wasm32 target for Rust, and crates from the registry"]
fn the_cases_on_real_crates_give_their_expected_results() {
    let cases = concat!(env!("CARGO_MANIFEST_DIR"), "/bench-cases/rust");
    let arguments = format!("check '{cases}' --build-dir '{}'", env!("CARGO_TARGET_TMPDIR"));
    let ran = run(&Folder::new(), &arguments);
    assert!(ran.stdout.contains("18 ok, 0 failed"), "{ran:?}");
}

#[test]
fn init_writes_the_whole_of_each_guest_crate() {
    let folder = Folder::new();
    folder.run("init . --lang rust");
    folder.shell(&format!(
        "diff -r -x c -x js wasmbench-guest '{}/guest'",
        env!("CARGO_MANIFEST_DIR")
    ));
    folder.assert_refused("build . --target wasm32-nowhere", &["rustup target add wasm32-nowhere"]);
}

#[test]
fn a_workspace_shares_one_copy_and_a_forgotten_bench_is_named() {
    let folder = Folder::new();
    let member = "[package]\nname = 'a'\n[[bench]]\nname = 'b'\nharness = \
                  false\n[target.'cfg(unix)'.dev-dependencies]\ncriterion.workspace = true";
    folder
        .write("Cargo.toml", "[workspace.dependencies]\ncriterion = '0.5'")
        .write("crates/a/Cargo.toml", member);
    folder.write("crates/a/benches/forgotten.rs", "use wasmbench_guest::case;");
    let ran = folder.run("check .");
    assert_mentions(&(ran.stdout + &ran.stderr), &["forgotten.rs is left out"]);
    assert_mentions(&folder.run("init crates/a --lang rust").stdout, &["../../wasmbench-guest"]);
    assert!(folder.path("wasmbench-guest/Cargo.toml").exists());
}

#[test]
#[ignore = "needs Rust's wasm32-wasip1 target"]
fn on_wasi_constructors_run_once_and_not_in_every_call() {
    let folder = Folder::new();
    run(&folder, "init . --lang rust");
    let source = r#"use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
        static RUNS: AtomicU32 = AtomicU32::new(0);
        extern "C" fn construct() { RUNS.fetch_add(1, Relaxed); }
        #[used] #[unsafe(link_section = ".init_array")] static INIT: extern "C" fn() = construct;
        #[wasmbench_guest::case] fn runs() -> u32 { RUNS.load(Relaxed) }"#;
    folder.write("src/lib.rs", source).write("primes.result", "1");
    let record = record(&folder, "check . --target wasm32-wasip1 --iterations 5", 0);
    assert_eq!(record.warnings("primes:bench_runs", "wasmtime"), "[]");
}
