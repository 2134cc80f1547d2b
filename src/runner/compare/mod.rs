//! `compare` on two suites: base and head measured in the same rounds, time spent where it is in
//! doubt.

mod contest;

use super::{Runner, case_record, check};
use crate::os::interrupt;
use crate::record::{self, Side};
use crate::suite::Case;
use contest::Contest;

/// A doubtful case takes at most this many times its own budget.
const MOST_BUDGETS: f64 = 10.0;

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
    let mut doubtful = Vec::new();
    let mut spare_ns = 0.0;
    for pair in pairs {
        let (record, contest) = match (&pair.base, &pair.head) {
            (Some(base), Some(head)) => {
                starting(&head.name);
                let mut contest = Contest::start(runner, base, head, confidence);
                spare_ns += contest.measure_for(head.settings.budget_ns());
                if contest.is_doubtful() {
                    (None, Some(contest))
                } else {
                    (Some(contest.finish()), None)
                }
            }
            (None, Some(head)) => {
                let mut variants = runner.variants(head, Some(Side::Head), false);
                check::check_variants(&mut variants);
                (
                    Some(record::Case { only_in: Some(Side::Head), ..case_record(head, variants) }),
                    None,
                )
            }
            (Some(base), None) => {
                // It may be on one side only because it is broken there, which has to be told.
                let variants = match base.drive {
                    Ok(_) => Vec::new(),
                    Err(_) => runner.variants(base, Some(Side::Base), false),
                };
                (
                    Some(record::Case { only_in: Some(Side::Base), ..case_record(base, variants) }),
                    None,
                )
            }
            (None, None) => continue,
        };
        if interrupt::requested() {
            break;
        }
        record.into_iter().for_each(&mut *finished);
        doubtful.extend(contest);
    }
    let mut waiting = doubtful.len();
    for mut contest in doubtful {
        starting(&contest.head.name);
        let gift_ns = (spare_ns / waiting as f64)
            .min((MOST_BUDGETS - 1.0) * contest.head.settings.budget_ns());
        waiting -= 1;
        // After Ctrl-C, a case that has had its own time is still a finished one.
        let as_it_stood = contest.snapshot();
        spare_ns += contest.measure_for(gift_ns) - gift_ns;
        let record = contest.finish();
        finished(if interrupt::requested() { as_it_stood } else { record });
    }
}
