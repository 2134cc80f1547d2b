//! The table that leads a run on three or more engines.

use super::grid::{Grid, cell};
use super::rows::ratio_within;
use crate::analysis::ranking::{self, Ranking};
use crate::record::Record;
use crate::text;

pub fn grid(record: &Record) -> Option<Grid> {
    let Ranking { baseline, engines, cases } = ranking::of(record)?;
    let mut grid = Grid::new(&[">rank", "engine", &format!("time vs {baseline}"), "version"]);
    let (mut rank, mut highest) = (0, 0.0);
    for (place, (engine, ratio)) in engines.into_iter().enumerate() {
        let (low, high) = ratio.interval.unwrap_or((0.0, f64::INFINITY));
        if place == 0 || low > highest {
            (rank, highest) = (place + 1, high);
        }
        let figure = if engine == baseline {
            "1.00×".into()
        } else {
            ratio_within(ratio.value, ratio.interval)
        };
        let version = record
            .variants()
            .filter(|own| own.engine == engine)
            .find_map(|own| own.engine_version.as_deref());
        grid.row([&rank.to_string(), engine, &figure, version.unwrap_or_default()].map(cell));
    }
    grid.notes.push("Engines whose 95% intervals overlap share a rank.".into());
    Some(grid.titled(format!(
        "ranking: the geometric mean of the {} that all of these ran",
        text::count(cases, "case")
    )))
}
