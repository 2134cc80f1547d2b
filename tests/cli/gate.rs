//! What `compare` needs no measuring for, and what short rounds and few calls would miss.

use crate::support::*;
use crate::timing::sometimes_slower;
use serde_json::{Value, json};

const SAME_AT_ONCE: &str = "both sides have the same module, inputs and engine";

fn is_same_at_once(folder: &Folder, arguments: &str) -> bool {
    let ran = folder.run(&format!("compare {arguments} --iterations 4 --threshold 1e6"));
    assert_eq!(ran.code, 0, "{ran:?}");
    ran.stdout.contains(SAME_AT_ONCE)
}

#[test]
fn the_same_module_is_the_same_at_once_even_when_strict() {
    let folder = Folder::new();
    let described = r#"(module $renamed (@custom "producers" "\00") (@custom ".debug_info" "x")"#;
    folder.case("a", spinning(1000), "1").case(
        "b",
        spinning(1000).replace("(module", described),
        "1",
    );
    let record = folder.record("compare a.wat b.wat --strict --threshold 0 --metric time,fuel", 0);
    assert_eq!(record.verdicts("b"), ["same", "same"]);
    assert_eq!(record.case("b")["comparisons"][0]["message"], SAME_AT_ONCE);
    let head = record.variant("b", "head");
    assert!(
        number(&head["time"]["ns_per_op"]) > 0.0 && number(&head["counts"]["fuel_per_op"]) > 5000.0
    );
    assert!(is_same_at_once(&folder, "a.wat b.wat"));
    assert!(!is_same_at_once(&folder, "a.wat b.wat --always-measure"));
    assert!(!is_same_at_once(folder.case("b", spinning(1001), "1"), "a.wat b.wat"));
}

