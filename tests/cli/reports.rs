//! Every format, from every command's record, and `report`.

use crate::support::*;
use serde_json::{Value, json};

const FORMATS: [&str; 14] = [
    "table",
    "json",
    "markdown",
    "html",
    "csv",
    "junit",
    "graal",
    "mx",
    "jmh",
    "golem",
    "gobench",
    "bencher",
    "github-action-benchmark",
    "speedscope",
];
const HOSTILE: &str = "=1+1;=2 <img src=x onerror=alert(1)> | `a` \"b\" [c](d) @e &amp; \
                       \u{1b}[2J\u{ffff}\n::error::f ##[g]";

/// A folder with `run.json`, where `hostile` names one case and is what another prints.
fn measured(hostile: &str) -> Folder {
    let folder = Folder::new();
    let escaped: String = hostile.bytes().map(|byte| format!("\\{byte:02x}")).collect();
    let print = format!(
        r#"(func (export "_start") (call $print (i32.const 2) (i32.const 1024) (i32.const {})) unreachable)"#,
        hostile.len()
    );
    folder
        .case("s/sum", spinning(1000), "1")
        .native(
            "s/native/sum.so",
            "int benchmarkRun(void) { for (volatile int i = 0; i < 1000; i++); return 1; }",
        )
        .case(&format!("s/{hostile}"), spinning(10), "1")
        .case("s/wrong", returning(1), "2")
        .write("s/traps.wat", wasi_module("", &escaped, &print));
    assert_eq!(folder.run("run s --iterations 400 --output run.json").code, 1);
    folder
}

fn rendered(folder: &Folder, record: &str, format: &str) -> String {
    let ran = folder.run(&format!("report {record} --format {format}"));
    assert_eq!(ran.code, 0, "{format} of {record}: {}", ran.stderr);
    ran.stdout
}

fn parsed(text: &str) -> Value {
    serde_json::from_str(text).unwrap()
}

#[test]
fn every_command_gives_every_format_and_text_stays_text() {
    let folder = measured(HOSTILE);
    let outputs: String =
        FORMATS.iter().map(|format| format!(" --output {format}=out.{format}")).collect();
    for command in [
        "run s",
        "check s",
        "memory s",
        "phases s",
        "profile s --case sum",
        "list s",
        "compare s s --metric time,size,compile",
    ] {
        assert!(
            folder.run(&format!("{command} --iterations 4 --warmup-iterations 1{outputs}")).code
                < 2
        );
        for format in FORMATS {
            let text = folder.read(&format!("out.{format}"));
            assert!(!text.contains(|c: char| c.is_control() && c != '\n'), "{format} of {command}");
            assert!(text.lines().all(|line| !line.starts_with("::error")), "{format} of {command}");
            assert!(!text.contains("<img") || !["html", "junit"].contains(&format));
            assert_eq!(text, rendered(&folder, "out.json", format), "{format} of {command}");
        }
    }
    for format in FORMATS {
        rendered(folder.write("v1.json", fixture("record-v1.json")), "v1.json", format);
    }
}

