//! Passes bytes to a library's function, as `inspect/driver/payloads.rs` does to its module's.

use super::ffi::{Function, Image};
use super::library;
use crate::inspect::driver::PARTS;
use crate::inspect::exchange::{ALIGNMENT, Arg, Block, Exchange, Flaw, Helper, Output};
use crate::inspect::ownership::Ownership;
use crate::value::{Number, Type};
use crate::worker::events::part;
use crate::worker::protocol::{Fault, Job};
use crate::worker::{host, returned};
use libloading::os::unix::Library;
use std::ops::Range;

pub struct Exchanger {
    exchange: Exchange,
    was_packed: bool,
    blocks: Vec<Block>,
    addresses: Vec<u64>,
    ownership: Ownership,
    /// The blocks of the last operation are still ours, since the twin has no `free`.
    has_blocks: bool,
    /// It takes a system call, so a batch leaves it out.
    pub checks_addresses: bool,
    allocators: Vec<Function>,
    free: Option<Function>,
    post_return: Option<Function>,
    args: Vec<u64>,
}

fn flawed(flaw: Flaw, at: u64, length: u64) -> Fault {
    Fault::Malformed { flaw: flaw as u64, at, length: length as i64, call: 1 }
}

fn call(function: &mut Function, args: &[u64]) -> u64 {
    let mut image = Image::default();
    function.set_args(args);
    function.call(&mut image);
    image[0]
}

impl Exchanger {
    /// A pointer and a length come back as a struct, which two registers hold.
    pub fn new(job: &Job, exchange: &Exchange) -> Result<Self, Fault> {
        let mut native = exchange.clone();
        native.args.retain(|arg| !matches!(arg, Arg::PairSlot));
        match exchange.output {
            Output::Packed { .. } | Output::TwoResults | Output::PairInSlot => {
                (native.output, native.results) = (Output::TwoResults, vec![Type::I64; 2])
            }
            Output::PairAtResult | Output::CString => native.results = vec![Type::I64],
            Output::None | Output::Buffer | Output::FirstPayload => {}
        }
        let blocks = native.blocks(&job.read_payloads()?);
        Ok(Self {
            exchange: native,
            was_packed: matches!(exchange.output, Output::Packed { .. }),
            addresses: vec![0; blocks.len()],
            blocks,
            ownership: job.ownership,
            has_blocks: false,
            checks_addresses: true,
            allocators: Vec::new(),
            free: None,
            post_return: None,
            args: Vec::new(),
        })
    }

    /// Returns the function to call.
    pub fn load(&mut self, library: &Library, name: &str) -> Result<Function, Fault> {
        let word = |bits| Number::new(Type::I64, bits);
        let helper = |Helper { name, params }: &Helper| {
            library::function(library, name, &vec![word(0); *params], &[Type::I64])
        };
        let Exchange { allocate, free, post_return, args, results, .. } = &self.exchange;
        self.free = free.as_ref().map(helper).transpose()?;
        self.post_return = post_return.as_ref().map(helper).transpose()?;
        if let Some(allocate) = allocate {
            for block in &self.blocks {
                let mut allocator = helper(allocate)?;
                allocator.set_args(&allocate.arguments_for(block.size));
                self.allocators.push(allocator);
            }
        }
        let args = args.iter().flat_map(|arg| match *arg {
            Arg::Number(number) => vec![number],
            _ => vec![word(0); 1 + usize::from(arg.has_length())],
        });
        library::function(library, name, &args.collect::<Vec<_>>(), results)
    }

    pub fn perform(&mut self, function: &mut Function, image: &mut Image) -> Result<(), Fault> {
        let [copy_in, call, copy_out, free] = PARTS;
        part(copy_in, || self.copy_in(function))?;
        part(call, || function.call(image));
        let output = part(copy_out, || self.copy_out(image)).map_err(|fault| match self.was_packed {
            true => Fault::Unsupported("a native pointer does not fit a packed i64; have the twin return a struct of the pointer and the length".into()),
            false => fault,
        })?;
        if self.ownership == Ownership::UNKNOWN {
            self.block_ranges().chain([output.clone()]).for_each(host::note_block);
        }
        part(free, || self.free(image[0], output));
        Ok(())
    }

