//! The text of an `--invoke`, such as `transform(@in.json, 3) -> packed`.

use serde_with::{DeserializeFromStr, SerializeDisplay};
use std::fmt;
use std::path::PathBuf;
use std::str::FromStr;

#[derive(Debug, Clone, PartialEq)]
pub struct Invocation {
    pub name: String,
    pub words: Vec<Word>,
    pub returns: Option<Returns>,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Word {
    /// A number, a string in quotes, or for a component any value in WAVE.
    Literal(String),
    File(PathBuf),
}

/// How a function gives bytes back.
#[derive(Debug, Clone, Copy, PartialEq, Eq, SerializeDisplay, DeserializeFromStr)]
pub enum Returns {
    Packed,
    PackedLow,
    Pair,
    CString,
    /// With its size, if the user gave one.
    Buffer(Option<u32>),
    InPlace,
    /// Its results are only numbers.
    None,
}

const RETURNS: [(&str, Returns); 7] = [
    ("packed", Returns::Packed),
    ("packed-low", Returns::PackedLow),
    ("pair", Returns::Pair),
    ("c-string", Returns::CString),
    ("buffer", Returns::Buffer(None)),
    ("in-place", Returns::InPlace),
    ("none", Returns::None),
];

impl FromStr for Returns {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if let Some(size) = text.strip_prefix("buffer:") {
            let bytes = crate::units::parse_bytes(size)?;
            return u32::try_from(bytes)
                .map(|own| Self::Buffer(Some(own)))
                .map_err(|_| "a buffer must be smaller than 4 GiB".into());
        }
        let known = RETURNS.iter().find(|(name, _)| name.eq_ignore_ascii_case(text));
        known.map(|(_, own)| *own).ok_or_else(|| {
            format!(
                "`{text}` is no way of returning bytes; write one of {}",
                RETURNS.map(|(name, _)| name).join(", ")
            )
        })
    }
}

impl fmt::Display for Returns {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Buffer(Some(bytes)) => write!(f, "buffer:{bytes}"),
            _ => f.write_str(
                RETURNS.iter().find(|(_, own)| own == self).map_or("", |(name, _)| name),
            ),
        }
    }
}

impl Word {
    /// What a string in quotes stands for. Its escapes are those of JSON.
    pub fn text(&self) -> Option<String> {
        let Self::Literal(literal) = self else { return None };
        serde_json::from_str(literal).ok()
    }

    pub fn is_bytes(&self) -> bool {
        matches!(self, Self::File(_)) || self.text().is_some()
    }
}

impl FromStr for Invocation {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (call, returns) = match text.rsplit_once("->").filter(|(_, rest)| !rest.contains(')')) {
            Some((call, returns)) => (call.trim(), Some(returns.trim().parse()?)),
            None => (text.trim(), None),
        };
        let (name, list) = call.split_once('(').unwrap_or((call, ")"));
        let list = list.strip_suffix(')').ok_or("--invoke lacks its closing parenthesis")?;
        let word = |word: &str| match word.strip_prefix('@') {
            Some(path) => Word::File(serde_json::from_str(path).unwrap_or(path.into())),
            None => Word::Literal(word.into()),
        };
        Ok(Self {
            name: name.trim().into(),
            words: split(list).into_iter().map(word).collect(),
            returns,
        })
    }
}

/// At the commas outside quotes and brackets.
fn split(list: &str) -> Vec<&str> {
    let (mut quote, mut is_escaped, mut depth, mut is_path) = (None, false, 0, false);
    let is_separator = |c: char| {
        match (quote, c) {
            _ if std::mem::take(&mut is_escaped) => {}
            (Some(_), '\\') => is_escaped = true,
            (Some(open), _) => quote = quote.filter(|_| c != open),
            (None, '"') => quote = Some(c),
            (None, ',') if depth == 0 => {
                is_path = false;
                return true;
            }
            (None, _) if is_path => {}
            (None, '@') => is_path = true,
            (None, '\'') => quote = Some(c),
            (None, '(' | '[' | '{') => depth += 1,
            (None, ')' | ']' | '}') => depth -= 1,
            _ => {}
        }
        false
    };
    list.trim().split_terminator(is_separator).map(str::trim).collect()
}

impl Invocation {
    pub fn files(&self) -> impl Iterator<Item = &PathBuf> {
        self.words
            .iter()
            .filter_map(|word| if let Word::File(path) = word { Some(path) } else { None })
    }

    /// The same call, with its files named without their folders.
    pub fn with_file_names(&self) -> Self {
        self.with_files(|path| path.file_name().unwrap_or_default().into())
    }

    /// The same call, with each file's path changed.
    pub fn with_files(&self, mut change: impl FnMut(&PathBuf) -> PathBuf) -> Self {
        let word = |word: &Word| {
            if let Word::File(path) = word { Word::File(change(path)) } else { word.clone() }
        };
        Self { words: self.words.iter().map(word).collect(), ..self.clone() }
    }
}

impl fmt::Display for Invocation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let word = |word: &Word| match word {
            Word::Literal(text) => text.clone(),
            Word::File(path) => match path.to_string_lossy() {
                plain if !plain.contains([',', '"']) && plain.trim() == plain => {
                    format!("@{plain}")
                }
                other => format!("@{}", serde_json::Value::from(other)),
            },
        };
        write!(f, "{}({})", self.name, self.words.iter().map(word).collect::<Vec<_>>().join(", "))?;
        self.returns.map_or(Ok(()), |returns| write!(f, " -> {returns}"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    proptest! {
        #![proptest_config(crate::seeded_cases())]

        #[test]
        fn any_path_and_text_read_back(path in "[a ,\"'@()\\[\\\\>-]{1,8}", text in "[a ,\"'@()\\\\>é\n-]*", returns in 0..7usize) {
            let quoted = Word::Literal(serde_json::Value::from(text.clone()).to_string());
            let words = vec![Word::File(path.into()), quoted, Word::Literal("{a: [1, ',']}".into())];
            let call = Invocation { name: "f".into(), words, returns: RETURNS.get(returns).map(|own| own.1) };
            prop_assert_eq!(call.words[1].text(), Some(text));
            prop_assert_eq!(call.to_string().parse(), Ok(call));
        }
    }
}
