//! What follows from a case's expectation before anything runs.

use crate::inspect::Drive;
use crate::record::Status;
use crate::stop::Stop;
use crate::suite::expectation::{Expectation, Expected};
use crate::suite::fault_kinds::{REFUSAL_KINDS, same_kind};
use crate::suite::{Case, Code, Workload};
use crate::value::{Number, Rule, Type};

/// Where a call returns bytes, `stdout` and `sha256` speak of those, and nothing of what it prints.
pub fn as_it_applies(mut expectation: Expectation, case: &Case) -> Expectation {
    if case.drive.as_ref().is_ok_and(Drive::returns_bytes) {
        expectation.returned = expectation.returned.or(expectation.stdout.take());
    }
    expectation.stdout.take_if(|_| case.settings.ignores_stdout());
    expectation
}

/// The rules that workers apply to every call; `None` if each must end exactly like the first.
pub fn rules(Workload { code, drive, expectation, .. }: &Workload) -> Option<Vec<Rule>> {
    let ending = expectation.as_ref().map_or(&Expected::Any, |expectation| &expectation.ending);
    let types = match (drive, ending) {
        (Drive::Export(export), _) => &export.results[..],
        // Its output must repeat, which a worker knows without a rule.
        (Drive::Script(_), Expected::Success) => return None,
        (Drive::Script(script), _) => &script.results[..],
        // It has a harness of its own.
        _ if matches!(code, Code::Script(_)) => &[Type::I32],
        (Drive::ComponentExport { .. }, Expected::Any) => &[],
        (Drive::ComponentExport { .. }, Expected::Values(literals)) => {
            let loose = literals.first().filter(|literal| literal.tolerance.is_some())?;
            return Some(vec![loose.rule(loose.ty.unwrap_or(Type::F64))?]);
        }
        _ => return None,
    };
    let rule = |(index, ty): (usize, &Type)| match ending {
        Expected::Values(literals) => literals.get(index)?.rule(*ty),
        Expected::Success if *ty != Type::Other => Some(Rule::Equal(Number::new(*ty, 0))),
        _ => None,
    };
    // A literal that does not fit its result fails the first call, before any rule is needed.
    Some(types.iter().enumerate().map(|result| rule(result).unwrap_or(Rule::Any)).collect())
}

/// What becomes of a variant whose module is not valid, which its expectation may ask for.
pub fn invalid(shown: &str, expectation: Option<&Expectation>, cause: &str) -> Stop {
    match expectation.map(|expectation| &expectation.ending) {
        Some(Expected::Refusal(expected)) if same_kind(&REFUSAL_KINDS, expected, cause) => {
            Stop::new(Status::Ok, "refused as expected, so there is nothing to measure")
        }
        Some(Expected::Refusal(expected)) => Stop::new(
            Status::Wrong,
            format!(
                "expected validation {expected}, got {cause}\nCorrect {shown} or its .result file."
            ),
        ),
        _ => Stop::new(
            Status::Error,
            format!("{shown} is not a valid module; rebuild it or copy it again: {cause}"),
        ),
    }
}
