//! `profile --tool`: a worker under valgrind, which is told when the timer runs.

mod output;

use super::Tool;
use crate::engine::Valgrind;
use crate::inspect::native::Image;
use crate::judge::Evidence;
use crate::measure::agreement;
use crate::measure::variant::Variant;
use crate::prepare::Prepared;
use crate::record::{self, Profile};
use crate::session::{Build, Session, Wrapper, compile};
use crate::stop::Stop;
use crate::worker::protocol::Purpose;
use crate::{files, os};
use anyhow::{Context, Result, anyhow};
use std::ffi::OsString;
use std::fs;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;

const MOST_OPS: u64 = 100;
/// About a second's worth.
const MOST_INSTRUCTIONS: f64 = 2e7;

pub fn program() -> Result<PathBuf> {
    os::on_path("valgrind").context(
        "--tool needs valgrind, which is not on PATH; on Debian, run `apt install valgrind`",
    )
}

pub fn profile(variants: &mut [Variant], tool: Tool) {
    let measure = |variant: &mut Variant| {
        variant.attempt(|prepared, record| measure(prepared, record, tool))?
    };
    let evidence: Vec<_> = variants.iter_mut().map(measure).collect();
    agreement::require(variants, &evidence);
}

fn wrapper(tool: Tool, folder: &Path, is_executable: bool) -> Result<Wrapper> {
    let (name, flags) = match tool {
        // Callgrind holds Cachegrind's simulator, and unlike that can be switched on and off.
        Tool::Cachegrind => (
            "callgrind",
            match is_executable {
                true => {
                    "--cache-sim=yes --branch-sim=yes --show-below-main=yes \
                     --toggle-collect=__libc_start_main*"
                }
                false => "--cache-sim=yes --branch-sim=yes --collect-atstart=no --instr-atstart=no",
            },
        ),
        Tool::Massif => (
            "massif",
            "--time-unit=i --peak-inaccuracy=0 --max-snapshots=1000 --detailed-freq=1000000 \
             --depth=1",
        ),
    };
    // In these two names, valgrind takes `%` for the start of a placeholder.
    let parts: Vec<&[u8]> = folder.as_os_str().as_bytes().split(|byte| *byte == b'%').collect();
    let escaped = PathBuf::from(OsString::from_vec(parts.join(&b"%%"[..])));
    let mut output = OsString::from(format!("--{name}-out-file="));
    output.push(escaped.join("out.%p"));
    let mut log = OsString::from("--log-file=");
    log.push(escaped.join("log"));
    let flags = ["--command-line-only=yes", "--smc-check=all-non-file", "--vgdb=no"]
        .into_iter()
        .chain(flags.split(' '));
    let args =
        [format!("--tool={name}").into(), output, log].into_iter().chain(flags.map(OsString::from));
    Ok(Wrapper { program: program()?, args: args.collect(), folder: folder.to_owned() })
}

fn measure(
    prepared: &Arc<Prepared>,
    record: &mut record::Variant,
    tool: Tool,
) -> Result<Option<Evidence>, Stop> {
    if prepared.abilities.valgrind == Valgrind::Impossible {
        return Err(Stop::skipped("it cannot tell valgrind which part is timed"));
    }
    compile::module(prepared, record)?;
    let is_executable = prepared.abilities.valgrind == Valgrind::Program;
    let folder =
        tempfile::tempdir_in(prepared.folder.path()).map_err(|error| prepared.error(error))?;
    let (folder, failed) = (folder.path(), |error| prepared.error(error));
    let wrapper = wrapper(tool, folder, is_executable).map_err(failed)?;
    let purpose = if tool == Tool::Massif { Purpose::Massif } else { Purpose::Cachegrind };
    let mut profile = Profile::default();
    let mut run = || {
        let mut session = Session::start_under(Some(&wrapper), prepared, purpose, Build::COMPILED)?;
        session.load(false)?;
        let first = session.call()?;
        let evidence = session.evidence(&first);
        match tool {
            Tool::Cachegrind => profile.cachegrind = Some(cachegrind(&mut session, folder)?),
            Tool::Massif => {
                profile.massif = Some(massif(prepared, folder, is_executable).map_err(failed)?)
            }
        }
        Ok(evidence)
    };
    let evidence = run().map_err(|stop| with_valgrinds_reason(stop, folder))?;
    record.profile = Some(profile);
    Ok(evidence)
}

fn with_valgrinds_reason(mut stop: Stop, folder: &Path) -> Stop {
    let log = files::read_text(&folder.join("log")).unwrap_or_default();
    if log.contains("unhandled instruction") || log.contains("Unrecognised instruction") {
        stop.message += "\nvalgrind does not know one of its instructions; build it without \
                         -march=native or AVX-512.";
    } else if log.contains("debuginfo reader") {
        stop.message += "\nThis valgrind cannot read its debug information; build it without -g, \
                         or with -gdwarf-4.";
    }
    stop
}

/// Reads and removes what the tool has written.
fn take_outputs(folder: &Path) -> Vec<String> {
    let files = folder.read_dir().into_iter().flatten().flatten();
    let outputs = files.filter(|file| file.file_name().as_encoded_bytes().starts_with(b"out."));
    outputs
        .filter_map(|file| {
            files::read_text(&file.path()).ok().filter(|_| fs::remove_file(file.path()).is_ok())
        })
        .collect()
}

/// The first call has warmed the simulated caches.
fn cachegrind(session: &mut Session, folder: &Path) -> Result<record::Cachegrind, Stop> {
    let prepared = Arc::clone(&session.prepared);
    let read = |ops| {
        let nothing = || {
            prepared.error(anyhow!(
                "valgrind counted nothing; an executable must start in a dynamically linked C \
                 library, or keep its symbols"
            ))
        };
        output::cachegrind(&take_outputs(folder), ops).ok_or_else(nothing)
    };
    let first = read(1)?;
    if prepared.job.drive.is_command() {
        return Ok(first);
    }
    // A loop needs many turns to drown what starting and stopping the timer costs.
    let most = if prepared.job.drive.loops_itself() { u64::MAX } else { MOST_OPS };
    let ops = prepared
        .case
        .settings
        .iterations
        .unwrap_or(((MOST_INSTRUCTIONS / first.instructions) as u64).clamp(1, most));
    // The first batch loads the driver, and finds out whether the case uses the timer.
    session.batch(1, false)?;
    take_outputs(folder);
    session.batch(ops, false)?;
    read(ops)
}

fn massif(prepared: &Prepared, folder: &Path, is_executable: bool) -> Result<record::Massif> {
    // A module's static data is part of its linear memory.
    let twin = prepared.twin.as_deref().map(files::read_file).transpose()?;
    let static_bytes = twin.map_or(0, |bytes| Image::of(&bytes).static_data_bytes) as i64;
    let missing = "valgrind wrote no snapshot; check that the temporary folder has room";
    if is_executable {
        let series = output::snapshots(&take_outputs(folder).concat());
        return Ok(output::massif((0, 0), &series, *series.last().context(missing)?, static_bytes));
    }
    let read = |name| {
        files::read_text(&folder.join(name)).map(|file| output::snapshots(&file)).context(missing)
    };
    let one = |name| read(name)?.first().copied().context(missing);
    Ok(output::massif(
        one("begin")?,
        &read("series")?,
        one("end")?,
        static_bytes - one("baseline")?.1 as i64,
    ))
}
