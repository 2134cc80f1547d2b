//! Components, as commands and through `--invoke`.

use crate::support::*;

#[test]
fn a_component_command_is_checked_and_its_span_counted() {
    let folder = Folder::new();
    folder.write("a.wat", fixture("command.wat")).write("a.stdout.expected", "hello");
    let record = folder.record("run . --iterations 8 --verbose", 0);
    let variant = record.variant("a", "wasmtime");
    assert!((500.0..520.0).contains(&number(&variant["counts"]["fuel_per_op"])));
    assert_eq!(variant["memory"]["linear_bytes"], 3 * 65536);
    folder.write("a.stdout.expected", "goodbye");
    folder.record("check .", 1).assert_status("a", "wasmtime", "wrong", &[r#"got "hello""#]);
}

#[test]
fn exports_take_wave_arguments_and_imports_can_be_stubbed() {
    let folder = Folder::new();
    folder.write("p.wat", fixture("plugin.wat")).write("p.add.result", "int -1");
    let add = "p.wat --invoke 'add(2, -3)'";
    folder.record(&format!("check {add}"), 1).assert_status(
        "p:add",
        "wasmtime",
        "error",
        &["demo:host/config#offset", "--stub-imports"],
    );
    folder.record(&format!("check {add} --stub-imports trap"), 1).assert_status(
        "p:add",
        "wasmtime",
        "trapped",
        &["stubbed import"],
    );
    folder.record(&format!("run {add} --stub-imports zero {BRIEF}"), 0);

    let echo = |text| format!(r#"p.wat --stub-imports trap --invoke 'echo("{text}")'"#);
    folder.record(&format!("check --bless {}", echo("a, b")), 0);
    assert_eq!(folder.read("p.echo.result"), "wave \"a, b\"\n");
    folder.record(&format!("run {BRIEF} {}", echo("a, b")), 0);
    folder.record(&format!("check {}", echo("a,b")), 1).assert_status(
        "p:echo",
        "wasmtime",
        "wrong",
        &[r#"got wave "a,b""#],
    );
    let record = folder.record("check p.wat --stub-imports trap --invoke 'ecco()'", 1);
    record.assert_status("p:ecco", "wasmtime", "error", &["add", "demo:plugin/text.echo@1.0.0"]);
    folder.record(
        r#"check p.wat --stub-imports trap --bless --invoke 'demo:plugin/text.echo@1.0.0("x")'"#,
        0,
    );
}
