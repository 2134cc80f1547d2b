//! The tables of `memory`.

use super::grid::{Cell, Grid, Tone, bytes, cell, optional, toned};
use super::rows::per_variant;
use crate::record::{Leak, Memory, Record};
use crate::units;

pub fn grids(record: &Record) -> Vec<Grid> {
    let totals =
        per_variant(record, &["scope", ">resident", ">peak", ">linear", "growth"], |_, variant| {
            let Some(memory) = &variant.memory else { return Vec::new() };
            let sizes = [memory.resident_bytes, memory.peak(), memory.linear_bytes].map(bytes);
            [cell(memory.scope.name())]
                .into_iter()
                .chain(sizes)
                .chain(memory.leak.map(growth))
                .collect()
        });
    let headings = [">linear", ">code", ">tables, GC", ">rest", "per iteration", ">runtime"];
    let parts = of_measured(record, &headings, |memory| {
        let parts = memory.breakdown.map(|own| {
            [own.linear_bytes, own.code_bytes, own.tables_and_gc_bytes, own.other_bytes]
        });
        let parts = [0, 1, 2, 3].map(|index| bytes(parts.map(|parts| parts[index])));
        let series: Vec<f64> =
            memory.iterations.iter().filter_map(|own| Some(own.resident_bytes? as f64)).collect();
        Some(
            parts
                .into_iter()
                .chain([cell(sparkline(&series, FLAT_BYTES, 16)), bytes(memory.runtime_bytes)])
                .collect(),
        )
    });
    let headings =
        [">held", ">calls each", ">first", ">one more", ">private", ">page tables", ">per GiB"];
    let mut instances = of_measured(record, &headings, |memory| {
        let own = memory.instances?;
        let sizes = [own.first_bytes, own.marginal_bytes, own.private_bytes, own.page_table_bytes];
        let sizes = sizes.map(Some).map(bytes);
        let most = optional(own.most_per_process.map(|most| format!("{most} per process")));
        let calls = optional(own.calls.map(|calls| calls.to_string()));
        Some(
            [cell(own.count.to_string()), calls]
                .into_iter()
                .chain(sizes)
                .chain([cell(own.per_gib.to_string()), most])
                .collect(),
        )
    });
    instances.headings.extend(Grid::new(&["limit"]).headings);
    let of_scripts = of_measured(record, &[">JavaScript heap", "linear memories"], |memory| {
        let each: Vec<String> =
            memory.each_linear_bytes.iter().map(|own| units::bytes(*own as f64)).collect();
        (memory.js_heap_bytes.is_some() || each.len() > 1)
            .then(|| vec![bytes(memory.js_heap_bytes), cell(each.join(", "))])
    });
    let more = [
        of_scripts.titled("in JavaScript, after a collection"),
        parts.titled("where the resident memory lies; the runtime's comes on top, once"),
        instances.titled("live instances; a twin's is a process"),
    ];
    [totals].into_iter().chain(more.into_iter().filter(|grid| !grid.rows.is_empty())).collect()
}

fn of_measured(
    record: &Record,
    headings: &[&str],
    figures: impl Fn(&Memory) -> Option<Vec<Cell>>,
) -> Grid {
    let mut grid = Grid::new(&[&["case", "engine"], headings].concat());
    for case in &record.cases {
        let mut name = case.name.as_str();
        for variant in &case.variants {
            let Some(figures) = variant.memory.as_ref().and_then(&figures) else { continue };
            grid.row(
                [cell(std::mem::take(&mut name)), cell(&variant.engine)].into_iter().chain(figures),
            );
        }
    }
    grid
}

pub fn growth(leak: Leak) -> Cell {
    let unit = if leak.per_call { "/call" } else { "/op" };
    let per_op = |bytes: f64| {
        if bytes < 999.5 {
            format!("{} B{unit}", units::significant(bytes))
        } else {
            units::bytes(bytes) + unit
        }
    };
    match (leak.bytes_per_op, leak.bound_bytes_per_op) {
        (Some(rate), _) => toned(&format!("leaks {}", per_op(rate)), Tone::Bad),
        (_, bound) => {
            optional(bound.map(|bound| format!("no growth above {}", per_op(bound.max(0.01)))))
        }
    }
}

/// A change of less than this does not fill a sparkline, so that a page more looks flat.
const FLAT_BYTES: f64 = 1024.0 * 1024.0;

pub fn sparkline(series: &[f64], least_range: f64, longest: usize) -> String {
    const BARS: [char; 8] = ['▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];
    let highest = |values: &[f64]| values.iter().copied().fold(f64::MIN, f64::max);
    let low = series.iter().copied().fold(f64::MAX, f64::min);
    let range = (highest(series) - low).max(least_range).max(f64::MIN_POSITIVE);
    let bar =
        |values: &[f64]| BARS[(((highest(values) - low) / range * 7.0).round() as usize).min(7)];
    series.chunks(series.len().div_ceil(longest).max(1)).map(bar).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sparkline_shows_growth_and_not_noise() {
        assert_eq!(sparkline(&[0.0, 100.0, 300.0, 700.0], 10.0, 16), "▁▂▄█");
        assert_eq!(sparkline(&[500.0, 501.0, 500.0], 100.0, 16), "▁▁▁");
        assert_eq!(sparkline(&[1.0; 1000], 1.0, 16).chars().count(), 16);
        assert_eq!(sparkline(&[], 1.0, 16), "");
    }
}
