//! The parts of a module that grew, for `compare --explain`.

use super::grid::{Grid, bytes, cell};
use crate::record::{Case, module_of};
use crate::units;

const USUAL_ROWS: usize = 10;

pub fn grid(case: &Case, verbose: bool) -> Option<Grid> {
    let mut grid = Grid::new(&["function or data", ">base", ">head", ">change"]);
    let shown = if verbose { usize::MAX } else { USUAL_ROWS };
    for own in case.size_changes.iter().take(shown) {
        let change = own.head_bytes as f64 - own.base_bytes as f64;
        let sizes =
            [own.base_bytes, own.head_bytes].map(|size| bytes(Some(size).filter(|size| *size > 0)));
        let change =
            cell(format!("{}{}", if change > 0.0 { "+" } else { "" }, units::bytes(change)));
        grid.row([cell(&own.name)].into_iter().chain(sizes).chain([change]));
    }
    let more = case.size_changes.len().saturating_sub(shown);
    grid.notes.extend((more > 0).then(|| format!("and {more} more; --verbose shows all")));
    let module = module_of(&case.name);
    (!grid.rows.is_empty()).then(|| grid.titled(format!("{module}: what grew, before compression")))
}
