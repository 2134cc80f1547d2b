//! One project under its real harness and under wasmbench, which must agree.

use crate::build_rust::record;
use crate::support::*;
use regex::Regex;
use std::collections::BTreeSet;

const PACKAGE: &str = "[package]\nname = 'p'\nversion = '0.1.0'\nedition = '2021'\n";

/// The first group of each match.
fn found(text: &str, pattern: &str) -> BTreeSet<String> {
    Regex::new(pattern).unwrap().captures_iter(text).map(|groups| groups[1].to_owned()).collect()
}

/// The names of the cases, without their module's, that have this status on an engine.
fn with_status(record: &Record, engine: &str, wanted: impl Fn(&str) -> bool) -> BTreeSet<String> {
    let has_it = |name: &&str| {
        items(&record.case(name)["variants"]).iter().any(|variant| {
            variant["engine"] == engine && wanted(variant["status"].as_str().unwrap())
        })
    };
    record
        .names()
        .into_iter()
        .filter(has_it)
        .map(|name| name.split_once(':').unwrap().1.into())
        .collect()
}

fn javascript_project(file: &str) -> Folder {
    let folder = Folder::new();
    for name in [file, "seen.cjs", "stage.ts"] {
        folder.write(name, fixture(&format!("harnesses/{name}")));
    }
    folder.write("package.json", "{}").shell("ln -s \"$NODE_PATH\" node_modules");
    folder
}

#[test]
#[ignore = "needs Node.js, Bun and the four harnesses"]
fn javascript_benchmarks_see_what_they_see_under_their_harness() {
    let commands = [
        ("tinybench.mjs", "node"),
        ("mitata.mjs", "node"),
        ("benchmark.cjs", "node"),
        ("vitest.bench.ts", "vitest bench --run"),
    ];
    for (file, command) in commands {
        let folder = javascript_project(file);
        folder.shell(&format!("NOTE=1 {command} {file}"));
        let seen: serde_json::Map<_, _> = serde_json::from_str(&folder.read("seen.json")).unwrap();
        let record = folder.record("check . --engine node,bun", 0);
        for engine in ["node", "bun"] {
            assert_eq!(
                with_status(&record, engine, |status| status == "ok"),
                seen.keys().cloned().collect(),
                "{file}"
            );
        }
        assert_eq!(record.names().len(), seen.len(), "{file}");
        folder.write("seen.json", "{}");
        assert_eq!(
            with_status(&folder.record("check .", 1), "node", |status| status == "ok"),
            [].into(),
            "{file}"
        );
    }
}

