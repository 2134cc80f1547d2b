//! The guest ABI, by hand.

use crate::support::*;

const IMPORTS: &str = r#"
    (import "wasmbench" "count" (func $count (param i32 i32 i64)))
    (import "wasmbench" "enter" (func $enter (param i32 i32)))
    (import "wasmbench" "leave" (func $leave))
    (import "wasmbench" "fail" (func $fail (param i32 i32)))
    (memory 1) (data (i32.const 0) "hits\1b[2J")"#;

/// Holds a variant of `abilities.c` or `abilities.rs` to its counts.
pub fn assert_abilities(record: &Record, stem: &str) {
    for engine in ["wasmtime", "native"] {
        for size in [100.0, 2000.0] {
            let variant = record.variant(&format!("{stem}:bench_sized_{size}"), engine);
            let (counts, time) = (&variant["counts"], &variant["time"]);
            assert_eq!(counts["alloc_calls_per_op"], 3.0, "{engine}: {variant}");
            assert_eq!(counts["alloc_bytes_per_op"], 3.0 * size);
            // Rust's own start-up holds a few bytes more.
            assert!((0.0..64.0).contains(&(number(&counts["peak_heap_bytes"]) - 5000.0 - size)));
            assert_eq!(counts["counters"], serde_json::json!({"blocks": 6.0}));
            let [outer, inner] = items(&counts["spans"]) else { panic!("{counts}") };
            assert_eq!(inner["path"], serde_json::json!(["outer", "inner"]));
            assert_eq!([&outer["calls_per_op"], &inner["calls_per_op"]], [1.0, 3.0]);
            let parts = number(&outer["exclusive_ns"]) + number(&inner["inclusive_ns"]);
            assert!((number(&outer["inclusive_ns"]) - parts).abs() < 1e-6);
            assert_eq!(number(&time["bytes_per_second"]), size * number(&time["ops_per_second"]));
        }
        let plain = record.variant(&format!("{stem}:bench_plain"), engine);
        assert_eq!(plain["counts"]["items_per_op"], 4);
        let status = if engine == "native" { "crashed" } else { "trapped" };
        record.assert_status(&format!("{stem}:bench_fails"), engine, status, &["out of cheese"]);
    }
}

#[test]
fn a_case_written_by_hand_reports_and_its_mistakes_cost_no_time() {
    let folder = Folder::new();
    let name = "(i32.const 0) (i32.const 8)";
    folder.write(
        "a.wat",
        format!(
            r#"(module {IMPORTS}
                 (func (export "bench_good") (call $enter {name}) (call $count {name} (i64.const 5)) (call $leave))
                 (func (export "bench_unpaired") (call $leave))
                 (func (export "bench_wild") (call $count (i32.const -1) (i32.const 4) (i64.const 1))))"#
        ),
    );
    let record = folder.record(&format!("run a.wat {BRIEF}"), 0);
    let counts = &record.variant("a:bench_good", "wasmtime")["counts"];
    assert_eq!(counts["counters"]["hits\u{1b}[2J"], 5.0);
    assert!(counts.get("alloc_bytes_per_op").is_none());
    for (name, cause) in
        [("a:bench_unpaired", "not entered"), ("a:bench_wild", "outside its memory")]
    {
        assert_mentions(&record.warnings(name, "wasmtime"), &[cause]);
        assert!(record.variant(name, "wasmtime")["time"].is_object());
    }
    let table = folder.run(&format!("run a.wat --case a:bench_good --verbose {BRIEF}")).stdout;
    assert_mentions(&table, &["counter  hits\\u{1b}[2J: 5 per operation", "span     hits"]);
}

#[test]
fn a_twin_that_does_not_report_gets_no_counts() {
    let folder = Folder::new();
    let import = r#"(import "wasmbench" "allocated" (func $allocated (param i32 i32)))"#;
    let body = "(call $allocated (i32.const 8) (i32.const 40))";
    folder.write("a.wat", format!(r#"(module {import} (func (export "bench_a") {body}))"#));
    folder.native("native/a.so", "void bench_a(void) {}");
    let record = folder.record(&format!("run a.wat {BRIEF}"), 0);
    assert_eq!(record.variant("a:bench_a", "wasmtime")["counts"]["alloc_bytes_per_op"], 40.0);
    assert!(record.variant("a:bench_a", "native").get("counts").is_none());
}

#[test]
fn run_shows_and_exports_each_metric_that_was_asked_for() {
    let folder = Folder::new();
    folder.case("a", hello(""), "stdout hello");
    let ran =
        folder.run(&format!("run . --metric fuel,host-calls,gzip-size {BRIEF} --output r.json"));
    assert_mentions(&ran.stdout, &["fuel/op", "host-calls/op", "gzip-size"]);
    assert_mentions(&folder.run("report r.json --format bencher").stdout, &["host-calls"]);
}
