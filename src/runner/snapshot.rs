//! What `snapshot` keeps of a case: all that is the same on every machine.

use super::check::check_variants;
use super::context::{Runner, case_record, hold_to_budgets};
use crate::measure::{counts, fuel, size};
use crate::record::{self, Memory, Metric};
use crate::suite::Case;

const CALLS: u64 = 16;

/// On the case's first engine.
pub fn exact_figures(runner: &Runner, case: &Case) -> record::Case {
    let engines = runner.engines.for_case(case, false);
    let first = engines.into_iter().find(|engine| !engine.runs_twins());
    let mut variants = Vec::from_iter(first.map(|engine| runner.variant(case, engine, None)));
    check_variants(&mut variants);
    size::measure(&mut variants, &[Metric::GzipSize]);
    for variant in &mut variants {
        variant.attempt(|prepared, record| {
            fuel::count(prepared, record, None)?;
            fuel::count_long_run(prepared, record, 0)?;
            let last = prepared
                .counter()
                .map(|counter| fuel::single_calls(&counter, CALLS))
                .transpose()?;
            record.memory =
                last.and_then(|(_, called)| called.held.linear_bytes).map(Memory::linear);
            Ok(())
        });
    }
    counts::count_allocations(&mut variants);
    hold_to_budgets(&mut variants, &case.settings);
    case_record(case, variants)
}
