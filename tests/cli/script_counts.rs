//! Fuel and sizes of scripts.

use crate::support::*;
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

const ALL: [&str; 4] = ["node", "bun", "chromium", "firefox"];
/// `spin(n)` burns 5n + 5 fuel, and calls its import once. Its globals must survive the counters.
const MODULE: &str = r#"(module (import "./host.mjs" "tick" (func $tick))
    (global $one (export "one") i32 (i32.const 1))
    (func $leaf (call $tick))
    (func (export "spin") (param $n i32) (result i32)
      (loop (br_if 0 (local.tee $n (i32.sub (local.get $n) (global.get $one)))))
      (call $leaf) (global.get $one)))"#;

/// A script in `side` with `spin` from an embedded module, whose case has this body.
fn embedding(folder: &Folder, side: &str, body: &str) {
    let module = BASE64_STANDARD.encode(wat::parse_str(MODULE).unwrap());
    let glue = format!(
        r#"const bytes = Uint8Array.from(atob("{module}"), (c) => c.charCodeAt(0));
        export const {{ spin }} = new WebAssembly.Instance(new WebAssembly.Module(bytes), {{ "./host.mjs": {{ tick() {{}} }} }}).exports;"#
    );
    folder.write(&format!("{side}/glue.mjs"), glue);
    let script = format!(
        "import {{ spin }} from './glue.mjs';\nexport async function bench_a() {{ {body} }}"
    );
    folder.write(&format!("{side}/s.wasmbench.mjs"), script);
}

fn counts(folder: &Folder, suite: &str, engine: &str) -> Vec<Value> {
    let record = folder.record(
        &format!(
            "run {suite} --metric fuel --iterations 4 --warmup-iterations 1 --engine {engine}"
        ),
        0,
    );
    record.names().iter().map(|name| record.variant(name, engine)["counts"].clone()).collect()
}

#[test]
#[ignore = "needs Node.js, Bun, Chromium and Firefox"]
fn every_way_of_loading_a_module_is_counted_alike_on_every_engine() {
    let folder = Folder::new();
    let binary = wat::parse_str(MODULE).unwrap();
    embedding(&folder, ".", "");
    folder.write("m.wasm", &binary).write("host.mjs", "export function tick() {}");
    folder.write("unused.wasm", &binary);
    let script = r#"import * as host from "./host.mjs";
        import { spin } from "./glue.mjs";
        import * as imported from "./m.wasm";
        const [imports, get, never] = [{ "./host.mjs": host }, () => fetch("m.wasm"), "unused.wasm"];
        const streamed = await WebAssembly.instantiateStreaming(get(), imports);
        const compiled = await WebAssembly.compile(await (await get()).arrayBuffer());
        if (WebAssembly.Module.imports(compiled).length !== 1) throw new Error("it sees the counters");
        export function bench_a() {
          const fresh = new WebAssembly.Instance(compiled, imports).exports;
          return spin(10) + imported.spin(10) + streamed.instance.exports.spin(10) + fresh.spin(10) + fresh.one.value;
        }"#;
    folder.write("s.wasmbench.mjs", script).write("s.bench_a.result", "5");
    for engine in ALL {
        let record = folder.record(&format!("snapshot s.wasmbench.mjs --engine {engine}"), 0);
        let Value::Object(variant) = record.variant("s:bench_a", engine) else { panic!() };
        let figures = ["fuel_per_op", "export_calls_per_op", "import_calls_per_op"]
            .map(|name| &variant["counts"][name]);
        assert_eq!(json!(figures), json!([4.0 * 55.0, 4.0, {"./host.mjs.tick": 4.0}]), "{engine}");
        assert_eq!(variant["size"]["bytes"], binary.len(), "{engine}");
    }
}

#[test]
#[ignore = "needs Node.js"]
fn a_script_counts_what_wasmtime_does_on_the_built_in_cases() {
    let folder = Folder::new();
    let cases = concat!(env!("CARGO_MANIFEST_DIR"), "/bench-cases/c");
    folder.shell(&format!(
        "mkdir modules scripts; cp '{cases}'/*.wasm modules; cp modules/* scripts"
    ));
    for module in folder.path("modules").read_dir().unwrap() {
        let name = module.unwrap().file_name().into_string().unwrap();
        let script = format!(
            r#"const none = new Proxy({{}}, {{ get: () => new Proxy({{}}, {{ get: () => () => 0 }}) }});
            const {{ exports }} = (await WebAssembly.instantiateStreaming(fetch("{name}"), none)).instance;
            exports._initialize?.(); exports.benchmarkSetupOnce?.();
            export const bench_a = {{
              setupEach: () => exports.benchmarkSetupEach?.(),
              run: () => exports.benchmarkRun(),
              teardownEach: () => exports.benchmarkTeardownEach?.(0),
            }};"#
        );
        folder.write(&format!("scripts/{name}bench.mjs"), script);
    }
    let fuels = |suite, engine, suffix| -> Vec<f64> {
        let all = counts(&folder, &format!("{suite} --filter '{suffix}$'"), engine);
        all.iter().map(|counts| number(&counts["fuel_per_op"])).collect()
    };
    let expected = fuels("modules", "wasmtime", "");
    assert_eq!((expected.len(), fuels("scripts", "node", "bench_a")), (8, expected));
}

