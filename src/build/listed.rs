//! Cases that get their names at run time, as those of criterion, divan, Google Benchmark and Go
//! do. The twin is asked for them, and the module then carries the list.
//!
//! It is asked on every build, since names can depend on any file that it reads.

use super::{Failure, Site, tool};
use crate::inspect::drive::{LISTED, exports_cases};
use crate::inspect::{CASES_SECTION, Shape};
use crate::os;
use crate::worker::protocol::LIST_COMMAND;
use anyhow::{Context, Result};
use regex::Regex;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;
use wasm_encoder::{CustomSection, Section};

const LONGEST_SET_UP: Duration = Duration::from_secs(300);

/// Does nothing to a module that has no such cases.
pub(super) fn add_list(
    site: &Site,
    home: &Path,
    module: &mut Vec<u8>,
    twin: &Result<PathBuf, Failure>,
) -> Result<(), Failure> {
    if !Shape::of(module)?.functions.contains_key(LISTED) {
        return Ok(());
    }
    let (twin, writable) = (twin.clone()?, tempfile::tempdir()?);
    let mut command = Command::new(os::own_program()?);
    command.arg(LIST_COMMAND).arg(twin).current_dir(site.sources.join(home).with_file_name(""));
    // It must see what its workers will see, or it could list other names.
    command.env_clear().envs(os::inherited_variables()).env("TMPDIR", writable.path());
    command.envs((site.builder.guest_variables)(home));
    let mut untried = String::from(" ");
    let ran = loop {
        let ran = tool::run_watched(
            command.env("WASMBENCH_UNTRIED", &untried),
            Some(LONGEST_SET_UP),
            |_| {},
        )?;
        let Some(key) = last_unfinished(&ran.stdout).filter(|_| !os::interrupt::requested()) else {
            break ran;
        };
        untried += &format!("{key} ");
    };
    if !ran.succeeded {
        return Err(Failure::Failed(format!(
            "its set-up failed, or took over five minutes, while its benchmarks were listed. It \
             runs in the package's folder, where it cannot write, with the variables of --env.\n{}",
            ran.stderr
        )));
    }
    let lines = cases(&ran.stdout)?;
    if lines.is_empty() && !exports_cases(module) {
        return Err(Failure::Unsupported(
            "it offers no benchmark. If they depend on features or variables, give those with \
             --features or --env"
                .into(),
        ));
    }
    let data = lines.join("\n").into_bytes().into();
    CustomSection { name: CASES_SECTION.into(), data }.append_to(module);
    Ok(())
}

/// Go's benchmarks have to run to be listed. This is the key of one that has ended the process.
fn last_unfinished(printed: &str) -> Option<&str> {
    let mut keys = printed.lines().filter_map(|line| line.strip_prefix("wasmbench-trying "));
    keys.rfind(|key| !printed.contains(&format!("wasmbench-tried {key}\n")))
}

/// The lines `KEY NAME`, from what a twin has printed. A filter speaks for the case after it.
fn cases(printed: &str) -> Result<Vec<String>> {
    let (mut lines, mut is_wanted) = (Vec::new(), true);
    let (mut repeats, mut patterns) = (BTreeMap::new(), BTreeMap::new());
    for (word, rest) in printed.lines().filter_map(|line| line.split_once(' ')) {
        match (word, rest.split_once('\t'), rest.split_once(' ')) {
            ("wasmbench-only" | "wasmbench-unless", Some((pattern, text)), _) => {
                let regex = patterns.entry(pattern).or_insert_with(|| Regex::new(pattern));
                let regex = regex.as_ref().map_err(Clone::clone);
                let regex =
                    regex.with_context(|| format!("its filter `{pattern}` is not valid"))?;
                is_wanted &= regex.is_match(text) == (word == "wasmbench-only");
            }
            ("wasmbench-case", _, Some((_, name))) if std::mem::replace(&mut is_wanted, true) => {
                lines.push(match *repeats.entry(name).and_modify(|own| *own += 1).or_insert(1) {
                    1 => rest.to_owned(),
                    count => format!("{rest} #{count}"),
                });
            }
            _ => {}
        }
    }
    Ok(lines)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn filters_apply_to_one_case_and_repeated_names_are_numbered() {
        let printed = "noise\nwasmbench-only ^a\tb\nwasmbench-case 1 b\nwasmbench-case 2 a b\n\
                       wasmbench-unless x\ty\nwasmbench-case 3 a b\nwasmbench-unless y\ty\n\
                       wasmbench-case 4 y\n";
        assert_eq!(cases(printed).unwrap(), ["2 a b", "3 a b #2"]);
        assert!(cases("wasmbench-only (\ta").is_err());
    }
}
