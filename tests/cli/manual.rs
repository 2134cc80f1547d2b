//! What the manual promises.

use crate::support::*;
use std::collections::BTreeSet;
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

fn all_pages() -> Vec<String> {
    let docs = Path::new(env!("CARGO_MANIFEST_DIR")).join("docs").read_dir().unwrap();
    let names = docs.map(|own| format!("docs/{}", own.unwrap().file_name().display()));
    names
        .filter(|name| name.ends_with(".md"))
        .chain(["README.md".into(), "ARCHITECTURE.md".into()])
        .collect()
}

/// Writes the files that a page shows, runs its `console` blocks, and looks for their headings.
fn follow(name: &str) {
    let (page, folder) = (page(name), Folder::new());
    let file_name = regex::Regex::new(r"^(?://|#) (\S+\.\w+)\n").unwrap();
    for block in ["c", "js", "rust", "toml"].iter().flat_map(|language| blocks(&page, language)) {
        if let Some(found) = file_name.captures(&block) {
            folder.write(&found[1], &block);
        }
    }
    let sessions = blocks(&page, "console").concat();
    let commands: Vec<&str> = sessions.lines().filter_map(|line| line.strip_prefix("$ ")).collect();
    assert!(!commands.is_empty());
    let script = commands.join("\n").replace("# exits with 3", "&& exit 1 || test $? = 3");
    let programs = Path::new(PROGRAM).parent().unwrap().display();
    let said = folder.shell(&format!(
        "PATH='{programs}':$WASMBENCH_TEST_RUST:$PATH; unset GITHUB_ACTIONS WASMBENCH_DB
         export GIT_AUTHOR_NAME=a GIT_COMMITTER_NAME=a EMAIL=a@example.com\n{script}"
    ));
    let words = |text: &str| text.split_whitespace().collect::<Vec<_>>().join(" ");
    let is_heading = |line: &&str| {
        ["case  ", "function  ", "build  ", "rank  "].iter().any(|own| line.starts_with(own))
    };
    for heading in sessions.lines().filter(is_heading) {
        assert_mentions(&words(&said), &[&words(heading)]);
    }
}

macro_rules! guides {
    ($($test:ident: $page:literal),*) => {
        const GUIDES: &[&str] = &[$($page),*];
        $(#[test] #[ignore = "needs the tools that .ci/install sets up"] fn $test() { follow($page) })*
    };
}

guides!(
    readme: "README.md",
    ci: "docs/ci.md",
    compare: "docs/compare.md",
    history: "docs/history.md",
    javascript: "docs/javascript.md",
    memory: "docs/memory.md",
    plugins: "docs/plugins.md",
    profile: "docs/profile.md",
    projects: "docs/projects.md",
    snapshot: "docs/snapshot.md",
    runtimes: "docs/runtimes.md",
    tune: "docs/tune.md",
    writing: "docs/writing.md"
);

#[test]
fn every_session_is_run_and_every_other_command_parses() {
    let folder = Folder::new();
    for name in all_pages() {
        let page = page(&name);
        assert_eq!(page.contains("```console"), GUIDES.contains(&name.as_str()), "{name}");
        let fenced = page.split("```").skip(1).step_by(2).collect::<String>().replace("\\\n", "");
        for line in fenced.lines().filter_map(|line| line.strip_prefix("wasmbench ")) {
            let flags = line.split(" #").next().unwrap().split(" -- ").next().unwrap();
            assert_eq!(folder.run(&format!("{flags} --help")).code, 0, "{name}: {line}");
        }
    }
}

#[test]
fn every_link_leads_somewhere() {
    let link = regex::Regex::new(r"\]\(([^):#]*)(?:#([^)]+))?\)").unwrap();
    let anchor = |heading: &str| {
        let kept = heading.trim().replace(' ', "-").to_lowercase();
        kept.replace(|c: char| !c.is_alphanumeric() && c != '-', "")
    };
    for name in all_pages() {
        for found in link.captures_iter(&page(&name)) {
            let own = Path::new(env!("CARGO_MANIFEST_DIR")).join(&name);
            let file = if found[1].is_empty() { own } else { own.with_file_name(&found[1]) };
            assert!(file.exists(), "{name}: {}", &found[0]);
            let Some(wanted) = found.get(2) else { continue };
            let text = std::fs::read_to_string(file).unwrap();
            let mut headings = text.lines().filter(|line| line.starts_with('#'));
            let is_there =
                headings.any(|own| anchor(own.trim_start_matches('#')) == wanted.as_str());
            assert!(is_there, "{name}: {}", &found[0]);
        }
    }
}

#[test]
fn every_kind_of_warning_is_listed_and_no_other() {
    let kebab = |name: &str| {
        let letter =
            |c: char| if c.is_uppercase() { format!("-{}", c.to_lowercase()) } else { c.into() };
        name.chars().map(letter).collect::<String>()[1..].to_owned()
    };
    let found = |pattern: &str, text: &str| -> Vec<String> {
        regex::Regex::new(pattern)
            .unwrap()
            .captures_iter(text)
            .map(|own| own[1].to_owned())
            .collect()
    };
    let variants = found(r"(?m)^    ([A-Z]\w+)[ ,(]", &page("src/analysis/warning/mod.rs"));
    let kinds: BTreeSet<String> = variants.iter().map(|name| kebab(name)).collect();
    let first_column = found(r"(?m)^\| (`[^|]+)\|", &page("docs/warnings.md")).concat();
    assert_eq!(BTreeSet::from_iter(found("`([^`]+)`", &first_column)), kinds);
    let graded = found(r#""([a-z-]+)""#, &page("src/analysis/warning/relevance.rs"));
    assert!(graded.iter().all(|kind| kinds.contains(kind)), "{graded:?}");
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
