//! Results only: `check`, and the checking that `compare` does where it times nothing.

use super::bless;
use super::context::{Runner, case_record, hold_to_budgets};
use crate::analysis::warning::Warning;
use crate::inspect::Drive;
use crate::judge::Evidence;
use crate::limits::Limit;
use crate::measure::{Variant, agreement};
use crate::record::{self, Reason, Status};
use crate::session::{Build, Session, compile};
use crate::stop::Stop;
use crate::suite::Case;
use crate::suite::expectation::Expected;
use crate::worker::protocol::Purpose;

/// A call that takes longer is not repeated unless `--iterations` asks for it.
const LONGEST_REPEATED_NS: u64 = 1_000_000_000;

pub fn check(runner: &Runner, case: &Case, may_bless: bool) -> record::Case {
    let mut variants = runner.variants(case, None, true);
    let evidence = check_variants(&mut variants);
    if case.drive.as_ref().is_ok_and(Drive::is_listed) {
        hold_to_budgets(&mut variants, &case.settings);
        return case_record(case, variants);
    }
    if may_bless {
        match bless::bless(runner, case, &variants) {
            Ok(None) => {}
            Ok(Some(blessed)) => {
                let mut record = check(runner, &blessed.case, false);
                let expectation = blessed.case.companions.expectation().ok().flatten();
                if expectation
                    .is_some_and(|own| own.ending == Expected::Any && own.checks_no_output())
                {
                    record.variants.iter_mut().for_each(|own| own.warn(&Warning::ChecksNothing));
                }
                return record::Case { blessed: blessed.files, ..record };
            }
            Err((index, stop)) => variants[index].stop(stop),
        }
    }
    for (variant, evidence) in variants.iter_mut().zip(evidence) {
        if let (Some(prepared), Some(evidence)) = (&variant.prepared, evidence)
            && prepared.workload.expectation.is_none()
        {
            let (result, path) = (evidence.describe(), case.shown(&case.companions.own_result));
            let or_bless = if may_bless { "" } else { ", or run `wasmbench check --bless`" };
            let message = format!("no expectation; it gave {result}\nWrite {path}{or_bless}.");
            variant.stop(Stop::new(Status::Error, message).because(Reason::NoExpectation));
        }
    }
    hold_to_budgets(&mut variants, &case.settings);
    case_record(case, variants)
}

/// Returns what each variant's first call gave.
pub(super) fn check_variants(variants: &mut [Variant]) -> Vec<Option<Evidence>> {
    let check = |variant: &mut Variant| {
        variant.attempt(|prepared, record| {
            // Only its phases are wanted. An expected refusal is driven this way too, but checked.
            if matches!(prepared.job.drive, Drive::Load) && prepared.workload.expectation.is_none()
            {
                return Ok(None);
            }
            // Otherwise the worker compiles as it loads, which is quicker, but has one deadline.
            let is_loaded_twice = prepared.job.drive.passes_bytes();
            if compile::is_shared(prepared) || is_loaded_twice || Limit::Compile.changed().is_some()
            {
                compile::module(prepared, record)?;
            }
            let mut session = Session::loaded(prepared, Purpose::Check, Build::cheapest(prepared))?;
            let first = session.call()?;
            let evidence = session.evidence(&first);
            let is_quick = first.timing.total_ns < LONGEST_REPEATED_NS;
            match prepared.case.settings.iterations {
                Some(iterations) => repeat(&mut session, iterations - 1)?,
                // A second operation shows state that the first left behind, or a result that
                // depends on n.
                None if is_quick && prepared.job.drive.loops_itself() => {
                    drop(session.batch(2, false)?)
                }
                None if is_quick => drop(session.call()?),
                None => {}
            }
            Ok(evidence)
        })?
    };
    let evidence: Vec<_> = variants.iter_mut().map(check).collect();
    agreement::require(variants, &evidence);
    evidence
}

fn repeat(session: &mut Session, mut left: u64) -> Result<(), Stop> {
    let mut size = 1;
    while left > 0 {
        let ops = size.min(left);
        // Short batches keep the timeout close to one per call.
        size *=
            if session.batch(ops, false)?.total_ns < 10_000_000 && size < 1 << 28 { 2 } else { 1 };
        left -= ops;
    }
    Ok(())
}
