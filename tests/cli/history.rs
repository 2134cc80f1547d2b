//! Run sets. Each test of storage runs on SQLite and on PostgreSQL.

use crate::support::*;
use serde_json::{Value, json};
use std::process::Stdio;

/// A folder with the cases `a` and `b`, and a database.
pub struct Lab {
    pub folder: Folder,
    pub db: String,
}

impl Lab {
    pub fn on_sqlite() -> Self {
        let folder = Folder::new();
        folder.case("s/a", spinning(100), "1").case("s/b", returning(2), "2");
        Self { db: folder.path("my db #1?.sqlite").display().to_string(), folder }
    }

    pub fn on_postgres() -> Self {
        let server = std::env::var("WASMBENCH_TEST_POSTGRES").expect("source .ci/postgres first");
        let (lab, name) = (Self::on_sqlite(), format!("test_{}", rand::random::<u64>()));
        lab.folder.shell(&format!("psql -q '{server}/postgres' -c 'CREATE DATABASE {name}'"));
        // The strictest default that a server can have.
        let strict =
            format!("ALTER DATABASE {name} SET default_transaction_isolation = serializable");
        lab.folder.shell(&format!("psql -q '{server}/postgres' -c '{strict}'"));
        Self { db: format!("{server}/{name}"), ..lab }
    }

    pub fn command(&self, arguments: &str) -> std::process::Command {
        let mut command = self.folder.command(arguments);
        command.env("WASMBENCH_DB", &self.db);
        command
    }

    #[track_caller]
    pub fn run(&self, arguments: &str, code: i32) -> String {
        let ran = self.folder.run_command(&mut self.command(arguments));
        assert_eq!(ran.code, code, "{arguments}: {ran:?}");
        assert!(!format!("{ran:?}").contains("test-password"));
        ran.stdout + &ran.stderr
    }

    #[track_caller]
    pub fn json(&self, arguments: &str) -> Value {
        serde_json::from_str(&self.run(&format!("history {arguments} --format json"), 0)).unwrap()
    }

    fn sql(&self, statement: &str) {
        let python = format!(
            "python3 -c 'import sqlite3, sys; \
             sqlite3.connect(sys.argv[1]).executescript(sys.argv[2])' '{}'",
            self.db
        );
        let client = if self.db.starts_with("postgres") {
            format!("psql -q '{}' -c", self.db)
        } else {
            python
        };
        self.folder.shell(&format!("{client} '{statement}'"));
    }

    /// Stores 30 commits. At the 10th the machine slows by a tenth, and at the 20th `a` does a fifth
    /// more work. At the 5th, it crashes.
    pub fn with_made_up_history(self, name_of_b: &str) -> Self {
        self.run("run s --iterations 4 --metric fuel --output model.json", 0);
        let mut record: Value = serde_json::from_str(&self.folder.read("model.json")).unwrap();
        record["cases"][1]["name"] = name_of_b.into();
        for index in 0..30 {
            (record["id"], record["started"]) =
                (format!("record {index}").into(), format!("2026-01-01T00:00:{index:02}Z").into());
            record["commits"] =
                json!([{"hash": format!("c{index:02}"), "branch": "main", "time": 1000 + index}]);
            record["links"] =
                json!({"build": "https://ci.example.com/7", "log": "javascript:alert(1)"});
            for (case, work) in record["cases"]
                .as_array_mut()
                .unwrap()
                .iter_mut()
                .zip([if index < 20 { 1.0 } else { 1.2 }, 1.0])
            {
                let ns = 100.0
                    * work
                    * if index < 10 { 1.0 } else { 1.1 }
                    * (1.0 + f64::from(index * 7 % 5) / 500.0);
                let variant = &mut case["variants"][0];
                (variant["time"]["ns_per_op"], variant["time"]["low"], variant["time"]["high"]) =
                    (ns.into(), (ns - 2.0).into(), (ns + 2.0).into());
                (variant["sha256"], variant["counts"]["fuel_per_op"]) =
                    (work.to_string().into(), (1000.0 * work).into());
                variant["status"] = if index == 5 { "crashed" } else { "ok" }.into();
                case["comparisons"] = json!([{"metric": "time", "subject": {"engine": "wasmtime"}, "baseline": {"engine": "native"}, "ratio": 1.5 * work, "low": 1.45 * work, "high": if index == 12 { 9.0 } else { 1.55 * work }, "threshold": 0.02}]);
            }
            // They are stored out of order.
            self.folder.write(&format!("r{:02}.json", index * 7 % 30), record.to_string());
        }
        self.run(&format!("history add {}", self.folder.shell("echo r??.json")), 0);
        self
    }
}

