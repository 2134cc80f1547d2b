//! For a pull-request comment or a job summary. Whatever a user or guest wrote goes in a code span
//! or block, where it cannot become a link, a mention or markup.

use super::view::{Cell, Grid, Tone, View, notes};
use crate::record::Record;
use crate::text;

/// GitHub refuses a comment of over 65,536 characters.
const MOST_BYTES: usize = 60_000;
/// Messages and warnings may each take this much, so that the tables keep most of the room.
const MOST_BLOCK_BYTES: usize = 12_000;

pub fn render(record: &Record, verbose: bool) -> String {
    let view = View::of(record, verbose);
    let mut page = format!("### wasmbench {}\n", plain(&record.tool.command.to_string()));
    page.extend(
        view.answer
            .iter()
            .chain([&notes::tally(record)])
            .map(|line| format!("\n{}\n", plain(line))),
    );
    page += &block(&view.messages);
    let (warnings, footer) = (view.all_warnings(record), block(&view.notes));
    let warnings = match warnings.len() {
        0 => String::new(),
        count => format!(
            "\n<details><summary>{}</summary>\n{}\n</details>\n",
            text::count(count, "warning"),
            block(&warnings)
        ),
    };
    let mut left_out = 0;
    for grid in &view.grids {
        let room = MOST_BYTES.saturating_sub(page.len() + warnings.len() + footer.len());
        left_out += table(&mut page, grid, room);
    }
    if left_out > 0 {
        page += &format!(
            "\n{} left out; the HTML report has them all.\n",
            text::count(left_out, "row")
        );
    }
    page + &warnings + &footer
}

/// Returns how many rows there was no room for.
fn table(page: &mut String, grid: &Grid, room: usize) -> usize {
    let line = |cells: Vec<String>| format!("| {} |\n", cells.join(" | "));
    let mut text: String = grid.title.iter().map(|title| format!("\n{}\n", plain(title))).collect();
    text += "\n";
    text += &line(grid.headings.iter().map(|heading| in_table(&plain(&heading.text))).collect());
    text += &line(
        grid.headings
            .iter()
            .map(|heading| if heading.is_numeric { "--:" } else { ":--" }.into())
            .collect(),
    );
    let notes: String = grid.notes.iter().map(|note| format!("\n{}\n", plain(note))).collect();
    let mut shown = 0;
    for row in &grid.rows {
        let cell = |index| match row.get(index) {
            Some(Cell { text, tone: Tone::Bad }) => format!("**{}**", in_table(&plain(text))),
            Some(Cell { text, .. }) => in_table(&plain(text)),
            None => String::new(),
        };
        let row = line((0..grid.headings.len()).map(cell).collect());
        if text.len() + row.len() + notes.len() > room {
            break;
        }
        (text, shown) = (text + &row, shown + 1);
    }
    if shown > 0 {
        *page += &(text + &notes);
    }
    grid.rows.len() - shown
}

fn in_table(cell: &str) -> String {
    cell.replace('|', "\\|")
}

/// As it is where no character can mean anything, and otherwise as a code span.
fn plain(text: &str) -> String {
    let text = text::printable(text);
    let is_harmless = |c: char| c.is_alphanumeric() || " ,.;/%+-±×?'[]()▁▂▃▄▅▆▇█".contains(c);
    let is_link =
        text.contains("](") || text.to_lowercase().contains("www.") || text.contains("GH-");
    if text.chars().all(is_harmless)
        && !is_link
        && !text.starts_with([' '])
        && !starts_a_list(&text)
    {
        return text;
    }
    let fence = fence(&text, 1);
    format!("{fence} {text} {fence}")
}

fn starts_a_list(text: &str) -> bool {
    let marker = text.split(' ').next().unwrap_or_default();
    let number = marker.strip_suffix(['.', ')']).unwrap_or("none");
    !marker.is_empty() && marker.chars().all(|c| "+-".contains(c)) || number.parse::<u64>().is_ok()
}

/// More backticks than the text has in a row.
fn fence(text: &str, fewest: usize) -> String {
    "`".repeat(text.split(|c| c != '`').map(|run| run.len() + 1).fold(fewest, usize::max))
}

fn block(paragraphs: &[String]) -> String {
    let mut text = String::new();
    for (index, paragraph) in paragraphs.iter().enumerate() {
        let paragraph = text::printable_lines(paragraph, "  ");
        let paragraph = &paragraph[..paragraph.floor_char_boundary(MOST_BLOCK_BYTES / 4)];
        if text.len() + paragraph.len() > MOST_BLOCK_BYTES {
            text += &format!("and {} more\n", paragraphs.len() - index);
            break;
        }
        text += &format!("{paragraph}\n");
    }
    let fence = fence(&text, 3);
    if text.is_empty() { text } else { format!("\n{fence}text\n{text}{fence}\n") }
}
