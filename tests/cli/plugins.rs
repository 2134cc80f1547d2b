//! Plug-ins: bytes in, bytes out, and imports that the user supplies.

use crate::support::*;

const UPPER: &str = "--invoke 'packed(@in/*.txt)' --returns packed";

fn folder() -> Folder {
    let folder = Folder::new();
    folder.write("p.wat", fixture("plugins/upper.wat"));
    folder.write("in/a.txt", "abc").write("in/b.txt", "z".repeat(1000));
    folder
}

/// Its export returns what its host makes of the payload.
fn asking(import: &str) -> String {
    format!(
        r#"(module (import "host" "{import}" (func $host (param i32 i32) (result i32)))
             (memory (export "memory") 1) (func (export "alloc") (param i32) (result i32) i32.const 64)
             (func (export "ask") (param i32 i32) (result i32)
               (drop (call $host (local.get 0) (local.get 1))) (call $host (local.get 0) (local.get 1))))"#
    )
}

fn span<'a>(record: &'a Record, case: &str, name: &str) -> &'a serde_json::Value {
    let spans = items(&record.variant(case, "wasmtime")["counts"]["spans"]);
    spans.iter().find(|own| items(&own["path"]).last().unwrap() == name).unwrap()
}

/// What the one driver does must hold on every kind of engine.
fn payloads_work_on(engine: &str) {
    bytes_come_back_in_every_way_and_nothing_leaks(engine);
    bad_pointers_and_late_changes_are_wrong(engine);
    returned_bytes_are_exact(engine);
}

#[test]
fn payloads_work_on_wasmtime() {
    payloads_work_on("wasmtime");
}

#[test]
#[ignore = "needs Node.js"]
fn payloads_work_on_node() {
    payloads_work_on("node");
}

#[test]
#[ignore = "needs wasmer and wasmi"]
fn payloads_work_on_command_lines() {
    payloads_work_on("wasmer");
    payloads_work_on("wasmi");
}

fn returned_bytes_are_exact(engine: &str) {
    let folder = folder();
    let check = format!("check p.wat --invoke 'packed(@a.txt)' --returns packed --engine {engine}");
    assert_eq!(folder.write("a.txt", "a\r\nb\n").run(&format!("{check} --bless")).code, 0);
    folder.shell("sed -i 's/$/\\r/' p.*.result");
    folder.record(&check, 0);
    for other in ["a\nb\n", "a\r\nb", "a\r\nb\n\n"] {
        let record = folder.write("a.txt", other).record(&check, 1);
        record.assert_status("p:packed/a.txt", engine, "wrong", &[]);
    }
}

fn bytes_come_back_in_every_way_and_nothing_leaks(engine: &str) {
    let ways = [
        ("packed", "packed"),
        ("packed_low", "packed-low"),
        ("two", "pair"),
        ("slot", "pair"),
        ("pointed", "pair"),
        ("string", "c-string"),
        ("buffer", "buffer:2000"),
        ("in_place", "in-place"),
        ("static", "packed"),
        ("consuming", "packed"),
    ];
    let folder = folder();
    let calls = ways.map(|(name, how)| format!("'{name}(@in/b.txt) -> {how}'"));
    folder.write("wasmbench.toml", format!("[case.p]\ninvoke = [{}]", calls.join(", ")));
    assert_eq!(folder.run("check --bless").code, 0);
    let blessed = folder.shell("cat p.*.result");
    assert_eq!(blessed.matches(&"Z".repeat(1000)).count(), ways.len(), "{blessed}");
    let record = folder.record(&format!("check . --iterations 2000 --engine {engine}"), 0);
    for (name, _) in ways {
        record.assert_status(&format!("p:{name}/b.txt"), engine, "ok", &[]);
    }
}

#[test]
fn a_pattern_makes_a_case_for_each_file_with_its_throughput_and_parts() {
    let folder = folder();
    folder.run(&format!("check p.wat {UPPER} --bless"));
    let record = folder.record(&format!("run p.wat {UPPER} {BRIEF}"), 0);
    assert_eq!(record.names(), ["p:packed/a.txt", "p:packed/b.txt"]);
    let variant = record.variant("p:packed/b.txt", "wasmtime");
    assert_eq!(
        (&variant["checked"], number(&variant["counts"]["bytes_per_op"])),
        (&true.into(), 1000.0)
    );
    assert!(number(&variant["time"]["bytes_per_second"]) > 0.0);
    for part in ["copy in", "call", "copy out", "free"] {
        assert_eq!(span(&record, "p:packed/b.txt", part)["calls_per_op"], 1.0);
    }
    let changed = folder.write("in/a.txt", "abd").record(&format!("check p.wat {UPPER}"), 1);
    changed.assert_status("p:packed/a.txt", "wasmtime", "wrong", &["returned data", "ABC", "ABD"]);
}

