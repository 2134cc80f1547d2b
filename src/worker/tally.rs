//! The sum of what a guest reported during some calls.

use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Tally {
    pub counters: BTreeMap<String, f64>,
    /// In the order in which they were first entered.
    pub spans: Vec<SpanTally>,
    pub bytes_per_op: Option<u64>,
    pub items_per_op: Option<u64>,
    pub alloc_calls: u64,
    pub alloc_bytes: f64,
    pub peak_heap_bytes: u64,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct SpanTally {
    /// The names of the spans around it, and then its own.
    pub path: Vec<String>,
    pub calls: u64,
    pub exclusive_ns: u64,
}

impl Tally {
    pub fn span(&mut self, path: &[String]) -> &mut SpanTally {
        let index = self.spans.iter().position(|span| span.path == path).unwrap_or_else(|| {
            self.spans.push(SpanTally { path: path.to_vec(), ..SpanTally::default() });
            self.spans.len() - 1
        });
        &mut self.spans[index]
    }

    pub fn add(&mut self, other: Self) {
        for (name, amount) in other.counters {
            *self.counters.entry(name).or_default() += amount;
        }
        for other in other.spans {
            let span = self.span(&other.path);
            span.calls += other.calls;
            span.exclusive_ns += other.exclusive_ns;
        }
        self.bytes_per_op = other.bytes_per_op.or(self.bytes_per_op);
        self.items_per_op = other.items_per_op.or(self.items_per_op);
        self.alloc_calls += other.alloc_calls;
        self.alloc_bytes += other.alloc_bytes;
        self.peak_heap_bytes = self.peak_heap_bytes.max(other.peak_heap_bytes);
    }
}
