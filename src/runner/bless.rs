//! Replaces a missing or changed expectation with what the twin, or else the first engine, gives.

use super::context::Runner;
use crate::inspect::exchange::Output;
use crate::judge::bless::{Blessed, old_ending, write_files};
use crate::measure::Variant;
use crate::prepare::Prepared;
use crate::record::Status;
use crate::session::{Build, Session, require_room};
use crate::stop::Stop;
use crate::suite::Case;
use crate::suite::expectation::Expected;
use crate::text;
use crate::worker::protocol::{Ending, Purpose};
use anyhow::anyhow;
use std::sync::Arc;

/// `None` if there is nothing to write. An error comes with the index of the variant at fault.
pub fn bless(
    runner: &Runner,
    case: &Case,
    checked: &[Variant],
) -> Result<Option<Blessed>, (usize, Stop)> {
    let is_apart = |variant: &Variant| {
        variant.record.twin_of.is_some() && case.companions.twin_result.is_some()
    };
    let first = |apart| {
        checked.iter().position(|variant| {
            variant.record.status != Status::Skipped && is_apart(variant) == apart
        })
    };
    let shared =
        first(false).map(|index| bless_from(runner, case, checked, index)).transpose()?.flatten();
    let Some((index, companions)) = first(true).zip(case.companions.for_script_twin()) else {
        return Ok(shared);
    };
    let Some(of_twin) = bless_from(runner, &Case { companions, ..case.clone() }, checked, index)?
    else {
        return Ok(shared);
    };
    let Blessed { case, files } =
        shared.unwrap_or(Blessed { case: case.clone(), files: Vec::new() });
    Ok(Some(Blessed { case, files: [files, of_twin.files].concat() }))
}

fn bless_from(
    runner: &Runner,
    case: &Case,
    checked: &[Variant],
    index: usize,
) -> Result<Option<Blessed>, (usize, Stop)> {
    let record = &checked[index].record;
    let is_stale = match record.status {
        // One that git ignores is written anew, where git will keep it.
        Status::Ok => {
            case.companions
                .expectation_file()
                .is_none_or(|file| file.parent() != case.companions.own_result.parent())
                || !record.checked
        }
        Status::Wrong => true,
        _ => case.companions.expectation().is_err(),
    };
    let mut blank = case.clone();
    (blank.companions.result, blank.companions.stdout, blank.companions.stderr) =
        (None, None, None);
    blank.companions.twin_result = None;
    let old_files =
        case.companions.expectation().ok().flatten().map(|old| old.files).unwrap_or_default();
    if !old_files.is_empty() && case.settings.dirs.is_none() {
        Arc::make_mut(&mut blank.settings).dirs = Some(vec![case.folder_grant()]);
    }
    let source =
        is_stale.then(|| runner.variants(&blank, None, true).swap_remove(index).prepared).flatten();
    source.map_or(Ok(None), |source| write_from(&source, case).map_err(|stop| (index, stop)))
}

fn write_from(source: &Arc<Prepared>, case: &Case) -> Result<Option<Blessed>, Stop> {
    let mut session = Session::loaded(source, Purpose::Time, Build::Source)?;
    let first = session.bare_call()?;
    require_room(source)?;
    let stderr = |session: &Session| session.worker.captured.stderr().and_then(text::sha256).ok();
    let first_stderr = stderr(&session);
    let Some(evidence) = session.evidence(&first) else { return Ok(None) };
    let ending = match first.ending {
        ending @ Ending::Returned(_) => ending,
        ending @ Ending::Exited(code)
            if source.job.drive.is_command()
                && (code == 0 || matches!(old_ending(case), Some(Expected::Exit(1..)))) =>
        {
            ending
        }
        // A fault is never taken for the right result.
        _ => return Ok(None),
    };
    let again = session.bare_call()?;
    require_room(source)?;
    if let Some(other) = session.evidence(&again).filter(|other| !other.agrees_with(&evidence)) {
        let (one, other) = (evidence.describe(), other.describe());
        let exchange = source.job.drive.export().and_then(|own| own.exchange.as_ref());
        if exchange.is_some_and(|own| own.output == Output::None) {
            return Err(source.error(anyhow!(
                "not blessed, because it gave {one} and then {other}. If that points at bytes, say \
                 how with --returns, as in `--returns packed`"
            )));
        }
        return Err(source.error(anyhow!(
            "not blessed, because it gave {one} and then {other}. Make every call give the same, \
             put `any` in {}, or pass --ignore-stdout if its result is on standard error",
            case.shown(&case.companions.own_result)
        )));
    }
    write_files(source, &session.worker.captured, &ending, case, stderr(&session) == first_stderr)
        .map(Some)
        .map_err(|error| source.error(error))
}
