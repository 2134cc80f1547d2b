//! How long `tune` takes, and how often it names a winner where there is none.

use crate::lab::{Kernel, Lab, PROGRAM, succeed};
use anyhow::Result;
use std::process::Command;

const LINK_ORDERS: [[usize; 4]; 4] = [[3, 2, 1, 0], [1, 3, 0, 2], [2, 0, 3, 1], [0, 3, 2, 1]];

pub fn durations(lab: &Lab) -> Result<()> {
    for language in ["c", "rust"] {
        succeed(Command::new(PROGRAM).args(["init", "--lang", language]).arg(lab.path(language)))?;
        let run = lab.wasmbench(&format!("tune {language}"))?;
        let builds = run.record["tuning"]["builds"].as_array().map_or(0, Vec::len);
        println!("the {language} example: {builds} builds in {:.1} s", run.seconds);
    }
    Ok(())
}

pub fn false_winners(lab: &Lab) -> Result<()> {
    let (trials, mut winners) = (lab.trials(60), 0);
    for trial in 0..trials {
        let own = Kernel::of_trial(trial);
        let mut arguments = format!("tune {} --only-variants", lab.module(own, false)?);
        for (link_order, number) in LINK_ORDERS.into_iter().zip(0..) {
            let relinked = Kernel { link_order, unused_stores: number + trial as u32, ..own };
            arguments += &format!(" --variant copy{number}=path:{}", lab.module(relinked, false)?);
        }
        winners += usize::from(lab.wasmbench(&arguments)?.record["tuning"]["fastest"] != "yours");
    }
    println!("among relinked copies, a winner in {winners} of {trials} runs");
    Ok(())
}
