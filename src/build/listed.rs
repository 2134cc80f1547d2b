//! Cases that get their names at run time, as criterion's do. The twin is asked for them once, and
//! the module then carries the list.

use super::{Failure, tool};
use crate::inspect::CASES_SECTION;
use crate::worker::protocol::LIST_COMMAND;
use std::collections::BTreeSet;
use std::path::Path;
use std::process::Command;
use std::time::Duration;
use wasm_encoder::{CustomSection, Section};

const LONGEST_SET_UP: Duration = Duration::from_secs(300);

pub fn add_list(module: &mut Vec<u8>, twin: &Path, folder: &Path) -> Result<(), Failure> {
    let mut command = Command::new(crate::os::own_program()?);
    let writable = tempfile::tempdir()?;
    command.arg(LIST_COMMAND).arg(twin).current_dir(folder).env("TMPDIR", writable.path());
    let ran = tool::run_watched(&mut command, |elapsed| elapsed < LONGEST_SET_UP)?;
    let lines: Vec<&str> =
        ran.stdout.lines().filter_map(|line| line.strip_prefix("wasmbench-case ")).collect();
    let mut names = BTreeSet::new();
    let repeated =
        lines.iter().filter_map(|line| line.split_once(' ')).find(|(_, name)| !names.insert(*name));
    let problem = match repeated {
        _ if !ran.succeeded => {
            format!(
                "its set-up failed, or took over five minutes, while its benchmarks were \
                 listed:\n{}",
                ran.stderr
            )
        }
        _ if lines.is_empty() => "it offers no benchmark; add one to its criterion_group!".into(),
        Some((_, name)) => format!("two of its benchmarks are named `{name}`; rename one"),
        None => {
            let data = lines.join("\n").into_bytes().into();
            CustomSection { name: CASES_SECTION.into(), data }.append_to(module);
            return Ok(());
        }
    };
    Err(Failure::Failed(problem))
}
