//! Text that comes from users or modules: decoding it as people save it, and printing it safely.

use sha2::{Digest, Sha256};
use std::borrow::Cow;
use std::io::{self, Read};
use url::Url;

/// UTF-8, or whatever a byte-order mark says.
pub fn decode(bytes: &[u8]) -> Cow<'_, str> {
    encoding_rs::UTF_8.decode(bytes).0
}

/// For a program's expected output, which need not be text: without a mark, every byte stays.
pub fn decode_output(bytes: &[u8]) -> Cow<'_, [u8]> {
    match encoding_rs::Encoding::for_bom(bytes) {
        Some(_) => decode(bytes).into_owned().into_bytes().into(),
        None => bytes.into(),
    }
}

/// The entries of a list file: one a line, without blank lines and `#` comments.
pub fn list_entries(text: &str) -> impl Iterator<Item = &str> {
    text.split(['\n', '\r'])
        .map(|line| line.split(" #").next().unwrap_or(line).trim())
        .filter(|line| !line.is_empty() && !line.starts_with('#'))
}

/// Escapes whatever a terminal would act on instead of showing, line breaks included.
pub fn printable(text: &str) -> String {
    // These break or reorder lines, or are not allowed in XML.
    let misleads = |c| matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{fffe}' | '\u{ffff}');
    let mut shown = String::with_capacity(text.len());
    for c in text.chars() {
        if c.is_control() || misleads(c) {
            shown.extend(c.escape_default());
        } else {
            shown.push(c);
        }
    }
    shown
}

/// Like [`printable`], but keeps line breaks and indents after them, so that no later line can
/// pass for one of ours.
pub fn printable_lines(text: &str, indent: &str) -> String {
    text.lines().map(printable).collect::<Vec<_>>().join(&format!("\n{indent}"))
}

/// Without the middle of any line that is too long to read, as one that quotes a whole file is.
pub fn clipped(text: &str) -> String {
    const EACH_END: usize = 1500;
    let clip = |line: &str| match line.len() > 2 * EACH_END {
        true => {
            let (end, start) = (
                line.floor_char_boundary(EACH_END),
                line.ceil_char_boundary(line.len() - EACH_END),
            );
            format!("{} … {}", &line[..end], &line[start..])
        }
        false => line.to_owned(),
    };
    text.split_inclusive('\n').map(clip).collect()
}

/// The start of some bytes, quoted, for a message.
pub fn excerpt(bytes: &[u8]) -> String {
    const LONGEST: usize = 100;
    let more = if bytes.len() > LONGEST { "…" } else { "" };
    let start = &bytes[..bytes.len().min(LONGEST)];
    match str::from_utf8(start) {
        Ok(text) => format!("{text:?}{more}"),
        Err(_) => format!("\"{}\"{more}", start.escape_ascii()),
    }
}

/// A hint that names the candidate closest to a mistyped word.
pub fn nearest<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> String {
    // The word may be a whole file, and the distance takes long to work out.
    let word = word[..word.floor_char_boundary(200)].to_lowercase();
    candidates
        .into_iter()
        .min_by_key(|candidate| strsim::damerau_levenshtein(&word, candidate))
        .map_or_else(String::new, |candidate| format!("; did you mean `{candidate}`?"))
}

/// Up to eight names, and how many were left out.
pub fn some_of(names: &[String]) -> String {
    const MOST: usize = 8;
    match names.len() {
        0 => "none".to_owned(),
        count if count <= MOST => names.join(", "),
        count => format!("{} and {} more", names[..MOST].join(", "), count - MOST),
    }
}

pub fn holds(bytes: &[u8], text: &str) -> bool {
    memchr::memmem::find(bytes, text.as_bytes()).is_some()
}

pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// An http or https address, without any user and password.
pub fn web_address(text: &str) -> Option<Url> {
    let mut url = Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"))?;
    url.set_username("").and(url.set_password(None)).ok().map(|()| url)
}

pub fn sha256(mut source: impl Read) -> io::Result<String> {
    let mut hasher = Sha256::new();
    io::copy(&mut source, &mut hasher)?;
    Ok(format!("{:x}", hasher.finalize()))
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    #[test]
    fn lists_ignore_comments_blank_lines_and_line_endings() {
        let entries: Vec<&str> =
            list_entries("# all\r\n a.wasm \r\n\r\nb#1.wasm # slow\n").collect();
        assert_eq!(entries, ["a.wasm", "b#1.wasm"]);
    }

    proptest! {
        #![proptest_config(crate::seeded_cases())]

        #[test]
        fn marked_text_decodes_to_itself(text in "\\PC*") {
            let marked = format!("\u{feff}{text}");
            let little: Vec<u8> = marked.encode_utf16().flat_map(u16::to_le_bytes).collect();
            let big: Vec<u8> = marked.encode_utf16().flat_map(u16::to_be_bytes).collect();
            for saved in [marked.as_bytes(), &little, &big] {
                prop_assert_eq!(decode(saved), text.as_str());
            }
        }

        #[test]
        fn printable_text_has_no_control_codes(text in ".*") {
            prop_assert!(!printable(&text).contains(char::is_control));
        }
    }
}
