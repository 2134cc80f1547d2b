//! `profile` and the audit, on cases with known counts or a planted cause.

use crate::support::*;
use serde_json::{Value, json};

fn function<'a>(record: &'a Record, case: &str, engine: &str, name: &str) -> &'a Value {
    let functions = items(&record.variant(case, engine)["profile"]["functions"]);
    functions
        .iter()
        .find(|own| own["name"] == name)
        .unwrap_or_else(|| panic!("no {name} in {functions:?}"))
}

fn without_zeroes(counts: &Value) -> Value {
    let counts = counts.as_object().unwrap().iter().filter(|(_, count)| number(count) > 0.0);
    counts.map(|(class, count)| (class.clone(), json!(number(count) as u64))).collect()
}

#[track_caller]
fn first_part<'a>(record: &'a Record, case: &str) -> &'a Value {
    let part = &record.case(case)["differences"][0]["parts"][0];
    assert!(part.is_object(), "{}", record.case(case)["variants"][0]["warnings"]);
    part
}

#[test]
fn ten_one_line_functions_have_exact_static_counts() {
    let classes = [
        ("add", None),
        ("mul", Some("multiplications")),
        ("xor", None),
        ("shl", Some("shifts")),
        ("shr_s", Some("shifts")),
        ("shr_u", Some("shifts")),
        ("lt_s", None),
        ("rem_u", Some("divisions")),
        ("div_s", Some("divisions")),
        ("sub", Some("subtractions")),
    ];
    let functions = classes
        .map(|(op, _)| {
            format!(
                "(func ${op} (param i32 i32) (result i32) (i32.{op} (local.get 0) (local.get 1)))"
            )
        })
        .concat();
    let rest = "(memory 1) (table 1 funcref) (start $rest) (func $rest (if (i32.load (i32.const \
                0)) (then (call $rest) (call_indirect (i32.const 0)))) (v128.store (i32.const 0) \
                (i32x4.mul (v128.const i64x2 0 0) (v128.const i64x2 0 0))) unreachable)";
    let folder = Folder::new();
    let record = folder
        .write("a.wat", format!("(module {functions} {rest})"))
        .record("profile a.wat --static", 0);
    for (op, class) in classes {
        let function = function(&record, "a", "wasmtime", op);
        let mut expected = json!({"all": 3, "binary": 1});
        class.into_iter().for_each(|class| expected[class] = 1.into());
        assert_eq!(
            (without_zeroes(&function["instructions"]), &function["size_bytes"]),
            (expected, &json!(7)),
            "{op}"
        );
        assert!(number(&function["code_bytes"]) > 0.0);
    }
    assert_eq!(
        without_zeroes(&function(&record, "a", "wasmtime", "rest")["instructions"]),
        json!({"all": 12, "calls": 1, "indirect_calls": 1, "multiplications": 1, "binary": 1, "loads": 1, "stores": 1, "branches": 1, "simd": 4})
    );
    let table = folder.run("profile a.wat --static --function ^shr").stdout;
    assert!(table.contains("shr_u") && !table.contains("shl"), "{table}");
}

#[test]
fn executed_counts_are_exact_and_follow_the_timer() {
    let folder = Folder::new();
    let imports = r#"(import "wasmbench" "restart" (func $restart)) (import "wasi_snapshot_preview1" "sched_yield" (func $yield (result i32)))"#;
    let work = "(call $spin (i32.const 7)) (call $spin (i32.const 3)) (drop (call $yield))";
    let again = "(br_if $next (local.tee 0 (i32.sub (local.get 0) (i32.const 1))))";
    folder.case(
        "a",
        format!(
            r#"(module {imports} {SPIN} (memory 1)
                 (func (export "bench_plain") (result i32) (call $spin (i32.const 999)) (call $restart) {work} (i32.const 1))
                 (func (export "bench_loop") (param i32) (result i32) (call $spin (i32.const 50)) (loop $next {work} {again}) (i32.const 1)))"#
        ),
        "1",
    );
    let record = folder.record(&format!("profile a.wat {BRIEF}"), 0);
    for case in ["a:bench_plain", "a:bench_loop"] {
        let spin = function(&record, case, "wasmtime", "spin");
        assert_eq!(spin["calls_per_op"], 2.0, "{case}");
        assert_eq!(
            without_zeroes(&spin["executed_per_op"]),
            json!({"all": 50, "subtractions": 10, "binary": 10, "branches": 10})
        );
        assert_eq!(
            record.variant(case, "wasmtime")["profile"]["host_calls"],
            json!({"wasi_snapshot_preview1.sched_yield": 1.0})
        );
    }
}

