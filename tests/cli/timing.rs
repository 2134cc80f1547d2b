//! The ways of driving an export, and what a measurement holds.

use crate::bad_input::sleeping;
use crate::support::*;

pub const TIMER: &str = r#"(import "wasmbench" "start" (func $start)) (import "wasmbench" "stop" (func $stop))
                       (import "wasmbench" "restart" (func $restart))"#;

#[test]
fn a_run_records_rounds_spread_ratio_and_memory() {
    let folder = Folder::new();
    folder.case("a", spinning(200_000), "int 1");
    folder.native(
        "native/a.so",
        "int benchmarkRun(void) { for (volatile int i = 0; i < 90000; i++); return 1; }",
    );
    let record = folder.record(
        "run a.wat --iterations 123 --warmup-iterations 3 --machine m --config c --commit v1",
        0,
    );
    let labels =
        [&record.0["machine"]["name"], &record.0["config"], &record.0["commits"][0]["hash"]];
    assert_eq!(labels, ["m", "c", "v1"]);
    let [native, wasm] = ["native", "wasmtime"].map(|engine| &record.variant("a", engine)["time"]);
    for time in [native, wasm] {
        let rounds = items(&time["rounds"]);
        let ops: f64 = rounds.iter().flat_map(items).map(|batch| number(&batch["ops"])).sum();
        assert_eq!(
            (ops, number(&time["ops"]), number(&time["warmup_ops"])),
            (123.0, 123.0, 3.0 * number(&time["instances"]))
        );
        assert!(["low", "ns_per_op", "high"].map(|field| number(&time[field])).is_sorted());
        assert!(
            ["min_ns", "p50_ns", "p90_ns", "max_ns"].map(|field| number(&time[field])).is_sorted()
        );
        assert!(time["spread_of"] == "calls" && number(&time["spread_samples"]) >= 50.0);
        assert!(
            ["cold_ns", "warmup_ns", "cpu_ns_per_op", "stddev_ns"]
                .iter()
                .all(|field| number(&time[field]) > 0.0)
        );
    }
    let comparison = &record.case("a")["comparisons"][0];
    let ratio = number(&wasm["ns_per_op"]) / number(&native["ns_per_op"]);
    assert!((number(&comparison["ratio"]) / ratio - 1.0).abs() < 1e-9);
    assert!((number(&record.0["geomeans"][0]["ratio"]) / ratio - 1.0).abs() < 1e-9);
    assert_eq!(
        (&comparison["baseline"]["engine"], number(&comparison["confidence"])),
        (&"native".into(), 0.95)
    );
    assert!(record.variant("a", "wasmtime")["memory"]["resident_bytes"].is_u64());
    assert!(record.variant("a", "native")["memory"].get("linear_bytes").is_none());
}

#[test]
fn too_few_operations_are_flagged() {
    let folder = Folder::new();
    folder.case("a", returning(1), "int 1");
    let record = folder.record("run a.wat --iterations 2", 0);
    assert!(record.variant("a", "wasmtime")["time"].get("low").is_none());
    assert_mentions(&record.warnings("a", "wasmtime"), &["too few operations for an interval"]);
}

/// Returns 1 only if every hook ran in its place, and has a `_start` that must not run.
pub const HOOKS: &str = r#"(module (global $state (mut i32) (i32.const 0))
    (func $step (param $from i32) (param $to i32)
      (if (i32.ne (global.get $state) (local.get $from)) (then unreachable)) (global.set $state (local.get $to)))
    (func (export "_start") unreachable)
    (func (export "_initialize") (call $step (i32.const 0) (i32.const 1)))
    (func (export "benchmarkSetupOnce") (call $step (i32.const 1) (i32.const 2)))
    (func (export "benchmarkSetupEach") (call $step (i32.const 2) (i32.const 3)))
    (func (export "benchmarkRun") (result i32) (call $step (i32.const 3) (i32.const 4)) i32.const 1)
    (func (export "benchmarkTeardownEach") (param i32) (call $step (i32.add (local.get 0) (i32.const 4)) (i32.const 2))))"#;