    fn block_ranges(&self) -> impl Iterator<Item = Range<u64>> {
        self.blocks.iter().zip(&self.addresses).map(|(block, at)| *at..at + block.size.max(1))
    }

    /// `flaw` is what it means if they are not mapped.
    fn bytes(&self, at: u64, length: u64, flaw: Flaw) -> Result<&'static mut [u8], Fault> {
        let is_mapped = |end: u64| {
            let start = at - at % rustix::param::page_size() as u64;
            // SAFETY: this form of `msync` changes nothing. It fails if a page is not mapped.
            unsafe { libc::msync(start as _, (end - start) as usize, libc::MS_ASYNC) == 0 }
        };
        match at.checked_add(length) {
            _ if length == 0 => Ok(&mut []),
            // SAFETY: the twin vouches for what it returns and allocates. If it is mistaken, the
            // damage stays in this process, whose results are checked.
            Some(end) if at != 0 && (!self.checks_addresses || is_mapped(end)) => unsafe {
                Ok(std::slice::from_raw_parts_mut(at as *mut u8, length as usize))
            },
            _ => Err(flawed(flaw, at, length)),
        }
    }

    fn copy_in(&mut self, function: &mut Function) -> Result<(), Fault> {
        for (index, Block { content, size }) in self.blocks.iter().enumerate() {
            if !(self.has_blocks && self.ownership.is_ours(index)) {
                self.addresses[index] = call(&mut self.allocators[index], &[]);
            }
            self.bytes(self.addresses[index], *size, Flaw::Block)?[..content.len()]
                .copy_from_slice(content);
        }
        self.args.clear();
        let mut blocks = self.addresses.iter().zip(&self.blocks);
        for arg in &self.exchange.args {
            if let Arg::Number(number) = arg {
                self.args.push(number.as_i64() as u64);
            } else if let Some((at, block)) = blocks.next() {
                self.args.extend([*at].into_iter().chain(arg.has_length().then_some(block.size)));
            }
        }
        function.set_args(&self.args);
        Ok(())
    }

    /// Returns the block that the output has, which is empty if it lies in one of ours.
    fn copy_out(&self, &[first, second, ..]: &Image) -> Result<Range<u64>, Fault> {
        let low = |bits: u64| bits & u64::from(u32::MAX);
        let (at, length) =
            match self.exchange.output {
                Output::None => return Ok(0..0),
                Output::PairAtResult => {
                    let words = self.bytes(first, 16, Flaw::Pair)?.as_chunks().0;
                    (u64::from_ne_bytes(words[0]), low(u64::from_ne_bytes(words[1])))
                }
                // SAFETY: as in `bytes`.
                Output::CString => (first, unsafe {
                    libc::strlen(self.bytes(first, 1, Flaw::String)?.as_ptr().cast())
                } as u64),
                Output::Buffer => {
                    let (last, used) = (
                        self.blocks.len() - 1,
                        Number::new(self.exchange.results[0], first).as_i64() as u64,
                    );
                    if used > self.blocks[last].size {
                        return Err(flawed(Flaw::BufferLength, self.blocks[last].size, used));
                    }
                    (self.addresses[last], used)
                }
                Output::FirstPayload => {
                    (self.addresses[0], self.exchange.first_payload_bytes(&self.blocks))
                }
                _ => (first, low(second)),
            };
        returned::keep(self.bytes(at, length, Flaw::Output)?);
        let size = length + u64::from(self.exchange.output == Output::CString);
        Ok(if self.block_ranges().any(|block| block.contains(&at)) { 0..0 } else { at..at + size })
    }

    fn free(&mut self, result: u64, mut output: Range<u64>) {
        if let Some(post_return) =
            self.post_return.as_mut().filter(|_| !self.exchange.results.is_empty())
        {
            call(post_return, &[result]);
            output = 0..0;
        }
        self.has_blocks = self.free.is_none();
        let Some(free) = &mut self.free else { return };
        let blocks = self.addresses.iter().zip(&self.blocks).map(|(at, block)| (*at, block.size));
        let output = (!output.is_empty()).then_some((output.start, output.end - output.start));
        for (index, (at, size)) in blocks.chain(output).enumerate() {
            if self.ownership.is_ours(index) {
                call(free, &[at, size, ALIGNMENT]);
            }
        }
    }
}
