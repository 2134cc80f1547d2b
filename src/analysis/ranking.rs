//! Orders three or more engines by their mean time over the cases that all of them ran.

use crate::record::{Case, Metric, Record};
use crate::stats::Estimate;
use itertools::Itertools;

pub struct Ranking<'a> {
    pub baseline: &'a str,
    /// The fastest first, each with its time over the baseline's.
    pub engines: Vec<(&'a str, Estimate)>,
    pub cases: usize,
}

pub fn of(record: &Record) -> Option<Ranking<'_>> {
    let timed = record.variants().filter(|own| own.time.is_some() && own.side.is_none());
    let engines: Vec<&str> = timed.map(|own| own.engine.as_str()).unique().collect();
    if engines.len() < 3 {
        return None;
    }
    // Where all engines ran, each case has the same one first.
    let with_baseline = |baseline: &'_ str| -> Vec<Vec<Estimate>> {
        let of_case = |case| engines.iter().map(|own| ratio(case, own, baseline)).collect();
        record.cases.iter().filter_map(of_case).collect()
    };
    let (baseline, ratios) = engines
        .iter()
        .map(|own| (*own, with_baseline(own)))
        .max_by_key(|(_, ratios)| ratios.len())?;
    let mean =
        |index: usize| geometric_mean(&ratios.iter().map(|case| case[index]).collect::<Vec<_>>());
    let mut ranked: Vec<_> =
        engines.iter().enumerate().map(|(index, own)| (*own, mean(index))).collect();
    ranked.sort_by(|one, other| one.1.value.total_cmp(&other.1.value));
    (!ratios.is_empty()).then_some(Ranking { baseline, engines: ranked, cases: ratios.len() })
}

fn ratio(case: &Case, engine: &str, baseline: &str) -> Option<Estimate> {
    if engine == baseline {
        return Some(Estimate::exact(1.0));
    }
    let mut times = case.comparisons.iter().filter(|own| own.metric == Metric::Time);
    let own = times.find(|own| own.subject.engine == engine && own.baseline.engine == baseline)?;
    Some(Estimate { value: own.ratio?, interval: own.low.zip(own.high) })
}

/// The cases were measured apart, so their errors add as squares. The interval holds for these
/// cases, and says nothing of other programs.
pub fn geometric_mean(ratios: &[Estimate]) -> Estimate {
    let count = ratios.len() as f64;
    let value = (ratios.iter().map(|own| own.value.ln()).sum::<f64>() / count).exp();
    let factor = |end: fn((f64, f64)) -> f64| {
        let squares = ratios.iter().map(|own| Some((end(own.interval?) / own.value).ln().powi(2)));
        Some((squares.sum::<Option<f64>>()?.sqrt() / count).exp())
    };
    let factors = factor(|(low, _)| low).zip(factor(|(_, high)| high));
    Estimate { value, interval: factors.map(|(down, up)| (value / down, value * up)) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn four_like_errors_halve() {
        let within = |value: f64| Estimate { value, interval: Some((value / 1.21, value * 1.21)) };
        let mean = geometric_mean(&[1.0, 1.0, 4.0, 4.0].map(within));
        let (low, high) = mean.interval.unwrap();
        for (got, wanted) in [(mean.value, 2.0), (low, 2.0 / 1.1), (high, 2.2)] {
            assert!((got - wanted).abs() < 1e-9, "{got}");
        }
        assert!(
            geometric_mean(&[within(1.0), Estimate { value: 1.0, interval: None }])
                .interval
                .is_none()
        );
    }
}
