//! The source lines of a module or a twin, from its DWARF.

use super::names;
use super::sections::Sections;
use addr2line::{Context, gimli};
use anyhow::Result;
use object::{Object, ObjectSection, ObjectSegment};
use regex::Regex;
use std::collections::BTreeMap;
use std::sync::LazyLock;
use wasmparser::{BinaryReader, Parser, Payload};

/// Beside a module that we built, with this added to its name, lies the copy that has line tables.
pub const EXTENSION: &str = "debug";

const NEARBY_BYTES: u64 = 128;

/// A place in the user's code, or in a library of theirs.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Spot {
    pub file: String,
    /// 0 for code that the compiler has made up or merged.
    pub line: u32,
    pub function: String,
    pub is_inlined: bool,
}

pub fn without_tables(module: &[u8]) -> Result<Vec<u8>> {
    let mut sections = Sections::of(module)?;
    sections.retain(|id, contents| {
        id != 0
            || !BinaryReader::new(contents, 0)
                .read_string()
                .is_ok_and(|name| name.starts_with(".debug_"))
    });
    Ok(sections.finish())
}

/// Where a core module's DWARF counts its addresses from.
pub fn code_start(module: &[u8]) -> Option<usize> {
    let start = |payload| {
        if let Ok(Payload::CodeSectionStart { range, .. }) = payload {
            Some(range.start)
        } else {
            None
        }
    };
    Parser::new(0).parse_all(module).find_map(start).filter(|_| Parser::is_core_wasm(module))
}

/// Those of each address, the outermost first. An address without any is left out.
pub fn spots(file: &[u8], addresses: impl Iterator<Item = u64>) -> BTreeMap<u64, Vec<Spot>> {
    let (mut sections, mut base) = (BTreeMap::new(), 0);
    if let Ok(native) = object::File::parse(file) {
        base = native.segments().next().map_or(0, |segment| segment.address());
        sections.extend(
            native.sections().filter_map(|section| section.name().ok().zip(section.data().ok())),
        );
    }
    for payload in Parser::new(0).parse_all(file).map_while(Result::ok) {
        if let Payload::CustomSection(section) = payload {
            sections.insert(section.name(), section.data());
        }
    }
    let section = |id: gimli::SectionId| {
        Ok::<_, gimli::Error>(gimli::EndianSlice::new(
            sections.get(id.name()).copied().unwrap_or_default(),
            gimli::LittleEndian,
        ))
    };
    let Ok(context) = gimli::Dwarf::load(section).and_then(Context::from_dwarf) else {
        return BTreeMap::new();
    };
    let at = |address: u64| {
        let (mut frames, mut all) =
            (context.find_frames(base + address).skip_all_loads().ok()?, Vec::new());
        while let Ok(Some(addr2line::Frame { function, location, .. })) = frames.next() {
            let (file, line) = location.map(|place| (place.file, place.line)).unwrap_or_default();
            let function = function
                .and_then(|name| Some(names::readable(&name.raw_name().ok()?)))
                .unwrap_or_default();
            all.insert(
                0,
                Spot {
                    file: file.unwrap_or_default().into(),
                    line: line.unwrap_or(0),
                    function,
                    is_inlined: true,
                },
            );
        }
        all.first_mut()?.is_inlined = false;
        // Without any line, its time is not its caller's.
        all.retain(
            |spot| if spot.file.is_empty() { !spot.is_inlined } else { is_users(&spot.file) },
        );
        Some(all).filter(|all| !all.is_empty())
    };
    // Code that the compiler has merged has no line, and counts for the one before it in its function.
    let with_line = |address: u64| {
        let own = at(address)?;
        let Some(merged) = own.last().filter(|spot| spot.line == 0) else { return Some(own) };
        let mut before = (address.saturating_sub(NEARBY_BYTES)..address).rev().filter_map(at);
        let is_like = |spot: &Spot| spot.line > 0 && spot.function == merged.function;
        before.find(|all| all.last().is_some_and(is_like)).or(Some(own))
    };
    addresses.filter_map(|address| Some((address, with_line(address)?))).collect()
}

/// False for the standard libraries, and for what stands in for a harness.
fn is_users(file: &str) -> bool {
    static OTHERS: LazyLock<Regex> = LazyLock::new(|| {
        let patterns = [
            r"^/rust(c|/deps)/|/lib/rustlib/|^library/|^/usr/(include|lib|bin)/|/include/c\+\+/|/lib/clang/",
            r"sysroot/|libc-(top|bottom)-half/|dlmalloc/|compiler-rt/|/lib/(libc|libcxx|std)/|system/lib/",
            r"\.wasmbench-crates/|wasmbench-guest/|/stand-ins/benchmark/|(^|/)wasmbench\.h$",
        ];
        Regex::new(&patterns.join("|")).expect("it is valid")
    });
    !OTHERS.is_match(file)
}
