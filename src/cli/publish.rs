//! Sends a finished record to every place that should get it.

use super::args::Reporting;
use super::console;
use crate::record::{Command, Line, Metric, Record};
use crate::report::{self, Format, Style, Warnings};
use crate::text;
use anyhow::Result;
use std::io::Write;
use std::path::Path;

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
            (title, variant.message.clone().unwrap_or_default(), None)
        }));
        for comparison in &case.comparisons {
            let explained = case
                .differences
                .iter()
                .find(|one| one.subject == comparison.subject && comparison.metric == Metric::Time);
            let line =
                explained.and_then(|one| one.lines.first()).filter(|line| line.share.is_some());
            problems.extend(
                report::regression(record, comparison)
                    .map(|message| (format!("{}: regression", case.name), message, line)),
            );
        }
    }
    let escape = |text: String| text.replace('%', "%25").replace('\n', "%0A");
    let property =
        |text: &str| escape(text::printable(text)).replace(':', "%3A").replace(',', "%2C");
    let place = |line: &Line| {
        let (file, checkout) = (
            Path::new(&line.file).canonicalize().ok()?,
            Path::new(&std::env::var_os("GITHUB_WORKSPACE")?).canonicalize().ok()?,
        );
        Some(format!(
            "file={},line={},",
            property(file.strip_prefix(checkout).ok()?.to_str()?),
            line.line
        ))
    };
    for (title, message, line) in problems.into_iter().take(MOST_ANNOTATIONS) {
        let (place, title) = (line.and_then(place).unwrap_or_default(), property(&title));
        // With standard error closed there is nobody left to tell.
        let _ = writeln!(
            std::io::stderr(),
            "::error {place}title={title}::{}",
            escape(text::printable_lines(&message, ""))
        );
    }
}
