//! Finds a case that works until a deadline, and so takes the same time at any speed.

use super::variant::Variant;
use crate::analysis::warning::Warning;
use crate::session::{Build, Session};
use crate::worker::protocol::{Purpose, Timing};

/// Of a shorter call, noise could take away as much.
const SHORTEST_NS: u64 = 50_000;
const LEAST_SPEED_UP: u64 = 4;

/// Makes one call with a fast clock, and holds it against the variant's `first` calls.
pub fn look_for(variant: &mut Variant, first: &[Timing], build: Build) {
    let Some(prepared) = &variant.prepared else { return };
    let usual_ns = first.iter().map(|call| call.ns).min().unwrap_or(0);
    if !prepared.case.uses.clock || !prepared.abilities.can_speed_up_clock || usual_ns < SHORTEST_NS
    {
        return;
    }
    // One that fails with such a clock has a time limit, which is another matter.
    let call = Session::loaded(prepared, Purpose::FastClock, build).and_then(|mut own| own.call());
    if call.is_ok_and(|call| LEAST_SPEED_UP * call.timing.ns < usual_ns) {
        variant.record.warn(&Warning::WorksUntilDeadline);
    }
}
