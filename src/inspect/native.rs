//! The functions of a native file, and what kind of machine code they hold.

use super::names;
use iced_x86::{Decoder, DecoderOptions, Instruction, Register};
use object::{
    Architecture, Object, ObjectSection, ObjectSegment, ObjectSymbol, SectionKind, SymbolKind,
};
use std::ops::Range;

/// Addresses here are counted from where the file's first byte is mapped.
#[derive(Default)]
pub struct Image {
    /// In the order of their addresses, with their names as the linker has them.
    functions: Vec<(Range<u64>, String)>,
    /// The address and bytes of its x86-64 code.
    text: (u64, Vec<u8>),
    /// It has a symbol table, and not just the names of its exports.
    pub has_names: bool,
    pub static_data_bytes: u64,
}

/// The vector arithmetic of one instruction.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Vector {
    pub bits: usize,
    pub mnemonic: String,
}

impl Image {
    /// A file that cannot be parsed, such as a script, has no functions.
    pub fn of(bytes: &[u8]) -> Self {
        let Ok(file) = object::File::parse(bytes) else { return Self::default() };
        let base = file.segments().next().map_or(0, |segment| segment.address());
        let symbols = file.symbols().chain(file.dynamic_symbols());
        let mut functions: Vec<_> = symbols
            .filter(|symbol| {
                symbol.kind() == SymbolKind::Text && symbol.size() > 0 && symbol.is_definition()
            })
            .filter_map(|symbol| {
                let start = symbol.address().checked_sub(base)?;
                Some((start..start.saturating_add(symbol.size()), symbol.name().ok()?.to_owned()))
            })
            .collect();
        // Of several names for one function, the shortest is the public one.
        functions.sort_by_key(|(range, name)| (range.start, name.len()));
        functions.dedup_by_key(|(range, _)| range.start);
        let text =
            file.section_by_name(".text").filter(|_| file.architecture() == Architecture::X86_64);
        let text = text
            .and_then(|text| Some((text.address().checked_sub(base)?, text.data().ok()?.to_vec())));
        let data = file
            .sections()
            .filter(|own| matches!(own.kind(), SectionKind::Data | SectionKind::UninitializedData));
        Self {
            functions,
            text: text.unwrap_or_default(),
            has_names: file.symbols().next().is_some(),
            static_data_bytes: data.map(|section| section.size()).fold(0, u64::saturating_add),
        }
    }

    /// Each one's name and size.
    pub fn functions(&self) -> impl Iterator<Item = (String, u64)> {
        self.functions.iter().map(|(range, name)| (names::readable(name), range.end - range.start))
    }

    fn around(&self, address: u64) -> Option<&(Range<u64>, String)> {
        let before =
            self.functions.partition_point(|(range, _)| range.start <= address).checked_sub(1)?;
        Some(&self.functions[before]).filter(|(range, _)| range.contains(&address))
    }

    pub fn name_at(&self, address: u64) -> Option<String> {
        self.around(address).map(|(_, name)| names::readable(name))
    }

    fn instructions(&self, range: Range<u64>) -> Vec<Instruction> {
        let (start, bytes) = &self.text;
        let bytes = range
            .start
            .checked_sub(*start)
            .and_then(|offset| bytes.get(offset as usize..))
            .unwrap_or_default();
        let bytes = &bytes[..bytes.len().min((range.end - range.start) as usize)];
        Decoder::with_ip(64, bytes, range.start, DecoderOptions::NONE).into_iter().collect()
    }

    /// The widest vector arithmetic at an address or just after it. A sample points at whichever
    /// instruction of a loop had to wait, which is often a load.
    pub fn vector_near(&self, address: u64) -> Option<Vector> {
        const NEAR_BYTES: u64 = 32;
        let arithmetic = |instruction: &Instruction| {
            let mnemonic = format!("{:?}", instruction.mnemonic()).to_lowercase();
            let stem = mnemonic.trim_start_matches('v');
            let is_integer =
                ["padd", "psub", "pmul", "pmadd", "psad", "pcmp", "pmin", "pmax", "psl", "psr"]
                    .iter()
                    .any(|own| stem.starts_with(own));
            let is_float = (stem.ends_with("ps") || stem.ends_with("pd"))
                && ["add", "sub", "mul", "div", "sqrt", "fm", "fnm", "min", "max"]
                    .iter()
                    .any(|own| stem.starts_with(own));
            let registers =
                (0..instruction.op_count()).map(|operand| instruction.op_register(operand));
            let bytes = registers
                .filter(|register| register.is_vector_register())
                .map(Register::size)
                .max()?;
            (is_integer || is_float).then_some(Vector { bits: 8 * bytes, mnemonic })
        };
        self.instructions(address..address + NEAR_BYTES)
            .iter()
            .filter_map(arithmetic)
            .max_by_key(|own| own.bits)
    }

    /// Unoptimised code keeps every variable in its frame, and so has no use for the registers that
    /// a function must preserve.
    pub fn looks_unoptimised_at(&self, address: u64) -> bool {
        let Some((range, _)) = self.around(address) else { return false };
        let code = self.instructions(range.clone());
        let in_frame = |base| {
            code.iter()
                .filter(|own| own.memory_base() == base && own.memory_index() == Register::None)
                .count()
        };
        let preserved = [Register::RBX, Register::R12, Register::R13, Register::R14, Register::R15];
        let uses_preserved =
            code.iter().any(|own| preserved.contains(&own.op0_register().full_register()));
        let lives_in_frame =
            |base, fewest| code.len() >= fewest && 3 * in_frame(base) >= code.len();
        !uses_preserved && (lives_in_frame(Register::RBP, 12) || lives_in_frame(Register::RSP, 30))
    }
}
