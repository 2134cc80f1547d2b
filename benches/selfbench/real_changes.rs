//! The gate on upgrades of published crates, against the truth from much longer runs.

#[path = "../../src/inspect/fillers.rs"]
#[allow(dead_code, unused_imports, reason = "only part of it is called")]
mod fillers;

use crate::lab::{Lab, Run, median, succeed};
use anyhow::{Context, Result};
use serde_json::Value;
use std::collections::BTreeMap;
use std::fs;
use std::path::Path;
use std::process::Command;

const SOURCE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/benches/selfbench/upgrades");
const TARGET: &str = "wasm32-wasip1";
const THRESHOLD: f64 = 1.02;
/// The truth has a second in each of so many placements.
const PLACEMENTS: usize = 30;

/// One case in one upgrade.
struct Judged {
    name: String,
    is_touched: bool,
    verdict: String,
    ratio: f64,
    /// The mean over the placements, less and more two standard errors.
    truth: [f64; 3],
    fuel: Value,
}

/// Builds the module with these features as `<side>/m.wasm`, with one crate at another version.
fn build(lab: &Lab, side: &str, features: &str, other: Option<(&str, &str)>) -> Result<()> {
    let mut manifest: toml::Table = fs::read_to_string(format!("{SOURCE}/Cargo.toml"))?.parse()?;
    if let Some((name, version)) = other {
        manifest["dependencies"][name]["version"] = format!("={version}").into();
    }
    // The crates of other modules may need the later version.
    let mut wanted = manifest["features"].as_table().context("no features")?.clone();
    wanted.retain(|feature, _| features.contains(feature));
    let is_wanted = |name: &str| wanted.to_string().contains(&format!("\"dep:{name}\""));
    manifest["dependencies"].as_table_mut().context("no crates")?.retain(|name, _| is_wanted(name));
    manifest["features"] = wanted.into();
    lab.write("upgrades/Cargo.toml", manifest.to_string())?;
    for file in ["Cargo.lock", "lib.rs"] {
        lab.write(&format!("upgrades/{file}"), fs::read(Path::new(SOURCE).join(file))?)?;
    }
    let mut cargo = Command::new("cargo");
    if let Some(toolchain) = std::env::var_os("WASMBENCH_TEST_RUST") {
        cargo.env("RUSTC", Path::new(&toolchain).join("rustc"));
    }
    cargo.env("RUSTFLAGS", "-Ctarget-feature=+simd128 -Clink-arg=--export=__wasm_call_ctors");
    cargo.args(["build", "--release", "--target", TARGET, "--features", features]);
    // Unlike the lab, it outlasts the run.
    let target = Path::new(env!("CARGO_TARGET_TMPDIR")).join("upgrades");
    succeed(cargo.arg("--target-dir").arg(&target).current_dir(lab.path("upgrades")))?;
    let module = fs::read(target.join(TARGET).join("release/upgrades.wasm"))?;
    lab.write(&format!("{side}/m.wasm"), module).map(drop)
}

fn cases(run: &Run) -> impl Iterator<Item = &Value> {
    run.record["cases"].as_array().into_iter().flatten()
}

fn truths(lab: &Lab) -> Result<Vec<[f64; 3]>> {
    let mut logs: BTreeMap<String, Vec<f64>> = BTreeMap::new();
    for _ in 0..lab.trials(PLACEMENTS) {
        for side in ["base", "head"] {
            let module = fs::read(lab.path(&format!("{side}/m.wasm")))?;
            let counts = fillers::scattered(vec![0; 1 << 14], rand::random());
            lab.write(&format!("moved-{side}/m.wasm"), fillers::insert(&module, &counts)?)?;
        }
        // With a precision that it cannot reach, it takes all its time.
        let run = lab.wasmbench("compare moved-base moved-head --always-measure --seconds 1 --precision 0.0001 --threshold 900")?;
        for case in cases(&run) {
            let ratio = case["comparisons"][0]["ratio"].as_f64().context("a case has no ratio")?;
            logs.entry(case["name"].to_string()).or_default().push(ratio.ln());
        }
    }
    let truth = |logs: Vec<f64>| {
        let count = logs.len() as f64;
        let mean = logs.iter().sum::<f64>() / count;
        let squares: f64 = logs.iter().map(|log| (log - mean).powi(2)).sum();
        let margin = 2.0 * (squares / (count - 1.0) / count).sqrt();
        [mean - margin, mean, mean + margin].map(f64::exp)
    };
    Ok(logs.into_values().map(truth).collect())
}

