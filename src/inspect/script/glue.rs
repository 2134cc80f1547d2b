//! The JavaScript around a script's modules: how large it is, and how much of it ran.

use super::{Loads, Outline};
use crate::files::{self, has_extension, is_javascript};
use crate::text;
use regex::Regex;
use std::collections::HashMap;
use std::path::Path;
use std::sync::LazyLock;
use url::Url;

/// The folder of the stand-ins for JavaScript harnesses, which nobody ships.
pub const STAND_INS: &str = "wasmbench-stand-ins";
/// How base64 starts a module.
pub const EMBEDDED_MODULE: &str = "AGFzbQ";
static EMBEDDED: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(&format!("{EMBEDDED_MODULE}[A-Za-z0-9+/=]+")).expect("it is valid")
});

/// Both figures leave out the modules that are embedded in it.
#[derive(Debug, Clone)]
pub struct Glue {
    /// Without the script itself.
    pub bytes: u64,
    /// With the script and the data that it names, and without comments and indentation.
    pub sha256: String,
}

impl Glue {
    pub fn of(loads: &Loads, script: &Path) -> Self {
        let (mut bytes, mut hashes) = (0, Vec::new());
        let possible = loads.possible_files();
        for file in loads.files.union(&possible).filter(|file| {
            !has_extension(file, &["wasm"]) && !file.with_file_name("").ends_with(STAND_INS)
        }) {
            let mut contents = files::read_file(file).unwrap_or_default();
            if is_javascript(file) {
                let text = EMBEDDED.replace_all(&text::decode(&contents), "").replace("\r\n", "\n");
                let is_shipped = file != script && loads.files.contains(file);
                bytes += if is_shipped { text.len() as u64 } else { 0 };
                contents = bare_code(file, &text).into();
            }
            hashes.extend(text::sha256(&*contents));
        }
        // Each side has its files in another place.
        hashes.sort_unstable();
        Self { bytes, sha256: text::sha256(hashes.concat().as_bytes()).unwrap_or_default() }
    }
}

fn bare_code(file: &Path, text: &str) -> String {
    let comments = Outline::of(file, text).comments;
    let starts = [0].into_iter().chain(comments.iter().map(|comment| comment.end));
    let ends = comments.iter().map(|comment| comment.start).chain([text.len()]);
    let code: String = starts.zip(ends).map(|(start, end)| &text[start..end]).collect();
    code.lines().map(str::trim).filter(|line| !line.is_empty()).collect::<Vec<_>>().join("\n")
}

/// Where the nodes of each file's syntax tree start, in UTF-16, by the file's address. They are the
/// unit of a count of JavaScript, which comments, names and minifying then leave as it is.
#[derive(Default)]
pub struct Nodes(HashMap<String, Vec<u32>>);

impl Nodes {
    pub fn between(&mut self, address: &str, start: u32, end: u32) -> usize {
        // Code from `new Function` or `eval` has no file to parse, so its length stands in.
        if !address.starts_with('/') && !address.starts_with("file:") {
            return (end.saturating_sub(start) / 6) as usize;
        }
        let starts = self.0.entry(address.to_owned()).or_insert_with(|| {
            let file = Url::parse(address)
                .ok()
                .and_then(|url| url.to_file_path().ok())
                .unwrap_or(address.into());
            node_starts(&file, &files::read_text(&file).unwrap_or_default())
        });
        let before = |offset: u32| starts.partition_point(|node| *node < offset);
        before(end).saturating_sub(before(start))
    }
}

fn node_starts(file: &Path, text: &str) -> Vec<u32> {
    let mut starts = Outline::of(file, text).node_starts;
    starts.sort_unstable();
    let (mut bytes, mut units) = (0, 0);
    for start in &mut starts {
        units += text[bytes..*start as usize].encode_utf16().count() as u32;
        bytes = std::mem::replace(start, units) as usize;
    }
    starts
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn comments_and_layout_are_no_code_and_offsets_are_those_of_javascript() {
        let bare = |text| bare_code("a.mjs".as_ref(), text);
        assert_eq!(bare("/* v1 */\n  f(a); // é\n"), bare("f(a);"));
        assert_ne!(bare("split(' ')"), bare("split('')"));
        assert_ne!(bare("f('/* a */')"), bare("f('/* b */')"));
        assert_eq!(node_starts("a.mjs".as_ref(), "f('é😀', b)").last(), Some(&9));
    }
}
