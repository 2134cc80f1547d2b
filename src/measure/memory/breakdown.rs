//! Splits a worker's resident memory by the mappings that it lies in.

use crate::os::Mapping;
use crate::record::Breakdown;
use crate::worker::protocol::Survey;
use std::ops::Range;

/// More than a thread's heap or stack reserves, and less than wasmtime does for a memory.
const LEAST_RESERVATION: u64 = 128 << 20;

/// `twin` is the file of a library twin.
pub fn of(
    resident_bytes: u64,
    mappings: &[Mapping],
    survey: &Survey,
    twin: Option<&str>,
) -> Breakdown {
    let resident_in = |ranges: &[Range<u64>]| -> u64 {
        let overlaps = |own: &Range<u64>| {
            ranges.iter().any(|other| own.start < other.end && other.start < own.end)
        };
        mappings
            .iter()
            .filter(|mapping| overlaps(&mapping.range))
            .map(|mapping| mapping.resident_bytes)
            .sum()
    };
    // wasmtime does not say where a GC heap or a component's memory lies, but their shape shows.
    let mut linear = survey.memories.clone().unwrap_or_default();
    let mut unknown = reserved_regions(mappings);
    unknown.retain(|region| linear.iter().all(|known| known.start != region.start));
    let gc_heap =
        unknown.iter().rposition(|region| region.end - region.start == survey.gc_heap_bytes);
    let gc_heap = gc_heap.map(|index| unknown.remove(index));
    if survey.memories.is_none() && twin.is_none() {
        linear = unknown;
    }
    let twin_code =
        mappings.iter().filter(|mapping| !mapping.is_writable && Some(&*mapping.file) == twin);
    let code: Vec<_> =
        twin_code.map(|mapping| mapping.range.clone()).chain(survey.code.clone()).collect();

    let mut left = resident_bytes;
    let mut take = |bytes: u64| {
        let taken = bytes.min(left);
        left -= taken;
        taken
    };
    Breakdown {
        linear_bytes: take(resident_in(&linear)),
        code_bytes: take(resident_in(&code)),
        tables_and_gc_bytes: take(
            resident_in(gc_heap.as_slice()).saturating_add(survey.table_bytes),
        ),
        other_bytes: left,
    }
}

/// Writable stretches that have a large reservation behind them to grow into.
fn reserved_regions(mappings: &[Mapping]) -> Vec<Range<u64>> {
    let is_reservation = |mapping: &Mapping| {
        !mapping.is_accessible && mapping.range.end - mapping.range.start >= LEAST_RESERVATION
    };
    let region = |stretch: &[Mapping]| {
        let (reservation, before) =
            stretch.split_last().filter(|(last, _)| is_reservation(last))?;
        let end = reservation.range.start;
        let mut start = end;
        for mapping in before.iter().rev() {
            if !mapping.is_writable || mapping.range.end != start {
                break;
            }
            start = mapping.range.start;
        }
        (start < end).then_some(start..end)
    };
    mappings.split_inclusive(is_reservation).filter_map(region).collect()
}

/// The mean of several, whose parts add up to `resident_bytes` despite rounding.
pub fn mean(all: &[Breakdown], resident_bytes: u64) -> Option<Breakdown> {
    let mean = |part: fn(&Breakdown) -> u64| {
        all.iter().map(part).sum::<u64>().checked_div(all.len() as u64)
    };
    let (linear_bytes, code_bytes) = (mean(|one| one.linear_bytes)?, mean(|one| one.code_bytes)?);
    let tables_and_gc_bytes = mean(|one| one.tables_and_gc_bytes)?;
    let other_bytes =
        resident_bytes.checked_sub(linear_bytes + code_bytes + tables_and_gc_bytes)?;
    Some(Breakdown { linear_bytes, code_bytes, tables_and_gc_bytes, other_bytes })
}
