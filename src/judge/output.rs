//! Whether an output is the expected one, and where it differs.

use crate::suite::expectation::{Literal, Output};
use crate::text;
use crate::value::{Number, Type};
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek};

pub fn output_difference(
    expected: &Output,
    mut actual: &File,
    tolerance: Option<&str>,
) -> io::Result<Option<String>> {
    match expected {
        Output::Sha256(expected) => {
            let actual = text::sha256(actual)?;
            Ok((actual != *expected)
                .then(|| format!("differs: expected sha256 {expected}, got {actual}")))
        }
        Output::Exact(expected) => {
            let mut bytes = Vec::new();
            actual.take(expected.len() as u64 + 200).read_to_end(&mut bytes)?;
            let common =
                expected.iter().zip(&bytes).take_while(|(wanted, got)| wanted == got).count();
            let start = common.saturating_sub(20);
            let [wanted, got] = [expected, &bytes].map(|all| text::excerpt(&all[start..]));
            Ok((bytes != *expected)
                .then(|| format!("differs at byte {}: expected {wanted}, got {got}", common + 1)))
        }
        // What looks like a byte-order mark may be the output's own first bytes, or an editor's.
        Output::Text(bytes) => match first_differing_line(bytes, actual, tolerance)? {
            None => Ok(None),
            Some(_) => {
                actual.rewind()?;
                first_differing_line(&text::decode_output(bytes), actual, tolerance)
            }
        },
    }
}

/// Line endings, a final newline and blank lines that end the expectation do not matter.
pub fn first_differing_line(
    expected: &[u8],
    actual: impl Read,
    tolerance: Option<&str>,
) -> io::Result<Option<String>> {
    fn content(line: &[u8]) -> &[u8] {
        let line = line.strip_suffix(b"\n").unwrap_or(line);
        line.strip_suffix(b"\r").unwrap_or(line)
    }
    let mut actual = BufReader::new(actual);
    let mut wanted_lines = expected.split_inclusive(|byte| *byte == b'\n').map(content);
    let mut line = Vec::new();
    for number in 1.. {
        let wanted = wanted_lines.next();
        line.clear();
        // Enough to show a difference, however long the line is.
        actual
            .by_ref()
            .take(4 * wanted.map_or(0, <[u8]>::len) as u64 + 200)
            .read_until(b'\n', &mut line)?;
        let got = (!line.is_empty()).then(|| content(&line));
        let is_blank_end = got.is_none() && wanted.is_some_and(|line| line.trim_ascii().is_empty());
        let is_tolerated = || {
            let lines = wanted.zip(got).zip(tolerance);
            lines.is_some_and(|((wanted, got), tolerance)| is_near(wanted, got, tolerance))
        };
        if wanted != got && !is_blank_end && !is_tolerated() {
            let common = wanted
                .zip(got)
                .map_or(0, |(a, b)| a.iter().zip(b).take_while(|(a, b)| a == b).count());
            let start = if common > 60 { common - 20 } else { 0 };
            let show = |line: Option<&[u8]>| {
                line.map_or("the end".to_owned(), |line| text::excerpt(&line[start..]))
            };
            let column =
                if start > 0 { format!(", from byte {}", start + 1) } else { String::new() };
            // An editor may have added or removed them, but so may a change in the code.
            let hint = match wanted.map(<[u8]>::trim_ascii_end) == got.map(<[u8]>::trim_ascii_end) {
                true => "; only the spaces at its end differ, and they count",
                false => "",
            };
            return Ok(Some(format!(
                "line {number}{column}: expected {}, got {}{hint}",
                show(wanted),
                show(got)
            )));
        } else if wanted.is_none() {
            break;
        }
    }
    Ok(None)
}

/// Whether two lines are the same but for numbers that lie within the tolerance.
fn is_near(wanted: &[u8], got: &[u8], tolerance: &str) -> bool {
    // With the spaces that pad it, since a sign or a digit more takes the place of one.
    let number = regex::bytes::regex!(r"(?-u) *[-+]?(?:\b\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?");
    let numbers = |line| {
        number.find_iter(line).map(|own| String::from_utf8_lossy(own.as_bytes()).trim().to_owned())
    };
    let is_within = |(wanted, got): (String, String)| {
        // As floats, large integers would lose their last digits.
        if let (Ok(wanted), Ok(got), Ok(most)) =
            (wanted.parse::<i128>(), got.parse(), tolerance.parse::<f64>())
        {
            return wanted.abs_diff(got) as f64 <= most;
        }
        let got = Number::parse(Type::F64, &got);
        let literal = Literal { ty: None, text: wanted, tolerance: Some(tolerance.into()) };
        literal.rule(Type::F64).zip(got.ok()).is_some_and(|(rule, got)| rule.accepts(got))
    };
    number.split(wanted).eq(number.split(got))
        && numbers(wanted).count() == numbers(got).count()
        && numbers(wanted).zip(numbers(got)).all(|pair| pair.0 == pair.1 || is_within(pair))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_line_endings_and_the_last_newlines_are_forgiven() {
        let differs = |expected: &str, actual: &str| {
            first_differing_line(expected.as_bytes(), actual.as_bytes(), None).unwrap()
        };
        assert_eq!(differs("a\r\nb", "a\nb\n"), None);
        assert_eq!(differs("a\n\r\n\n", "a\n"), None);
        assert_eq!(
            differs("a\nb\n", "a\nb \n").unwrap(),
            r#"line 2: expected "b", got "b "; only the spaces at its end differ, and they count"#
        );
        assert_eq!(differs("a\n", "a\n\n").unwrap(), r#"line 2: expected the end, got """#);
        assert_eq!(differs("a\nb", "a").unwrap(), r#"line 2: expected "b", got the end"#);
    }

    #[test]
    fn a_tolerance_forgives_numbers_and_nothing_else() {
        let is_near = |wanted: &str, got: &str| is_near(wanted.as_bytes(), got.as_bytes(), "1e-9");
        assert!(is_near("x = 0.3, y =  0.0", "x = 0.30000000000000004, y = -1e-12"));
        for got in ["x1 = 0.31", "x2 = 0.3", "x1 = nan", "x1 = 0.3 0.3", "x1 = -0.3", "x1 ="] {
            assert!(!is_near("x1 = 0.3", got), "{got}");
        }
    }
}
