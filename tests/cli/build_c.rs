//! `init`, `build` and `bundle` on C and C++.

use crate::counts::assert_abilities;
use crate::support::*;

const HELLO: &str =
    "#include <stdio.h>\nint main(int n, char **v) { printf(\"%s\\n\", v[n - 1]); }";

fn built_by(record: &Record, name: &str, engine: &str) -> String {
    record.variant(name, engine)["built_by"].to_string()
}

#[test]
#[ignore = "needs clang with wasi-libc"]
fn init_gives_a_checked_ratio_and_leaves_the_sources_alone() {
    let folder = Folder::new();
    assert_eq!(folder.run("init 'my bench' --lang c").code, 0);
    let before = folder.shell("ls -AR 'my bench'");
    let record = folder.record(&format!("run 'my bench' {BRIEF}"), 0);
    for name in ["primes:bench_sieve_1000", "primes:bench_sieve_100000"] {
        assert_eq!(record.variant(name, "native")["checked"], true);
        assert!(number(&record.case(name)["comparisons"][0]["ratio"]) > 0.0);
        assert_mentions(&built_by(&record, name, "wasmtime"), &["clang 1", "-O2", "-msimd128"]);
        assert_mentions(&built_by(&record, name, "native"), &["clang 1", "-O2"]);
    }
    assert_eq!(folder.shell("ls -AR 'my bench'"), before);
}

#[test]
fn init_overwrites_nothing() {
    let folder = Folder::new();
    folder.write("wasmbench.h", "mine").assert_refused("init . --lang c", &["wasmbench.h exists"]);
    assert!(!folder.path("primes.c").exists());
}

#[test]
#[ignore = "needs clang with wasi-libc and libc++, and Node.js"]
fn the_header_counts_alike_on_both_sides_in_c_and_cpp() {
    let folder = Folder::new();
    for (stem, file) in [("c", "c.c"), ("cpp", "cpp.cpp")] {
        folder.write(file, fixture("guests/abilities.c"));
        let record = folder.record(&format!("run {file} --engine native,wasmtime,node {BRIEF}"), 1);
        assert_abilities(&record, stem);
        record.assert_status(&format!("{stem}:bench_fails"), "node", "trapped", &["out of cheese"]);
        assert!(
            record.variant(&format!("{stem}:bench_plain"), "node")["time"]["items_per_second"]
                .is_number()
        );
    }
    let source = "#define WASMBENCH_COUNT_ALLOCATIONS\n#include <wasmbench.h>\n#include \
                  <vector>\nstatic int grow() { std::vector<int> v(25); WASMBENCH_KEEP(v); return \
                  v[3]; }\nWASMBENCH_CASE(grow)";
    let record = folder.write("new.cc", source).record(&format!("run new.cc {BRIEF}"), 0);
    for engine in ["wasmtime", "native"] {
        assert_eq!(record.variant("new:bench_grow", engine)["counts"]["alloc_bytes_per_op"], 100.0);
    }
}

#[test]
#[ignore = "needs clang with wasi-libc"]
fn only_what_changed_is_rebuilt_and_headers_and_flags_count() {
    let folder = Folder::new();
    folder
        .write("lib/value #1.h", "#define VALUE 1\nint twice(int);")
        .write("lib/value #1.c", "int twice(int n) { return 2 * n; }")
        .write(
            "s/a.c",
            "#include \"../lib/value #1.h\"\nint benchmarkRun(void) { return twice(VALUE) + MORE; \
             }",
        )
        .write("s/b.c", "/* int bench_no() {} */ int bench_b(void) { return 7; }")
        .write("s/wasmbench.toml", "[compile]\nflags = '-DMORE=10'");
    let states = |arguments: &str| {
        let ran = folder.run(arguments);
        ran.stdout.lines().filter(|line| !line.starts_with(' ')).collect::<Vec<_>>().join(", ")
            + &ran.stderr
    };
    assert_eq!(states("build s"), "a: built, b: built");
    assert_eq!(states("build s"), "a: up to date, b: up to date");
    // The same length, and a time in the past.
    folder.shell("sed -i s/1$/2/ lib/*.h; touch -d 2001-01-01 lib/*.h");
    assert_eq!(states("build s"), "a: built, b: up to date");
    folder.record("check s --bless", 0);
    assert_eq!(folder.read("s/a.result"), "int 14\n");
    let record = folder.record("check s --native-flags '-UMORE -DMORE=20'", 1);
    record.assert_status("a", "native", "wrong", &["got 24", "the twin built from s/a.c"]);
    record.assert_status("a", "wasmtime", "ok", &[]);
}

