//! Lines two profiles up by name. No I/O.

use super::inlining::Inlining;
use super::lines;
use crate::record::{self, Comparison, Difference, Frame, Kind, Part, UNNAMED};
use std::collections::{BTreeMap, BTreeSet};

/// A variant, and the names of all its functions.
type Side<'a> = (&'a record::Variant, &'a BTreeSet<String>);

/// A function below this share of its side's time is not worth naming as part of another.
const LEAST_NAMED_SHARE: f64 = 0.02;
const MOST_NAMED: usize = 4;

#[derive(Default)]
struct Row<'a> {
    /// Of the subject's samples, and of the baseline's.
    shares: [f64; 2],
    includes: BTreeMap<(&'a str, usize), f64>,
}

/// `None` unless both have samples. `inlined` are those that both sides' line tables can place.
pub fn between(
    subject: Side,
    baseline: Side,
    comparison: &Comparison,
    inlined: &BTreeSet<String>,
) -> Option<Difference> {
    let sides = [subject.0, baseline.0];
    let profiles = [sides[0].profile.as_ref()?, sides[1].profile.as_ref()?];
    let samples =
        Some(profiles.map(record::Profile::samples)).filter(|samples| !samples.contains(&0.0))?;
    // The paired ratio is surer than the quotient of the two times.
    let baseline_ns = sides[1].time.as_ref()?.ns_per_op;
    let times = [baseline_ns * comparison.ratio?, baseline_ns];

    let is_unnamed = |frame: &Frame| frame.name == UNNAMED || frame.name.starts_with("func[");
    let is_matched = |frame: &&Frame| {
        !is_unnamed(frame) && subject.1.contains(&frame.name) && baseline.1.contains(&frame.name)
    };
    let inlining = Inlining::of(profiles, times, &is_matched, inlined);
    let mut rows: BTreeMap<(Kind, &str), Row> = BTreeMap::new();
    let (mut unnamed, mut folded) = ([0.0; 2], [0.0; 2]);
    for (side, stack) in
        (0..2).flat_map(|side| profiles[side].stacks.iter().map(move |stack| (side, stack)))
    {
        let (leaf, share) = (stack.frames.last()?, stack.samples as f64 / samples[side]);
        let owner = inlining.owner(side, stack.frames.iter().filter(is_matched));
        let (name, named) = match leaf.kind {
            Kind::Own => (owner.unwrap_or(&leaf.name), leaf),
            Kind::Libc => (
                "(libc)",
                stack.frames.iter().rev().take_while(|own| own.kind == Kind::Libc).last()?,
            ),
            Kind::Host => ("(host)", leaf),
            Kind::Glue | Kind::Gc => (leaf.name.as_str(), leaf),
        };
        let row = rows.entry((leaf.kind, name)).or_default();
        row.shares[side] += share;
        if named.name != name {
            *row.includes.entry((&named.name, side)).or_default() += share;
        }
        unnamed[side] += if is_unnamed(leaf) { share } else { 0.0 };
        let is_folded = leaf.kind == Kind::Own && !is_unnamed(leaf) && name != leaf.name;
        folded[side] += if is_folded { share } else { 0.0 };
    }

    let labels = sides.map(|own| own.side.map_or(own.engine.clone(), |side| side.to_string()));
    let is_real =
        comparison.low.zip(comparison.high).is_some_and(|(low, high)| low > 1.0 || high < 1.0);
    let part = |((kind, name), row): ((Kind, &str), Row)| {
        let [subject_ns, baseline_ns] = [0, 1].map(|side| row.shares[side] * times[side]);
        let margin_ns = 1.96 * lines::standard_error(row.shares, times, samples);
        let mut includes: Vec<_> =
            row.includes.into_iter().filter(|(_, share)| *share >= LEAST_NAMED_SHARE).collect();
        includes.sort_by(|a, b| b.1.total_cmp(&a.1));
        let includes = includes
            .iter()
            .take(MOST_NAMED)
            .map(|((name, side), _)| format!("{name} ({})", labels[*side]))
            .collect();
        let share = is_real.then(|| (subject_ns - baseline_ns) / (times[0] - times[1]));
        Part { name: name.into(), kind, subject_ns, baseline_ns, margin_ns, share, includes }
    };
    let mut parts: Vec<Part> = rows.into_iter().map(part).collect();
    let direction = if is_real { (times[0] - times[1]).signum() } else { 1.0 };
    parts.sort_by(|a, b| {
        (direction * (b.subject_ns - b.baseline_ns))
            .total_cmp(&(direction * (a.subject_ns - a.baseline_ns)))
    });

    let mut notes: Vec<String> = (!is_real)
        .then(|| "the two times may be equal, so no function gets a share".into())
        .into_iter()
        .collect();
    for side in 0..2 {
        let (label, percent) = (&labels[side], |share: f64| format!("{:.0}%", share * 100.0));

        notes.extend((unnamed[side] > 0.1).then(|| {
            format!(
                "{} of the time on {label} is in functions whose names were stripped, so they \
                 cannot be matched; build it without -s or strip",
                percent(unnamed[side])
            )
        }));
        notes.extend((folded[side] > 0.1).then(|| {
            format!(
                "{} of the time on {label} is in functions that the other side has inlined or \
                 lacks, so it counts for their callers; mark one noinline to see it apart",
                percent(folded[side])
            )
        }));
    }
    Some(Difference {
        subject: comparison.subject.clone(),
        baseline: comparison.baseline.clone(),
        parts,
        lines: Vec::new(),
        notes,
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::record::{Profile, Record, Stack};

    /// Stacks such as `run;sort`, where the baseline takes 100 ns and the subject 200.
    fn lined_up(stacks: [&[(&str, u64)]; 2], interval: (f64, f64), inlined: &[&str]) -> Difference {
        let record: Record =
            serde_json::from_str(include_str!("../../tests/fixtures/record-v1.json")).unwrap();
        let model = record.cases.iter().find(|case| !case.comparisons.is_empty()).unwrap();
        let frame = |name: &str| Frame {
            name: name.into(),
            kind: if name == "malloc" { Kind::Libc } else { Kind::Own },
        };
        let sides = stacks.map(|stacks| {
            let stacks: Vec<Stack> = stacks
                .iter()
                .map(|(path, samples)| Stack {
                    frames: path.split(';').map(frame).collect(),
                    samples: *samples,
                })
                .collect();
            let names = stacks
                .iter()
                .flat_map(|stack| &stack.frames)
                .map(|frame| frame.name.clone())
                .collect();
            let mut variant = record::Variant {
                profile: Some(Profile { stacks, ..Profile::default() }),
                engine: "wasmtime".into(),
                ..model.variants[0].clone()
            };
            variant.time.as_mut().unwrap().ns_per_op = 100.0;
            (variant, names)
        });
        let comparison = Comparison {
            ratio: Some(2.0),
            low: Some(interval.0),
            high: Some(interval.1),
            ..model.comparisons[0].clone()
        };
        let [subject, baseline] = sides.each_ref().map(|(variant, names)| (variant, names));
        let inlined = inlined.iter().map(|name| name.to_string()).collect();
        between(subject, baseline, &comparison, &inlined).unwrap()
    }

    #[test]
    fn a_function_that_keeps_its_name_can_still_be_inlined() {
        let parts = |subject: &[(&str, u64)], baseline: &[(&str, u64)]| {
            let parts = lined_up([subject, baseline], (1.9, 2.1), &[]).parts;
            let share = |part: &Part| format!("{} {:.0}%", part.name, part.share.unwrap() * 100.0);
            parts.iter().map(share).collect::<Vec<_>>()
        };
        let baseline = [("run", 1000), ("run;mix", 0)];
        assert_eq!(parts(&[("run", 50), ("run;mix", 950)], &baseline)[0], "run 100%");
        assert_eq!(parts(&[("run", 500), ("run;mix", 500)], &baseline)[0], "mix 100%", "new work");
        let few = parts(&[("run", 6), ("run;mix", 14)], &[("run", 20), ("run;mix", 0)]);
        assert_eq!(few[0], "mix 140%", "a caller that is slower by chance has inlined nothing");
        let known = lined_up([&[("run", 50), ("run;mix", 950)], &baseline], (1.9, 2.1), &["mix"]);
        assert_eq!(known.parts[0].name, "mix", "line tables would have shown it");
    }

    #[test]
    fn a_function_that_one_side_inlined_does_not_pass_for_the_cause() {
        let subject = [("run;helper", 400), ("run;slow", 500), ("run;malloc", 100)];
        let baseline = [("run", 800), ("run;slow", 100), ("run;malloc", 100)];
        let difference = lined_up([&subject, &baseline], (1.9, 2.1), &[]);
        let shares: Vec<_> = difference
            .parts
            .iter()
            .map(|part| (&*part.name, (part.share.unwrap() * 100.0).round()))
            .collect();
        assert_eq!(shares, [("slow", 90.0), ("(libc)", 10.0), ("run", 0.0)]);
        assert!(
            difference.parts[2].includes[0].starts_with("helper")
                && difference.notes[0].contains("inlined")
        );
        assert!(
            lined_up([&subject, &baseline], (0.9, 4.0), &[])
                .parts
                .iter()
                .all(|part| part.share.is_none())
        );
    }
}
