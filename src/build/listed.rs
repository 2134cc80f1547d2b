//! Cases that get their names at run time, as those of criterion, divan, Google Benchmark and Go
//! do. Both sides are asked for them, and the module then carries the list.

use super::tool::{self, Ran};
use super::{Failure, Site, short_hash, stamp};
use crate::inspect::drive::{LIST, LISTED, exports_cases};
use crate::inspect::{CASES_SECTION, Shape, WASM_ONLY_SECTION};
use crate::worker::protocol::LIST_COMMAND;
use crate::{os, text};
use anyhow::{Context, Result};
use regex::Regex;
use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;
use wasm_encoder::{CustomSection, Section};

const LONGEST_SET_UP: Duration = Duration::from_secs(300);

/// Does nothing to a module that has no such cases.
pub(super) fn add_list(
    site: &Site,
    home: &Path,
    (file, module): (&Path, &mut Vec<u8>),
    twin: &Result<PathBuf, Failure>,
    readable: Option<&(PathBuf, String)>,
) -> Result<(), Failure> {
    let functions = Shape::of(module)?.functions;
    if !functions.contains_key(LISTED) {
        return Ok(());
    }
    // The twin is asked on every build, since names can depend on any file that it reads.
    let ran = twin.as_ref().ok().map(|twin| ask(site, home, &[twin.as_os_str()])).transpose()?;
    if let Some(ran) = ran.as_ref().filter(|ran| !ran.succeeded) {
        return Err(failed_set_up(ran));
    }
    let mut all = cases(&ran.map(|ran| ran.stdout).unwrap_or_default())?;
    let (keys, native_count) =
        (BTreeSet::from_iter(all.iter().map(|case| case.0.clone())), all.len());
    if functions.contains_key(LIST) {
        let kept = site.output.join(format!(".list-{}", short_hash(&home)));
        let mut is_cut_off = false;
        let listed = stamp::refresh::<Failure>(&kept, &(text::sha256(&module[..])?, &all), || {
            let project =
                readable.iter().flat_map(|(host, guest)| [host.as_os_str(), guest.as_ref()]);
            let ran =
                ask(site, home, &Vec::from_iter([file.as_os_str()].into_iter().chain(project)))?;
            fs::write(&kept, &ran.stdout)?;
            is_cut_off = !ran.succeeded;
            if is_cut_off { Err(failed_set_up(&ran)) } else { Ok(Vec::new()) }
        });
        // If its set-up fails, each case that needs that will say so. The next build asks again.
        if !is_cut_off {
            listed?;
        }
        all.extend(
            cases(&fs::read_to_string(kept)?)?.into_iter().filter(|(key, _)| !keys.contains(key)),
        );
    }
    if all.is_empty() && !exports_cases(module) {
        return Err(twin.clone().err().unwrap_or_else(no_benchmark));
    }
    number_repeats(&mut all);
    let lines = all.iter().map(|(key, name)| format!("{key} {name}")).collect::<Vec<_>>();
    let wasm_only = all.into_iter().skip(native_count).map(|(_, name)| name).collect();
    for (name, lines) in [(CASES_SECTION, lines), (WASM_ONLY_SECTION, wasm_only)]
        .into_iter()
        .filter(|(_, lines)| !lines.is_empty())
    {
        CustomSection { name: name.into(), data: lines.join("\n").into_bytes().into() }
            .append_to(module);
    }
    Ok(())
}

pub(super) fn failed_set_up(ran: &Ran) -> Failure {
    Failure::Failed(format!(
        "its set-up failed, or took over five minutes, while its benchmarks were listed. It runs \
         in the package's folder, where it cannot write, with the variables of --env.\n{}",
        ran.stderr.split("\nnote: run with `RUST_BACKTRACE").next().unwrap_or_default()
    ))
}

pub(super) fn no_benchmark() -> Failure {
    Failure::Unsupported(
        "it offers no benchmark. If they depend on features or variables, give those with \
         --features or --env"
            .into(),
    )
}

/// Has the code in the first of `arguments` print its benchmarks.
pub(super) fn ask(site: &Site, home: &Path, arguments: &[&OsStr]) -> Result<Ran> {
    let (mut command, writable) = (Command::new(os::own_program()?), tempfile::tempdir()?);
    command
        .arg(LIST_COMMAND)
        .args(arguments)
        .current_dir(site.sources.join(home).with_file_name(""));
    // It must see what its workers will see, or it could list other names.
    command.env_clear().envs(os::inherited_variables()).env("TMPDIR", writable.path());
    command.envs(
        std::env::vars_os().filter(|(name, _)| name == "WASMBENCH_NODE" || name == "NODE_DIR"),
    );
    command.envs((site.builder.guest_variables)(home));
    let mut untried = String::from(" ");
    loop {
        let ran = tool::run_watched(
            command.env("WASMBENCH_UNTRIED", &untried),
            Some(LONGEST_SET_UP),
            |_| {},
        )?;
        match last_unfinished(&ran.stdout).filter(|_| !os::interrupt::requested()) {
            Some(key) => untried += &format!("{key} "),
            None => return Ok(ran),
        }
    }
}

fn number_repeats(cases: &mut [(String, String)]) {
    let mut repeats = BTreeMap::new();
    for (_, name) in cases {
        let count = *repeats.entry(name.clone()).and_modify(|count| *count += 1).or_insert(1);
        name.extend((count > 1).then(|| format!(" #{count}")));
    }
}

/// Go's benchmarks have to run to be listed. This is the key of one that has ended the process.
fn last_unfinished(printed: &str) -> Option<&str> {
    let mut keys = printed.lines().filter_map(|line| line.strip_prefix("wasmbench-trying "));
    keys.rfind(|key| !printed.contains(&format!("wasmbench-tried {key}\n")))
}

/// Each key and name, from what a side has printed. A filter speaks for the case after it.
fn cases(printed: &str) -> Result<Vec<(String, String)>> {
    let (mut lines, mut is_wanted) = (Vec::new(), true);
    let mut patterns = BTreeMap::new();
    for (word, rest) in printed.lines().filter_map(|line| line.split_once(' ')) {
        match (word, rest.split_once('\t'), rest.split_once(' ')) {
            ("wasmbench-only" | "wasmbench-unless", Some((pattern, text)), _) => {
                let regex = patterns.entry(pattern).or_insert_with(|| Regex::new(pattern));
                let regex = regex.as_ref().map_err(Clone::clone);
                let regex =
                    regex.with_context(|| format!("its filter `{pattern}` is not valid"))?;
                is_wanted &= regex.is_match(text) == (word == "wasmbench-only");
            }
            ("wasmbench-case", _, Some((key, name))) if std::mem::replace(&mut is_wanted, true) => {
                lines.push((key.into(), name.into()))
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
        let mut all = cases(printed).unwrap();
        number_repeats(&mut all);
        assert_eq!(all, [("2".into(), "a b".into()), ("3".into(), "a b #2".into())]);
        assert!(cases("wasmbench-only (\ta").is_err());
    }
}
