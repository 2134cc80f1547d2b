//! `profile` for one case.

use super::context::{Runner, case_record, hold_to_budgets};
use super::run::{self, Timed};
use super::what_if;
use crate::measure::Variant;
use crate::measure::profile::{self, valgrind};
use crate::record;
use crate::suite::Case;

pub fn profile(runner: &Runner, case: &Case) -> record::Case {
    let asked = runner.asked.profiling.clone().unwrap_or_default();
    if let Some(tool) = asked.tool {
        let engines = runner.engines.for_case(case, true).into_iter();
        let engines = engines.map(|engine| engine.for_valgrind().unwrap_or(engine));
        let mut variants: Vec<Variant> =
            engines.map(|own| runner.variant(case, own, None)).collect();
        valgrind::profile(&mut variants, tool);
        hold_to_budgets(&mut variants, &case.settings);
        return case_record(case, variants);
    } else if asked.is_static {
        let mut variants = runner.variants(case, None, true);
        profile::without_running(&mut variants, &asked);
        return case_record(case, variants);
    }
    let Timed { mut variants, comparisons, .. } = run::time(runner, case);
    let (differences, notes) = profile::explain(&mut variants, &comparisons, case, &asked);
    let what_if = if asked.why { what_if::measure(runner, case, &variants) } else { Vec::new() };
    hold_to_budgets(&mut variants, &case.settings);
    record::Case { comparisons, differences, notes, what_if, ..case_record(case, variants) }
}

/// Just enough to show its signs.
pub fn brief(runner: &Runner, case: &Case) -> record::Case {
    profile(runner, &case.with_settings(|settings| settings.seconds = Some(0.2)))
}
