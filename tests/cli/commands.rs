//! WASI commands, Sightglass suites, and twins that are programs.

use crate::support::*;
use sha2::{Digest, Sha256};

pub const BENCH: &str =
    r#"(import "bench" "start" (func $start)) (import "bench" "end" (func $end))"#;
const FILES: &str = r#"(import "wasi_snapshot_preview1" "path_open" (func $path_open (param i32 i32 i32 i32 i32 i64 i64 i32 i32) (result i32)))"#;

fn sha256(bytes: impl AsRef<[u8]>) -> String {
    format!("{:x}", Sha256::digest(bytes))
}

/// Creates `new.txt` in preopen `fd` and writes its name into it, or exits with the error number.
pub fn creating_a_file(fd: u32) -> String {
    let open = format!(
        "(call $path_open (i32.const {fd}) (i32.const 0) (i32.const 1024) (i32.const 7) \
         (i32.const 5) (i64.const 64) (i64.const 0) (i32.const 0) (i32.const 16))"
    );
    let start = format!(
        r#"(func (export "_start") (local $errno i32)
             (if (local.tee $errno {open}) (then (call $exit (local.get $errno))))
             (call $print (i32.load (i32.const 16)) (i32.const 1024) (i32.const 7)))"#
    );
    wasi_module(FILES, "new.txt", &start)
}

/// Prints its arguments, its environment and the start of its input, as WASI hands them over.
pub fn echoing() -> String {
    let imports = ["args_sizes_get", "args_get", "environ_sizes_get", "environ_get"]
        .map(|name| format!(r#"(import "wasi_snapshot_preview1" "{name}" (func ${name} (param i32 i32) (result i32)))"#));
    let read = r#"(import "wasi_snapshot_preview1" "fd_read" (func $fd_read (param i32 i32 i32 i32) (result i32)))"#;
    let print = "(call $print (i32.const 1) (i32.const 1024) (i32.load (i32.const 20)))";
    let show = |kind| {
        format!(
            "(drop (call ${kind}_sizes_get (i32.const 16) (i32.const 20))) (drop (call \
             ${kind}_get (i32.const 64) (i32.const 1024))) {print}"
        )
    };
    let input = "(i32.store (i32.const 4) (i32.const 99)) (drop (call $fd_read (i32.const 0) \
                 (i32.const 0) (i32.const 1) (i32.const 20)))";
    wasi_module(
        &(imports.concat() + read),
        "",
        &format!(
            r#"(func (export "_start") {} {} {input} {print})"#,
            show("args"),
            show("environ")
        ),
    )
}

#[test]
fn every_call_gets_the_same_arguments_environment_and_input() {
    let folder = Folder::new();
    folder
        .case("a", echoing(), &format!("sha256 {}", sha256(b"a.wat\0-x\0two words\0K=v\0in\xff\n")))
        .write("input", b"in\xff\n");
    folder.native(
        "native/a",
        r#"int main(int n, char **v) { for (int i = 0; i < n; i++) printf("%s%c", v[i], 0);
             printf("K=%s%c", getenv("K"), 0); for (int c; (c = getchar()) >= 0;) putchar(c); }"#,
    );
    folder.shell("chmod -x native/a");
    let record =
        folder.record("run a.wat --iterations 12 --env K=v --stdin input -- -x 'two words'", 0);
    assert!(number(&record.variant("a", "native")["time"]["startup_ns"]) > 0.0);
    assert_eq!(record.verdicts("a").len(), 1);
}

#[test]
fn every_call_gets_a_fresh_instance_and_exit_codes_count() {
    let folder = Folder::new();
    let only_once = "(if (i32.load (i32.const 99)) (then unreachable)) (i32.store (i32.const 99) \
                     (i32.const 1)) (call $exit (i32.const 0))";
    folder
        .case("fresh", hello(only_once), "stdout hello")
        .write("fails.wat", hello("(call $exit (i32.const 3))"));
    let record = folder.record("run . --iterations 8", 1);
    record.assert_status("fresh", "wasmtime", "ok", &[]);
    record.assert_status("fails", "wasmtime", "wrong", &["expected exit 0, got exit 3"]);
}

#[test]
fn written_files_are_checked_and_gone_before_the_next_call() {
    let folder = Folder::new();
    let hash = sha256("new.txt");
    folder.write("data/keep.txt", "kept").case(
        "a",
        creating_a_file(4),
        &format!("sha256 {hash} out/new.txt"),
    );
    folder.native("native/a", r#"int main(void) { FILE *f = fopen("out/new.txt", "wx"); return !f || fputs("new.txt", f) < 0 || remove("out/keep.txt"); }"#);
    folder.record("run a.wat --dir data::out --iterations 8", 0);
    assert_eq!(folder.shell("ls data"), "keep.txt\n");

    folder.write("a.result", format!("sha256 {} out/new.txt", sha256("other")));
    folder.record("check a.wat --dir data::out", 1).assert_status(
        "a",
        "wasmtime",
        "wrong",
        &["out/new.txt", &hash],
    );
    folder.record("check a.wat --dir data::out --bless", 0);
    assert_mentions(&folder.read("a.result"), &[&format!("sha256 {hash} out/new.txt")]);
}

#[test]
fn its_own_folder_is_read_only_unless_files_are_expected() {
    let folder = Folder::new();
    folder.case("denied", creating_a_file(3), "exit 63").case(
        "copy",
        creating_a_file(3),
        &format!("sha256 {} new.txt", sha256("new.txt")),
    );
    folder.record("check .", 0);
    assert!(!folder.path("new.txt").exists());
}

#[test]
fn large_output_is_hashed_and_takes_no_memory() {
    let folder = Folder::new();
    let flood = r#"(func (export "_start") (local $i i32) (loop $next (call $print (i32.const 1) (i32.const 4096) (i32.const 4000))
                     (br_if $next (i32.ne (i32.const 2500) (local.tee $i (i32.add (local.get $i) (i32.const 1)))))))"#;
    folder.case(
        "a",
        wasi_module("", "", flood),
        &format!("sha256 {}", sha256(vec![0; 10_000_000])),
    );
    let record = folder.record("memory . --warmup-iterations 0 --result-iterations 2", 0);
    assert!(number(&record.variant("a", "wasmtime")["memory"]["peak_bytes"]) < 2e6);
}