#[test]
fn other_tools_formats_hold_the_records_figures() {
    let folder = measured("plain");
    let record = Record(parsed(&folder.read("run.json")));
    let time = &record.variant("sum", "wasmtime")["time"];
    let rounds = items(&time["rounds"]).len();
    let of = |format| rendered(&folder, "run.json", format);

    let latency = json!({"value": time["ns_per_op"], "lower_value": time["low"], "upper_value": time["high"]});
    assert_eq!(parsed(&of("bencher"))["sum"]["latency"], latency);
    let action = parsed(&of("github-action-benchmark"));
    assert!(
        items(&action)
            .iter()
            .any(|entry| entry["name"] == "sum" && entry["value"] == time["ns_per_op"])
    );
    let jmh = parsed(&of("jmh"));
    let sum = items(&jmh)
        .iter()
        .find(|own| own["benchmark"] == "wasmbench.sum" && own["params"]["engine"] == "wasmtime")
        .unwrap();
    assert_eq!(
        (&sum["forks"], &sum["primaryMetric"]["score"]),
        (&rounds.into(), &time["ops_per_second"])
    );
    let mx = parsed(&of("mx"));
    let is_round = |own: &&Value| {
        own["benchmark"] == "sum" && own["vm"] == "wasmtime" && own["metric.name"] == "throughput"
    };
    assert_eq!(items(&mx["queries"]).iter().filter(is_round).count(), rounds);
    assert_mentions(
        &of("golem"),
        &[&format!("\nsumP90(RunTimeRaw): {:.6} us.\n", number(&time["p90_ns"]) / 1e3)],
    );
    let iteration =
        regex::Regex::new(r"(?m)^Iteration \d+, result = 1, sec = \d+\.\d+, ops / sec = \d+\.\d+$")
            .unwrap();
    assert_eq!(iteration.find_iter(of("graal").split("# sum\n").nth(1).unwrap()).count(), rounds);
    assert!(
        ["wrong", "traps"].iter().all(|failed| !(of("gobench") + &of("mx") + &of("jmh"))
            .to_lowercase()
            .contains(failed))
    );

    let memory =
        folder.run("memory s --case sum --engine wasmtime --iterations 6 --format graal").stdout;
    assert_mentions(
        &memory,
        &[
            "sum: warmup iteration[0]: 0.",
            "sum: iteration[10]: 0.",
            "sum: median: ",
            "sum: average: ",
        ],
    );
}

#[test]
#[ignore = "needs junitparser, Gnumeric's ssconvert, cmark-gfm and Go's benchcmp"]
fn real_readers_accept_the_reports() {
    let folder = measured(HOSTILE);
    folder
        .run("report run.json --output a.xml --output a.csv --output a.md --output gobench=a.txt");
    let script = "import junitparser as j\nfor c in next(iter(j.JUnitXml.fromfile('a.xml'))): \
                  print(c.name[:6], c.classname, *[type(r).__name__ for r in c.result])";
    assert_eq!(
        folder.write("read.py", script).shell("python3 read.py"),
        "=1+1;= wasmtime\nsum native\nsum wasmtime\ntraps wasmtime Error\nwrong wasmtime Failure\n"
    );
    let sheet = folder.shell("ssconvert -T Gnumeric_XmlIO:sax:0 a.csv fd://1");
    // A formula's cell has no ValueType.
    let cells: Vec<&str> = sheet.lines().filter(|line| line.contains("<gnm:Cell ")).collect();
    assert!(cells.len() > 50 && cells.iter().all(|cell| cell.contains("ValueType")), "{sheet}");
    assert_mentions(&sheet, &["=1+1;"]);
    let page = folder.shell("cmark-gfm --unsafe -e table -e autolink a.md");
    assert!(!page.contains("<img") && !page.contains("<a "), "{page}");
    assert_mentions(&page, &["<code>=1+1;=2 &lt;img src=x onerror=alert(1)&gt; | `a`"]);
    assert_mentions(
        &folder.shell("benchcmp a.txt a.txt 2>&1"),
        &["BenchmarkSum/engine=native", "ns/op", "+0.00%"],
    );
}

#[test]
#[ignore = "needs Chromium, and Node.js with playwright-core"]
fn the_page_works_in_a_browser_with_a_thousand_cases() {
    let folder = measured(HOSTILE);
    let mut record = parsed(&folder.read("run.json"));
    record["cases"][1]["comparisons"][0]["verdict"] = "same".into();
    let model = Record(record.clone()).case("sum").clone();
    record["cases"].as_array_mut().unwrap().extend((0..996).map(|index| {
        let mut case = model.clone();
        case["name"] = format!("copy/{index:03}").into();
        case["comparisons"][0]["ratio"] = if index == 500 { 1e4 } else { 1.5 }.into();
        case["comparisons"][0]["verdict"] = if index == 500 { "worse" } else { "same" }.into();
        if index == 7 {
            case["variants"][1]["memory"]["leak"] = json!({"ops": 99, "bytes_per_op": 112});
        }
        case
    }));
    folder.write("many.json", record.to_string()).run("report many.json --output many.html");
    let said = folder.shell(concat!(
        "node '",
        env!("CARGO_MANIFEST_DIR"),
        "/tests/browser/report.cjs' many.html"
    ));
    assert_mentions(&said, &["all checks passed"]);
    assert!(rendered(&folder, "many.json", "markdown").len() < 65_536);
}

