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