#[test]
fn hooks_run_in_order_on_both_sides() {
    let folder = Folder::new();
    folder.case("a", HOOKS, "int 1").native(
        "native/a.so",
        "static int state = 1; void step(int from, int to) { if (state != from) abort(); state = \
         to; }
         void benchmarkSetupOnce(void) { step(1, 2); } void benchmarkSetupEach(void) { step(2, 3); \
         }
         int benchmarkRun(void) { step(3, 4); return 1; }
         void benchmarkTeardownEach(char *file) { step(file ? 0 : 4, 2); }",
    );
    assert_eq!(folder.record(&format!("run . {BRIEF}"), 0).verdicts("a").len(), 1);
}

#[test]
fn the_timer_decides_what_counts() {
    let folder = Folder::new();
    let (short, long) = ("(call $spin (i32.const 100))", "(call $spin (i32.const 50000))");
    folder.case(
        "t",
        format!(
            r#"(module {TIMER} {SPIN}
                 (func (export "bench_plain") {short})
                 (func (export "bench_restart") {long} call $restart {short})
                 (func (export "bench_paused") call $stop {long} call $start {short} call $stop {long})
                 (func (export "bench_loop") (param $n i64) {long} call $restart
                   (loop $next {short} (br_if $next (i64.ne (i64.const 0) (local.tee $n (i64.sub (local.get $n) (i64.const 1))))))))"#
        ),
        "any",
    );
    let record = folder.record(&format!("run . {BRIEF} --verbose"), 0);
    let fuel = |export| {
        number(&record.variant(&format!("t:bench_{export}"), "wasmtime")["counts"]["fuel_per_op"])
    };
    assert!((500.0..520.0).contains(&fuel("plain")), "five instructions a turn: {}", fuel("plain"));
    for export in ["restart", "paused", "loop"] {
        assert!((fuel(export) - fuel("plain")).abs() < 10.0, "{export}: {}", fuel(export));
    }
}

#[test]
fn a_twin_has_the_timer_too_and_misuse_is_an_error() {
    let folder = Folder::new();
    let module = format!(
        r#"(module {TIMER} (func (export "bench_start") call $start) (func (export "bench_stop") call $stop call $stop)
             (func (export "bench_nap") call $restart))"#
    );
    folder.case("t", module, "any").native(
        "native/t.so",
        "void wasmbench_start(void), wasmbench_stop(void), wasmbench_restart(void);
         void bench_start(void) { wasmbench_start(); } void bench_stop(void) { wasmbench_stop(); \
         wasmbench_stop(); }
         void bench_nap(void) { usleep(20000); wasmbench_restart(); }",
    );
    let record = folder.record("run . --iterations 4", 1);
    for engine in ["wasmtime", "native"] {
        record.assert_status(
            "t:bench_start",
            engine,
            "error",
            &["start was called while the timer was running"],
        );
        record.assert_status(
            "t:bench_stop",
            engine,
            "error",
            &["stop was called while the timer was stopped"],
        );
    }
    assert!(
        number(&record.variant("t:bench_nap", "native")["time"]["min_ns"]) < 20e6,
        "the nap was counted"
    );
}

