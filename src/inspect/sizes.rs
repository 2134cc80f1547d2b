//! What a module's bytes are spent on.

use super::census;
use super::sections::Sections;
use anyhow::Result;
use std::collections::BTreeMap;
use wasm_encoder::SectionId;
use wasmparser::{KnownCustom, Name, Parser, Payload};

/// As a release would have it. A component stays as it is.
pub fn without_custom_sections(binary: &[u8]) -> Result<Vec<u8>> {
    if Parser::is_component(binary) {
        return Ok(binary.to_vec());
    }
    let mut sections = Sections::of(binary)?;
    sections.remove(SectionId::Custom);
    Ok(sections.finish())
}

/// By name: each function, data segment and custom section, and the rest. They add up to the whole.
pub fn parts(binary: &[u8]) -> Result<BTreeMap<String, u64>> {
    let mut parts = BTreeMap::new();
    let mut add = |name: String, bytes: usize| *parts.entry(name).or_default() += bytes as u64;
    for function in census::functions(binary)?.into_iter().flatten() {
        // One more function would renumber all those without a name.
        let name = if function.name.starts_with("func[") {
            "(functions without a name)".into()
        } else {
            function.name
        };
        if let Some(body) = function.body {
            add(name, body.range().len());
        }
    }
    let (mut segments, mut names) = (Vec::new(), BTreeMap::new());
    for payload in Parser::new(0).parse_all(binary) {
        match payload? {
            Payload::DataSection(all) => {
                segments.extend(all.into_iter().flatten().map(|own| own.data.len()).zip(0..))
            }
            Payload::CustomSection(section) => {
                add(format!("(section {})", section.name()), section.range().len());
                let KnownCustom::Name(subsections) = section.as_known() else { continue };
                for subsection in subsections.into_iter().map_while(Result::ok) {
                    if let Name::Data(map) = subsection {
                        names.extend(
                            map.into_iter().map_while(Result::ok).map(|own| (own.index, own.name)),
                        );
                    }
                }
            }
            _ => {}
        }
    }
    for (bytes, index) in segments {
        add(names.get(&index).map_or("(data)".into(), |name| format!("(data {name})")), bytes);
    }
    let rest = (binary.len() as u64).saturating_sub(parts.values().sum());
    parts.insert("(types, imports, exports and tables)".into(), rest);
    Ok(parts)
}
