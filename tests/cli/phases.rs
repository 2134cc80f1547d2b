//! `phases`, and `compare` on one.

use crate::support::*;

const ALL: [&str; 7] = [
    "validate",
    "compile",
    "serialise",
    "deserialise",
    "deserialise-file",
    "instantiate",
    "first-call",
];

fn measured<'a>(record: &Record, name: &str, engine: &str) -> Vec<&'a str> {
    let times = &record.variant(name, engine)["phases"]["times"];
    ALL.into_iter().filter(|phase| times[phase].is_object()).collect()
}

#[test]
fn every_phase_is_measured_on_every_wasmtime_engine() {
    let folder = Folder::new();
    folder.case("export", spinning(10), "1").case("command", hello(""), "stdout hello");
    folder.write("component.wat", fixture("command.wat"));
    let record = folder
        .record("phases . --engine wasmtime,winch,pulley --warmup-iterations 2 --iterations 5", 0);
    for (name, engine) in ["export", "command", "component"]
        .into_iter()
        .flat_map(|name| ["wasmtime", "winch", "pulley"].map(|engine| (name, engine)))
    {
        assert_eq!(measured(&record, name, engine), ALL, "{name} on {engine}");
        let phases = &record.variant(name, engine)["phases"];
        let compile = &phases["times"]["compile"];
        assert_eq!((items(&compile["runs"]).len(), &compile["warmup_runs"]), (5, &2.into()));
        assert!(
            ["min_ns", "p50_ns", "p90_ns", "max_ns"]
                .map(|field| number(&compile[field]))
                .is_sorted()
        );
        assert!(number(&phases["compile_peak_bytes"]) > 0.0 && phases.get("gc").is_none());
        assert_eq!(phases["passes"].to_string().contains("Register allocation"), engine != "winch");
    }
    let record = folder.record("phases export.wat --seconds 600", 0);
    let time = &record.variant("export", "wasmtime")["phases"]["times"]["instantiate"];
    assert_eq!((items(&time["runs"]).len(), &time["warmup_runs"]), (50, &100.into()));
}

#[test]
fn a_module_that_cannot_run_still_has_its_phases() {
    let folder = Folder::new();
    folder
        .write("imports.wat", r#"(module (import "js" "f" (func)) (func (export "bench_a")))"#)
        .write("empty.wat", "(module)")
        .write("start.wat", "(module (start 0) (func unreachable))")
        .write("invalid.wat", "(module (func (result i32)))")
        .case("wrong", returning(1), "2");
    let record = folder.record(&format!("phases . {BRIEF}"), 1);
    for (name, status, phases) in [
        ("imports", "ok", 6),
        ("empty", "ok", 6),
        ("start", "ok", 5),
        ("invalid", "error", 0),
        ("wrong", "wrong", 5),
    ] {
        record.assert_status(name, "wasmtime", status, &[]);
        assert_eq!(measured(&record, name, "wasmtime"), ALL[..phases], "{name}");
    }
    assert_mentions(&record.warnings("start", "wasmtime"), &["cannot be run", "unreachable"]);
    let comparison = folder.record(
        &format!("compare empty.wat empty.wat --metric validate --threshold 10000 {BRIEF}"),
        0,
    );
    assert_eq!(comparison.verdicts("empty"), ["same"]);
}

#[test]
fn collections_are_counted_in_a_gc_module() {
    let folder = Folder::new();
    folder.write(
        "a.wat",
        r#"(module (type $bytes (array i8)) (global $last (mut anyref) (ref.null any))
             (func (export "benchmarkRun") (local $n i32)
               (loop $next
                 (global.set $last (array.new_default $bytes (i32.const 10000)))
                 (br_if $next (i32.lt_u (local.tee $n (i32.add (local.get $n) (i32.const 1))) (i32.const 1000))))))"#,
    );
    let record = folder.record("phases . --iterations 1 --warmup-iterations 0", 0);
    let gc = &record.variant("a", "wasmtime")["phases"]["gc"];
    assert!(number(&gc["count"]) >= number(&gc["ops"]), "{gc}");
    assert!((1.0..=number(&gc["total_ns"])).contains(&number(&gc["longest_ns"])));
}

#[test]
fn compare_gates_on_a_phase() {
    let folder = Folder::new();
    let start = |turns: u32| {
        spinning(1).replace(
            "(module",
            &format!("(module (start $s) (func $s (call $spin (i32.const {turns})))"),
        )
    };
    folder.write("old.wat", start(1)).write("new.wat", start(30_000_000));
    let record = folder.record(&format!("compare old.wat new.wat --metric instantiate {BRIEF}"), 3);
    assert_eq!(record.verdicts("new"), ["worse"]);
}
