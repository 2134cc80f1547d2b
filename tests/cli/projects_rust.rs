//! Cargo projects that were not written for wasmbench.

use crate::build_rust::{record, run, with_rust};
use crate::support::*;

const PACKAGE: &str = "[package]\nname = 'p'\nversion = '0.1.0'\nedition = '2021'\n";
const BENCH: &str = "[[bench]]\nname = 'b'\nharness = false\n";
const ONE_BENCHMARK: &str = "fn f(c: &mut criterion::Criterion) { c.bench_function(\"f\", |b| \
                             b.iter(work)); } criterion::criterion_group!(g, f); \
                             criterion::criterion_main!(g);";

fn package(dependencies: &str, bench: impl AsRef<[u8]>) -> Folder {
    let folder = Folder::new();
    folder.write("Cargo.toml", format!("{PACKAGE}{BENCH}[dev-dependencies]\n{dependencies}"));
    folder.write("src/lib.rs", "").write("benches/b.rs", bench);
    folder
}

fn assert_ok(record: &Record, names: &[&str]) {
    for name in names {
        record.assert_status(name, "wasmtime", "ok", &[]);
        record.assert_status(name, "native", "ok", &[]);
    }
}

#[test]
#[ignore = "needs both of Rust's wasm32 targets"]
fn a_hand_written_main_runs_and_what_cannot_is_skipped_by_name() {
    let dependencies = "criterion = { version = '0.5', features = ['async_futures'] }\nunused = \
                        { path = 'unused' }";
    let folder = package(dependencies, fixture("guests/criterion_main.rs"));
    folder.write("unused/Cargo.toml", PACKAGE.replace("'p'", "'unused'"));
    folder.write("unused/src/lib.rs", "compile_error!(\"no bench uses this\");");

    let files = "find . -type f ! -path './.wasmbench/*' | sort | xargs sha256sum";
    let before = folder.write("Cargo.lock", "version = 4\n").shell(files);

    let timed = record(&folder, &format!("run . {BRIEF} --env SIZE=7"), 0);
    let names = [
        "b:async",
        "b:reported",
        "b:size 7",
        "b:stage",
        "b:thread",
        "b:twice",
        "b:twice #2",
        "b:unix",
    ];
    assert_eq!(timed.names(), names);
    assert_ok(&timed, &["b:async", "b:size 7", "b:stage", "b:twice", "b:twice #2"]);
    for engine in ["wasmtime", "native"] {
        // The time is the one that the bench made up, less any share that its thread had no core.
        let time = &timed.variant("b:reported", engine)["time"];
        assert_eq!(number(&time["wall_ns_per_op"]).round(), 7000.0);
    }
    timed.assert_status("b:thread", "wasmtime", "skipped", &["thread"]);
    timed.assert_status("b:unix", "wasmtime", "skipped", &["only the native build"]);

    let without_wasi = record(&folder, "check . --target wasm32-unknown-unknown", 0);
    assert_ok(&without_wasi, &["b:reported", "b:size none"]);
    assert_eq!(folder.shell(files), before);
}

#[test]
#[ignore = "needs both of Rust's wasm32 targets"]
fn divans_arguments_types_constants_and_counters_become_cases() {
    let folder = package(
        "divan = { package = 'codspeed-divan-compat', version = '4' }",
        fixture("guests/divan.rs"),
    );
    let names = [
        "b:contended",
        "b:contended/threads",
        "b:empty/BTreeMap<u8,u8>/1",
        "b:empty/BTreeMap<u8,u8>/16",
        "b:empty/Vec<u8>/1",
        "b:empty/Vec<u8>/16",
        "b:lists/sort",
        "b:named/ab",
        "b:sum/2",
        "b:sum/8",
    ];
    let checked = record(&folder, "check . --target wasm32-unknown-unknown", 0);
    assert_eq!(checked.names(), names);
    assert_ok(&checked, &names[2..]);
    checked.assert_status(names[1], "native", "skipped", &["threads"]);
    let timed = record(&folder, &format!("run . {BRIEF} --filter 'sort|named|sum/8'"), 0);
    for engine in ["wasmtime", "native"] {
        let counts = |name| &timed.variant(name, engine)["counts"];
        assert_eq!(counts("b:lists/sort")["items_per_op"], 3);
        assert_eq!(counts("b:named/ab")["bytes_per_op"], 2);
        assert_eq!(counts("b:sum/8")["items_per_op"], 5);
    }
}

#[test]
#[ignore = "needs Rust's wasm32-unknown-unknown target, and crates from the registry"]
fn both_sides_draw_the_same_random_numbers() {
    let folder = Folder::new();
    run(&folder, "init . --lang rust");
    let rands =
        ["8", "9", "10"].map(|own| format!("r{own} = {{ package = 'rand', version = '0.{own}' }}"));
    let manifest = folder
        .read("Cargo.toml")
        .replace("[dependencies]", &format!("[dependencies]\n{}", rands.join("\n")));
    folder.write("Cargo.toml", manifest).write(
        "src/lib.rs",
        "#[wasmbench_guest::case] fn draw() -> u64 { static FIRST: std::sync::OnceLock<u64> = \
         std::sync::OnceLock::new(); *FIRST.get_or_init(|| r8::random::<u64>() ^ \
         r9::random::<u64>() ^ r10::random::<u64>()) }",
    );
    let record = record(&folder, "check . --bless --target wasm32-unknown-unknown", 0);
    assert_ok(&record, &["primes:bench_draw"]);
}

