//! Scripts: `NAME.wasmbench.mjs`, whose `bench_*` exports are cases.

use super::expectation::{Expectation, Expected};
use crate::inspect::drive::{Drive, Entry, SCRIPT_CASES_MARK, Script};
use crate::inspect::script::Outline;
use crate::value::{Number, Type};
use std::path::Path;

pub(super) fn entries(path: &Path, text: &str) -> Vec<Entry> {
    let listed = text.lines().last().and_then(|line| line.strip_prefix(SCRIPT_CASES_MARK));
    if let Some(Ok(cases)) = listed.map(serde_json::from_str::<Vec<(String, Option<String>)>>) {
        let entry = |(name, baseline): (String, _)| Entry {
            export: Some(name.clone()),
            shares_expectation: false,
            invocation: None,
            drive: Ok(Drive::Script(Script {
                name,
                baseline,
                is_listed: true,
                ..Script::default()
            })),
        };
        return cases.into_iter().map(entry).collect();
    }
    let (outline, mut entries) = (Outline::of(path, text), Vec::new());
    if let Some(error) = outline.error {
        return vec![Entry::whole_module(Err(format!("{error}. Correct its syntax")))];
    }
    for (name, sizes) in outline.exports.into_iter().filter(|(name, _)| name.starts_with("bench_"))
    {
        let each = sizes.iter().copied().map(Some).chain(sizes.is_empty().then_some(None));
        for size in each {
            let script =
                Script { name: name.clone(), size, sizes: sizes.clone(), ..Script::default() };
            let export = Some(script.case_name());
            entries.push(Entry {
                invocation: None,
                export,
                shares_expectation: true,
                drive: Ok(Drive::Script(script)),
            });
        }
    }
    if entries.is_empty() {
        let advice = "nothing to call; write a case as `export function bench_NAME() { … }`";
        entries.push(Entry::whole_module(Err(advice.into())));
    }
    entries
}

/// JavaScript's numbers have no type, so a result takes that of its expectation.
pub fn result_type(expectation: Option<&Expectation>) -> Option<Type> {
    let Expected::Values(literals) = &expectation?.ending else { return None };
    let literal = literals.first()?;
    Some(match (literal.ty, Number::parse(Type::I64, &literal.text)) {
        (Some(ty), _) => ty,
        (None, Ok(number)) if literal.tolerance.is_none() => {
            if i32::try_from(number.as_i64()).is_ok() { Type::I32 } else { Type::I64 }
        }
        _ => Type::F64,
    })
}
