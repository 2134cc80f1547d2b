//! What a profile's signs are, and what `--why` has tried against them.

use super::grid::{Grid, Tone, cell, optional, toned};
use super::rows;
use crate::record::{Build, Case, USUAL_THRESHOLD};
use crate::text::printable;

pub fn grid(case: &Case) -> Grid {
    let to_twin = case
        .comparisons
        .iter()
        .find(|one| case.variant(&one.baseline).is_some_and(|variant| variant.is_twin()));
    let then = to_twin.map(|one| format!(">then vs {}", one.baseline)).unwrap_or_default();
    let mut grid = Grid::new(&["remedy", "result", "time", &then, ">size under brotli"]);
    for build in case.remedies.iter().skip(1) {
        let result = match build {
            _ if build.is_untried => toned("untried", Tone::Doubtful),
            _ if build.failure.is_some() => toned("failed", Tone::Bad),
            _ if build.helps() => toned("helps", Tone::Good),
            _ if build.interval.is_some_and(|(low, _)| low > 1.0 + USUAL_THRESHOLD) => {
                cell("hurts")
            }
            _ => cell("no gain seen"),
        };
        let ratio = build.costs().map(|(time, _)| time);
        let sizes = build.brotli_bytes().zip(case.remedies[0].brotli_bytes());
        let figures = [
            ratio.map(|ratio| rows::change_within(ratio, build.interval)),
            ratio
                .zip(to_twin.and_then(|one| one.ratio))
                .map(|(ratio, before)| rows::factor(ratio * before)),
            sizes.map(|(after, before)| rows::percent(after as f64 / before as f64, 1)),
        ];
        grid.row([cell(&build.name), result].into_iter().chain(figures.map(optional)));
    }
    grid.titled(format!("{}: remedies, for the module alone", case.name))
}

/// The evidence, and then how to get the best remedy and each untried one.
pub fn paragraphs(case: &Case) -> Vec<String> {
    let profile = case
        .variants
        .iter()
        .rev()
        .flat_map(|variant| &variant.profile)
        .find(|profile| !profile.signs.is_empty());
    let Some(profile) = profile else {
        let none = format!(
            "no well-known cause shows in {}, so no remedy was tried; `wasmbench tune` tries every build setting",
            printable(&case.name)
        );
        return Vec::from_iter((!case.what_if.is_empty()).then_some(none));
    };
    let mut signs: Vec<String> =
        profile.signs.iter().map(|(sign, share)| sign.describe(*share)).collect();
    signs.extend(
        case.remedies.is_empty().then(|| "`profile --why` tries the remedies for that".into()),
    );
    let best = case.remedies.iter().find(|build| build.helps());
    let advice = |build: &Build| {
        let (name, lines) = (&build.name, build.instructions.join("\n"));
        match &build.failure {
            Some(failure) => Some(format!(
                "`{name}` failed: {}",
                failure.lines().take(2).collect::<Vec<_>>().join("\n")
            )),
            None if build.is_untried => Some(format!("Untried: `{name}`.\n{lines}")),
            None => {
                best.filter(|best| best.name == *name).map(|_| format!("Take `{name}`.\n{lines}"))
            }
        }
    };
    let evidence = format!("evidence in {}:\n{}", printable(&case.name), signs.join("\n"));
    [evidence].into_iter().chain(case.remedies.iter().skip(1).filter_map(advice)).collect()
}