#[test]
#[ignore = "needs Rust's wasm32-wasip1 target"]
fn cargos_configuration_and_workspaces_are_taken_as_they_are() {
    let folder = Folder::new();
    let root = "[workspace]\nmembers = ['crates/*']\n[workspace.dependencies]\ncriterion = '0.8'\nfar \
                = { path = '../far' }";
    let member = format!(
        "{PACKAGE}{BENCH}[dependencies]\nfar.workspace = true\n[features]\nplots = \
         ['criterion/html_reports']\n[target.'cfg(unix)'.dev-dependencies]\ncriterion.workspace = true"
    );
    let work = "#[cfg(all(configured, encoded))] fn work() -> usize { far::ONE + \
                std::fs::read(concat!(env!(\"CARGO_MANIFEST_DIR\"), \"/../../Cargo.toml\")).unwrap().len() }";
    let config = "[build]\nbuild-dir = 'elsewhere'\n[target.'cfg(all())']\nrustflags = '--cfg \
                  configured'\n[target.wasm32-wasip1]\nrustflags = '-C debuginfo=0'";
    let tool = PACKAGE.replace("'p'", "'tool'") + "[[bin]]\nname = 'other'\npath = 'src/main.rs'";
    folder
        .write("far/Cargo.toml", PACKAGE.replace("'p'", "'far'"))
        .write("far/src/lib.rs", "pub const ONE: usize = 1;")
        .write("w/Cargo.toml", root)
        .write("w/.cargo/config.toml", config)
        .write("w/crates/p/Cargo.toml", member)
        .write("w/crates/p/src/lib.rs", "")
        .write("w/crates/p/benches/b.rs", format!("{work}{ONE_BENCHMARK}"))
        .write("w/crates/tool/Cargo.toml", tool)
        .write("w/crates/tool/src/main.rs", "fn main() { print!(\"hi\"); }");
    let mut command = with_rust(&folder, "check w --all-features");
    let ran = folder.run_command(command.env("CARGO_ENCODED_RUSTFLAGS", "--cfg\x1fencoded"));
    assert_mentions(
        &(ran.stdout + &ran.stderr),
        &["crates/p/b:f", "2 ok, 0 failed", "left out: w/crates/tool"],
    );
    assert_ok(&record(&folder, &format!("run w/crates/tool {BRIEF}"), 0), &["other"]);
    assert_eq!(folder.shell("ls -A w"), ".cargo\nCargo.toml\ncrates\n");
}

#[test]
#[ignore = "needs a wasm32 target for Rust, and git"]
fn build_output_that_git_ignores_is_passed_over() {
    let folder = package("criterion = '0.5'", format!("fn work() {{}} {ONE_BENCHMARK}"));
    folder.case("dist/app", returning(1), "1").write(".gitignore", "dist/\n").shell("git init -q");
    let ran = run(&folder, "list .");
    assert_mentions(&ran.stderr, &["passing over ./dist/"]);
    assert!(ran.stdout.contains("b:f") && !ran.stdout.contains("app"), "{ran:?}");
    assert_eq!(record(&folder, "list dist", 0).names(), ["app"]);
    assert_eq!(record(&folder, "list . --build true", 0).names(), ["b:f", "dist/app"]);
    folder.write("Cargo.toml", format!("{PACKAGE}[lib]\ncrate-type = ['cdylib']"));
    assert_eq!(record(&folder, "list .", 0).names(), ["dist/app"]);
}

#[test]
#[ignore = "needs a wasm32 target for Rust, and crates from the registry"]
fn published_crates_run_unedited() {
    let crates = [
        ("itoa", "1.0.19", "bench:u64[max]/itoa"),
        ("hex", "0.4.3", "hex:hex_encode"),
        ("semver", "1.0.28", "parse:"),
        ("httpdate", "1.0.4", "benchmarks:parse_imf_fixdate"),
    ];
    for (name, version, case) in crates {
        let folder = Folder::new();
        folder.write("f/Cargo.toml", format!("{PACKAGE}[dependencies]\n{name} = '={version}'"));
        folder
            .write("f/src/lib.rs", "")
            .shell(&format!("cd f; cargo vendor -q; mv vendor/{name} .."));
        let record = record(&folder, &format!("check {name}"), 0);
        assert!(record.names().iter().any(|own| own.starts_with(case)), "{:?}", record.names());
        assert_ok(&record, &record.names());
    }
}

#[test]
#[ignore = "needs both of Rust's wasm32 targets"]
fn a_bench_sees_what_it_would_under_cargo() {
    let bench = r#"static READY: std::sync::OnceLock<&str> = std::sync::OnceLock::new();
        fn first(_: &mut criterion::Criterion) { READY.get_or_init(|| include_str!("../../above.txt")); }
        fn second(c: &mut criterion::Criterion) {
            assert_eq!(READY.get(), Some(&"text"));
            assert_eq!(cfg!(debug_assertions), cfg!(target_family = "wasm"));
            c.bench_function("f", |b| b.iter(|| 1));
        }
        criterion::criterion_group!(g, first, second);
        fn main() -> Result<(), std::num::ParseIntError> {
            g();
            std::env::var("SIZE").map_or(Ok(()), |size| size.parse::<u8>().map(drop))
        }"#;
    let folder = package("criterion = '0.5'", bench);
    folder.shell("mkdir -p p/.cargo; mv Cargo.toml src benches p; printf text >above.txt");
    let flags = "rustflags = ['-Cdebug-assertions=on']";
    for config in
        ["target = 'wasm32-wasip1'", &format!("[target.'cfg(target_family = \"wasm\")']\n{flags}")]
    {
        folder.write("p/.cargo/config.toml", format!("[build]\n{flags}\n{config}"));
        assert_ok(&record(&folder, "check p", 0), &["b:f"]);
    }
    record(&folder, "check p --env SIZE=x", 1).assert_status(
        "b",
        "wasmtime",
        "error",
        &["InvalidDigit"],
    );
}
