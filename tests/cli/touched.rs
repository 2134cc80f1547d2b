//! What `compare` knows of the functions that a case executes.

use crate::support::*;
use serde_json::{Value, json};

/// `bench_a` calls `$turn` so many times, and `bench_b` does not. `more` comes before both.
fn module(more: &str, turn: &str, turns: &str) -> String {
    format!(
        r#"(module (memory 1) {more} (global $calls (mut i32) (i32.const 0))
             (func $turn (param i32) (result i32) {turn})
             (func $a (export "bench_a") (local $left i32)
               (global.set $calls (i32.add (global.get $calls) (i32.const 1)))
               (local.set $left {turns})
               (loop (br_if 0 (local.tee $left (call $turn (local.get $left))))))
             (func $b (export "bench_b") (drop (i32.load (i32.const 2048)))))"#
    )
}

const TURN: &str = "(i32.sub (local.get 0) (i32.const 1))";

fn compare([base, head]: [String; 2], flags: &str) -> (Folder, String) {
    let folder = Folder::new();
    folder.write("base/m.wat", base);
    folder.write("head/m.wat", head);
    (folder, format!("compare base head {flags}"))
}

fn changed(record: &Record, case: &str) -> Value {
    record.case(case)["changed_functions"].clone()
}

#[test]
fn a_change_names_its_functions_and_leaves_other_cases_untouched() {
    let dearer = format!("(drop (i32.mul (local.get 0) (local.get 0))) {TURN}");
    let sides =
        [module("", TURN, "(i32.const 100)"), module("(func $unused)", &dearer, "(i32.const 100)")];
    let (folder, command) = compare(sides, "--metric fuel");
    let record = folder.record(&command, 3);
    let turn = json!({"name": "turn", "fuel_per_op": [400.0, 700.0], "calls_per_op": [100.0, 100.0], "has_other_code": true});
    assert_eq!(changed(&record, "m:bench_a"), json!([turn]));
    assert_eq!(record.case("m:bench_a")["comparisons"][0]["basis"], "count");
    assert_mentions(
        &folder.run(&command).stdout,
        &["what changed in m:bench_a", "+300 fuel  turn (other code)"],
    );

    // So wide a threshold passes on any machine.
    let timed = folder.record("compare base head --threshold 900 --filter bench_b", 0);
    assert_eq!(changed(&timed, "m:bench_b"), json!([]));
    assert_eq!(timed.case("m:bench_b")["comparisons"][0]["basis"], "untouched");
    let in_full =
        folder.record("compare base head --threshold 900 --filter bench_b --always-measure", 0);
    assert_eq!(in_full.case("m:bench_b")["comparisons"][0]["basis"], "interval");
}

#[test]
fn rare_work_that_only_data_asks_for_touches_a_case() {
    let turns = "(select (i32.const 1) (i32.load (i32.const 0)) (i32.rem_u (global.get $calls) (i32.const 5000)))";
    let sides =
        ["01", "09"].map(|rare| module(&format!(r#"(data (i32.const 0) "\{rare}")"#), TURN, turns));
    let (folder, command) = compare(sides, "--threshold 900 --filter bench_a");
    let record = folder.record(&command, 0);
    assert_eq!(changed(&record, "m:bench_a")[0]["has_other_code"], false);
    assert_eq!(record.case("m:bench_a")["comparisons"][0]["basis"], "interval");
}

#[test]
fn bulk_bytes_that_explain_a_change_in_fuel_are_named() {
    let copying =
        |bytes| format!("(memory.copy (i32.const 0) (i32.const 9000) (i32.const {bytes})) {TURN}");
    let (folder, command) = compare(
        [8, 800].map(|bytes| module("", &copying(bytes), "(i32.const 1)")),
        "--metric fuel",
    );
    assert_mentions(
        &folder.run(&command).stdout,
        &["mostly bytes of `memory.copy`", "changed by +0.0%"],
    );
}

/// Each call touches so many more bytes, until it has touched `most`.
fn growing(bytes: u32, most: u32) -> String {
    format!(
        r#"(module (memory 1) (global $used (mut i32) (i32.const 0))
             (func (export "bench_a")
               (br_if 0 (i32.ge_u (global.get $used) (i32.const {most})))
               (global.set $used (i32.add (global.get $used) (i32.const {bytes})))
               (if (i32.ge_u (global.get $used) (i32.shl (memory.size) (i32.const 16)))
                 (then (drop (memory.grow (i32.const 1)))))
               (i32.store8 (global.get $used) (i32.const 1))))"#
    )
}

#[test]
fn a_new_or_larger_leak_is_worse_and_a_bounded_cache_or_an_old_leak_is_not() {
    const ENDLESS: u32 = 1 << 31;
    let judged = |base: String, head: String, code| {
        let (folder, command) = compare([base, head], "--metric memory --threshold 50");
        folder.record(&command, code).case("m:bench_a")["comparisons"][0].clone()
    };
    for before in [0, 64] {
        let leak = judged(growing(before, ENDLESS), growing(208, ENDLESS), 3);
        assert_eq!(leak["basis"], "growth");
        assert!((leak["costs"][1].as_f64().unwrap() - 208.0).abs() < 5.0, "{leak}");
    }
    assert_ne!(judged(growing(0, ENDLESS), growing(208, 1 << 20), 0)["basis"], "growth");
    assert_ne!(judged(growing(200, ENDLESS), growing(208, ENDLESS), 0)["basis"], "growth");
}

#[test]
#[ignore = "needs node"]
fn a_scripts_new_leak_is_worse_and_its_garbage_is_not() {
    let folder = Folder::new();
    for (side, keep) in
        [("base", ""), ("leaks", "kept.push(made);"), ("settles", "kept[calls++ % 500] = made;")]
    {
        let script = format!(
            "const kept = []; let calls = 0;
             export function bench_a() {{ const made = new Array(30).fill(0.5); {keep} return made.length; }}"
        );
        folder.write(&format!("{side}/s.wasmbench.mjs"), script);
    }
    let basis = |head: &str, code| {
        let record =
            folder.record(&format!("compare base {head} --metric memory --threshold 900"), code);
        record.case("s:bench_a")["comparisons"][0]["basis"].clone()
    };
    assert_eq!(basis("leaks", 3), "growth");
    assert_ne!(basis("settles", 0), "growth");
}
