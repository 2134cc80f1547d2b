//! What a reader sees first, and which warnings follow.

use crate::support::*;
use serde_json::{Value, json};

#[test]
fn the_answer_leads_and_a_long_name_stays_whole() {
    let folder = Folder::new();
    let name = "a-rather-long-folder/and-an-even-longer-name-for-the-module-in-it";
    for (side, turns) in [("old", 100), ("new", 900)] {
        folder.case(&format!("{side}/{name}"), spinning(turns), "1");
    }
    let said = folder.run("compare old new --metric fuel --iterations 4").stdout;
    assert!(said.starts_with(&format!("{name}: fuel on wasmtime is worse")), "{said}");
    let said = folder.run(&format!("run old {BRIEF} --engine wasmtime,pulley")).stdout;
    assert!(said.starts_with("pulley takes ") && said.contains(&format!("\n{name}\n")), "{said}");
}

#[test]
fn warnings_come_once_a_kind_and_only_where_they_matter() {
    let folder = Folder::new();
    for name in ["a", "b", "c"] {
        folder.case(&format!("s/{name}"), spinning(100), "1");
    }
    let mut record = folder.record("compare s s --metric size", 0).0;
    for (case, figure) in record["cases"].as_array_mut().unwrap().iter_mut().zip([1, 1, 2]) {
        let kinds = ["near-floor", "busy-machine", "fuel-failed"];
        let messages = kinds.map(|kind| format!("{kind} {figure}"));
        let details: Vec<Value> = (kinds.iter().zip(&messages))
            .map(|(kind, message)| json!({"kind": kind, "message": message}))
            .collect();
        case["comparisons"][0]["metric"] = "time".into();
        for variant in case["variants"].as_array_mut().unwrap() {
            (variant["warnings"], variant["warning_details"]) = (json!(messages), json!(details));
        }
    }
    folder.write("a.json", record.to_string());
    assert_eq!(
        folder.run("report a.json").stderr,
        "warning: a, b: near-floor 1\n  Likewise c; --verbose gives each.\n\
         note: --verbose shows 1 warning that you need not act on\n"
    );
    let verbose = folder.run("report a.json --verbose").stderr;
    assert_mentions(&verbose, &["c: near-floor 2", "a, b: busy-machine 1"]);
    assert!(!verbose.contains("fuel-failed"), "{verbose}");
}

#[test]
fn exports_suit_their_readers() {
    let folder = Folder::new();
    folder.case("a", spinning(100), "1");
    let of = |command: &str, format: &str| {
        folder
            .run(&format!("{command} a.wat --iterations 4 --warmup-iterations 1 --format {format}"))
            .stdout
    };
    assert_mentions(&of("run --metric fuel", "gobench"), &["\nUnit fuel/op assume=exact\n"]);
    assert_eq!(of("phases", "gobench").matches("/phase=compile ").count(), 4);
    let speedscope: Value = serde_json::from_str(&of("run", "speedscope")).unwrap();
    assert_eq!(speedscope["profiles"][0]["samples"], json!([[0]]));
    // `mx benchtable` averages the points of these names, and divides by their number.
    for (command, unit) in [("run", "ops/s"), ("memory", "MB"), ("phases", "ms")] {
        let mx: Value = serde_json::from_str(&of(command, "mx")).unwrap();
        let is_score = |own: &&Value| {
            ["warmup", "time", "throughput"].iter().any(|name| own["metric.name"] == *name)
        };
        let scores: Vec<&Value> = items(&mx["queries"]).iter().filter(is_score).collect();
        assert!(scores.iter().all(|own| own["metric.unit"] == unit), "{command}");
        let has_score =
            |own: &Value| scores.iter().any(|score| score["benchmark"] == own["benchmark"]);
        assert!(items(&mx["queries"]).iter().all(has_score), "{command}");
    }
}

#[test]
fn a_page_lists_cases_and_names_the_basis_of_its_ratios() {
    let folder = Folder::new();
    folder.case("a", spinning(100), "1");
    let list = folder.run("list a.wat --format html").stdout;
    assert!(list.contains("benchmarkRun") && !list.contains("skipped"), "{list}");
    let run =
        folder.run(&format!("run a.wat {BRIEF} --engine wasmtime,pulley --format html")).stdout;
    assert_mentions(&run, &[">vs wasmtime<", "as long as wasmtime"]);
}
