//! `tune`, and size as a gate.

use crate::build_rust;
use crate::support::*;
use serde_json::Value;

fn build<'a>(record: &'a Record, name: &str) -> &'a Value {
    let builds = items(&record.0["tuning"]["builds"]);
    builds
        .iter()
        .find(|own| own["name"] == name)
        .unwrap_or_else(|| panic!("no {name} in {builds:?}"))
}

/// A library with an import and no case. Its data does not compress.
fn library(data_bytes: usize, rest: &str) -> String {
    let byte = |state: &mut u32, _| {
        *state = state.wrapping_mul(1_664_525).wrapping_add(1_013_904_223);
        Some(format!("\\{:02x}", *state >> 24))
    };
    let data: String = (0..data_bytes).scan(1, byte).collect();
    format!(
        r#"(module (import "host" "f" (func)) (memory 1) (data $words (i32.const 0) "{data}") {rest})"#
    )
}

#[test]
fn a_build_that_changes_a_result_or_fails_cannot_win() {
    let folder = Folder::new();
    folder
        .case("own/a", spinning(400_000), "1")
        .write("quick/a.wat", spinning(1000))
        .write("wrong/a.wat", returning(2));
    let variants =
        "--variant quick=path:quick --variant wrong=path:wrong --variant 'broken=build:exit 7'";
    let record = folder
        .record(&format!("tune own {variants} --only-variants --budget 2 --output t.html"), 0);
    assert_eq!(record.0["tuning"]["fastest"], "quick");
    assert_mentions(&build(&record, "wrong")["failure"].to_string(), &["a on wasmtime: wrong"]);
    assert_mentions(&build(&record, "broken")["failure"].to_string(), &["exit 7"]);
    let quick = build(&record, "quick");
    assert!(
        number(&quick["interval"][1]) < 1.0 && number(&quick["size"]["brotli_bytes"]) > 0.0,
        "{quick}"
    );
    assert_mentions(
        &folder.read("t.html"),
        &[
            "Time against size",
            "take <code>quick</code>",
            "the fastest build is <code>quick</code>",
        ],
    );
}

#[test]
fn the_manifest_names_builds_and_a_command_is_undone() {
    let folder = Folder::new();
    let manifest = "paths = ['out']\nbuild = 'cp slow.wat out/a.wat'\n[variant.quick]\nbuild = 'cp quick.wat out/a.wat'";
    folder.write("wasmbench.toml", manifest).write("out/a.result", "1");
    folder.write("slow.wat", spinning(400_000)).write("quick.wat", spinning(1000));
    let said = folder.run("tune --only-variants --budget 2").stdout;
    assert_mentions(&said, &["yours", "take `quick`", "Build with: cp quick.wat"]);
    assert_eq!(folder.read("out/a.wat"), spinning(400_000));
    folder.assert_refused("tune --variant x=fast", &["features:A,B"]);
}

#[test]
#[ignore = "needs clang with wasi-libc, and wasm-opt"]
fn the_search_tries_a_compilers_settings_and_edits_nothing() {
    let folder = Folder::new();
    folder.run("init c --lang c");
    let sources = || folder.shell("cat c/*.c c/*.result");
    let before = sources();
    let record = folder.record("tune c --flags -O0 --budget 40 --seconds 0.2", 0);
    let names = record.0["tuning"]["builds"].to_string();
    assert_mentions(&names, &["-O0 (yours)", "-O3, lto, wasm-opt -O3", "-Oz, lto, wasm-opt -Oz"]);
    let fastest = build(&record, record.0["tuning"]["fastest"].as_str().unwrap());
    assert!(number(&fastest["changes"]) > 0.0 && !items(&fastest["instructions"]).is_empty());
    assert_eq!(sources(), before);
}

#[test]
#[ignore = "needs a wasm32 target for Rust"]
fn a_cargo_build_names_its_settings_and_keeps_apart_from_others() {
    let folder = Folder::new();
    build_rust::run(&folder, "init r --lang rust");
    let built = |flags: &str| {
        let record = build_rust::record(&folder, &format!("check r --engine wasmtime {flags}"), 0);
        let variant = record.variant("primes:bench_sieve_1000", "wasmtime");
        (variant["built_by"].to_string(), variant["sha256"].clone())
    };
    let (plain, tuned) =
        (built(""), built("--wasm-flags -Clto=fat --cargo-profile codegen-units=1"));
    assert_mentions(&tuned.0, &["-Clto=fat", "-Ccodegen-units=1"]);
    assert!(plain.1 != tuned.1 && built("") == plain);

    let record = build_rust::record(
        &folder,
        "tune r --variant z=cargo-profile:opt-level=z --only-variants --budget 4",
        0,
    );
    assert_ne!(build(&record, "z")["size"], build(&record, "opt-level 3 (yours)")["size"]);
    assert!(build(&record, "z")["failure"].is_null());
}

#[test]
fn a_size_needs_no_call_and_explain_names_what_grew() {
    let folder = Folder::new();
    let grown = format!("(func $added {})", "nop ".repeat(500));
    folder.write("old.wat", library(1000, "")).write("new.wat", library(3000, &grown));
    let arguments = "compare old.wat new.wat --metric size,gzip-size,brotli-size --explain";
    let record = folder.record(arguments, 3);
    assert_eq!(record.verdicts("new"), ["worse"; 3]);
    let changes = items(&record.case("new")["size_changes"]);
    assert_eq!([&changes[0]["name"], &changes[1]["name"]], ["(data words)", "added"]);
    assert_eq!([&changes[0]["base_bytes"], &changes[0]["head_bytes"]], [1000, 3000]);
}

#[test]
fn a_size_is_listed_once_per_module() {
    let folder = Folder::new();
    let exports = ["a", "b", "c"]
        .map(|name| format!(r#"(func (export "bench_{name}") (param i32))"#))
        .concat();
    folder.write("old.wat", library(10, &exports)).write("new.wat", library(1000, &exports));
    let said = folder.run("compare old.wat new.wat --metric gzip-size").stdout;
    assert_mentions(&said, &["1 worse, 0 better"]);
    assert!(!said.contains("bench_b"), "{said}");
}

#[test]
fn a_module_over_its_budget_fails() {
    let folder = Folder::new();
    folder.case(
        "a",
        library(3000, r#"(func (export "benchmarkRun") (result i32) i32.const 1)"#),
        "1",
    );
    folder.record("check a.wat --stub-imports trap --max-size 4KiB,brotli=4KiB", 0);
    let record = folder.record("check a.wat --stub-imports trap --max-size 4KiB,gzip=2KiB", 1);
    record.assert_status("a", "wasmtime", "error", &["over budget", "gzip-size"]);
    folder.write("library.wat", library(3000, ""));
    folder.record("compare library.wat library.wat --metric size --max-size 1KiB", 1);
}
