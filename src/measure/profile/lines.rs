//! From sampled places in the source to the lines of a record, with their text.

use super::sample::{Sampled, tables_of};
use crate::analysis::lines::{self, Texts};
use crate::build::tool::cargo_home;
use crate::files;
use crate::inspect::census;
use crate::inspect::lines::{code_start, spots};
use crate::prepare::Prepared;
use crate::record::Line;
use regex::regex;
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use wasmparser::Operator;

pub const HOW_TO_GET_THEM: &str = "so no line can be named. Build it with -g, or with `debug = 1` in Cargo's profile, and do not strip it; or give its sources as the PATH";
/// DWARF can name any file, and reports get published.
const SOURCES: [&str; 14] =
    ["rs", "c", "h", "cc", "cpp", "cxx", "c++", "hh", "hpp", "hxx", "inc", "inl", "ipp", "zig"];

/// With their real paths, and each with its share of `ns_per_op`. Adds their files to `texts`.
pub fn sampled(
    prepared: &Prepared,
    sampled: &Sampled,
    ns_per_op: f64,
    texts: &mut Texts,
) -> Vec<Line> {
    let all_samples: u64 = sampled.stacks.iter().map(|stack| stack.samples).sum();
    let (mut lines, checked) = (BTreeMap::new(), checked_lines(prepared, sampled));
    for (spot, samples) in sampled.spots.iter().filter(|(spot, _)| spot.line > 0) {
        let path = real_path(prepared, &spot.file);
        let file = path.display().to_string();
        let may_read = prepared.case.origin.is_trusted && files::has_extension(&path, &SOURCES);
        texts.entry(file.clone()).or_insert_with(|| {
            may_read.then(|| files::read_text(&path).ok()).flatten().unwrap_or_default()
        });
        let blank = Line {
            file: file.clone(),
            line: spot.line,
            function: spot.function.clone(),
            ..Line::default()
        };
        let line = lines.entry((file, spot.line)).or_insert(blank);
        line.ns += ns_per_op * *samples as f64 / all_samples as f64;
        line.may_panic |= checked.contains(&(spot.file.clone(), spot.line));
    }
    lines.into_values().collect()
}

fn real_path(prepared: &Prepared, file: &str) -> PathBuf {
    let (case, file) = (&prepared.case, Path::new(file));
    let mirror = case.product.as_ref().and_then(|product| product.readable.as_ref());
    let moved = [
        mirror.and_then(|(root, mirror)| Some(root.join(file.strip_prefix(mirror).ok()?))),
        file.strip_prefix("/cargo").ok().and_then(|below| Some(cargo_home()?.join(below))),
    ];
    let usual =
        [case.suite_folder(), case.folder(), Path::new(".")].map(|folder| folder.join(file));
    moved
        .into_iter()
        .flatten()
        .chain(usual)
        .find_map(|path| path.canonicalize().ok())
        .unwrap_or(file.into())
}

/// The lines of the sampled functions that can call a panic.
fn checked_lines(prepared: &Prepared, sampled: &Sampled) -> BTreeSet<(String, u32)> {
    let panic = regex!(
        "panicking::panic|(index|len|slice|len_mismatch)_\\w*fail|__throw_out_of_range|__assert_fail"
    );
    let binary = if prepared.module.is_some() && !sampled.spots.is_empty() {
        tables_of(prepared)
    } else {
        Vec::new()
    };
    let functions =
        census::functions(&binary).ok().and_then(|mut modules| modules.pop()).unwrap_or_default();
    let names: BTreeSet<&String> =
        sampled.stacks.iter().flat_map(|stack| &stack.frames).map(|frame| &frame.name).collect();
    let bodies = functions
        .iter()
        .filter(|function| names.contains(&function.name))
        .filter_map(|function| function.body.as_ref()?.get_operators_reader().ok());
    let start = code_start(&binary).unwrap_or(0);
    let address = |(operator, offset): (Operator, usize)| {
        let Operator::Call { function_index } = operator else { return None };
        panic
            .is_match(&functions.get(function_index as usize)?.name)
            .then(|| (offset - start) as u64)
    };
    let addresses = bodies
        .flat_map(|body| body.into_iter_with_offsets().map_while(Result::ok))
        .filter_map(address);
    spots(&binary, addresses)
        .into_values()
        .filter_map(|mut all| all.pop())
        .map(|spot| (spot.file, spot.line))
        .collect()
}

/// Gives the dearest lines their text and their neighbours, and every file the name that users know.
pub fn for_record(all: Vec<Line>, texts: &Texts) -> Vec<Line> {
    let here = std::env::current_dir().and_then(|folder| folder.canonicalize()).unwrap_or_default();
    let shown = |file: &str| match file
        .split_once("/registry/src/")
        .and_then(|(_, below)| below.split_once('/'))
    {
        Some((_, in_registry)) => in_registry.to_owned(),
        None => Path::new(file)
            .strip_prefix(&here)
            .map_or(file.to_owned(), |below| below.display().to_string()),
    };
    lines::with_text(all, texts)
        .into_iter()
        .map(|line| Line { file: shown(&line.file), ..line })
        .collect()
}
