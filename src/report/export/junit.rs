//! JUnit's XML, with a test case per variant.

use crate::record::{Case, Record, Side, Status, Variant};
use crate::report::view::{detail, notes};
use crate::text::{printable, printable_lines};
use anyhow::Result;
use quick_xml::Writer;
use quick_xml::events::{BytesDecl, BytesText, Event};
use std::io;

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

pub fn render(record: &Record) -> Result<String> {
    let variants = record
        .cases
        .iter()
        .flat_map(|case| case.variants.iter().map(move |variant| (case, variant)));
    let tests: Vec<_> =
        variants.map(|(case, variant)| (case, variant, problem(record, case, variant))).collect();
    let count = |element| {
        tests
            .iter()
            .filter(|(.., own)| own.as_ref().is_some_and(|own| own.0 == element))
            .count()
            .to_string()
    };
    let totals = [
        ("name", printable(&format!("wasmbench {}", record.tool.command))),
        ("tests", tests.len().to_string()),
        ("failures", count("failure")),
        ("errors", count("error")),
    ];
    let totals = || totals.iter().map(|(key, value)| (*key, value.as_str()));
    let mut writer = Writer::new_with_indent(Vec::new(), ' ', 2);
    writer.write_event(Event::Decl(BytesDecl::new("1.0", Some("UTF-8"), None)))?;
    writer.create_element("testsuites").with_attributes(totals()).write_inner_content(
        |writer| {
            let suite = writer.create_element("testsuite").with_attributes(totals());
            suite.with_attribute(("skipped", count("skipped").as_str())).write_inner_content(
                |writer| {
                    tests.iter().try_for_each(|(case, variant, problem)| {
                        test_case(writer, case, variant, problem.as_ref())
                    })
                },
            )?;
            Ok(())
        },
    )?;
    Ok(String::from_utf8(writer.into_inner())? + "\n")
}

fn test_case(
    writer: &mut Writer<Vec<u8>>,
    case: &Case,
    variant: &Variant,
    problem: Option<&Problem>,
) -> io::Result<()> {
    let seconds = variant.time.as_ref().map_or(0.0, |time| time.ns_per_op * time.ops as f64 / 1e9);
    let (name, role, seconds) =
        (printable(&case.name), printable(&variant.role().to_string()), format!("{seconds:.3}"));
    let attributes = [("name", name.as_str()), ("classname", &role), ("time", &seconds)];
    writer.create_element("testcase").with_attributes(attributes).write_inner_content(
        |writer| {
            if let Some((element, kind, message)) = problem {
                let headline = printable(message.lines().next().unwrap_or_default());
                let kind = (*element != "skipped").then_some(("type", *kind));
                let element =
                    writer.create_element(*element).with_attribute(("message", headline.as_str()));
                element
                    .with_attributes(kind)
                    .write_text_content(BytesText::new(&printable_lines(message, "")))?;
            }
            let figures =
                detail::lines(variant).into_iter().map(|(label, text)| format!("{label:9}{text}"));
            let lines: Vec<String> = figures
                .chain(variant.warnings.iter().map(|warning| format!("warning  {warning}")))
                .collect();
            writer
                .create_element("system-out")
                .write_text_content(BytesText::new(&printable_lines(&lines.join("\n"), "")))?;
            Ok(())
        },
    )?;
    Ok(())
}