pub fn upgrades(lab: &Lab) -> Result<()> {
    let manifest: toml::Table = fs::read_to_string(format!("{SOURCE}/Cargo.toml"))?.parse()?;
    let earlier = |name: &str| manifest["package"]["metadata"]["earlier"][name].as_str();
    let mut all = Vec::new();
    for (feature, crates) in manifest["features"].as_table().context("no features")? {
        build(lab, "head", feature, None)?;
        for name in crates
            .as_array()
            .into_iter()
            .flatten()
            .filter_map(|name| name.as_str()?.strip_prefix("dep:"))
        {
            build(lab, "base", feature, Some(name).zip(earlier(name)))?;
            let (timed, counted) = (
                lab.wasmbench("compare base head")?,
                lab.wasmbench("compare base head --metric fuel")?,
            );
            for ((case, fuel), truth) in cases(&timed).zip(cases(&counted)).zip(truths(lab)?) {
                let (time, is_touched) =
                    (&case["comparisons"][0], case["changed_functions"].get(0).is_some());
                let judged = Judged {
                    name: format!("{name}: {}", case["name"].as_str().unwrap_or_default()),
                    is_touched,
                    verdict: time["verdict"].as_str().unwrap_or_default().into(),
                    ratio: time["ratio"].as_f64().unwrap_or(f64::NAN),
                    truth,
                    fuel: fuel["comparisons"][0].clone(),
                };
                if is_touched || judged.verdict != "same" || judged.is_wrong() {
                    println!("  {}", judged.describe());
                }
                all.push(judged);
            }
        }
    }
    summarise(&all);
    Ok(())
}

pub fn one_touched(lab: &Lab) -> Result<()> {
    // With several units, an upgrade changes what is inlined in other cases too.
    let settings = lab.write("upgrades/.cargo/config.toml", "profile.release.codegen-units = 1")?;
    build(lab, "head", "checksums,text", None)?;
    build(lab, "base", "checksums,text", Some(("xxhash-rust", "0.8.7")))?;
    fs::remove_file(settings)?;
    let runs = lab.repeat(20, "compare base head")?;
    let seconds = median(runs.iter().map(|run| run.seconds));
    let touched = cases(&runs[0]).filter(|case| case["changed_functions"].get(0).is_some()).count();
    println!(
        "a module of 12 cases, {touched} of them touched: {seconds:.1} s (target: 8 s with one)"
    );
    Ok(())
}

fn verdict_of(ratio: f64) -> &'static str {
    match ratio {
        _ if ratio > THRESHOLD => "worse",
        _ if ratio < 1.0 / THRESHOLD => "better",
        _ => "same",
    }
}

impl Judged {
    /// No value that the truth may have would give its verdict.
    fn is_wrong(&self) -> bool {
        let [low, _, high] = self.truth;
        let may_be = [low, 1f64.clamp(low, high), high].map(verdict_of);
        self.verdict != "inconclusive" && !may_be.contains(&&*self.verdict)
    }

    fn describe(&self) -> String {
        let Self { name, verdict, ratio, truth: [low, truth, high], fuel, .. } = self;
        let (touched, fuel_ratio) = (
            if self.is_touched { "touched" } else { "untouched" },
            fuel["ratio"].as_f64().unwrap_or(f64::NAN),
        );
        let bulk = if fuel["message"].is_string() { ", mostly bulk bytes" } else { "" };
        format!(
            "{name}, {touched}: {verdict} at {ratio:.3}; truth {truth:.3} [{low:.3}, {high:.3}]; fuel {fuel_ratio:.3}{bulk}"
        )
    }
}

fn summarise(all: &[Judged]) {
    let row = |label: &str, target: &str, among: fn(&Judged) -> bool, hit: fn(&Judged) -> bool| {
        let among: Vec<_> = all.iter().filter(|one| among(one)).collect();
        println!(
            "{label}: {} of {}{target}",
            among.iter().filter(|one| hit(one)).count(),
            among.len()
        );
    };
    row(
        "untouched cases that are `same`",
        " (target: 98%)",
        |one| !one.is_touched,
        |one| one.verdict == "same",
    );
    row(
        "touched cases that get an answer",
        " (target: 90%)",
        |one| one.is_touched,
        |one| one.verdict != "inconclusive",
    );
    row(
        "true changes of 5% or more that are found",
        " (target: 95%)",
        |one| one.truth[1].ln().abs() >= 1.05f64.ln(),
        |one| one.verdict == verdict_of(one.truth[1]),
    );
    row("wrong answers", " (target: none)", |_| true, Judged::is_wrong);
    row(
        "touched cases where fuel and the true time disagree",
        "",
        |one| one.is_touched,
        |one| one.fuel["verdict"] != verdict_of(one.truth[1]),
    );
}
