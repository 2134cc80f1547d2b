//! The targets for JavaScript engines and for other runtimes. It needs what `.ci/install` installs.

use crate::lab::{Kernel, Lab, Run, median, report_hits, succeed};
use anyhow::Result;
use std::process::Command;

const FIXTURES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures");
/// About 0.1 ms of the package's `spin`.
const TURNS: u32 = 60_000;

pub fn runtimes(lab: &Lab) -> Result<()> {
    let definition = format!(
        "--define-engine 'command=python3 {FIXTURES}/runtimes/wasmtime_cli.py {{dirs}} {{env}} {{module}} {{args}}'"
    );
    let run = lab
        .wasmbench(&format!("run --builtin {definition} --engine wasmtime,command --seconds 2"))?;
    for case in run.record["cases"].as_array().into_iter().flatten() {
        let [ratio, low, high] = ["ratio", "low", "high"]
            .map(|own| case["comparisons"][0][own].as_f64().unwrap_or(f64::NAN));
        println!(
            "{}, wasmtime as a command ÷ embedded: {ratio:.3} [{low:.3}, {high:.3}]",
            case["name"]
        );
    }
    let run = lab.wasmbench("run --builtin --engine native,wasmtime,wasmer,wasmi")?;
    println!("the built-in suite on four engines: {:.1} s", run.seconds);
    for engine in ["wasmer", "wasmi"] {
        let trial = |trial| {
            let base = Kernel::of_trial(trial);
            lab.compare(base, base.with_more_work(5.0), &format!("--engine {engine}"))
        };
        let runs = (0..lab.trials(60)).map(trial).collect::<Result<Vec<_>>>()?;
        report_hits(&format!("5% more work on {engine} is worse"), &runs, |run| {
            run.count("worse") == 1
        });
    }
    Ok(())
}

pub fn javascript(lab: &Lab) -> Result<()> {
    let manifest = "[package]\nname = 'lib'\nedition = '2021'\n[lib]\ncrate-type = ['cdylib']\n[dependencies]\nwasm-bindgen = '=0.2.100'";
    lab.write("crate/Cargo.toml", manifest)?;
    lab.write("crate/src/lib.rs", std::fs::read(format!("{FIXTURES}/packages/bindgen.rs"))?)?;
    let build = r#"PATH="$WASMBENCH_TEST_RUST:$PATH" cargo build --release --target wasm32-unknown-unknown --target-dir target
        wasm-bindgen --target web --out-dir ../pkg target/wasm32-unknown-unknown/release/lib.wasm
        echo '{"type": "module"}' >../pkg/package.json"#;
    succeed(Command::new("sh").args(["-ec", build]).current_dir(lab.path("crate")))?;
    let loading = "import init, { spin } from '../pkg/lib.js'; const wasm = await init();";
    for (folder, turns) in [("base", TURNS), ("same", TURNS), ("more", TURNS * 105 / 100)] {
        lab.write(
            &format!("{folder}/a.wasmbench.mjs"),
            format!("{loading} export const bench_a = () => spin({turns});"),
        )?;
        lab.wasmbench(&format!("check {folder} --bless"))?;
    }
    let calls = "export const bench_checked = () => wasm.spin(0);
        export function bench_bare() { let sum = 0; for (let i = 0; i < 1e5; i++) sum += wasm.spin(0); return sum; }";
    lab.write("call/a.wasmbench.mjs", format!("{loading} {calls}"))?;
    lab.wasmbench("check call --bless")?;
    for engine in ["node", "chromium"] {
        let ratio = |run: &Run| {
            let times: Vec<f64> =
                run.variants().filter_map(|own| own["time"]["ns_per_op"].as_f64()).collect();
            times[1] / (times[0] / 1e5)
        };
        let runs = lab.repeat(10, &format!("run call --engine {engine}"))?;
        println!("{engine}: a checked call ÷ a bare one: {:.2}", median(runs.iter().map(ratio)));
        let runs = lab.repeat(10, &format!("run base --engine {engine}"))?;
        println!("{engine}: one case takes {:.1} s", median(runs.iter().map(|run| run.seconds)));
        for head in ["more", "same"] {
            let runs = lab.repeat(50, &format!("compare base {head} --engine {engine}"))?;
            let count = |verdict| runs.iter().filter(|run| run.count(verdict) == 1).count();
            let seconds = median(runs.iter().map(|run| run.seconds));
            println!(
                "{engine}: {head} work: {} worse and {} same of {}; {seconds:.1} s a run",
                count("worse"),
                count("same"),
                runs.len()
            );
        }
    }
    Ok(())
}
