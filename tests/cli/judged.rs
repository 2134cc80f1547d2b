//! Exit code 0 means that what was asked for was judged.

use crate::support::*;

/// Winch lacks tail calls.
const TAIL_CALL: &str = r#"(module (func $one (result i32) i32.const 1)
    (func (export "benchmarkRun") (result i32) return_call $one))"#;
const HUNGRY: &str = r#"(module (memory 512) (func (export "benchmarkRun") (result i32)
    (memory.fill (i32.const 0) (i32.const 1) (i32.const 0x800000)) i32.const 1))"#;

#[test]
fn strict_treats_a_gap_alike_in_suites_and_in_records() {
    let (fine, wrong) = (returning(1), returning(2));
    for (base, head, code, strict_code) in [
        (Some(&*fine), Some(TAIL_CALL), 1, 1),
        (Some(TAIL_CALL), Some(&*fine), 0, 3),
        (Some(&*wrong), Some(&*fine), 0, 3),
        (Some(&*fine), None, 0, 3),
        (None, Some(&*fine), 0, 0),
    ] {
        let folder = Folder::new();
        for (side, module) in [("base", base), ("head", head)] {
            folder.case(&format!("{side}/a"), &fine, "1");
            module.map(|module| folder.case(&format!("{side}/b"), module, "1"));
            folder.run(&format!("run {side} --engine winch {BRIEF} --output {side}.json"));
        }
        for sides in ["base head", "base.json head.json"] {
            let compare = format!("compare {sides} --engine winch --metric size --threshold 900");
            folder.record(&compare, code);
            folder.record(&format!("{compare} --strict"), strict_code);
        }
    }
}

#[test]
fn strict_wants_every_named_engine_but_those_that_the_manifest_leaves_out() {
    let folder = Folder::new();
    folder.case("s/a", returning(1), "1").run(&format!("run s {BRIEF} --output a.json"));
    let flags = "--engine wasmtime,winch --metric size --strict";
    let record = folder.record(&format!("compare a.json a.json {flags}"), 3);
    assert_mentions(&record.0["warnings"].to_string(), &["these were not judged: a"]);
    folder.write("s/wasmbench.toml", "[case.a]\nskip-engines = ['winch']");
    folder.record(&format!("compare s s {flags}"), 0);
}

#[test]
fn an_answer_on_stderr_is_blessed_and_an_empty_expectation_is_called_that() {
    let answering = |text| {
        let print = "(call $print (i32.const 2) (i32.const 1024) (i32.const 2))";
        wasi_module("", text, &format!(r#"(func (export "_start") {print})"#))
    };
    let folder = Folder::new();
    let record = folder.write("a.wat", answering("42")).record("check a.wat --bless", 0);
    assert_eq!(record.warnings("a", "wasmtime"), "[]");
    let record = folder.write("a.wat", answering("41")).record("check a.wat", 1);
    record.assert_status("a", "wasmtime", "wrong", &[r#"stderr line 1: expected "42", got "41""#]);

    folder.write("b.wat", wasi_module("", "", r#"(func (export "_start"))"#));
    folder.native("native/b", r#"int main(void) { fprintf(stderr, "%d", getpid()); return 0; }"#);
    for command in ["check b.wat --bless", "check b.wat"] {
        assert_mentions(&folder.record(command, 0).warnings("b", "wasmtime"), &["checks nothing"]);
    }
}

#[test]
fn every_command_that_calls_heeds_max_memory() {
    let folder = Folder::new();
    folder.case("a", HUNGRY, "1");
    for (command, role) in [
        ("check a.wat", "wasmtime"),
        ("phases a.wat --seconds 0.02", "wasmtime"),
        ("compare a.wat a.wat --metric size", "head"),
    ] {
        folder.record(&format!("{command} --max-memory 16MiB"), 0);
        let record = folder.record(&format!("{command} --max-memory 1MiB"), 1);
        record.assert_status("a", role, "error", &["over budget"]);
    }
}

#[test]
fn compiling_past_its_limit_is_stopped() {
    let functions = "(func (result i32) (i32.div_u (call 0) (call 0)))".repeat(20_000);
    let folder = Folder::new();
    folder.case("a", returning(1).replace("1))", &format!("1) {functions})")), "1");
    for command in ["check", "run"] {
        let record = folder.record(&format!("{command} a.wat --limit compile=0"), 1);
        record.assert_status("a", "wasmtime", "timed-out", &["--limit compile=SECONDS"]);
    }
}

#[test]
fn a_flag_that_does_nothing_is_named() {
    let folder = Folder::new();
    folder.case("a", returning(1), "1").run(&format!("run a.wat {BRIEF} --output a.json"));
    for (command, words) in [
        ("check a.wat --seconds 1 --threshold 3 --timeout 9", "no use for --seconds, --threshold,"),
        ("compare a.json a.json --max-memory 1MiB -- x", "no use for -- ARGS, --max-memory,"),
        ("check a.wat --wasm-flags=-O3", "no source was built"),
    ] {
        assert_mentions(&folder.run(command).stderr, &[words]);
    }
    assert_eq!(folder.run("check a.wat --iterations 3 --timeout 9").stderr, "");
}

#[test]
fn sources_beside_modules_are_not_dropped_silently() {
    let folder = Folder::new();
    let source = "int benchmarkRun(void) { return 1; }";
    folder.case("s/wat/a", returning(1), "1").write("s/c/a.c", source).write("s/c/b.c", source);
    assert_mentions(&folder.run("check s").stderr, &["left out: s/c/b.c. To measure"]);
}
