//! The targets for existing projects: the line to blame, and the twin's time beside the real harness's.

use crate::lab::{Lab, median};
use anyhow::{Context, Result};
use regex::Regex;
use std::process::Command;

const FIXTURES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures");
const PACKAGE: &str = "[package]\nname = 'p'\nedition = '2021'\n";

pub fn planted_lines(lab: &Lab) -> Result<()> {
    let bench = "[[bench]]\nname = 'b'\nharness = false\n[dev-dependencies]\ncriterion = '0.5'";
    lab.write("rust/Cargo.toml", format!("{PACKAGE}{bench}"))?;
    lab.write("rust/src/lib.rs", "")?;
    for (file, fixture) in [("rust/benches/b.rs", "rs"), ("a.c", "c"), ("a.cpp", "c")] {
        lab.write(file, std::fs::read(format!("{FIXTURES}/guests/planted.{fixture}"))?)?;
    }
    // That is a fifth more work.
    let flags = "--wasm-flags -DTURNS=21000 --native-flags -DTURNS=1000";
    for (path, flags) in [("rust", ""), ("a.c", flags), ("a.cpp", flags)] {
        let runs = lab.repeat(20, &format!("profile {path} {flags}"))?;
        let first_lines =
            runs.iter().map(|run| &run.record["cases"][0]["differences"][0]["lines"][0]);
        let hits = first_lines.filter(|line| {
            line["share"].is_number() && line["text"].to_string().contains("// planted")
        });
        println!(
            "{path}: the planted line comes first in {} of {} (target: 19 in 20)",
            hits.count(),
            runs.len()
        );
    }
    Ok(())
}

/// Each has its files, the real harness's command, and where that prints nanoseconds.
type Project = (&'static str, &'static [(&'static str, &'static str)], &'static str, &'static str);

const PROJECTS: [Project; 4] = [
    (
        "libtest",
        &[
            ("Cargo.toml", PACKAGE),
            ("src/lib.rs", ""),
            (
                "benches/b.rs",
                "#![feature(test)] extern crate test;\n#[bench] fn f(b: &mut test::Bencher) { b.iter(|| (0..test::black_box(9000u64)).fold(1u64, |h, i| (h ^ i).wrapping_mul(h | 1))) }",
            ),
        ],
        "RUSTC_BOOTSTRAP=1 cargo bench -q --target-dir target",
        r"bench: +([\d,.]+) ns",
    ),
    (
        "go",
        &[
            ("go.mod", "module p\ngo 1.24"),
            (
                "p_test.go",
                "package p\nimport \"testing\"\nfunc BenchmarkF(b *testing.B) { c := make(chan int); go func() { for i := range b.N { c <- i }; close(c) }(); for range c {} }",
            ),
        ],
        "go test -bench . -cpu 1",
        r"([\d.]+) ns/op",
    ),
    (
        "google",
        &[(
            "b.cpp",
            "#include <benchmark/benchmark.h>\nstatic void F(benchmark::State &s) { for (auto _ : s) { unsigned long long h = 1; benchmark::DoNotOptimize(h); for (int i = 0; i < 9000; i++) h = (h ^ i) * (h | 1); benchmark::DoNotOptimize(h); } }\nBENCHMARK(F);\nBENCHMARK_MAIN();",
        )],
        "clang++ -O2 b.cpp -lbenchmark -o .b && ./.b",
        r"F +([\d.]+) ns",
    ),
    (
        "tinybench",
        &[(
            "b.cjs",
            "import('tinybench').then(async ({ Bench }) => { const b = new Bench().add('f', () => { let h = 1; for (let i = 0; i < 9000; i++) h = Math.imul(h ^ i, h | 1); globalThis.h = h; }); await b.run(); console.log(`${b.tasks[0].result.latency.mean * 1e6} ns`); });",
        )],
        "ln -sfn \"$NODE_PATH\" node_modules && node b.cjs",
        r"([\d.]+) ns",
    ),
];

pub fn against_real_harnesses(lab: &Lab) -> Result<()> {
    for (name, files, command, pattern) in PROJECTS {
        files
            .iter()
            .try_for_each(|(file, text)| lab.write(&format!("{name}/{file}"), text).map(drop))?;
        let ratio = |_| {
            let output =
                Command::new("sh").args(["-c", command]).current_dir(lab.path(name)).output()?;
            let printed = String::from_utf8(output.stdout)?;
            let real: f64 =
                Regex::new(pattern)?.captures(&printed).context("it printed no time")?[1]
                    .replace(',', "")
                    .parse()?;
            let run = lab.wasmbench(&format!("run {name}"))?;
            Ok(run.record["cases"][0]["variants"][0]["time"]["ns_per_op"]
                .as_f64()
                .context("it has no time")?
                / real)
        };
        let ratios = (0..lab.trials(9)).map(ratio).collect::<Result<Vec<_>>>()?;
        println!(
            "{name}: our time ÷ the real harness's: {:.2} (target: within 10%)",
            median(ratios)
        );
    }
    Ok(())
}
