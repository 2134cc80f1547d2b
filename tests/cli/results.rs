//! Every `.result` type on both sides, on every call, and `--bless`.

use crate::support::*;

fn function(results: &str, body: &str) -> String {
    format!(r#"(module (func (export "benchmarkRun") (result {results}) {body}))"#)
}

#[test]
fn values_are_checked_on_both_sides() {
    let folder = Folder::new();
    let record_of = |fields: &str, values: &str| {
        format!("struct R {{ {fields} }} benchmarkRun(void) {{ return (struct R){{{values}}}; }}")
    };
    #[rustfmt::skip]
    let cases = [
        ("i32", "i32.const -1", record_of("int a;", "-1"), "int 0xffffffff", "int 1"),
        ("i32", "i32.const 42", record_of("int a;", "42"), "42", "long 42"),
        ("i64", "i64.const 9007199254740993", record_of("long a;", "9007199254740993"), "long 9007199254740993", "long 9007199254740992"),
        ("f32", "f32.const 0.1", record_of("float a;", "0.1f"), "float 1.0E-1", "float 0.10001"),
        ("f32", "f32.const nan", record_of("float a;", "-0.0f/0"), "float NaN", "float Infinity"),
        ("f64", "f64.const -0", record_of("double a;", "-0.0"), "double -0.0", "double 0.0"),
        ("f64", "f64.const 1.5001", record_of("double a;", "1.4999"), "double 1.5 ± 0.01%", "double 1.5 +- 1e-9"),
        ("i32 f64", "i32.const 1 f64.const 2", record_of("int a; double b;", "1, 2"), "multi-value int 1 double 2.0", "multi-value int 1 double 3"),
        ("f32 f32 i32", "f32.const 1 f32.const 2 i32.const 3", record_of("float a, b; int c;", "1, 2, 3"), "multi-value float 1 float 2 int 3", "multi-value float 1 float 2"),
        ("i64 i32 f64", "i64.const 1 i32.const 2 f64.const 3", record_of("long a; int b; double c;", "1, 2, 3"), "multi-value long 1 int 2 double 3", "int 1"),
    ];
    for (index, (results, body, twin, right, wrong)) in cases.iter().enumerate() {
        for (kind, expectation) in [("right", right), ("wrong", wrong)] {
            folder.case(&format!("{kind}/{index}"), function(results, body), expectation);
            folder.native(&format!("{kind}/native/{index}.so"), twin);
        }
    }
    let (right, wrong) = (
        folder.record("run right --iterations 8 --warmup-iterations 1", 0),
        folder.record("check wrong", 1),
    );
    for (index, engine) in (0..cases.len())
        .flat_map(|index| [(index.to_string(), "native"), (index.to_string(), "wasmtime")])
    {
        assert_eq!(right.variant(&index, engine)["time"]["ops"], 8);
        assert_eq!(right.variant(&index, engine)["checked"], true);
        wrong.assert_status(&index, engine, "wrong", &["expected", "got", "call 1", ".result"]);
    }
}

/// Does `normally` and, on call 1,000 alone, `once`.
pub fn odd_on_call_1000(results: &str, once: &str, normally: &str) -> String {
    let is_odd = "(global.set $calls (i32.add (global.get $calls) (i32.const 1))) (i32.eq \
                  (global.get $calls) (i32.const 1000))";
    let rest = format!(
        r#"(global $calls (mut i32) (i32.const 0))
           (func (export "benchmarkRun") (result {results}) {is_odd} (if (result {results}) (then {once}) (else {normally})))"#
    );
    wasi_module("", "ab", &rest)
}

#[test]
fn the_thousandth_call_is_checked_too() {
    let folder = Folder::new();
    let print = |address| {
        format!("(call $print (i32.const 1) (i32.const {address}) (i32.const 1)) i32.const 0")
    };
    folder.case("int", odd_on_call_1000("i32", "i32.const 9", "i32.const 7"), "int 7");
    folder.native(
        "native/int.so",
        "int benchmarkRun(void) { static int n; return ++n == 1000 ? 9 : 7; }",
    );
    folder.case("loose", odd_on_call_1000("f64", "f64.const nan", "f64.const 1"), "double 1 ± 0.5");
    folder.native(
        "native/loose.so",
        "double benchmarkRun(void) { static int n; return ++n == 1000 ? 2 : 1.25; }",
    );
    folder.case("text", odd_on_call_1000("i32", &print(1025), &print(1024)), "stdout a");
    folder.native(
        "native/text.so",
        r#"int benchmarkRun(void) { static int n; printf(++n == 1000 ? "b" : "a"); return 0; }"#,
    );
    folder.case("trap", odd_on_call_1000("i32", "unreachable", "i32.const 7"), "int 7");
    let record = folder.record("run . --warmup-iterations 1500 --iterations 4", 1);
    for engine in ["wasmtime", "native"] {
        record.assert_status("int", engine, "wrong", &["expected int 7, got 9 (call 1000)"]);
        record.assert_status("loose", engine, "wrong", &["double 1 ± 0.5", "(call 1000)"]);
        record.assert_status("text", engine, "wrong", &[r#"expected "a", got "b" (call 1000)"#]);
    }
    record.assert_status("trap", "wasmtime", "trapped", &["(call 1000)"]);
    folder.record("run int.wat", 1).assert_status("int", "wasmtime", "wrong", &["(call 1000)"]);
}

#[test]
fn faults_can_be_expected() {
    let folder = Folder::new();
    let divide = function("i32", "(i32.div_s (i32.const 1) (i32.const 0))");
    folder.case("right/trap", &divide, "exception integer divide by zero");
    folder.native("right/native/trap.so", "int benchmarkRun(void) { abort(); }");
    folder.case("right/invalid", function("i32", "i64.const 1"), "validation type mismatch");
    folder
        .write("right/cut.wasm", b"\0asm\x01\0\0\0\x01\x05")
        .write("right/cut.result", "validation whatever");
    folder.case("right/exit", hello("(call $exit (i32.const 200))"), "exit 200\nstdout hello");
    folder.record(&format!("run right {BRIEF}"), 0);

    folder.case("wrong/kind", &divide, "exception unreachable").case(
        "wrong/none",
        returning(1),
        "exception",
    );
    folder.case("wrong/valid", returning(1), "validation type mismatch").case(
        "wrong/exit",
        hello(""),
        "exit 3",
    );
    let record = folder.record("check wrong", 1);
    record.assert_status("kind", "wasmtime", "wrong", &["divide by zero"]);
    record.assert_status("none", "wasmtime", "wrong", &["expected exception, got int 1"]);
    record.assert_status("valid", "wasmtime", "wrong", &["refused"]);
    record.assert_status("exit", "wasmtime", "wrong", &["expected exit 3, got exit 0"]);
}

#[test]
fn without_an_expectation_engines_must_agree() {
    let folder = Folder::new();
    folder
        .write("same.wat", returning(1))
        .native("native/same.so", "int benchmarkRun(void) { return 1; }");
    folder
        .write("other.wat", returning(1))
        .native("native/other.so", "int benchmarkRun(void) { return 2; }");
    folder
        .write("varies.wat", returning(1))
        .native("native/varies.so", "int benchmarkRun(void) { return getpid(); }");
    let record = folder.record(&format!("run . {BRIEF}"), 1);
    assert_eq!(record.variant("same", "wasmtime")["checked"], false);
    record.assert_status("same", "wasmtime", "ok", &[]);
    record.assert_status("other", "wasmtime", "wrong", &["got int 1, but native got int 2"]);
    assert_mentions(&record.warnings("varies", "wasmtime"), &["differs from run to run"]);
    folder.record("check same.wat", 1).assert_status(
        "same",
        "wasmtime",
        "error",
        &["no expectation", "--bless"],
    );
    folder.write("other.result", "any").record("check other.wat", 0);
}

#[test]
fn bless_writes_what_is_missing_or_changed() {
    let folder = Folder::new();
    let kept = "# keep me\ndouble 1.5 ± 0.1\n";
    folder.case("kept", function("f64", "f64.const 1.55"), kept).case(
        "stale",
        returning(2),
        "int 1",
    );
    folder.case("broken", returning(3), "integer three").write("hello.wat", hello(""));
    folder.write("pair.wat", function("i64 f32", "i64.const -1 f32.const -inf"));
    folder.write(
        "two.wat",
        r#"(module (func (export "bench_a") (result i32) i32.const 1) (func (export "bench_b")))"#,
    );
    folder.record("check . --bless", 0);
    let results = ["kept", "stale", "broken", "hello", "pair", "two.bench_a", "two.bench_b"]
        .map(|stem| folder.read(&format!("{stem}.result")));
    assert_eq!(
        results,
        [
            kept,
            "int 2\n",
            "int 3\n",
            "stdout\nhello\n",
            "multi-value long -1 float -Infinity\n",
            "int 1\n",
            "any\n"
        ]
    );
    folder.record("check .", 0);
}

#[test]
fn bless_trusts_the_twin_and_never_a_fault() {
    let folder = Folder::new();
    folder
        .write("a.wat", returning(1))
        .native("native/a.so", "int benchmarkRun(void) { return 2; }");
    folder.write("trap.wat", function("i32", "unreachable"));
    folder
        .write("counts.wat", returning(1))
        .native("native/counts.so", "int benchmarkRun(void) { static int n; return ++n; }");
    let record = folder.record("check . --bless", 1);
    assert_eq!(folder.read("a.result"), "int 2\n");
    record.assert_status("a", "wasmtime", "wrong", &["expected int 2, got 1"]);
    record.assert_status("counts", "native", "error", &["not blessed", "int 1 and then int 2"]);
    assert!(!folder.path("trap.result").exists() && !folder.path("counts.result").exists());
}

#[test]
fn files_saved_another_way_read_like_clean_ones() {
    let folder = Folder::new();
    let utf16: Vec<u8> = "\u{feff}int 7\r\n".encode_utf16().flat_map(u16::to_le_bytes).collect();
    folder
        .write("a.WAT", format!("\u{feff}{}\r\n", returning(7)))
        .write("a.RESULT", "\u{feff}\r\n# why\r\nINT\r\n 7 \r\n\r\n");
    folder
        .write("b.wat", returning(7))
        .write("b.result", utf16)
        .write("b.opts", "zero-memory = true");
    folder.case("dotted.v1.2 é", hello(""), "Stdout\r\nhello\r\n");
    assert_eq!(folder.record("check .", 0).names(), ["a", "b", "dotted.v1.2 é"]);
}

#[test]
fn bless_keeps_a_tolerance_and_the_expectation_of_a_command_that_fails() {
    let folder = Folder::new();
    folder.case("loose", function("f64", "f64.const 2"), "double 1.5 ± 1%");
    folder.case("fails", hello("(call $exit (i32.const 1))"), "stdout goodbye");
    folder.record("check . --bless", 1).assert_status(
        "fails",
        "wasmtime",
        "wrong",
        &["got exit 1"],
    );
    assert_eq!(
        [folder.read("loose.result"), folder.read("fails.result")],
        ["double 2.0 ± 1%\n", "stdout goodbye"]
    );
}

#[test]
fn a_trap_in_set_up_is_not_the_expected_one() {
    let folder = Folder::new();
    let module = r#"(module (func (export "benchmarkSetupOnce") unreachable) (func (export "benchmarkRun")))"#;
    folder.case("a", module, "exception unreachable").record("check .", 1).assert_status(
        "a",
        "wasmtime",
        "wrong",
        &["before any"],
    );
}

#[test]
fn an_exports_output_is_blessed_with_its_tolerance_and_long_integers_stay_exact() {
    let folder = Folder::new();
    let printing = |text: &str| {
        let print =
            format!("(call $print (i32.const 1) (i32.const 1024) (i32.const {}))", text.len());
        wasi_module("", text, &format!(r#"(func (export "benchmarkRun") {print})"#))
    };
    folder.case("a", printing(" 1.50 9007199254740992"), "numbers ± 0.1");
    folder.record("check . --bless", 0);
    folder.write("a.wat", printing(" 1.51 9007199254740992")).record("check .", 0);
    folder.write("a.wat", printing(" 1.50 9007199254740993")).record("check .", 1);
}