#[test]
#[ignore = "needs Chromium, and Node.js with playwright-core"]
fn no_text_is_covered_or_cut_off_on_a_laptop_or_a_phone() {
    let folder = Folder::new();
    let long = "alloc::collections::btree::map::BTreeMap<Key,Value,Allocator>::insert_and_balance";
    folder.case(
        "s/a_case_with_a_rather_long_name",
        spinning(9000).replace("$spin", &format!("$\"{long}\"")),
        "1",
    );
    folder.native(
        "s/native/a_case_with_a_rather_long_name.so",
        "int benchmarkRun(void) { for (volatile int i = 0; i < 9000; i++); return 1; }",
    );
    let commands = [
        "run s",
        "compare s s --always-measure --metric time,size",
        "memory s --instances 2",
        "phases s",
        "profile s",
        "list s",
    ];
    for (index, command) in commands.iter().enumerate() {
        folder.run(&format!("{command} --seconds 0.1 --output {index}.html"));
    }
    assert_mentions(&folder.read("4.html"), &["alloc::collections", "insert_and_balance"]);
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/browser/layout.cjs");
    assert_mentions(&folder.shell(&format!("node '{script}' ?.html")), &["all checks passed"]);
}

#[test]
fn shards_merge_and_what_does_not_fit_is_refused() {
    let folder = Folder::new();
    for name in ["a", "b", "c"] {
        folder.case(name, returning(1), if name == "c" { "2" } else { "1" });
    }
    for (file, flags) in [
        ("1", "1/3"),
        ("2", "2/3"),
        ("3", "3/3"),
        ("again", "1/3"),
        ("half", "1/2"),
        ("other", "2/3 --commit x"),
    ] {
        folder.run(&format!("run . --iterations 4 --shard {flags} --output {file}.json"));
    }
    let whole = folder.record("report 3.json 1.json 2.json 1.json", 0);
    assert_eq!(whole.names(), ["a", "b", "c"]);
    assert!(whole.0.get("shard").is_none() && whole.0.get("incomplete").is_none());
    assert_eq!(folder.run("report 1.json 2.json 3.json --strict").code, 1);
    let part = folder.run("report 1.json 3.json --format markdown");
    assert_mentions(&part.stderr, &["shards are missing: 2/3"]);
    assert_mentions(&part.stdout, &["more are missing", "2/3"]);
    folder.assert_refused("report 1.json 2.json --strict", &["3/3", "--strict"]);
    folder.assert_refused("report 1.json again.json", &["again.json", "both have a on wasmtime"]);
    folder.assert_refused("report 1.json half.json", &["numbers of shards"]);
    folder.assert_refused("report 1.json other.json", &["different commits"]);
    folder.assert_refused("report a.wat", &["a.wat is not a record"]);
    folder.assert_refused("run . --output csv=x.json --output ./x.json", &["two formats"]);
}

#[test]
fn github_actions_gets_a_summary_and_only_our_commands() {
    let folder = measured(HOSTILE);
    folder.case("s/::warning::a", returning(1), "1").write("summary.md", "earlier\n");
    let in_actions = |arguments| {
        folder.run_command(
            folder
                .command(arguments)
                .env("GITHUB_ACTIONS", "true")
                .env("GITHUB_STEP_SUMMARY", "summary.md"),
        )
    };
    let ran = in_actions("check s");
    let log = ran.stdout + &ran.stderr;
    let commands: Vec<&str> = log
        .lines()
        .filter(|line| line.trim_start().starts_with("::") || line.contains("##["))
        .collect();
    assert!(commands.iter().all(|line| line.starts_with("::error title=")), "{commands:?}");
    assert_mentions(
        &commands.join("\n"),
        &["title=wrong on wasmtime%3A wrong::expected 2, got int 1 (call 1)%0A"],
    );
    assert_mentions(
        &folder.read("summary.md"),
        &["earlier\n", "### wasmbench check", "| wrong | wasmtime | **wrong** |"],
    );
    assert!(Record(parsed(&in_actions("check s --format json").stdout)).names().contains(&HOSTILE));
}

