//! What built a module or twin, as far as the file itself says.

use object::{Object, ObjectSection};
use regex::bytes::Regex;
use std::sync::LazyLock;
use wasmparser::{KnownCustom, Parser, Payload};

/// A section, in wasm and native files alike, whose text is the flags that the file was built with.
const FLAGS_SECTION: &str = ".wasmbench.flags";

pub fn of_module(binary: &[u8]) -> Option<String> {
    if Parser::is_component(binary) {
        // The smaller modules are adapters, which somebody else built.
        let modules = Parser::new(0).parse_all(binary).filter_map(|payload| match payload {
            Ok(Payload::ModuleSection { unchecked_range, .. }) => binary.get(unchecked_range),
            _ => None,
        });
        return modules.max_by_key(|module| module.len()).and_then(of_module);
    }
    let (mut tools, mut flags) = (Vec::new(), None);
    for payload in Parser::new(0).parse_all(binary).map_while(Result::ok) {
        let Payload::CustomSection(section) = payload else { continue };
        if section.name() == FLAGS_SECTION {
            flags = Some(section.data());
        } else if let KnownCustom::Producers(fields) = section.as_known() {
            let fields = fields.into_iter().map_while(Result::ok);
            for field in fields.filter(|field| field.name == "processed-by") {
                let values = field.values.into_iter().map_while(Result::ok);
                tools.extend(values.map(|tool| format!("{} {}", tool.name, tool.version)));
            }
        }
    }
    describe(tools.join("\n").as_bytes(), flags).or_else(|| tools.into_iter().next())
}

pub fn of_native(binary: &[u8]) -> Option<String> {
    let file = object::File::parse(binary).ok()?;
    let section = |name| file.section_by_name(name)?.data().ok();
    describe(section(".comment")?, section(FLAGS_SECTION))
}

/// Such as `clang 14.0.6`, from what a compiler says of itself.
pub fn compiler_named_in(text: &[u8]) -> Option<String> {
    describe(text, None)
}

fn describe(tools: &[u8], flags: Option<&[u8]>) -> Option<String> {
    // In this order, because Rust links code built by clang, and clang links code built by gcc.
    static COMPILERS: LazyLock<[(&str, Regex); 3]> = LazyLock::new(|| {
        ["rustc", "clang", "gcc"].map(|name| {
            let pattern = format!(r"(?i-u){name}(?:: \([^)]*\)| version)? (\d[\d.]*)");
            (name, Regex::new(&pattern).expect("the pattern is valid"))
        })
    });
    if tools.is_empty() {
        return None;
    }
    let (name, found) =
        COMPILERS.iter().find_map(|(name, pattern)| Some((name, pattern.captures(tools)?)))?;
    let flags = String::from_utf8_lossy(flags.unwrap_or_default());
    let version = String::from_utf8_lossy(&found[1]);
    Some(format!("{name} {version} {}", flags.trim_matches('\0')).trim_end().to_owned())
}

/// The test or benchmark harness that a command was built with, if any.
pub fn harness(binary: &[u8]) -> Option<&'static str> {
    const MARKS: [(&str, &str); 3] = [
        ("Criterion Benchmark", "criterion"),
        ("RUST_TEST_THREADS", "Rust test"),
        ("test.benchtime", "Go test"),
    ];
    MARKS.into_iter().find(|(mark, _)| crate::text::holds(binary, mark)).map(|(_, name)| name)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_outermost_compiler_is_named() {
        let gcc = "GCC: (Debian 12.2.0-14) 12.2.0\0";
        let both = format!("{gcc}Debian clang version 14.0.6\0");
        assert_eq!(describe(gcc.as_bytes(), None).unwrap(), "gcc 12.2.0");
        assert_eq!(describe(both.as_bytes(), Some(b"-O2\0")).unwrap(), "clang 14.0.6 -O2");
    }
}
