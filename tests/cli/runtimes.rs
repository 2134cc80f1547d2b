//! Other runtimes, through their command lines.

use crate::support::*;

const PYTHON: &str = "--define-engine 'python=python3 ./.cli.py {dirs} {env} {module} {args}'";
const ALL: [&str; 5] = ["wasmer-singlepass", "wasmer-cranelift", "wasmer-llvm", "wasmi", "python"];

fn folder() -> Folder {
    let folder = Folder::new();
    folder.write(".cli.py", fixture("runtimes/wasmtime_cli.py"));
    folder
}

fn on_all(arguments: &str) -> String {
    format!("{arguments} {PYTHON} --engine {}", ALL.join(","))
}

#[test]
#[ignore = "needs wasmer, wasmi and PyPI's wasmtime"]
fn every_call_of_an_export_is_checked() {
    let folder = folder();
    let late = |fault: &str| {
        format!(
            r#"(module (global $calls (mut i32) (i32.const 0)) (table 1 funcref)
                 (func $once (global.set $calls (i32.const 100))) (start $once)
                 (func (export "benchmarkRun") (result i32 f64)
                   (global.set $calls (i32.add (global.get $calls) (i32.const 1)))
                   (if (i32.eq (global.get $calls) (i32.const 106)) (then {fault}))
                   (i32.const 7) (f64.const 0.5)))"#
        )
    };
    let hooks = r#"(module (global $state (mut i32) (i32.const 0)) (memory 1) (data (i32.const 16) "kept")
        (func (export "benchmarkSetupOnce") (global.set $state (i32.const 1)))
        (func (export "benchmarkSetupEach") (global.set $state (i32.add (global.get $state) (i32.const 1))))
        (func (export "benchmarkTeardownEach") (param i32) (global.set $state (i32.const 1)))
        (func (export "benchmarkRun") (result i32 i32) (global.get $state) (i32.load (i32.const 16))))"#;
    let looping = r#"(module (import "host" "get" (func $get (param f32) (result i64)))
        (func (export "bench_n") (param i64) (result i64) (call $get (f32.const 1))))"#;
    let expected = "multi-value int 7 double 0.5";
    folder.case("right", late(""), expected).case(
        "hooks",
        hooks,
        "multi-value int 2 int 0x7470656b",
    );
    folder.case("wrong", late("(return (i32.const 8) (f64.const 0.5))"), expected);
    folder.case("trap", late("unreachable"), expected).case("looping", looping, "0");
    folder.case("zero", r#"(module (func (export "benchmarkRun") (result i32) (i32.div_u (i32.const 1) (i32.const 0))))"#, "exception divide by zero");
    let record = folder.record(&on_all("check . --iterations 20 --stub-imports zero"), 1);
    for engine in ALL {
        for name in ["right", "hooks", "looping:bench_n", "zero"] {
            record.assert_status(name, engine, "ok", &[]);
        }
        record.assert_status("wrong", engine, "wrong", &["int 8", "(call 6)"]);
        record.assert_status("trap", engine, "trapped", &["unreachable"]);
        assert!(
            record.variant("right", engine)["engine_version"].as_str().unwrap().starts_with("wasm")
        );
    }
    let trapping = folder.record("check looping.wat --stub-imports trap --engine wasmi", 1);
    trapping.assert_status("looping:bench_n", "wasmi", "trapped", &["stubbed import host.get"]);
}

#[test]
#[ignore = "needs clang with wasi-libc, wasmer, wasmi and PyPI's wasmtime"]
fn a_command_keeps_its_own_input_output_and_files() {
    let folder = folder();
    let source = r#"#include <stdio.h>
        #include <stdlib.h>
        #include <unistd.h>
        int main(int count, char **args) {
          long sum = 0;
          for (int c; (c = getchar()) != EOF;) sum += c;
          FILE *file = fopen("beside.txt", "r");
          printf("%ld %s %s %c", sum, args[1], getenv("NAME"), file ? fgetc(file) : '?');
          fprintf(stderr, "00000000b00000000000000010000000000000001\nno newline");
          fflush(stdout), close(0), close(2);
          exit(3);
        }"#;
    folder.write("s/a.c", source).write("s/beside.txt", "x").write("input", [1; 200_000]);
    folder.write("s/a.result", "exit 3\nstdout\n200000 --help $HOME; {module} x");
    folder.write("s/a.stderr.expected", "00000000b00000000000000010000000000000001\nno newline");
    let arguments = on_all("check s --stdin input --env 'NAME=$HOME; {module}'") + " -- --help";
    let record = folder.record(&arguments, 0);
    ALL.into_iter().for_each(|engine| record.assert_status("a", engine, "ok", &[]));
}

