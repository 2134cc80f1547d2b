//! `memory` on cases whose footprint is known by construction.

use crate::support::*;

const MIB: f64 = 1024.0 * 1024.0;

fn mib(record: &Record, name: &str, engine: &str, field: &str) -> f64 {
    (number(&record.variant(name, engine)["memory"][field]) / MIB).round()
}

fn keeps_a_mib_per_call() -> Folder {
    let folder = Folder::new();
    let grow = "(memory.fill (i32.shl (memory.grow (i32.const 16)) (i32.const 16)) (i32.const 1) \
                (i32.const 0x100000))";
    folder.case(
        "a",
        format!(r#"(module (memory 0) (func (export "benchmarkRun") {grow}))"#),
        "any",
    );
    folder.native(
        "native/a.so",
        "void *volatile kept; void benchmarkRun(void) { kept = memset(malloc(1 << 20), 1, 1 << \
         20); }",
    );
    folder
}

#[test]
fn the_last_iterations_are_averaged() {
    let record =
        keeps_a_mib_per_call().record("memory . --warmup-iterations 4 --result-iterations 3", 0);
    for engine in ["wasmtime", "native"] {
        let figures = ["resident_bytes", "peak_bytes", "growth_bytes_per_op"]
            .map(|field| mib(&record, "a", engine, field));
        assert_eq!(figures, [6.0, 7.0, 1.0], "{engine}");
        let samples = items(&record.variant("a", engine)["memory"]["iterations"]);
        assert_eq!(
            samples.iter().map(|sample| sample["warmup"] == true).collect::<Vec<_>>(),
            [true, true, true, true, false, false, false]
        );
    }
}

#[test]
fn scope_instance_starts_afresh_each_time() {
    let record = keeps_a_mib_per_call().record("memory . --scope instance", 0);
    assert_eq!(
        ["wasmtime", "native"].map(|engine| mib(&record, "a", engine, "resident_bytes")),
        [1.0, 1.0]
    );
}

#[test]
fn untouched_memory_is_linear_and_freed_memory_is_peak() {
    let folder = Folder::new();
    folder.case(
        "a",
        r#"(module (memory 1024) (memory 16 16 shared) (func (export "benchmarkRun")))"#,
        "any",
    );
    folder.native(
        "native/a.so",
        "void *volatile p; void benchmarkRun(void) { p = memset(malloc(40 << 20), 1, 40 << 20); \
         free(p); }",
    );
    let record = folder.record("memory .", 0);
    assert_eq!(
        ["linear_bytes", "resident_bytes"].map(|field| mib(&record, "a", "wasmtime", field)),
        [65.0, 0.0]
    );
    assert_eq!(
        ["peak_bytes", "resident_bytes"].map(|field| mib(&record, "a", "native", field)),
        [40.0, 0.0]
    );
}

#[test]
fn scope_load_stubs_imports_and_calls_nothing() {
    let folder = Folder::new();
    folder.write("go.wat", r#"(module (import "gojs" "debug" (func)) (memory 32) (func (export "bench_a") unreachable))"#);
    folder.native("native/go.so", "void bench_a(void) { abort(); }");
    let record = folder.record("memory . --scope load", 0);
    assert_eq!(mib(&record, "go", "wasmtime", "linear_bytes"), 2.0);
    assert_eq!(mib(&record, "go", "native", "resident_bytes"), 0.0);
}

#[test]
fn an_executable_twin_has_its_own_memory() {
    let folder = Folder::new();
    for (name, size) in [("big", 32), ("small", 2)] {
        let source = format!(
            r#"void *volatile p; int main(void) {{ p = memset(malloc({size} << 20), 1, {size} << 20); puts("hello"); }}"#
        );
        folder.case(name, hello(""), "stdout hello").native(&format!("native/{name}"), &source);
    }
    let record = folder.record("memory .", 0);
    assert_eq!(
        ["big", "small"].map(|name| mib(&record, name, "native", "peak_bytes")),
        [32.0, 2.0]
    );
    assert_eq!(record.variant("big", "wasmtime")["memory"]["scope"], "instance");
}

/// Within 2% or 64 KiB.
#[track_caller]
fn assert_near(figure: &serde_json::Value, truth: f64) {
    let error = (number(figure) - truth).abs();
    assert!(error <= (0.02 * truth).max(64.0 * 1024.0), "{figure} is not {truth}");
}

#[test]
fn the_parts_of_resident_memory_are_right_and_add_up() {
    let folder = Folder::new();
    let fill = |memory, mib: u32| {
        format!("(memory.fill {memory} (i32.const 0) (i32.const 1) (i32.const {}))", mib << 20)
    };
    let fills = fill(0, 1) + &fill(1, 2) + &fill(2, 4);
    folder.write(
        "memories.wat",
        format!(r#"(module (import "env" "m" (memory 32)) (memory 32) (memory 64 64 shared) (func (export "benchmarkRun") {fills}))"#),
    );
    folder.write(
        "table.wat",
        r#"(module (table 500000 funcref) (elem declare func 0)
             (func (export "benchmarkRun") (table.fill (i32.const 0) (ref.func 0) (i32.const 500000))))"#,
    );
    folder.write(
        "gc.wat",
        r#"(module (type $bytes (array i8)) (global $kept (mut anyref) (ref.null any))
             (func (export "benchmarkSetupOnce") (global.set $kept (array.new $bytes (i32.const 1) (i32.const 0x300000))))
             (func (export "benchmarkRun")))"#,
    );
    folder.write(
        "component.wat",
        format!(
            r#"(component (core module $m (memory 64) (func (export "f") {})) (core instance $i (instantiate $m))
                 (func (export "f") (canon lift (core func $i "f"))))"#,
            fill(0, 3)
        ),
    );
    folder.write("wasmbench.toml", "[case.component]\ninvoke = 'f()'");
    let record = folder.record("memory . --iterations 6", 0);
    for (name, linear, tables_and_gc) in [
        ("memories", 7.0 * MIB, 0.0),
        ("table", 0.0, 4e6),
        ("gc", 0.0, 3.0 * MIB),
        ("component:f", 3.0 * MIB, 0.0),
    ] {
        let memory = &record.variant(name, "wasmtime")["memory"];
        let parts = memory["breakdown"].as_object().unwrap();
        assert_near(&parts["linear_bytes"], linear);
        assert_near(&parts["tables_and_gc_bytes"], tables_and_gc);
        assert!(number(&parts["code_bytes"]) > 0.0 && number(&memory["runtime_bytes"]) > 0.0);
        assert_eq!(parts.values().map(number).sum::<f64>(), number(&memory["resident_bytes"]));
    }
    assert_eq!(mib(&record, "memories", "wasmtime", "linear_bytes"), 8.0);
}

