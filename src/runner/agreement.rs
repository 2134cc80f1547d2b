//! Without an expectation, the engines of a case must at least agree with each other.

use super::difference::describe;
use super::session::{Build, Session};
use super::{Stop, Variant};
use crate::record::Status;
use crate::text;
use crate::value::{Rule, Type, Value};
use crate::worker::protocol::{Answer, Code, Ending, Purpose};

/// What a first call gave.
#[derive(Debug, Clone)]
pub struct Evidence {
    ending: Ending,
    /// The hash of a command's output. An export's may still sit in its C library's buffer.
    stdout: Option<String>,
}

impl Evidence {
    /// `None` if the call showed no result at all.
    pub fn of(session: &Session, answer: &Answer) -> Option<Self> {
        let job = &session.prepared.job;
        let is_harness = matches!(job.code, Code::Harness { .. });
        let ending = answer
            .ending
            .clone()
            .filter(|ending| !is_harness || *ending != Ending::Returned(Vec::new()))?;
        let hashes_output =
            job.drive.is_command() && !is_harness && session.prepared.expectation.is_none();
        Some(Self {
            ending,
            stdout: hashes_output
                .then(|| session.worker.stdout().and_then(text::sha256).ok())
                .flatten(),
        })
    }

    pub fn agrees_with(&self, other: &Self) -> bool {
        let same = |pair: (&Value, &Value)| match pair {
            (Value::Number(a), Value::Number(b)) => Rule::equal_to(*a).accepts(*b),
            (a, b) => a == b,
        };
        let same_ending = match (&self.ending, &other.ending) {
            (Ending::Returned(a), Ending::Returned(b)) => {
                a.len() == b.len() && a.iter().zip(b).all(same)
            }
            (a, b) => a == b,
        };
        same_ending && self.stdout == other.stdout
    }

    fn integer(&self) -> Option<i64> {
        let Ending::Returned(values) = &self.ending else { return None };
        let [Value::Number(number)] = values[..] else { return None };
        matches!(number.ty, Type::I32 | Type::I64).then(|| number.as_i64())
    }

    pub fn describe(&self) -> String {
        match &self.stdout {
            Some(hash) => {
                format!("{} with output of sha256 {}…", describe(&self.ending), &hash[..12])
            }
            None => describe(&self.ending),
        }
    }
}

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
        let is_peer = |other: &usize| variants[*other].record.side == record.side;
        let reference =
            (0..index).filter(is_peer).find_map(|other| Some((other, evidence[other].as_ref()?)));
        let Some((other, reference)) =
            reference.filter(|(_, reference)| !record.checked && !reference.agrees_with(own))
        else {
            continue;
        };
        if varies(&variants[other], reference) {
            let warning = "its result differs from run to run, so the engines cannot be held to \
                           agree; put `any` in its .result file";
            variants[index].record.warnings.push(warning.into());
            continue;
        }
        let engine = variants[other].record.engine.clone();
        variants[index].attempt(|prepared, _| {
            let message = format!(
                "got {}, but {engine} got {} (call 1)\nIn {}. Fix the difference, or write a \
                 .result file with a tolerance or `any`.",
                own.describe(),
                reference.describe(),
                prepared.shown
            );
            Err::<(), _>(Stop::new(Status::Wrong, message))
        });
    }
}

fn note_missing_result(variant: &mut Variant) {
    if variant
        .prepared
        .as_ref()
        .is_some_and(|prepared| matches!(prepared.job.code, Code::Harness { .. }))
    {
        variant.record.checked = false;
        variant.record.warnings.push("its harness prints no result, so it is not checked".into());
    }
}

fn varies(variant: &Variant, first: &Evidence) -> bool {
    let again = variant.prepared.as_ref().and_then(|prepared| {
        let mut session =
            Session::loaded(prepared, Purpose::Time, Build::cheapest(prepared)).ok()?;
        let answer = session.call().ok()?;
        Evidence::of(&session, &answer)
    });
    again.is_some_and(|again| !again.agrees_with(first))
}
