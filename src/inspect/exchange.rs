//! Plans how bytes pass into and out of a core module's function.

use super::invocation::{Invocation, Returns, Word};
use super::shape::{Function, Shape};
use crate::text;
use crate::value::{Number, Type};
use serde::{Deserialize, Serialize};

pub const ALIGNMENT: u64 = 1;
/// The usual exports that allocate, each with those that may free its blocks.
const ALLOCATORS: [(&str, &[&str]); 6] = [
    ("allocate", &["deallocate", "free"]),
    ("alloc", &["dealloc", "free"]),
    ("malloc", &["free"]),
    ("cabi_realloc", &[]),
    ("__wbindgen_malloc", &["__wbindgen_free"]),
    ("proxy_on_memory_allocate", &[]),
];

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Exchange {
    pub args: Vec<Arg>,
    /// The function's own, of which the export's are those that say nothing about bytes.
    pub results: Vec<Type>,
    pub output: Output,
    pub allocate: Option<Helper>,
    pub free: Option<Helper>,
    /// It takes the function's result, and frees what that points at.
    pub post_return: Option<Helper>,
    /// The call as the user knows it.
    pub shown: String,
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub enum Arg {
    Number(Number),
    /// The next payload. Without its length, it ends in a zero byte.
    Payload {
        has_length: bool,
    },
    /// Room for the output. Without a size, it is as the payloads suggest.
    Buffer {
        bytes: Option<u32>,
        has_length: bool,
    },
    /// Room for a pointer and a length, as a struct is returned in wasm.
    PairSlot,
}

/// Where the returned bytes are.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Output {
    None,
    Packed {
        is_pointer_high: bool,
    },
    TwoResults,
    /// The result points at a pointer and a length.
    PairAtResult,
    PairInSlot,
    CString,
    /// The result is how much of the buffer is used.
    Buffer,
    FirstPayload,
}

/// An export whose parameters and results are all integers.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Helper {
    pub name: String,
    pub params: usize,
}

/// A stretch of the guest's memory that each operation needs.
pub struct Block {
    pub content: Vec<u8>,
    pub size: u64,
}

/// What a call gave that cannot be right, whatever is expected.
#[derive(Debug, Clone, Copy, strum::FromRepr)]
pub enum Flaw {
    Block,
    Pair,
    Output,
    String,
    /// `at` is the buffer's size.
    BufferLength,
}

impl Flaw {
    pub fn describe(self, at: u64, length: i64) -> String {
        let outside = format!("{length} bytes at {at:#x}, which lie outside its memory");
        match self {
            Self::Block if at == 0 => format!("its allocator has no room for {length} bytes"),
            Self::Block => format!("its allocator gave {outside}"),
            Self::Pair => format!("it returned a pair of {outside}"),
            Self::Output => format!("it returned {outside}"),
            Self::String => format!("it returned {at:#x}, where its memory holds no string"),
            Self::BufferLength => {
                format!("it returned the length {length} for a buffer of {at} bytes")
            }
        }
    }
}

impl Arg {
    pub fn has_length(self) -> bool {
        matches!(self, Self::Payload { has_length: true } | Self::Buffer { has_length: true, .. })
    }
}

impl Helper {
    /// What an allocator takes.
    pub fn arguments_for(&self, size: u64) -> Vec<u64> {
        if self.params == 4 {
            vec![0, 0, ALIGNMENT, size]
        } else {
            [size, ALIGNMENT][..self.params].into()
        }
    }
}

impl Output {
    /// Whether the function's results are numbers to be checked, and not the way to the bytes.
    pub fn leaves_results(self) -> bool {
        matches!(self, Self::None | Self::FirstPayload)
    }
}

impl Exchange {
    pub fn blocks(&self, payloads: &[Vec<u8>]) -> Vec<Block> {
        let usual_buffer = 2 * payloads.iter().map(Vec::len).sum::<usize>() as u64 + (64 << 10);
        let mut payloads = payloads.iter();
        let empty = |size| Block { content: Vec::new(), size };
        let block = |arg: &Arg| match *arg {
            Arg::Number(_) => None,
            Arg::Payload { has_length } => {
                let mut content = payloads.next()?.clone();
                content.extend((!has_length).then_some(0));
                Some(Block { size: content.len() as u64, content })
            }
            Arg::Buffer { bytes, .. } => Some(empty(bytes.map_or(usual_buffer, u64::from))),
            Arg::PairSlot => Some(empty(8)),
        };
        self.args.iter().filter_map(block).collect()
    }

    /// How much of the first block is its payload.
    pub fn first_payload_bytes(&self, blocks: &[Block]) -> u64 {
        let has_end = self.args.iter().any(|arg| matches!(arg, Arg::Payload { has_length: false }));
        blocks[0].size - u64::from(has_end)
    }

    /// `allocator` names the export that allocates, and perhaps the one that frees.
    pub fn plan(
        shape: &Shape,
        function: &Function,
        call: &Invocation,
        allocator: Option<&[String]>,
    ) -> Result<Self, String> {
        let output = output(function, call)?;
        let args = args(function, call, output)?;
        match shape.memories.first() {
            None => return Err("it has no memory that could hold bytes".into()),
            Some(memory) if memory.memory64 => {
                return Err("bytes cannot pass through a 64-bit memory".into());
            }
            Some(_) => {}
        }
        let (allocate, free) = allocator_of(shape, allocator)?;
        if allocate.is_none() && args.iter().any(|arg| !matches!(arg, Arg::Number(_))) {
            let names: Vec<String> = shape.functions.keys().cloned().collect();
            return Err(format!(
                "it exports no malloc, alloc, allocate or cabi_realloc to place the bytes with. Name \
                 its own with --allocator ALLOCATE,FREE; it has: {}",
                text::some_of(&names)
            ));
        }
        let post_return = helper(shape, &format!("cabi_post_{}", call.name), &[1], 0..=0).ok();
        let shown = call.with_file_names().to_string();
        Ok(Self {
            args,
            results: function.results.clone(),
            output,
            allocate,
            free,
            post_return,
            shown,
        })
    }
}

