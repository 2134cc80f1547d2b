//! The cases' warnings, gathered by kind so that each is read once.

use crate::analysis::warning::relevance;
use crate::record::{Case, Command, Record, Variant, Verdict};
use crate::text::{self, printable};
use std::collections::BTreeSet;

pub struct Warnings {
    /// Each names its cases, and then says what to do.
    pub paragraphs: Vec<String>,
    /// How many kinds only `--verbose` shows.
    pub left_out: usize,
    /// The places of the cases that the paragraphs are about.
    pub cases: BTreeSet<usize>,
}

struct Kind {
    name: String,
    calls_for_action: bool,
    /// The wordings, which differ in their figures, each with what it was said of.
    wordings: Vec<(String, Vec<String>)>,
}

impl Warnings {
    pub fn of(record: &Record, verbose: bool) -> Self {
        let mut kinds: Vec<Kind> = Vec::new();
        let mut cases = BTreeSet::new();
        let each = record.cases.iter().enumerate().flat_map(|(index, case)| {
            mentions(record, case).into_iter().map(move |one| (index, one))
        });
        for (case, Mention { kind, subject, message }) in each {
            let place = kinds.iter().position(|own| own.name == kind).unwrap_or_else(|| {
                let calls_for_action = relevance::calls_for_action(&kind, record.has_sides());
                kinds.push(Kind { name: kind, calls_for_action, wordings: Vec::new() });
                kinds.len() - 1
            });
            cases.extend((verbose || kinds[place].calls_for_action).then_some(case));
            let wordings = &mut kinds[place].wordings;
            match wordings.iter_mut().find(|(known, _)| *known == message) {
                Some((_, subjects)) if subjects.last() == Some(&subject) => {}
                Some((_, subjects)) => subjects.push(subject),
                None => wordings.push((message, vec![subject])),
            }
        }
        let (shown, rest): (Vec<Kind>, Vec<Kind>) =
            kinds.into_iter().partition(|kind| verbose || kind.calls_for_action);
        let paragraphs = match verbose {
            true => shown.iter().flat_map(Kind::in_full).collect(),
            false => shown.iter().map(Kind::in_brief).collect(),
        };
        Self { paragraphs, left_out: rest.len(), cases }
    }

    pub fn hint(&self) -> Option<String> {
        (self.left_out > 0).then(|| {
            format!(
                "--verbose shows {} that you need not act on",
                text::count(self.left_out, "warning")
            )
        })
    }
}

impl Kind {
    fn in_full(&self) -> impl Iterator<Item = String> {
        self.wordings
            .iter()
            .map(|(message, subjects)| format!("{}: {message}", subjects.join(", ")))
    }

    fn in_brief(&self) -> String {
        let (message, subjects) = &self.wordings[0];
        let first = format!("{}: {message}", text::some_of(subjects));
        let others: Vec<String> =
            self.wordings[1..].iter().flat_map(|(_, subjects)| subjects.clone()).collect();
        match others.is_empty() {
            true => first,
            false => format!("{first}\nLikewise {}; --verbose gives each.", text::some_of(&others)),
        }
    }
}

struct Mention {
    kind: String,
    subject: String,
    message: String,
}

fn mentions(record: &Record, case: &Case) -> Vec<Mention> {
    let name = printable(&case.name);
    let was_asked_for = |kind: &str| {
        record.tool.command != Command::Compare
            || case.comparisons.is_empty()
            || case.comparisons.iter().any(|own| relevance::bears_on(kind, own.metric))
    };
    let mut mentions = Vec::new();
    for variant in &case.variants {
        for message in &variant.warnings {
            let subject = match case.variants.iter().all(|own| own.warnings.contains(message)) {
                true => name.clone(),
                false => format!("{name} on {}", variant.role()),
            };
            let kind = kind_of(variant, message).to_owned();
            if was_asked_for(&kind) {
                mentions.push(Mention { kind, subject, message: message.clone() });
            }
        }
    }
    for comparison in
        case.comparisons.iter().filter(|one| one.verdict != Some(Verdict::Same) && !one.is_change())
    {
        let Some(why) = &comparison.message else { continue };
        let verdict = comparison.verdict.map_or("without a verdict", Verdict::name);
        let outcome = format!("{} is {verdict}", comparison.metric.name());
        let message = format!("{outcome}: {why}");
        mentions.push(Mention {
            // Each reason for having no verdict needs another remedy.
            kind: if comparison.verdict.is_some() { outcome } else { message.clone() },
            subject: format!("{name} on {}", comparison.subject.engine),
            message,
        });
    }
    mentions
}

/// In a record that names no kinds, each wording is a kind of its own.
fn kind_of<'a>(variant: &'a Variant, message: &'a str) -> &'a str {
    let detail = variant.warning_details.iter().find(|own| own.message == message);
    detail.map_or(message, |own| &own.kind)
}
