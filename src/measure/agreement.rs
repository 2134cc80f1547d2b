//! Without an expectation, the engines of a case must at least agree with each other.

use super::differing_output::{self, kept_output};
use super::variant::Variant;
use crate::analysis::warning::Warning;
use crate::judge::Evidence;
use crate::record::{self, Status};
use crate::session::{Build, Session};
use crate::stop::{Stop, WrongOutput};
use crate::worker::protocol::Purpose;

/// Takes each variant's first call, if it made one. Stops the unchecked variants that differ from
/// the first of their side.
pub fn require(variants: &mut [Variant], evidence: &[Option<Evidence>]) {
    for (index, own) in evidence.iter().enumerate() {
        let Some(own) = own else {
            note_missing_result(&mut variants[index]);
            continue;
        };
        variants[index].record.result = own.integer();
        let record = &variants[index].record;
        let is_apart = |variant: &Variant| {
            variant.record.twin_of.is_some()
                && variant
                    .prepared
                    .as_ref()
                    .is_some_and(|prepared| prepared.case.companions.twin_result.is_some())
        };
        let is_peer = |other: &usize| {
            variants[*other].record.side == record.side && !is_apart(&variants[*other])
        };
        let reference =
            (0..index).filter(is_peer).find_map(|other| Some((other, evidence[other].as_ref()?)));
        let Some((other, reference)) =
            reference.filter(|(_, reference)| !record.checked && !reference.agrees_with(own))
        else {
            continue;
        };
        if varies(&variants[other], reference) {
            variants[index].record.warn(&Warning::ResultVaries);
            continue;
        }
        let record::Variant { engine, build, .. } = &variants[other].record;
        let engine = build.as_ref().map_or(engine.clone(), |build| format!("the build `{build}`"));
        variants[index].attempt(|prepared, _| {
            let message = format!(
                "got {}, but {engine} got {} (call 1)\nIn {}. Fix the difference, or write a \
                 .result file with a tolerance or `any`.",
                own.describe(),
                reference.describe(),
                prepared.shown
            );
            let kept = own.has_other_output_than(reference).then(|| kept_output(prepared, None));
            let wrong_output =
                kept.flatten().map(|kept| Box::new(WrongOutput { name: None, kept }));
            Err::<(), _>(Stop { wrong_output, ..Stop::new(Status::Wrong, message) })
        });
    }
    differing_output::explain(variants);
}

fn note_missing_result(variant: &mut Variant) {
    if variant.prepared.as_ref().is_some_and(|prepared| prepared.abilities.times_itself) {
        variant.record.checked = false;
        variant.record.warn(&Warning::NoResultPrinted);
    }
}

/// Notes the result of a variant that has no expectation, if `repeats` more workers give it too.
pub fn note_if_steady(variant: &mut Variant, first: &Evidence, repeats: usize) {
    let is_unchecked = variant.prepared.is_some() && !variant.record.checked;
    if is_unchecked && !(0..repeats).any(|_| varies(variant, first)) {
        variant.record.steady_result = Some(first.describe());
    }
}

fn varies(variant: &Variant, first: &Evidence) -> bool {
    let again = variant.prepared.as_ref().and_then(|prepared| {
        let mut session =
            Session::loaded(prepared, Purpose::Time, Build::cheapest(prepared)).ok()?;
        let answer = session.call().ok()?;
        session.evidence(&answer)
    });
    again.is_some_and(|again| !again.agrees_with(first))
}
