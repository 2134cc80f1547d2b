//! Projects in C, C++ and Go that were not written for wasmbench, and other tools' suites.

use crate::support::*;

const BOTH: [&str; 2] = ["wasmtime", "native"];

/// It idles outside its span, prints a time, and has its result on standard error.
const OWN_TIMER: &str = r#"#include <stdio.h>
#include <time.h>
static double now(void) { struct timespec t; clock_gettime(CLOCK_MONOTONIC, &t); return t.tv_sec + t.tv_nsec / 1e9; }
static void idle(void) { for (double start = now(); now() < start + 0.02;); }
static clock_t then;
static inline int bench_start(void) { idle(); return (int)(then = clock()); }
static void halt(const char *why) { idle(); printf("%s %ld\n", why, (long)(clock() - then)); }
int main(void) {
  bench_start();
  volatile int sum = 0;
  for (int i = 0; i < 1000; i++) sum += i;
  halt("done");
  for (int i = 0; i < 999; i++) fprintf(stderr, "%d\n", sum + STEP * i);
}"#;

#[test]
#[ignore = "needs clang with wasi-libc, Zig and Emscripten"]
fn a_span_times_part_of_main_and_its_result_can_be_on_stderr() {
    let folder = Folder::new();
    let manifest = "exclude = ['old']\n[compile]\nflags = '-DSTEP=1'\nspan = ['bench_start', 'halt']\n[defaults]\nignore-stdout = true";
    folder
        .write("old/broken.c", "int main() { ? }")
        .write("k.c", OWN_TIMER)
        .write("wasmbench.toml", manifest);
    let differing = "--wasm-flags '-USTEP -DSTEP=2'";
    folder.record(&format!("run --iterations 4 {differing}"), 1).assert_status(
        "k",
        "wasmtime",
        "wrong",
        &["line 2"],
    );
    folder.record("check --bless", 0);
    assert_mentions(&folder.read("k.result"), &["stderr-sha256 ", "exit 0"]);
    folder.record(&format!("check {differing}"), 1).assert_status(
        "k",
        "wasmtime",
        "wrong",
        &["stderr"],
    );
    for compiler in ["clang", "zig", "emcc"] {
        let record = folder.record(&format!("run --iterations 4 --compiler {compiler}"), 0);
        for variant in BOTH.map(|engine| record.variant("k", engine)) {
            assert_eq!(variant["checked"], true);
            // Either wait alone would be more than this, even on a shared core.
            assert!(number(&variant["time"]["min_ns"]) < 4e6, "{compiler}: {variant}");
        }
    }
    folder.record("check --span bench_start,hlat", 1).assert_status(
        "k",
        "wasmtime",
        "error",
        &["defines `hlat`"],
    );
    folder
        .case("m", returning(1), "1")
        .assert_refused("check m.wat --span a,b", &["C and C++ sources"]);
}

#[test]
#[ignore = "needs clang with wasi-libc and libc++"]
fn google_benchmarks_become_cases() {
    let folder = Folder::new();
    let record =
        folder.write("g.cpp", fixture("guests/google.cpp")).record(&format!("run . {BRIEF}"), 1);
    let names = [
        "g:Add<int>/x:1/7",
        "g:Add<int>/x:2/7",
        "g:Counted/Fails",
        "g:Fill/16",
        "g:Fill/20",
        "g:Fill/3",
        "g:Fill/4",
        "g:Late/9",
        "g:Manual/slow",
        "g:Manual/slow/threads",
    ];
    assert_eq!(record.names(), names);
    for (engine, failure) in BOTH.into_iter().zip(["trapped", "crashed"]) {
        assert_eq!(record.variant("g:Late/9", engine)["counts"]["bytes_per_op"], 9);
        assert_eq!(record.variant(names[0], engine)["counts"]["items_per_op"], 2);
        let manual = &record.variant("g:Manual/slow", engine)["time"]["wall_ns_per_op"];
        assert_eq!(number(manual).round(), 3000.0);
        record.assert_status("g:Counted/Fails", engine, failure, &["out of cheese"]);
        record.assert_status("g:Manual/slow/threads", engine, "skipped", &["threads"]);
    }
}

