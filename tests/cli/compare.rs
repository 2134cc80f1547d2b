//! `compare` on suites and records. Exact metrics and gross differences keep these from flaking.

use crate::support::*;
use crate::timing::{EVERY_HUNDREDTH, FIRST_CALL, sometimes_slower};
use serde_json::{Value, json};

fn sides(base: &str, head: &str) -> Folder {
    let folder = Folder::new();
    folder.case("base/a", base, "int 1").case("head/a", head, "int 1");
    folder
}

#[test]
fn a_gross_slowdown_is_worse() {
    let folder = Folder::new();
    folder.case("old", spinning(10_000), "int 1").case("new", spinning(300_000), "int 1");
    let record = folder.record("compare old.wat new.wat --seconds 0.5", 3);
    let comparison = &record.case("new")["comparisons"][0];
    assert_eq!(
        [&comparison["verdict"], &comparison["subject"]["side"], &comparison["baseline"]["side"]],
        ["worse", "head", "base"]
    );
    assert!(number(&comparison["low"]) > 1.0 + number(&comparison["threshold"]));
    assert_eq!(
        folder.record("compare new.wat old.wat --seconds 0.5", 0).verdicts("old"),
        ["better"]
    );
}

#[test]
fn exact_metrics_get_exact_verdicts() {
    let with_memory =
        |pages| spinning(1010).replace("(module", &format!("(module (memory {pages})"));
    let folder = sides(&spinning(1000).replace("(module", "(module (memory 1)"), &with_memory(2));
    let record = folder.record("compare base head --metric fuel,linear-memory,size,code-size", 3);
    assert_eq!(record.verdicts("a"), ["same", "worse", "same", "same"]);
    let fuel = |side| number(&record.variant("a", side)["counts"]["fuel_per_op"]);
    assert_eq!(fuel("head") - fuel("base"), 50.0);
    folder.record("compare base head --metric fuel --threshold 0.5", 3);
    folder.record("compare base head --metric fuel --threshold 0.5 --threshold a=5", 0);
    folder
        .write("head/wasmbench.toml", "[case.a]\nthreshold = 0.5")
        .record("compare base head --metric fuel", 3);
    folder.assert_refused("compare base head --threshold b=5", &["names no case"]);
}

#[test]
fn resident_memory_is_judged_above_its_own_noise() {
    let touching = |bytes| {
        format!(
            r#"(module (memory 99) (func (export "benchmarkRun") (result i32) (memory.fill (i32.const 0) (i32.const 1) (i32.const {bytes})) i32.const 1))"#
        )
    };
    assert_eq!(
        sides(&touching(1), &touching(4 << 20))
            .record("compare base head --metric memory", 3)
            .verdicts("a"),
        ["worse"]
    );
    sides(&touching(1), &touching(9000)).record("compare base head --metric memory", 0);
}

#[test]
fn fuel_does_not_depend_on_clocks_random_numbers_or_names() {
    let imports = r#"(import "wasi_snapshot_preview1" "random_get" (func $random (param i32 i32) (result i32)))
                     (import "wasi_snapshot_preview1" "clock_time_get" (func $clock (param i32 i64 i32) (result i32)))
                     (import "wasi_snapshot_preview1" "args_sizes_get" (func $sizes (param i32 i32) (result i32)))"#;
    let spin = |address| {
        format!("(call $spin (i32.add (i32.load16_u (i32.const {address})) (i32.const 1)))")
    };
    let start = format!(
        r#"{SPIN} (func (export "_start") (drop (call $random (i32.const 16) (i32.const 2))) {}
             (drop (call $clock (i32.const 0) (i64.const 1) (i32.const 24))) {}
             (drop (call $sizes (i32.const 32) (i32.const 36))) {})"#,
        spin(16),
        spin(24),
        spin(36)
    );
    let folder = Folder::new();
    folder.case("a", wasi_module(imports, "", &start), "exit 0").case(
        "longer",
        wasi_module(imports, "", &start),
        "exit 0",
    );
    let record = folder.record("compare a.wat longer.wat --metric fuel --threshold 0", 0);
    assert_eq!(record.verdicts("longer"), ["same"]);
}

