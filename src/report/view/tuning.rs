//! The table and the advice of `tune`.

use super::grid::{Grid, Tone, bytes, cell, optional, toned};
use super::rows::ratio_within;
use crate::record::{Build, Tuning};
use crate::text;

const MUCH_SMALLER: f64 = 0.95;

pub fn grid(tuning: &Tuning, verbose: bool) -> Grid {
    let mut grid = Grid::new(&["build", "time", ">raw", ">gzip", ">brotli", "", "hurts most"]);
    let is_shown = |build: &&Build| {
        verbose
            || tuning.is_users_own(build)
            || build.is_unbeaten
            || build.failure.is_some()
            || !marks(tuning, build).is_empty()
    };
    let mut shown: Vec<&Build> = tuning.builds.iter().filter(is_shown).collect();
    let time = |build: &Build| {
        if tuning.is_users_own(build) { 0.0 } else { build.time_ratio.unwrap_or(f64::INFINITY) }
    };
    shown.sort_by(|one, other| time(one).total_cmp(&time(other)));
    for build in &shown {
        let time = match (build.time_ratio, build.interval) {
            _ if build.failure.is_some() => toned("failed", Tone::Bad),
            _ if tuning.is_users_own(build) => cell("1.00×"),
            (Some(ratio), None) => cell(format!("about {ratio:.2}×")),
            (ratio, interval) => optional(ratio.map(|ratio| ratio_within(ratio, interval))),
        };
        let size = build.size.clone().unwrap_or_default();
        let sizes =
            [size.gzip_bytes.and(Some(size.bytes)), size.gzip_bytes, size.brotli_bytes].map(bytes);
        let hurts =
            optional(build.hurts_most.as_ref().map(|(case, ratio)| format!("{case} {ratio:.2}×")));
        grid.row(
            [cell(&build.name), time]
                .into_iter()
                .chain(sizes)
                .chain([toned(&marks(tuning, build).join(", "), Tone::Good), hurts]),
        );
    }
    let beaten = tuning.builds.len() - shown.len();
    grid.notes.extend((beaten > 0).then(|| {
        format!("{} had no advantage; --verbose shows all.", text::count(beaten, "more build"))
    }));
    grid
}

fn marks(tuning: &Tuning, build: &Build) -> Vec<&'static str> {
    let is = |name: &Option<String>| name.as_ref() == Some(&build.name);
    // Where the user's own build is in the tie, nothing has won.
    let has_winner = tuning.tied.is_empty()
        || tuning.builds.first().map(|own| &own.name) != tuning.fastest.as_ref();
    let marks = [
        (is(&tuning.fastest) && has_winner, "fastest"),
        (tuning.tied.contains(&build.name) || is(&tuning.fastest) && !has_winner, "tie in time"),
        (is(&tuning.smallest), "smallest"),
    ];
    marks.into_iter().filter(|(applies, _)| *applies).map(|(_, mark)| mark).collect()
}

/// Paragraphs.
pub fn advice(tuning: &Tuning) -> Vec<String> {
    let advise = |goal: &str, name: &Option<String>| {
        let place = tuning.builds.iter().position(|own| Some(&own.name) == name.as_ref())?;
        let Build { name, instructions, .. } = &tuning.builds[place];
        Some(match place {
            0 => format!("For the {goal}, keep your build: no other is clearly better."),
            _ => format!("For the {goal}, take `{name}`.\n{}", instructions.join("\n")),
        })
    };
    let mut advice = match tuning.fastest == tuning.smallest {
        true => vec![advise("fastest and smallest", &tuning.fastest)],
        false => vec![advise("fastest", &tuning.fastest), advise("smallest", &tuning.smallest)],
    };
    advice.push(advise("fastest at a smaller size", &smaller_of_the_fastest(tuning)));
    advice.push(tie_for_smallest(tuning));
    let failures = tuning
        .builds
        .iter()
        .filter_map(|own| Some(format!("`{}` cannot win: {}", own.name, own.failure.as_ref()?)));
    advice
        .into_iter()
        .flatten()
        .chain(failures)
        .chain(tuning.notes.iter().map(|note| format!("note: {note}")))
        .collect()
}

fn tie_for_smallest(tuning: &Tuning) -> Option<String> {
    let advised =
        tuning.builds.iter().find(|build| Some(&build.name) == tuning.smallest.as_ref())?;
    let least = tuning
        .builds
        .iter()
        .filter(|build| build.costs().is_some())
        .min_by_key(|build| build.brotli_bytes())?;
    let saved =
        advised.brotli_bytes()?.checked_sub(least.brotli_bytes()?).filter(|saved| *saved > 0)?;
    Some(format!(
        "`{}` is {saved} B smaller than `{}`. Sizes within 1% tie, and fewer changes win.",
        least.name, advised.name
    ))
}

/// A tie in time is advised by its simplest build, though another of them may be much smaller.
fn smaller_of_the_fastest(tuning: &Tuning) -> Option<String> {
    let size = |name: &String| tuning.builds.iter().find(|own| own.name == *name)?.brotli_bytes();
    let limit = size(tuning.fastest.as_ref()?)? as f64 * MUCH_SMALLER;
    let (bytes, name) = tuning.tied.iter().filter_map(|name| Some((size(name)?, name))).min()?;
    (bytes as f64 <= limit && tuning.smallest.as_ref() != Some(name)).then(|| name.clone())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::record::Size;

    #[test]
    fn a_much_smaller_build_that_is_as_fast_is_advised_too() {
        let advised = |tied_bytes| {
            let build = |(name, bytes): (&str, u64)| Build {
                name: name.into(),
                size: Some(Size { brotli_bytes: Some(bytes), ..Size::default() }),
                ..Build::default()
            };
            let tuning = Tuning {
                builds: [("yours", 100), ("lto", tied_bytes), ("z", 50)].map(build).into(),
                fastest: Some("yours".into()),
                smallest: Some("z".into()),
                tied: vec!["lto".into()],
                ..Tuning::default()
            };
            advice(&tuning).concat().contains("take `lto`")
        };
        assert!(advised(77) && !advised(99));
    }
}
