//! Advice leads to the fix.

use crate::support::*;

/// A module that prints 1,000 lines of `0.30`, and a twin that has `last` on its last line.
fn long_output(last: &str) -> Folder {
    let folder = Folder::new();
    let print =
        r#"(func (export "_start") (call $print (i32.const 1) (i32.const 1024) (i32.const 5000)))"#;
    folder.write("a.wat", wasi_module("", &"0.30\\n".repeat(1000), print));
    let twin = format!(
        r#"int main(void) {{ for (int i = 1; i < 1000; i++) puts("0.30"); puts("{last}"); }}"#
    );
    folder.native("native/a", &twin);
    folder
}

#[test]
fn outputs_that_differ_show_their_line_and_are_kept() {
    let folder = long_output("0.31");
    for command in ["run a.wat --iterations 1", "check a.wat --bless", "check a.wat"] {
        let record = folder.record(command, 1);
        let line = r#"Against native, line 1000: expected "0.31", got "0.30""#;
        record.assert_status("a", "wasmtime", "wrong", &[line]);
        let message = record.variant("a", "wasmtime")["message"].as_str().unwrap();
        assert_eq!(message.contains("run `wasmbench check --bless`"), command == "check a.wat");
        let diff = message.split_once("To see all: ").unwrap().1;
        assert_eq!(folder.shell(&format!("! {diff}")), "1000c1000\n< 0.31\n---\n> 0.30\n");
    }
}

#[test]
fn printed_numbers_can_have_a_tolerance_which_blessing_keeps() {
    let folder = long_output("0.31");
    folder.write("a.result", "numbers ± 5%").record("check a.wat", 1);
    folder.record("check a.wat --bless", 0);
    assert_eq!(folder.read("a.result"), "numbers ± 5%\nexit 0\n");
    let record = folder.write("a.result", "numbers +- 0.001").record("check a.wat", 1);
    record.assert_status("a", "wasmtime", "wrong", &["line 1000"]);
}

#[test]
fn a_feature_that_costs_nothing_is_on_and_another_names_its_flag() {
    let folder = Folder::new();
    let wide = r#"(module (func (export "benchmarkRun") (result i64)
        (i64.add (i64.mul_wide_u (i64.const 3) (i64.const 4)))))"#;
    folder.case("a", wide, "12").record("check a.wat --engine wasmtime,winch,pulley", 0);
    let legacy =
        r#"(module (func (export "benchmarkRun") (result i32) try catch_all end i32.const 1))"#;
    let record = folder.case("b", legacy, "1").record("check b.wat", 1);
    record.assert_status("b", "wasmtime", "error", &["-W all-proposals=y"]);
    let record = folder.record("check b.wat --engine wasmtime,winch", 1);
    record.assert_status("b", "winch", "error", &["cannot run it", "No engine ran it"]);
}

#[test]
fn a_failure_names_its_usual_cause() {
    let folder = Folder::new();
    let load = r#"(module (memory 1) (func (export "benchmarkRun") (result i32) (i32.load (i32.const -4))))"#;
    let gives_up =
        wasi_module(PATH_OPEN, "", r#"(func (export "_start") (call $exit (i32.const 1)))"#);
    let record = folder.case("a", load, "1").case("b", gives_up, "any").record("check .", 1);
    record.assert_status("a", "wasmtime", "trapped", &["stack-size"]);
    record.assert_status("b", "wasmtime", "wrong", &["put `exit 1` in", "--dir FOLDER"]);
}

#[test]
fn only_a_twins_own_name_makes_it_a_library() {
    let folder = Folder::new();
    folder.case("liba.so.1/a", hello(""), "stdout hello");
    folder.native("liba.so.1/native/a", r#"int main(void) { puts("hello"); }"#);
    folder.record("check liba.so.1", 0).assert_status("a", "native", "ok", &[]);
}