pub fn sightglass_module(after_start: &str) -> String {
    let print = "(call $print (i32.const 1) (i32.const 1024) (i32.const 8)) (call $print \
                 (i32.const 2) (i32.const 1024) (i32.const 4))";
    let start = format!(
        r#"{SPIN} (export "bench_end" (func $end))
           (func (export "_start") (call $spin (i32.const 90000)) {print} call $start (call $spin (i32.const 100)) {after_start})"#
    );
    wasi_module(BENCH, "one\\ntwo\\n", &start)
}

#[test]
fn a_sightglass_suite_runs_as_it_is() {
    let folder = Folder::new();
    folder.write("all.suite", "# all\r\nbz2/benchmark.wat\r\n\r\nshootout/exits.wat\r\n");
    folder
        .write("bz2/benchmark.wat", sightglass_module("call $end (call $spin (i32.const 90000))"))
        .write("unlisted.wat", "");
    folder
        .write("bz2/benchmark.stdout.expected", "one\r\ntwo")
        .write("bz2/benchmark.stderr.expected", "one");
    folder
        .write("shootout/exits.wat", sightglass_module("(call $exit (i32.const 0))"))
        .write("shootout/default.stdout.expected", "one\ntwo");
    folder
        .native(
            "libengine.so",
            "void bench_start(void) { abort(); } void bench_end(void) { abort(); }",
        )
        .write(
            "twin.c",
            r#"#include <stdio.h>
           void bench_start(void), bench_end(void); static int calls;
           int native_entry(void) { if (calls++ || !fopen("benchmark.wat", "r")) return 1;
             puts("one\ntwo"); fputs("one", stderr); bench_start(); bench_end(); return 0; }"#,
        );
    folder.shell("cc -shared -fPIC twin.c -L. -lengine -o bz2/benchmark.so; rm libengine.so");
    let record = folder.record("run all.suite --iterations 4 --verbose", 0);
    assert_eq!(record.names(), ["bz2/benchmark", "shootout/exits"]);
    assert_eq!(record.verdicts("bz2/benchmark").len(), 1);
    for name in record.names() {
        assert_eq!(record.variant(name, "wasmtime")["checked"], true);
        assert!(
            (500.0..520.0)
                .contains(&number(&record.variant(name, "wasmtime")["counts"]["fuel_per_op"])),
            "only the span counts"
        );
    }
    folder
        .write("shootout/default.stdout.expected", "one\nthree")
        .write("bz2/benchmark.stderr.expected", "");
    let record = folder.record("check all.suite", 1);
    record.assert_status(
        "shootout/exits",
        "wasmtime",
        "wrong",
        &[r#"stdout line 2: expected "three", got "two""#],
    );
    record.assert_status("bz2/benchmark", "native", "wrong", &["stderr line 1"]);
    folder.record("check all.suite --bless", 0);
    assert_eq!(
        [
            folder.read("shootout/exits.stdout.expected"),
            folder.read("shootout/default.stdout.expected")
        ],
        ["one\ntwo\n", "one\nthree"]
    );
}

/// Claims that each call returns `result` and takes 125 µs.
pub fn harness(result: &str) -> String {
    format!(
        r#"int main(int n, char **v) {{ for (int i = 0; i < atoi(v[1]); i++)
             printf("Iteration %d, result = %d, sec = 0.000, ops / sec = 8000.000\n", i, {result}); }}"#
    )
}

