//! Choosing cases, the built-in suite, outputs and exit code 2.

use crate::support::*;

#[test]
fn the_built_in_suite_is_right_on_both_sides() {
    let folder = Folder::new();
    let record = folder.record("check --builtin", 0);
    let programs: Vec<&str> =
        record.names().into_iter().filter(|name| !name.starts_with("micro/")).collect();
    assert!(programs.len() >= 9);
    for (name, engine) in programs.iter().flat_map(|name| [(name, "wasmtime"), (name, "native")]) {
        record.assert_status(name, engine, "ok", &[]);
        assert_mentions(record.variant(name, engine)["built_by"].as_str().unwrap(), &["-O2"]);
    }
}

#[test]
fn only_run_falls_back_to_the_built_in_suite() {
    let folder = Folder::new();
    let ran = folder.run(&format!("run --filter sha256 {BRIEF}"));
    assert_mentions(&ran.stderr, &["built-in suite"]);
    assert_mentions(&ran.stdout, &["c/sha256", "vs native", "× [", "built by"]);
    for command in ["check", "memory", "list"] {
        folder.assert_refused(command, &["--builtin"]);
    }
}

#[test]
fn cases_are_named_filtered_and_sharded() {
    let folder = Folder::new();
    folder
        .write("c/sort.wat", returning(1))
        .write("hello.wat", hello(""))
        .write("target/x.wat", "")
        .write("node_modules/y.wat", "");
    folder.write("text.wat", r#"(module (func (export "bench_split") (param i32)) (func (export "bench_join")) (func (export "_start")))"#);
    folder.shell("ln -s .. c/loop");
    let all = folder.record("list .", 0);
    assert_eq!(all.names(), ["c/sort", "hello", "text:bench_join", "text:bench_split"]);
    assert_eq!(
        [&all.case("hello")["drive"], &all.case("text:bench_split")["drive"]],
        ["WASI command", "bench_split(n)"]
    );
    assert_eq!(folder.record("list c/sort.wat", 0).names(), ["sort"]);
    assert_eq!(
        folder.record("list . --filter 's(o|p)'", 0).names(),
        ["c/sort", "text:bench_split"]
    );
    assert_eq!(folder.record("list . --case hello --case c/sort", 0).names(), ["c/sort", "hello"]);
    assert_eq!(folder.record("list . --shard 2/3", 0).names(), ["hello"]);
    assert_eq!(folder.record("list . --shard 1/3", 0).names(), ["c/sort", "text:bench_split"]);
}

#[test]
fn bad_usage_is_refused_before_anything_runs() {
    let folder = Folder::new();
    folder
        .case("a", crate::bad_input::ENDLESS, "any")
        .write("sub/a.wat", "")
        .write("empty/notes.txt", "");
    for (arguments, fragment) in [
        ("run gone", "cannot read gone"),
        ("run empty", "holds no .wasm or .wat"),
        ("run empty/notes.txt", "is not a suite"),
        ("run a.wat sub/a.wat", "two cases are named `a`"),
        ("run . --filter zzz", "no case matches"),
        ("run . --case b", "did you mean `a`"),
        ("run . --filter (", "unclosed group"),
        ("run . --seconds 1 --iterations 5", "cannot be used with"),
        ("run . --seconds nan", "--seconds must be above 0"),
        ("run . --iterations 0", "at least 1"),
        ("run . --shard 3/2", "K from 1 to N"),
        ("run . --engine wasmtim", "did you mean `wasmtime`"),
        ("run . --define-engine 'x=-O speed=9'", "cannot define the engine `x`"),
        ("run . --define-engine 'x=-S http'", "-S has no effect"),
        ("run . --native a.wat", "several modules"),
        ("run . --stdin gone", "cannot read gone for --stdin"),
        ("run . --output gone/a.json", "cannot write gone/a.json"),
        ("run . --output a.xyz", "names no format"),
        ("run . --build false", "build command `false` failed"),
    ] {
        folder.assert_refused(arguments, &[fragment]);
    }
}

#[test]
fn the_build_command_may_make_the_module_and_its_twin() {
    let folder = Folder::new();
    folder
        .write("a.txt", returning(1))
        .write("a.result", "1")
        .write("a.c", "int benchmarkRun(void) { return 1; }");
    let build = "--build 'echo building; cp a.txt a.wat; cc -shared -fPIC a.c -o a.so'";
    folder.record(&format!("check a.wat --native a.so {build}"), 0).assert_status(
        "a",
        "native",
        "ok",
        &[],
    );
}

#[test]
fn the_table_is_narrow_and_plain_in_a_pipe() {
    let folder = Folder::new();
    let name = "a-rather-long-folder/and-an-even-longer-name-for-the-module-in-it";
    folder.write(&format!("{name}.wat"), spinning(5000));
    let ran = folder.run(&format!(
        "run . {BRIEF} --engine wasmtime,pulley --output table=out --output out.json"
    ));
    assert!(ran.stdout.lines().all(|line| line.chars().count() <= 100), "{}", ran.stdout);
    assert!(!ran.stdout.contains('\x1b') && !ran.stderr.contains(['\x1b', '\r']));
    assert_eq!(folder.read("out"), ran.stdout);
    assert_mentions(&folder.read("out.json"), &[r#""format":1"#]);
    let verbose = folder.run(&format!("run . {BRIEF} --verbose")).stdout;
    assert_mentions(
        &verbose,
        &[
            "operations",
            "CPU",
            "cold first call",
            "warm-up mean",
            "p90",
            "standard deviation",
            "fuel",
            "peak",
        ],
    );
}

#[test]
fn no_color_turns_colour_off() {
    let folder = Folder::new();
    folder.case("a", returning(1), "int 1");
    let mut command = folder.command("check .");
    assert!(folder.run_command(command.env("CLICOLOR_FORCE", "1")).stdout.contains('\x1b'));
    assert!(!folder.run_command(command.env("NO_COLOR", "1")).stdout.contains('\x1b'));
}

#[test]
fn short_help_fits_a_screen_and_long_help_has_what_the_command_uses() {
    let folder = Folder::new();
    for command in ["run", "check", "memory", "phases", "compare", "profile", "tune", "list"] {
        let help = folder.run(&format!("{command} -h")).stdout;
        assert!(help.lines().count() <= 32 && help.contains("--filter"), "{help}");
    }
    let help = folder.run("check --help").stdout;
    assert!(help.find("--bless") < help.find("--shard") && help.contains("--bless"), "{help}");
    assert!(!help.contains("--seconds"), "{help}");
}
