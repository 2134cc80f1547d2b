//! Cases in JavaScript, and the four engines that run them.

use crate::support::*;

const ALL: [&str; 4] = ["node", "bun", "chromium", "firefox"];

fn on_all(arguments: &str) -> String {
    format!("{arguments} --engine {}", ALL.join(","))
}

#[test]
#[ignore = "needs Node.js, Bun, Chromium and Firefox"]
fn every_kind_of_result_is_blessed_and_then_checked_on_every_call() {
    let folder = Folder::new();
    let script = r#"const text = await (await fetch("in put.txt")).text();
        let calls = 0;
        const late = () => (++calls > 5 && text.includes("late") ? 1 : 0);
        const view = new Uint8Array(2);
        export const bench_int = () => 7 + late();
        export const bench_double = () => 0.5 + late();
        export function bench_big() { return 2n ** 60n + BigInt(late()); }
        export async function bench_text() { console.log("noise"); return `é${late()}`; }
        export function bench_view() { view[1] = late(); return view; }
        export const bench_sized = {
          sizes: [3, 1_000],
          setup: async (size) => Array(size).fill(1),
          setupEach: (list) => [...list],
          run: (list) => list.splice(0).length + late(),
          bytes: (list) => 2 * list.length,
        };"#;
    folder.write("s.wasmbench.mjs", script).write("in put.txt", "").record("check . --bless", 0);
    let blessed = ["int", "double", "big", "text", "sized_1000"]
        .map(|own| folder.read(&format!("s.bench_{own}.result")));
    assert_eq!(
        blessed,
        ["int 7\n", "double 0.5\n", "long 1152921504606846976\n", "bytes \"é0\"\n", "int 1000\n"]
    );
    assert!(folder.read("s.bench_view.result").starts_with("sha256 "));
    let right = folder.record(&on_all("check . --iterations 20"), 0);
    let wrong = folder.write("in put.txt", "late").record(&on_all("check . --iterations 20"), 1);
    assert_eq!(right.names().len(), 7);
    for (name, engine) in
        right.names().into_iter().flat_map(|name| ALL.map(|engine| (name, engine)))
    {
        right.assert_status(name, engine, "ok", &[]);
        wrong.assert_status(name, engine, "wrong", &["(call 6)"]);
        assert!(right.variant(name, engine)["engine_version"].is_string());
    }
    let timed =
        folder.write("in put.txt", "").record(&format!("run . --filter sized_3 {BRIEF}"), 0);
    assert_eq!(timed.variant("s:bench_sized_3", "node")["counts"]["bytes_per_op"], 6);
}

#[test]
#[ignore = "needs Node.js, Bun, Chromium and Firefox"]
fn a_failure_is_that_cases_alone_and_leaves_no_process() {
    let folder = Folder::new();
    let script = "function deep() { throw new RangeError('out of cheese'); }\nexport function \
                  bench_throws() { return deep() + 1; }\nexport const bench_rejects = async () => deep();\nexport \
                  const bench_waits = () => new Promise(() => {});\nexport function bench_spins() { for \
                  (;;); }\nexport const bench_works = () => 1;";
    folder.write("s.wasmbench.mjs", script).write("s.result", "1");
    folder
        .write(
            "files.wasmbench.mjs",
            "import fs from 'node:fs'; export const bench_x = () => +!!fs;",
        )
        .write("files.result", "1");
    folder.write("lost.wasmbench.mjs", "import 'nowhere'; export const bench_x = () => 1;");
    folder.write(
        "star.wasmbench.mjs",
        "export * from './s.wasmbench.mjs'; export const bench_x = () => 1;",
    );
    folder.write(
        "wasmbench.toml",
        "[case.'s:bench_waits']\ntimeout = 3\n[case.'s:bench_spins']\ntimeout = 3",
    );
    let record = folder.record(&on_all("check ."), 1);
    for engine in ALL {
        record.assert_status(
            "s:bench_throws",
            engine,
            "trapped",
            &["RangeError: out of cheese", "s.wasmbench.mjs:1"],
        );
        record.assert_status("s:bench_rejects", engine, "trapped", &["out of cheese"]);
        record.assert_status("s:bench_waits", engine, "timed-out", &[]);
        record.assert_status("s:bench_spins", engine, "timed-out", &[]);
        record.assert_status("s:bench_works", engine, "ok", &[]);
        record.assert_status("star:bench_x", engine, "error", &["export *"]);
        let lost = record.variant("lost:bench_x", engine);
        assert!(
            lost["status"] != "skipped" && lost["message"].to_string().contains("nowhere"),
            "{lost}"
        );
    }
    record.assert_status("files:bench_x", "node", "ok", &[]);
    record.assert_status("files:bench_x", "firefox", "skipped", &["node:fs"]);
    let pattern = format!("[/]{}", folder.path(".tmp").strip_prefix("/").unwrap().display());
    assert_eq!(folder.shell(&format!("pgrep -fa '{pattern}' || true")), "");
}

