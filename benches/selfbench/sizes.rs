//! What each thing that has a limit costs at a usual size, and at ten times that.

use crate::lab::{Lab, PROGRAM, copies, median, succeed};
use anyhow::{Context, Result};
use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};
use std::time::Instant;

const MIB: usize = 1 << 20;
const TOKEN: (&str, &str) = ("WASMBENCH_TOKEN", "selfbench");

/// Writes its input into the named folder, and returns the arguments to run there.
type Job = fn(&Lab, &str, usize) -> Result<String>;

const JOBS: [(&str, usize, Job); 12] = [
    ("functions in a module", 3_000, functions),
    ("cases in a module, with 100 functions each", 10, cases),
    ("MiB of data in a module", 10, data),
    ("MiB of output, and of its expectation", 10, output),
    ("MiB in a bundle", 20, |lab, folder, mib| bundle(lab, folder, mib, MIB)),
    ("entries in a bundle", 2_000, |lab, folder, count| bundle(lab, folder, count, 10)),
    ("entries in a granted folder", 2_000, granted),
    ("MiB of guest memory", 200, memory),
    ("thousand table elements", 1_000, table),
    ("modules given as paths", 300, paths),
    ("cases in a record, as HTML", 200, |lab, folder, cases| {
        record(lab, folder, cases).map(|()| "report a.json --output a.html".into())
    }),
    ("cases in two records, compared", 200, |lab, folder, cases| {
        record(lab, folder, cases).map(|()| "compare a.json a.json".into())
    }),
];

pub fn tenfold(lab: &Lab) -> Result<()> {
    for (index, (what, usual, job)) in JOBS.into_iter().enumerate() {
        report(what, usual, |size| {
            let folder = format!("{index}-{size}");
            let arguments = job(lab, &folder, size)?;
            let runs =
                (0..3).map(|_| measure(lab, &folder, &arguments)).collect::<Result<Vec<_>>>()?;
            std::fs::remove_dir_all(lab.path(&folder))?;
            Ok((median(runs.iter().map(|run| run.0)), median(runs.iter().map(|run| run.1))))
        })?;
    }
    report("cases in a request to serve", 200, |cases| request(lab, cases))
}

fn report(what: &str, usual: usize, measure: impl Fn(usize) -> Result<(f64, f64)>) -> Result<()> {
    let (one, ten) = (measure(usual)?, measure(10 * usual)?);
    println!(
        "{usual} {what}: {:.2} s and {:.0} MiB; ten times that: {:.1}× the time and {:.1}× the \
         memory",
        one.0,
        one.1,
        ten.0 / one.0,
        ten.1 / one.1
    );
    Ok(())
}

/// The seconds, and the peak MiB of the largest process.
fn measure(lab: &Lab, folder: &str, arguments: &str) -> Result<(f64, f64)> {
    let (peak, started) = (lab.path("peak.txt"), Instant::now());
    let mut command = Command::new("time");
    command.args(["--format", "%M", "--output"]).arg(&peak).arg(PROGRAM).args(arguments.split(' '));
    succeed(command.envs([TOKEN]).current_dir(lab.path(folder)))?;
    Ok((
        started.elapsed().as_secs_f64(),
        std::fs::read_to_string(peak)?.trim().parse::<f64>()? / 1024.0,
    ))
}

fn case(lab: &Lab, stem: &str, fields: &str) -> Result<String> {
    lab.write(&format!("{stem}.wasm"), wat::parse_str(format!("(module {fields})"))?)?;
    lab.write(&format!("{stem}.result"), "any")?;
    Ok("check .".into())
}

