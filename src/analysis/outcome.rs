//! Whether a command did what was asked of it.

use crate::record::{Case, Command, Reason, Record, Side, Status, Variant};

/// A case that no engine ran has failed, unless somebody wanted that or wasm cannot run it.
pub fn require_an_engine(variants: &mut [Variant]) {
    let has_others = variants.iter().any(|variant| !variant.is_twin());
    let counts = |variant: &&mut Variant| {
        variant.side != Some(Side::Base) && !(has_others && variant.is_twin())
    };
    let variants: Vec<_> = variants.iter_mut().filter(counts).collect();
    if variants.iter().all(|variant| variant.status == Status::Skipped) {
        for variant in variants.into_iter().filter(|variant| variant.reason.is_none()) {
            let advice =
                "No engine ran it. If that is meant, say so with `skip-engines` in wasmbench.toml.";
            variant.fail(
                Reason::NoEngine,
                format!("{}\n{advice}", variant.message.as_deref().unwrap_or_default()),
            );
        }
    }
}

pub fn has_failed(record: &Record) -> bool {
    match record.tool.command {
        // It is there to show how each module would be driven, or why it cannot be.
        Command::List => record
            .variants()
            .any(|variant| matches!(variant.reason, Some(Reason::NotBuilt | Reason::OverBudget))),
        _ => record.cases.iter().any(Case::has_failed),
    }
}

/// Why a record in which no case failed still gives no answer. Other shards may give one.
pub fn lack(record: &Record) -> Option<&'static str> {
    let ran =
        |variant: &Variant| variant.status != Status::Skipped && variant.side != Some(Side::Base);
    let is_unjudged = |case: &Case| !case.comparisons.is_empty() && !is_new(case);
    if record.shard.is_some() || record.tool.command == Command::List {
        None
    } else if !record.variants().any(ran) {
        Some("no case ran; each one's message says why")
    } else if has_no_verdict(record)
        && (!record.cases.iter().any(is_new) || record.cases.iter().any(is_unjudged))
    {
        Some("nothing was judged; each case's message says why")
    } else {
        None
    }
}

pub fn has_no_verdict(record: &Record) -> bool {
    record.tool.command == Command::Compare
        && record.comparisons().all(|comparison| comparison.verdict.is_none())
}

/// Whether the base lacks it, fails it or makes another call. The change that mends that must be
/// able to land.
fn is_new(case: &Case) -> bool {
    let on = |side| case.variants.iter().filter(move |variant| variant.side == Some(side));
    let has_no_base = |head: &Variant| {
        head.warning_details.iter().any(|warning| warning.kind == "other-call")
            || on(Side::Base).any(|base| {
                base.engine == head.engine && (base.status != Status::Ok || base.message.is_some())
            })
    };
    case.only_in == Some(Side::Head)
        || on(Side::Head)
            .any(|head| head.status == Status::Ok && head.message.is_none() && has_no_base(head))
}
