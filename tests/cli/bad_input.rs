//! Each fault fails its own case, with the file, the cause and a next step.

use crate::support::*;

pub const ENDLESS: &str = r#"(module (func (export "benchmarkRun") (loop $ever (br $ever))))"#;
const POLL: &str = r#"(import "wasi_snapshot_preview1" "poll_oneoff" (func $poll (param i32 i32 i32 i32) (result i32)))"#;

pub fn sleeping(nanoseconds: u64) -> String {
    let sleep = format!(
        r#"(func (export "benchmarkRun")
             (i32.store (i32.const 80) (i32.const 1)) (i64.store (i32.const 88) (i64.const {nanoseconds}))
             (drop (call $poll (i32.const 64) (i32.const 128) (i32.const 1) (i32.const 8))))"#
    );
    wasi_module(POLL, "", &sleep)
}

#[test]
fn a_faulty_module_fails_only_its_own_case() {
    let folder = Folder::new();
    folder.case("good", returning(1), "int 1").case("result", returning(1), "itn 1");
    folder.write(
        "trap.wat",
        r#"(module (func $inner unreachable) (func $outer (export "benchmarkRun") call $inner))"#,
    );
    folder.write("deep.wat", r#"(module (func $again (export "benchmarkRun") call $again))"#);
    folder.write(
        "start.wat",
        r#"(module (func $boom unreachable) (start $boom) (func (export "benchmarkRun")))"#,
    );
    folder.write(
        "import.wat",
        r#"(module (import "host" "log" (func)) (func (export "benchmarkRun")))"#,
    );
    folder
        .write("export.wat", r#"(module (func (export "add")))"#)
        .write("syntax.wat", "(module\n(funk))");
    folder.write("cut.wasm", &wat::parse_str(returning(1)).unwrap()[..30]).write("empty.wasm", "");
    folder
        .write("lfs.wasm", "version https://git-lfs.github.com/spec/v1\n")
        .shell("mkfifo pipe.wasm; ln -s gone dangling.wasm");
    let record = folder.record(&format!("run . {BRIEF}"), 1);
    assert!(number(&record.variant("good", "wasmtime")["time"]["ns_per_op"]) > 0.0);
    for (name, status, fragments) in [
        ("trap", "trapped", &["trap.wat", "unreachable", "inner", "outer"][..]),
        ("deep", "trapped", &["deep.wat", "call stack exhausted", "max-wasm-stack"]),
        ("start", "trapped", &["while loading", "boom"]),
        ("import", "error", &["import.wat", "host.log", "--stub-imports"]),
        ("export", "error", &["export.wat", "--invoke", "add"]),
        ("syntax", "error", &["syntax.wat:2"]),
        ("cut", "error", &["cut.wasm", "unexpected end", "rebuild"]),
        ("empty", "error", &["empty.wasm", "not a valid module"]),
        ("lfs", "error", &["git lfs pull"]),
        ("pipe", "error", &["not a regular file"]),
        ("dangling", "error", &["dangling.wasm", "cannot read"]),
        ("result", "error", &["result.result", "did you mean `int`"]),
    ] {
        record.assert_status(name, "wasmtime", status, fragments);
    }
}

#[test]
fn loops_and_sleeps_time_out() {
    let folder = Folder::new();
    folder.case("loop", ENDLESS, "any").case("sleep", sleeping(3_600_000_000_000), "any");
    folder.native(
        "native/loop.so",
        "#include <signal.h>\nvoid benchmarkRun(void) { signal(SIGTERM, SIG_IGN); fork(); for \
         (;;) pause(); }",
    );
    let record = folder.record("check . --timeout 2", 1);
    record.assert_status("loop", "wasmtime", "timed-out", &["loop.wat", "--timeout"]);
    record.assert_status("loop", "native", "timed-out", &["loop.so"]);
    record.assert_status("sleep", "wasmtime", "timed-out", &["sleep.wat"]);
}

#[test]
fn a_faulty_twin_fails_only_its_own_variant() {
    let folder = Folder::new();
    let twins = [
        (
            "crash",
            r#"int benchmarkRun(void) { fputs("last words", stderr); return *(volatile int *)8; }"#,
            "crashed",
            &["SIGSEGV", "last words"][..],
        ),
        ("exit", "int benchmarkRun(void) { exit(0); }", "crashed", &["exited with code 0"]),
        ("nameless", "int other(void) { return 1; }", "error", &["does not export `benchmarkRun`"]),
        (
            "unlinked",
            "int gone(void); int benchmarkRun(void) { return gone(); }",
            "error",
            &["cannot load", "gone"],
        ),
    ];
    for (name, source, ..) in twins {
        folder.case(name, returning(1), "int 1").native(&format!("native/{name}.so"), source);
    }
    let record = folder.record(&format!("run . {BRIEF}"), 1);
    for (name, _, status, fragments) in twins {
        record.assert_status(
            name,
            "native",
            status,
            &[fragments, &[&format!("{name}.so")]].concat(),
        );
        assert!(
            record.variant(name, "wasmtime")["time"].is_object()
                && record.verdicts(name).is_empty()
        );
    }
}

#[test]
fn what_a_guest_prints_reaches_neither_protocol_nor_terminal() {
    let folder = Folder::new();
    let chatter = "(call $print (i32.const 1) (i32.const 1024) (i32.const 15)) (call $print \
                   (i32.const 2) (i32.const 1024) (i32.const 15))";
    let module = |last| {
        wasi_module(
            "",
            r#"{\"Ok\":{}}\n\1b[2J\ff"#,
            &format!(r#"(func (export "benchmarkRun") {chatter} {last})"#),
        )
    };
    folder.case("chatty", module(""), "any").case("red\x1b[31m", module("unreachable"), "any");
    folder.native(
        "native/chatty.so",
        r#"void benchmarkRun(void) { puts("{\"Ok\":{}}"); write(0, "x\n", 2); getchar(); }"#,
    );
    folder.record(&format!("run chatty.wat {BRIEF}"), 0);
    let ran = folder.run("check .");
    assert_mentions(&ran.stdout, &[r"red\u{1b}[31m", r"stderr: \u{1b}[2J"]);
    assert!(!ran.stdout.contains('\x1b') && !ran.stderr.contains('\x1b'));
}

#[test]
fn a_module_for_javascript_is_told_how_to_rebuild() {
    let folder = Folder::new();
    let advice = [
        ("gojs", "debug", "GOOS=wasip1"),
        ("wbg", "__wbindgen_throw", "wasm-bindgen"),
        ("a", "b", "STANDALONE_WASM"),
    ];
    for (module, name, _) in advice {
        folder.write(
            &format!("{module}.wat"),
            format!(r#"(module (import "{module}" "{name}" (func)) (func (export "run")))"#),
        );
    }
    let record = folder.record("check .", 1);
    for (module, name, advice) in advice {
        record.assert_status(module, "wasmtime", "error", &[&format!("{module}.{name}"), advice]);
    }
}
