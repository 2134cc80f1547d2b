//! What the manual promises.

use crate::support::*;
use std::path::Path;

fn page(name: &str) -> String {
    std::fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join(name)).unwrap()
}

fn blocks(page: &str, language: &str) -> Vec<String> {
    page.split(&format!("```{language}\n"))
        .skip(1)
        .map(|rest| rest.split("```").next().unwrap().to_owned())
        .collect()
}

#[test]
#[ignore = "needs clang with wasi-libc"]
fn the_readmes_commands_work() {
    let folder = Folder::new();
    let programs = Path::new(PROGRAM).parent().unwrap().display();
    let script = blocks(&page("README.md"), "sh")
        .concat()
        .replace("# exits with 3", "&& exit 1 || test $? = 3");
    let said = folder
        .shell(&format!("PATH='{programs}':$PATH; unset GITHUB_ACTIONS WASMBENCH_DB\n{script}"));
    assert_mentions(&said, &["vs native", "differs from native", "no growth above", "worse"]);
    assert_mentions(&folder.read("report.html"), &["primes:bench_sieve_1000"]);
}

#[test]
fn the_abis_example_counts_its_turns() {
    let folder = Folder::new();
    let record = folder
        .case("a", &blocks(&page("docs/abi.md"), "wat")[0], "7")
        .record(&format!("run . {BRIEF}"), 0);
    assert_eq!(record.variant("a:bench_spin", "wasmtime")["counts"]["counters"]["turns"], 1.0);
}

#[test]
#[ignore = "needs Python's jsonschema"]
fn real_records_fit_the_schema() {
    let folder = Folder::new();
    folder
        .write("schema.json", page("docs/record.schema.json"))
        .write("0.json", fixture("record-v1.json"));
    folder
        .case("s/a", spinning(10_000), "1")
        .native("s/native/a.so", "int benchmarkRun(void) { usleep(9); return 1; }")
        .case("s/b", returning(1), "2");
    let commands = [
        "run s --product a=b --log-url c",
        "check s",
        "memory s --instances 2",
        "phases s",
        "profile s --why",
        "list s",
        "compare s s --shard 1/2",
    ];
    for (command, index) in commands.into_iter().zip(1..) {
        folder.run(&format!("{command} {BRIEF} --output {index}.json"));
    }
    folder
        .write("bad.json", folder.read("1.json").replace(r#""status":"ok""#, r#""status":"fine""#));
    let script = "import json, jsonschema, sys\nschema = \
                  jsonschema.Draft202012Validator(json.load(open('schema.json')))\nprint(*[schema.\
                  is_valid(json.load(open(name))) for name in sys.argv[1:]])";
    assert_eq!(
        folder.write("check.py", script).shell("python3 check.py ?.json bad.json"),
        "True ".repeat(8) + "False\n"
    );
}

#[test]
fn completions_and_man_pages_name_the_flags() {
    let folder = Folder::new();
    folder.write("complete", folder.run("completions bash").stdout).run("man pages");
    let offered = folder.shell(
        "bash -c '. ./complete; COMP_WORDS=(wasmbench profile --wh); COMP_CWORD=2; _wasmbench \
         wasmbench --wh profile; echo $COMPREPLY'",
    );
    assert_eq!(offered, "--why\n");
    assert_mentions(
        &(folder.read("pages/wasmbench.1") + &folder.read("pages/wasmbench-memory.1")),
        &["Exit codes", "instances"],
    );
}
