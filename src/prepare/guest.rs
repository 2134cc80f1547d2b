//! What a guest gets: its arguments, variables, input and folders.

use super::workspace::Workspace;
use crate::suite::workload::{File, Folder};
use crate::suite::{Case, Workload};
use crate::worker::protocol::{Guest, Preopen, WirePath};
use anyhow::{Result, ensure};
use regex::regex;
use std::path::{Path, PathBuf};

/// `folder` is the variant's own, and `scratch` holds those of all variants.
pub fn guest(
    case: &Case,
    workload: &Workload,
    folder: &Path,
    scratch: &Path,
) -> Result<(Guest, Option<Workspace>)> {
    let inputs = &workload.inputs;
    let grants: Vec<&Folder> = inputs.folders.iter().filter(|folder| folder.is_writable).collect();
    let workspace = (!grants.is_empty())
        .then(|| Workspace::new(folder.join("files"), &grants, case.folder(), scratch))
        .transpose()?;
    let mut args = [std::slice::from_ref(&case.program_name), &inputs.args].concat();
    let mut env = inputs.env.clone();
    if let Some(workspace) = workspace.as_ref().filter(|_| !workload.code.is_sandboxed()) {
        // A twin would take an absolute guest path for the real one, and write there.
        let granted: Vec<&str> = grants.iter().map(|grant| grant.guest.as_str()).collect();
        for text in args.iter_mut().chain(env.values_mut()) {
            *text = below_root(text, &granted, &workspace.root.to_string_lossy());
        }
    }
    let mut dirs: Vec<Preopen> = Vec::new();
    // Opening them would be part of each operation.
    for Folder { host, guest, is_writable } in
        inputs.folders.iter().filter(|_| case.uses.files || !workload.times_instances)
    {
        let copy =
            workspace.as_ref().filter(|_| *is_writable).map(|workspace| workspace.host_path(guest));
        let absolute = |working: &PathBuf| {
            working.join(guest).components().collect::<PathBuf>().to_string_lossy().into_owned()
        };
        let name = inputs.working_folder.as_ref().map_or(guest.clone(), absolute);
        let place = if guest == "." && inputs.working_folder.is_some() { 0 } else { dirs.len() };
        if *is_writable || dirs.iter().all(|dir| dir.guest != name) {
            dirs.insert(
                place,
                Preopen {
                    host: WirePath::new(copy.as_ref().unwrap_or(host)),
                    guest: name,
                    writable: *is_writable,
                },
            );
        }
    }
    if let Some(File(stdin)) = &inputs.stdin {
        ensure!(
            stdin.is_file(),
            "its input {} is not a regular file, which every call could read anew",
            stdin.display()
        );
    }
    Ok((
        Guest { args, env, stdin: inputs.stdin.as_ref().map(|file| WirePath::new(&file.0)), dirs },
        workspace,
    ))
}

/// Puts `root` before each absolute path of a grant, also in `--out=/a`, `-o/a` and `/a:/b`.
fn below_root(text: &str, grants: &[&str], root: &str) -> String {
    let start_pattern = regex!(r"(?:^|^-[A-Za-z]|[=:,@])/");
    let is_granted = |rest: &str| {
        let holds = |path: &str| grants.iter().any(|grant| Path::new(path).starts_with(grant));
        // Two slashes start the host of a URL.
        !rest.starts_with("//") && (holds(rest) || rest.split([':', ',']).next().is_some_and(holds))
    };
    let starts: Vec<usize> = start_pattern.find_iter(text).map(|found| found.end() - 1).collect();
    let mut moved = text.to_owned();
    for start in starts.into_iter().rev().filter(|start| is_granted(&text[*start..])) {
        moved.insert_str(start, root);
    }
    moved
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_granted_paths_move_wherever_they_stand() {
        let moved = |text, grant: &str| below_root(text, &[grant], "/R");
        for (text, wanted) in [
            ("/my data/x", "/R/my data/x"),
            ("--out=/my data/x", "--out=/R/my data/x"),
            ("-o/my data", "-o/R/my data"),
            ("/my data:/lib:/my data/b", "/R/my data:/lib:/R/my data/b"),
            ("/my database", "/my database"),
            ("old/my data/x", "old/my data/x"),
        ] {
            assert_eq!(moved(text, "/my data"), wanted);
        }
        assert_eq!(moved("http://a/b", "/"), "http://a/b");
    }
}
