//! hyperfine and criterion on the same kernels, with the same wall time.
//!
//! Both get every advantage: precompiled modules, a minimal embedding, and for criterion a short
//! analysis.

use crate::lab::{Kernel, Lab, median, succeed};
use crate::neighbour::quiet_and_busy;
use anyhow::{Context, Result};
use serde_json::Value;
use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};
use wasmtime::{Engine, Instance, Linker, Module, Store};
use wasmtime_wasi::p1::WasiP1Ctx;
use wasmtime_wasi::p2::pipe::MemoryOutputPipe;
use wasmtime_wasi::{FsPerms, WasiCtxBuilder};

pub const COMMAND_ROLE: &str = "--as-command";
pub const CRITERION_ROLE: &str = "--as-criterion";
const TOOLS: [(&str, Tool); 3] =
    [("wasmbench", wasmbench), ("hyperfine", hyperfine), ("criterion", criterion)];

/// Compares base and head in about so many seconds of wall time.
type Tool = fn(&Lab, [Kernel; 2], f64) -> Result<Finding>;

struct Finding {
    ratio: f64,
    /// The tool's own interval lies above a 1% threshold.
    is_alarm: bool,
    seconds: f64,
}

pub fn against_wasmbench(lab: &Lab) -> Result<()> {
    for (name, tool) in TOOLS {
        time_to_one_percent(lab, name, tool)?;
    }
    quiet_and_busy(|load| {
        for (name, tool) in TOOLS {
            let alarms = |percent| -> Result<String> {
                let pair = |trial| {
                    [Kernel::of_trial(trial), Kernel::of_trial(trial).with_more_work(percent)]
                };
                let findings = (0..lab.trials(12))
                    .map(|trial| tool(lab, pair(trial), 1.0))
                    .collect::<Result<Vec<_>>>()?;
                let error =
                    median(findings.iter().map(|finding| {
                        (finding.ratio / (1.0 + percent / 100.0) - 1.0).abs() * 100.0
                    }));
                let alarms = findings.iter().filter(|finding| finding.is_alarm).count();
                Ok(format!(
                    "{alarms} of {} alarms at {percent}% more work (median error {error:.2}%)",
                    findings.len()
                ))
            };
            println!("{name}, {load}, 1 s, 1% threshold: {}; {}", alarms(0.0)?, alarms(2.0)?);
        }
        Ok(())
    })
}

/// Doubles the time until 20 ratios of 21 are within 1% of a true 1.05.
fn time_to_one_percent(lab: &Lab, label: &str, tool: Tool) -> Result<()> {
    let mut seconds = Vec::new();
    for budget in [0.25, 0.5, 1.0, 2.0, 4.0] {
        let mut misses = 0;
        seconds.clear();
        // Fewer would be passed by luck.
        for kernel in (0..21).map(Kernel::of_trial) {
            let finding = tool(lab, [kernel, kernel.with_more_work(5.0)], budget)?;
            seconds.push(finding.seconds);
            misses += usize::from((finding.ratio / 1.05 - 1.0).abs() > 0.01);
            if misses > 1 {
                break;
            }
        }
        if misses <= 1 {
            println!("{label}: a true ±1% in {:.2} s", median(seconds));
            return Ok(());
        }
    }
    println!("{label}: no true ±1% within {:.2} s", median(seconds));
    Ok(())
}

fn wasmbench(lab: &Lab, [base, head]: [Kernel; 2], seconds: f64) -> Result<Finding> {
    // Its --seconds counts measured time only, which is about a third.
    let run = lab.compare(base, head, &format!("--threshold 1 --seconds {}", seconds / 3.0))?;
    Ok(Finding { ratio: run.comparison("ratio"), is_alarm: run.code == 3, seconds: run.seconds })
}

fn hyperfine(lab: &Lab, kernels: [Kernel; 2], seconds: f64) -> Result<Finding> {
    const RUNS: f64 = 5.0;
    const SECONDS_PER_CALL: f64 = 1e-4;
    let calls = (seconds / 2.0 / RUNS / SECONDS_PER_CALL).ceil();
    let report = lab.path("hyperfine.json");
    let mut command = Command::new("hyperfine");
    command.args(["--shell=none", "--runs", &RUNS.to_string(), "--export-json"]).arg(&report);
    for kernel in kernels {
        let words =
            [own_path()?, COMMAND_ROLE.into(), precompiled(lab, kernel, true)?, calls.to_string()];
        command.arg(shlex::try_join(words.iter().map(String::as_str))?);
    }
    let started = Instant::now();
    succeed(&mut command)?;
    let seconds = started.elapsed().as_secs_f64();
    let results = &read_json(&report)?["results"];
    let [base, head] = [0, 1].map(|side| {
        ["mean", "stddev"].map(|field| results[side][field].as_f64().unwrap_or(f64::NAN))
    });
    // It gives no verdict; this is the ± that it prints beside its ratio.
    let (ratio, spread) = (head[0] / base[0], (base[1] / base[0]).hypot(head[1] / head[0]));
    Ok(Finding { ratio, is_alarm: ratio * (1.0 - spread) > 1.01, seconds })
}

