//! The `.result` format.

use crate::text;
use crate::value::{Number, Rule, Type};
use serde::Serialize;

#[derive(Debug, Clone, Default, PartialEq, Serialize)]
pub struct Expectation {
    pub ending: Expected,
    pub stdout: Option<Output>,
    pub stderr: Option<Output>,
    /// The bytes that a plug-in or a script returns.
    pub returned: Option<Output>,
    /// Files that the guest writes, each with its SHA-256.
    pub files: Vec<(String, String)>,
    /// How far a number in the expected text may be off, as in `1e-9` or `2%`.
    pub number_tolerance: Option<String>,
}

/// How a call should end.
#[derive(Debug, Clone, Default, PartialEq, Serialize)]
pub enum Expected {
    /// Any returned value; for a command, exit code 0.
    #[default]
    Any,
    /// Zero, if a number is returned at all; for a command, exit code 0.
    Success,
    Values(Vec<Literal>),
    Wave(String),
    Exit(i32),
    Trap(String),
    Refusal(String),
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub enum Output {
    /// Printed text, whose line endings may differ.
    Text(Vec<u8>),
    Exact(Vec<u8>),
    Sha256(String),
}

/// A number as it was written. A bare one takes its type from the export.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Literal {
    pub ty: Option<Type>,
    pub text: String,
    pub tolerance: Option<String>,
}

impl Literal {
    /// The rule for a result of type `ty`, or `None` if no such result can be this literal.
    pub fn rule(&self, ty: Type) -> Option<Rule> {
        let number =
            Number::parse(self.ty.unwrap_or(ty), &self.text).ok().filter(|n| n.ty == ty)?;
        let Some(tolerance) = &self.tolerance else { return Some(Rule::equal_to(number)) };
        let value = number.as_f64();
        let margin = match tolerance.strip_suffix('%') {
            Some(percent) => percent.parse::<f64>().ok()? / 100.0 * value.abs(),
            None => tolerance.parse().ok()?,
        };
        let (low, high) = (value - margin, value + margin);
        (ty.is_float() && margin >= 0.0 && low.is_finite() && high.is_finite())
            .then_some(Rule::Between { low, high })
    }

    pub fn spelling(&self) -> String {
        let word = self.ty.map_or(String::new(), |ty| format!("{} ", ty.word()));
        let tolerance = self.tolerance.as_ref().map_or(String::new(), |t| format!(" ± {t}"));
        format!("{word}{}{tolerance}", self.text)
    }
}

const WORDS: [&str; 15] = [
    "int",
    "long",
    "float",
    "double",
    "multi-value",
    "stdout",
    "bytes",
    "exception",
    "validation",
    "exit",
    "sha256",
    "stderr-sha256",
    "any",
    "wave",
    "numbers",
];

impl Expectation {
    pub fn parse(file: &[u8]) -> Result<Self, String> {
        let decoded = text::decode_output(file);
        let mut words = Words(&decoded);
        let mut expectation = Self::default();
        let mut ending = None;
        while let Some(word) = words.next_outside_comments() {
            let clause = match word.to_ascii_lowercase().as_str() {
                "stdout" => {
                    expectation.set_stdout(Output::Text(words.rest().to_vec()))?;
                    continue;
                }
                "bytes" => {
                    expectation.add_bytes(&words.rest_of_line())?;
                    continue;
                }
                "sha256" => {
                    expectation.add_hash(&words.rest_of_line())?;
                    continue;
                }
                "stderr-sha256" => {
                    expectation.stderr = Some(Output::Sha256(hash(&words.rest_of_line())?));
                    continue;
                }
                "numbers" => {
                    let missing = "`numbers` needs a tolerance, as in `numbers ± 1e-9`";
                    let tolerance =
                        words.with_tolerance(None, "1.0".into()).ok().and_then(|own| own.tolerance);
                    expectation.number_tolerance = Some(tolerance.ok_or(missing)?);
                    continue;
                }
                "any" => Expected::Any,
                "exception" => Expected::Trap(words.rest_as_text()),
                "validation" => Expected::Refusal(words.rest_as_text()),
                "wave" => Expected::Wave(words.rest_as_text()),
                "exit" => {
                    let code = words.literal(Type::I32)?;
                    Expected::Exit(Number::parse(Type::I32, &code.text)?.as_i64() as i32)
                }
                "multi-value" => Expected::Values(words.typed_literals()?),
                _ => match Type::from_word(&word) {
                    Some(ty) => Expected::Values(vec![words.literal(ty)?]),
                    None if ending.is_some() => {
                        return Err(format!("unexpected `{word}` after the value"));
                    }
                    None => Expected::Values(vec![words.bare_literal(word)?]),
                },
            };
            if ending.replace(clause).is_some() {
                return Err(
                    "it gives two results, where several need `multi-value` in front".into()
                );
            }
        }
        if expectation.number_tolerance.is_some()
            && (expectation.stdout.iter().chain(&expectation.stderr))
                .any(|own| matches!(own, Output::Sha256(_)))
        {
            return Err("a hash has no numbers; keep `numbers` alone, and bless the text".into());
        }
        if expectation.returned.is_some() && expectation.stdout.is_some() {
            return Err("it gives the output twice".into());
        }
        match ending {
            Some(ending) => expectation.ending = ending,
            None if expectation == Self::default() => return Err("it holds no expectation".into()),
            None => expectation.ending = Expected::Success,
        }
        Ok(expectation)
    }

