//! What history costs as it grows. With WASMBENCH_TEST_POSTGRES set, on both databases.

use crate::lab::{Lab, PROGRAM, copies, median, succeed};
use crate::tools::{median_ms, seconds};
use anyhow::Result;
use serde_json::json;
use std::io::Write;
use std::process::{Command, Stdio};

const CASES: usize = 200;

pub fn history(lab: &Lab) -> Result<()> {
    lab.write("s/c0.wat", r#"(module (func (export "benchmarkRun") (result i32) i32.const 1))"#)?;
    let git = "git init -qb main && git -c user.name=a -c user.email=a@example.com commit -q \
               --allow-empty -m a";
    succeed(Command::new("sh").args(["-c", git]).current_dir(lab.path("")))?;
    let mut whole = lab.wasmbench("run s")?.record;
    // The older run sets get no raw batches, which only make them slower to fill in.
    let mut lean = whole.clone();
    (
        lean["cases"][0]["variants"][0]["time"]["rounds"],
        lean["cases"][0]["variants"][0]["time"]["warmup_curve"],
    ) = (json!([]), json!([]));
    (lean["cases"], whole["cases"]) =
        (copies(&lean["cases"][0], CASES), copies(&whole["cases"][0], CASES));
    let (head, lean) =
        (whole["commits"][0]["hash"].as_str().unwrap_or_default().to_owned(), lean.to_string());

    let server = std::env::var("WASMBENCH_TEST_POSTGRES")
        .ok()
        .map(|server| ("PostgreSQL", format!("{server}/postgres")));
    for (name, db) in [("SQLite", "history.db".to_owned())].into_iter().chain(server) {
        let mut stored = 0;
        for count in [lab.trials(1_000), lab.trials(10_000)] {
            let mut command = Command::new(PROGRAM);
            command
                .args(["history", "import", "/dev/stdin", "--db", &db])
                .current_dir(lab.path(""));
            let mut importer = command.stdin(Stdio::piped()).stdout(Stdio::null()).spawn()?;
            let mut lines = importer.stdin.take().ok_or(std::fmt::Error)?;
            writeln!(lines, r#"{{"wasmbench_history": 1}}"#)?;
            for index in std::mem::replace(&mut stored, count)..count {
                let (id, machine) = (format!("{index:016x}"), &whole["machine"]["name"]);
                let run_set = json!({"id": id, "commit": id, "branch": "main", "machine": machine, "config": "default", "commit_time": index, "created_ms": index});
                let record =
                    lean.replace(&head, &id).replace(whole["id"].as_str().unwrap_or_default(), &id);
                writeln!(lines, r#"{{"run_set": {run_set}, "records": [{record}]}}"#)?;
            }
            drop(lines);
            anyhow::ensure!(importer.wait()?.success(), "the import failed");
            let save = |index: usize| {
                let mut record = whole.clone();
                record["id"] = format!("{count} {index}").into();
                // Just one is of the checked-out commit, and it is the baseline at both sizes.
                if index > 0 || count > lab.trials(1_000) {
                    record["commits"][0]["hash"] = record["id"].clone();
                }
                lab.write("new.json", record.to_string())?;
                seconds(lab, &format!("history add new.json --db {db}"))
            };
            let saving = 1e3 * median((0..5).map(save).collect::<Result<Vec<_>>>()?);
            let baseline = median_ms(
                lab,
                &format!("compare --baseline main s --metric size --iterations 1 --db {db}"),
            )? - median_ms(lab, "run s --iterations 1")?;
            let timeline = median_ms(lab, &format!("history show c7 --db {db}"))?;
            println!(
                "{name}, {count} run sets: timeline {timeline:.0} ms, baseline {baseline:.0} ms, \
                 saving {saving:.0} ms"
            );
        }
    }
    Ok(())
}