fn bad_pointers_and_late_changes_are_wrong(engine: &str) {
    let folder = folder();
    let calls = "--invoke 'outside(\"abc\")' --invoke 'late(\"abc\")' --returns packed";
    folder.write("p.late.result", "stdout\nABC");
    let record =
        folder.record(&format!("run p.wat {calls} --engine {engine} --iterations 2000"), 1);
    let outside = ["100 bytes at 0xfffffff8", "outside its memory"];
    record.assert_status("p:outside", engine, "wrong", &outside);
    record.assert_status("p:late", engine, "wrong", &["AB"]);
}

#[test]
fn a_call_that_does_not_fit_says_why() {
    let folder = folder();
    for (flags, cause) in [
        ("--invoke 'packed(@none/*)'", "no file matches @none/*"),
        ("--invoke 'packed(@in/a.txt, 1, 2)'", "takes (int, int)"),
        ("--invoke 'two(@in/a.txt)' --returns packed", "does not fit `packed`"),
        ("--invoke 'two(@in/a.txt)' --allocator mallo", "malloc"),
        ("--invoke 'two(@in/a.txt) -> none' --returns packed", "no expectation; it gave"),
    ] {
        let ran = folder.run(&format!("check p.wat {flags}"));
        assert_ne!(ran.code, 0);
        assert_mentions(&(ran.stdout + &ran.stderr), &[cause]);
    }
}

#[test]
fn a_preload_works_on_the_guests_memory_and_burns_no_fuel() {
    let folder = folder();
    let host = |work: &str| {
        format!(
            r#"(module (import "guest" "memory" (memory 0)) {SPIN}
                 (func (export "first") (param i32 i32) (result i32) {work}
                   (i32.store8 (local.get 0) (i32.add (i32.load8_u (local.get 0)) (i32.const 1)))
                   (i32.load8_u (local.get 0))))"#
        )
    };
    for (side, work) in [("base", ""), ("head", "(call $spin (i32.const 1000000))")] {
        folder
            .write(&format!("{side}/q.wat"), asking("first"))
            .write(&format!("{side}/q.result"), "99");
        let manifest = "[case.q]\ninvoke = 'ask(\"a\")'\npreload = { host = 'host.wat' }";
        folder
            .write(&format!("{side}/host.wat"), host(work))
            .write(&format!("{side}/wasmbench.toml"), manifest);
    }
    let record = folder.record(&format!("run base {BRIEF}"), 0);
    assert_eq!(record.names(), ["q:ask"]);
    assert_eq!(span(&record, "q:ask", "host.first")["calls_per_op"], 2.0);
    let fuel = folder.record("compare base head --metric fuel", 0);
    assert_eq!(fuel.case("q:ask")["comparisons"][0]["ratio"], 1.0);
    // The modules are the same, but their inputs are not.
    assert_eq!(folder.record("compare base head", 3).verdicts("q:ask"), ["worse"]);

    folder.run("bundle base --output b.zip");
    folder.record("check b.zip", 0).assert_status("base/q:ask", "wasmtime", "ok", &[]);
}