#[test]
fn the_same_module_with_other_inputs_is_measured() {
    let command = wasi_module(PATH_OPEN, "", r#"(func (export "_start"))"#);
    let with = |base: (&str, &str), head: (&str, &str)| {
        let folder = Folder::new();
        for (side, (file, content)) in [("base", base), ("head", head)] {
            folder
                .case(&format!("{side}/m/a"), &command, "exit 0")
                .write(&format!("{side}/in"), side);
            folder.write(&format!("{side}/{file}"), content);
        }
        is_same_at_once(&folder, "base head")
    };
    let manifest = |line| ("wasmbench.toml", line);
    assert!(with(("m/data", "1"), ("m/data", "1")));
    assert!(!with(("m/data", "1"), ("m/data", "2")));
    assert!(!with(("m/data", "1"), ("m/other", "1")));
    assert!(!with(manifest("[defaults]\nargs = ['1']"), manifest("[defaults]\nargs = ['2']")));
    assert!(!with(manifest("[defaults]\nenv = { A = '1' }"), manifest("")));
    assert!(!with(manifest("[defaults]\nstdin = 'in'"), manifest("[defaults]\nstdin = 'in'")));
    assert!(!with(
        manifest("[defaults]\ndirs = ['.::/d']"),
        manifest("[defaults]\ndirs = ['.::/d']")
    ));
}

fn every(period: u32) -> String {
    format!("(i32.eqz (i32.rem_u (global.get $calls) (i32.const {period})))")
}

#[test]
fn rare_work_counts_in_fuel() {
    let folder = Folder::new();
    folder.case("a", sometimes_slower(2000, &every(5000), 1), "1");
    folder.case("b", sometimes_slower(2000, &every(5000), 50_000_000), "1");
    let record = folder.record("compare a.wat b.wat --metric fuel", 3);
    assert_eq!(record.verdicts("b"), ["worse"]);
    let [base, head] = ["base", "head"].map(|side| &record.variant("b", side)["counts"]);
    assert_eq!((&base["fuel_per_op"], &base["fuel_ops"]), (&head["fuel_per_op"], &json!(100)));
    assert_eq!(
        (&base["long_run_fuel_ops"], &head["long_run_fuel_ops"]),
        (&json!(131_072), &json!(65_536))
    );
    assert!((number(&record.case("b")["comparisons"][0]["ratio"]) - 5.95).abs() < 0.05);

    for side in ["a", "b"] {
        folder.write(&format!("{side}/m.wat"), folder.read(&format!("{side}.wat")));
        folder.record(&format!("run {side} --metric fuel {BRIEF} --output {side}.json"), 0);
    }
    let ran = folder.run("compare a.json b.json --metric fuel");
    assert_eq!(ran.code, 3, "stored records see it too");
    assert_mentions(&ran.stdout, &["fuel is from an instance that made 65536 to 131072 calls"]);
}

#[test]
fn a_slow_instance_now_and_then_counts_in_fuel() {
    let random = r#"(import "wasi_snapshot_preview1" "random_get" (func $random (param i32 i32) (result i32)))"#;
    let with_turns = |unlucky: u32| {
        let turns = format!(
            "(select (i32.const 100) (i32.const {unlucky}) (i32.rem_u (i32.load (i32.const 64)) (i32.const 10)))"
        );
        let draw = "(drop (call $random (i32.const 64) (i32.const 4)))";
        wasi_module(
            random,
            "",
            &format!(
                r#"{SPIN} (func (export "wasmbench_setup") {draw}) (func (export "bench_a") (call $spin {turns}))"#
            ),
        )
    };
    let folder = Folder::new();
    folder.case("a", with_turns(100), "any").case("b", with_turns(300), "any");
    let record = folder.record("compare a.wat b.wat --metric fuel", 3);
    assert!((number(&record.case("b:bench_a")["comparisons"][0]["ratio"]) - 1.2).abs() < 0.06);
}

#[test]
fn long_calls_share_a_core_and_are_still_checked() {
    let folder = Folder::new();
    let command = |turns: u32, after: &str| {
        hello(&format!("(call $spin (i32.const {turns})) {after}"))
            .replace("(memory", &format!("{SPIN} (memory"))
    };
    folder.case("a", command(100_000_000, ""), "stdout hello").case(
        "b",
        command(300_000_000, ""),
        "stdout hello",
    );
    let record = folder.record("compare a.wat b.wat --iterations 8", 3);
    let time = &record.variant("b", "head")["time"];
    assert_eq!(
        (&time["shared_core"], &time["aligned"], &time["ops"]),
        (&json!(true), &json!(true), &json!(8))
    );
}

#[test]
fn times_from_different_methods_get_no_verdict() {
    let folder = Folder::new();
    folder.case("a", spinning(1000), "1").case("b", spinning(1001), "1");
    let mut run = folder.record(&format!("run b.wat {BRIEF} --output run.json"), 0).0;
    folder.record("compare a.wat b.wat --iterations 4 --threshold 1e6 --output gate.json", 0);
    let time: &mut Value = &mut run["cases"][0]["variants"][0]["time"];
    assert_eq!(time.as_object_mut().unwrap().remove("method").unwrap(), "run-3");
    folder.write("released.json", run.to_string());
    for other in ["gate.json", "released.json"] {
        let record = folder.record(&format!("compare run.json {other} --strict"), 3);
        assert_eq!(record.verdicts("b"), ["none"]);
        assert_mentions(&record.case("b").to_string(), &["different methods"]);
    }
}

#[cfg(feature = "history")]
#[test]
fn only_runs_times_enter_a_timeline() {
    let folder = Folder::new();
    folder.case("a", spinning(1000), "1").case("b", spinning(1001), "1");
    let saved = "--save --db h.db --branch main --iterations 4";
    folder.record(&format!("run b.wat {saved} --commit one"), 0);
    folder.record(&format!("compare a.wat b.wat --threshold 1e6 {saved} --commit two"), 0);
    let commits = |metric: &str| {
        let ran = folder.run(&format!("history show b --db h.db --branch main --metric {metric}"));
        ["one", "two"].map(|commit| ran.stdout.contains(commit))
    };
    assert_eq!((commits("time"), commits("size")), ([true, false], [true, true]));
}
