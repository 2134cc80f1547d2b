//! Writes an expectation that a given call meets.

use super::captured::Captured;
use super::difference::describe;
use crate::prepare::Prepared;
use crate::suite::Case;
use crate::suite::expectation::{Expectation, Expected};
use crate::value::{Number, Type, Value};
use crate::worker::protocol::Ending;
use crate::{files, text};
use anyhow::{Context, Result};
use std::fs::File;
use std::io::{Read, Seek};
use std::path::Path;

/// Longer output is written as a hash.
const LONGEST_TEXT: u64 = 4096;

pub struct Blessed {
    /// The case with its new expectation.
    pub case: Case,
    pub files: Vec<String>,
}

pub fn old_ending(case: &Case) -> Option<Expected> {
    Some(case.companions.expectation().ok()??.ending)
}

/// `prepared` is the variant that made the call. Standard error is written only if it is stable.
pub fn write_files(
    prepared: &Prepared,
    captured: &Captured,
    ending: &Ending,
    case: &Case,
    has_stable_stderr: bool,
) -> Result<Blessed> {
    let mut blessed = Blessed { case: case.clone(), files: Vec::new() };
    let mut write = |path: &Path, content: &mut dyn Read| {
        blessed.files.push(case.shown(path));
        std::fs::create_dir_all(path.with_file_name(""))
            .and_then(|()| files::replace(path, content))
            .with_context(|| format!("cannot write {}", case.shown(path)))
    };
    let old = &case.companions;
    let stem = case.home.file_stem().unwrap_or_default();
    let is_command = prepared.job.drive.is_command() && !prepared.abilities.times_itself;
    let returns_output = prepared.job.drive.returns_bytes()
        && (!prepared.abilities.loads_modules_itself || captured.returned()?.metadata()?.len() > 0);
    let result = || if returns_output { captured.returned() } else { captured.stdout() };
    let old_result =
        old.result.as_ref().and_then(|path| Expectation::parse(&files::read_file(path).ok()?).ok());
    let Expectation { stdout, number_tolerance, .. } = old_result.unwrap_or_default();
    let mut new = old.clone();
    let ignores_stdout = case.settings.ignores_stdout() && !returns_output;
    // The file of output is for all of a module's cases.
    let is_only_export = case.name == case.module_name && !prepared.abilities.loads_modules_itself;
    // A hash has no numbers to tolerate, so the text is kept, however long it is.
    if ignores_stdout {
        new.stdout = None;
    } else if number_tolerance.is_some() && (is_command || returns_output || is_only_export) {
        new.stdout.get_or_insert_default();
    } else if returns_output {
        // `bytes` takes its place.
        new.stdout = None;
    }
    let stderr_bytes = captured.stderr()?.metadata()?.len();
    let hashes_stderr = ignores_stdout
        && stderr_bytes > LONGEST_TEXT
        && number_tolerance.is_none()
        && new.stderr.is_none();
    if is_command && has_stable_stderr && stderr_bytes > 0 && !hashes_stderr {
        new.stderr.get_or_insert_default();
    }
    for (path, output, name) in
        [(&mut new.stdout, result()?, "stdout"), (&mut new.stderr, captured.stderr()?, "stderr")]
    {
        if let Some(path) = path {
            // A `default.*` file speaks for other modules too, so this one gets its own.
            *path = old
                .own_result
                .with_file_name(stem)
                .with_added_extension(name)
                .with_added_extension("expected");
            write(path, &mut { output })?;
        }
    }
    let with_stdout = !ignores_stdout
        && new.stdout.is_none()
        && (is_command
            || returns_output
            || !prepared.abilities.loads_modules_itself
                && (stdout.is_some() || number_tolerance.is_some()));
    let mut content =
        number_tolerance.as_ref().map(|own| format!("numbers ± {own}\n")).unwrap_or_default();
    if hashes_stderr {
        content += &format!("stderr-sha256 {}\n", text::sha256(captured.stderr()?)?);
    }
    content +=
        &result_text(prepared, with_stdout.then(result).transpose()?, ending, old_ending(case))?;
    anyhow::ensure!(
        number_tolerance.is_none() || Expectation::parse(content.as_bytes()).is_ok(),
        "its output is long or starts with white space, so only its hash can be kept; remove `numbers`"
    );
    if old.result.is_some() || old.stdout.is_none() || content != "exit 0\n" {
        write(&old.own_result, &mut content.as_bytes())?;
        new.result = Some(old.own_result.clone());
    }
    blessed.case.companions = new;
    Ok(blessed)
}