    /// Whether a program that prints and writes nothing would meet it.
    pub fn checks_no_output(&self) -> bool {
        let is_empty =
            |own: &Output| matches!(own, Output::Text(text) if text.trim_ascii().is_empty());
        self.files.is_empty()
            && self.stdout.iter().chain(&self.stderr).chain(&self.returned).all(is_empty)
    }

    fn set_stdout(&mut self, output: Output) -> Result<(), String> {
        match self.stdout.replace(output) {
            Some(_) => Err("it gives the output twice".into()),
            None => Ok(()),
        }
    }

    /// Each line adds a string as JSON writes it, so that no checkout can change the bytes.
    fn add_bytes(&mut self, line: &str) -> Result<(), String> {
        let text: String = serde_json::from_str(line).map_err(|_| {
            format!(r#"`bytes` needs a string in quotes, as in `bytes "ok\n"`, and not `{line}`"#)
        })?;
        if let Output::Exact(bytes) = self.returned.get_or_insert(Output::Exact(Vec::new())) {
            bytes.extend(text.bytes());
        }
        Ok(())
    }

    fn add_hash(&mut self, line: &str) -> Result<(), String> {
        let (hex, file) = line.split_once(char::is_whitespace).unwrap_or((line, ""));
        match file.trim() {
            // `sha256sum` names its standard input `-`.
            "" | "-" => self.set_stdout(Output::Sha256(hash(hex)?))?,
            file => self.files.push((file.to_owned(), hash(hex)?)),
        }
        Ok(())
    }
}

fn hash(hex: &str) -> Result<String, String> {
    match hex.len() == 64 && hex.bytes().all(|digit| digit.is_ascii_hexdigit()) {
        true => Ok(hex.to_ascii_lowercase()),
        false => Err(format!("`{hex}` is not a SHA-256 of 64 hexadecimal digits")),
    }
}

/// A cursor over bytes, since expected output need not be text.
#[derive(Clone, Copy)]
struct Words<'a>(&'a [u8]);

impl<'a> Words<'a> {
    fn take_until(&mut self, is_end: impl Fn(&[u8]) -> bool) -> String {
        let length = (0..self.0.len()).find(|&i| is_end(&self.0[i..])).unwrap_or(self.0.len());
        let (taken, rest) = self.0.split_at(length);
        self.0 = rest;
        String::from_utf8_lossy(taken).into_owned()
    }

    fn next(&mut self) -> Option<String> {
        self.0 = self.0.trim_ascii_start();
        let word = self
            .take_until(|rest| rest[0].is_ascii_whitespace() || after_plus_minus(rest).is_some());
        // A stray `±` is a word too, or reading would stop at it and ignore the rest.
        let word = if word.is_empty() {
            self.take_until(|rest| rest[0].is_ascii_whitespace())
        } else {
            word
        };
        Some(word).filter(|word| !word.is_empty())
    }

    fn next_outside_comments(&mut self) -> Option<String> {
        loop {
            self.0 = self.0.trim_ascii_start();
            if !self.0.starts_with(b"#") {
                return self.next();
            }
            self.rest_of_line();
        }
    }

    fn rest_of_line(&mut self) -> String {
        self.0 = self.0.trim_ascii_start();
        self.take_until(|rest| matches!(rest[0], b'\n' | b'\r')).trim().to_owned()
    }

    fn rest(&mut self) -> &'a [u8] {
        std::mem::take(&mut self.0).trim_ascii_start()
    }

    fn rest_as_text(&mut self) -> String {
        String::from_utf8_lossy(self.rest().trim_ascii_end()).into_owned()
    }

    fn literal(&mut self, ty: Type) -> Result<Literal, String> {
        let text = self.next().ok_or("the value is missing")?;
        Number::parse(ty, &text)?;
        self.with_tolerance(Some(ty), text)
    }

    fn bare_literal(&mut self, text: String) -> Result<Literal, String> {
        match Number::parse(Type::I64, &text).or_else(|_| Number::parse(Type::F64, &text)) {
            Ok(_) => self.with_tolerance(None, text),
            Err(cause) if !text.starts_with(char::is_alphabetic) => Err(cause),
            Err(_) => Err(format!("unknown type `{text}`{}", text::nearest(&text, WORDS))),
        }
    }

    fn with_tolerance(&mut self, ty: Option<Type>, text: String) -> Result<Literal, String> {
        let mut literal = Literal { ty, text, tolerance: None };
        let Some(rest) = after_plus_minus(self.0.trim_ascii_start()) else { return Ok(literal) };
        self.0 = rest;
        let mut tolerance = self.next().unwrap_or_default();
        if let Some(rest) = self.0.trim_ascii_start().strip_prefix(b"%") {
            self.0 = rest;
            tolerance.push('%');
        }
        literal.tolerance = Some(tolerance);
        match literal.rule(ty.unwrap_or(Type::F64)) {
            Some(_) => Ok(literal),
            None => Err(format!(
                "`{}` is not valid: a tolerance follows a finite float or double, as in `± 1e-9` \
                 or `± 2%`",
                literal.spelling()
            )),
        }
    }

    fn typed_literals(&mut self) -> Result<Vec<Literal>, String> {
        let mut literals = Vec::new();
        loop {
            let mut ahead = *self;
            let Some(ty) = ahead.next_outside_comments().and_then(|word| Type::from_word(&word))
            else {
                break;
            };
            *self = ahead;
            literals.push(self.literal(ty)?);
        }
        if literals.is_empty() {
            return Err("`multi-value` needs pairs such as `int 1 double 2.0`".into());
        }
        Ok(literals)
    }
}