#[test]
fn only_what_the_timer_covers_is_timed() {
    let folder = Folder::new();
    let imports = |module: &str, [one, other]: [&str; 2]| {
        format!(
            r#"(import "{module}" "{one}" (func $one)) (import "{module}" "{other}" (func $other)) {SPIN}"#
        )
    };
    let long = "(call $spin (i32.const 30000000))";
    let paused = format!(
        r#"(module {} (func (export "bench_a") (call $one) {long} (call $other)))"#,
        imports("wasmbench", ["stop", "start"])
    );
    let span = format!(
        r#"(module {} (func (export "_start") {long} (call $one) (call $other) {long}))"#,
        imports("bench", ["start", "end"])
    );
    folder.case("paused", &paused, "any").case("span", &span, "exit 0").case(
        "whole",
        spinning(30_000_000),
        "1",
    );
    folder.case("misused", paused.replace("(call $other)", "(call $one)"), "any");
    folder.case("unstarted", span.replace("(call $one) (call $other)", ""), "exit 0");
    folder.write("wasmbench.toml", format!("[engines]\nother = '{OWN_RUNTIME} {{module}}'"));
    let record = folder.record("run . --engine other --iterations 8", 1);
    let ns = |name| number(&record.variant(name, "other")["time"]["min_ns"]);
    assert!(20.0 * ns("paused:bench_a").max(ns("span")) < ns("whole"));
    record.assert_status("misused:bench_a", "other", "error", &["while the timer was stopped"]);
    record.assert_status("unstarted", "other", "error", &["never called bench.start"]);
}

#[test]
fn a_runtimes_trouble_is_its_own_variants_alone() {
    let folder = folder();
    let scripts = [
        ("banner", "echo Welcome; printf 'to us' >&2; $run \"$@\"; echo Goodbye"),
        ("broken", "echo 'unknown flag' >&2; exit 2"),
        ("picky", "case $1 in *empty*) exec $run $1;; esac; echo 'no such opcode' >&2; exit 1"),
        ("crashes", "case $1 in *empty*) exec $run $1;; esac; echo oops >&2; kill -SEGV $$"),
        ("hangs", "sleep 100"),
    ];
    let mut flags = "--define-engine 'missing=./absent {module}'".to_owned();
    for (name, script) in scripts {
        folder.write(
            &format!("{name}.sh"),
            format!("[ $1 = --version ] && exit\nrun='{OWN_RUNTIME}'\n{script}"),
        );
        flags += &format!(" --define-engine '{name}=sh {name}.sh {{module}}'");
    }
    let engines = "wasmtime,banner,broken,picky,crashes,hangs,missing";
    let record = folder
        .case("a", hello(""), "stdout hello")
        .record(&format!("check . {flags} --engine {engines} --timeout 3"), 1);
    record.assert_status("a", "wasmtime", "ok", &[]);
    record.assert_status("a", "banner", "ok", &[]);
    record.assert_status("a", "broken", "error", &["definition", "unknown flag"]);
    record.assert_status("a", "picky", "skipped", &["no such opcode"]);
    record.assert_status("a", "crashes", "error", &["SIGSEGV", "oops"]);
    record.assert_status("a", "hangs", "timed-out", &[]);
    record.assert_status("a", "missing", "error", &["`./absent` was not found"]);
    let lacking = folder.record(&format!("check . {flags} --engine banner -- word"), 1);
    lacking.assert_status("a", "banner", "error", &["no {args}"]);
}

#[test]
fn definitions_are_checked_and_listed() {
    let folder = Folder::new();
    for (definition, cause) in [
        ("run {module} {arg}", "did you mean `{args}`"),
        ("run --x={dirs} {module}", "must stand alone"),
        ("{module}", "must start with"),
        ("wasmer run", "holds {module}"),
        ("run \"{module}", "not closed"),
    ] {
        folder.assert_refused(&format!("engines --define-engine 'a={definition}'"), &[cause]);
    }
    folder.write("version.sh", "echo; echo mine 1.2");
    folder.write("wasmbench.toml", "[engines]\ngone = 'absent {module}'\n[engines.wasmi]\ncommand = 'sh {module}'\nversion = 'version.sh'");
    let listed = folder.run("engines").stdout;
    let row =
        |name: &str| listed.lines().find(|line| line.starts_with(&format!("{name} "))).unwrap();
    assert_mentions(row("wasmi"), &["yes", "mine 1.2", "time, memory"]);
    assert_mentions(row("pulley"), &["built in", "wasmtime 48"]);
    assert_mentions(&listed, &["gone: `absent` was not found; install it"]);
}