/// `output` is what was printed or returned, where that belongs in the file.
fn result_text(
    prepared: &Prepared,
    output: Option<&File>,
    ending: &Ending,
    old: Option<Expected>,
) -> Result<String> {
    let (with_stdout, is_returned) = (output.is_some(), prepared.job.drive.returns_bytes());
    let is_opaque = |value: &Value| matches!(value, Value::Number(Number { ty: Type::Other, .. }));
    let mut lines = match ending {
        Ending::Returned(values) if with_stdout && values.is_empty() && is_returned => Vec::new(),
        Ending::Returned(values) if values.is_empty() || values.iter().any(is_opaque) => {
            vec!["any".to_owned()]
        }
        Ending::Returned(values) => {
            let old =
                if let Some(Expected::Values(literals)) = old { literals } else { Vec::new() };
            let word = |(index, value): (usize, &Value)| match (
                value,
                old.get(index).and_then(|old| old.tolerance.as_ref()),
            ) {
                (Value::Number(number), Some(tolerance))
                    if number.ty.is_float() && number.as_f64().is_finite() =>
                {
                    format!("{value} ± {tolerance}")
                }
                _ => value.to_string(),
            };
            let words: Vec<String> = values.iter().enumerate().map(word).collect();
            vec![format!(
                "{}{}",
                if values.len() > 1 { "multi-value " } else { "" },
                words.join(" ")
            )]
        }
        Ending::Exited(0) if with_stdout => Vec::new(),
        _ => vec![describe(ending)],
    };
    if let Some(workspace) = &prepared.workspace {
        for name in workspace.written_files()? {
            anyhow::ensure!(
                !name.contains(char::is_control),
                "it wrote a file whose name cannot be listed: {name:?}"
            );
            // `wave` takes the rest of the file, so these go first.
            lines.insert(
                0,
                format!("sha256 {} {name}", text::sha256(File::open(workspace.host_path(&name))?)?),
            );
        }
    }
    // `wave` takes the rest of the file. Such a call returns no bytes beside it.
    let is_wave = lines.last().is_some_and(|line| line.starts_with("wave "));
    if let Some(output) = output.filter(|_| !(is_wave && is_returned)) {
        lines.extend(output_lines(output, is_returned)?);
    }
    Ok(lines.join("\n") + "\n")
}

fn output_lines(mut output: &File, is_returned: bool) -> Result<Vec<String>> {
    let mut start = Vec::new();
    output.take(LONGEST_TEXT + 1).read_to_end(&mut start)?;
    output.rewind()?;
    let is_short_text = |text: &String| {
        text.len() as u64 <= LONGEST_TEXT
            && !text.contains(|c: char| c.is_control() && !matches!(c, '\n' | '\t' | '\r'))
    };
    let exact = |line: &str| format!("bytes {}", serde_json::Value::from(line));
    Ok(match String::from_utf8(start).ok().filter(is_short_text) {
        Some(text) if is_returned && text.is_empty() => vec![exact("")],
        Some(text) if is_returned => text.split_inclusive('\n').map(exact).collect(),
        // `stdout` drops white space in front of its text.
        Some(text) if !text.starts_with(char::is_whitespace) && !text.contains('\r') => {
            vec![format!("stdout\n{}", text.strip_suffix('\n').unwrap_or(&text))]
        }
        _ => vec![format!("sha256 {}", text::sha256(output)?)],
    })
}