#[test]
#[ignore = "needs Node.js and Bun"]
fn clocks_and_random_numbers_are_fixed_and_what_still_varies_is_refused() {
    let folder = Folder::new();
    let chance = "[Math.random() * 99, Date.now(), +new Date(), performance.now(), crypto.getRandomValues(new Uint8Array(1))[0]]";
    embedding(
        &folder,
        "chance",
        &format!("for (const n of {chance}) spin(1 + (Math.floor(n) % 50));"),
    );
    let [node, bun] =
        ["node", "bun"].map(|engine| counts(&folder, "chance", engine)[0]["fuel_per_op"].clone());
    assert_eq!(node, bun);
    let refused = [
        ("spin(1 + process.pid % 5000);", "two passes burnt"),
        (
            "spin(1); globalThis.made ??= new (await import('node:worker_threads')).Worker('', { eval: true });",
            "starts a worker",
        ),
    ];
    for (body, why) in refused {
        embedding(&folder, "refused", body);
        folder.record("snapshot refused", 1).assert_status("s:bench_a", "node", "error", &[why]);
    }
}

#[test]
#[ignore = "needs Node.js and Bun"]
fn equal_fuel_does_not_pass_slower_glue() {
    let folder = Folder::new();
    let body = |turns, spins| {
        format!("let sum = 0; for (let i = 0; i < {turns}; i++) sum += i; return spin({spins});")
    };
    for (side, body) in [
        ("base", body(100, 50)),
        ("noted", body(100, 50) + "/* é */"),
        ("glue", body(300, 50)),
        ("both", body(300, 90)),
    ] {
        embedding(&folder, side, &body);
    }
    let verdict = |head: &str, engine: &str, code| {
        let record =
            folder.record(&format!("compare base {head} --metric fuel --engine {engine}"), code);
        record.verdicts("s:bench_a").concat()
    };
    assert_eq!([verdict("noted", "node", 0), verdict("noted", "bun", 0)], ["same"; 2]);
    assert_eq!([verdict("glue", "node", 3), verdict("glue", "bun", 0)], ["worse", "inconclusive"]);
    assert_eq!(verdict("both", "bun", 3), "worse");
    let rare = "globalThis.made = (globalThis.made ?? 0) + 1; if (made % 500 === 0)";
    embedding(&folder, "base", &format!("{rare} {{}} {}", body(100, 50)));
    embedding(&folder, "rare", &format!("{rare} for (let i = 0; i < 1e5; i++); {}", body(100, 50)));
    assert_eq!(verdict("rare", "node", 3), "worse");
    assert_mentions(
        &folder.run("compare base both --metric fuel").stdout,
        &["(JavaScript)", "+200 fuel  spin (the same code)"],
    );
}

#[test]
#[ignore = "needs Node.js"]
fn a_size_is_of_what_is_compiled_and_is_not_held_against_one_from_the_text() {
    let folder = Folder::new();
    embedding(&folder, "s", "return spin(1);");
    folder.write("s/s.bench_a.result", "1");
    folder.record("check s --max-size 50", 1).assert_status(
        "s:bench_a",
        "node",
        "error",
        &["over budget"],
    );
    let mut record = folder.record("check s --max-size 1KiB --output new.json", 0).0;
    let size = record["cases"][0]["variants"][0]["size"].as_object_mut().unwrap();
    assert!((150..250).contains(&size["glue_bytes"].as_u64().unwrap()), "{size:?}");
    size.remove("found_by_running").unwrap();
    folder.write("old.json", record.to_string());
    assert_mentions(
        &folder.run("compare old.json new.json --metric size").stderr,
        &["that the script names"],
    );
}

#[test]
fn a_command_line_runtime_gets_the_modules_count() {
    let folder = Folder::new();
    folder.case("a", spinning(100), "1");
    folder.write("wasmbench.toml", format!("[engines]\nother = '{OWN_RUNTIME} {{module}}'"));
    let [as_command, embedded] =
        ["other", "wasmtime"].map(|engine| number(&counts(&folder, ".", engine)[0]["fuel_per_op"]));
    assert_eq!(as_command, embedded);
}

#[test]
#[ignore = "needs Bun"]
fn glue_that_only_bun_or_a_computed_import_loads_is_glue_too() {
    let folder = Folder::new();
    for loading in ["import 'p';", "await import(['.', 'lib', 'more' + '.' + 'mjs'].join('/'));"] {
        for (side, code) in [("base", "1;"), ("head", "2;")] {
            embedding(&folder, side, "return spin(1);");
            let script = format!("{side}/s.wasmbench.mjs");
            let manifest = r#"{"exports": {"bun": "./bun.mjs", "import": "./node.mjs"}}"#;
            folder
                .write(&script, loading.to_owned() + &folder.read(&script))
                .write(&format!("{side}/node_modules/p/package.json"), manifest)
                .write(&format!("{side}/node_modules/p/node.mjs"), "")
                .write(&format!("{side}/node_modules/p/bun.mjs"), code)
                .write(&format!("{side}/lib/more.mjs"), code);
        }
        let record = folder.record("compare base head --metric fuel --engine bun", 0);
        assert_eq!(record.verdicts("s:bench_a"), ["inconclusive"], "{loading}");
    }
}
