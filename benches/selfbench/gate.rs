//! How often `compare` and `run` are right.

use crate::lab::{Kernel, Lab, Run, median, report_hits};
use crate::neighbour::quiet_and_busy;
use anyhow::Result;
use rand::seq::SliceRandom;

fn trials(lab: &Lab, count: usize, trial: impl Fn(Kernel) -> Result<Run>) -> Result<Vec<Run>> {
    (0..lab.trials(count)).map(Kernel::of_trial).map(trial).collect()
}

fn is_alarm(run: &Run) -> bool {
    run.code == 3
}

fn error_percent(run: &Run) -> f64 {
    (run.comparison("ratio") - 1.0).abs() * 100.0
}

pub fn identical(lab: &Lab) -> Result<()> {
    quiet_and_busy(|load| {
        let runs =
            trials(lab, 200, |kernel| lab.compare(kernel, kernel, "--threshold 0 --seconds 0.1"))?;
        report_hits(&format!("false alarms, {load}"), &runs, is_alarm);
        report_hits(&format!("ratios within 1% of 1, {load}"), &runs, |run| {
            error_percent(run) <= 1.0
        });
        Ok(())
    })
}

pub fn identical_suite(lab: &Lab) -> Result<()> {
    for case in 0..20 {
        for side in ["base", "head"] {
            lab.copy(&lab.module(Kernel::of_trial(case), false)?, &format!("{side}/case{case}"))?;
        }
    }
    let runs = trials(lab, 50, |_| {
        lab.wasmbench("compare base head --always-measure --threshold 0 --seconds 0.05")
    })?;
    println!(
        "false alarms over 20 cases: {} of {}",
        runs.iter().filter(|run| is_alarm(run)).count(),
        runs.len()
    );
    Ok(())
}

pub fn relinked(lab: &Lab) -> Result<()> {
    let runs = trials(lab, 60, |kernel| {
        let mut relinked = Kernel { unused_stores: rand::random_range(1..=16) * 5, ..kernel };
        relinked.link_order.shuffle(&mut rand::rng());
        lab.compare(kernel, relinked, "")
    })?;
    report_hits("false alarms", &runs, is_alarm);
    report_hits("judged the same", &runs, |run| run.count("same") == 1);
    println!("largest difference: {:.2}%", runs.iter().map(error_percent).fold(0.0, f64::max));
    Ok(())
}

/// The copy is a second engine with no flags, so the true ratio is 1.
pub fn coverage(lab: &Lab) -> Result<()> {
    let run = |kernel| {
        lab.wasmbench(&format!(
            "run {} --define-engine copy= --engine wasmtime,copy",
            lab.module(kernel, false)?
        ))
    };
    let runs = trials(lab, 200, run)?;
    report_hits("95% intervals that hold the truth", &runs, |run| {
        (run.comparison("low")..=run.comparison("high")).contains(&1.0)
    });
    report_hits("ratios within 1% of 1", &runs, |run| error_percent(run) <= 1.0);
    println!(
        "median share of wall time in the code under test: {:.0}%",
        median(runs.iter().map(share_under_test)) * 100.0
    );
    Ok(())
}

/// Counts the long lives' calls, warm-up, lead-in and batches. Set-up and the fuel pass count as
/// overhead.
pub fn share_under_test(run: &Run) -> f64 {
    let figure =
        |variant: &serde_json::Value, field: &str| variant["time"][field].as_f64().unwrap_or(0.0);
    let ns = |variant| {
        figure(variant, "wall_ns_per_op")
            * (figure(variant, "ops")
                + figure(variant, "lead_in_ops")
                + figure(variant, "pilot_ops"))
            + figure(variant, "warmup_ns") * figure(variant, "warmup_ops")
    };
    run.variants().map(ns).sum::<f64>() / 1e9 / run.seconds
}

pub fn pause(lab: &Lab) -> Result<()> {
    for (label, scale) in [("0.1 ms", 1), ("1 ms", 10)] {
        let runs = trials(lab, 12, |kernel| {
            let base = Kernel { units: kernel.units * scale, ..kernel };
            lab.compare(base, Kernel { pause_units: base.units * 10, ..base }, "")
        })?;
        report_hits(
            &format!("a pause in 1 call of 100 found, calls of about {label}"),
            &runs,
            is_alarm,
        );
        println!(
            "  median ratio {:.3}, of a true 1.100",
            median(runs.iter().map(|run| run.comparison("ratio")))
        );
    }
    Ok(())
}

pub fn power(lab: &Lab) -> Result<()> {
    quiet_and_busy(|load| {
        let quiet_rows = [(2.0, "--threshold 1 --seconds 2"), (0.5, "--threshold 0 --seconds 1")];
        let rows =
            [(5.0, "")].into_iter().chain(quiet_rows.into_iter().filter(|_| load == "quiet"));
        for (percent, flags) in rows {
            let runs = trials(lab, 60, |kernel| {
                lab.compare(kernel, kernel.with_more_work(percent), flags)
            })?;
            report_hits(&format!("{percent}% more work found, {load} [{flags}]"), &runs, is_alarm);
        }
        Ok(())
    })
}

/// Each call goes once through its data, and the head's through a sixteenth of it again. Some of the
/// sizes fit a cache alone, but not beside the other side.
pub fn caches(lab: &Lab) -> Result<()> {
    const LINES_PER_UNIT: u32 = 32;
    for kib in [128, 256, 384, 512, 640, 768, 1024, 2048] {
        let (lines, kind) = (kib * 1024 / 64, "memory");
        let base = Kernel { kind, lines, units: lines / LINES_PER_UNIT, ..Kernel::of_trial(0) };
        let head = base.with_more_work(6.25);
        let runs = trials(lab, 10, |_| lab.compare(base, head, ""))?;
        let count = |verdict| runs.iter().map(|run| run.count(verdict)).sum::<usize>();
        println!(
            "{kib} KiB: {} worse and {} same of {}; median ratio {:.3}, of a true 1.063",
            count("worse"),
            count("same"),
            runs.len(),
            median(runs.iter().map(|run| run.comparison("ratio")))
        );
    }
    Ok(())
}