#[test]
fn a_harness_executable_is_timed_and_checked_from_its_lines() {
    let folder = Folder::new();
    for (name, source) in [
        ("a", harness("-5")),
        ("late", harness("i == 2 ? 0 : -5")),
        ("mute", "int main(void) {}".into()),
    ] {
        folder.case(name, returning(-5), "int -5").native(&format!("native/{name}"), &source);
    }
    folder
        .case("old", returning(-5), "int -5")
        .native("native/old", r#"int main(void) { puts("ops/sec = 8000.0"); }"#);
    let record = folder.record("run . --iterations 40", 1);
    assert_eq!(
        ["a", "old"].map(|name| number(&record.variant(name, "native")["time"]["wall_ns_per_op"])),
        [125e3; 2]
    );
    assert_eq!(
        ["a", "old"].map(|name| record.variant(name, "native")["checked"] == true),
        [true, false]
    );
    record.assert_status("late", "native", "wrong", &["expected int -5, got 0"]);
    record.assert_status("mute", "native", "error", &["printed no line"]);
}

#[test]
fn a_test_harness_gets_a_warning() {
    let folder = Folder::new();
    folder.case("a", wasi_module("", "RUST_TEST_THREADS", r#"(func (export "_start"))"#), "exit 0");
    assert_mentions(
        &folder.record("check .", 0).warnings("a", "wasmtime"),
        &["the harness is what is timed"],
    );
}

#[test]
fn spaces_after_the_expected_output_do_not_count_and_those_within_it_are_named() {
    let folder = Folder::new();
    folder.write("a.wat", hello("")).write("a.stdout.expected", "hello\n  \n\t\n");
    folder.write("b.wat", hello("")).write("b.stdout.expected", "hello \n");
    let record = folder.record("check .", 1);
    record.assert_status("a", "wasmtime", "ok", &[]);
    record.assert_status("b", "wasmtime", "wrong", &["only the spaces at its end differ"]);
}
