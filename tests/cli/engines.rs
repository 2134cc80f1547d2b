//! Proposals, imports, and the other engines.

use crate::commands::{creating_a_file, echoing, sightglass_module};
use crate::results::odd_on_call_1000;
use crate::support::*;
use crate::timing::{HOOKS, TIMER};

fn seven(declarations: &str, body: &str) -> String {
    format!(r#"(module {declarations} (func (export "benchmarkRun") (result i32) {body}))"#)
}

fn with_gc() -> String {
    seven("(type $box (struct (field i32)))", "(struct.get $box 0 (struct.new $box (i32.const 7)))")
}

fn with_imported_state() -> String {
    let imports = r#"(import "env" "memory" (memory 2 4)) (import "env" "table" (table 5 funcref)) (import "env" "base" (global i64))"#;
    seven(imports, "(i32.add (i32.add (memory.size) (table.size)) (i32.wrap_i64 (global.get 0)))")
}

#[test]
fn proposals_need_no_flags() {
    let folder = Folder::new();
    for (name, module) in [
        ("simd", seven("", "(i32x4.extract_lane 1 (v128.const i32x4 0 7 0 0))")),
        ("tail", seven("(func $seven (result i32) i32.const 7)", "return_call $seven")),
        ("gc", with_gc()),
        (
            "exceptions",
            seven(
                "(tag $e (param i32))",
                "(block $caught (result i32) (try_table (catch $e $caught) (throw $e (i32.const \
                 7))) unreachable)",
            ),
        ),
        ("memories", seven("(memory 1) (memory $second 7)", "memory.size $second")),
        ("memory64", seven("(memory i64 7)", "(i32.wrap_i64 (memory.size))")),
        (
            "shared",
            seven(
                r#"(import "env" "memory" (memory 1 1 shared))"#,
                "(i32.atomic.store (i32.const 0) (i32.const 7)) (i32.atomic.load (i32.const 0))",
            ),
        ),
        ("imported", with_imported_state()),
        (
            "namesakes",
            seven(
                r#"(import "wasmbench" "stop" (func)) (memory 7) (global (export "memory") (export "wasmbench.memory.0") i32 (i32.const 0))"#,
                "memory.size",
            ),
        ),
    ] {
        folder.case(name, module, "int 7");
    }
    folder.case("opaque", r#"(module (func (export "benchmarkRun") (result v128 externref) v128.const i64x2 0 0 ref.null extern))"#, "any");
    let record = folder.record("run . --iterations 8 --warmup-iterations 2", 0);
    assert!(record.names().iter().all(|name| record.variant(name, "wasmtime")["time"]["ops"] == 8));
}

#[test]
fn stubs_trap_or_return_zero() {
    let folder = Folder::new();
    folder.case(
        "a",
        seven(
            r#"(import "host" "get" (func $get (result i32)))"#,
            "(i32.add (call $get) (i32.const 7))",
        ),
        "int 7",
    );
    folder.record("check . --stub-imports zero", 0);
    folder.record("check . --stub-imports trap", 1).assert_status(
        "a",
        "wasmtime",
        "trapped",
        &["host.get"],
    );
}

#[test]
fn an_engine_that_lacks_a_feature_is_skipped_and_left_out_of_the_mean() {
    let folder = Folder::new();
    folder.case("gc", with_gc(), "int 7").case("plain", spinning(1000), "int 1");
    let engines = "--define-engine 'noopt=-O opt-level=0 -W fuel=1,epoch-interruption=y' --engine \
                   wasmtime,winch,pulley,noopt";
    let record = folder.record(&format!("run . {engines} --iterations 4"), 0);
    record.assert_status("gc", "winch", "skipped", &["cannot run it"]);
    let means: Vec<_> = items(&record.0["geomeans"])
        .iter()
        .map(|mean| (mean["subject"]["engine"].as_str().unwrap(), number(&mean["cases"])))
        .collect();
    assert_eq!(means, [("pulley", 2.0), ("noopt", 2.0), ("winch", 1.0)]);
    let code_size = |engine| number(&record.variant("plain", engine)["size"]["code_bytes"]);
    assert!(
        ["winch", "pulley", "noopt"]
            .iter()
            .all(|engine| code_size(engine) != code_size("wasmtime"))
    );
}

#[test]
fn a_missing_node_is_a_clear_error() {
    let folder = Folder::new();
    folder.case("a", returning(1), "int 1");
    let ran = folder.run_command(folder.command("run . --engine node").env("NODE_DIR", "/nowhere"));
    assert_eq!(ran.code, 2);
    assert_mentions(&ran.stderr, &["NODE_DIR is /nowhere"]);
}

#[test]
#[ignore = "needs Node.js 20 or later"]
fn node_runs_what_wasmtime_runs() {
    let folder = Folder::new();
    folder.case("hooks", HOOKS, "int 1").case("imported", with_imported_state(), "int 7").case(
        "hello",
        hello("(call $exit (i32.const 0))"),
        "stdout hello",
    );
    folder.case(
        "wide",
        r#"(module (func (export "benchmarkRun") (result i64 f32) i64.const -2 f32.const 0.1))"#,
        "multi-value long -2 float 0.1",
    );
    folder.case("span", sightglass_module("call $end"), "stdout one\ntwo").case(
        "denied",
        creating_a_file(3),
        "exit 63",
    );
    folder.case("loop", format!(r#"(module {TIMER} (memory 1) (func (export "bench_fill") (param $n i32) call $restart
        (loop $next (memory.fill (i32.const 0) (local.get $n) (i32.const 999)) (br_if $next (local.tee $n (i32.sub (local.get $n) (i32.const 1)))))))"#), "any");
    let record = folder.record("run . --engine wasmtime,node --iterations 4", 0);
    assert!(record.names().iter().all(|name| record.verdicts(name).len() == 1
        && record.variant(name, "node")["memory"].is_object()));

    folder
        .write("io/echo.wat", echoing())
        .write("io/write.wat", creating_a_file(4))
        .write("input", "in")
        .write("out/a", "");
    folder.record(
        "check io --engine wasmtime,node --bless --stdin input --env K=v --dir out -- x",
        0,
    );
}

#[test]
#[ignore = "needs Node.js 20 or later"]
fn node_reports_faults() {
    let folder = Folder::new();
    folder.case("late", odd_on_call_1000("i32", "i32.const 9", "i32.const 7"), "int 7");
    folder.case("trap", seven("(func $inner unreachable)", "call $inner i32.const 7"), "int 7");
    folder.case("timer", seven(TIMER, "call $start i32.const 7"), "int 7").case(
        "invalid",
        seven("", "i64.const 7"),
        "int 7",
    );
    folder.write("component.wat", fixture("command.wat"));
    let record = folder.record("check . --engine node --iterations 2000", 1);
    record.assert_status("late", "node", "wrong", &["expected int 7, got 9 (call 1000)"]);
    record.assert_status("trap", "node", "trapped", &["unreachable", "inner"]);
    record.assert_status("timer", "node", "error", &["timer was running"]);
    record.assert_status("invalid", "node", "error", &["type mismatch"]);
    record.assert_status("component", "node", "error", &["components"]);
}

#[test]
#[ignore = "needs Node.js 20 or later"]
fn node_runs_a_cases_own_script() {
    let folder = Folder::new();
    folder.case("a", r#"(module (import "a" "a" (func)) (func (export "b")))"#, "int 5");
    folder.write(
        "a.js",
        "for (let i = 0; i < process.argv[2]; i++) console.log(`Iteration ${i}, result = 5, sec = \
         0.002, ops / sec = 500.000`)",
    );
    let record = folder.record("run . --engine node --iterations 4", 0);
    assert_eq!(number(&record.variant("a", "node")["time"]["wall_ns_per_op"]), 2e6);
    folder.write("a.result", "int 6").record("check . --engine node", 1).assert_status(
        "a",
        "node",
        "wrong",
        &["a.js"],
    );
}

#[test]
fn cases_that_share_compiled_code_get_that_of_their_own_module_and_engine() {
    let folder = Folder::new();
    let module = |turns: u32| {
        let export = |name, result| {
            format!(
                r#"(func (export "bench_{name}") (result i32) (call $spin (i32.const {turns})) i32.const {result})"#
            )
        };
        let data = "x".repeat(20_000);
        format!(
            r#"(module (memory 1) (data (i32.const 0) "{data}") {SPIN} {} {})"#,
            export("a", turns),
            export("b", turns + 1)
        )
    };
    for (side, turns) in [("base", 100), ("head", 200)] {
        folder.write(&format!("{side}/m.wat"), module(turns));
        folder.write(&format!("{side}/m.bench_a.result"), turns.to_string());
        folder.write(&format!("{side}/m.bench_b.result"), (turns + 1).to_string());
    }
    let profiled = folder.record(&format!("profile head {BRIEF}"), 0);
    for name in ["m:bench_a", "m:bench_b"] {
        let functions = items(&profiled.variant(name, "wasmtime")["profile"]["functions"]);
        let called = functions.iter().filter(|own| own["calls_per_op"] == 1.0);
        assert_eq!(called.count(), 2, "{name}: {functions:?}");
    }
    let record =
        folder.record("compare base head --metric fuel,code-size --engine wasmtime,pulley", 3);
    for name in ["m:bench_a", "m:bench_b"] {
        assert_eq!(record.verdicts(name)[0], "worse");
        assert!(
            items(&record.case(name)["variants"])
                .iter()
                .all(|own| own["status"] == "ok" && own["size"]["code_bytes"].is_u64())
        );
    }
    folder.record("check head --engine wasmtime,winch", 0);
    folder.record(&format!("run head {BRIEF}"), 0);
}
