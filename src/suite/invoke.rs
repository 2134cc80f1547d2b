//! The cases that `--invoke` asks for: one for each call, and for each file that a pattern matches.

use super::Settings;
use crate::files::has_extension;
use crate::inspect::Shape;
use crate::inspect::drive::{self, Entry};
use crate::inspect::invocation::{Invocation, Returns};
use std::path::{Component, Path, PathBuf};
use walkdir::{DirEntry, WalkDir};

pub fn entries(shape: &Shape, settings: &Settings) -> Vec<Entry> {
    let Some(all) = &settings.invoke else { return drive::entries(shape) };
    let mut entries = Vec::new();
    for invoke in all {
        let is_repeated = all.iter().filter(|other| other.export() == invoke.export()).count() > 1;
        let calls = invoke.text.parse().and_then(|call: Invocation| {
            let returns = call.returns.or(settings.returns).filter(|way| *way != Returns::None);
            expand(&Invocation { returns, ..call }, &invoke.folder)
        });
        let calls = calls.unwrap_or_else(|cause| {
            let export = Some(if is_repeated { &invoke.text } else { invoke.export() }.to_owned());
            entries.push(Entry { export, ..Entry::whole_module(Err(cause)) });
            Vec::new()
        });
        for call in calls {
            let has_files = call.files().next().is_some();
            entries.push(Entry {
                export: Some(case_name(&call, is_repeated)),
                shares_expectation: all.len() == 1
                    && !has_files
                    && drive::is_only_case(shape, &call.name),
                drive: drive::invoked(shape, &call, settings.allocator.as_deref()),
                invocation: Some(call),
            });
        }
    }
    entries
}

/// The other arguments are part of it only where they are needed to tell calls apart.
fn case_name(call: &Invocation, is_repeated: bool) -> String {
    let short = Invocation { returns: None, ..call.with_file_names() };
    let files: Vec<_> = short.files().map(|name| name.to_string_lossy()).collect();
    match (files.len(), is_repeated) {
        (count, true) if count < call.words.len() => short.to_string(),
        (0, _) => call.name.clone(),
        _ => format!("{}/{}", call.name, files.join("+")),
    }
}

fn expand(call: &Invocation, folder: &Path) -> Result<Vec<Invocation>, String> {
    let mut calls = vec![call.with_files(|path| folder.join(path))];
    for pattern in call.files() {
        let (files, written) = (matches(pattern, folder)?, folder.join(pattern));
        let with = |call: &Invocation, file: &PathBuf| {
            call.with_files(|path| if *path == written { file } else { path }.clone())
        };
        calls = calls.iter().flat_map(|call| files.iter().map(|file| with(call, file))).collect();
    }
    Ok(calls)
}

/// The part of a pattern before its first wildcard.
pub fn plain_start(pattern: &Path) -> PathBuf {
    let is_plain = |part: &Component| !part.as_os_str().to_string_lossy().contains(['*', '?', '[']);
    pattern.components().take_while(is_plain).collect()
}

/// Names are matched as lossy text, so one that is not UTF-8 is neither lost nor in the way.
pub fn matches(pattern: &Path, folder: &Path) -> Result<Vec<PathBuf>, String> {
    if folder.join(pattern).is_file() {
        return Ok(vec![folder.join(pattern)]);
    }
    let start = plain_start(pattern);
    let rest = pattern.strip_prefix(&start).unwrap_or(pattern);
    let glob = glob::Pattern::new(&rest.to_string_lossy())
        .map_err(|error| format!("in @{}, {}", pattern.display(), error.msg))?;
    let options = glob::MatchOptions {
        require_literal_leading_dot: true,
        require_literal_separator: true,
        case_sensitive: true,
    };
    let top = folder.join(start);
    let depth = if glob.as_str().contains("**") { usize::MAX } else { rest.iter().count() };
    let is_payload = |file: &PathBuf| {
        let below = file.strip_prefix(&top).unwrap_or(file).to_string_lossy();
        glob.matches_with(&below, options) && file.is_file() && !has_extension(file, &["result"])
    };
    let walk = WalkDir::new(&top).max_depth(depth).follow_links(true).sort_by_file_name();
    let files: Vec<PathBuf> =
        walk.into_iter().flatten().map(DirEntry::into_path).filter(is_payload).collect();
    match files.is_empty() {
        true => Err(format!(
            "no file matches @{} in {}; correct --invoke",
            pattern.display(),
            folder.display()
        )),
        false => Ok(files),
    }
}
