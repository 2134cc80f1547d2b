//! Lines two profiles up by source line. No I/O.

use crate::record::Line;
use similar::{Algorithm, DiffTag};
use std::collections::BTreeMap;

/// In standard errors. With fewer, one of a hundred equal lines would often be blamed.
pub const MARGIN: f64 = 3.0;
const MOST_LINES: usize = 100;
/// So many of the first lines come with so many neighbours on each side.
const WITH_NEIGHBOURS: usize = 10;
const NEIGHBOURS: u32 = 3;
const LONGEST_TEXT: usize = 200;

/// The text of each file, which is empty if it cannot be read.
pub type Texts = BTreeMap<String, String>;

pub struct Side<'a> {
    pub lines: &'a [Line],
    /// The time that its lines have their shares of.
    pub ns_per_op: f64,
    pub samples: f64,
}

/// The subject's lines, by their part in the difference. `times` are the subject's and the baseline's.
pub fn between(sides: [Side; 2], times: [f64; 2], is_real: bool, texts: &Texts) -> Vec<Line> {
    let [subject, baseline] = &sides;
    let mut rows: BTreeMap<(String, u32), (Line, [f64; 2])> = BTreeMap::new();
    let mut moves = BTreeMap::new();
    for (side, line) in subject
        .lines
        .iter()
        .map(|line| (0, line))
        .chain(baseline.lines.iter().map(|line| (1, line)))
    {
        let mut place = (line.file.clone(), line.line);
        if side == 1
            && let Some(file) =
                counterpart(&line.file, subject.lines).filter(|file| **file != line.file)
        {
            let numbers =
                moves.entry(&line.file).or_insert_with(|| moved(&texts[&line.file], &texts[file]));
            place = numbers.get(&line.line).map_or(place, |number| (file.clone(), *number));
        }
        let blank = Line { file: place.0.clone(), line: place.1, ..line.clone() };
        rows.entry(place).or_insert((blank, [0.0; 2])).1[side] += line.ns / sides[side].ns_per_op;
    }
    let gap = times[0] - times[1];
    let row = |(line, shares): (Line, [f64; 2])| {
        let [ns, baseline_ns] = [0, 1].map(|side| shares[side] * times[side]);
        let margin_ns = MARGIN * standard_error(shares, times, [subject.samples, baseline.samples]);
        let is_to_blame = is_real && (ns - baseline_ns) * gap.signum() > margin_ns;
        Line {
            ns,
            baseline_ns: Some(baseline_ns),
            margin_ns: Some(margin_ns),
            share: is_to_blame.then(|| (ns - baseline_ns) / gap),
            ..line
        }
    };
    let mut lines: Vec<Line> = rows.into_values().map(row).collect();
    let weight = |line: &Line| (line.share.unwrap_or(0.0), line.ns);
    lines.sort_by(|one, other| {
        weight(other).partial_cmp(&weight(one)).unwrap_or(std::cmp::Ordering::Equal)
    });
    lines
}

/// Of the difference between two shares of two times, from the number of samples alone.
pub fn standard_error(shares: [f64; 2], times: [f64; 2], samples: [f64; 2]) -> f64 {
    let variance = |side: usize| {
        times[side].powi(2) * (shares[side] * (1.0 - shares[side])).max(1.0 / samples[side])
            / samples[side]
    };
    (variance(0) + variance(1)).sqrt()
}

/// The file among `lines` whose path ends most like this one, in any version of its package.
fn counterpart<'a>(file: &str, lines: &'a [Line]) -> Option<&'a String> {
    let plain = |path| regex::regex!(r"-\d+\.\d+[^/]*/").replace_all(path, "/");
    let own = plain(file);
    let common = |other| {
        plain(other)
            .rsplit('/')
            .zip(own.rsplit('/'))
            .take_while(|(one, other)| one == other)
            .count()
    };
    let (length, other) = lines
        .iter()
        .map(|line| (common(&line.file), &line.file))
        .max_by_key(|(length, other)| (*length, *other == file))?;
    (length > 0).then_some(other)
}

/// The new number of each old line. One that was edited goes with the line in its place.
fn moved(old: &str, new: &str) -> BTreeMap<u32, u32> {
    let [old, new] = [old, new].map(|text| text.lines().map(str::trim).collect::<Vec<_>>());
    let steps = similar::capture_diff_slices(Algorithm::Patience, &old, &new);
    // Otherwise the two files only share a name.
    let equal = steps.iter().filter(|step| step.tag() == DiffTag::Equal);
    let is_one_file =
        2 * equal.map(|step| step.old_range().len()).sum::<usize>() >= old.len().min(new.len());
    let kept = steps
        .iter()
        .map(|step| step.as_tag_tuple())
        .filter(|(tag, ..)| is_one_file && matches!(tag, DiffTag::Equal | DiffTag::Replace));
    let pairs = kept.flat_map(|(_, before, after)| before.zip(after));
    pairs.map(|(before, after)| (before as u32 + 1, after as u32 + 1)).collect()
}

/// The first of them, followed by their neighbours.
pub fn with_text(mut lines: Vec<Line>, texts: &Texts) -> Vec<Line> {
    lines.truncate(MOST_LINES);
    let first: Vec<Line> = lines.iter().take(WITH_NEIGHBOURS).cloned().collect();
    for Line { file, line: middle, .. } in first {
        let last = texts[&file].lines().count() as u32;
        for line in
            middle.saturating_sub(NEIGHBOURS).max(1)..=middle.saturating_add(NEIGHBOURS).min(last)
        {
            if !lines.iter().any(|known| known.file == file && known.line == line) {
                lines.push(Line { file: file.clone(), line, ..Line::default() });
            }
        }
    }
    for line in &mut lines {
        let text = texts[&line.file].lines().nth(line.line as usize - 1);
        line.text =
            text.map(|text| text.replace('\t', "    ").chars().take(LONGEST_TEXT).collect());
    }
    lines
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The subject takes 200 ns and the baseline 100. Returns the lines to blame.
    fn blamed(subject: &[(u32, f64)], baseline: &[(u32, f64)], samples: f64) -> Vec<u32> {
        let files = [
            ("head/x-1.1/a.c", "new\nnew\nfirst\nsecond, edited\nthird"),
            ("base/x-1.0/a.c", "first\nsecond\nthird"),
        ];
        let lines = [(0, subject), (1, baseline)].map(|(side, costs): (usize, _)| {
            Vec::from_iter(costs.iter().map(|&(line, ns)| Line {
                file: files[side].0.into(),
                line,
                ns,
                ..Line::default()
            }))
        });
        let sides = [(0, 200.0), (1, 100.0)].map(|(side, ns_per_op): (usize, _)| Side {
            lines: &lines[side],
            ns_per_op,
            samples,
        });
        let all = between(
            sides,
            [200.0, 100.0],
            true,
            &files.map(|(file, text)| (file.into(), text.into())).into(),
        );
        all.iter().filter(|line| line.share.is_some()).map(|line| line.line).collect()
    }

    #[test]
    fn a_line_that_has_only_moved_or_is_within_the_error_gets_no_blame() {
        let baseline = [(1, 60.0), (2, 20.0), (3, 20.0)];
        assert_eq!(
            blamed(&[(1, 30.0), (3, 61.0), (4, 89.0), (5, 20.0)], &baseline, 1000.0),
            [4, 1]
        );
        assert!(blamed(&[(3, 120.0), (4, 40.0), (5, 40.0)], &baseline, 10.0).is_empty());
        assert!(
            moved("mod a;\nmod b;\n}", "fn c() {\nd();\n}").is_empty(),
            "they only share a name"
        );
    }
}
