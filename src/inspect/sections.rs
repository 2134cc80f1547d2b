//! A core module as its sections, to change some and leave the others as they are.

use anyhow::{Context, Result};
use std::borrow::Cow;
use wasm_encoder::{Encode, Module, RawSection, Section, SectionId};
use wasmparser::{BinaryReader, Parser};

/// The ids in the order that a module must have them.
const ORDER: [u8; 13] = [1, 2, 3, 4, 5, 13, 6, 7, 8, 9, 12, 10, 11];

/// Each with its id.
pub struct Sections<'a>(Vec<(u8, Cow<'a, [u8]>)>);

impl<'a> Sections<'a> {
    pub fn of(binary: &'a [u8]) -> Result<Self> {
        let mut sections = Vec::new();
        for payload in Parser::new(0).parse_all(binary) {
            if let Some((id, range)) = payload?.as_section() {
                sections.push((id, binary.get(range).context("it is cut short")?.into()));
            }
        }
        Ok(Self(sections))
    }

    pub fn retain(&mut self, is_kept: impl Fn(u8, &[u8]) -> bool) {
        self.0.retain(|(id, contents)| is_kept(*id, contents));
    }

    pub fn remove(&mut self, id: SectionId) {
        self.retain(|other, _| other != id as u8);
    }

    /// Adds entries to the end of the section of their kind.
    pub fn append(&mut self, more: &impl Section) -> Result<()> {
        let rank = |id: u8| ORDER.iter().position(|known| *known == id);
        let place = self.0.iter().position(|(id, _)| *id == more.id()).unwrap_or_else(|| {
            let earlier = self.0.iter().rposition(|(id, _)| *id > 0 && rank(*id) < rank(more.id()));
            let place = earlier.map_or(0, |earlier| earlier + 1);
            self.0.insert(place, (more.id(), [0][..].into()));
            place
        });
        let (mut encoded, mut joined) = (Vec::new(), Vec::new());
        more.encode(&mut encoded);
        let [mut old, mut new] =
            [&self.0[place].1[..], &encoded].map(|bytes| BinaryReader::new(bytes, 0));
        let _size = new.read_var_u32()?;
        old.read_var_u32()?.saturating_add(new.read_var_u32()?).encode(&mut joined);
        for mut entries in [old, new] {
            joined.extend(entries.read_bytes(entries.bytes_remaining())?);
        }
        self.0[place].1 = joined.into();
        Ok(())
    }

    pub fn finish(&self) -> Vec<u8> {
        let mut module = Module::new();
        for (id, data) in &self.0 {
            module.section(&RawSection { id: *id, data });
        }
        module.finish()
    }
}