#[test]
fn missing_imports_get_a_skeleton_and_called_stubs_a_warning() {
    let folder = folder();
    folder.case("q", asking(r#"lo\"g"#), "0");
    let call = "q.wat --invoke 'ask(@in/a.txt)'";
    let missing = folder.record(&format!("check {call}"), 1);
    missing.assert_status("q:ask/a.txt", "wasmtime", "error", &["wasmbench imports"]);
    folder.write("host.wat", folder.run("imports q.wat").stdout);
    assert_eq!(folder.run(&format!("check {call} --preload host=host.wat --bless")).code, 0);
    let stubbed = folder.record(&format!("run {call} --stub-imports zero {BRIEF}"), 0);
    assert_mentions(&stubbed.warnings("q:ask/a.txt", "wasmtime"), &["calls stubs", "g 2×"]);

    folder.write("host.wat", r#"(module (func (export "lo\"g")))"#);
    let unlike = folder.record(&format!("check {call} --preload host=host.wat"), 1);
    unlike.assert_status("q:ask/a.txt", "wasmtime", "error", &["but not as the"]);
}

#[test]
fn the_instance_scope_gives_each_call_a_fresh_instance() {
    let counting = r#"(module (memory 1) (func (export "benchmarkRun") (result i32)
        (i32.store (i32.const 0) (i32.add (i32.load (i32.const 0)) (i32.const 1))) (i32.load (i32.const 0))))"#;
    let folder = folder();
    folder.case("count", counting, "1").record(&format!("run count.wat {BRIEF}"), 1);
    let record = folder
        .record(&format!("run count.wat --scope instance --engine wasmtime,pooling {BRIEF}"), 0);
    for engine in ["wasmtime", "pooling"] {
        assert_mentions(
            &record.variant("count", engine)["time"]["method"].to_string(),
            &["-instance"],
        );
    }
    let late = "p.wat --invoke 'late(\"abc\")' --returns packed";
    folder
        .write("p.late.result", "stdout\nABC")
        .record(&format!("run {late} --scope instance {BRIEF}"), 0);
    // In the manifest, `scope` is about memory alone.
    folder
        .write("wasmbench.toml", "[defaults]\nscope = 'instance'")
        .record(&format!("run count.wat {BRIEF}"), 1);
    folder
        .write("wasmbench.toml", "[defaults]\ntime-scope = 'instance'")
        .record(&format!("run count.wat {BRIEF}"), 0);
}

#[test]
fn the_other_commands_take_payloads() {
    let folder = folder();
    let call = "--invoke 'packed(@in/b.txt)' --returns packed";
    folder.run(&format!("check p.wat {call} --bless"));
    let memory = folder.record(&format!("memory p.wat {call} --instances 2 {BRIEF}"), 0);
    let memory = &memory.variant("p:packed/b.txt", "wasmtime")["memory"];
    assert!(
        memory["leak"].get("bytes_per_op").is_none() && memory["instances"]["count"] == 2,
        "{memory}"
    );
    folder.record(&format!("phases p.wat {call} {BRIEF}"), 0);
    assert_mentions(
        &folder.run(&format!("profile p.wat {call} {BRIEF}")).stdout,
        &["copy in", "copy out"],
    );

    folder.write("wasmbench.toml", "[case.p]\ninvoke = 'packed(@in/b.txt)'\nreturns = 'packed'");
    folder.shell("mkdir base head; for side in base head; do cp -r p.* in wasmbench.toml $side; done; rm */*.result");
    folder.write("head/in/b.txt", "z".repeat(2000)).run("check base --bless");
    folder.run("check head --bless");
    assert_eq!(
        folder.record("compare base head --metric fuel", 3).verdicts("p:packed/b.txt"),
        ["worse"]
    );
}

#[test]
fn a_twin_gets_the_same_payloads_and_is_held_to_the_same_results() {
    let source = |offset: u8| {
        format!(
            r#"typedef struct {{ char *at; size_t length; }} bytes;
               bytes packed(char *from, size_t length) {{
                 char *to = malloc(length);
                 for (size_t i = 0; i < length; i++) to[i] = from[i] - {offset};
                 return (bytes){{to, length}};
               }}"#
        )
    };
    let folder = folder();
    folder.native("native/p.so", &source(32)).run(&format!("check p.wat {UPPER} --bless"));
    let record = folder.record(&format!("run p.wat {UPPER} {BRIEF}"), 0);
    record.assert_status("p:packed/b.txt", "native", "ok", &[]);
    let record =
        folder.native("native/p.so", &source(31)).record(&format!("check p.wat {UPPER}"), 1);
    record.assert_status("p:packed/a.txt", "native", "wrong", &["BCD"]);
}

#[test]
fn a_component_takes_and_returns_strings_and_lists() {
    let lift = r#"(canon lift (core func $i "echo") (memory (core memory $i "memory")) (realloc (core func $i "realloc")))"#;
    let component = format!(
        r#"(component
             (core module $m (memory (export "memory") 1)
               (func (export "realloc") (param i32 i32 i32 i32) (result i32) i32.const 64)
               (func (export "echo") (param i32 i32) (result i32)
                 (i32.store (i32.const 8) (local.get 0)) (i32.store (i32.const 12) (local.get 1)) i32.const 8))
             (core instance $i (instantiate $m))
             (func (export "text") (param "in" string) (result string) {lift})
             (func (export "bytes") (param "in" (list u8)) (result (list u8)) {lift}))"#
    );
    let folder = folder();
    let calls = "c.wat --invoke 'text(@in/a.txt)' --invoke 'bytes(@in/a.txt)'";
    assert_eq!(folder.write("c.wat", component).run(&format!("check {calls} --bless")).code, 0);
    assert_eq!(folder.shell("cat c.*.result").matches("abc").count(), 2);
    for scope in ["call", "instance"] {
        let record = folder.record(&format!("run {calls} --scope {scope} {BRIEF}"), 0);
        assert_eq!(record.variant("c:bytes/a.txt", "wasmtime")["counts"]["bytes_per_op"], 3.0);
    }
    let record = folder.write("in/a.txt", b"\xff").record(&format!("check {calls}"), 1);
    record.assert_status("c:text/a.txt", "wasmtime", "error", &["not UTF-8"]);
    record.assert_status("c:bytes/a.txt", "wasmtime", "wrong", &[]);
}