#[test]
#[ignore = "needs clang with wasi-libc"]
fn each_kind_of_source_builds_and_a_broken_one_fails_alone() {
    let folder = Folder::new();
    let spans = format!(
        "#include <wasmbench.h>\n{}",
        HELLO.replace("{ printf", "{ WASMBENCH_SPAN(\"all\"); printf")
    );
    folder
        .write("s/plain.c", HELLO)
        .write("s/spans.c", spans)
        .write("s/broken.c", "int main() { return nonsense; }")
        .write("s/unlinked.c", "int f(void); int main() { return f(); }")
        .write("s/half.c", "#include <wasm_simd128.h>\nint main() {}")
        .write(
            "s/graal.c",
            "static int n; void benchmarkSetupEach() { n = 4; } int benchmarkRun() { return n++; \
             } int main() { return 9; }",
        )
        .write("s/graal.result", "4");
    folder.write("s/plain.result", "stdout hi").write("s/spans.result", "stdout hi");
    let record = folder.record("run s --iterations 4 -- hi", 1);
    for engine in ["wasmtime", "native"] {
        ["plain", "spans", "graal"]
            .iter()
            .for_each(|name| record.assert_status(name, engine, "ok", &[]));
        assert_eq!(record.variant("spans", engine)["counts"]["spans"][0]["path"][0], "all");
    }
    assert!(record.variant("plain", "native")["time"]["startup_ns"].is_number());
    record.assert_status(
        "broken",
        "wasmtime",
        "error",
        &["s/broken.c", "undeclared identifier 'nonsense'"],
    );
    record.assert_status("unlinked", "wasmtime", "error", &["--source"]);
    record.assert_status("half", "wasmtime", "ok", &[]);
    record.assert_status("half", "native", "error", &["the twin does not build"]);
    assert_eq!(folder.run("build s").code, 1);
    folder
        .write("f.c", "int f(void) { return 0; }")
        .record("run s/unlinked.c --source f.c --iterations 1", 0);
}

#[test]
#[ignore = "needs clang with wasi-libc, Zig 0.15 and Emscripten"]
fn every_family_of_compiler_builds_exports_and_commands() {
    let folder = Folder::new();
    folder.run("init s --lang c");
    folder.write("s/hello.c", HELLO).write("s/hello.result", "stdout hi");
    folder.write("s/plain.c", "int benchmarkRun(void) { return 3; }").write("s/plain.result", "3");
    // wasi-sdk is a clang that knows its target.
    folder
        .write("sdk/bin/clang", "#!/bin/sh\nexec clang --target=wasm32-wasi \"$@\"")
        .shell("chmod +x sdk/bin/clang");
    for (flag, label) in
        [("", "wasi-sdk"), ("--compiler zig", "zig cc"), ("--compiler emcc", "emcc")]
    {
        let mut command = folder.command(&format!("check s --format json {flag} -- hi"));
        let ran = folder.run_command(command.env("WASI_SDK_PATH", "sdk"));
        assert_eq!(ran.code, 0, "{label}: {}", ran.stderr);
        let record = Record(serde_json::from_str(&ran.stdout).unwrap());
        assert_mentions(&built_by(&record, "hello", "wasmtime"), &["clang ", label]);
        record.assert_status("primes:bench_sieve_1000", "native", "ok", &[]);
    }
}

#[test]
fn a_missing_compiler_is_named_and_modules_need_none() {
    let folder = Folder::new();
    let without_tools = |arguments| {
        folder.run_command(folder.command(arguments).env("PATH", "").env_remove("WASI_SDK_PATH"))
    };
    folder.write("s/a.c", HELLO);
    let ran = without_tools("run s");
    assert_eq!(ran.code, 2);
    assert_mentions(&ran.stderr, &["a.c", "apt install clang lld wasi-libc"]);
    // Beside modules, only a source that asks for us is ours.
    folder
        .case("s/b", returning(1), "1")
        .write("s/c.c", "#include <wasmbench.h>\nWASMBENCH_CASE(f)");
    let ran = without_tools("check s");
    assert_eq!(ran.code, 1);
    assert_mentions(&ran.stdout, &["1 ok, 1 failed", "s/c.c", "apt install"]);
}

#[test]
#[ignore = "needs clang with wasi-libc, and git"]
fn compare_builds_both_sides() {
    let folder = Folder::new();
    let source = |turns| {
        format!(
            "int benchmarkRun(void) {{ for (volatile int i = 0; i < {turns}; i++); return 1; }}"
        )
    };
    folder.write("s/a.c", source(100)).write("old.c", source(100));
    folder.shell(
        "git init -q; git add s; git -c user.name=a -c user.email=a@example.com commit -qm a",
    );
    folder.write("s/a.c", source(200));
    for sides in ["old.c s/a.c", "--git HEAD s"] {
        assert_eq!(
            folder.record(&format!("compare {sides} --metric fuel"), 3).verdicts("a"),
            ["worse"]
        );
    }
    assert_eq!(folder.shell("git status --short"), " M s/a.c\n?? old.c\n");
}