#[test]
fn steady_growth_is_a_leak_and_one_step_is_not() {
    let folder = Folder::new();
    let module = |size: &str| {
        format!(
            r#"(module (memory 8192) (global $top (mut i32) (i32.const 0)) {SPIN}
                 (func (export "benchmarkRun") (local $size i32)
                   (call $spin (i32.const 10000))
                   (memory.fill (global.get $top) (i32.const 1) (local.tee $size {size}))
                   (global.set $top (i32.add (global.get $top) (local.get $size)))))"#
        )
    };
    folder.write("leaks.wat", module("(i32.const 1000)"));
    folder.write(
        "fills.wat",
        module("(i32.mul (i32.const 10000) (i32.lt_u (global.get $top) (i32.const 1000000)))"),
    );
    folder.native(
        "native/leaks.so",
        "void *volatile p; void benchmarkRun(void) { for (volatile int i = 0; i < 5000; i++); p = \
         memset(malloc(1000), 1, 1000); }",
    );
    let record = folder.record("memory .", 0);
    for engine in ["wasmtime", "native"] {
        let rate = number(&record.variant("leaks", engine)["memory"]["leak"]["bytes_per_op"]);
        assert!((980.0..1030.0).contains(&rate), "{engine}: {rate}");
    }
    let bounded = &record.variant("fills", "wasmtime")["memory"]["leak"];
    assert!(bounded.get("bytes_per_op").is_none() && bounded["bound_bytes_per_op"].is_number());
    let table = folder.write("r.json", record.0.to_string()).run("report r.json").stdout;
    assert_mentions(&table, &["leaks ", "B/op", "no growth above", "▁"]);
}