impl Lab {
    /// Four machines take turns on `main`, where `a` steps by 10% and then by 30% on one of them, and
    /// triples in a second configuration. A failing branch and a detached head come last.
    pub fn with_wide_history(self) -> Self {
        self.run("run s --iterations 4 --output model.json", 0);
        let model: Value = serde_json::from_str(&self.folder.read("model.json")).unwrap();
        let mut runs = Vec::new();
        for commit in 0..30 {
            let on_third = [1.0, 1.1, 1.43][usize::from(commit >= 8) + usize::from(commit >= 9)];
            runs.extend(
                [("m1", 1.0), ("m2", 1.0), ("m3", on_third), ("m4", 1.0)]
                    .map(|(machine, work)| (commit, Some("main"), machine, "default", work)),
            );
            runs.extend((commit % 5 == 0).then_some((
                commit,
                Some("main"),
                "m1",
                "simd",
                if commit < 15 { 1.0 } else { 3.01 },
            )));
        }
        runs.extend([(30, Some("broken"), "m1", "default", 1.0), (31, None, "m1", "default", 1.0)]);
        for (index, (commit, branch, machine, config, work)) in runs.into_iter().enumerate() {
            let mut record = model.clone();
            (record["id"], record["started"]) =
                (format!("r{index}").into(), format!("2026-01-01T00:{commit:02}:00Z").into());
            (record["machine"]["name"], record["config"]) = (machine.into(), config.into());
            record["commits"] =
                json!([{"hash": format!("c{commit:02}"), "branch": branch, "time": 1000 + commit}]);
            record["cases"][0]["variants"][0]["time"]["ns_per_op"] = (100.0 * work).into();
            record["cases"][0]["variants"][0]["status"] =
                if commit == 30 { "crashed" } else { "ok" }.into();
            record["cases"].as_array_mut().unwrap().truncate(if commit == 0 { 2 } else { 1 });
            self.folder.write(&format!("r{index:03}.json"), record.to_string());
        }
        self.run(&format!("history add {}", self.folder.shell("echo r???.json")), 0);
        self
    }
}

