//! Results on standard output; progress, notes and warnings on standard error.

use crate::text;
use anstyle::{AnsiColor, Style};
use anyhow::Context;
use indicatif::{ProgressBar, ProgressStyle};
use std::io::{ErrorKind, Write};
use std::sync::LazyLock;

/// It draws nothing in a pipe, and has no thread of its own that could disturb a measurement.
static PROGRESS: LazyLock<ProgressBar> = LazyLock::new(ProgressBar::hidden);

/// Without a count of cases, it shows the time that has passed.
pub fn begin_progress(cases: usize) {
    let template =
        if cases == 0 { "{elapsed} {wide_msg}" } else { "[{bar:24}] {pos}/{len} {wide_msg}" };
    PROGRESS.set_style(
        ProgressStyle::with_template(template)
            .expect("the template is valid")
            .progress_chars("=> "),
    );
    PROGRESS.set_length(cases as u64);
    PROGRESS.set_draw_target(indicatif::ProgressDrawTarget::stderr());
}

pub fn working_on(name: &str) {
    PROGRESS.set_message(text::printable(name));
}

/// In a pipe there is no bar, and builds take long.
pub fn building(name: &str) {
    match PROGRESS.is_hidden() {
        true => note(&format!("building {name}")),
        false => working_on(&format!("building {name}")),
    }
}

pub fn advance() {
    PROGRESS.inc(1);
}

pub fn end_progress() {
    PROGRESS.finish_and_clear();
}

pub fn has_colour() -> bool {
    anstream::AutoStream::choice(&std::io::stdout()) != anstream::ColorChoice::Never
}

pub fn is_in_github_actions() -> bool {
    std::env::var_os("GITHUB_ACTIONS").is_some_and(|value| value == "true")
}

/// GitHub's runner obeys a line that starts with `::` or holds `##[`. The escapes are JSON's, so a
/// record still reads the same.
fn without_commands(text: &str) -> String {
    if !is_in_github_actions() {
        return text.to_owned();
    }
    let line = |line: &str| match line.trim_start().starts_with("::") {
        true => line.replacen(':', "\\u003a", 1),
        false => line.to_owned(),
    };
    text.replace("##[", "##\\u005b").split_inclusive('\n').map(line).collect()
}

/// A reader that has gone away, as `head` does, is no error.
pub fn print(text: &str) -> anyhow::Result<()> {
    let mut stdout = std::io::stdout().lock();
    match stdout.write_all(without_commands(text).as_bytes()).and_then(|()| stdout.flush()) {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        printed => printed.context("cannot write to standard output"),
    }
}

pub fn note(message: &str) {
    say("note", Style::new(), message);
}

pub fn warning(message: &str) {
    say("warning", AnsiColor::Yellow.on_default(), message);
}

pub fn error(message: &str) {
    say("error", AnsiColor::Red.on_default(), message);
}

fn say(label: &str, style: Style, message: &str) {
    let (style, message) =
        (style.bold(), without_commands(&text::printable_lines(&text::clipped(message), "  ")));
    // With standard error closed there is nobody left to tell.
    let _ = PROGRESS.suspend(|| writeln!(anstream::stderr(), "{style}{label}:{style:#} {message}"));
}
