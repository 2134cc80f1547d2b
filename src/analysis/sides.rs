//! What holds for a base and a head, whether they were measured together or apart.

use super::warning::Warning;
use crate::record::{self, Metric, Reason, Side, Status, Variant};

/// Otherwise their statuses say why there is nothing to compare. One that trapped as expected is
/// `ok`, but has a message and no figures.
pub fn can_be_paired(base: &Variant, head: &Variant) -> bool {
    base.status == Status::Ok && base.message.is_none() && !head.status.is_failure()
}

/// Whether a comparison's case has an engine or a side that should have been judged, and was not.
/// A new case has nothing to be judged against.
pub fn has_gap(case: &record::Case) -> bool {
    let is_excused =
        |own: &Variant| own.status == Status::Ok || own.reason == Some(Reason::LeftOut);
    let is_compared =
        |own: &Variant| case.comparisons.iter().any(|one| one.subject.engine == own.engine);
    match case.only_in {
        Some(side) => side == Side::Base,
        None => case.variants.iter().any(|own| !is_compared(own) && !is_excused(own)),
    }
}

/// Two sides may be compared only if they make the same call in the same scope. Set-up, and the
/// way that bytes come back, are part of the code.
pub fn other_call([base, head]: [Option<&str>; 2]) -> Option<Warning> {
    let call = |words: &str| {
        let (call, rest) = words.rsplit_once(')').unwrap_or((words, ""));
        (call.to_owned(), rest.contains(record::ON_FRESH_INSTANCE))
    };
    let (base, head) = base.zip(head).filter(|(base, head)| call(base) != call(head))?;
    Some(Warning::OtherCall { base: base.into(), head: head.into() })
}

/// Why what is known of two sides rules out a verdict on this metric.
pub fn obstacle(head: &Variant, metric: Metric) -> Option<&str> {
    if head.status == Status::Skipped {
        return Some("the base ran, but the head was skipped");
    } else if head.message.is_some() {
        return Some("the base ran, but the head is not measured");
    }
    let rules_out = |kind: &str| {
        kind == "other-call" && metric.needs_a_call()
            || kind == "works-until-deadline" && metric == Metric::Time
    };
    head.warning_details
        .iter()
        .find(|warning| rules_out(&warning.kind))
        .map(|warning| &*warning.message)
}

/// What a head fails with if both sides have a steady result, and not the same one.
pub fn changed_result(base: &Variant, head: &Variant) -> Option<String> {
    let (before, after) = base.steady_result.as_ref().zip(head.steady_result.as_ref())?;
    (before != after).then(|| format!(
        "its result changed from {before} to {after}, and no expectation says which is right\nIf \
         the new one is, run `wasmbench check --bless` on the head, and commit what that writes."
    ))
}

/// What built it, without the paths, since each side has its files in another place.
pub fn toolchain(variant: &Variant) -> Option<String> {
    let words = variant.built_by.as_ref()?.split(' ').filter(|word| !word.contains('/'));
    Some(words.collect::<Vec<_>>().join(" "))
}

/// What else than the code differs between two variants of one engine.
pub fn other_differences(base: &Variant, head: &Variant) -> Vec<Warning> {
    let built = toolchain(base).zip(toolchain(head)).filter(|(base, head)| base != head);
    let amounts = |own: &Variant| {
        own.counts.as_ref().map_or([None; 2], |own| [own.bytes_per_op, own.items_per_op])
    };
    let work = ["bytes", "items"].into_iter().zip(amounts(base).into_iter().zip(amounts(head)));
    let work = work.filter_map(|(unit, (base, head))| {
        let (base, head) = base.zip(head).filter(|(base, head)| base != head)?;
        Some(Warning::WorkChanged { unit, base, head })
    });
    let built = built.map(|(base, head)| Warning::BuiltDifferently { base, head });
    built.into_iter().chain(work).collect()
}