fn criterion(lab: &Lab, kernels: [Kernel; 2], seconds: f64) -> Result<Finding> {
    let home = tempfile::tempdir()?;
    let modules = [precompiled(lab, kernels[0], false)?, precompiled(lab, kernels[1], false)?];
    let started = Instant::now();
    for module in modules {
        succeed(
            Command::new(own_path()?)
                .args([CRITERION_ROLE, &module, &(seconds / 2.0).to_string()])
                .env("CRITERION_HOME", home.path()),
        )?;
    }
    let seconds = started.elapsed().as_secs_f64();
    let change = &read_json(&home.path().join("kernel/change/estimates.json"))?["mean"];
    let number = |value: &Value| value.as_f64().context("criterion reported no change");
    Ok(Finding {
        ratio: 1.0 + number(&change["point_estimate"])?,
        is_alarm: number(&change["confidence_interval"]["lower_bound"])? > 0.01,
        seconds,
    })
}

fn own_path() -> Result<String> {
    Ok(std::env::current_exe()?.to_string_lossy().into_owned())
}

fn read_json(path: &Path) -> Result<Value> {
    Ok(serde_json::from_slice(&std::fs::read(path)?)?)
}

fn precompiled(lab: &Lab, kernel: Kernel, is_command: bool) -> Result<String> {
    let module = lab.path(&lab.module(kernel, is_command)?);
    let compiled = module.with_extension("cwasm");
    if !compiled.exists() {
        std::fs::write(&compiled, Engine::default().precompile_module(&std::fs::read(module)?)?)?;
    }
    Ok(compiled.to_string_lossy().into_owned())
}

/// The least that runs a WASI module under wasmtime.
pub struct Embedding {
    linker: Linker<WasiP1Ctx>,
    module: Module,
}

impl Embedding {
    pub fn new(module: Module) -> Result<Self> {
        let mut linker = Linker::new(module.engine());
        wasmtime_wasi::p1::add_to_linker_sync(&mut linker, |wasi| wasi)?;
        Ok(Self { linker, module })
    }

    fn precompiled(path: &str) -> Result<Self> {
        // SAFETY: `precompiled` wrote this file, with this very wasmtime.
        Self::new(unsafe { Module::deserialize_file(&Engine::default(), path) }?)
    }

    fn instantiate(&self, args: &[String], folder: &Path) -> Result<(Store<WasiP1Ctx>, Instance)> {
        let mut wasi = WasiCtxBuilder::new();
        wasi.allow_blocking_current_thread(true).args(args).stdout(MemoryOutputPipe::new(1 << 30));
        let mut store = Store::new(
            self.module.engine(),
            wasi.preopened_dir(folder, ".", FsPerms::ReadOnly)?.build_p1(),
        );
        let instance = self.linker.instantiate(&mut store, &self.module)?;
        Ok((store, instance))
    }

    /// Returns the time of `_start` in a fresh instance.
    pub fn run_command(&self, args: &[String], folder: &Path) -> Result<Duration> {
        let (mut store, instance) = self.instantiate(args, folder)?;
        let start = instance.get_typed_func::<(), ()>(&mut store, "_start")?;
        let started = Instant::now();
        start.call(&mut store, ())?;
        Ok(started.elapsed())
    }
}

pub fn run_as_command(args: &[String]) -> Result<()> {
    Embedding::precompiled(&args[0])?.run_command(args, ".".as_ref()).map(drop)
}

pub fn run_as_criterion(args: &[String]) -> Result<()> {
    let (mut store, instance) = Embedding::precompiled(&args[0])?.instantiate(&[], ".".as_ref())?;
    instance.get_typed_func::<(), ()>(&mut store, "benchmarkSetupOnce")?.call(&mut store, ())?;
    let run = instance.get_typed_func::<(), i32>(&mut store, "benchmarkRun")?;
    let time = Duration::from_secs_f64(args[1].parse()?);
    let criterion =
        criterion::Criterion::default().warm_up_time(time / 10).measurement_time(time * 8 / 10);
    criterion.sample_size(20).nresamples(1001).bench_function("kernel", |bencher| {
        bencher.iter(|| assert_eq!(run.call(&mut store, ()).ok(), Some(1)));
    });
    Ok(())
}
