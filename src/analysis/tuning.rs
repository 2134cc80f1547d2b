//! Which builds are worth measuring again, and which of those to advise.

use super::ranking::geometric_mean;
use crate::record::{Build, Tuning};
use crate::stats::{Estimate, Standing};
use itertools::Itertools;

const MOST_FINALISTS: usize = 7;
/// The first rounds are short, so a build that seems this much slower may not be.
const SCREENING_SLACK: f64 = 1.05;
/// A smaller gain in size is not worth another setting.
const SIZE_TIE: f64 = 1.01;
/// The chance that any two builds are told apart by mistake.
const FAMILY_ERROR: f64 = 0.05;

/// One case on one engine: each build's time over each other's, by their places among those timed.
pub struct Ratios {
    pub case: String,
    pub between: Vec<Vec<Option<Estimate>>>,
}

/// For each interval, so that choosing the best afterwards cannot make luck look real.
pub fn confidence_among(builds: usize) -> f64 {
    1.0 - FAMILY_ERROR / (builds * builds.saturating_sub(1) / 2).max(1) as f64
}

/// Over the cases in which both ran.
pub fn mean_ratio(all: &[Ratios], build: usize, other: usize) -> Option<Estimate> {
    let ratios: Vec<Estimate> = all.iter().filter_map(|own| own.between[build][other]).collect();
    (!ratios.is_empty()).then(|| geometric_mean(&ratios))
}

fn with_costs(builds: &[Build]) -> impl Iterator<Item = (usize, (f64, f64))> + Clone {
    builds.iter().enumerate().filter_map(|(place, build)| Some((place, build.costs()?)))
}

/// The places of the fastest and of the smallest so far.
pub fn leaders(builds: &[Build]) -> Vec<usize> {
    let least = |cost: fn(&(f64, f64)) -> f64| {
        with_costs(builds).min_by(|one, other| cost(&one.1).total_cmp(&cost(&other.1)))
    };
    [least(|own| own.0), least(|own| own.1)].into_iter().flatten().map(|(place, _)| place).collect()
}

fn smallest(builds: &[Build]) -> Option<usize> {
    let least = with_costs(builds).map(|(_, (_, size))| size).reduce(f64::min)?;
    let tied = with_costs(builds).filter(|(_, (_, size))| *size <= least * SIZE_TIE);
    tied.min_by_key(|(place, _)| builds[*place].changes).map(|(place, _)| place)
}

/// The user's own build, which is the first, and those that may be the best at something.
pub fn finalists(builds: &[Build]) -> Vec<usize> {
    let all = with_costs(builds);
    let least_time = all.clone().map(|(_, (time, _))| time).fold(f64::INFINITY, f64::min);
    let mut near_fastest: Vec<_> =
        all.clone().filter(|(_, (time, _))| *time <= least_time * SCREENING_SLACK).collect();
    near_fastest.sort_by(|one, other| {
        builds[one.0].changes.cmp(&builds[other.0].changes).then(one.1.0.total_cmp(&other.1.0))
    });
    let is_beaten = |(time, size): (f64, f64)| {
        all.clone().any(|(_, other)| {
            other.0 < time && other.1 <= size * SIZE_TIE
                || other.0 <= time * SCREENING_SLACK && other.1 * SIZE_TIE < size
        })
    };
    let unbeaten = all.clone().filter(|(_, own)| !is_beaten(*own));
    let (simplest, others) = near_fastest.split_at(near_fastest.len().min(2));
    let rest = simplest
        .iter()
        .copied()
        .chain(unbeaten)
        .chain(others.iter().copied())
        .map(|(place, _)| place);
    let best = leaders(builds).into_iter().take(1).chain(smallest(builds));
    [0].into_iter().chain(best).chain(rest).unique().take(MOST_FINALISTS).collect()
}

