//! Each limit, tried under a cap on memory and time.

use crate::support::*;

/// What it says, with `exit N` at the end.
fn capped(folder: &Folder, arguments: &str) -> String {
    // The data limit counts what could become resident, and not what is only reserved.
    folder.shell(&format!(
        "ulimit -d 1000000; timeout 50 '{PROGRAM}' {arguments} 2>&1 || echo exit $?"
    ))
}

fn running(imports: &str, body: &str) -> String {
    wasi_module(
        imports,
        "name",
        &format!(r#"(table 1 funcref) (func (export "benchmarkRun") (local $n i32) {body})"#),
    )
}

const COLLECTING: &str = r#"(module (type $bytes (array i8))
    (func (export "benchmarkRun") (drop (array.new_default $bytes (i32.const 200000000)))))"#;

/// It touches 400 MiB, and never returns.
fn filling(kind: &str) -> String {
    format!(
        r#"(module (memory 1 6401 {kind}) (func (export "benchmarkRun") (drop (memory.grow (i32.const 6400)))
             (memory.fill (i32.const 0) (i32.const 1) (i32.const 419430400)) (loop (br 0))))"#
    )
}

#[test]
fn files_records_and_bundles_past_their_limits_are_refused() {
    let folder = Folder::new();
    folder.case("s/a", returning(1), "1").case("s/b", returning(1), "1").run("bundle s -o s.zip");
    folder
        .shell("truncate -s 5G huge.wasm huge.json; cp s/a.wat big.wat; truncate -s 5G big.result");
    folder.write("history.jsonl", fixture("history-v1.jsonl"));
    for (arguments, advice, code) in [
        ("check huge.wasm", "--limit file=SIZE", 1),
        ("check big.wat", "--limit file=SIZE", 1),
        ("check s --limit file=10", "limit of 10 B", 1),
        ("report huge.json", "--limit record=SIZE", 2),
        ("check s.zip --limit entries=3", "--limit entries=N", 2),
        ("check s.zip --limit unpacked=10", "--limit unpacked=SIZE", 2),
        ("history import history.jsonl --limit record=100", "--limit record=SIZE", 2),
        ("check s --limit size=1", "one of file, record", 2),
    ] {
        assert_mentions(&capped(&folder, arguments), &[advice, &format!("exit {code}")]);
    }
}

#[test]
fn a_guest_past_its_limits_fails_alone() {
    let folder = Folder::new();
    let open = r#"(import "wasi_snapshot_preview1" "path_create_directory" (func $mkdir (param i32 i32 i32) (result i32)))"#;
    let new_name = "(i32.store (i32.const 1024) (i32.or (i32.const 0x40404040) (i32.and \
                    (i32.const 0x1f1f1f1f) (local.tee $n (i32.add (local.get $n) (i32.const \
                    0x01030507))))))";
    folder
        .case("fine", returning(1), "1")
        .case("declares", r#"(module (memory i64 1000000) (func (export "benchmarkRun")))"#, "any")
        .case("grows", running("", "(drop (memory.grow (i32.const 2000)))"), "any")
        .case(
            "table",
            running("", "(drop (table.grow (ref.null func) (i32.const 2000000000)))"),
            "any",
        )
        .case(
            "prints",
            running(
                "",
                "(loop (call $print (i32.const 1) (i32.const 0) (i32.const 60000)) (br 0))",
            ),
            "any",
        )
        .case(
            "litters",
            running(
                open,
                &format!(
                    "(loop {new_name} (drop (call $mkdir (i32.const 3) (i32.const 1024) \
                     (i32.const 4))) (br 0))"
                ),
            ),
            "any",
        );
    folder.case("collects", COLLECTING, "any").case("shares", filling("shared"), "any");
    let said = capped(
        &folder,
        "check . --dir . --limit memory=64MiB --limit output=8MiB --limit entries=100",
    );
    let about = |name: &str| {
        said.split(&format!("\n{name} on wasmtime"))
            .nth(1)
            .unwrap_or_default()
            .replace("\n    ", " ")
            .lines()
            .take(2)
            .collect::<String>()
    };
    for (name, limit) in [
        ("declares", "memory"),
        ("grows", "memory"),
        ("collects", "memory"),
        ("shares", "memory"),
        ("table", "table"),
        ("prints", "output"),
        ("litters", "entries"),
    ] {
        assert!(about(name).contains(&format!("--limit {limit}=")), "{name}: {said}");
    }
    assert_mentions(&said, &["1 ok, 7 failed"]);
}

#[test]
fn a_twin_is_held_to_the_limit_on_memory() {
    let folder = Folder::new();
    let fill = "{ volatile char *all = malloc(400 << 20); for (int i = 0; i < 400 << 20; i += \
                4096) all[i] = 1; for (;;) pause(); }";
    folder
        .case("a", returning(1), "any")
        .native("native/a.so", &format!("int benchmarkRun(void) {fill}"));
    folder.case("b", hello(""), "any").native("native/b", &format!("int main(void) {fill}"));
    let said = capped(&folder, "check . --limit memory=64MiB");
    assert_eq!(said.matches("--limit memory=SIZE").count(), 2, "{said}");
}

#[test]
#[ignore = "needs Node.js"]
fn node_is_held_to_the_limits_on_memory_and_output() {
    let folder = Folder::new();
    let print = "(loop (call $print (i32.const 1) (i32.const 0) (i32.const 60000)) (br 0))";
    folder.case("fills", filling(""), "any").case("prints", running("", print), "any");
    let said = capped(&folder, "check . --engine node --limit memory=64MiB --limit output=1MiB");
    assert_mentions(&said, &["--limit memory=SIZE", "--limit output=SIZE"]);
}

#[test]
fn the_limit_on_output_is_exact_and_spares_our_own_files() {
    let folder = Folder::new();
    folder.case("a", hello(""), "stdout hello");
    folder.record(&format!("run a.wat {BRIEF} --limit output=6"), 0);
    let record = folder.record(&format!("run a.wat {BRIEF} --limit output=5"), 1);
    record.assert_status("a", "wasmtime", "error", &["--limit output=SIZE"]);
}

#[test]
fn a_message_does_not_repeat_a_whole_file() {
    let folder = Folder::new();
    folder.case("a", returning(1), &"x".repeat(5_000_000));
    let said = capped(&folder, "check a.wat");
    assert!(said.len() < 5000, "{} bytes", said.len());
    assert_mentions(&said, &["a.result: unknown type", "--bless", "exit 1"]);
}