#[test]
fn fuel_leaves_out_the_first_call_and_includes_a_rare_pause() {
    let folder = sides(
        &sometimes_slower(1000, FIRST_CALL, 100_000_000),
        &sometimes_slower(1000, EVERY_HUNDREDTH, 10_000),
    );
    let record = folder.record("compare base head --metric fuel", 3);
    assert!((number(&record.case("a")["comparisons"][0]["ratio"]) - 1.1).abs() < 0.001);
}

#[test]
fn a_head_without_an_expectation_is_held_to_that_of_the_base() {
    let folder = Folder::new();
    folder.case("old", returning(7), "int 7").write("new.wat", returning(8));
    folder.record("compare old.wat new.wat", 1).assert_status(
        "new",
        "head",
        "wrong",
        &["expected int 7, got 8", "old.result"],
    );
}

#[test]
fn a_head_that_is_newly_skipped_gets_no_verdict() {
    let tail_call = r#"(module (func $one (result i32) i32.const 1) (func (export "benchmarkRun") (result i32) return_call $one))"#;
    let record = sides(&returning(1), tail_call).record(
        "compare base head --engine winch,wasmtime --metric size --threshold 900 --strict",
        3,
    );
    assert_eq!(record.verdicts("a"), ["none", "same"]);
}

#[test]
fn failures_win_except_on_the_base_side() {
    let folder = sides(&spinning(10), &spinning(1000));
    folder.case("base/fixed", returning(2), "int 1").case("head/fixed", returning(1), "int 1");
    folder.case("base/old", returning(1), "int 1").case("head/new", returning(1), "int 1");
    let ran = folder.run("compare base head --metric fuel");
    assert_eq!(ran.code, 3);
    assert_mentions(&ran.stdout, &["worse", "only in base", "only in head", "base wrong"]);
    assert_mentions(&ran.stderr, &["warning: fixed on wasmtime base: wrong"]);
    folder.record("compare base head --metric fuel --filter fixed", 0);
    folder.write("head/new.result", "int 2").record("compare base head --metric fuel", 1);
    folder.assert_refused("compare base head/new.wat", &["no case in common"]);
}

#[test]
fn inconclusive_is_a_warning_and_fails_only_when_strict() {
    let folder = sides(&spinning(1000), &spinning(1001));
    let ran = folder.run("compare base head --iterations 2");
    assert_eq!(ran.code, 0);
    assert_mentions(&ran.stderr, &["time is inconclusive", "raise --iterations"]);
    folder.record("compare base head --iterations 2 --strict", 3);
}

#[test]
fn confidence_counts_the_cases_of_all_shards_and_twins_need_naming() {
    let folder = sides(&returning(1), &returning(1));
    for side in ["base", "head"] {
        folder.native(&format!("{side}/native/a.so"), "int benchmarkRun(void) { return 1; }");
        for name in ["b", "c", "d"] {
            folder.case(&format!("{side}/{name}"), returning(1), "int 1");
        }
    }
    let flags = "--iterations 4 --always-measure --threshold 1e6 --shard 1/4";
    let record = folder.record(&format!("compare base head {flags}"), 0);
    assert_eq!(
        (record.verdicts("a").len(), number(&record.case("a")["comparisons"][0]["confidence"])),
        (1, 0.9975)
    );
    assert_eq!(
        folder
            .record(&format!("compare base head {flags} --engine wasmtime,native"), 0)
            .verdicts("a")
            .len(),
        2
    );
}

/// The stored record of format 1 as `base.json`, and an edited copy as `head.json`.
fn records(edit: impl Fn(&mut Value)) -> Folder {
    let mut record: Value = serde_json::from_slice(&fixture("record-v1.json")).unwrap();
    let folder = Folder::new();
    folder.write("base.json", fixture("record-v1.json"));
    edit(&mut record);
    folder.write("head.json", format!("\u{feff}{record:#}"));
    folder
}