#[test]
fn a_bench_that_ignores_n_is_a_missing_loop() {
    let folder = Folder::new();
    folder.case("a", format!(r#"(module {SPIN} (func (export "bench_empty") (param i32)) (func (export "bench_once") (param i32) (call $spin (i32.const 300000))))"#), "any");
    let record = folder.record(&format!("run . {BRIEF}"), 1);
    record.assert_status("a:bench_empty", "wasmtime", "error", &["missing loop"]);
    record.assert_status("a:bench_once", "wasmtime", "error", &["missing loop"]);
}

#[test]
fn invoke_passes_every_kind_of_argument_to_both_sides() {
    let folder = Folder::new();
    folder.write(
        "m.wat",
        r#"(module (func (export "mix") (param i32 f32 i64 f64) (result f64)
             (f64.add (f64.mul (f64.convert_i32_s (local.get 0)) (f64.promote_f32 (local.get 1)))
                      (f64.div (f64.convert_i64_s (local.get 2)) (local.get 3)))))"#,
    );
    folder
        .write("m.mix.result", "double 1")
        .native("mix.so", "double mix(int a, float b, long c, double d) { return a * b + c / d; }");
    let record = folder
        .record(&format!("run m.wat --invoke 'mix(-2, 1.5, 0x10, 4)' --native mix.so {BRIEF}"), 0);
    assert_eq!(record.verdicts("m:mix").len(), 1);
    folder.record("check m.wat --invoke 'mix(1)'", 1).assert_status(
        "m:mix",
        "wasmtime",
        "error",
        &["(int, float, long, double)"],
    );
    folder.record("check m.wat --invoke mux", 1).assert_status(
        "m:mux",
        "wasmtime",
        "error",
        &["did you mean `mix`"],
    );
}

#[test]
fn a_slow_call_gets_four_rounds_and_its_sleep_counts() {
    let folder = Folder::new();
    folder.case("a", sleeping(250_000_000), "any");
    let ran = folder.run("run a.wat --seconds 0.1 --output a.json");
    assert_mentions(&ran.stderr, &["to go", "no warm-up"]);
    let record = Record(serde_json::from_str(&folder.read("a.json")).unwrap());
    let (time, memory) =
        (&record.variant("a", "wasmtime")["time"], &record.variant("a", "wasmtime")["memory"]);
    assert_eq!(
        (items(&time["rounds"]).len(), number(&time["ops"]), items(&memory["iterations"]).len()),
        (4, 4.0, 2)
    );
    assert!(number(&time["ns_per_op"]) > 249e6 && time.get("warmup_ns").is_none());
}

#[test]
fn a_twin_with_threads_is_marked() {
    let folder = Folder::new();
    folder.case("a", returning(1), "int 1").native(
        "native/a.so",
        "void *work(void *p) { for (clock_t end = clock() + CLOCKS_PER_SEC / 50; clock() < end;); return p; }
         int benchmarkRun(void) { pthread_t t; pthread_create(&t, 0, work, 0); pthread_join(t, 0); \
         return 1; }",
    );
    let record = folder.record("run . --iterations 4", 0);
    assert_eq!(record.variant("a", "native")["time"]["threaded"], true);
    assert_mentions(&record.warnings("a", "native"), &["several threads"]);
}

#[test]
fn a_precision_that_is_not_reached_is_named() {
    let folder = Folder::new();
    folder.case("a", spinning(10_000), "int 1");
    let record = folder.record(&format!("run . --precision 0.000001 {BRIEF}"), 0);
    assert_mentions(&record.warnings("a", "wasmtime"), &["reached ±", "--seconds"]);
}

/// Spins `turns` times per call, and `extra` more on the calls for which `condition` holds of
/// `$calls`.
pub fn sometimes_slower(turns: u32, condition: &str, extra: u32) -> String {
    format!(
        r#"(module (global $calls (mut i32) (i32.const 0)) {SPIN}
             (func (export "benchmarkRun") (result i32)
               (global.set $calls (i32.add (global.get $calls) (i32.const 1)))
               (call $spin (i32.const {turns}))
               (if {condition} (then (call $spin (i32.const {extra}))))
               i32.const 1))"#
    )
}

pub const FIRST_CALL: &str = "(i32.eq (global.get $calls) (i32.const 1))";
pub const EVERY_HUNDREDTH: &str = "(i32.eqz (i32.rem_u (global.get $calls) (i32.const 100)))";

#[test]
fn a_slow_first_call_is_not_taken_for_the_time() {
    let folder = Folder::new();
    folder.case("a", sometimes_slower(1000, FIRST_CALL, 1_000_000_000), "int 1");
    let record = folder.record("run . --seconds 0.000001", 0);
    assert!(number(&record.variant("a", "wasmtime")["time"]["warmup_ops"]) > 0.0);
}
