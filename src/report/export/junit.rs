//! JUnit's XML, with a test case per variant.

use crate::record::{Case, Record, Side, Status, Variant};
use crate::report::view::{detail, notes};
use crate::text::{printable, printable_lines};
use maud::{Markup, html};

/// The element that says what went wrong, its type and its message.
type Problem = (&'static str, &'static str, String);

fn problem(record: &Record, case: &Case, variant: &Variant) -> Option<Problem> {
    let element = match variant.status {
        Status::Ok => {
            let own =
                case.comparisons.iter().filter(|comparison| comparison.subject == variant.role());
            let regressions: Vec<String> =
                own.filter_map(|comparison| notes::regression(record, comparison)).collect();
            return (!regressions.is_empty())
                .then(|| ("failure", "regression", regressions.join("; ")));
        }
        Status::Skipped => "skipped",
        // As in the exit code, the base's fault is not this commit's.
        _ if variant.side == Some(Side::Base) => "skipped",
        Status::Wrong => "failure",
        _ => "error",
    };
    Some((element, variant.status.name(), variant.message.clone().unwrap_or_default()))
}

pub fn render(record: &Record) -> String {
    let variants = record
        .cases
        .iter()
        .flat_map(|case| case.variants.iter().map(move |variant| (case, variant)));
    let tests: Vec<_> =
        variants.map(|(case, variant)| (case, variant, problem(record, case, variant))).collect();
    let count = |element| {
        tests.iter().filter(|(.., own)| own.as_ref().is_some_and(|own| own.0 == element)).count()
    };
    let name = printable(&format!("wasmbench {}", record.tool.command));
    let (failures, errors, skipped) = (count("failure"), count("error"), count("skipped"));
    let suites = html! {
        testsuites name=(name) tests=(tests.len()) failures=(failures) errors=(errors) {
            testsuite name=(name) tests=(tests.len()) failures=(failures) errors=(errors) skipped=(skipped) {
                @for (case, variant, problem) in &tests {
                    "\n" (test_case(case, variant, problem.as_ref()))
                }
            }
        }
    };
    format!("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n{}\n", suites.0)
}

fn test_case(case: &Case, variant: &Variant, problem: Option<&Problem>) -> Markup {
    let seconds = variant.time.as_ref().map_or(0.0, |time| time.ns_per_op * time.ops as f64 / 1e9);
    let figures =
        detail::lines(variant).into_iter().map(|(label, text)| format!("{label:9}{text}"));
    let warnings = variant.warnings.iter().map(|warning| format!("warning  {warning}"));
    let lines: Vec<String> = figures.chain(warnings).collect();
    let role = printable(&variant.role().to_string());
    html! {
        testcase name=(printable(&case.name)) classname=(role) time=(format!("{seconds:.3}")) {
            @if let Some((element, kind, message)) = problem {
                @let headline = printable(message.lines().next().unwrap_or_default());
                @let text = printable_lines(message, "");
                @match *element {
                    "skipped" => skipped message=(headline) { (text) },
                    "failure" => failure message=(headline) type=(kind) { (text) },
                    _ => error message=(headline) type=(kind) { (text) },
                }
            }
            system-out { (printable_lines(&lines.join("\n"), "")) }
        }
    }
}
