//! What released versions stored opens, whole. `v1-more` has the fields and keys that format 1 gained.

use crate::support::*;
use serde_json::Value;

fn folder() -> Folder {
    let folder = Folder::new();
    folder.shell(&format!("cp -r '{}/tests/fixtures/v1-more/.' .", env!("CARGO_MANIFEST_DIR")));
    folder
}

/// Later fields may have been added.
fn holds(now: &Value, stored: &Value) -> bool {
    match (now, stored) {
        (_, Value::Object(fields)) => fields.iter().all(|(key, value)| holds(&now[key], value)),
        (Value::Array(now), Value::Array(stored)) => {
            now.len() == stored.len()
                && now.iter().zip(stored).all(|(now, stored)| holds(now, stored))
        }
        _ => now == stored,
    }
}

#[test]
fn records_lose_nothing() {
    let folder = folder();
    for file in ["run.json", "compare.json", "tune.json"] {
        let stored = serde_json::from_str(&folder.read(file)).unwrap();
        assert!(holds(&folder.record(&format!("report {file}"), 0).0, &stored), "{file}");
    }
    let record = folder.record("compare run.json run.json --metric fuel --engine wasmtime", 0);
    assert_eq!(record.verdicts("q:bench_seven"), ["same"]);
    assert_eq!(
        folder.record("report run.json", 0).variant("q:bench_skipped", "winch")["reason"],
        "left-out"
    );
}

#[test]
fn a_suite_and_its_bundle_pass() {
    let folder = folder();
    for (suite, cases) in [("suite --config ci", 4), ("bundle.zip", 3)] {
        let record = folder.record(&format!("check {suite}"), 0);
        let checked = record
            .names()
            .into_iter()
            .filter(|name| record.variant(name, "wasmtime")["checked"] == true);
        assert_eq!(checked.count(), cases, "{suite}");
    }
}

#[test]
fn a_database_holds_what_its_export_does() {
    let folder = folder();
    for command in [
        "export --db history.db 1.jsonl",
        "import --db new.db history.jsonl",
        "export --db new.db 2.jsonl",
    ] {
        assert_eq!(folder.run(&format!("history {command}")).code, 0, "{command}");
    }
    for file in ["1.jsonl", "2.jsonl"] {
        assert_eq!(folder.read(file), folder.read("history.jsonl"), "{file}");
    }
}