#[test]
#[ignore = "needs Chromium"]
fn a_browser_gets_only_the_suite_and_what_it_imports() {
    let folder = Folder::new();
    let script = r#"import { one } from "pack/part";
        const gets = (parts) => fetch(parts.join("")).then(() => 1, () => 0);
        export const bench_import = () => one;
        export const bench_suite = () => gets(["da", "ta"]);
        export const bench_outside = async () => 1 - (await gets(["../sec", "ret"]));
        export const bench_hidden = async () => 1 - (await gets([".e", "nv"]));
        export const bench_link = async () => 1 - (await gets(["li", "nk"]));
        export const bench_unknown = async () => +((await fetch("/page")).status === 404);"#;
    folder
        .write("s/s.wasmbench.mjs", script)
        .write("s/s.result", "1")
        .write("s/data", "")
        .write("s/.env", "");
    folder.write(
        "node_modules/pack/package.json",
        r#"{"exports": {"./*": {"browser": "./b/*.js"}}}"#,
    );
    folder.write("node_modules/pack/b/part.js", "export { one } from './one'");
    folder
        .write("node_modules/pack/b/one.js", "exports.one = 1")
        .write("secret", "")
        .shell("ln -s ../secret s/link");
    let ran = folder.run("check s --engine chromium");
    assert_mentions(&ran.stdout, &["6 ok, 0 failed, 0 skipped"]);
}

#[test]
#[ignore = "needs Node.js and Bun"]
fn each_engine_is_compared_with_its_own_twin() {
    let folder = Folder::new();
    let script = "export const bench_x = () => 5;";
    folder.write("s.wasmbench.mjs", script).write("s.twin.mjs", script).write("s.result", "5");
    let pairs = |record: Record| -> Vec<String> {
        let pair = |own: &serde_json::Value| {
            format!("{} {}", own["subject"]["engine"], own["baseline"]["engine"]).replace('"', "")
        };
        items(&record.case("s:bench_x")["comparisons"]).iter().map(pair).collect()
    };
    let both = folder.record(&format!("run . {BRIEF} --engine node,bun"), 0);
    assert_eq!(pairs(both), ["node node-twin", "bun bun-twin"]);
    folder.native("native/s.so", "int bench_x(void) { return 5; }");
    let with_native = folder.record(&format!("run . {BRIEF}"), 0);
    assert_eq!(pairs(with_native), ["node-twin native", "node node-twin", "node native"]);

    folder.write("s.twin.mjs", script.replace('5', "6"));
    folder.record("check .", 1).assert_status("s:bench_x", "node-twin", "wrong", &["got int 6"]);
    folder.record("check . --engine wasmtime", 1).assert_status(
        "s:bench_x",
        "wasmtime",
        "error",
        &["node"],
    );
    let defined = folder
        .case("m", returning(1), "1")
        .record("check m.wat --define-engine 'bun=-O opt-level=0' --engine bun", 0);
    assert_eq!(defined.variant("m", "bun")["engine_flags"], "-O opt-level=0");
}