fn slow_down(record: &mut Value) {
    let rounds = record["cases"][0]["variants"][1]["time"]["rounds"].as_array_mut().unwrap();
    for batch in rounds.iter_mut().flat_map(|round| round.as_array_mut().unwrap()) {
        batch["ns"] = json!(batch["ns"].as_u64().unwrap() * 3);
    }
}

#[test]
fn records_get_an_unpaired_verdict_and_a_warning() {
    let record = records(slow_down).record(
        "compare base.json head.json --metric time,fuel,memory,linear-memory,size,code-size",
        3,
    );
    assert_eq!(record.verdicts("c/sha256"), ["worse", "same", "same", "same", "same", "same"]);
    assert!((number(&record.case("c/sha256")["comparisons"][0]["ratio"]) - 3.0).abs() < 1e-9);
    assert_mentions(&record.0["warnings"].to_string(), &["measured apart"]);
    let ran = records(|_| {}).run("compare base.json head.json --threshold 0");
    assert_mentions(&ran.stderr, &["inconclusive", "would not settle it"]);
}

#[test]
fn records_from_elsewhere_get_no_verdict() {
    let both = "compare base.json head.json --metric time,fuel";
    let record = records(|record| {
        slow_down(record);
        record["machine"]["fingerprint"] = json!("other");
    })
    .record(both, 0);
    assert_eq!(record.verdicts("c/sha256"), ["none", "same"]);
    assert_mentions(&record.case("c/sha256").to_string(), &["different machines"]);
    let record = records(|record| record["tool"]["wasmtime"] = json!("1.0.0")).record(both, 2);
    assert_eq!(record.verdicts("c/sha256")[1], "none");
    assert_mentions(&record.case("c/sha256").to_string(), &["different wasmtime versions"]);
}

#[test]
fn records_that_count_different_calls_get_no_verdict_unless_the_head_is_dearer() {
    for (fuel, code, verdict) in [(1.0, 2, "none"), (1e9, 3, "worse")] {
        let counts = json!({"fuel_per_op": fuel, "fuel_ops": 10});
        let folder = records(|record| record["cases"][0]["variants"][1]["counts"] = counts.clone());
        let record = folder.record("compare base.json head.json --metric fuel", code);
        assert_eq!(record.verdicts("c/sha256"), [verdict]);
    }
}

#[test]
fn bad_records_are_refused() {
    records(|record| record["format"] = json!(2))
        .assert_refused("compare base.json head.json", &["head.json", "upgrade"]);
    records(|record| record["cases"] = json!(7))
        .assert_refused("compare base.json head.json", &["head.json is not a record"]);
    records(|_| {}).assert_refused("compare base.json .", &["another record"]);
}

#[test]
fn neither_a_filter_nor_shards_hide_a_broken_module() {
    let folder = Folder::new();
    let exports = r#"(module (func (export "bench_a")) (func (export "bench_b")))"#;
    folder.case("good/m", exports, "any").case("bad/m", "(module", "any");
    folder.case("good/other", exports, "any").case("bad/other", exports, "any");
    for choice in ["--filter bench_a", "--case m:bench_a"] {
        let record = folder.record(&format!("compare good bad --metric fuel {choice}"), 1);
        record.assert_status("m", "head", "error", &["m.wat"]);
    }
    let shards = [1, 2]
        .map(|index| folder.run(&format!("compare bad good --metric fuel --shard {index}/2")));
    assert!(shards.iter().all(|ran| ran.code == 0));
    assert_mentions(
        &shards.map(|ran| ran.stderr).concat(),
        &["warning: m on wasmtime base: error"],
    );
    folder.record("compare bad good --metric fuel --case m:bench_a --strict", 3);

    folder.shell("truncate -s 2G bad/m.wat");
    for choice in ["--filter bench_a", "--case m:bench_a"] {
        folder.record(&format!("check bad {choice}"), 1).assert_status(
            "m",
            "wasmtime",
            "error",
            &["cannot read"],
        );
    }
    folder.record("check bad --case other:bench_a", 0);
}
