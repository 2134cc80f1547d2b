//! `compare` on two suites: base and head measured in the same rounds, time spent where it is in
//! doubt.

mod case;
mod spare_time;
mod timing;
mod trial;

use super::check;
use super::context::{Runner, case_record, hold_to_budgets};
use crate::os::interrupt;
use crate::record::{self, Side};
use crate::suite::Case;
use case::CaseComparison;
use spare_time::SpareTime;

/// A case and its namesake on the other side. At least one is there.
pub struct Pair {
    pub base: Option<Case>,
    pub head: Option<Case>,
}

/// How many noisy comparisons a case with these settings gives.
pub fn noisy_comparisons(settings: &crate::suite::Settings) -> usize {
    let metrics = settings.metrics().into_iter().filter(|metric| metric.is_noisy()).count();
    metrics * settings.engine.as_ref().map_or(1, Vec::len)
}

/// Hands each case to `finished` as it is settled. `starting` hears of each case that is taken up.
pub fn compare(
    runner: &Runner,
    pairs: &[Pair],
    confidence: f64,
    starting: &dyn Fn(&str),
    finished: &mut dyn FnMut(record::Case),
) {
    let (mut doubtful, mut spare) = (Vec::new(), SpareTime::new());
    for pair in pairs {
        let record = match (&pair.base, &pair.head) {
            (Some(base), Some(head)) => {
                starting(&head.name);
                let mut comparison = CaseComparison::start(runner, base, head, confidence);
                spare.collect(&comparison);
                if comparison.is_doubtful() && !interrupt::requested() {
                    doubtful.push(comparison);
                    continue;
                }
                comparison.finish()
            }
            (None, Some(head)) => {
                let mut variants = runner.variants(head, Some(Side::Head), false);
                check::check_variants(&mut variants);
                hold_to_budgets(&mut variants, &head.settings);
                record::Case { only_in: Some(Side::Head), ..case_record(head, variants) }
            }
            (Some(base), None) => {
                // It may be on one side only because it is broken there, which has to be told.
                let variants = match base.drive {
                    Ok(_) => Vec::new(),
                    Err(_) => runner.variants(base, Some(Side::Base), false),
                };
                record::Case { only_in: Some(Side::Base), ..case_record(base, variants) }
            }
            (None, None) => continue,
        };
        if interrupt::requested() {
            break;
        }
        finished(record);
    }
    for (waiting, mut comparison) in (1..=doubtful.len()).rev().zip(doubtful) {
        starting(&comparison.head.name);
        // After Ctrl-C, a case that has had its own time is still a finished one.
        let as_it_stood = comparison.as_it_stands();
        spare.spend_on(&mut comparison, waiting);
        let record = comparison.finish();
        finished(if interrupt::requested() { as_it_stood } else { record });
    }
}
