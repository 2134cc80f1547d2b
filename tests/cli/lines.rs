//! The line to blame, and the remedies that `profile --why` tries.

use crate::build_rust::record;
use crate::support::*;
use serde_json::Value;

const PACKAGE: &str = "[package]\nname = 'p'\nversion = '0.1.0'\nedition = '2021'\n[[bench]]\nname = 'b'\nharness = false\n[dev-dependencies]\ncriterion = '0.5'";

#[track_caller]
fn assert_planted_comes_first(case: &Value, file: &str) {
    let difference = &case["differences"][0];
    let first = &difference["lines"][0];
    assert!(
        first["file"] == file
            && first["text"].to_string().contains("// planted")
            && number(&first["share"]) > 0.5,
        "{first}"
    );
    assert_mentions(&difference["parts"][0]["name"].to_string(), &["planted"]);
}

/// It has been profiled. Only the names of functions may differ.
#[track_caller]
fn assert_same_code_in_run(folder: &Folder, flags: &str, module: &str) {
    record(folder, &format!("run {flags} {BRIEF}"), 0);
    let sums = folder.shell(&format!(
        "for one in $(find .wasmbench/build -maxdepth 3 -name {module}); do wasm2wat --no-debug-names $one | cksum; done"
    ));
    let sums: Vec<&str> = sums.lines().collect();
    assert!(sums.len() == 2 && sums[0] == sums[1] && !sums[0].ends_with(" 0"), "{sums:?}");
}

#[test]
#[ignore = "needs clang with wasi-libc and libc++, and wabt"]
fn in_c_and_cpp_a_cost_in_an_inlined_function_has_its_line() {
    let folder = Folder::new();
    let flags = "--wasm-flags -DTURNS=900000 --native-flags -DTURNS=1000";
    for file in ["a.c", "b.cpp"] {
        folder.write(file, fixture("guests/planted.c"));
        let record =
            folder.record(&format!("profile {file} {flags} --seconds 0.4 --output a.html"), 0);
        assert_planted_comes_first(&record.0["cases"][0], file);
        assert_mentions(&folder.read("a.html"), &["class=\"blamed\"", "always_inline"]);
    }
    assert_same_code_in_run(&folder, &format!("a.c {flags}"), "a.wasm");
}

#[test]
#[ignore = "needs a wasm32 target for Rust, and wabt"]
fn in_rust_the_standard_library_and_our_criterion_count_for_the_users_line() {
    let folder = Folder::new();
    folder
        .write("Cargo.toml", PACKAGE)
        .write("src/lib.rs", "")
        .write("benches/b.rs", fixture("guests/planted.rs"));
    assert_planted_comes_first(
        record(&folder, "profile . --seconds 0.4", 0).case("b:work"),
        "benches/b.rs",
    );
    assert_same_code_in_run(&folder, ".", "b.wasm");
}

#[test]
#[ignore = "needs clang with wasi-libc"]
fn a_regression_is_annotated_at_its_line_though_that_has_moved() {
    let (folder, code) = (Folder::new(), String::from_utf8(fixture("guests/planted.c")).unwrap());
    folder
        .write("base/a.c", code.replace("< TURNS", "< 1000"))
        .write("head/a.c", format!("\n\n\n\n{}", code.replace("< TURNS", "< 900000")));
    let mut command = folder.command("compare base head --explain --seconds 0.4 --format json");
    command
        .env("GITHUB_ACTIONS", "true")
        .env("GITHUB_WORKSPACE", folder.path("head"))
        .env_remove("GITHUB_STEP_SUMMARY");
    let ran = folder.run_command(&mut command);
    let case = &serde_json::from_str::<Value>(&ran.stdout).unwrap()["cases"][0];
    assert_planted_comes_first(case, "head/a.c");
    let steady = items(&case["differences"][0]["lines"])
        .iter()
        .find(|line| line["text"].to_string().contains("x * x"))
        .unwrap();
    assert!(number(&steady["baseline_ns"]) > 0.0, "{steady}");
    assert_mentions(&ran.stderr, &["::error file=a.c,line=14,"]);
}

/// With the report.
fn lto_remedy(folder: &Folder, path: &str) -> (Value, String) {
    let record = folder.record(&format!("profile {path} --why --seconds 0.2 --output r.json"), 0);
    let lto = items(&record.case("a")["remedies"]).iter().find(|build| build["name"] == "lto");
    (lto.unwrap().clone(), folder.run("report r.json").stdout)
}

const SMALL_CALLS: &str = "#include \"step.h\"\nunsigned benchmarkRun(void) { unsigned sum = 0; for (int i = 0; i < 100000; i++) sum = step(sum); return sum ? sum : never(); }";

#[test]
#[ignore = "needs clang with wasi-libc"]
fn a_remedy_is_tried_on_sources() {
    let folder = Folder::new();
    folder
        .write("a.c", SMALL_CALLS)
        .write("step.h", "unsigned step(unsigned), never(void);")
        .write(
            "step.c",
            "unsigned never(void) { return 7; }\nunsigned step(unsigned sum) { return sum + 3; }",
        );
    let (tried, said) = lto_remedy(&folder, "a.c");
    assert!(number(&tried["interval"][1]) < 0.9, "{tried}");
    assert_mentions(&said, &["is a call", "helps", "Take `lto", "-flto"]);
    assert!(!said.contains("step.c:1"), "a prologue was charged to the function before it: {said}");
}

#[test]
fn a_remedy_is_only_advice_for_a_module() {
    let module = r#"(module (func $step (param i32) (result i32) (i32.add (local.get 0) (i32.const 1)))
        (func (export "benchmarkRun") (local i32)
          (loop (br_if 0 (i32.lt_u (local.tee 0 (call $step (local.get 0))) (i32.const 100000))))))"#;
    let folder = Folder::new();
    folder
        .write("a.wasm", wat::parse_str(module).unwrap())
        .write("a.wasm.built-by", "clang 14 -O2");
    let (advised, said) = lto_remedy(&folder, "a.wasm");
    assert!(advised["is_untried"] == true && advised.get("time_ratio").is_none(), "{advised}");
    assert_mentions(&said, &["Untried: `lto`", "no line tables", "-g"]);
}

#[test]
#[ignore = "needs a wasm32 target for Rust, and crates from the registry"]
fn talc_and_wide_arithmetic_are_tried_with_no_edit() {
    let bench = "use std::hint::black_box;
        fn f(c: &mut criterion::Criterion) {
            c.bench_function(\"boxes\", |b| b.iter(|| Vec::from_iter((0..100).map(|size| vec![1u8; size]))));
            c.bench_function(\"wide\", |b| b.iter(|| (0..1000).fold(3u128, |all, _| all.wrapping_mul(black_box(all)))));
        }
        criterion::criterion_group!(g, f); criterion::criterion_main!(g);";
    let folder = Folder::new();
    folder.write("Cargo.toml", PACKAGE).write("src/lib.rs", "").write("benches/b.rs", bench);
    let record = record(&folder, "profile . --why --seconds 0.2", 0);
    for (case, name, words) in
        [("b:boxes", "talc", "#[global_allocator]"), ("b:wide", "wide arithmetic", "Node 20")]
    {
        let build = items(&record.case(case)["remedies"])
            .iter()
            .find(|build| build["name"] == name)
            .unwrap();
        assert!(
            build["interval"].is_array()
                && build["size"] != record.case(case)["remedies"][0]["size"],
            "{build}"
        );
        assert_mentions(&build["instructions"].to_string(), &[words]);
    }
    assert_eq!([folder.read("Cargo.toml"), folder.read("benches/b.rs")], [PACKAGE, bench]);
}
