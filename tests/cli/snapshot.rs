//! `snapshot`, its check, and the budget for fuel.

use crate::support::*;

fn suite() -> Folder {
    let folder = Folder::new();
    folder.case("s/a", spinning(100), "1").case("s/b", spinning(200), "1");
    folder.record("snapshot s", 0);
    folder
}

#[test]
fn the_check_fails_on_a_loss_a_gain_and_a_new_or_lost_case() {
    let folder = suite();
    let written = folder.read("s/wasmbench.snap");
    assert_eq!(folder.record("snapshot s --check", 0).verdicts("a"), ["same"; 6]);
    folder.case("s/a", spinning(101), "1").record("snapshot s --check", 0);
    for (turns, said) in
        [(150, "a: fuel on wasmtime is worse"), (50, "a gain that is not recorded")]
    {
        let ran =
            folder.case("s/a", spinning(turns), "1").run("snapshot s --check --format markdown");
        assert_eq!(ran.code, 3, "{ran:?}");
        assert_mentions(&ran.stdout, &[said, "wasmbench snapshot s\n"]);
    }
    folder.case("s/a", spinning(100), "1");
    folder.write("s/wasmbench.toml", "[case.b]\nskip-engines = ['wasmtime']");
    assert_eq!(folder.record("snapshot s --check", 3).case("b")["only_in"], "base");
    folder.shell("rm s/wasmbench.toml; mv s/b.wat s/c.wat");
    let record = folder.record("snapshot s --check", 3);
    assert_eq!([&record.case("b")["only_in"], &record.case("c")["only_in"]], ["base", "head"]);
    folder.record("snapshot s --check --filter a", 0);
    assert_eq!(folder.read("s/wasmbench.snap"), written);
    folder.record("snapshot s", 0);
    folder.record("snapshot s --check", 0);
    folder.shell("rm s/wasmbench.snap");
    folder.assert_refused("snapshot s --check", &["there is no", "wasmbench.snap"]);
}

#[test]
fn a_part_or_a_failure_leaves_the_other_figures_as_they_were() {
    let folder = suite();
    let section = |name: &str| {
        let text = folder.read("s/wasmbench.snap");
        text.split("\n\n")
            .find(|part| part.starts_with(&format!("[modules.\"{name}\"]")))
            .unwrap()
            .to_owned()
    };
    let before = ["a", "b"].map(section);
    folder.case("s/a", spinning(300), "1").case("s/b", spinning(300), "1");
    for part in ["s --filter a", "s --shard 1/2", "s/a.wat"] {
        folder.record(&format!("snapshot {part}"), 0);
        assert!(section("a") != before[0] && section("b") == before[1], "{part}");
    }
    for broken in [returning(2), "(module".into()] {
        folder.write("s/b.wat", broken).record("snapshot s", 1);
        assert_eq!(section("b"), before[1]);
        folder.record("snapshot s --check", 1);
    }
}

#[test]
fn the_file_reads_alike_however_it_is_saved_and_conflicts_are_named() {
    let folder = suite();
    let clean = folder.read("s/wasmbench.snap");
    folder.write("s/wasmbench.snap", format!("\u{feff}\r\n{}", clean.replace('\n', "\r\n\r\n")));
    folder.record("snapshot s --check", 0);
    let last = clean.lines().last().unwrap();
    folder.write(
        "s/wasmbench.snap",
        clean.replace(last, &format!("<<<<<<< HEAD\n{last}\n=======\n{last}\n>>>>>>> other")),
    );
    folder.assert_refused("snapshot s --check", &["merge markers, from line"]);
    folder.record("snapshot s --filter a", 0);
    assert_eq!(folder.read("s/wasmbench.snap"), clean);
    folder.write("s/wasmbench.snap", clean.replace("format = 1", "format = 2"));
    folder.assert_refused("snapshot s", &["upgrade wasmbench"]);
    folder.write("s/wasmbench.snap", clean.replace("fuel-1", "fuel-0"));
    assert!(
        folder.run("snapshot s --check").stdout.starts_with("the snapshot was made with `fuel-0`")
    );
}

#[test]
fn a_file_of_format_1_still_holds() {
    let folder = Folder::new();
    for name in ["counted.wat", "wasmbench.snap"] {
        folder.write(name, fixture(&format!("snapshot-v1/{name}")));
    }
    assert_eq!(
        folder.record("snapshot . --check --threshold 0", 0).verdicts("counted:bench_rare"),
        ["same"; 6]
    );
    folder.write("counted.wat", folder.read("counted.wat").replace("9000", "90000"));
    assert_eq!(folder.record("snapshot . --check", 3).verdicts("counted:bench_rare")[0], "worse");
}

#[test]
fn the_budget_for_fuel_holds_for_every_call_and_not_for_their_mean() {
    let folder = Folder::new();
    folder
        .write("counted.wat", fixture("snapshot-v1/counted.wat"))
        .write("counted.bench_rare.result", "any");
    folder.record("check . --max-fuel 46000", 0);
    folder.write("wasmbench.toml", "[defaults]\nmax-fuel = 45000");
    folder.record("check .", 1).assert_status(
        "counted:bench_rare",
        "wasmtime",
        "error",
        &["a call burns 450"],
    );
}

#[test]
#[ignore = "needs clang with wasi-libc, and a wasm32 target for Rust"]
fn the_bytes_are_the_same_from_any_folder() {
    for language in ["c", "rust"] {
        let [one, other] = ["a", "some/where/much/deeper"].map(|place| {
            let folder = Folder::new();
            let path = format!(
                "{}:{}",
                std::env::var("WASMBENCH_TEST_RUST").unwrap(),
                std::env::var("PATH").unwrap()
            );
            for arguments in
                [format!("init {place}/bench --lang {language}"), format!("snapshot {place}/bench")]
            {
                let ran = folder.run_command(folder.command(&arguments).env("PATH", &path));
                assert_eq!(ran.code, 0, "{ran:?}");
            }
            folder.read(&format!("{place}/bench/wasmbench.snap"))
        });
        assert_mentions(&one, &["allocations = ", "brotli-size = "]);
        assert_eq!(one, other);
    }
}

#[test]
fn a_shard_keeps_the_cases_of_a_module_that_is_broken_in_another() {
    let folder = suite();
    folder.write("s/counted.wat", fixture("snapshot-v1/counted.wat")).record("snapshot s", 0);
    folder.write("s/counted.wat", "(module").record("snapshot s --shard 2/2", 0);
    assert_mentions(&folder.read("s/wasmbench.snap"), &["counted:bench_rare"]);
}