#[test]
#[ignore = "needs Node.js and Chromium"]
fn a_group_is_held_against_its_baseline_and_has_all_that_scripts_have() {
    let file = |turns: u32| {
        format!(
        "import {{ bench, group, run }} from 'mitata';
         const sum = (n: number) => {{ let all = 0; for (let i = 0; i < n; i++) all += i; return all; }};
         group('g', () => {{ bench('a', () => sum({turns})); bench('b', () => sum(10)).baseline(); }});
         await run();")
    };
    let folder = Folder::new();
    folder.write("base/m.ts", file(100)).write("head/m.ts", file(400));
    let timed = folder.record(&format!("run head {BRIEF}"), 0);
    assert_eq!(timed.case("m:g/a")["baseline"], "g/b");
    assert_eq!(timed.case("m:g/a")["comparisons"][0]["baseline"]["engine"], "node-twin");
    assert!(timed.verdicts("m:g/b").is_empty() && timed.0.get("geomeans").is_none());
    let counted = folder.record("compare base head --metric fuel", 3);
    assert_eq!([counted.verdicts("m:g/a"), counted.verdicts("m:g/b")], [["worse"], ["same"]]);
    folder.record("check head --engine chromium", 0).assert_status("m:g/a", "chromium", "ok", &[]);
    assert_eq!(
        ["snapshot head", "snapshot head --check"].map(|command| folder.run(command).code),
        [0, 0]
    );
    folder.assert_refused("bundle head -o b.zip", &["only in its project"]);
}

#[test]
#[ignore = "needs Node.js"]
fn what_a_file_needs_beyond_us_is_named_and_what_it_fails_at_is_not_lost() {
    let folder = Folder::new();
    let first = "import { Bench } from 'tinybench'; import fs from 'node:fs'; const b = new Bench().add('a', () => {}); await b.run();";
    folder
        .write("raw.bench.ts", "import text from './data.txt?raw'; bench('a', () => text);")
        .write("only.bench.ts", "bench('a', () => {}); describe('d', () => { bench.only('b', () => {}); bench('c', () => {}); });")
        .write("new.bench.ts", "import { test } from 'vitest'; test('t', ({ bench }) => bench.compare(bench('a', () => {}), bench('b', {}, () => {})));")
        .write("both.js", "module.exports = () => 1;").write("both.mjs", "export default 1;")
.write("old.cjs", "const f = require('./both'); if (require.main === module) new (require('benchmark'))('f', () => f()).run();")
.write("timed.mjs", first.replace("() => {}", "() => ({ overriddenDuration: 1 })"))
.write("undone.bench.js", "#!/usr/bin/env node\nlet on = true; describe('a', () => { beforeAll(() => { on = false; }); afterAll(() => { on = true; }); }); bench('b', () => expect(on).toBe(true));")
.write("saves.mjs", format!("{first} fs.writeFileSync('out.json', JSON.stringify(b.results[0].latency));"))
        .write("fails.mjs", format!("{first} b.results[0].latency; fs.readFileSync('missing');"));
    let record = folder.record("check .", 1);
    let names = [
        "fails:(the rest)",
        "fails:a",
        "new.bench:t/a",
        "new.bench:t/b",
        "old:f",
        "only.bench:d/b",
        "raw.bench",
        "saves:(the rest)",
        "saves:a",
        "timed:a",
        "undone.bench:b",
    ];
    assert_eq!(record.names(), names);
    record.assert_status("timed:a", "node", "skipped", &["times itself"]);
    record.assert_status("undone.bench:b", "node", "ok", &[]);
    record.assert_status("old:f", "node", "ok", &[]);
    record.assert_status("raw.bench", "node", "skipped", &["data.txt?raw", "plug-in"]);
    record.assert_status("saves:(the rest)", "node", "skipped", &["reports results"]);
    record.assert_status("fails:(the rest)", "node", "trapped", &["missing"]);
    assert!(!folder.path("out.json").exists());
}

#[test]
#[ignore = "needs Rust's wasm32-wasip1 target"]
fn libtest_agrees_with_cargo_bench_and_what_only_wasm_has_runs_too() {
    let folder = Folder::new();
    let library = "#![cfg_attr(test, feature(test))] #[cfg(test)] extern crate test; #[cfg(test)] #[bench] fn within(b: &mut test::Bencher) { b.iter(|| 1) }";
    folder
        .write("Cargo.toml", format!("{PACKAGE}\n[lib]\ncrate-type = ['cdylib', 'rlib']"))
        .write("src/lib.rs", library)
        .write("benches/b.rs", fixture("harnesses/libtest.rs"));
    let real = folder.shell("RUSTC_BOOTSTRAP=1 cargo test -q --benches --no-fail-fast --target-dir target -- --format pretty || true");
    let record = record(&folder, "check .", 1);
    assert_eq!(
        with_status(&record, "native", |status| status == "ok"),
        found(&real, r"test (\S+) ... ok")
    );
    assert_eq!(
        with_status(&record, "native", |status| status != "ok"),
        found(&real, r"test (\S+) ... FAILED")
    );
    assert_eq!(
        with_status(&record, "wasmtime", |status| status == "ok"),
        ["inner::simd", "reads", "within"].map(Into::into).into()
    );

    folder.write(
        "benches/b.rs",
        "#![feature(test)]\n#![cfg(feature = \"more\")]\n#[bench] fn f(_: &mut test::Bencher) {}",
    );
    let emptied = crate::build_rust::record(&folder, "check .", 0);
    assert_mentions(&emptied.variant("b", "wasmtime")["message"].to_string(), &["--features"]);
}

#[test]
#[ignore = "needs Rust's wasm32-wasip1 target, and crates from the registry"]
fn criterion_and_divan_agree_with_cargo_bench() {
    let folder = Folder::new();
    let benches =
        "[[bench]]\nname = 'c'\nharness = false\n[[bench]]\nname = 'd'\nharness = false\n";
    let needs = "[dev-dependencies]\ncriterion = { version = '0.5', default-features = false, features = ['cargo_bench_support'] }\ndivan = '0.1'";
    folder.write("Cargo.toml", format!("{PACKAGE}{benches}{needs}")).write("src/lib.rs", "");
    folder
        .write("benches/c.rs", fixture("harnesses/criterion.rs"))
        .write("benches/d.rs", fixture("harnesses/divan.rs"));
    let real = folder.shell(&format!(
        "cargo test -q --benches --target-dir '{}/harnesses'",
        env!("CARGO_TARGET_TMPDIR")
    ));
    let record = record(&folder, "check .", 0);
    for engine in ["native", "wasmtime"] {
        assert_eq!(
            with_status(&record, engine, |status| status == "ok"),
            found(&real, r"ran <(.+)>")
        );
    }
}

#[test]
#[ignore = "needs Go 1.24, and a C compiler"]
fn go_agrees_with_go_test_and_what_only_wasm_has_runs_too() {
    let folder = Folder::new();
    let only_wasm =
        "package p\nimport \"testing\"\nfunc BenchmarkWasm(b *testing.B) { for b.Loop() {} }\n";
    folder
        .write("go.mod", "module p\ngo 1.24\n")
        .write("p_test.go", fixture("harnesses/p_test.go"))
        .write("p_wasm_test.go", only_wasm);
    let real = folder.shell("go test -bench . -benchtime 2x -cpu 1 || true");
    let record = folder.record(&format!("run . {BRIEF}"), 1);
    assert_eq!(
        with_status(&record, "native", |status| status == "ok"),
        found(&real, r"(?m)^(Benchmark\S+)\s+2\s")
    );
    assert_eq!(
        with_status(&record, "native", |status| status != "ok"),
        found(&real, r"--- FAIL: (\S+)")
    );
    record.assert_status("p:BenchmarkWasm", "wasmtime", "ok", &[]);
}

#[test]
#[ignore = "needs CMake, Google Benchmark, and a C++ compiler for wasm"]
fn a_cmake_project_agrees_with_google_benchmark() {
    let folder = Folder::new();
    let lists = |getting: &str| {
        format!(
            "cmake_minimum_required(VERSION 3.14)\nproject(p C CXX)\noption(P_BENCHMARKS \"\" OFF)\n\
         configure_file(lib/size.h.in made/size.h)\nadd_library(sum lib/adding.c)\n\
             target_compile_features(sum PUBLIC cxx_std_17)\n\
         target_include_directories(sum PUBLIC ${{CMAKE_BINARY_DIR}}/made)\ntarget_compile_definitions(sum PRIVATE STEP=2)\n\
         if(P_BENCHMARKS)\n{getting}\nadd_executable(b bench/b.cpp)\ntarget_link_libraries(b sum benchmark::benchmark)\nendif()\n"
        )
    };
    folder
        .write("CMakeLists.txt", lists("find_package(benchmark REQUIRED)"))
        .write("lib/size.h.in", "#define POINTER ${CMAKE_SIZEOF_VOID_P}\n")
        .write("lib/adding.c", "int add(int n) { return n + STEP; }\n")
        .write("bench/b.cpp", fixture("harnesses/google.cpp"));
    let real = folder.shell("cmake -B .real -DP_BENCHMARKS=ON >&2; make -C .real >&2; .real/b --benchmark_min_time=0.001 --benchmark_format=csv");
    let fetched = "include(FetchContent)\nFetchContent_Declare(googlebenchmark URL file:///nowhere.zip)\nFetchContent_MakeAvailable(googlebenchmark)";
    for _ in 0..2 {
        let record = folder.record("check .", 0);
        assert_eq!(
            with_status(&record, "native", |status| status == "ok"),
            found(&real, r#"(?m)^"(.+?)",\d"#)
        );
        record.assert_status("bench/b:OnlyWasm", "wasmtime", "ok", &[]);
        folder.write("CMakeLists.txt", lists(fetched));
    }
}