#[test]
#[ignore = "needs clang with wasi-libc, and zip"]
fn a_bundle_is_reproducible_and_knows_its_platform() {
    let folder = Folder::new();
    let reader = "#include <stdio.h>\nint main() { puts(__FILE__); return \
                  fgetc(fopen(\"data/in.txt\", \"r\")) - 'x'; }";
    for copy in ["one", "two"] {
        folder.run(&format!("init {copy}/s --lang c"));
        folder
            .write(&format!("{copy}/s/io/read.c"), reader)
            .write(&format!("{copy}/s/io/data/in.txt"), "x");
        folder.write(&format!("{copy}/s/io/read.result"), "exit 0");
        assert_eq!(folder.run(&format!("bundle {copy}/s -o {copy}.zip")).code, 0);
    }
    folder.shell("cmp one.zip two.zip");
    let record = folder.record("check one.zip --trust", 0);
    assert_eq!(
        record.names(),
        ["s/io/read", "s/primes:bench_sieve_1000", "s/primes:bench_sieve_100000"]
    );
    record.assert_status("s/io/read", "native", "ok", &[]);
    assert_mentions(&built_by(&record, "s/io/read", "wasmtime"), &["-msimd128"]);

    folder
        .write("META-INF/wasmbench.json", r#"{"format":1,"platform":"macos-aarch64"}"#)
        .shell("zip -q one.zip META-INF/*");
    let record = folder.record("check one.zip --trust", 0);
    record.assert_status("s/io/read", "native", "skipped", &["built for macos-aarch64"]);
    record.assert_status("s/io/read", "wasmtime", "ok", &[]);

    folder
        .write("two/s/bad.c", "int main() { oops }")
        .assert_refused("bundle two/s -o two.zip", &["cannot bundle bad"]);
    folder.assert_refused("bundle one/s -o missing/a.zip", &["cannot write missing/a.zip"]);
}

#[test]
fn a_bundle_of_format_1_stays_readable() {
    let folder = Folder::new();
    let record = folder.write("a.zip", fixture("bundle-v1.zip")).record("check a.zip", 0);
    record.assert_status("micro/fib", "wasmtime", "ok", &[]);
}

#[test]
#[ignore = "needs clang with wasi-libc and libc++"]
fn no_source_is_passed_over_or_shared_in_silence() {
    let folder = Folder::new();
    folder
        .write("lib/core.h", "int core(void);")
        .write(
            "lib/core.c",
            "static int one(void) { return 1; }\n#ifndef PART\nint core(void) { return one(); \
             }\n#endif",
        )
        .write("lib/more.h", "int more(void);")
        .write("lib/more.c", "#define PART\n#include \"core.c\"\nint more(void) { return one(); }")
        .write("inc/value.h", "#define VALUE 10")
        .write("s/tested.h", "int tested(void);")
        .write("s/tested.c", "int tested(void) { return 1; }\n#ifdef TEST\nint main() {}\n#endif")
        .write("s/lost.c", "int lost;")
        .write("s/a.result", "13")
        .write(
            "s/a.cpp",
            "#include <wasmbench.h>\n#include \"value.h\"\nextern \"C\" {\n#include \
             \"more.h\"\n#include \"core.h\"\n#include \"tested.h\"\n}\nstatic int sum(wasmbench \
             *b) { return WASMBENCH_ITER(b, [] { return core() + more(); }() + tested() + VALUE); \
             }\nWASMBENCH_LOOP(sum)",
        );
    let flags = "--flags '-Ilib -Iinc -std=c++17'";
    let ran = folder.run(&format!("check s {flags}"));
    assert_eq!(ran.code, 0, "{ran:?}");
    assert_mentions(&ran.stderr, &["lost.c is left out"]);
    folder.shell("cp -r s before");
    assert_mentions(
        &folder.run(&format!("compare before s --metric size {flags}")).stderr,
        &["both sides were built from the one"],
    );
    folder
        .write("s/value.h", "#define VALUE 20")
        .record(&format!("check s {flags}"), 1)
        .assert_status("a:bench_sum", "wasmtime", "wrong", &["got int 23"]);
    folder.write("s/a.c", "int main() {}").assert_refused("build s", &["would both give a.wasm"]);
    folder.write("s/a.wasm", "").shell("touch -d 2001-01-01 s/a.wasm");
    assert_mentions(&folder.run("list s").stderr, &["s/a.cpp is newer"]);
}