#[test]
fn one_suite_is_judged_on_two_engines() {
    let folder = Folder::new();
    folder.case("a", spinning(100_000), "1");
    let slower = folder.record("compare . --base-engine wasmtime --head-engine pulley", 3);
    assert_eq!(slower.verdicts("a"), ["worse"]);
    assert_eq!(slower.variant("a", "base")["engine"], "wasmtime");
    let faster = folder.run("compare . --base-engine pulley --head-engine wasmtime");
    assert_mentions(
        &faster.stdout,
        &["the base runs on pulley, and the head on wasmtime", "1 better"],
    );
    folder.assert_refused("compare . --base-engine wasmtim --head-engine pulley", &["`wasmtime`?"]);
}

#[test]
fn beside_a_command_line_wasmtime_is_timed_as_a_command() {
    let folder = Folder::new();
    folder.case("a", spinning(1000), "1");
    let other = format!("--define-engine 'other={OWN_RUNTIME} {{module}}'");
    let method = |engines: &str| {
        let record = folder.record(&format!("run . {other} --engine {engines} --iterations 8"), 0);
        record.variant("a", "wasmtime")["time"]["method"].as_str().unwrap().to_owned()
    };
    assert_eq!(method("wasmtime,other"), method("wasmtime") + "-command");
}

#[test]
fn three_engines_are_ranked_over_the_cases_that_all_ran() {
    let folder = Folder::new();
    folder.case("a", spinning(10_000), "1").case("b", spinning(20_000), "1");
    folder.write("wasmbench.toml", "[case.b]\nskip-engines = ['winch']");
    let table =
        folder.run("run . --engine pulley,wasmtime,winch --iterations 64 --output r.html").stdout;
    let lines: Vec<&str> = table.lines().collect();
    assert_mentions(lines[0], &["ranking", "1 case that all"]);
    assert_mentions(lines[4], &["3  pulley", "1.00×"]);
    assert_mentions(&folder.read("r.html"), &["time vs pulley"]);
    assert!(
        !folder.run(&format!("run . --engine pulley,wasmtime {BRIEF}")).stdout.contains("ranking")
    );
}

#[test]
#[ignore = "needs wasmi"]
fn memory_is_beyond_the_runtimes_baseline_and_phases_start_with_its_process() {
    let folder = folder();
    let filling = r#"(module (memory 256) (func (export "benchmarkRun") (result i32)
        (memory.fill (i32.const 0) (i32.const 1) (i32.const 0x1000000)) (i32.const 1)))"#;
    let record =
        folder.case("a", filling, "1").record(&format!("memory . --engine wasmi {BRIEF}"), 0);
    let memory = &record.variant("a", "wasmi")["memory"];
    assert!((15.5..17.5).contains(&(number(&memory["resident_bytes"]) / 1048576.0)), "{memory}");
    assert!(number(&memory["runtime_bytes"]) > 1e6);
    assert_eq!(memory["linear_bytes"], 16 << 20);
    folder.write("slow.sh", "sleep 0.2; exec wasmi \"$@\"");
    let record = folder.record("phases . --define-engine 'slow=sh slow.sh {module}' --engine slow --iterations 1 --warmup-iterations 0", 0);
    assert!(
        number(&record.variant("a", "slow")["phases"]["times"]["first-result"]["min_ns"]) > 2e8
    );
}

#[test]
#[ignore = "needs wasmi"]
fn a_component_is_timed_as_a_whole_process() {
    let folder = folder();
    let component = r#"(component (core module $m (func (export "run") (result i32) i32.const 0))
        (core instance $i (instantiate $m)) (func $run (result (result)) (canon lift (core func $i "run")))
        (instance $c (export "run" (func $run))) (export "wasi:cli/run@0.2.0" (instance $c)))"#;
    let own = format!("--define-engine 'own={PROGRAM} list {{module}}'");
    let record = folder
        .case("a", component, "exit 0")
        .record(&format!("run . {own} --engine own,wasmi --iterations 4"), 0);
    assert_mentions(&record.warnings("a", "own"), &["timed as a whole process"]);
    record.assert_status("a", "wasmi", "skipped", &["runs no components"]);
}
