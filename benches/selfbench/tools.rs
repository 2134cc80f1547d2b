//! The targets of `build`, `memory`, `profile` and the guest libraries.

use crate::lab::{Lab, PROGRAM, median, succeed};
use anyhow::Result;
use std::process::Command;
use std::time::Instant;

/// The wall time of a command, in the lab's folder.
pub fn seconds(lab: &Lab, arguments: &str) -> Result<f64> {
    let mut command = Command::new(PROGRAM);
    let started = Instant::now();
    succeed(command.args(arguments.split(' ')).current_dir(lab.path("")))?;
    Ok(started.elapsed().as_secs_f64())
}

pub fn median_ms(lab: &Lab, arguments: &str) -> Result<f64> {
    Ok(1e3 * median((0..11).map(|_| seconds(lab, arguments)).collect::<Result<Vec<_>>>()?))
}

pub fn build(lab: &Lab) -> Result<()> {
    for language in ["c", "rust"] {
        let first = seconds(lab, &format!("init {language} --lang {language}"))?
            + seconds(lab, &format!("run {language}"))?;
        let again = median_ms(lab, &format!("build {language}"))?;
        println!(
            "{language}: from init to a ratio in {first:.1} s; an unchanged build in {again:.0} ms"
        );
    }
    let source = "#include <wasmbench.h>\n#include <stdlib.h>\nstatic int pair(void) { void *p = \
                  malloc(32); WASMBENCH_KEEP(p); free(p); return 0; }\nstatic int churn(wasmbench \
                  *b) { return WASMBENCH_ITER(b, pair()); }\nWASMBENCH_LOOP(churn)";
    lab.write("plain.c", source)?;
    lab.write("counting.c", format!("#define WASMBENCH_COUNT_ALLOCATIONS\n{source}"))?;
    let run = lab.wasmbench(
        "compare plain.c counting.c --engine wasmtime,native --seconds 3 --threshold 1000 \
         --precision 1",
    )?;
    for variant in run.variants() {
        let ns = variant["time"]["ns_per_op"].as_f64().unwrap_or(f64::NAN);
        println!(
            "malloc and free alone, {} {} (the head can count them): {ns:.1} ns",
            variant["engine"], variant["side"]
        );
    }
    Ok(())
}

pub fn leak(lab: &Lab) -> Result<()> {
    let source = "#include <stdlib.h>\nvoid *volatile kept;\nint benchmarkRun(void) { for \
                  (volatile int i = 0; i < 10000; i++); kept = malloc(100); return 0; }";
    lab.write("leak.c", source)?;
    let ns = lab
        .wasmbench("run leak.c --engine wasmtime --seconds 0.1")?
        .variants()
        .find_map(|own| own["time"]["ns_per_op"].as_f64());
    for variant in lab.wasmbench("memory leak.c")?.variants() {
        let rate = variant["memory"]["leak"]["bytes_per_op"].as_f64().unwrap_or(f64::NAN);
        println!(
            "malloc(100) in a call of {:.0} µs leaks {rate:.1} B on {}",
            ns.unwrap_or(f64::NAN) / 1e3,
            variant["engine"]
        );
    }
    let builtin = lab.wasmbench("memory --builtin")?;
    let leaks =
        builtin.variants().filter(|own| own["memory"]["leak"]["bytes_per_op"].is_number()).count();
    println!("leaks in the built-in suite: {leaks} of {}", builtin.variants().count());
    Ok(())
}

pub fn profile(lab: &Lab) -> Result<()> {
    let (mut times, mut slowdowns) = (Vec::new(), Vec::new());
    for case in ["sort", "lzw", "tree", "nbody", "sha256"] {
        let run = lab.wasmbench(&format!("profile --builtin --case c/{case}"))?;
        slowdowns
            .extend(run.variants().filter_map(|own| own["profile"]["sampling_slowdown"].as_f64()));
        times.push(run.seconds);
    }
    let most = |values: &[f64]| values.iter().copied().fold(f64::MIN, f64::max);
    println!("a profile takes {:.1} s, and at most {:.1} s", median(times.clone()), most(&times));
    println!(
        "sampling adds {:.1}%, and at most {:.1}%",
        100.0 * median(slowdowns.clone()),
        100.0 * most(&slowdowns)
    );
    Ok(())
}