fn types(types: &[Type]) -> String {
    types.iter().map(|ty| ty.word()).collect::<Vec<_>>().join(", ")
}

fn output(function: &Function, call: &Invocation) -> Result<Output, String> {
    use Type::{I32, I64};
    let Some(returns) = call.returns else { return Ok(Output::None) };
    Ok(match (returns, function.results.as_slice()) {
        (Returns::Packed, [I64]) => Output::Packed { is_pointer_high: true },
        (Returns::PackedLow, [I64]) => Output::Packed { is_pointer_high: false },
        (Returns::Pair, [I32, I32]) => Output::TwoResults,
        (Returns::Pair, [I32]) => Output::PairAtResult,
        (Returns::Pair, []) => Output::PairInSlot,
        (Returns::CString, [I32]) => Output::CString,
        (Returns::Buffer(_), [I32 | I64]) => Output::Buffer,
        (Returns::InPlace, _) if call.words.iter().any(Word::is_bytes) => Output::FirstPayload,
        (Returns::InPlace, _) => return Err("`in-place` needs an argument that is bytes".into()),
        (_, results) => {
            return Err(format!(
                "{} returns ({}), which does not fit `{returns}`; correct --returns or the manifest's `returns`",
                call.name,
                types(results)
            ));
        }
    })
}

/// Bytes take a pointer and a length. Where the function has too few parameters for that, a buffer
/// goes without its length, and then the payloads do.
fn args(function: &Function, call: &Invocation, output: Output) -> Result<Vec<Arg>, String> {
    let payloads = call.words.iter().filter(|word| word.is_bytes()).count();
    let (has_slot, buffers) = (output == Output::PairInSlot, usize::from(output == Output::Buffer));
    let fewest = usize::from(has_slot) + call.words.len() + buffers;
    let fits = |(payload, buffer): &(bool, bool)| {
        fewest + usize::from(*payload) * payloads + usize::from(*buffer) * buffers
            == function.params.len()
    };
    let misfit = || {
        format!(
            "{} takes ({}), but --invoke gives {} numbers, counting bytes as a pointer and a length",
            call.name,
            types(&function.params),
            fewest + payloads + buffers
        )
    };
    let lengths = [(true, true), (true, false), (false, true), (false, false)];
    let (has_length, buffer_has_length) = lengths.into_iter().find(fits).ok_or_else(misfit)?;
    let (mut args, mut params) = (Vec::new(), function.params.iter().copied());
    if has_slot && params.next() != Some(Type::I32) {
        return Err(misfit());
    }
    args.extend(has_slot.then_some(Arg::PairSlot));
    for word in &call.words {
        args.push(match word {
            Word::Literal(text) if !word.is_bytes() => {
                let ty = params.next().ok_or_else(misfit)?;
                Arg::Number(
                    Number::parse(ty, text).map_err(|cause| format!("in --invoke, {cause}"))?,
                )
            }
            _ if params.by_ref().take(1 + usize::from(has_length)).all(|ty| ty == Type::I32) => {
                Arg::Payload { has_length }
            }
            _ => {
                return Err(format!(
                    "{} takes ({}), but a pointer and a length are each an int",
                    call.name,
                    types(&function.params)
                ));
            }
        });
    }
    if let Some(Returns::Buffer(bytes)) = call.returns {
        args.push(Arg::Buffer { bytes, has_length: buffer_has_length });
    }
    if params.any(|ty| ty != Type::I32) || function.results.contains(&Type::Other) {
        return Err(misfit());
    }
    Ok(args)
}

fn allocator_of(
    shape: &Shape,
    named: Option<&[String]>,
) -> Result<(Option<Helper>, Option<Helper>), String> {
    // A size; a size and an alignment; or as `cabi_realloc` has it.
    let allocate = |name: &str| helper(shape, name, &[1, 2, 4], 1..=1);
    // A pointer, and then perhaps its size and its alignment.
    let free = |name: &str| helper(shape, name, &[1, 2, 3], 0..=1);
    if let Some([first, rest @ ..]) = named {
        return Ok((Some(allocate(first)?), rest.first().map(|name| free(name)).transpose()?));
    }
    let found = ALLOCATORS.iter().find_map(|(name, frees)| Some((allocate(name).ok()?, frees)));
    Ok(found.map_or((None, None), |(own, frees)| {
        (Some(own), frees.iter().find_map(|name| free(name).ok()))
    }))
}

fn helper(
    shape: &Shape,
    name: &str,
    params: &[usize],
    results: std::ops::RangeInclusive<usize>,
) -> Result<Helper, String> {
    let function = shape.functions.get(name).ok_or_else(|| {
        format!(
            "--allocator names `{name}`, which it does not export{}",
            text::nearest(name, shape.functions.keys().map(String::as_str))
        )
    })?;
    let are_integers = function.params.iter().chain(&function.results).all(|ty| *ty == Type::I32);
    match are_integers
        && params.contains(&function.params.len())
        && results.contains(&function.results.len())
    {
        true => Ok(Helper { name: name.into(), params: function.params.len() }),
        false => Err(format!(
            "`{name}` takes ({}) and returns ({}), unlike an allocator",
            types(&function.params),
            types(&function.results)
        )),
    }
}
