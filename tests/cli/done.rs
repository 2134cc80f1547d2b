//! Exit 0 means that the job was done.

use crate::support::*;

const TAIL_CALL: &str = r#"(module (func $one (result i32) i32.const 1) (func (export "benchmarkRun") (result i32) return_call $one))"#;

#[test]
fn a_command_in_which_no_case_ran_fails_but_an_empty_shard_does_not() {
    let folder = Folder::new();
    folder
        .case("a", returning(1), "1")
        .write("wasmbench.toml", "[case.a]\nskip-engines = ['wasmtime']");
    for command in ["check .", "run .", "memory .", "compare . ."] {
        folder.assert_refused(command, &["no case ran"]);
    }
    for shard in [1, 2] {
        folder.record(&format!("check . --shard {shard}/2 --output {shard}.json"), 0);
    }
    folder.assert_refused("report 1.json 2.json --strict", &["no case ran"]);
    let record = folder.case("b", returning(1), "1").record("check .", 0);
    assert_eq!(record.variant("a", "wasmtime")["reason"], "left-out");
}

#[test]
fn one_engine_that_runs_a_case_is_enough() {
    let folder = Folder::new();
    folder.case("a", TAIL_CALL, "1").native("native/a.so", "int benchmarkRun(void) { return 1; }");
    folder.record("check . --engine winch,wasmtime", 0).assert_status("a", "winch", "skipped", &[]);
    folder.record("check . --engine winch,native", 1).assert_status("a", "winch", "error", &[]);
}

#[test]
fn list_heeds_a_size_budget_and_forgives_what_it_cannot_drive() {
    let folder = Folder::new();
    folder.write("a.wat", returning(1)).write("b.wat", "(module)").record("list .", 0);
    folder.record("list . --max-size 1", 1).assert_status(
        "a",
        "wasmtime",
        "error",
        &["over budget"],
    );
}

#[test]
fn a_steady_result_that_changed_fails_the_gate_until_it_is_blessed() {
    let folder = Folder::new();
    for (side, value) in [("base", 1), ("head", 2)] {
        folder.write(&format!("{side}/a.wat"), returning(value));
        folder.record(&format!("run {side} {BRIEF} --output {side}.json"), 0);
    }
    for sides in ["base head", "base.json head.json"] {
        let record = folder.record(&format!("compare {sides} --metric size"), 1);
        let head = record.variant("a", "head");
        assert!(head["status"] == "wrong" && record.verdicts("a").is_empty());
        assert_mentions(&head["message"].to_string(), &["from int 1 to int 2", "check --bless"]);
    }
    folder.record("check head --bless", 0);
    assert_eq!(folder.record("compare base head --metric size", 0).verdicts("a"), ["same"]);
}

#[test]
fn a_result_that_varies_has_not_changed() {
    let random = r#"(import "wasi_snapshot_preview1" "random_get" (func $random (param i32 i32) (result i32)))"#;
    let body = r#"(func (export "benchmarkRun") (result i64) (drop (call $random (i32.const 0) (i32.const 8))) (i64.load (i32.const 0)))"#;
    let folder = Folder::new();
    folder
        .write("a.wat", wasi_module(random, "", body))
        .record("compare a.wat a.wat --metric size", 0);
}

#[test]
fn sides_share_a_scope_and_another_call_gets_no_verdict() {
    let folder = Folder::new();
    let sized = format!(r#"(module {SPIN} (export "spin" (func $spin)))"#);
    let side = |name: &str, settings: &str| {
        folder
            .write(&format!("{name}/a.wat"), &sized)
            .write(&format!("{name}/wasmbench.toml"), format!("[defaults]\n{settings}"));
    };
    side("base", "invoke = 'spin(900)'\ntime-scope = 'instance'");
    side("head", "invoke = 'spin(900)'");
    assert_eq!(folder.record("compare base head", 0).verdicts("a:spin"), ["same"]);
    side("head", "invoke = 'spin(9)'");
    let record = folder.record("compare base head --metric fuel", 0);
    assert_eq!(record.verdicts("a:spin"), ["none"]);
    assert_mentions(&record.warnings("a:spin", "head"), &["spin(900)", "spin(9)"]);
    folder.record("compare base head --metric fuel --strict", 3);
}

#[test]
fn what_is_blessed_for_an_ignored_module_survives_a_clone() {
    let folder = Folder::new();
    folder
        .write("target/release/a.wat", returning(1))
        .write(".gitignore", "target\n.tmp")
        .shell("git init -q");
    folder.write("target/release/a.result", "1").record("check target/release/a.wat", 0);
    folder.record("check target/release/a.wat --bless", 0);
    folder.shell("git add -A; git clean -qfdx -e .tmp");
    let record =
        folder.write("target/release/a.wat", returning(2)).record("check target/release", 1);
    record.assert_status("a", "wasmtime", "wrong", &["target-release.results/a.result"]);
    folder.write(".gitignore", "*.result").write("b.wat", returning(1));
    folder.assert_refused("check b.wat --bless", &["git ignores b.result"]);
}

#[test]
fn a_bundle_holds_every_setting() {
    let folder = Folder::new();
    let manifest = "[defaults]\nmax-size = 'gzip=1'\nthreshold = 7\nenv = { A = 'b' }\n\
        [case.p]\ninvoke = 'buffer(@in/*.txt) -> buffer:9'\nstdin = 'in/a.txt'\n\
        [case.'p:buffer/b.txt']\nskip-engines = ['wasmtime']";
    folder.write("s/p.wat", fixture("plugins/upper.wat")).write("s/wasmbench.toml", manifest);
    folder.write("s/in/a.txt", "a").write("s/in/b.txt", "b").run("check s --bless");
    assert_eq!(folder.run("bundle s -o s.zip").code, 0);
    let record = folder.record("check s.zip", 1);
    record.assert_status("s/p:buffer/a.txt", "wasmtime", "error", &["over budget"]);
    record.assert_status("s/p:buffer/b.txt", "wasmtime", "skipped", &["leaves it out"]);
    let record = folder.record("compare s.zip s.zip --metric fuel --max-size 1MB", 0);
    assert_eq!(record.case("s/p:buffer/a.txt")["comparisons"][0]["threshold"], 0.07);
}
