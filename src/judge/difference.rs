//! Whether a result is the expected one, and how it differs.

use crate::os;
use crate::suite::expectation::{Expected, Literal};
use crate::value::{Number, Type, Value};
use crate::worker::protocol::Ending;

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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn wave_layout_is_ignored_outside_strings() {
        assert_eq!(without_layout("{ a: \"x \\\" y\",\n b: ' ' }"), "{a:\"x \\\" y\",b:' '}");
    }
}
