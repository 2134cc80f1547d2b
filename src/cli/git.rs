//! What we ask of git: the commit for the record, and which one is the base.

use super::console;
use crate::files::has_extension;
use crate::record::Commit;
use anyhow::{Context, Result, bail, ensure};
use std::collections::HashMap;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

/// A git hook that calls us sets these, which would point the base's commands at the user's index.
pub const REPOSITORY_VARIABLES: [&str; 3] = ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE"];

pub fn git_bytes<S: AsRef<OsStr>>(args: impl IntoIterator<Item = S>) -> Result<Vec<u8>> {
    let mut command = Command::new("git");
    command.args([
        "--no-optional-locks",
        "-c",
        "core.hooksPath=/dev/null",
        "-c",
        "core.fsmonitor=false",
    ]);
    for variable in REPOSITORY_VARIABLES {
        command.env_remove(variable);
    }
    let output =
        command.args(args).stdin(Stdio::null()).output().context("cannot run git; install it")?;
    ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr).trim());
    Ok(output.stdout.trim_ascii_end().to_vec())
}

pub fn git<const N: usize>(args: [&str; N]) -> Result<String> {
    Ok(String::from_utf8_lossy(&git_bytes(args)?).into_owned())
}

pub fn resolve(revision: &str) -> Result<String> {
    git(["rev-parse", "--verify", "--end-of-options", &format!("{revision}^{{commit}}")])
}

/// The commit that is checked out, or the one that is named. A name that git does not know is a
/// label.
pub fn describe(named: Option<&str>) -> Option<Commit> {
    let commit = match (named.map(|name| (name, resolve(name))), checked_out(named.is_some())) {
        (None, own) => own?,
        (Some((_, Ok(hash))), Some(own)) if own.hash == hash => own,
        (Some((name, Ok(hash))), Some(own)) => {
            console::warning(&format!(
                "--commit {name} is not what is checked out; the record will name it all the same"
            ));
            Commit { hash, dirty: own.dirty, ..Commit::default() }
        }
        (Some((name, hash)), _) => {
            Commit { hash: hash.unwrap_or(name.into()), ..Commit::default() }
        }
    };
    let time = git([
        "show",
        "--no-patch",
        "--no-show-signature",
        "--format=%ct",
        "--end-of-options",
        &commit.hash,
        "--",
    ]);
    let time: Option<i64> = time.ok().and_then(|time| time.parse().ok());
    let rank = time.and_then(|time| {
        let count = git(["rev-list", "--count", &format!("--max-age={time}"), &commit.hash, "--"]);
        count.ok()?.parse::<u32>().ok()?.checked_sub(1).filter(|rank| *rank > 0)
    });
    // CI checks out a commit, and not a branch. A pull request goes by its number, since its branch
    // may be a fork's `main`.
    let variables = ["GITHUB_REF_NAME", "CI_MERGE_REQUEST_REF_PATH", "CI_COMMIT_REF_NAME"];
    let mut from_ci = variables.into_iter().filter_map(|name| std::env::var(name).ok());
    let branch = commit.branch.or(from_ci.find(|branch| !branch.is_empty()));
    Some(Commit { time, rank, branch, ..commit })
}

fn checked_out(is_named: bool) -> Option<Commit> {
    let status = git(["status", "--porcelain=v2", "--branch", "--untracked-files=no"]);
    if let Err(error) = &status
        && !is_named
        && std::env::current_dir().is_ok_and(|here| is_in_checkout(&here))
    {
        console::warning(&format!(
            "the record will have no commit; name it with --commit. {error:#}"
        ));
    }
    let status = status.ok()?;
    let header = |key| {
        status
            .lines()
            .find_map(|line| line.strip_prefix(key))
            .filter(|value| !value.starts_with('('))
    };
    Some(Commit {
        hash: header("# branch.oid ")?.to_owned(),
        branch: header("# branch.head ").map(str::to_owned),
        dirty: Some(status.lines().any(|line| !line.starts_with('#'))),
        ..Commit::default()
    })
}

/// From the commit itself on, each before its parents.
pub fn ancestors(commit: &str, most: usize) -> Result<Vec<String>> {
    Ok(git(["rev-list", "--date-order", &format!("--max-count={most}"), commit, "--"])?
        .lines()
        .map(str::to_owned)
        .collect())
}

pub fn commits_between(ancestor: &str, commit: &str) -> Result<usize> {
    Ok(git(["rev-list", "--count", "--end-of-options", &format!("{ancestor}..{commit}"), "--"])?
        .parse()?)
}

