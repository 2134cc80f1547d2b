//! The gate on whole programs: the built-in C cases, and commands made of others' crates.

use crate::lab::{Lab, Run, median, succeed};
use crate::neighbour::quiet_and_busy;
use anyhow::Result;
use std::fs;
use std::path::Path;
use std::process::Command;

const ROOT: &str = env!("CARGO_MANIFEST_DIR");
const UNUSED: &str = "#define UNUSED(name, stores) __attribute__((export_name(#name))) void \
                      name(volatile int *p) { for (int i = 0; i < stores; i++) p[i] = i; }\n\
                      UNUSED(a, 3) UNUSED(b, 7) UNUSED(c, 12)";

pub fn report(label: &str, runs: &[Run], verdict: &str) {
    let hits = runs.iter().filter(|run| run.count(verdict) > 0).count();
    let seconds = || runs.iter().map(|run| run.seconds);
    println!(
        "{label}: `{verdict}` in {hits} of {} (median ratio {:.3}; {:.1} s a run, at most {:.1} s)",
        runs.len(),
        median(runs.iter().map(|run| run.comparison("ratio"))),
        median(seconds()),
        seconds().fold(0.0, f64::max)
    );
}

/// The head has three unused functions in front.
pub fn c_cases(lab: &Lab) -> Result<()> {
    let (cases, unused) = (Path::new(ROOT).join("bench-cases"), lab.write("unused.c", UNUSED)?);
    let flags = fs::read_to_string(cases.join("flags"))?;
    for source in cases.join("c").read_dir()?.flatten().map(|entry| entry.path()) {
        if source.extension() != Some("c".as_ref()) {
            continue;
        }
        let stem = source.file_stem().unwrap_or_default().to_string_lossy();
        for (side, in_front) in [("c-base", None), ("c-head", Some(&unused))] {
            let result = lab.write(
                &format!("{side}/{stem}.result"),
                fs::read(source.with_extension("result"))?,
            )?;
            let mut clang = Command::new("clang");
            clang.args([
                "--target=wasm32-wasi",
                "-mexec-model=reactor",
                "-msimd128",
                "-mbulk-memory",
            ]);
            clang.args(flags.split_whitespace()).args(in_front).arg(&source);
            succeed(clang.arg("-Wl,--strip-debug").arg("-o").arg(result.with_extension("wasm")))?;
        }
    }
    quiet_and_busy(|load| {
        let runs = lab.repeat(10, "compare c-base c-head")?;
        let each: Vec<String> = runs
            .iter()
            .map(|run| format!("{} in {:.1} s", run.count("same"), run.seconds))
            .collect();
        let wrong: usize = runs.iter().map(|run| run.count("worse") + run.count("better")).sum();
        println!(
            "`same` of eight relinked cases, {load}: {}; {wrong} `worse` or `better`",
            each.join(", ")
        );
        Ok(())
    })
}

/// Returns its name in the lab.
fn command(lab: &Lab, features: &str) -> Result<String> {
    const TARGET: &str = "wasm32-unknown-unknown";
    let mut cargo = Command::new("cargo");
    if let Some(toolchain) = std::env::var_os("WASMBENCH_TEST_RUST") {
        cargo.env("RUSTC", Path::new(&toolchain).join("rustc"));
    }
    cargo.args(["build", "--release", "--locked", "--target", TARGET, "--features", features]);
    cargo.arg("--target-dir").arg(lab.path("target"));
    succeed(cargo.current_dir(Path::new(ROOT).join("benches/selfbench/programs")))?;
    let name = format!("program-{}.wasm", features.replace(',', "-"));
    fs::copy(lab.path(&format!("target/{TARGET}/release/programs.wasm")), lab.path(&name))?;
    Ok(name)
}

pub fn commands(lab: &Lab) -> Result<()> {
    let compressor = command(lab, "")?;
    let pairs = [
        ("a compressor", compressor.clone(), command(lab, "relinked")?),
        ("a Markdown parser", command(lab, "markdown")?, command(lab, "markdown,relinked")?),
    ];
    for (name, base, head) in pairs {
        let runs = lab.repeat(20, &format!("compare {base} {head}"))?;
        let ms = median(
            runs.iter().flat_map(Run::variants).filter_map(|own| own["time"]["ns_per_op"].as_f64()),
        ) / 1e6;
        report(&format!("{name} of {ms:.0} ms, relinked"), &runs, "same");
    }
    let slower = command(lab, "more-work,relinked")?;
    quiet_and_busy(|load| {
        let runs = lab.repeat(20, &format!("compare {compressor} {slower}"))?;
        report(&format!("the compressor with 5% more work, {load}"), &runs, "worse");
        Ok(())
    })
}