#[test]
fn one_more_instance_costs_its_private_pages() {
    let folder = Folder::new();
    let data = "x".repeat(1 << 20);
    let read_all = "(loop $next (drop (i32.load (local.get $at))) (br_if $next (i32.lt_u \
                    (local.tee $at (i32.add (local.get $at) (i32.const 4096))) (i32.const \
                    0x100000))))";
    folder.write(
        "a.wat",
        format!(
            r#"(module (memory 32) (data (i32.const 0) "{data}")
                 (func (export "benchmarkRun") (local $at i32) {read_all}
                   (memory.fill (i32.const 0x100000) (i32.const 1) (i32.const 0x40000))))"#
        ),
    );
    let record =
        folder.record("memory . --instances 50 --iterations 1 --engine wasmtime,pooling,no-cow", 0);
    for (engine, private) in [("wasmtime", 0.25), ("pooling", 0.25), ("no-cow", 1.25)] {
        let instances = &record.variant("a", engine)["memory"]["instances"];
        assert_near(&instances["private_bytes"], private * MIB);
        assert!(
            number(&instances["page_table_bytes"]) >= 4096.0
                && number(&instances["first_bytes"]) > 1.25 * MIB
        );
        let held = number(&instances["per_gib"]) * number(&instances["marginal_bytes"]);
        assert!((1020.0..1024.5).contains(&(held / MIB)), "{engine}: {instances}");
    }
}

#[test]
fn a_pool_is_sized_to_the_instances() {
    let folder = Folder::new();
    folder
        .write("a.wat", r#"(module (memory 1) (table 1 funcref) (func (export "benchmarkRun")))"#);
    let record = folder.record("memory . --instances 1100 --iterations 1 --engine pooling", 0);
    assert_eq!(record.variant("a", "pooling")["memory"]["instances"]["count"], 1100);
}

#[test]
fn running_out_of_address_space_is_explained() {
    let folder = Folder::new();
    folder.write("a.wat", r#"(module (memory 1) (func (export "benchmarkRun")))"#);
    let said = folder.shell(&format!(
        "ulimit -v 100000000; '{PROGRAM}' memory . --instances 500 --iterations 1 || echo exit $?"
    ));
    assert_mentions(&said, &["ran out of address space after", "memory-reservation=0", "exit 1"]);
}

#[test]
fn a_case_over_its_budget_fails_and_keeps_its_figures() {
    let folder = keeps_a_mib_per_call();
    folder.record("memory . --iterations 6 --max-memory 17MiB", 0);
    for command in ["memory . --iterations 6", "run . --iterations 1 --engine wasmtime"] {
        let record = folder.record(&format!("{command} --max-memory 1.5MiB"), 1);
        let variant = record.variant("a", "wasmtime");
        assert_mentions(&variant["message"].to_string(), &["over budget", "1.50 MiB"]);
        assert!(variant["memory"].is_object());
    }
    assert_eq!(folder.run("memory . --list").stdout, "a\n");
}

#[test]
fn a_budget_covers_the_first_call() {
    let folder = Folder::new();
    folder.case("a", returning(1), "1").native(
        "native/a.so",
        "int benchmarkRun(void) { static int calls; if (calls++) return 1; volatile char *once = \
         malloc(8 << 20); for (int i = 0; i < 8 << 20; i += 4096) once[i] = 1; free((void \
         *)once); return 1; }",
    );
    let record = folder.record("memory . --engine native --max-memory 1MiB --iterations 2", 1);
    record.assert_status("a", "native", "error", &["over budget"]);
}

#[test]
fn a_leak_in_a_loops_set_up_is_per_call() {
    let module = r#"(module (memory 0) (func (export "bench_a") (param i32) (result i32)
        (memory.fill (i32.shl (memory.grow (i32.const 1)) (i32.const 16)) (i32.const 1) (i32.const 65536))
        (loop (br_if 0 (local.tee 0 (i32.sub (local.get 0) (i32.const 1))))) (i32.const 1)))"#;
    let record = Folder::new().case("a", module, "1").record("memory . --seconds 0.5", 0);
    let leak = &record.variant(record.names()[0], "wasmtime")["memory"]["leak"];
    assert_eq!(
        (&leak["per_call"], (number(&leak["bytes_per_op"]) / 8192.0).round()),
        (&true.into(), 8.0)
    );
}