/// A line of descent from `first` to `last`, through first parents where it can.
pub fn line(first: &str, last: &str) -> Result<Vec<String>> {
    let listed =
        git(["rev-list", "--ancestry-path", "--parents", &format!("{first}..{last}"), "--"])?;
    let parents: HashMap<&str, &str> =
        listed.lines().filter_map(|line| line.split_once(' ')).collect();
    let parent = |commit: &&str| {
        parents
            .get(commit)?
            .split(' ')
            .find(|parent| *parent == first || parents.contains_key(parent))
    };
    let mut line: Vec<String> =
        std::iter::successors(Some(last), parent).map(str::to_owned).collect();
    line.reverse();
    ensure!(
        line.len() > 1,
        "{last:.12} does not descend from {first:.12}; give the older commit first, or their merge-base"
    );
    Ok(line)
}

pub fn is_shallow() -> bool {
    git(["rev-parse", "--is-shallow-repository"]).is_ok_and(|answer| answer == "true")
}

pub fn is_in_checkout(path: &Path) -> bool {
    path.ancestors().any(|above| above.join(".git").exists())
}

/// The file need not exist.
pub fn ignores(file: &Path) -> bool {
    let folder = file.ancestors().find(|above| above.is_dir()).unwrap_or(file);
    git_in(folder, &["check-ignore", "--quiet", "--"], &[file.strip_prefix(folder).unwrap_or(file)])
        .is_ok()
}

pub fn git_in(folder: &Path, args: &[&str], paths: &[&Path]) -> Result<Vec<u8>> {
    let args = args.iter().map(OsStr::new).chain(paths.iter().map(|path| path.as_os_str()));
    git_bytes(["-C".as_ref(), folder.as_os_str()].into_iter().chain(args))
}

/// Whether a path is, or holds, modules that git is told to ignore: build output.
pub fn ignores_modules_in(path: &Path) -> bool {
    let list = ["ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--"];
    let files = git_in(".".as_ref(), &list, &[path]).unwrap_or_default();
    files
        .split(|byte| *byte == 0)
        .any(|file| has_extension(OsStr::from_bytes(file).as_ref(), &["wasm", "wat", "zip", "jar"]))
}

/// The folders below `folder` that hold only what git is told to ignore.
pub fn ignored_folders(folder: &Path) -> Vec<PathBuf> {
    let list = ["ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory"];
    let entries = git_in(folder, &list, &[]).unwrap_or_default();
    let folders = entries.split(|byte| *byte == 0).filter_map(|own| own.strip_suffix(b"/"));
    folders.filter(|own| *own != b".").map(|own| OsStr::from_bytes(own).into()).collect()
}

pub fn merge_base(revision: &str) -> Result<String> {
    git(["rev-parse", "--git-dir"]).context("this needs a git checkout")?;
    let commit = resolve(revision);
    if let Some(base) =
        commit.as_ref().ok().and_then(|commit| git(["merge-base", commit, "HEAD"]).ok())
    {
        return Ok(base);
    }
    let remotes = git(["remote"]).unwrap_or_default();
    let remote = remotes.lines().find(|remote| revision.starts_with(&format!("{remote}/")));
    let branch = remote.map_or(revision, |remote| &revision[remote.len() + 1..]);
    let is_branch = !branch.contains(['~', '^', '@'])
        && branch != "HEAD"
        && !(branch.len() >= 7 && branch.chars().all(|c| c.is_ascii_hexdigit()));
    let refspec = match remote {
        _ if commit.is_ok() || !is_branch => None,
        Some(remote) => Some(format!("{branch}:refs/remotes/{remote}/{branch}")),
        None => Some(format!("{branch}:{branch}")),
    };
    let target = [Some(remote.or(remotes.lines().next()).unwrap_or("origin")), refspec.as_deref()];
    let target = shlex::try_join(target.into_iter().flatten())?;
    if is_shallow() {
        bail!(
            "this shallow clone lacks the merge-base with {revision}. Fetch it:\ngit fetch \
             --unshallow {target}\nIn GitHub Actions, set `fetch-depth: 0` on the checkout."
        );
    } else if commit.is_err() {
        bail!(
            "git does not know the revision {revision}. Check the name, or fetch it:\ngit fetch \
             {target}"
        );
    }
    bail!(
        "HEAD shares no history with {revision}; name the branch that this one will be merged into"
    )
}
