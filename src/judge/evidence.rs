//! The result of a call, in a form that can be held against another engine's or another side's.

use super::captured::Captured;
use super::difference::describe;
use crate::prepare::Prepared;
use crate::text;
use crate::value::{Rule, Type, Value};
use crate::worker::protocol::Ending;

/// What a first call gave.
#[derive(Debug, Clone)]
pub struct Evidence {
    ending: Ending,
    /// The hash of a command's output. An export's may still sit in its C library's buffer.
    output: Option<String>,
}

impl Evidence {
    /// `None` if the call showed no result at all.
    pub fn of(prepared: &Prepared, captured: &Captured, ending: &Ending) -> Option<Self> {
        let is_harness = prepared.abilities.times_itself;
        let ending = Some(ending.clone())
            .filter(|ending| !is_harness || *ending != Ending::Returned(Vec::new()))?;
        let is_number = matches!(&ending, Ending::Returned(values) if !values.is_empty());
        let drive = &prepared.job.drive;
        let has_output = drive.returns_bytes()
            && !(is_number && prepared.abilities.loads_modules_itself)
            || !is_number && drive.is_command() && !is_harness;
        let hashes_output = has_output && prepared.workload.expectation.is_none();
        Some(Self {
            ending,
            output: hashes_output
                .then(|| captured.result(prepared).and_then(text::sha256).ok())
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
        same_ending && !self.has_other_output_than(other)
    }

    pub fn has_other_output_than(&self, other: &Self) -> bool {
        self.output != other.output
    }

    pub fn integer(&self) -> Option<i64> {
        let Ending::Returned(values) = &self.ending else { return None };
        let [Value::Number(number)] = values[..] else { return None };
        matches!(number.ty, Type::I32 | Type::I64).then(|| number.as_i64())
    }

    /// Results that differ get different words.
    pub fn describe(&self) -> String {
        let mut words = describe(&self.ending);
        if words.ends_with('…') {
            let hash = text::sha256(format!("{:?}", self.ending).as_bytes()).unwrap_or_default();
            words += &format!(" (digest {hash:.12})");
        }
        words.extend(self.output.iter().map(|hash| format!(" with output of sha256 {hash:.12}…")));
        words
    }
}