/// `p.wasm` must export `packed`.
fn assert_upper_without_leak(folder: &Folder, flags: &str) {
    let call = format!("p.wasm --invoke 'packed(@in/b.txt)' --returns packed {flags}");
    let ran = folder.run(&format!("check {call} --bless"));
    assert_eq!(ran.code, 0, "{ran:?}");
    assert_mentions(&folder.shell("cat p.*.result"), &["ZZZZ"]);
    let record = folder.record(&format!("run {call} --iterations 30000"), 0);
    let linear = number(&record.variant("p:packed/b.txt", "wasmtime")["memory"]["linear_bytes"]);
    assert!(linear < 16e6, "{linear}");
}

#[test]
#[ignore = "needs clang with wasi-libc"]
fn a_plugin_and_its_host_in_c() {
    let plugin = r#"#include <stdlib.h>
        __attribute__((import_module("host"), import_name("upper"))) void upper(char *to, char *from, int length);
        __attribute__((export_name("packed"))) long long packed(char *from, int length) {
          char *to = malloc(length);
          upper(to, from, length);
          return (long long)to << 32 | length;
        }"#;
    let folder = folder();
    folder.write("p.c", plugin).shell("rm p.wat; clang --target=wasm32-wasi -O2 -mexec-model=reactor -Wl,--export=malloc,--export=free p.c -o p.wasm; rm p.c");
    let body = "char own[1000]; guest_read(own, p1, p2); for (int i = 0; i < p2; i++) own[i] -= 32; guest_write(p0, own, p2);";
    folder.write(
        "host.c",
        folder.run("imports p.wasm --c").stdout.replace(") {\n}", &format!(") {{ {body} }}")),
    );
    assert_upper_without_leak(&folder, "--preload host=host.c");
}

#[test]
#[ignore = "needs a wasm32 target for Rust"]
fn a_plugin_in_rust_that_takes_over_its_input() {
    let plugin = r#"
        #[no_mangle] pub extern "C" fn allocate(size: usize) -> *mut u8 { Vec::<u8>::with_capacity(size).leak().as_mut_ptr() }
        #[no_mangle] pub unsafe extern "C" fn deallocate(at: *mut u8, size: usize) { drop(Vec::from_raw_parts(at, 0, size)) }
        #[no_mangle] pub unsafe extern "C" fn packed(at: *mut u8, size: usize) -> u64 {
            (Vec::from_raw_parts(at, size, size).to_ascii_uppercase().leak().as_ptr() as u64) << 32 | size as u64
        }"#;
    let folder = folder();
    folder.write("p.rs", plugin).shell(r#"PATH="$WASMBENCH_TEST_RUST:$PATH" rustc -O --target wasm32-unknown-unknown --crate-type cdylib p.rs"#);
    assert_upper_without_leak(&folder, "");
}

#[test]
#[ignore = "needs Go 1.24 or later"]
fn a_plugin_in_go() {
    let plugin = r#"package main
import ("bytes"; "unsafe")
var kept = map[unsafe.Pointer][]byte{}
func keep(b []byte) unsafe.Pointer { at := unsafe.Pointer(&b[0]); kept[at] = b; return at }
//go:wasmexport malloc
func malloc(size uint32) unsafe.Pointer { return keep(make([]byte, size)) }
//go:wasmexport free
func free(at unsafe.Pointer) { delete(kept, at) }
//go:wasmexport packed
func packed(at unsafe.Pointer, size uint32) uint64 {
	return uint64(uintptr(keep(bytes.ToUpper(kept[at]))))<<32 | uint64(size)
}
func main() {}"#;
    let folder = folder();
    folder
        .write("go/p.go", plugin)
        .shell("cd go; GOOS=wasip1 GOARCH=wasm go build -buildmode=c-shared -o ../p.wasm p.go");
    assert_upper_without_leak(&folder, "");
}
