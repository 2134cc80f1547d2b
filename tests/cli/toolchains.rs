//! Modules from real toolchains, as they come out. `.ci/install` provides the tools.

use crate::support::*;

/// Builds `sum.wasm` from `sum.<extension>`; its result is 6 for the file `input`.
fn built(extension: &str, script: &str, result: &str) -> Folder {
    let folder = Folder::new();
    let source = format!("sum.{extension}");
    folder
        .write(&source, fixture(&format!("toolchains/{source}")))
        .write("input", "1 2\n3\n")
        .write("sum.result", result)
        .shell(script);
    folder
}

fn assert_runs(folder: &Folder) -> Record {
    let record =
        folder.record("run sum.wasm --stdin input --iterations 4 --engine wasmtime,node,native", 0);
    let name = record.names()[0];
    assert!(
        ["wasmtime", "node"].iter().all(|engine| record.variant(name, engine)["time"]["ops"] == 4)
    );
    record
}

#[test]
#[ignore = "needs clang with wasi-libc, and Node.js"]
fn clang() {
    let script = "clang --target=wasm32-wasi -O2 sum.c -o sum.wasm; mkdir native; clang -O2 \
                  -static sum.c -o native/sum";
    let record = assert_runs(&built("c", script, "stdout 6"));
    assert!(number(&record.variant("sum", "native")["time"]["startup_ns"]) > 0.0);
}

#[test]
#[ignore = "needs Emscripten and Node.js"]
fn emscripten() {
    let folder = built(
        "c",
        "emcc -sSTANDALONE_WASM -sALLOW_MEMORY_GROWTH sum.c -o sum.wasm; emcc -O3 sum.c -o web.js",
        "stdout 6",
    );
    assert_runs(&folder);
    folder.record("check web.wasm", 1).assert_status(
        "web",
        "wasmtime",
        "error",
        &["missing imports", "STANDALONE_WASM"],
    );
}

#[test]
#[ignore = "needs Rust's wasm32-unknown-unknown target (or WASMBENCH_TEST_RUST, a folder with such \
            a rustc), and Node.js"]
fn rust() {
    let rustc =
        r#""${WASMBENCH_TEST_RUST:+$WASMBENCH_TEST_RUST/}rustc" --target wasm32-unknown-unknown"#;
    let flags = "-O --crate-type cdylib -C strip=debuginfo sum.rs -o";
    let record = assert_runs(&built(
        "rs",
        &format!("{rustc} {flags} sum.wasm; mkdir native; rustc {flags} native/sum.so"),
        "int 6",
    ));
    for engine in ["wasmtime", "native"] {
        assert_mentions(
            record.variant("sum:bench_sum", engine)["built_by"].as_str().unwrap(),
            &["rustc 1."],
        );
    }
}

#[test]
#[ignore = "needs AssemblyScript and Node.js"]
fn assemblyscript() {
    let folder = built("ts", "asc -O sum.ts -o sum.wasm", "int 6");
    assert_runs(&folder);
    folder.write("sum.greet.result", "stdout grüße");
    folder.record("check sum.wasm --invoke greet --engine wasmtime,node", 0);
    folder.record("check sum.wasm --invoke fail", 1).assert_status(
        "sum:fail",
        "wasmtime",
        "trapped",
        &["out of cheese at sum.ts:9"],
    );
}

#[test]
#[ignore = "needs Zig 0.15 and Node.js"]
fn zig() {
    assert_runs(&built(
        "zig",
        "zig build-exe -target wasm32-wasi -O ReleaseSmall sum.zig",
        "stdout 6",
    ));
}

#[test]
#[ignore = "needs Go 1.21 or later, and Node.js"]
fn go() {
    let script = "export GOARCH=wasm; GOOS=wasip1 go build -o sum.wasm sum.go; GOOS=js go build \
                  -o web.wasm sum.go";
    let folder = built("go", script, "stdout 6");
    assert_runs(&folder);
    folder.record("check web.wasm", 1).assert_status(
        "web",
        "wasmtime",
        "error",
        &["gojs.", "GOOS=wasip1"],
    );
}
