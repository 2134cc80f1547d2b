//! `cargo +nightly fuzz run parsers`: no input may make our own parsers panic.
//!
//! wasmbench has no library, so their files are compiled again here.

#![no_main]
#![allow(dead_code, reason = "only the parsers of these files are called")]

#[path = "../src/suite/expectation.rs"]
mod expectation;
#[path = "../src/inspect/invocation.rs"]
mod invocation;
#[path = "../src/limits.rs"]
mod limits;
#[path = "../src/inspect/names.rs"]
mod names;
#[path = "../src/inspect/script/syntax.rs"]
mod syntax;
#[path = "../src/text.rs"]
mod text;
#[path = "../src/units.rs"]
mod units;
#[path = "../src/value.rs"]
mod value;

use expectation::{Expectation, Expected};
use value::{Number, Type};

const TYPES: [Type; 4] = [Type::I32, Type::I64, Type::F32, Type::F64];

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    if let Ok(Expectation { ending: Expected::Values(literals), .. }) = Expectation::parse(bytes) {
        literals.iter().for_each(|literal| _ = TYPES.map(|ty| literal.rule(ty)));
    }
    let text = text::decode(bytes);
    _ = (syntax::Outline::of("a.mjs".as_ref(), &text), text.parse::<invocation::Returns>());
    _ = text.parse::<invocation::Invocation>().map(|own| own.to_string());
    _ = TYPES.map(|ty| Number::parse(ty, &text));
    _ = (names::readable(&text), limits::parse(&text), units::parse_bytes(&text));
    _ = (text::list_entries(&text).count(), text::excerpt(bytes));
    assert!(!text::printable(&text).contains(char::is_control));
});
