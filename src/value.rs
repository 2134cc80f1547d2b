//! Values that cross into and out of a module, and the rules that results are held to.

use serde::{Deserialize, Serialize};
use std::fmt;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Type {
    I32,
    I64,
    F32,
    F64,
    /// A vector or a reference, which can be neither written down nor compared.
    Other,
}

impl Type {
    const WORDS: [(&str, Self); 4] =
        [("int", Self::I32), ("long", Self::I64), ("float", Self::F32), ("double", Self::F64)];

    pub fn from_word(word: &str) -> Option<Self> {
        Self::WORDS.iter().find(|(name, _)| name.eq_ignore_ascii_case(word)).map(|(_, ty)| *ty)
    }

    /// The type's name in a `.result` file.
    pub fn word(self) -> &'static str {
        Self::WORDS
            .iter()
            .find(|(_, ty)| *ty == self)
            .map_or("vector or reference", |(name, _)| name)
    }

    pub fn is_float(self) -> bool {
        matches!(self, Self::F32 | Self::F64)
    }

    pub fn size(self) -> usize {
        if matches!(self, Self::I32 | Self::F32) { 4 } else { 8 }
    }

    pub fn mask(self) -> u64 {
        u64::MAX >> (64 - 8 * self.size())
    }
}

/// A wasm number by its bits, zero-extended.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Number {
    pub ty: Type,
    /// As text, since JavaScript reads these messages too, and would round a 64-bit number.
    #[serde(with = "serde_with::As::<serde_with::DisplayFromStr>")]
    pub bits: u64,
}

impl Number {
    pub fn new(ty: Type, bits: u64) -> Self {
        Self { ty, bits: bits & ty.mask() }
    }

    /// Reads Java's spelling, and also unsigned and hexadecimal spellings of the same bits.
    pub fn parse(ty: Type, text: &str) -> Result<Self, String> {
        let lower = text.to_ascii_lowercase();
        let bits = match ty {
            Type::I32 | Type::I64 => parse_integer(&lower, ty.size() as u32 * 8),
            _ if lower.starts_with("0x") => parse_integer(&lower, ty.size() as u32 * 8),
            Type::F32 => parse_float::<f32>(&lower).map(|value| u64::from(value.to_bits())),
            Type::F64 => parse_float::<f64>(&lower).map(f64::to_bits),
            Type::Other => None,
        };
        bits.map(|bits| Self::new(ty, bits)).ok_or_else(|| {
            let hint =
                if text.contains(',') { " (use a decimal point, and no commas)" } else { "" };
            format!("`{text}` is not a valid {}{hint}", ty.word())
        })
    }

    pub fn as_f64(self) -> f64 {
        match self.ty {
            Type::F32 => f64::from(f32::from_bits(self.bits as u32)),
            Type::F64 => f64::from_bits(self.bits),
            _ => self.as_i64() as f64,
        }
    }

    pub fn as_i64(self) -> i64 {
        if self.ty == Type::I32 { i64::from(self.bits as i32) } else { self.bits as i64 }
    }

    /// The value alone, spelled so that [`Number::parse`] and Java both read it back.
    pub fn spelling(self) -> String {
        let value = self.as_f64();
        match self.ty {
            _ if value.is_infinite() => format!("{}Infinity", if value < 0.0 { "-" } else { "" }),
            Type::F32 => format!("{:?}", value as f32),
            Type::F64 => format!("{value:?}"),
            _ => self.as_i64().to_string(),
        }
    }
}

fn parse_integer(text: &str, width: u32) -> Option<u64> {
    let (sign, digits) = text.strip_prefix('-').map_or((1, text), |digits| (-1, digits));
    let magnitude = match digits.strip_prefix("0x") {
        Some(hex) => u64::from_str_radix(hex, 16).ok()?,
        None => digits.parse().ok()?,
    };
    let value = sign * i128::from(magnitude);
    (-(1 << (width - 1))..1 << width).contains(&value).then_some(value as u64)
}

fn parse_float<F: std::str::FromStr + Into<f64> + Copy>(text: &str) -> Option<F> {
    let value: F = text.parse().ok().or_else(|| text.strip_suffix(['f', 'd'])?.parse().ok())?;
    // A literal too large for its type is a mistake, not infinity.
    (!value.into().is_infinite() || text.contains("inf")).then_some(value)
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Value {
    Number(Number),
    /// A component value that is not a number, in WAVE.
    Wave(String),
}

impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Number(number) if number.ty == Type::Other => f.write_str(number.ty.word()),
            Self::Number(number) => write!(f, "{} {}", number.ty.word(), number.spelling()),
            Self::Wave(text) => write!(f, "wave {text}"),
        }
    }
}

/// What one returned number must be. Workers apply it to every call.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(tag = "rule", rename_all = "lowercase")]
pub enum Rule {
    Any,
    Equal(Number),
    /// Any NaN: its sign and payload differ between processors.
    Nan,
    Between {
        low: f64,
        high: f64,
    },
}

impl Rule {
    pub fn equal_to(number: Number) -> Self {
        if number.as_f64().is_nan() { Self::Nan } else { Self::Equal(number) }
    }

    pub fn accepts(self, number: Number) -> bool {
        match self {
            Self::Any => true,
            Self::Equal(expected) => number == expected,
            Self::Nan => number.as_f64().is_nan(),
            Self::Between { low, high } => (low..=high).contains(&number.as_f64()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    fn bits(ty: Type, text: &str) -> Option<u64> {
        Number::parse(ty, text).ok().map(|number| number.bits)
    }

    #[test]
    fn integers_have_three_spellings_and_a_range() {
        for text in ["-1", "4294967295", "0xFFFFFFFF"] {
            assert_eq!(bits(Type::I32, text), Some(0xffff_ffff), "{text}");
        }
        for text in ["4294967296", "-2147483649", "1.0", "--1", "", "1,000"] {
            assert_eq!(bits(Type::I32, text), None, "{text}");
        }
        assert_eq!(bits(Type::I64, "-9223372036854775808"), Some(1 << 63));
    }

    #[test]
    fn floats_are_read_as_java_writes_them() {
        assert_eq!(bits(Type::F64, "1.0E-4"), Some(1e-4f64.to_bits()));
        assert_eq!(bits(Type::F64, "-Infinity"), Some(f64::NEG_INFINITY.to_bits()));
        assert_eq!(bits(Type::F32, "-0.0"), Some(0x8000_0000));
        assert_eq!(bits(Type::F32, "1.5f"), bits(Type::F32, "0x3fc00000"));
        assert_eq!(bits(Type::F32, "1e39"), None);
    }

    proptest! {
        #![proptest_config(crate::seeded_cases())]

        #[test]
        fn every_number_reads_back_from_its_spelling(bits: u64, kind in 0usize..4) {
            let number = Number::new(Type::WORDS[kind].1, bits);
            let read = Number::parse(number.ty, &number.spelling()).unwrap();
            prop_assert!(Rule::equal_to(read).accepts(number));
        }
    }
}
