//! `wasmbench.toml`.

use crate::commands::echoing;
use crate::support::*;

const MANIFEST: &str = r#"
paths = ["cases"]
build = "cp made.wat cases/"

[engines]
noopt = "-O opt-level=0"

[defaults]
iterations = 5

[config.wide]
engine = ["wasmtime", "noopt"]
iterations = 6

[case.echo]
args = ["x"]
env = { K = "v" }
stdin = "input"
skip-engines = ["noopt"]

[case.made]
twin = "made.so"
skip-machines = ["tiny"]
"#;

fn project() -> Folder {
    let folder = Folder::new();
    folder
        .write("wasmbench.toml", format!("\u{feff}{}", MANIFEST.replace('\n', "\r\n")))
        .write("input", "in");
    folder
        .write("made.wat", returning(1))
        .write("cases/made.result", "int 1")
        .native("made.so", "int benchmarkRun(void) { return 1; }");
    folder.case("cases/echo", echoing(), "stdout echo.wat\0x\0K=v\0in");
    folder
}

#[test]
fn it_holds_paths_a_build_and_settings_per_case() {
    let folder = project();
    let record = folder.record("run --machine big", 0);
    assert_eq!(record.names(), ["echo", "made"]);
    assert_eq!(record.variant("made", "native")["time"]["ops"], 5);
    let mut from_elsewhere = folder.command("check ../wasmbench.toml");
    assert_eq!(folder.run_command(from_elsewhere.current_dir(folder.path("cases"))).code, 0);
    folder.record("check --machine tiny", 0).assert_status(
        "made",
        "wasmtime",
        "skipped",
        &["tiny"],
    );
}

#[test]
fn flags_win_over_a_configuration_which_wins_over_the_defaults() {
    let folder = project();
    let record = folder.record("run --config wide", 0);
    assert_eq!(record.variant("made", "noopt")["time"]["ops"], 6);
    record.assert_status("echo", "noopt", "skipped", &["wasmbench.toml"]);
    assert_eq!(
        folder.record("run --config wide --case made --iterations 7", 0).variant("made", "noopt")["time"]
            ["ops"],
        7
    );
    folder.record("check --env K=other", 1).assert_status(
        "echo",
        "wasmtime",
        "wrong",
        &["K=other"],
    );
}

#[test]
fn mistakes_are_pointed_out() {
    let folder = project();
    folder.assert_refused("run --config wyde", &["did you mean `wide`"]);
    folder.write("wasmbench.toml", MANIFEST.replace("[case.made]", "[case.maid]"));
    assert_mentions(&folder.run("check").stderr, &["matches no case; did you mean `made`"]);
    folder.write("wasmbench.toml", MANIFEST.replace("stdin", "stdinn"));
    folder.assert_refused("check", &["wasmbench.toml:18", "did you mean `stdin`"]);
}
