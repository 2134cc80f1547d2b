//! Where wasmtime, Node, valgrind or the kernel do not behave as one would guess.

use crate::support::*;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

#[test]
fn a_larger_wasm_stack_can_be_used_to_its_end() {
    let folder = Folder::new();
    let recursing = |depth: i32| {
        format!(
            r#"(module
                 (func $down (param i32) (result i32)
                   (if (result i32) (local.get 0)
                     (then (i32.add (i32.const 1) (call $down (i32.sub (local.get 0) (i32.const 1)))))
                     (else (i32.const 0))))
                 (func (export "benchmarkRun") (result i32) (call $down (i32.const {depth}))))"#
        )
    };
    folder.case("deep", recursing(1_000_000), "1000000").case("endless", recursing(-1), "any");
    let record = folder.record(
        "check . --define-engine 'big=-W max-wasm-stack=200000000' --engine wasmtime,big",
        1,
    );
    record.assert_status("deep", "wasmtime", "trapped", &["max-wasm-stack"]);
    record.assert_status("deep", "big", "ok", &[]);
    record.assert_status("endless", "big", "trapped", &["stack exhausted"]);
    let limited = |bytes: u32| {
        let engine = format!("--define-engine 'own=-W max-wasm-stack={bytes}' --engine own");
        folder
            .shell(&format!("ulimit -s 8192; '{PROGRAM}' check endless.wat {engine} 2>&1 || true"))
    };
    assert_mentions(&limited(7_000_000), &["stack exhausted"]);
    assert_mentions(&limited(9_000_000), &["ulimit -Hs"]);
}

#[test]
fn one_host_call_can_move_more_than_wasmtime_allows_by_default() {
    let folder = Folder::new();
    let import = r#"(import "wasi_snapshot_preview1" "random_get" (func $random (param i32 i32) (result i32)))"#;
    let run = r#"(func (export "benchmarkRun") (result i32 i32)
        (if (i32.eq (memory.size) (i32.const 2)) (then (drop (memory.grow (i32.const 2200)))))
        (call $random (i32.const 0) (i32.const 70000000))
        (i32.store (i32.const 0) (i32.const 16)) (i32.store (i32.const 4) (i32.const 140000000))
        (call $fd_write (i32.const 1) (i32.const 0) (i32.const 1) (i32.const 8)))"#;
    folder.case("a", wasi_module(import, "", run), "multi-value int 0 int 0");
    folder.record("check a.wat --iterations 1", 0);
}

#[test]
fn a_text_can_lie_in_a_shared_memory() {
    let folder = Folder::new();
    folder.write(
        "a.wat",
        r#"(module (import "wasmbench" "fail" (func $fail (param i32 i32)))
             (memory 1 1 shared) (data (i32.const 3) "no cheese")
             (func (export "benchmarkRun") (call $fail (i32.const 3) (i32.const 9))))"#,
    );
    folder.record("check a.wat", 1).assert_status("a", "wasmtime", "trapped", &["no cheese"]);
}

#[test]
fn a_gc_heap_is_not_a_components_linear_memory() {
    let folder = Folder::new();
    folder.write(
        "a.wat",
        r#"(component
             (core module $m (memory 3) (type $bytes (array i8))
               (func (export "f") (drop (array.new_default $bytes (i32.const 1000000)))))
             (core instance $i (instantiate $m))
             (func (export "f") (canon lift (core func $i "f"))))"#,
    );
    let record = folder.record("memory a.wat --invoke 'f()' --iterations 2", 0);
    assert_eq!(record.variant("a:f", "wasmtime")["memory"]["linear_bytes"], 3 << 16);
}

