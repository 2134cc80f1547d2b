//! What a guest gets: its arguments, variables, input and folders.

use super::workspace::Workspace;
use crate::build::FolderAlias;
use crate::suite::expectation::Expectation;
use crate::suite::{Case, Grant};
use crate::worker::protocol::{Guest, Preopen, WirePath};
use anyhow::Result;
use regex::Regex;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

/// `folder` is the variant's own, and `scratch` holds those of all variants.
pub fn guest(
    case: &Case,
    expectation: Option<&Expectation>,
    is_sandboxed: bool,
    folder: &Path,
    scratch: &Path,
) -> Result<(Guest, Option<Workspace>)> {
    let (settings, own_folder) = (&case.settings, case.folder());
    let mut grants = settings.dirs.clone().unwrap_or_default();
    if grants.is_empty() && expectation.is_some_and(|expectation| !expectation.files.is_empty()) {
        grants.push(case.own_folder_grant());
    }
    let root = folder.join("files");
    let workspace = (!grants.is_empty())
        .then(|| Workspace::new(root, &grants, own_folder, scratch))
        .transpose()?;
    let mut dirs = Vec::new();
    let name = case.module.file_name().unwrap_or_default().to_string_lossy().into_owned();
    let mut args: Vec<String> =
        [name].into_iter().chain(settings.args.clone().unwrap_or_default()).collect();
    let mut env = settings.env.clone();
    if let Some(workspace) = &workspace {
        for Grant { guest, .. } in &grants {
            dirs.push(Preopen {
                host: WirePath::new(&workspace.host_path(guest)),
                guest: guest.clone(),
                writable: true,
            });
        }
        // A twin would take an absolute guest path for the real one, and write there.
        for text in args.iter_mut().chain(env.values_mut()).filter(|_| !is_sandboxed) {
            *text = below_root(text, &grants, &workspace.root.to_string_lossy());
        }
    }
    if workspace
        .as_ref()
        .is_none_or(|workspace| dirs.iter().all(|dir| dir.host.path() != workspace.root))
    {
        dirs.insert(
            0,
            Preopen { host: WirePath::new(own_folder), guest: ".".into(), writable: false },
        );
    }
    if case.is_go {
        make_absolute(&mut dirs, case);
    }
    if let Some(FolderAlias { real, alias }) = &case.folder_alias {
        let guest = alias.to_string_lossy().into_owned();
        if dirs.iter().all(|dir| dir.guest != guest) {
            dirs.push(Preopen { host: WirePath::new(real), guest, writable: false });
        }
    }
    if let Some(stdin) = &settings.stdin {
        anyhow::ensure!(
            stdin.is_file(),
            "its input {} is not a regular file, which every call could read anew",
            stdin.display()
        );
    }
    Ok((Guest { args, env, stdin: settings.stdin.as_deref().map(WirePath::new), dirs }, workspace))
}

/// Go finds a folder only by an absolute name, and takes the first for its working folder.
fn make_absolute(dirs: &mut [Preopen], case: &Case) {
    let real = case.folder().canonicalize().unwrap_or_default();
    let aliased = |own: &FolderAlias| Some(own.alias.join(real.strip_prefix(&own.real).ok()?));
    let working = case.folder_alias.as_ref().and_then(aliased).unwrap_or("/".into());
    dirs.sort_by_key(|dir| Path::new(&dir.guest) != Path::new("."));
    for dir in dirs {
        let path: PathBuf = working.join(&dir.guest).components().collect();
        dir.guest = path.to_string_lossy().into_owned();
    }
}

/// Puts `root` before each absolute path of a grant, also in `--out=/a`, `-o/a` and `/a:/b`.
fn below_root(text: &str, grants: &[Grant], root: &str) -> String {
    static START: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"(?:^|^-[A-Za-z]|[=:,@])/").expect("it is valid"));
    let is_granted = |rest: &str| {
        let holds = |path: &str| grants.iter().any(|own| Path::new(path).starts_with(&own.guest));
        // Two slashes start the host of a URL.
        !rest.starts_with("//") && (holds(rest) || rest.split([':', ',']).next().is_some_and(holds))
    };
    let starts: Vec<usize> = START.find_iter(text).map(|found| found.end() - 1).collect();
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
        let moved = |text, grant: &str| below_root(text, &[grant.parse().unwrap()], "/R");
        for (text, wanted) in [
            ("/my data/x", "/R/my data/x"),
            ("--out=/my data/x", "--out=/R/my data/x"),
            ("-o/my data", "-o/R/my data"),
            ("/my data:/lib:/my data/b", "/R/my data:/lib:/R/my data/b"),
            ("/my database", "/my database"),
            ("old/my data/x", "old/my data/x"),
        ] {
            assert_eq!(moved(text, "here::/my data"), wanted);
        }
        assert_eq!(moved("http://a/b", "here::/"), "http://a/b");
    }
}