#[test]
#[ignore = "needs Node.js, Bun, Chromium and Firefox"]
fn core_modules_run_on_every_javascript_engine() {
    let folder = Folder::new();
    folder.case("export", spinning(100), "1").case("command", hello(""), "stdout hello").case(
        "wrong",
        hello(""),
        "stdout bye",
    );
    let open = "(drop (call $open (i32.const 3) (i32.const 0) (i32.const 1024) (i32.const 1) (i32.const 0) (i64.const 0) (i64.const 0) (i32.const 0) (i32.const 8)))";
    folder.case(
        "opens",
        wasi_module(PATH_OPEN, "x", &format!(r#"(func (export "_start") {open})"#)),
        "exit 0",
    );
    let record = folder.record(&on_all("check . --iterations 9"), 1);
    for engine in ALL {
        record.assert_status("export", engine, "ok", &[]);
        record.assert_status("command", engine, "ok", &[]);
        record.assert_status("wrong", engine, "wrong", &["hello"]);
    }
    record.assert_status("opens", "bun", "skipped", &["opens a file"]);
    let phases =
        folder.record(&on_all("phases export.wat --iterations 3 --warmup-iterations 0"), 0);
    for engine in ALL {
        assert_eq!(
            phases.variant("export", engine)["phases"]["times"].as_object().unwrap().len(),
            3
        );
    }
}

#[test]
#[ignore = "needs a wasm32 target for Rust, wasm-bindgen 0.2.100, Node.js, Bun, Chromium and Firefox"]
fn the_output_of_wasm_bindgen_is_measured_through_its_glue() {
    let folder = Folder::new();
    let manifest = "[package]\nname = 'lib'\nedition = '2021'\n[lib]\ncrate-type = ['cdylib']\n[dependencies]\nwasm-bindgen = '=0.2.100'";
    folder
        .write("crate/Cargo.toml", manifest)
        .write("crate/src/lib.rs", fixture("packages/bindgen.rs"));
    folder.shell(&format!(
        r#"cd crate; built='{}/bindgen'
        PATH="$WASMBENCH_TEST_RUST:$PATH" cargo build -q --release --target wasm32-unknown-unknown --target-dir "$built"
        for target in web nodejs bundler; do
          wasm-bindgen --target $target --out-dir ../$target/pkg "$built"/wasm32-unknown-unknown/release/lib.wasm
        done
        for target in web bundler; do echo '{{"type": "module"}}' >../$target/pkg/package.json; done"#,
        env!("CARGO_TARGET_TMPDIR")
    ));
    assert_mentions(
        &folder.run("run bundler/pkg/lib_bg.wasm --engine node").stdout,
        &["init . --lang js"],
    );
    for target in ["web", "nodejs", "bundler"] {
        assert_eq!(folder.run(&format!("init {target} --lang js")).code, 0);
        let record = folder.record(&on_all(&format!("check {target} --bless")), 0);
        assert_eq!(record.names(), ["lib:bench_shout", "lib:bench_spin"]);
        for (engine, is_browser) in ALL.into_iter().zip([false, false, true, true]) {
            let status = if is_browser && target == "nodejs" { "skipped" } else { "ok" };
            record.assert_status("lib:bench_shout", engine, status, &[]);
        }
    }

    let script = "import init, { Block, spin } from './pkg/lib.js'; await init();
        export const bench_leaks = () => new Block(5000).size();
        export function bench_frees() { const own = new Block(5000), size = own.size(); own.free(); return size; }
        export const bench_spins = () => spin(100000);";
    folder.write("web/lib.wasmbench.mjs", script);
    let memory =
        folder.record("memory web --filter 'leaks|frees' --engine node,chromium --seconds 2", 0);
    for engine in ["node", "chromium"] {
        let of = |name| &memory.variant(name, engine)["memory"];
        assert!((4000.0..6500.0).contains(&number(&of("lib:bench_leaks")["leak"]["bytes_per_op"])));
        assert!(of("lib:bench_frees")["leak"]["bytes_per_op"].is_null());
        assert_eq!(items(&of("lib:bench_frees")["each_linear_bytes"]).len(), 1);
        assert_eq!(of("lib:bench_frees")["js_heap_bytes"].is_number(), engine == "node");
    }
    assert_mentions(&memory.warnings("lib:bench_frees", "chromium"), &["JavaScript heap"]);
    let phases = folder.record("phases web --filter spins --iterations 2", 0);
    assert_eq!(
        phases.variant("lib:bench_spins", "node")["phases"]["times"].as_object().unwrap().len(),
        3
    );
    assert_mentions(
        &folder.run("profile web --filter spins --seconds 0.2").stdout,
        &["spin", "JavaScript and glue"],
    );

    assert_eq!(folder.run("bundle web -o web.zip --filter frees").code, 0);
    folder.record("list web.zip", 0).assert_status(
        "web/lib:bench_frees",
        "node",
        "error",
        &["--trust"],
    );
    let compared = folder.record("compare web.zip web --trust --filter frees --iterations 8", 0);
    assert_eq!(compared.variant("lib:bench_frees", "base")["status"], "ok");
}

#[test]
#[ignore = "needs Emscripten, Node.js, Bun, Chromium, Firefox, and a package from npm"]
fn emscriptens_output_and_npm_packages_run_as_they_are() {
    let folder = Folder::new();
    folder.write(
        "a.c",
        "#include <emscripten.h>\nEMSCRIPTEN_KEEPALIVE int twice(int x) { return 2 * x; }",
    );
    for (name, file) in [("common", "a.js"), ("es", "a.mjs")] {
        folder
            .shell(&format!("mkdir -p {name}/out; emcc -O2 -sMODULARIZE a.c -o {name}/out/{file}"));
        assert_eq!(folder.run(&format!("init {name} --lang js")).code, 0);
        let record = folder
            .write(&format!("{name}/a.result"), "40")
            .record(&on_all(&format!("check {name}")), 0);
        ALL.iter().for_each(|engine| record.assert_status("a:bench_twice", engine, "ok", &[]));
    }
    let script =
        "import { crc32 } from 'hash-wasm'; export const bench_crc = () => crc32('123456789');";
    folder.write("npm/h.wasmbench.mjs", script).write("npm/h.result", "stdout cbf43926");
    folder.shell("npm install --silent --prefix npm hash-wasm@4.12.0");
    assert_mentions(&folder.run(&on_all("check npm")).stdout, &["4 ok, 0 failed, 0 skipped"]);
}

#[test]
#[ignore = "needs Node.js"]
fn a_case_keeps_its_this_and_all_of_its_result_and_may_leave_no_work_running() {
    let folder = Folder::new();
    let script = "export const bench_this = { factor: 7, run() { console.log(1); return this.factor; } };
        export const bench_nested = () => [new Map([[1, new Set([2])]]), new Uint8Array([3]).buffer, NaN];
        export function bench_cycle() { const parent = []; parent.push({ parent }); return parent; }
        export function bench_unawaited() { (async () => { await 0; })(); }
        export function bench_rejected() { Promise.reject(new Error('unheard')); }
        export function bench_promise() { Promise.resolve().then(() => {}); }
        export function bench_timer() { setTimeout(() => {}); }
        let timer;
        export function bench_debounced() { clearTimeout(timer); timer = setTimeout(() => {}, 1e6); return 1; }";
    folder
        .write("s.wasmbench.mjs", script)
        .record("check . --bless --filter 'this|nested|debounced|cycle'", 0);
    assert_eq!(folder.read("s.bench_nested.result"), "bytes \"[[[1,[2]]],[3],\\\"NaN\\\"]\"\n");
    folder.record("check . --filter this --iterations 20", 0);
    let record =
        folder.record(&format!("run . --filter 'promise|timer|unawaited|rejected' {BRIEF}"), 1);
    record.assert_status("s:bench_rejected", "node", "trapped", &["unheard"]);
    for name in ["s:bench_promise", "s:bench_timer", "s:bench_unawaited"] {
        record.assert_status(name, "node", "error", &["goes on after it"]);
    }
}

#[test]
#[ignore = "needs Chromium"]
fn a_browser_gets_a_packages_build_for_browsers() {
    let folder = Folder::new();
    for (name, browser) in [("named", r#""b.js""#), ("mapped", r#"{"./n.js": "./b.js"}"#)] {
        let manifest = format!(r#"{{"main": "n.js", "module": "n.js", "browser": {browser}}}"#);
        for (file, text) in [
            ("package.json", &*manifest),
            ("n.js", "export default 0"),
            ("b.js", "export default 1"),
        ] {
            folder.write(&format!("node_modules/{name}/{file}"), text);
        }
    }
    let script =
        "import a from 'named'; import b from 'mapped'; export const bench_a = () => a + b;";
    folder
        .write("s.wasmbench.mjs", script)
        .write("s.bench_a.result", "2")
        .record("check . --engine chromium", 0);
}

#[test]
#[ignore = "needs Node.js and Bun"]
fn linear_memory_is_no_javascript_heap() {
    let folder = Folder::new();
    let script = "const memory = new WebAssembly.Memory({ initial: 256 }); export const bench_a = () => new Uint8Array(memory.buffer)[0];";
    let record = folder
        .write("s.wasmbench.mjs", script)
        .record("memory . --engine node,bun --iterations 4", 0);
    for engine in ["node", "bun"] {
        assert!(
            number(&record.variant("s:bench_a", engine)["memory"]["js_heap_bytes"]) < 4e6,
            "{engine}"
        );
    }
}

#[test]
#[ignore = "needs Node.js"]
fn a_twin_may_have_its_own_expectation() {
    let folder = Folder::new();
    folder
        .write("s.wasmbench.mjs", "export const bench_a = () => '<p>';")
        .write("s.twin.mjs", "export const bench_a = () => '<P>';");
    folder.record("check . --bless", 1);
    folder.write("s.twin.bench_a.result", "").record("check . --bless", 0);
    assert_eq!(
        ["s.bench_a.result", "s.twin.bench_a.result"].map(|name| folder.read(name)),
        ["bytes \"<p>\"\n", "bytes \"<P>\"\n"]
    );
    folder.write("s.twin.mjs", "export const bench_a = () => '<p>';");
    folder.record("check .", 1).assert_status("s:bench_a", "node-twin", "wrong", &[]);
}

#[test]
#[ignore = "needs Node.js and Bun"]
fn standard_input_is_the_scripts_and_a_dropped_instance_is_no_leak() {
    let folder = Folder::new();
    let script = "import process from 'node:process'; import fs from 'node:fs';
        const input = Number(fs.readFileSync(0, 'utf8'));
        export const bench_a = () => input * new WebAssembly.Memory({ initial: 1 }).buffer.byteLength;";
    folder.write("s.wasmbench.mjs", script).write("s.result", "131072").write("in", "2");
    folder.record(&format!("run . --stdin in --engine node,bun {BRIEF}"), 0);
    let record = folder.record("memory . --stdin in", 0);
    let memory = &record.variant("s:bench_a", "node")["memory"];
    assert_eq!(memory["linear_bytes"], 65536, "{memory}");
}

#[test]
fn a_broken_module_beside_a_script_still_fails_if_a_result_is_expected_of_it() {
    let folder = Folder::new();
    let module = r#"(module (import "nobody" "f" (func)) (func (export "bench_a")))"#;
    folder.write("s.wasmbench.mjs", "export const bench_x = () => 1;").write("m.wat", module);
    assert_eq!(folder.record("list .", 0).names(), ["s:bench_x"]);
    folder.write("m.bench_a.result", "any").record("check . --filter m:", 1);
}