#[test]
#[ignore = "needs Go 1.24 or later"]
fn go_benchmarks_become_cases_and_otherwise_main_does() {
    let folder = Folder::new();
    for file in ["go.mod", "words.go", "words_test.go"] {
        folder.write(file, fixture(&format!("go/words/{file}")));
    }
    let main = "package main\nimport \"runtime\"\nfunc main() { println(runtime.GOMAXPROCS(0)) }";
    folder.write("cmd/cores/main.go", main);
    let record = folder.record("run . --iterations 8 --metric fuel", 1);
    let names = ["Count/many_times", "Count/one", "Exits", "Fails", "Parallel", "Paused", "Skips"];
    assert_eq!(record.names(), names.map(|name| format!("words:Benchmark{name}")));
    for (engine, failure) in BOTH.into_iter().zip(["trapped", "crashed"]) {
        let bytes = &record.variant("words:BenchmarkCount/one", engine)["counts"]["bytes_per_op"];
        assert_eq!(*bytes, folder.read("go.mod").len());
        record.assert_status("words:BenchmarkParallel", engine, "ok", &[]);
        record.assert_status("words:BenchmarkFails", engine, failure, &["out of cheese"]);
        assert_ne!(record.variant("words:BenchmarkExits", engine)["status"], "ok");
        record.assert_status("words:BenchmarkSkips", engine, "skipped", &["no network"]);
    }
    let fuel = |name| number(&record.variant(name, "wasmtime")["counts"]["fuel_per_op"]);
    assert!(fuel("words:BenchmarkPaused") < 100.0 * fuel("words:BenchmarkCount/one"));
    // The files that join Go's own package can be linted only in their place.
    folder.shell(
        "root=$(find $PWD -name 'goroot-*'); overlay=$(find $PWD -name overlay.json)
         export GOROOT=$root; GOOS=wasip1 GOARCH=wasm go vet -overlay $overlay testing",
    );

    folder.write("cmd/cores/cores.stderr.expected", "1\n");
    let program = folder.record("check cmd/cores", 0);
    assert!(BOTH.iter().all(|engine| program.variant("cores", engine)["status"] == "ok"));
}

#[test]
fn only_sightglass_twins_have_their_return_value_ignored() {
    let folder = Folder::new();
    let markers = r#"(import "bench" "start" (func $start)) (import "bench" "end" (func $end))"#;
    let module = wasi_module(markers, "", r#"(func (export "_start") (call $start) (call $end))"#);
    let twin = "void bench_start(void), bench_end(void); int native_entry(void) { bench_start(); \
                bench_end(); return 42; }";
    folder.case("a", &module, "exit 0").native("a.so", twin);
    folder.case("b", &module, "exit 0").native("native/b.so", twin);
    let record = folder.record("check .", 1);
    record.assert_status("a", "native", "ok", &[]);
    record.assert_status("b", "native", "wrong", &["42"]);
}

#[test]
fn graalwasms_options_and_count_are_heeded() {
    let folder = Folder::new();
    let imports = r#"(import "wasi_snapshot_preview1" "args_sizes_get" (func $args (param i32 i32) (result i32)))
        (import "wasi_snapshot_preview1" "environ_sizes_get" (func $env (param i32 i32) (result i32)))"#;
    let run = r#"(func (export "benchmarkIterationsCount") (result i32) i32.const 12)
        (func (export "benchmarkRun") (result i32)
          (drop (call $args (i32.const 0) (i32.const 8))) (drop (call $env (i32.const 4) (i32.const 8)))
          (i32.add (i32.mul (i32.load (i32.const 0)) (i32.const 10)) (i32.load (i32.const 4))))"#;
    folder.case("a", wasi_module(imports, "", run), "31");
    folder.write(
        "a.opts",
        "\u{feff}command-line-args = x \\\r\n  y\r\n\r\n! old\r\nenv: A=b\r\nzero-memory=true",
    );
    let ops = |flags: &str| {
        folder.record(&format!("run . {flags}"), 0).variant("a", "wasmtime")["time"]["ops"].clone()
    };
    assert_eq!([ops(""), ops("--iterations 5")], [12, 5]);
    folder.record("check . -- z", 1).assert_status("a", "wasmtime", "wrong", &["21"]);
    folder.write("a.opts", "env = A").record("check .", 1).assert_status(
        "a",
        "wasmtime",
        "error",
        &["a.opts", "NAME=VALUE"],
    );
}
