//! Writes a missing or changed expectation from what the twin, or else the first engine, gives.

use super::agreement::Evidence;
use super::difference::describe;
use super::prepare::Prepared;
use super::session::{Build, Session};
use super::{Runner, Stop, Variant};
use crate::record::Status;
use crate::suite::Case;
use crate::suite::expectation::{Expectation, Expected};
use crate::value::{Number, Type, Value};
use crate::worker::protocol::{Code, Ending, Purpose};
use crate::{files, text};
use anyhow::{Context, Result, anyhow};
use std::fs::File;
use std::io::{Read, Write};
use std::path::Path;
use std::rc::Rc;

/// Longer output is written as a hash.
const LONGEST_TEXT: u64 = 4096;

pub struct Blessed {
    /// The case with its new expectation.
    pub case: Case,
    pub files: Vec<String>,
}

/// `None` if there is nothing to write. An error comes with the index of the variant at fault.
pub fn bless(
    runner: &Runner,
    case: &Case,
    checked: &[Variant],
) -> Result<Option<Blessed>, (usize, Stop)> {
    let Some(index) = checked.iter().position(|variant| variant.record.status != Status::Skipped)
    else {
        return Ok(None);
    };
    let record = &checked[index].record;
    let is_stale = match record.status {
        Status::Ok => !record.checked,
        Status::Wrong => true,
        _ => case.companions.expectation().is_err(),
    };
    let mut blank = case.clone();
    (blank.companions.result, blank.companions.stdout, blank.companions.stderr) =
        (None, None, None);
    let old_files =
        case.companions.expectation().ok().flatten().map(|old| old.files).unwrap_or_default();
    if !old_files.is_empty() && case.settings.dirs.is_none() {
        std::sync::Arc::make_mut(&mut blank.settings).dirs = Some(vec![case.own_folder_grant()]);
    }
    let source =
        is_stale.then(|| runner.variants(&blank, None, true).swap_remove(index).prepared).flatten();
    source.map_or(Ok(None), |source| write_from(&source, case).map_err(|stop| (index, stop)))
}

fn write_from(source: &Rc<Prepared>, case: &Case) -> Result<Option<Blessed>, Stop> {
    let mut session = Session::loaded(source, Purpose::Time, Build::Source)?;
    let first = session.bare_call()?;
    let Some(evidence) = Evidence::of(&session, &first) else { return Ok(None) };
    let ending = match first.ending {
        Some(ending @ Ending::Returned(_)) => ending,
        Some(ending @ Ending::Exited(code))
            if source.job.drive.is_command()
                && (code == 0 || matches!(old_ending(case), Some(Expected::Exit(1..)))) =>
        {
            ending
        }
        // A fault is never taken for the right result.
        _ => return Ok(None),
    };
    let again = session.bare_call()?;
    if let Some(other) =
        Evidence::of(&session, &again).filter(|other| !other.agrees_with(&evidence))
    {
        let (one, other) = (evidence.describe(), other.describe());
        return Err(source.error(anyhow!(
            "not blessed, because it gave {one} and then {other}. Make every call give the same, \
             or put `any` in {}",
            case.shown(&case.companions.own_result)
        )));
    }
    write_files(&session, &ending, case).map(Some).map_err(|error| source.error(error))
}

fn old_ending(case: &Case) -> Option<Expected> {
    Some(case.companions.expectation().ok()??.ending)
}

fn write_files(session: &Session, ending: &Ending, case: &Case) -> Result<Blessed> {
    let mut blessed = Blessed { case: case.clone(), files: Vec::new() };
    let mut write = |path: &Path, mut content: &mut dyn Read| {
        let mut replace = || -> Result<()> {
            let mut file = files::replacement_for(path)?;
            std::io::copy(&mut content, &mut file)?;
            file.flush()?;
            file.persist(path)?;
            Ok(())
        };
        blessed.files.push(case.shown(path));
        replace().with_context(|| format!("cannot write {}", case.shown(path)))
    };
    let (old, worker) = (&case.companions, &session.worker);
    let stem = case.module.file_stem().unwrap_or_default();
    let mut new = old.clone();
    for (path, output, name) in [
        (&mut new.stdout, worker.stdout()?, "stdout"),
        (&mut new.stderr, worker.stderr()?, "stderr"),
    ] {
        if let Some(path) = path {
            // A `default.*` file speaks for other modules too, so this one gets its own.
            *path = case
                .folder()
                .join(stem)
                .with_added_extension(name)
                .with_added_extension("expected");
            write(path, &mut { output })?;
        }
    }
    let had_stdout =
        old.result.as_ref().and_then(|path| Expectation::parse(&files::read_file(path).ok()?).ok());
    let is_command = session.prepared.job.drive.is_command()
        && !matches!(session.prepared.job.code, Code::Harness { .. });
    let with_stdout =
        old.stdout.is_none() && (is_command || had_stdout.is_some_and(|old| old.stdout.is_some()));
    let content = result_text(session, ending, old_ending(case), with_stdout)?;
    if old.result.is_some() || old.stdout.is_none() || content != "exit 0\n" {
        write(&old.own_result, &mut content.as_bytes())?;
        new.result = Some(old.own_result.clone());
    }
    blessed.case.companions = new;
    Ok(blessed)
}

fn result_text(
    session: &Session,
    ending: &Ending,
    old: Option<Expected>,
    with_stdout: bool,
) -> Result<String> {
    let is_opaque = |value: &Value| matches!(value, Value::Number(Number { ty: Type::Other, .. }));
    let mut lines = match ending {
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
    if let Some(workspace) = &session.prepared.workspace {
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
    if with_stdout {
        let mut start = Vec::new();
        session.worker.stdout()?.take(LONGEST_TEXT + 1).read_to_end(&mut start)?;
        // `stdout` drops white space in front of its text.
        let is_plain = |text: &String| {
            text.len() as u64 <= LONGEST_TEXT
                && !text.starts_with(char::is_whitespace)
                && !text.contains(|c: char| c.is_control() && !matches!(c, '\n' | '\t'))
        };
        lines.push(match String::from_utf8(start).ok().filter(is_plain) {
            Some(text) => format!("stdout\n{}", text.strip_suffix('\n').unwrap_or(&text)),
            None => format!("sha256 {}", text::sha256(session.worker.stdout()?)?),
        });
    }
    Ok(lines.join("\n") + "\n")
}
