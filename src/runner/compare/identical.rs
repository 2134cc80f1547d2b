//! Recognises sides that cannot differ in time or fuel.

use crate::inspect::rewrite;
use crate::prepare::Prepared;
use crate::suite::Case;
use crate::{files, text};
use std::fs::File;
use std::path::{Path, PathBuf};
use walkdir::WalkDir;

/// Where it cannot tell, they count as different.
pub fn are_identical(base: &Prepared, head: &Prepared) -> bool {
    let (before, after) = (&base.case.settings, &head.case.settings);
    let drive = |own: &Prepared| serde_json::to_string(&own.job.drive).ok();
    let same_stdin = || match (&before.stdin, &after.stdin) {
        (Some(one), Some(other)) => same_file(one, other),
        (one, other) => one == other,
    };
    base.engine.name() == head.engine.name()
        && drive(base) == drive(head)
        && (&before.args, &before.env, before.stub_imports)
            == (&after.args, &after.env, after.stub_imports)
        && same_module(base, head) == Some(true)
        && same_stdin()
        && same_files(given_files(base), given_files(head))
        && before.preload.keys().eq(after.preload.keys())
        && (!head.case.opens_files || same_folders(&base.case, &head.case))
}

/// The private copies of its payloads and preloads.
fn given_files(own: &Prepared) -> Vec<PathBuf> {
    own.job
        .payloads
        .iter()
        .map(|file| file.path())
        .chain(own.case.settings.preload.values().cloned())
        .collect()
}

fn same_files(before: Vec<PathBuf>, after: Vec<PathBuf>) -> bool {
    before.len() == after.len()
        && before.iter().zip(&after).all(|(one, other)| same_file(one, other))
}

fn same_module(base: &Prepared, head: &Prepared) -> Option<bool> {
    let read = |own: &Prepared| files::read_file(own.module.as_ref()?).ok();
    let (before, after) = (read(base)?, read(head)?);
    Some(rewrite::working_sections(&before).ok()? == rewrite::working_sections(&after).ok()?)
}

fn same_file(one: &Path, other: &Path) -> bool {
    let length = |path: &Path| Some(path.metadata().ok()?.len());
    let hash = |path: &Path| File::open(path).and_then(text::sha256).ok();
    one == other
        || length(one) == length(other) && hash(one).is_some_and(|own| Some(own) == hash(other))
}

/// A guest can read its own folder, and those that it was granted.
fn same_folders(base: &Case, head: &Case) -> bool {
    let folders = |case: &Case| -> Vec<(String, PathBuf)> {
        let grants = case.settings.dirs.iter().flatten().cloned().chain([case.own_folder_grant()]);
        grants.map(|grant| (grant.guest, grant.host)).collect()
    };
    let (before, after) = (folders(base), folders(head));
    let is_same = |(one, other): (&(String, PathBuf), &(String, PathBuf))| {
        one.0 == other.0 && same_tree([(base, &one.1), (head, &other.1)])
    };
    before.len() == after.len() && before.iter().zip(&after).all(is_same)
}

/// It stops at the first difference. The two modules themselves are known to be alike.
fn same_tree(sides: [(&Case, &Path); 2]) -> bool {
    let [(_, base_root), (_, head_root)] = sides;
    if base_root == head_root {
        return true;
    }
    let [mut before, mut after] = sides.map(|(case, root)| {
        let entries =
            WalkDir::new(root).min_depth(1).follow_links(true).sort_by_file_name().into_iter();
        entries.filter_entry(|entry| entry.path() != case.module)
    });
    loop {
        match (before.next(), after.next()) {
            (None, None) => return true,
            (Some(Ok(one)), Some(Ok(other)))
                if (one.depth(), one.file_name(), one.file_type())
                    == (other.depth(), other.file_name(), other.file_type())
                    && (!one.file_type().is_file() || same_file(one.path(), other.path())) => {}
            _ => return false,
        }
    }
}