fn running(body: &str) -> String {
    format!(r#"(func (export "benchmarkRun") (local $n i32) {body})"#)
}

fn filler(functions: usize) -> String {
    let step = "(local.set 0 (i32.mul (i32.load (local.get 0)) (i32.const 31)))".repeat(30);
    format!("(memory 1) {}", format!("(func (param i32) {step})").repeat(functions))
}

fn functions(lab: &Lab, folder: &str, count: usize) -> Result<String> {
    case(lab, &format!("{folder}/a"), &(filler(count) + &running("")))
}

fn cases(lab: &Lab, folder: &str, count: usize) -> Result<String> {
    let exports: String =
        (0..count).map(|index| format!(r#"(func (export "bench_{index}"))"#)).collect();
    case(lab, &format!("{folder}/a"), &(filler(100 * count) + &exports))
}

fn data(lab: &Lab, folder: &str, mib: usize) -> Result<String> {
    let data = format!(r#"(memory {}) (data (i32.const 0) "{}")"#, 16 * mib, "x".repeat(mib * MIB));
    case(lab, &format!("{folder}/a"), &(data + &running("")))
}

fn output(lab: &Lab, folder: &str, mib: usize) -> Result<String> {
    let line = "x".repeat(63);
    let fields = format!(
        r#"(import "wasi_snapshot_preview1" "fd_write" (func $write (param i32 i32 i32 i32) (result i32)))
           (memory 1) (data (i32.const 0) "\10\00\00\00\40") (data (i32.const 16) "{line}\n")"#
    );
    let print = format!(
        "(loop (drop (call $write (i32.const 1) (i32.const 0) (i32.const 1) (i32.const 8)))
           (br_if 0 (i32.lt_u (local.tee $n (i32.add (local.get $n) (i32.const 64))) (i32.const \
         {}))))",
        mib * MIB
    );
    lab.write(&format!("{folder}/a.stdout.expected"), format!("{line}\n").repeat(mib * MIB / 64))?;
    case(lab, &format!("{folder}/a"), &(fields + &running(&print)))
}

/// A module that can open files, and so needs all of those beside it.
fn reader(lab: &Lab, folder: &str, files: usize, bytes_each: usize) -> Result<()> {
    for index in 0..files {
        lab.write(&format!("{folder}/s/{index}.bin"), vec![index as u8; bytes_each])?;
    }
    let import = r#"(import "wasi_snapshot_preview1" "path_unlink_file" (func (param i32 i32 i32) (result i32)))"#;
    case(lab, &format!("{folder}/s/a"), &format!(r#"{import} (memory 1) (func (export "_start"))"#))
        .map(drop)
}

fn bundle(lab: &Lab, folder: &str, files: usize, bytes_each: usize) -> Result<String> {
    reader(lab, folder, files, bytes_each)?;
    measure(lab, folder, "bundle s -o s.zip").map(|_| "check s.zip".into())
}

fn granted(lab: &Lab, folder: &str, files: usize) -> Result<String> {
    reader(lab, folder, files, 10).map(|()| "check s --dir s::.".into())
}

fn memory(lab: &Lab, folder: &str, mib: usize) -> Result<String> {
    let fill = format!("(memory.fill (i32.const 0) (i32.const 1) (i32.const {}))", mib * MIB);
    case(lab, &format!("{folder}/a"), &format!("(memory {}) {}", 16 * mib, running(&fill)))?;
    Ok("memory . --iterations 2 --warmup-iterations 1".into())
}

fn table(lab: &Lab, folder: &str, thousands: usize) -> Result<String> {
    let fill = "(table.fill (i32.const 0) (ref.func 0) (table.size))";
    case(
        lab,
        &format!("{folder}/a"),
        &format!("(table {} funcref) {}", 1000 * thousands, running(fill)),
    )
}

fn paths(lab: &Lab, folder: &str, count: usize) -> Result<String> {
    let mut arguments = "check".to_owned();
    for index in 0..count {
        case(lab, &format!("{folder}/{index}"), &running(""))?;
        arguments += &format!(" {index}.wasm");
    }
    Ok(arguments)
}

fn record(lab: &Lab, folder: &str, cases: usize) -> Result<()> {
    case(lab, &format!("{folder}/a"), &running(""))?;
    let mut record = lab.wasmbench(&format!("run {folder}"))?.record;
    record["cases"] = copies(&record["cases"][0], cases);
    lab.write(&format!("{folder}/a.json"), record.to_string()).map(drop)
}

/// The upload's time, and the server's peak.
fn request(lab: &Lab, cases: usize) -> Result<(f64, f64)> {
    let folder = format!("request-{cases}");
    record(lab, &folder, cases)?;
    let mut command = Command::new(PROGRAM);
    command.args(["serve", "--listen", "127.0.0.1:0", "--db", "a.db"]).envs([TOKEN]);
    let mut server = command.current_dir(lab.path(&folder)).stdout(Stdio::piped()).spawn()?;
    let mut upload = || {
        let url = BufReader::new(server.stdout.take().context("no pipe")?).lines().next();
        let (seconds, _) =
            measure(lab, &folder, &format!("upload a.json --to {}", url.context("no address")??))?;
        let status = std::fs::read_to_string(format!("/proc/{}/status", server.id()))?;
        let peak =
            status.lines().find_map(|line| line.strip_prefix("VmHWM:")).context("no peak")?;
        Ok((seconds, peak.trim_end_matches("kB").trim().parse::<f64>()? / 1024.0))
    };
    let figures = upload();
    server.kill().and(server.wait())?;
    figures
}