macro_rules! on_both {
    ($($(#[$needs:meta])? $test:ident),*) => {
        mod sqlite {
            $(#[test] $(#[$needs])? fn $test() { super::$test(super::Lab::on_sqlite()) })*
        }
        mod postgres {
            $(#[test] #[ignore = "needs PostgreSQL; see .ci/postgres"] fn $test() { super::$test(super::Lab::on_postgres()) })*
        }
    };
}

on_both!(
    a_run_set_keeps_its_labels_and_refuses_others,
    sixteen_writers_lose_nothing,
    a_kill_leaves_whole_run_sets,
    #[ignore = "needs Python"]
    a_newer_database_is_left_alone,
    steps_are_found_with_their_causes,
    a_stray_run_hides_nothing_and_a_retry_counts_once,
    memory_has_its_own_ratio,
    history_moves_whole_and_format_1_stays_readable,
    a_baseline_is_the_nearest_stored_ancestor,
    a_baseline_that_cannot_judge_is_passed_over,
    a_rebase_keeps_its_order_and_experiments_make_no_step
);

fn commit(lab: &Lab, message: &str) {
    lab.folder.shell(&format!(
        "git init -qb main; git add s; git -c user.name=a -c user.email=a@example.com commit -q \
         --allow-empty -m '{message}'"
    ));
}

fn a_run_set_keeps_its_labels_and_refuses_others(lab: Lab) {
    commit(&lab, "first");
    lab.folder.case("s/c", r#"(module (func (export "benchmarkRun") (loop (br 0))))"#, "any");
    let id = lab.run(
        "history create --machine m --product llvm=1 --build-url https://u:secret@ci.example.com/1",
        0,
    );
    let (id, flags) = (id.trim(), "--iterations 4 --timeout 2 --machine m");
    lab.run(&format!("run s {flags} --run-set {id} --output a.json"), 1);
    lab.run(&format!("memory s --case a {flags} --run-set {id}"), 0);
    for (other, what) in
        [("--commit x", "commit"), ("--config x", "configuration"), ("--product llvm=2", "llvm")]
    {
        assert_mentions(
            &lab.run(&format!("check s {flags} --run-set {id} {other}"), 2),
            &[&format!("has the {what} `")],
        );
    }
    assert_mentions(
        &lab.run(&format!("check s --run-set {id} --machine other"), 2),
        &["has the machine `m`"],
    );
    assert_mentions(&lab.run("check s --run-set nonsense", 2), &["no run set `nonsense`"]);
    let before = lab.json("list");
    assert_mentions(&lab.run("history add a.json", 0), &["already in", id]);
    assert_eq!(lab.json("list"), before);

    let [stored] = items(&before) else { panic!("{before}") };
    assert_eq!(stored["commit"], lab.folder.shell("git rev-parse HEAD").trim());
    assert_eq!(stored["commit_time"].to_string(), lab.folder.shell("git log --format=%ct").trim());
    assert_eq!(
        [&stored["branch"], &stored["dirty"], &stored["records"], &stored["failed"]],
        [&json!("main"), &json!(false), &json!(2), &json!(1)]
    );
    assert!(
        stored["products"]["wasmtime"].is_string()
            && stored["products"]["llvm"] == "1"
            && stored["fingerprint"] != ""
    );
    assert_eq!(stored["links"]["build"], "https://ci.example.com/1");
    assert_eq!(lab.json("show c")[0]["points"][0]["status"], "timed-out");
    assert!(
        lab.json("show a")[0]["points"][0]["value"].is_number(),
        "the later record took the time away"
    );
    assert_eq!(
        Record(
            serde_json::from_str(
                lab.run(&format!("compare {id} {id} --metric size --case a --format json"), 0)
                    .as_str()
            )
            .unwrap()
        )
        .verdicts("a"),
        ["same"]
    );
}

/// Writes so many copies of a record, each with an id of its own.
fn copies(lab: &Lab, count: usize) {
    lab.run("check s --output model.json", 0);
    let mut record: Value = serde_json::from_str(&lab.folder.read("model.json")).unwrap();
    for index in 0..count {
        record["id"] = index.to_string().into();
        lab.folder.write(&format!("{index}.json"), record.to_string());
    }
}

fn sixteen_writers_lose_nothing(lab: Lab) {
    copies(&lab, 48);
    let all_at_once = |arguments: &dyn Fn(usize) -> String| {
        let writers: Vec<_> = (0..16)
            .map(|index| lab.command(&arguments(index)).stdout(Stdio::null()).spawn().unwrap())
            .collect();
        writers.into_iter().for_each(|mut writer| assert!(writer.wait().unwrap().success()));
    };
    // The first also race to make the tables, and each record is sent twice.
    all_at_once(&|index| format!("history add {index}.json {}.json", (index + 1) % 16));
    let id = lab.run("history create", 0);
    all_at_once(&|index| {
        format!("history add {}.json {}.json --run-set {id}", 16 + index, 32 + index)
    });
    let mut counts: Vec<f64> =
        items(&lab.json("list")).iter().map(|own| number(&own["records"])).collect();
    counts.sort_by(f64::total_cmp);
    assert_eq!(counts, [vec![1.0; 16], vec![32.0]].concat());
}

fn a_kill_leaves_whole_run_sets(lab: Lab) {
    use std::io::{BufRead, BufReader};
    copies(&lab, 300);
    let mut acknowledged = Vec::new();
    for attempt in 0..6 {
        let files: Vec<String> =
            (50 * attempt..50 * attempt + 50).map(|index| format!("{index}.json")).collect();
        let mut writer = lab
            .command(&format!("history add {}", files.join(" ")))
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let mut lines = BufReader::new(writer.stdout.take().unwrap()).lines().map(Result::unwrap);
        acknowledged.extend(lines.by_ref().take(2));
        std::thread::sleep(std::time::Duration::from_micros(700 * attempt));
        writer.kill().and(writer.wait()).unwrap();
        acknowledged.extend(lines);
    }
    let listed = lab.json("list --last 1000");
    assert!(items(&listed).iter().all(|own| own["cases"] == 2), "{listed}");
    assert_eq!(items(&lab.json("show a --metric size")[0]["points"]).len(), items(&listed).len());
    assert!(
        acknowledged
            .iter()
            .all(|line| listed.to_string().contains(line.rsplit(' ').next().unwrap()))
    );
}

fn a_newer_database_is_left_alone(lab: Lab) {
    lab.run("check s --save", 0);
    lab.sql("INSERT INTO wasmbench_versions VALUES (99)");
    let bytes = || std::fs::read(&lab.db).ok();
    let before = bytes();
    for arguments in ["history list", "check s --save", "history create"] {
        assert_mentions(&lab.run(arguments, 2), &["version 99", "newer wasmbench"]);
    }
    assert_eq!(bytes(), before);
    lab.sql("DELETE FROM wasmbench_versions WHERE version = 99");
    assert_eq!(items(&lab.json("list")).len(), 1);
}

fn steps_are_found_with_their_causes(lab: Lab) {
    let lab = lab.with_made_up_history("b'); DROP TABLE x; --\0");
    let changes = lab.json("changes");
    let summary = |own: &Value| {
        json!([
            own["after"],
            own["by"],
            (number(&own["ratio"]) * 100.0).round(),
            own["cause"],
            own["changed"]
        ])
    };
    let of_a: Vec<Value> = items(&changes[0]["changes"]).iter().map(summary).collect();
    assert_eq!(
        of_a,
        [json!([9, 10, 110.0, "machine", []]), json!([19, 20, 120.0, "code", ["module"]])]
    );
    assert_eq!(items(&changes[1]["changes"]).len(), 1);
    assert_mentions(
        &lab.run("history show a", 0),
        &["c19..c20", "the code", "▁▁", "█", "over 29 run sets"],
    );
    let of_ratio = lab.json("changes --metric time-ratio");
    let [step] = items(&of_ratio[0]["changes"]) else { panic!("{of_ratio}") };
    assert_eq!(summary(step), json!([19, 20, 120.0, "code", ["module"]]));
    assert_eq!(of_ratio[0]["points"][0]["interval"], json!([1.45, 1.55]));
    assert_eq!(items(&lab.json("show a --last 7")[0]["points"]).len(), 7);
    assert_mentions(&lab.run("history show aa", 2), &["did you mean `a`"]);
    assert_mentions(&lab.run("history changes --branch other", 2), &["no run set matches"]);
}

fn a_stray_run_hides_nothing_and_a_retry_counts_once(lab: Lab) {
    let lab = lab.with_made_up_history("b");
    let run = "run s --iterations 4 --branch main --commit c30";
    lab.run(&format!("{run} --machine laptop --save"), 0);
    let id = lab.run("history create --branch main --commit c30 --config other", 0);
    for (result, code) in [("3", 1), ("2", 0)] {
        lab.folder.write("s/b.result", result);
        lab.run(&format!("{run} --config other --run-set {id}"), code);
    }
    let listed = lab.json("list");
    assert_eq!([&listed[0]["records"], &listed[0]["cases"], &listed[0]["failed"]], [2, 2, 0]);
    let lengths: Vec<usize> =
        items(&lab.json("show a")).iter().map(|own| items(&own["points"]).len()).collect();
    assert_eq!(lengths, [30, 1]);
    let other = listed[1]["id"].as_str().unwrap();
    assert_mentions(
        &lab.run(&format!("compare {other} {id} --metric size"), 0),
        &["the configuration `default` and the head `other`"],
    );
}

fn memory_has_its_own_ratio(lab: Lab) {
    lab.folder.native("s/native/a.so", "int benchmarkRun(void) { return 1; }");
    lab.run("run s --case a --iterations 4 --output a.json", 0);
    let mut record: Value = serde_json::from_str(&lab.folder.read("a.json")).unwrap();
    for (index, bytes) in [1 << 20, 3 << 20].into_iter().enumerate() {
        record["cases"][0]["variants"][index]["memory"]["resident_bytes"] = json!(bytes);
    }
    lab.folder.write("a.json", record.to_string());
    lab.run("history add a.json", 0);
    assert_eq!(lab.json("show a --metric memory")[1]["points"][0]["ratio_to_twin"], 3.0);
    assert_eq!(lab.json("show a --metric memory-ratio")[0]["points"][0]["value"], 3.0);
}

fn history_moves_whole_and_format_1_stays_readable(lab: Lab) {
    lab.folder
        .write("v1.db", fixture("history-v1.db"))
        .write("v1.jsonl", fixture("history-v1.jsonl"));
    lab.run("history export --db v1.db old.jsonl", 0);
    for file in ["v1.jsonl", "old.jsonl"] {
        assert_mentions(&lab.run(&format!("history import {file}"), 0), &["imported 2 run sets"]);
    }
    lab.run("history export again.jsonl", 0);
    assert_eq!(lab.folder.read("again.jsonl"), lab.folder.read("old.jsonl"));
    for question in ["list", "show fib"] {
        assert_eq!(lab.json(question), lab.json(&format!("{question} --db v1.db")));
    }
    assert_mentions(&lab.run("history import s/a.wat", 2), &["s/a.wat", "history export"]);
}

fn a_baseline_is_the_nearest_stored_ancestor(lab: Lab) {
    let gate = "compare --baseline main s --metric fuel --iterations 4";
    commit(&lab, "far");
    lab.run("run s --iterations 4 --metric fuel --save --machine other", 0);
    assert_mentions(&lab.run(gate, 2), &["no run set is stored", "--save"]);
    for (turns, is_saved) in [(5000, true), (200, true), (300, false), (400, false)] {
        lab.folder.write("s/a.wat", spinning(turns));
        commit(&lab, &turns.to_string());
        lab.run(
            &format!("run s --iterations 4 --metric fuel {}", if is_saved { "--save" } else { "" }),
            0,
        );
    }
    // Neither uncommitted changes nor what came after the merge-base may count.
    lab.folder.write("s/a.wat", spinning(900));
    lab.run("run s --iterations 4 --metric fuel --save", 0);
    lab.folder.shell("git branch feature");
    commit(&lab, "later");
    lab.run("run s --iterations 4 --metric fuel --save", 0);
    lab.folder.shell("git checkout -q feature");
    let nearest = lab.folder.shell("git rev-parse --short=12 HEAD~2");
    assert_mentions(
        &lab.run(gate, 3),
        &[nearest.trim(), "2 commits before the merge-base", "1 worse, 0 better, 1 same"],
    );
    assert_mentions(&lab.run(&format!("{gate} --shard 2/2"), 0), &["0 worse, 0 better, 1 same"]);

    lab.folder.shell("git clone -q --depth 1 \"file://$PWD\" -b feature shallow");
    let ran = lab.folder.run_command(
        lab.command(&gate.replace("main", "HEAD")).current_dir(lab.folder.path("shallow")),
    );
    assert_mentions(&ran.stderr, &["shallow", "git fetch --unshallow"]);
}

fn a_baseline_that_cannot_judge_is_passed_over(lab: Lab) {
    let fuel = "s --metric fuel --iterations 4";
    lab.folder.shell("rm s/*.result");
    commit(&lab, "whole");
    lab.run(&format!("run {fuel} --save"), 0);
    lab.run("check s --save", 1);
    commit(&lab, "one shard of two");
    lab.run(&format!("run {fuel} --shard 2/2 --save"), 0);
    commit(&lab, "filtered");
    lab.run(&format!("run {fuel} --case b --save"), 0);
    commit(&lab, "only checked");
    lab.run("check s --save", 1);
    lab.folder.write("s/a.wat", spinning(900));
    assert_mentions(
        &lab.run(&format!("compare --baseline main {fuel}"), 3),
        &[
            "it has no fuel",
            "lacks a shard",
            "filtered, and lacks a",
            "3 commits before",
            "1 worse, 0 better, 1 same",
        ],
    );
}

fn a_rebase_keeps_its_order_and_experiments_make_no_step(lab: Lab) {
    let save = "run s --case a --metric fuel --iterations 4";
    for index in 0..6 {
        lab.folder.write("s/a.wat", spinning(if index < 3 { 100 } else { 1000 })).shell(
            "git init -qb main; git add s; GIT_COMMITTER_DATE=2026-01-01T00:00Z git -c \
             user.name=a -c user.email=a@example.com commit -q --allow-empty -m same-date",
        );
    }
    for back in 0..6 {
        lab.folder.shell(&format!("git checkout -q main~{back}"));
        let id = lab.run("history create --branch main", 0);
        for command in [save, "check s"] {
            lab.run(&format!("{command} --run-set {id}"), 0);
        }
    }
    assert_eq!(items(&lab.json("show a --metric fuel --last 4")[0]["points"]).len(), 4);
    lab.folder.shell("git checkout -q main");
    lab.folder.write("s/a.wat", spinning(2000));
    (0..3).for_each(|_| drop(lab.run(&format!("{save} --save"), 0)));
    let changes = lab.json("changes --metric fuel");
    let [step] = items(&changes[0]["changes"]) else { panic!("{changes}") };
    assert!(number(&step["ratio"]) > 5.0 && step["at"] == 3, "{step}");
}

#[test]
fn the_default_database_needs_no_set_up_and_stays_out_of_git() {
    let lab = Lab::on_sqlite();
    commit(&lab, "first");
    lab.folder.assert_refused("history list", &["there is none yet", "--save"]);
    assert_mentions(&lab.folder.run("check s --save").stderr, &["saved in the run set"]);
    assert_mentions(
        &lab.folder
            .run_command(lab.folder.command("history list").current_dir(lab.folder.path("s")))
            .stdout,
        &["main"],
    );
    assert_eq!(lab.folder.shell("git status --short"), "");
}

#[test]
fn a_password_is_never_shown() {
    let folder = Lab::on_sqlite().folder;
    let closed = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    for address in [
        format!("postgres://u:hunter2@{closed}/d"),
        format!("postgres://{closed}/d?password=hunter2"),
        format!("postgres://u:hunter2/x@{closed}/d"),
        format!("mysql://u:hunter2@{closed}/d"),
        "host=x password=hunter2".into(),
        format!("postgres:/u:hunter2@{closed}/d"),
        format!("u:hunter2@{closed}/d"),
    ] {
        let ran = folder.run(&format!("check s --save --db '{address}'"));
        assert!(
            ran.code == 2 && ran.stdout.is_empty() && !ran.stderr.contains("hunter2"),
            "{ran:?}"
        );
    }
}

#[test]
#[ignore = "needs GNU parallel and PostgreSQL; see .ci/postgres"]
fn four_shards_write_one_run_set() {
    let lab = Lab::on_postgres();
    for index in 0..10 {
        lab.folder.case(&format!("s/more{index}"), spinning(1000), "1");
    }
    lab.run("check s --output before.json", 0);
    let db = &lab.db;
    lab.folder.shell(&format!(
        "export WASMBENCH_DB='{db}'; id=$('{PROGRAM}' history create)
         parallel --will-cite -j4 '{PROGRAM}' run s {BRIEF} --shard {{}}/4 --durations before.json \
         --run-set $id ::: 1 2 3 4"
    ));
    let listed = lab.json("list");
    assert_eq!(
        (items(&listed).len(), &listed[0]["records"], &listed[0]["cases"]),
        (1, &json!(4), &json!(12))
    );
}
