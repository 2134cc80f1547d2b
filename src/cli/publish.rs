//! Sends a finished record to every place that should get it.

use super::args::Reporting;
use super::console;
use crate::record::{Command, Record};
use crate::report::{self, Format, Style, Warnings};
use crate::text;
use anyhow::Result;
use std::io::Write;

/// GitHub shows ten of a step's errors, and drops the rest.
const MOST_ANNOTATIONS: usize = 10;

pub fn publish(record: &Record, Reporting { format, output, verbose }: &Reporting) -> Result<()> {
    // Every destination gets its chance before any failure is reported.
    let saved: Vec<Result<()>> =
        output.iter().map(|output| output.write(record, *verbose)).collect();
    if console::is_in_github_actions() && record.tool.command != Command::List {
        annotate(record);
        if let Err(error) = append_to_job_summary(record) {
            console::warning(&format!("cannot add to the job summary: {error:#}"));
        }
    }
    let colour = console::has_colour();
    let printed = console::print(&format.render(record, Style { verbose: *verbose, colour })?);
    let warnings = Warnings::of(record, *verbose);
    warnings.paragraphs.iter().for_each(|paragraph| console::warning(paragraph));
    if let Some(hint) = warnings.hint() {
        console::note(&hint);
    }
    printed.and(saved.into_iter().collect())
}

fn append_to_job_summary(record: &Record) -> Result<()> {
    let Some(path) = std::env::var_os("GITHUB_STEP_SUMMARY").filter(|path| !path.is_empty()) else {
        return Ok(());
    };
    let markdown = format!("\n{}", Format::Markdown.render(record, Style::default())?);
    Ok(std::fs::File::options()
        .create(true)
        .append(true)
        .open(path)?
        .write_all(markdown.as_bytes())?)
}

fn annotate(record: &Record) {
    let mut problems = Vec::new();
    for case in &record.cases {
        let failed = case.variants.iter().filter(|own| own.fails_its_case());
        problems.extend(failed.map(|variant| {
            let title = format!("{} on {}: {}", case.name, variant.role(), variant.status.name());
            (title, variant.message.clone().unwrap_or_default())
        }));
        let regressions =
            case.comparisons.iter().filter_map(|comparison| report::regression(record, comparison));
        problems.extend(regressions.map(|message| (format!("{}: regression", case.name), message)));
    }
    let escape = |text: String| text.replace('%', "%25").replace('\n', "%0A");
    for (title, message) in problems.into_iter().take(MOST_ANNOTATIONS) {
        let title = escape(text::printable(&title)).replace(':', "%3A").replace(',', "%2C");
        // With standard error closed there is nobody left to tell.
        let _ = writeln!(
            std::io::stderr(),
            "::error title={title}::{}",
            escape(text::printable_lines(&message, ""))
        );
    }
}
