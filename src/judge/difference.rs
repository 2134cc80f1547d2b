//! Whether a result or an output is the expected one, and how it differs.

use crate::suite::expectation::{Expected, Literal, Output};
use crate::value::{Number, Type, Value};
use crate::worker::protocol::Ending;
use crate::{os, text};
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek};

pub fn holds(expected: &Expected, ending: &Ending) -> bool {
    let matches = |literals: &[Literal], values: &[Value]| {
        let fits = |(literal, value): (&Literal, &Value)| match value {
            Value::Number(number) => {
                literal.rule(number.ty).is_some_and(|rule| rule.accepts(*number))
            }
            Value::Wave(_) => false,
        };
        literals.len() == values.len() && literals.iter().zip(values).all(fits)
    };
    match (expected, ending) {
        (Expected::Any, Ending::Returned(_))
        | (Expected::Any | Expected::Success, Ending::Exited(0)) => true,
        (Expected::Success, Ending::Returned(values)) => {
            values.iter().all(|value| !matches!(value, Value::Number(Number { bits: 1.., .. })))
        }
        (Expected::Exit(wanted), Ending::Exited(code)) => wanted == code,
        (Expected::Values(literals), Ending::Returned(values)) => matches(literals, values),
        (Expected::Values(literals), Ending::Exited(code)) => {
            matches(literals, &[Value::Number(Number::new(Type::I32, *code as u64))])
        }
        (Expected::Wave(wanted), Ending::Returned(values)) => match values.as_slice() {
            [Value::Wave(actual)] => without_layout(wanted) == without_layout(actual),
            [Value::Number(number)] => Number::parse(number.ty, wanted) == Ok(*number),
            _ => false,
        },
        _ => false,
    }
}

/// WAVE without the white space outside its strings.
fn without_layout(wave: &str) -> String {
    let (mut quote, mut is_escaped) = (None, false);
    let keep = |c: &char| {
        match (quote, *c) {
            _ if std::mem::take(&mut is_escaped) => {}
            (Some(_), '\\') => is_escaped = true,
            (Some(open), c) if c == open => quote = None,
            (None, '"' | '\'') => quote = Some(*c),
            (None, c) => return !c.is_whitespace(),
            _ => {}
        }
        true
    };
    wave.chars().filter(keep).collect()
}

pub fn difference(expected: &Expected, ending: &Ending) -> String {
    let wanted = match expected {
        Expected::Success if matches!(ending, Ending::Returned(_)) => "0".to_owned(),
        Expected::Any | Expected::Success => "exit 0".to_owned(),
        Expected::Values(literals) => {
            literals.iter().map(Literal::spelling).collect::<Vec<_>>().join(" ")
        }
        Expected::Wave(wave) => format!("wave {wave}"),
        Expected::Exit(code) => format!("exit {code}"),
        Expected::Trap(message) => format!("exception {message}"),
        Expected::Refusal(message) => format!("validation {message}"),
    };
    let actual = match (expected, ending) {
        (Expected::Values(literals), Ending::Returned(values)) => {
            match (literals.as_slice(), values.as_slice()) {
                ([literal], [Value::Number(number)]) if literal.ty == Some(number.ty) => {
                    number.spelling()
                }
                _ => describe(ending),
            }
        }
        _ => describe(ending),
    };
    format!("expected {}, got {actual}", wanted.trim_end())
}

pub fn describe(ending: &Ending) -> String {
    const LONGEST: usize = 400;
    let whole = match ending {
        Ending::Returned(values) if values.is_empty() => "no value".to_owned(),
        Ending::Returned(values) => {
            values.iter().map(Value::to_string).collect::<Vec<_>>().join(" ")
        }
        Ending::Exited(code) => format!("exit {code}"),
        Ending::Trapped(cause) => format!("exception {}", cause.lines().next().unwrap_or_default()),
        Ending::Killed { signal } => os::signal_name(*signal),
    };
    if whole.len() > LONGEST {
        format!("{}…", &whole[..whole.floor_char_boundary(LONGEST)])
    } else {
        whole
    }
}

pub fn output_difference(expected: &Output, mut actual: &File) -> io::Result<Option<String>> {
    match expected {
        Output::Sha256(expected) => {
            let actual = text::sha256(actual)?;
            Ok((actual != *expected)
                .then(|| format!("differs: expected sha256 {expected}, got {actual}")))
        }
        // What looks like a byte-order mark may be the output's own first bytes, or an editor's.
        Output::Text(bytes) => match first_differing_line(bytes, actual)? {
            None => Ok(None),
            Some(_) => {
                actual.rewind()?;
                first_differing_line(&text::decode(bytes), actual)
            }
        },
    }
}

/// Line endings, a final newline and blank lines that end the expectation do not matter.
fn first_differing_line(expected: &[u8], actual: impl Read) -> io::Result<Option<String>> {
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
            .take(wanted.map_or(0, <[u8]>::len) as u64 + 200)
            .read_until(b'\n', &mut line)?;
        let got = (!line.is_empty()).then(|| content(&line));
        let is_blank_end = got.is_none() && wanted.is_some_and(|line| line.trim_ascii().is_empty());
        if wanted != got && !is_blank_end {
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_line_endings_and_the_last_newlines_are_forgiven() {
        let differs = |expected: &str, actual: &str| {
            first_differing_line(expected.as_bytes(), actual.as_bytes()).unwrap()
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
    fn wave_layout_is_ignored_outside_strings() {
        assert_eq!(without_layout("{ a: \"x \\\" y\",\n b: ' ' }"), "{a:\"x \\\" y\",b:' '}");
    }
}