/// `ratios` are from fresh rounds of the `finalists`. A gain below `threshold` does not count.
pub fn conclude(tuning: &mut Tuning, finalists: &[usize], ratios: &[Ratios], threshold: f64) {
    let builds = &mut tuning.builds;
    for (timed, &place) in finalists.iter().enumerate() {
        let ratio = mean_ratio(ratios, timed, 0);
        (builds[place].time_ratio, builds[place].interval) =
            (ratio.map(|own| own.value), ratio.and_then(|own| own.interval));
        let slower = ratios.iter().filter_map(|own| Some((&own.case, own.between[timed][0]?)));
        let slower = slower.filter(|(_, ratio)| {
            ratio.standing(0.0) == Standing::Above && ratio.value > 1.0 + threshold
        });
        builds[place].hurts_most = slower
            .max_by(|one, other| one.1.value.total_cmp(&other.1.value))
            .map(|(case, ratio)| (case.clone(), ratio.value));
    }
    let running: Vec<(usize, usize, (f64, f64))> = finalists
        .iter()
        .enumerate()
        .filter_map(|(timed, place)| Some((timed, *place, builds[*place].costs()?)))
        .collect();
    let is_slower = |timed, other| {
        mean_ratio(ratios, timed, other)
            .is_some_and(|own| own.standing(threshold) == Standing::Above)
    };
    let mut tied = Vec::new();
    for &(timed, place, (_, size)) in &running {
        let beats = |&(other, other_place, (_, other_size)): &(usize, usize, (f64, f64))| {
            let is_no_worse = !is_slower(other, timed) && other_size <= size * SIZE_TIE;
            let is_no_better = other_size * SIZE_TIE >= size && !is_slower(timed, other);
            // Of two that are alike in both, the simpler stays.
            is_no_worse && (!is_no_better || builds[other_place].changes < builds[place].changes)
        };
        builds[place].is_unbeaten = !running.iter().any(beats);
        tied.extend(running.iter().all(|(other, ..)| !is_slower(timed, *other)).then_some(place));
    }
    let time = |place: &usize| builds[*place].time_ratio.unwrap_or(f64::INFINITY);
    tied.sort_by(|one, other| {
        builds[*one].changes.cmp(&builds[*other].changes).then(time(one).total_cmp(&time(other)))
    });
    let mut names = tied.into_iter().map(|place| builds[place].name.clone());
    (tuning.fastest, tuning.tied) = (names.next(), names.collect());
    tuning.smallest = smallest(builds).map(|place| builds[place].name.clone());
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::record::Size;

    /// Each build has its changes, time and size. Every ratio is known to within `error`.
    fn concluded(builds: &[(usize, f64, u64)], error: f64) -> Tuning {
        let build = |(place, &(changes, time, size)): (usize, &(usize, f64, u64))| Build {
            name: place.to_string(),
            changes,
            time_ratio: Some(time),
            size: Some(Size { brotli_bytes: Some(size), ..Size::default() }),
            ..Build::default()
        };
        let mut tuning =
            Tuning { builds: builds.iter().enumerate().map(build).collect(), ..Tuning::default() };
        let chosen = finalists(&tuning.builds);
        let ratio = |one: usize, other: usize| {
            let value = builds[one].1 / builds[other].1;
            Some(Estimate { value, interval: Some((value / error, value * error)) })
        };
        let between = chosen
            .iter()
            .map(|one| chosen.iter().map(|other| ratio(*one, *other)).collect())
            .collect();
        conclude(&mut tuning, &chosen, &[Ratios { case: "a".into(), between }], 0.02);
        tuning
    }

    #[test]
    fn the_simpler_of_a_tie_is_advised() {
        let tuning = concluded(
            &[
                (0, 1.0, 2000),
                (3, 0.74, 1540),
                (1, 0.75, 1900),
                (3, 1.35, 1400),
                (2, 1.4, 1405),
                (1, 1.2, 2500),
            ],
            1.01,
        );
        assert_eq!((tuning.fastest.as_deref(), tuning.smallest.as_deref()), (Some("2"), Some("4")));
        assert_eq!(tuning.tied, ["1"]);
        assert!(
            tuning.builds[1].is_unbeaten
                && !tuning.builds[0].is_unbeaten
                && !tuning.builds[5].is_unbeaten
        );
        assert_eq!(tuning.builds[4].hurts_most, Some(("a".into(), 1.4)));
    }

    #[test]
    fn a_gain_that_may_be_noise_wins_nothing() {
        let builds = [(0, 1.0, 100), (1, 0.9, 100)];
        assert_eq!(concluded(&builds, 1.1).fastest.as_deref(), Some("0"));
        assert_eq!(concluded(&builds, 1.01).fastest.as_deref(), Some("1"));
    }
}
