//! Passes bytes through a core module's memory, or through a twin's.

use super::ownership::Ownership;
use super::part;
use crate::inspect::exchange::{Arg, Exchange, Output};
use crate::value::{Number, Value};
use crate::worker::protocol::Fault;
use std::ops::Range;

const ALIGNMENT: u64 = 1;

#[derive(Debug, Clone, Copy)]
pub enum Callee {
    Export,
    Allocate,
    Free,
    PostReturn,
}

pub trait Guest {
    const POINTER_BYTES: u64;

    /// Arguments and results are the bits of numbers, with zeroes above those of a narrow type.
    fn call(&mut self, callee: Callee, args: &[u64], results: &mut Vec<u64>) -> Result<(), Fault>;

    /// `None` unless all of it lies in the guest's memory.
    fn memory(&mut self, at: u64, length: u64) -> Option<&mut [u8]>;

    fn c_string_length(&mut self, at: u64) -> Option<u64>;
}

/// A stretch of the guest's memory that each operation needs.
struct Block {
    content: Vec<u8>,
    size: u64,
    at: u64,
}

pub struct Exchanger {
    exchange: Exchange,
    blocks: Vec<Block>,
    /// The output comes after the blocks.
    pub ownership: Ownership,
    /// The blocks of the last operation are still ours, since the guest has no `free`.
    keeps_blocks: bool,
    args: Vec<u64>,
    returned: Vec<u64>,
}

fn malformed(cause: String) -> Fault {
    Fault::Malformed { cause, call: 1 }
}

fn outside(what: &str, at: u64, length: u64) -> Fault {
    malformed(format!("{what} {length} bytes at {at:#x}, which lie outside its memory"))
}

impl Exchanger {
    pub fn new(exchange: Exchange, payloads: Vec<Vec<u8>>) -> Self {
        let usual_buffer = 2 * payloads.iter().map(Vec::len).sum::<usize>() as u64 + (64 << 10);
        let mut payloads = payloads.into_iter();
        let empty = |size| Block { content: Vec::new(), size, at: 0 };
        let block = |arg: &Arg| match *arg {
            Arg::Number(_) => None,
            Arg::Payload { has_length } => {
                let mut content = payloads.next()?;
                content.extend((!has_length).then_some(0));
                Some(Block { size: content.len() as u64, content, at: 0 })
            }
            Arg::Buffer { bytes, .. } => Some(empty(bytes.map_or(usual_buffer, u64::from))),
            Arg::PairSlot => Some(empty(8)),
        };
        let blocks = exchange.args.iter().filter_map(block).collect();
        Self {
            exchange,
            blocks,
            ownership: Ownership::default(),
            keeps_blocks: false,
            args: Vec::new(),
            returned: Vec::new(),
        }
    }

    pub fn exchange(&self) -> &Exchange {
        &self.exchange
    }

    pub fn forget_instance(&mut self) {
        self.keeps_blocks = false;
    }

    /// The results that are numbers to be checked.
    pub fn values(&self, results: &[u64]) -> Vec<Value> {
        let types = self.exchange.results.iter().filter(|_| self.exchange.output.leaves_results());
        types.zip(results).map(|(ty, bits)| Value::Number(Number::new(*ty, *bits))).collect()
    }

    pub fn perform(
        &mut self,
        guest: &mut impl Guest,
        results: &mut Vec<u64>,
        bytes: &mut Vec<u8>,
    ) -> Result<(), Fault> {
        if self.blocks.is_empty() && self.exchange.output == Output::None {
            self.copy_in(guest)?;
            return part("call", || guest.call(Callee::Export, &self.args, results));
        }
        part("copy in", || self.copy_in(guest))?;
        part("call", || guest.call(Callee::Export, &self.args, results))?;
        let output = part("copy out", || self.copy_out(guest, results, bytes))?;
        part("free", || self.free(guest, results, output))
    }

    /// It leaves the guest with blocks that nobody frees.
    pub fn find_ownership(&mut self, guest: &mut impl Guest) -> Result<Ownership, Fault> {
        let (mut operations, mut results) = (Vec::new(), Vec::new());
        for _ in 0..Ownership::OPERATIONS {
            self.copy_in(guest)?;
            guest.call(Callee::Export, &self.args, &mut results)?;
            let output = self.copy_out(guest, &results, &mut Vec::new())?;
            let blocks = self.blocks.iter().map(|own| own.at..own.at + own.size.max(1));
            operations.push(blocks.chain([output]).collect());
        }
        Ok(Ownership::of(&operations))
    }

