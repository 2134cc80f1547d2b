//! Times the part of a `main` that lies between two of its own functions.
//!
//! The calls to wasmbench go into the functions' bodies, in the preprocessed text. So it does not
//! matter whether they are static, inlined, made by a macro or in another file.

use crate::build::Side;
use regex::bytes::Regex;
use serde::Deserialize;
use std::str::FromStr;

/// A variable's clean-up runs on every way out of its function.
const AT_RETURN: &str =
    " __attribute__((cleanup(wasmbench_span_begin_), unused)) char wasmbench_span_guard_;";
const AT_ENTRY: &str = " wasmbench_span_end(); /* The span ends here. */";

/// The functions that start and stop a program's own timer.
#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(try_from = "[String; 2]")]
pub struct Span(pub [String; 2]);

impl TryFrom<[String; 2]> for Span {
    type Error = &'static str;

    fn try_from(names: [String; 2]) -> Result<Self, Self::Error> {
        let is_name = |name: &String| {
            !name.is_empty() && name.chars().all(|c| c.is_alphanumeric() || "_:".contains(c))
        };
        match names.iter().all(is_name) && names[0] != names[1] {
            true => Ok(Self(names)),
            false => Err("a span needs the names of two different functions: START,STOP"),
        }
    }
}

impl FromStr for Span {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (start, stop) = text.split_once(',').unwrap_or((text, ""));
        [start, stop].map(|name| name.trim().to_owned()).try_into()
    }
}

impl Span {
    /// `code` is preprocessed. No line moves.
    pub(super) fn mark(&self, code: &[u8], side: Side, is_cpp: bool) -> Vec<u8> {
        let mut marked = code.to_vec();
        for (name, call) in self.0.iter().zip([AT_RETURN, AT_ENTRY]) {
            // Line markers can stand between the head and the body.
            let pattern = format!(
                r"(?m-u)\b{name}\s*\((?:[^(){{}};]|\([^(){{}};]*\))*\)(?:[\w\s]|^#.*$)*\{{"
            );
            let definition = Regex::new(&pattern).expect("a name holds nothing special");
            marked =
                definition.replace_all(&marked, format!("${{0}}{call}").as_bytes()).into_owned();
        }
        [declarations(side, is_cpp).into_bytes(), marked].concat()
    }

    /// The first function that none of these marked texts defines.
    pub(super) fn missing_from(&self, texts: &[Vec<u8>]) -> Option<&String> {
        let is_in_any = |call: &str| texts.iter().any(|text| crate::text::holds(text, call));
        let mut functions = self.0.iter().zip([AT_RETURN, AT_ENTRY]);
        functions.find(|(_, call)| !is_in_any(call)).map(|(name, _)| name)
    }
}

fn declarations(side: Side, is_cpp: bool) -> String {
    let linkage = if is_cpp { "extern \"C\"" } else { "" };
    let import = |name: &str| {
        let from = format!("__attribute__((import_module(\"bench\"), import_name(\"{name}\")))");
        let from = if side == Side::Wasm { &from } else { "" };
        format!("{linkage} {from} void wasmbench_span_{name}(void);")
    };
    format!(
        "{} {} __attribute__((unused)) static void wasmbench_span_begin_(char *guard) {{ \
         (void)guard; wasmbench_span_start(); }}\n",
        import("start"),
        import("end")
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_definitions_are_marked() {
        let span: Span = "go, halt".parse().unwrap();
        let code = "void go(void); static int go(void (*f)(int))\n# 7 \"a.c\"\n{ } void ago() { if \
                    (halt()) { go(0); } }";
        let marked = span.mark(code.as_bytes(), Side::Wasm, false);
        assert_eq!(String::from_utf8_lossy(&marked).matches(AT_RETURN).count(), 1);
        assert_eq!(span.missing_from(&[marked]).unwrap(), "halt");
        assert!(["a", "a,a", "a,b c"].iter().all(|text| text.parse::<Span>().is_err()));
    }
}