#[test]
fn huge_pages_are_pointed_out_where_the_kernel_gives_them() {
    let folder = Folder::new();
    folder.case("a", returning(1), "any").native(
        "native/a.so",
        r#"#include <sys/mman.h>
           void benchmarkSetupOnce(void) {
             char *volatile all = aligned_alloc(2 << 20, 8 << 20);
             madvise(all, 8 << 20, MADV_HUGEPAGE);
             all[0] = 1;
           }
           int benchmarkRun(void) {
             char line[200]; int kib = 0; FILE *file = fopen("/proc/self/smaps_rollup", "r");
             while (fgets(line, sizeof line, file)) sscanf(line, "AnonHugePages: %d", &kib);
             fclose(file);
             return kib > 0;
           }"#,
    );
    let record = folder.record("memory a.wat --iterations 2 --engine native", 0);
    let has_them = record.variant("a", "native")["result"] == 1;
    assert_eq!(record.warnings("a", "native").contains("huge pages"), has_them);
}

#[test]
#[ignore = "needs Node.js"]
fn node_takes_a_long_job_a_folder_of_any_name_and_a_reopened_stream() {
    let folder = Folder::new();
    let many: String =
        (0..2000).map(|index| format!(r#"(import "env" "{index:060}" (func))"#)).collect();
    let reopening = |stream: u32| {
        let renumber = r#"(import "wasi_snapshot_preview1" "fd_renumber" (func $renumber (param i32 i32) (result i32)))"#;
        let start = format!(
            r#"(func (export "_start")
                 (drop (call $open (i32.const 3) (i32.const 1) (i32.const 1024) (i32.const 2) (i32.const 0) (i64.const 2) (i64.const 0) (i32.const 0) (i32.const 0)))
                 (call $exit (call $renumber (i32.load (i32.const 0)) (i32.const {stream}))))"#
        );
        wasi_module(&[PATH_OPEN, renumber].concat(), "in", &start)
    };
    folder
        .case("s/many", returning(1).replace("(module", &format!("(module {many}")), "1")
        .case("s/input", reopening(0), "exit 0")
        .case("s/output", reopening(1), "exit 0")
        .write("s/in", "text");
    let name = OsStr::from_bytes(b"caf\xe9");
    std::fs::rename(folder.path("s"), folder.path("s").with_file_name(name)).unwrap();
    let mut command =
        folder.command("check --format json --engine node --stub-imports zero --iterations 3");
    let record = Record(
        serde_json::from_str(&folder.run_command(command.arg(name).env("TMPDIR", ".tmp")).stdout)
            .unwrap(),
    );
    record.assert_status("many", "node", "ok", &[]);
    record.assert_status("input", "node", "ok", &[]);
    record.assert_status("output", "node", "error", &["redirects"]);
}

#[test]
#[ignore = "needs valgrind"]
fn valgrind_can_write_to_a_folder_of_any_name() {
    let folder = Folder::new();
    folder.case("a", spinning(1000), "1").shell("mkdir '100% odd'");
    for tool in ["cachegrind", "massif"] {
        let mut command = folder.command(&format!("profile a.wat --tool {tool} --format json"));
        let ran = folder.run_command(command.env("TMPDIR", folder.path("100% odd")));
        let record = Record(serde_json::from_str(&ran.stdout).unwrap());
        assert!(number(&record.variant("a", "wasmtime")["profile"][tool]["instructions"]) > 1000.0);
    }
}

#[test]
#[ignore = "needs Node.js"]
fn a_link_to_a_missing_file_works_on_node_only_within_the_grant() {
    let folder = Folder::new();
    let create = r#"(func (export "benchmarkRun") (result i32)
        (call $open (i32.const 3) (i32.const 1) (i32.const 1024) (i32.const 1) (i32.const 1) (i64.const 64) (i64.const 0) (i32.const 0) (i32.const 0)))"#;
    for (link, errno) in [("a", "0"), ("b", "63"), ("c", "32")] {
        folder.case(&format!("s/{link}"), wasi_module(PATH_OPEN, link, create), errno);
    }
    folder.shell("cd s; ln -s new a; ln -s .. .up; ln -s .up/new b; ln -s c c");
    assert_mentions(&folder.run("check s --dir s::. --engine wasmtime,node").stdout, &["6 ok"]);
}