    fn copy_in(&mut self, guest: &mut impl Guest) -> Result<(), Fault> {
        for (index, block) in self.blocks.iter_mut().enumerate() {
            if !(self.keeps_blocks && self.ownership.is_ours(index)) {
                let args = [0, 0, ALIGNMENT, block.size, ALIGNMENT];
                let args = match self.exchange.allocate.as_ref().map_or(1, |own| own.params) {
                    4 => &args[..4],
                    count => &args[3..3 + count],
                };
                guest.call(Callee::Allocate, args, &mut self.returned)?;
                block.at = self.returned[0];
            }
            let room =
                guest.memory(block.at, block.size).filter(|_| block.at != 0 || block.size == 0);
            let room = room.ok_or_else(|| match block.at {
                0 => malformed(format!("its allocator has no room for {} bytes", block.size)),
                at => outside("its allocator gave", at, block.size),
            })?;
            room[..block.content.len()].copy_from_slice(&block.content);
        }
        self.args.clear();
        let mut blocks = self.blocks.iter();
        for arg in &self.exchange.args {
            let has_length = match *arg {
                Arg::Number(number) => {
                    self.args.push(if number.ty.is_float() {
                        number.bits
                    } else {
                        number.as_i64() as u64
                    });
                    continue;
                }
                Arg::Payload { has_length } | Arg::Buffer { has_length, .. } => has_length,
                Arg::PairSlot => false,
            };
            if let Some(block) = blocks.next() {
                self.args.push(block.at);
                self.args.extend(has_length.then_some(block.size));
            }
        }
        Ok(())
    }

    /// Returns the block that the output has, which is empty if it lies in one of ours.
    fn copy_out<G: Guest>(
        &self,
        guest: &mut G,
        results: &[u64],
        bytes: &mut Vec<u8>,
    ) -> Result<Range<u64>, Fault> {
        let low = |bits: u64| bits & u64::from(u32::MAX);
        let mut pair_at = |at: u64| {
            let pair = guest
                .memory(at, 2 * G::POINTER_BYTES)
                .ok_or_else(|| outside("it returned a pair of", at, 2 * G::POINTER_BYTES))?;
            let word =
                |bytes: &[u8]| bytes.iter().rfold(0, |word, byte| word << 8 | u64::from(*byte));
            let (pointer, length) = pair.split_at(pair.len() / 2);
            Ok::<_, Fault>((word(pointer), low(word(length))))
        };
        let (at, length) = match self.exchange.output {
            Output::None => return Ok(0..0),
            Output::Packed { is_pointer_high: true } => (results[0] >> 32, low(results[0])),
            Output::Packed { is_pointer_high: false } => (low(results[0]), results[0] >> 32),
            Output::TwoResults => (results[0], low(results[1])),
            Output::PairAtResult => pair_at(results[0])?,
            Output::PairInSlot => pair_at(self.blocks[0].at)?,
            Output::CString => {
                let length = guest.c_string_length(results[0]).filter(|_| results[0] != 0);
                (
                    results[0],
                    length.ok_or_else(|| {
                        malformed(format!(
                            "it returned {:#x}, where its memory holds no string",
                            results[0]
                        ))
                    })?,
                )
            }
            Output::Buffer => {
                let Block { at, size, .. } = self.blocks[self.blocks.len() - 1];
                let used = Number::new(self.exchange.results[0], results[0]).as_i64();
                let fits = u64::try_from(used).ok().filter(|used| *used <= size);
                (
                    at,
                    fits.ok_or_else(|| {
                        malformed(format!(
                            "it returned the length {used} for a buffer of {size} bytes"
                        ))
                    })?,
                )
            }
            Output::FirstPayload => {
                let has_end = self
                    .exchange
                    .args
                    .iter()
                    .any(|arg| matches!(arg, Arg::Payload { has_length: false }));
                (self.blocks[0].at, self.blocks[0].size - u64::from(has_end))
            }
        };
        bytes.clear();
        bytes.extend_from_slice(
            guest.memory(at, length).ok_or_else(|| outside("it returned", at, length))?,
        );
        let is_inside = |block: &Block| (block.at..block.at + block.size.max(1)).contains(&at);
        let size = length + u64::from(self.exchange.output == Output::CString);
        Ok(if self.blocks.iter().any(is_inside) { 0..0 } else { at..at + size })
    }

    fn free(
        &mut self,
        guest: &mut impl Guest,
        results: &[u64],
        mut output: Range<u64>,
    ) -> Result<(), Fault> {
        if self.exchange.post_return.is_some() && !results.is_empty() {
            guest.call(Callee::PostReturn, &results[..1], &mut self.returned)?;
            output = 0..0;
        }
        let Some(free) = &self.exchange.free else {
            self.keeps_blocks = true;
            return Ok(());
        };
        let blocks = self.blocks.iter().map(|own| (own.at, own.size));
        let output = (!output.is_empty()).then_some((output.start, output.end - output.start));
        for (index, (at, size)) in blocks.chain(output).enumerate() {
            if self.ownership.is_ours(index) {
                guest.call(
                    Callee::Free,
                    &[at, size, ALIGNMENT][..free.params],
                    &mut self.returned,
                )?;
            }
        }
        Ok(())
    }
}
