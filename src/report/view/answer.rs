//! The few lines that lead a report, and answer what its command asks.

use super::{notes, rows};
use crate::analysis::ranking;
use crate::record::{Command, Geomean, Record, Tuning};
use crate::text::{self, printable};

/// The table below has the rest.
const MOST_REGRESSIONS: usize = 10;

pub fn lines(record: &Record) -> Vec<String> {
    let own = match record.tool.command {
        Command::Compare => verdicts(record),
        Command::Run | Command::Other(_) => ratios(record),
        Command::Profile if !record.has_sides() => ratios(record),
        Command::Tune => record.tuning.iter().filter_map(winners).collect(),
        _ => return Vec::new(),
    };
    origins(record).chain(failures(record)).chain(own).collect()
}

/// What explains every change, or may, and so comes before them.
fn origins(record: &Record) -> impl Iterator<Item = String> {
    let all = record.warning_details.iter().filter(|warning| warning.kind == "other-toolchain");
    let suspects = record.bisection.iter().flat_map(|found| match &found.suspects[..] {
        [commit] => vec![format!("the first commit that is worse is {commit}")],
        all => [&[format!("it became worse within these {} commits:", all.len())], all].concat(),
    });
    all.map(|warning| warning.message.clone()).chain(suspects).map(|line| printable(&line))
}

fn failures(record: &Record) -> Option<String> {
    let names: Vec<String> = record
        .cases
        .iter()
        .filter(|case| case.has_failed())
        .map(|case| printable(&case.name))
        .collect();
    (!names.is_empty())
        .then(|| format!("{} failed: {}", text::count(names.len(), "case"), text::some_of(&names)))
}

fn winners(tuning: &Tuning) -> Option<String> {
    let (fastest, smallest) = tuning.fastest.as_ref().zip(tuning.smallest.as_ref())?;
    Some(printable(&format!("the fastest build is `{fastest}`, and the smallest is `{smallest}`")))
}

fn verdicts(record: &Record) -> Vec<String> {
    let mut lines = notes::regressions(record);
    if lines.len() > MOST_REGRESSIONS {
        let more = lines.split_off(MOST_REGRESSIONS).len();
        lines.push(format!("and {more} more"));
    }
    lines.push(rows::verdict_counts(record));
    lines
}

/// A sentence for each engine that has a baseline. A ranking says the same of three or more.
fn ratios(record: &Record) -> Vec<String> {
    if ranking::of(record).is_some() {
        return Vec::new();
    }
    let sentence = |Geomean { subject, baseline, ratio, cases, .. }: &Geomean| {
        let mut own =
            record.comparisons().filter(|own| (&own.subject, &own.baseline) == (subject, baseline));
        let figure = match own.find_map(rows::ratio).filter(|_| *cases == 1) {
            Some(with_interval) => with_interval,
            None => rows::factor(*ratio),
        };
        let mean = (*cases > 1).then(|| format!(" (the geometric mean of {cases} cases)"));
        printable(&format!(
            "{subject} takes {figure} as long as {baseline}{}",
            mean.unwrap_or_default()
        ))
    };
    record.geomeans.iter().map(sentence).collect()
}