fn after_plus_minus(bytes: &[u8]) -> Option<&[u8]> {
    // The last is `±` as Windows' Western code page saves it.
    ["±".as_bytes(), b"+-", b"+/-", b"\xb1"].into_iter().find_map(|sign| bytes.strip_prefix(sign))
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    fn parse(text: &str) -> Result<Expectation, String> {
        Expectation::parse(text.as_bytes())
    }

    fn accepts(text: &str, value: f64) -> bool {
        let Expected::Values(literals) = parse(text).unwrap().ending else { panic!("{text}") };
        literals[0].rule(Type::F64).unwrap().accepts(Number::new(Type::F64, value.to_bits()))
    }

    #[test]
    fn doubles_are_exact_unless_a_tolerance_is_given() {
        assert!(accepts("double 1.5", 1.5) && !accepts("double 1.5", 1.500_000_1));
        assert!(accepts("double NaN", -f64::NAN) && !accepts("double 0.0", -0.0));
        for text in ["double 100 ± 1", "double 100+-1", "100 +- 1%", "double 100.0±1 %"] {
            assert!(
                accepts(text, 100.9) && !accepts(text, 101.1) && !accepts(text, f64::NAN),
                "{text}"
            );
        }
    }

    #[test]
    fn clauses_combine() {
        let hash = "ab".repeat(32);
        let parsed =
            parse(&format!("exit 3\nsha256 {hash} out dir/a.bin\nstdout # one\ntwo\n")).unwrap();
        assert_eq!(parsed.ending, Expected::Exit(3));
        assert_eq!(parsed.files, [("out dir/a.bin".to_owned(), hash)]);
        assert_eq!(parsed.stdout, Some(Output::Text(b"# one\ntwo\n".to_vec())));
    }

    #[test]
    fn bytes_are_exact_however_the_file_is_saved() {
        let parsed = parse("BYTES \"a\\r\\n\"\r\n# note\r\nbytes \" b\\n\"\r\n").unwrap();
        assert_eq!(parsed.returned, Some(Output::Exact(b"a\r\n b\n".to_vec())));
    }

    #[test]
    fn mistakes_are_named() {
        for (text, cause) in [
            ("", "no expectation"),
            ("# only a comment", "no expectation"),
            ("itn 4", "did you mean `int`"),
            ("int", "value is missing"),
            ("int 4 2", "unexpected `2`"),
            ("int 4\nint 5", "multi-value"),
            ("int 1.5", "not a valid int"),
            ("int 5 ± 1", "tolerance"),
            ("double 1,5", "decimal point"),
            ("double 1.5 ± -1", "tolerance"),
            ("multi-value 1 2", "needs pairs"),
            ("numbers 2%", "needs a tolerance"),
            ("sha256 abc", "64 hexadecimal"),
            ("bytes ok", "in quotes"),
        ] {
            let error = parse(text).unwrap_err();
            assert!(error.contains(cause), "{text}: {error}");
        }
    }

    proptest! {
        #![proptest_config(crate::seeded_cases())]

        #[test]
        fn the_way_it_was_saved_does_not_matter(
            a: i32,
            b: i64,
            lead in "\u{feff}?(# note\r?\n|\r?\n)*",
            gap in "[ \t\r\n]{1,3}",
            upper: bool,
        ) {
            let clean = format!("multi-value int {a} long {b}");
            let saved = format!("{lead}{}{gap}", clean.replace(' ', &gap));
            let saved = if upper { saved.to_uppercase() } else { saved };
            prop_assert_eq!(parse(&saved).unwrap(), parse(&clean).unwrap());
        }

        #[test]
        fn any_file_gives_an_expectation_or_a_cause(
            text in "(int|double|exit|sha256|multi-value|±|\\+-|%|#|-?1|0x| |\n|\\PC){0,12}",
        ) {
            prop_assert!(parse(&text).err().is_none_or(|cause| !cause.is_empty()));
        }
    }
}
