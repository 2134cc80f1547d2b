//! Where a change of `compare` comes from.

use crate::record::{Basis, Case, ChangedFunction, Record};
use crate::text::{self, printable};
use crate::units;

const MOST_FUNCTIONS: usize = 5;

/// A note for each case that is worse or better, and one for all that were untouched.
pub fn notes(record: &Record) -> Vec<String> {
    let changed = record.cases.iter().filter_map(|case| {
        let lines = of_case(case);
        (!lines.is_empty())
            .then(|| format!("what changed in {}:\n{}", printable(&case.name), lines.join("\n")))
    });
    let is_untouched =
        |case: &&Case| case.comparisons.iter().any(|one| one.basis == Some(Basis::Untouched));
    let names: Vec<_> =
        record.cases.iter().filter(is_untouched).map(|case| printable(&case.name)).collect();
    let untouched = (!names.is_empty()).then(|| {
        format!(
            "{}: both sides execute the same code, and no change of 5% was seen;\n--always-measure \
         measures them in full",
            text::some_of(&names)
        )
    });
    changed.chain(untouched).collect()
}

fn of_case(case: &Case) -> Vec<String> {
    let changes = || case.comparisons.iter().filter(|comparison| comparison.is_change());
    let mut lines: Vec<String> = changes()
        .filter_map(|one| Some(format!("{}: {}", one.metric.name(), one.message.as_ref()?)))
        .collect();
    match case
        .changed_functions
        .as_deref()
        .filter(|_| changes().any(|one| one.metric.needs_a_call()))
    {
        Some([]) => lines
            .push("no function that it executes; look at its data, its inputs and its host".into()),
        Some(all) => {
            lines.extend(all.iter().take(MOST_FUNCTIONS).map(describe));
            lines.extend(
                (all.len() > MOST_FUNCTIONS).then(|| "and more, which the record has".into()),
            );
        }
        None => {}
    }
    lines
}

fn describe(function: &ChangedFunction) -> String {
    let [base, head] = function.fuel_per_op;
    let [base_calls, head_calls] = function.calls_per_op.map(units::amount);
    let how = match function.has_other_code {
        _ if base == 0.0 && head > 0.0 => "new".into(),
        _ if head == 0.0 && base > 0.0 => "no longer executed".into(),
        true => "other code".into(),
        false if base_calls != head_calls => format!("from {base_calls} calls to {head_calls}"),
        false => "the same code".to_owned(),
    };
    let fuel =
        format!("{}{}", if head < base { '-' } else { '+' }, units::amount((head - base).abs()));
    format!("{fuel:>7} fuel  {} ({how})", printable(&function.name))
}
