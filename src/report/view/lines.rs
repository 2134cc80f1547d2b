//! The source lines of a profile.

use super::grid::{Grid, cell, optional, percent};
use crate::record::{Difference, Line, Profile};
use crate::units::duration;

const LONGEST_TEXT: usize = 50;

pub fn place(line: &Line) -> String {
    format!("{}:{}", line.file, line.line)
}

fn text(line: &Line) -> String {
    let text = line.text.as_deref().map_or(&*line.function, str::trim);
    let end = text.char_indices().nth(LONGEST_TEXT).map(|(end, _)| end);
    end.map_or(text.into(), |end| format!("{}…", &text[..end]))
}

/// `labels` are of the subject and the baseline.
pub fn to_blame(difference: &Difference, labels: [String; 2]) -> Grid {
    let [subject, baseline] = labels.map(|label| format!(">{label}"));
    let mut grid = Grid::new(&["line", &subject, &baseline, ">share", "source"]);
    for line in difference.lines.iter().filter(|line| line.share.is_some()) {
        let figures =
            [Some(duration(line.ns)), line.baseline_ns.map(duration), line.share.map(percent)];
        grid.row(
            [cell(place(line))].into_iter().chain(figures.map(optional)).chain([cell(text(line))]),
        );
    }
    grid
}

pub fn dearest(profile: &Profile) -> Grid {
    let mut grid = Grid::new(&["line", ">time", "source"]);
    for line in profile.lines.iter().filter(|line| line.ns > 0.0) {
        grid.row([place(line), duration(line.ns), text(line)].map(cell));
    }
    grid
}