#[test]
fn a_command_in_capitals_or_from_a_later_release_keeps_its_columns() {
    let folder = Folder::new();
    let record = folder.case("a", returning(1), "1").record(&format!("run a.wat {BRIEF}"), 0).0;
    for command in ["RUN", "later"] {
        let mut record = record.clone();
        record["tool"]["command"] = command.into();
        folder.write("a.json", record.to_string());
        assert_mentions(&folder.run("report a.json").stdout, &["time/op"]);
        assert_eq!(folder.record("report a.json", 0).0["tool"]["command"], command.to_lowercase());
    }
}

/// The words of a report, without what only lays them out.
fn words(report: &str) -> std::collections::BTreeSet<String> {
    let is_in_word = |c: char| c.is_alphanumeric() || ".%×±+-".contains(c);
    report.split(|c| !is_in_word(c)).map(|word| word.trim_matches('.').to_owned()).collect()
}

#[test]
fn the_page_and_the_markdown_say_all_that_the_terminal_says() {
    let folder = measured("plain");
    folder.case("head/sum", spinning(4000), "1").case("head/plain", spinning(10), "1").case(
        "head/new",
        returning(1),
        "1",
    );
    let markup = regex::Regex::new("(?s)<style>.*?</style>|<script>.*?</script>|<[^>]*>").unwrap();
    for command in [
        "run s --metric fuel",
        "run s --case sum --engine native,wasmtime,winch",
        "check s",
        "list s",
        "memory s --instances 2",
        "phases s --case sum",
        "profile s --case sum --why",
        "compare s head --metric time,fuel,size,memory",
        "compare s s",
        "tune s --case sum --only-variants --variant other=path:head",
    ] {
        folder.run(&format!("{command} {BRIEF} --output r.json"));
        let terminal = folder.run("report r.json");
        let warnings = terminal
            .stderr
            .lines()
            .filter(|line| !line.starts_with("note:"))
            .collect::<Vec<_>>()
            .join(" ");
        let said = words(&(terminal.stdout.clone() + &warnings.replace("warning:", "")));
        assert!(said.len() > 10, "{command}");
        for format in ["html", "markdown"] {
            let report = rendered(&folder, "r.json", format);
            let shown = words(&if format == "html" {
                markup.replace_all(&report, " ").into()
            } else {
                report
            });
            let missing: Vec<_> = said.difference(&shown).filter(|word| *word != "case").collect();
            assert!(missing.is_empty(), "{format} of `{command}` lacks {missing:?}");
        }
        assert_eq!(terminal.stdout.contains("fuel/op"), command == "run s --metric fuel");
    }
}

#[test]
#[ignore = "needs Chromium, and Node.js with playwright-core"]
fn a_flame_graph_keeps_every_frame_and_can_be_zoomed_and_searched() {
    let module = |turns: u32| {
        let spins = SPIN.replace("$spin", "$steady") + &SPIN.replace("$spin", "$planted");
        format!(
            r#"(module {spins}
                 (func $deep (param $left i32)
                   (if (local.get $left) (then (call $deep (i32.sub (local.get $left) (i32.const 1))))
                     (else (call $planted (i32.const {turns})))))
                 (func (export "benchmarkRun") (call $steady (i32.const 1000000)) (call $deep (i32.const 99))))"#
        )
    };
    let folder = Folder::new();
    folder
        .write("a.wat", module(1000))
        .write("b.wat", module(3_000_000))
        .run("profile a.wat b.wat --seconds 0.3 --output a.html");
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/browser/flame.cjs");
    assert_mentions(&folder.shell(&format!("node '{script}' a.html")), &["all checks passed"]);
}
