//! How often `bisect` names the commit in which a step was planted.

use crate::lab::{Kernel, Lab, median, succeed};
use anyhow::Result;
use std::process::Command;

const COMMITS: u32 = 64;

pub fn planted_step(lab: &Lab) -> Result<()> {
    let git = |words: &str| {
        let identity =
            ["-c", "user.name=a", "-c", "user.email=a@example.com", "-c", "commit.gpgsign=false"];
        succeed(Command::new("git").args(identity).args(words.split(' ')).current_dir(lab.path("")))
    };
    git("init -q")?;
    let mut outcomes = [Vec::new(), Vec::new()];
    for trial in 0..lab.trials(20) {
        let step = rand::random_range(1..=COMMITS);
        for commit in 0..=COMMITS {
            // Every commit moves the code.
            let kernel = Kernel {
                unused_stores: commit % 16 * 5,
                link_order: [3, 0, 1, 2],
                ..Kernel::of_trial(trial)
            };
            lab.copy(
                &lab.module(kernel.with_more_work(if commit < step { 0.0 } else { 5.0 }), false)?,
                "history/m",
            )?;
            git("add history")?;
            git(&format!("commit -q --allow-empty -m c{commit}"))?;
        }
        for (metric, outcomes) in ["fuel", "time"].into_iter().zip(&mut outcomes) {
            let Ok(run) =
                lab.wasmbench(&format!("bisect HEAD~{COMMITS} HEAD history --metric {metric}"))
            else {
                outcomes.push(("no answer", f64::NAN));
                continue;
            };
            let suspects =
                run.record["bisection"]["suspects"].as_array().cloned().unwrap_or_default();
            let holds_it = suspects
                .iter()
                .any(|line| line.as_str().is_some_and(|line| line.ends_with(&format!(" c{step}"))));
            let outcome = if !holds_it {
                "wrong"
            } else if suspects.len() == 1 {
                "found"
            } else {
                "a range"
            };
            outcomes.push((outcome, run.seconds));
        }
    }
    for (label, outcomes) in ["fuel (target: all found)", "time (target: 19 in 20, none wrong)"]
        .into_iter()
        .zip(outcomes)
    {
        let count = |kind| {
            format!("{kind} {}", outcomes.iter().filter(|(outcome, _)| *outcome == kind).count())
        };
        let counts = ["found", "a range", "no answer", "wrong"].map(count).join(", ");
        println!(
            "by {label}: {counts}; {:.1} s a run",
            median(outcomes.iter().map(|(_, seconds)| *seconds))
        );
    }
    Ok(())
}
