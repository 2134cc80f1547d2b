//! A figure means what its label says, or a warning says what it is.

use crate::support::*;

const CLOCK: &str = r#"(import "wasi_snapshot_preview1" "clock_time_get" (func $clock (param i32 i64 i32) (result i32)))"#;
const NOW: &str = r#"(func $now (result i64)
    (drop (call $clock (i32.const 1) (i64.const 1) (i32.const 16))) (i64.load (i32.const 16)))"#;
const TOUCHED: &str = "static void *touched(int size) { volatile char *all = malloc(size);
    for (int at = 0; at < size; at += 4096) all[at] = 1; return (void *)all; }";

#[test]
fn only_a_case_that_works_until_a_deadline_is_told_so() {
    let folder = Folder::new();
    let until = r#"(func (export "_start") (local $end i64)
        (local.set $end (i64.add (call $now) (i64.const 100000000)))
        (loop $more (br_if $more (i64.lt_u (call $now) (local.get $end)))))"#;
    let timed = r#"(func (export "_start") (drop (call $now)) (call $spin (i32.const 30000000)) (drop (call $now)))"#;
    folder.case("a", wasi_module(CLOCK, "", &format!("{NOW} {until}")), "any");
    folder.case("b", wasi_module(CLOCK, "", &format!("{NOW} {SPIN} {timed}")), "any");
    let record = folder.record("run . --iterations 1", 0);
    let has_deadline = |name| record.warnings(name, "wasmtime").contains("until a deadline");
    assert_eq!(["a", "b"].map(has_deadline), [true, false]);
}

#[test]
fn a_twin_without_work_is_called_that_with_no_count_of_fuel() {
    let folder = Folder::new();
    folder
        .case("a", spinning(30_000_000), "1")
        .native("native/a.so", "int benchmarkRun(void) { return 1; }");
    for command in ["run", "profile"] {
        let record = folder.record(&format!("{command} . {BRIEF}"), 0);
        assert_mentions(&record.warnings("a", "native"), &["optimised away"]);
    }
}

#[test]
fn the_table_shows_memory_that_a_twin_gave_back() {
    let twin = r#"int benchmarkRun(void) { free(touched(64 << 20)); return 1; }"#;
    let folder = Folder::new();
    folder.case("a", returning(1), "1").native("native/a.so", &format!("{TOUCHED} {twin}"));
    let table = folder.run("run . --iterations 2 --engine native").stdout;
    assert!(table.lines().nth(1).unwrap().ends_with(" MiB"), "{table}");
}

/// Touches `pages` more on each of its first `calls`, within 32 MiB.
fn growing(pages: u32, calls: u32) -> String {
    format!(
        r#"(module (memory 1 512) (global $calls (mut i32) (i32.const 0))
             (func (export "benchmarkRun") (result i32)
               (if (i32.lt_u (global.get $calls) (i32.const {calls})) (then
                 (global.set $calls (i32.add (global.get $calls) (i32.const 1)))
                 (memory.fill (i32.shl (memory.grow (i32.const {pages})) (i32.const 16))
                   (i32.const 7) (i32.const {}))))
               i32.const 1))"#,
        pages << 16
    )
}

#[test]
fn a_leak_that_fills_the_memory_fails_with_its_figure() {
    let folder = Folder::new();
    folder.case("late", growing(4, 999), "1").case("soon", growing(64, 999), "1");
    let record = folder.record("memory .", 1);
    record.assert_status("soon", "wasmtime", "trapped", &["grew by 4.00 MiB per operation"]);
    record.assert_status("late", "wasmtime", "trapped", &["grew by 2", "KiB per operation"]);
    let rate = number(&record.variant("late", "wasmtime")["memory"]["leak"]["bytes_per_op"]);
    assert!((rate / 262_144.0 - 1.0).abs() < 0.05, "{rate}");
}

#[test]
fn instances_are_warmed_until_they_settle_and_a_twins_is_a_process() {
    let twin = "int benchmarkRun(void) { static int calls; if (calls < 64) { calls++; touched(65536); } return 1; }";
    let folder = Folder::new();
    folder.case("a", growing(1, 64), "1").native("native/a.so", &format!("{TOUCHED} {twin}"));
    let record = folder.record("memory . --instances 6 --seconds 3", 0);
    for engine in ["wasmtime", "native"] {
        let instances = &record.variant("a", engine)["memory"]["instances"];
        let mebibytes = number(&instances["private_bytes"]) / f64::from(1 << 20);
        assert!((3.7..4.5).contains(&mebibytes), "{engine}: {instances}");
    }
}