/// `planted` does `TURNS` of work, beside a function that does more than it on the quicker side.
const PLANTED: &str = r#"
    #include <stdio.h>
    #include <wasmbench.h>
    #define WORK(name, turns) __attribute__((noinline)) unsigned name(unsigned x) { \
      for (int i = 0; i < turns; i++) x = x * x + i; return x; }
    WORK(steady, 300000) WORK(planted, TURNS) WORK(set_up, 2000001)
    volatile unsigned sink;
    #ifdef COMMAND
    int main(void) { sink = steady(sink); sink = planted(sink); puts("done"); }
    #else
    static int run(wasmbench *b) { sink = set_up(sink); return WASMBENCH_ITER(b, (sink = steady(sink), sink = planted(sink), 1)); }
    WASMBENCH_LOOP(run)
    #endif"#;

#[test]
#[ignore = "needs clang with wasi-libc, and ptrace"]
fn a_function_that_is_slow_only_in_wasm_comes_first() {
    let folder = Folder::new();
    folder.write("export.c", PLANTED).write("program.c", format!("#define COMMAND\n{PLANTED}"));
    folder.write(
        "library.c",
        format!("#define COMMAND\n{}", PLANTED.replace("puts(", "WASMBENCH_ITEMS(1); puts(")),
    );
    let flags = "--wasm-flags -DTURNS=600000 --native-flags -DTURNS=30000 --seconds 0.3";
    let record = folder.record(
        &format!(
            "profile . {flags} --engine native,wasmtime,winch --output a.html --output \
             speedscope=a.json"
        ),
        0,
    );
    for case in ["export:bench_run", "program", "library"] {
        let part = first_part(&record, case);
        assert_eq!(part["name"], "planted", "{case}");
        assert!(number(&part["baseline_ns"]) < number(&part["subject_ns"]));
        for engine in ["native", "wasmtime", "winch"] {
            assert!(
                number(&function(&record, case, engine, "steady")["self_ns"]) > 0.0,
                "{case} on {engine}"
            );
            let stacks = record.variant(case, engine)["profile"]["stacks"].to_string();
            let caller = if case == "export:bench_run" { "run" } else { "main" };
            let path = format!(r#""name":"{caller}","kind":"own"}},{{"name":"steady""#);
            assert!(
                stacks.contains(&path) && !stacks.contains("set_up"),
                "{case} on {engine}: {stacks}"
            );
        }
    }
    assert_mentions(&folder.read("a.html"), &["Flame graph", "title=\"planted: "]);
    let speedscope: Value = serde_json::from_str(&folder.read("a.json")).unwrap();
    let first = &speedscope["profiles"][0];
    assert!(
        (items(&first["weights"]).iter().map(number).sum::<f64>() / number(&first["endValue"])
            - 1.0)
            .abs()
            < 1e-9
    );
    assert_eq!(
        (items(&speedscope["profiles"]).len(), items(&first["samples"]).len()),
        (9, items(&first["weights"]).len())
    );

    let stripped = folder.record(&format!("profile export.c {flags} --flags -Wl,-s"), 0);
    assert_mentions(
        &stripped.case("export:bench_run")["differences"][0]["notes"].to_string(),
        &["names were stripped"],
    );
}

#[test]
fn the_function_behind_a_regression_is_named() {
    let folder = Folder::new();
    let module = |turns: u32| {
        let copies = SPIN.replace("$spin", "$steady") + &SPIN.replace("$spin", "$planted");
        format!(
            r#"(module {copies} (func (export "benchmarkRun") (call $steady (i32.const 300000)) (call $planted (i32.const {turns}))))"#
        )
    };
    folder.write("old.wat", module(1000)).write("new.wat", module(3_000_000));
    for (command, code) in [("profile", 0), ("compare --explain", 3)] {
        let record = folder.record(&format!("{command} old.wat new.wat --seconds 0.2"), code);
        assert_eq!(first_part(&record, "new")["name"], "planted");
    }
    assert!(
        folder
            .record("compare --explain new.wat old.wat --seconds 0.2", 0)
            .case("old")
            .get("differences")
            .is_none()
    );
}

#[test]
fn why_tries_each_setting() {
    let folder = Folder::new();
    let record =
        folder.case("a", spinning(10_000), "1").record("profile a.wat --why --iterations 8", 0);
    let tried = items(&record.case("a")["what_if"]);
    assert!(
        tried.len() >= 5 && tried.iter().all(|own| number(&own["low"]) <= number(&own["ratio"])),
        "{tried:?}"
    );
    let table = folder.write("r.json", record.0.to_string()).run("report r.json").stdout;
    assert_mentions(
        &table,
        &["explicit bounds checks", "inlining", "no optimisation", "fuel", "epochs"],
    );
}

const DOT: &str = r#"int a[4096], b[4096];
    int benchmarkRun(void) {
      int sum = 0;
      for (int turn = 0; turn < 100; turn++) {
        __asm__ volatile("" ::: "memory");
        for (int i = 0; i < 4096; i++) sum += a[i] * b[i];
      }
      return sum;
    }"#;

#[test]
#[ignore = "needs clang with wasi-libc, gcc, and an x86-64 processor with AVX2"]
fn the_audit_names_each_planted_cause_and_is_otherwise_quiet() {
    let folder = Folder::new();
    folder.write("dot.c", DOT);
    let warnings = |arguments: &str, engine: &str| {
        let record = folder.record(&format!("run {arguments} {BRIEF}"), 0);
        record.warnings(record.names()[0], engine)
    };
    assert_mentions(
        &warnings("dot.c --native-flags -mavx2", "native"),
        &["256-bit vector code (vp", "-march=x86-64-v2"],
    );
    assert_mentions(
        &warnings("dot.c --wasm-flags -mno-simd128", "native"),
        &["the module has no SIMD", "-msimd128"],
    );
    assert_mentions(&warnings("dot.c --wasm-flags -O0", "wasmtime"), &["built with -O0", "-O2"]);

    // By hand, so that only the code can tell.
    folder.shell(
        "mkdir -p hand/native; gcc -O0 -shared -fPIC dot.c -o hand/native/dot.so; touch -d '3 \
         hours ago' hand/native/dot.so
         clang -O0 --target=wasm32-wasi -mexec-model=reactor -Wl,--export=benchmarkRun dot.c -o \
         hand/dot.wasm",
    );
    let record = folder.record(&format!("run hand {BRIEF}"), 0);
    assert_mentions(
        &record.warnings("dot", "native"),
        &["looks unoptimised: benchmarkRun", "3h older than its module"],
    );
    assert_mentions(&record.warnings("dot", "wasmtime"), &["looks unoptimised: benchmarkRun"]);
    assert_mentions(&record.case("dot")["notes"].to_string(), &["by clang", "by gcc"]);

    folder.write(
        "chatty.c",
        "#include <unistd.h>\nint benchmarkRun(void) { for (int i = 0; i < 500; i++) write(1, \
         \"x\", 1); return 0; }",
    );
    assert_mentions(
        &warnings("chatty.c", "wasmtime"),
        &["in host calls, mostly wasi_snapshot_preview1.fd_write"],
    );
    folder.write(
        "gone.c",
        "int benchmarkRun(void) { int n = 0; for (KIND int i = 0; i < 100000; i++) n++; return n; \
         }",
    );
    assert_mentions(&warnings("gone.c --flags -DKIND=", "wasmtime"), &["optimised away"]);
    assert_mentions(
        &warnings("gone.c --wasm-flags -DKIND=volatile --native-flags -DKIND=", "native"),
        &["optimised away"],
    );

    // In a debug build, WASI is slow enough to be most of wasi/search.
    let said = ["run dot.c", "run --builtin --filter ^[cm]"]
        .map(|command| folder.run(&format!("{command} {BRIEF}")).stderr)
        .concat();
    for mark in ["vector", "unoptimised", "older than", "optimised away", "host calls"] {
        assert!(!said.contains(mark), "{said}");
    }
}

#[test]
#[ignore = "needs clang with wasi-libc, and valgrind"]
fn valgrind_sees_only_the_timed_work() {
    let folder = Folder::new();
    folder.write("export.c", PLANTED).write("program.c", format!("#define COMMAND\n{PLANTED}"));
    let record =
        folder.record("profile . --tool cachegrind --flags '-DTURNS=100000 -fno-unroll-loops'", 0);
    for (case, engine) in ["export:bench_run", "program"]
        .into_iter()
        .flat_map(|case| ["native", "wasmtime"].map(|engine| (case, engine)))
    {
        let counted = &record.variant(case, engine)["profile"]["cachegrind"];
        assert!(
            (400e3..405e3).contains(&number(&counted["branches"])),
            "{case} on {engine}: {counted}"
        );
        assert!(
            (1.2e6..4e6).contains(&number(&counted["instructions"])),
            "{case} on {engine}: {counted}"
        );
    }
    let body = "volatile char *p = malloc(8 << 20); for (int i = 0; i < 100000; i++) p[i] = 1; \
                free((void *)p); return 0;";
    folder.write("m/export.c", format!("#include <stdlib.h>\nint benchmarkRun(void) {{ {body} }}"));
    folder.write("m/program.c", format!("#include <stdlib.h>\nint main(void) {{ {body} }}"));
    let record = folder.record("profile m --tool massif", 0);
    // A module's linear memory also holds its stack of 1 MiB.
    for (case, (engine, mib)) in ["export", "program"]
        .into_iter()
        .flat_map(|case| [("native", 8.0), ("wasmtime", 9.0)].map(|own| (case, own)))
    {
        let counted = &record.variant(case, engine)["profile"]["massif"];
        let peak = number(&counted["peak_bytes"]);
        assert_eq!((peak / 1048576.0).round(), mib, "{case} on {engine}: {counted}");
        assert!(
            (1e5..1e6).contains(&(number(&counted["byte_instructions"]) / peak)),
            "{case} on {engine}: {counted}"
        );
    }
}

#[test]
fn a_missing_valgrind_is_named() {
    let folder = Folder::new();
    let ran = folder.run_command(
        folder.case("a", returning(1), "1").command("profile . --tool massif").env("PATH", ""),
    );
    assert_eq!(ran.code, 2);
    assert_mentions(&ran.stderr, &["apt install valgrind"]);
}

#[test]
fn a_sample_in_a_prologue_keeps_its_caller() {
    let module = r#"(module
        (func $tiny (param i32) (result i32) (i32.add (local.get 0) (i32.const 1)))
        (func $middle (local i32)
          (loop (br_if 0 (i32.lt_u (local.tee 0 (call $tiny (local.get 0))) (i32.const 100000)))))
        (func $outer (export "benchmarkRun") (call $middle)))"#;
    let record = Folder::new().case("a", module, "any").record("profile . --seconds 0.3", 0);
    let stacks = items(&record.variant("a", "wasmtime")["profile"]["stacks"]);
    let frames = stacks.iter().map(|stack| stack["frames"].to_string());
    let in_tiny: Vec<String> = frames.filter(|frames| frames.contains("tiny")).collect();
    assert!(!in_tiny.is_empty() && in_tiny.iter().all(|own| own.contains("middle")), "{in_tiny:?}");
}
