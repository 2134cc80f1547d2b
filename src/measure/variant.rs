//! A case on an engine, and what is known of it so far.

use crate::prepare::Prepared;
use crate::record::{self, Status};
use crate::stop::{Stop, WrongOutput};
use crate::text;
use std::sync::Arc;

#[derive(Clone)]
pub struct Variant {
    pub record: record::Variant,
    /// `None` once it has stopped.
    pub prepared: Option<Arc<Prepared>>,
    /// What it stopped for, until that has been held against a right one.
    pub wrong_output: Option<Box<WrongOutput>>,
    /// Once it is timed: what an operation takes with its untimed set-up, which sizes later passes.
    pub whole_op_ns: Option<f64>,
}

impl Variant {
    /// Runs one step, unless an earlier one stopped the variant.
    pub fn attempt<T>(
        &mut self,
        step: impl FnOnce(&Arc<Prepared>, &mut record::Variant) -> Result<T, Stop>,
    ) -> Option<T> {
        let result = step(self.prepared.as_ref()?, &mut self.record);
        result.map_err(|stop| self.stop(stop)).ok()
    }

    pub fn stop(&mut self, Stop { status, reason, message, wrong_output }: Stop) {
        (self.prepared, self.wrong_output) = (None, wrong_output);
        let record = &mut self.record;
        (record.status, record.reason, record.message) =
            (status, reason, Some(text::clipped(&message)));
        record.checked &= matches!(status, Status::Ok | Status::Wrong);
        // A wrong result yields no figures.
        (record.time, record.memory, record.counts, record.phases) = (None, None, None, None);
    }
}
