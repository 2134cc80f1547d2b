//! The harness's own costs, and its memory figures against known truths.

use crate::gate::share_under_test;
use crate::lab::{Kernel, Lab, PROGRAM, median, succeed};
use crate::peers::Embedding;
use anyhow::{Context, Result};
use std::path::Path;
use std::process::Command;

const MIB: f64 = 1024.0 * 1024.0;

fn twin(lab: &Lab, stem: &str, source: &str) -> Result<()> {
    let source = lab.write(&format!("native/{stem}.c"), source)?;
    succeed(
        Command::new("cc")
            .args(["-O2", "-shared", "-fPIC", "-o"])
            .arg(source.with_extension("so"))
            .arg(source),
    )
}

pub fn empty_call(lab: &Lab) -> Result<()> {
    lab.write("empty.wat", r#"(module (func (export "benchmarkRun") (result i32) i32.const 0))"#)?;
    lab.write("empty.result", "int 0")?;
    twin(lab, "empty", "int benchmarkRun(void) { return 0; }")?;
    let run = lab.wasmbench("run empty.wat")?;
    let times: Vec<String> = run
        .variants()
        .map(|variant| {
            format!(
                "{} {:.2} ns",
                variant["engine"],
                variant["time"]["ns_per_op"].as_f64().unwrap_or(f64::NAN)
            )
        })
        .collect();
    println!(
        "an empty export against an empty native call: {:.2}× ({})",
        run.comparison("ratio"),
        times.join(", ")
    );
    Ok(())
}

pub fn memory(lab: &Lab) -> Result<()> {
    let measure = |stem: &str, pages: u32, touched: u32| {
        let wat = format!(
            r#"(module (memory 0)
                 (func (export "benchmarkSetupOnce") (drop (memory.grow (i32.const {pages}))))
                 (func (export "benchmarkRun") (memory.fill (i32.const 0) (i32.const 1) (i32.const {touched}))))"#
        );
        lab.write(&format!("{stem}.wat"), wat)?;
        let source = format!(
            "#include <stdlib.h>\n#include <string.h>\nchar *kept;\nvoid benchmarkSetupOnce(void) \
             {{ kept = malloc({pages} << 16); }}\nvoid benchmarkRun(void) {{ memset(kept, 1, \
             {touched}); }}"
        );
        twin(lab, stem, &source)?;
        let run = lab.wasmbench(&format!("memory {stem}.wat"))?;
        let mib = |field: &str| {
            run.variants()
                .map(|variant| variant["memory"][field].as_f64().unwrap_or(0.0) / MIB)
                .collect::<Vec<_>>()
        };
        anyhow::Ok((mib("resident_bytes"), mib("linear_bytes")))
    };
    let (none, kept, untouched) = (
        measure("none", 0, 0)?.0,
        measure("kept", 256, 16 << 20)?.0,
        measure("untouched", 1024, 0)?,
    );
    println!(
        "16 MiB touched and kept shows as: twin {:.3} MiB, wasm {:.3} MiB",
        kept[0] - none[0],
        kept[1] - none[1]
    );
    println!(
        "64 MiB untouched shows as: linear {:.1} MiB, resident {:.3} MiB",
        untouched.1[1],
        untouched.0[1] - none[1]
    );
    Ok(())
}

pub fn command(lab: &Lab) -> Result<()> {
    let search = Path::new(env!("CARGO_MANIFEST_DIR")).join("bench-cases/wasi/search.wasm");
    let arithmetic = lab.copy(&lab.module(Kernel::of_trial(0), true)?, "plain")?;
    lab.write("plain.result", "exit 0")?;
    // Built as a command it still exports benchmarkRun, so that name is spoilt.
    let bytes = regex::bytes::Regex::new("benchmarkRun")?
        .replace_all(&std::fs::read(lab.path(&arithmetic))?, b"benchmarkOff")
        .into_owned();
    for module in [search, lab.write(&arithmetic, bytes)?] {
        let embedding = Embedding::new(wasmtime::Module::new(
            &wasmtime::Engine::default(),
            std::fs::read(&module)?,
        )?)?;
        let folder = module.parent().context("no folder")?;
        let mut ratios = Vec::new();
        // Short turns, so that both meet the same machine.
        for _ in 0..lab.trials(30) {
            let times = (0..101)
                .map(|_| embedding.run_command(&["module".into()], folder))
                .collect::<Result<Vec<_>>>()?;
            let run = lab.wasmbench(&format!(
                "run {} --engine wasmtime --seconds 0.1",
                shlex::try_quote(&module.to_string_lossy())?
            ))?;
            let ours = run
                .variants()
                .find_map(|variant| variant["time"]["p50_ns"].as_f64())
                .context("no time")?;
            ratios.push(ours / median(times.iter().map(|time| time.as_nanos() as f64)));
        }
        println!(
            "{} against a minimal embedding: {:.3}×",
            module.file_name().unwrap_or_default().display(),
            median(ratios)
        );
    }
    Ok(())
}

pub fn builtin(lab: &Lab) -> Result<()> {
    let (run, check) = (lab.wasmbench("run --builtin")?, lab.wasmbench("check --builtin")?);
    println!(
        "the built-in suite runs in {:.1} s and checks in {:.2} s",
        run.seconds, check.seconds
    );
    let warnings = run.variants().filter_map(|own| own["warnings"].as_array()).flatten().count();
    let comparisons =
        run.record["cases"].as_array().into_iter().flatten().map(|case| &case["comparisons"][0]);
    let widths = comparisons
        .filter_map(|own| Some((own["high"].as_f64()? / own["low"].as_f64()?).sqrt() - 1.0));
    println!(
        "it gives {warnings} warnings, and its median ratio is within ±{:.1}%",
        median(widths) * 100.0
    );
    println!(
        "share of that run's wall time in the code under test: {:.0}%",
        share_under_test(&run) * 100.0
    );
    Ok(())
}

pub fn scale(lab: &Lab) -> Result<()> {
    for count in [lab.trials(1_000), lab.trials(10_000)] {
        for case in 0..count {
            let module = format!(
                r#"(module (memory 1) (func (export "benchmarkRun") (result i32) i32.const {case}))"#
            );
            lab.write(&format!("{count}/m{case}.wasm"), wat::parse_str(module)?)?;
            lab.write(&format!("{count}/m{case}.result"), format!("int {case}"))?;
        }
        let report = lab.path("time.txt");
        let mut command = Command::new("time");
        command.args(["--format", "%e s, peak %M KiB", "--output"]).arg(&report);
        succeed(command.args([PROGRAM, "check"]).arg(lab.path(&count.to_string())))?;
        print!("check on {count} modules: {}", std::fs::read_to_string(report)?);
    }
    Ok(())
}
