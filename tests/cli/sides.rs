//! Two sides differ only in what the user changed, or the difference is named.

use crate::support::*;

#[test]
fn a_twin_that_is_rebuilt_meanwhile_is_not_the_one_that_runs() {
    // The first call waits for the test to replace the twin.
    let twin = |result| {
        format!(
            r#"int main(void) {{ if (access("go", 0)) {{ char *here = getcwd(0, 0); {NOTE_PID} chdir(here); }}
                     while (access("go", 0)) usleep(1000); puts("{result}"); return 0; }}"#
        )
    };
    for (mark, code) in [("", 0), (r#"char mark[] = "$ORIGIN";"#, 1)] {
        let folder = Folder::new();
        folder.case("a", hello(""), "stdout hello").native("native/a", &(twin("hello") + mark));
        folder.native("new", &twin("other"));
        let mut command = folder.command("check a.wat --iterations 3 --output a.json");
        let mut child = command.stdout(std::process::Stdio::null()).spawn().unwrap();
        while folder.noted_pid().is_none() && child.try_wait().unwrap().is_none() {
            std::thread::sleep(std::time::Duration::from_millis(5));
        }
        folder.shell("mv new native/a; touch go");
        assert_eq!(child.wait().unwrap().code(), Some(code), "{}", folder.read("a.json"));
        assert_eq!(folder.read("a.json").contains("it changed during the run"), code == 1);
    }
}

#[test]
fn records_of_another_engine_get_a_ratio_but_no_verdict() {
    let folder = Folder::new();
    folder.case("a", spinning(1000), "1");
    for (flags, name) in [("-O opt-level=2", "base"), ("-O opt-level=0", "head")] {
        folder.run(&format!(
            "run a.wat --define-engine 'e={flags}' --engine e {BRIEF} --output {name}.json"
        ));
    }
    let record = folder.record("compare base.json head.json --metric code-size,size", 0);
    assert_eq!(record.verdicts("a"), ["none", "same"]);
    let comparison = &record.case("a")["comparisons"][0];
    assert!(comparison["ratio"].is_number());
    assert_mentions(&comparison["message"].to_string(), &["opt-level=2", "opt-level=0"]);

    folder
        .write("old.json", folder.read("base.json").replace(r#""wasmtime":""#, r#""wasmtime":"4"#));
    let record = folder.record("compare old.json base.json --strict", 3);
    assert_mentions(&record.case("a")["comparisons"].to_string(), &["the base ran on wasmtime 44"]);
}

#[test]
fn other_compilers_and_other_amounts_of_work_are_named() {
    let declaring = |bytes| {
        format!(
            r#"(module (import "wasmbench" "bytes" (func $bytes (param i64)))
             (func (export "benchmarkRun") (result i32) (call $bytes (i64.const {bytes})) i32.const 1))"#
        )
    };
    let folder = Folder::new();
    for (side, bytes, compiler) in [("base", 100, "clang 14"), ("head", 200, "clang 19")] {
        folder.case(&format!("{side}/a"), declaring(bytes), "1");
        folder.write(&format!("{side}/a.wat.built-by"), format!("{compiler} -I/{side}"));
        folder.run(&format!("run {side} {BRIEF} --metric fuel --output {side}.json"));
    }
    for sides in ["base head", "base.json head.json"] {
        let warnings =
            folder.record(&format!("compare {sides} --metric fuel"), 0).warnings("a", "head");
        assert_mentions(
            &warnings,
            &["`clang 14` and the head by `clang 19`", "200 bytes, and 100"],
        );
    }
}

#[test]
fn fuel_from_before_exports_were_unwrapped_gets_no_verdict() {
    let folder = Folder::new();
    folder.case("a", returning(1), "1");
    for (name, flag) in [("old", ""), ("new", "-Clink-arg=--export=__wasm_call_ctors")] {
        folder.write("a.wat.built-by", format!("rustc 1.96.0 --target wasm32-wasip1 {flag}"));
        folder.run(&format!("run a.wat {BRIEF} --metric fuel --output {name}.json"));
    }
    assert_eq!(folder.record("compare old.json new.json --metric fuel", 2).verdicts("a"), ["none"]);
}

#[test]
fn exports_that_the_linker_wrapped_are_recognised_without_names() {
    let folder = Folder::new();
    let wrapped = r#"(module (func) (func (result i32) i32.const 1) (func)
        (func (export "benchmarkRun") (result i32) call 0 call 1 call 2))"#;
    let record = folder.case("a", wrapped, "1").case("b", spinning(5), "1").record("check .", 0);
    assert_mentions(&record.warnings("a", "wasmtime"), &["constructors", "__wasm_call_ctors"]);
    assert_eq!(record.warnings("b", "wasmtime"), "[]");
}

#[test]
fn a_modules_output_reaches_the_file_at_once_as_a_twins_does() {
    let folder = Folder::new();
    folder.case("a", hello("(loop $forever (br $forever))"), "any");
    let mut child = folder.command("check a.wat --timeout 60").spawn().unwrap();
    let own_folder = folder.path(".tmp").canonicalize().unwrap();
    let is_output = |link: std::fs::DirEntry| {
        link.path().read_link().is_ok_and(|file| file.starts_with(&own_folder))
            && std::fs::read(link.path()).is_ok_and(|text| text == b"hello\n")
    };
    let descriptors = format!("/proc/{}/fd", child.id());
    while !std::fs::read_dir(&descriptors).unwrap().flatten().any(is_output) {
        assert!(child.try_wait().unwrap().is_none(), "the output never came");
        std::thread::sleep(std::time::Duration::from_millis(5));
    }
    child.kill().and(child.wait()).unwrap();
}

#[test]
fn records_do_not_pass_a_new_leak_or_a_head_that_is_too_dear_to_count_alike() {
    let folder = Folder::new();
    let leaking = r#"(module (memory (export "memory") 1) (global $end (mut i32) (i32.const 0))
        (func (export "benchmarkRun")
          (global.set $end (i32.add (global.get $end) (i32.const BYTES)))
          (if (i32.gt_u (i32.shr_u (global.get $end) (i32.const 16)) (memory.size))
            (then (drop (memory.grow (i32.const 1)))))))"#;
    for (side, bytes, turns) in [("base", "0", 100), ("head", "208", 50_000_000)] {
        folder.case("a", leaking.replace("BYTES", bytes), "any").case("b", spinning(turns), "1");
        folder.record(&format!("memory a.wat --output {side}-a.json"), 0);
        folder.record(&format!("run b.wat --metric fuel --iterations 1 --output {side}-b.json"), 0);
    }
    let record = folder.record("compare base-a.json head-a.json --metric memory --strict", 3);
    assert_mentions(&record.case("a")["comparisons"].to_string(), &["the head leaks"]);
    folder.record("compare base-b.json head-b.json --metric fuel", 3);
}

#[test]
fn a_base_folder_that_does_not_build_only_warns() {
    let folder = Folder::new();
    folder.case("base/a", returning(1), "1").case("head/a", returning(1), "1");
    let ran = folder.write("base/wasmbench.toml", "build = 'false'").run("compare base head");
    assert_eq!(ran.code, 0, "{ran:?}");
    assert_mentions(&ran.stderr, &["warning", "false"]);
}
