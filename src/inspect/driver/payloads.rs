//! The part of a driver that does what a plug-in's host does: copy bytes in, call, copy bytes out,
//! and free. `engine/native/exchanger.rs` does the same for a twin.

use super::text::{ask, bits, constant, each, in_parts, int, tell};
use crate::inspect::exchange::{ALIGNMENT, Arg, Block, Exchange, Flaw, Output};
use crate::inspect::host_calls::HostCall;
use crate::inspect::ownership::Ownership;
use crate::value::Type;

/// Where the returned bytes lie. `$length` ends up as the size of their block, if they have one.
pub const LOCALS: &str = "(local $at i32) (local $length i32) (local $kept i64)";
const AT: &str = "(local.get $at)";
const LENGTH: &str = "(local.get $length)";

pub struct Payloads<'a> {
    pub exchange: &'a Exchange,
    pub blocks: Vec<Block>,
}

fn address(block: usize) -> String {
    format!("(global.get $at{block})")
}

fn is_guests(block: usize) -> String {
    format!("(i32.and (global.get $guests) {})", int(1u32.rotate_left(block as u32)))
}

/// `length` is an i64.
fn fail_if(condition: &str, flaw: Flaw, at: &str, length: &str) -> String {
    let fail = tell(HostCall::Malformed, &[at, &int(flaw as u32), length]);
    format!("(if {condition} (then {fail} unreachable))")
}

fn require_inside(at: &str, size: u64, flaw: Flaw) -> String {
    let end = format!("(i64.add (i64.extend_i32_u {at}) (i64.const {size}))");
    let limit = "(i64.shl (i64.extend_i32_u (memory.size)) (i64.const 16))";
    let is_outside = format!("(i32.or (i32.eqz {at}) (i64.gt_u {end} {limit}))");
    fail_if(&is_outside, flaw, at, &format!("(i64.const {size})"))
}

impl Payloads<'_> {
    /// The data segments are only places, to be filled with the blocks' contents.
    pub fn definitions(&self) -> String {
        let block =
            |index, _: &Block| format!(r#"(global $at{index} (mut i32) (i32.const 0)) (data "")"#);
        each(&self.blocks, block) + "(global $has_blocks (mut i32) (i32.const 0))"
    }

    pub fn arguments(&self) -> String {
        let mut blocks = self.blocks.iter().enumerate();
        let mut argument = |arg: &Arg| match arg {
            Arg::Number(number) => Some(constant(*number)),
            _ => blocks.next().map(|(index, block)| match arg.has_length() {
                true => address(index) + &int(block.size),
                false => address(index),
            }),
        };
        self.exchange.args.iter().filter_map(&mut argument).collect()
    }

    pub fn around(&self, call: &str) -> String {
        in_parts([&self.copy_in(), call, &self.copy_out(), &(self.tell_blocks() + &self.free())])
    }

    fn copy_in(&self) -> String {
        let Some(allocate) = &self.exchange.allocate else { return String::new() };
        each(&self.blocks, |index, Block { content, size }| {
            let (at, arguments) =
                (address(index), each(&allocate.arguments_for(*size), |_, n| int(n)));
            let check = if *size > 0 { require_inside(&at, *size, Flaw::Block) } else { "".into() };
            // Without a `free`, the blocks of the last operation are still ours.
            format!(
                "(if (i32.or (i32.eqz (global.get $has_blocks)) {})
                    (then (global.set $at{index} (call $allocate {arguments})) {check}))
                (memory.init {index} {at} (i32.const 0) {})",
                is_guests(index),
                int(content.len())
            )
        })
    }

    fn copy_out(&self) -> String {
        let first = "(local.get $r0)";
        let [low, high] =
            [0, 32].map(|shift| format!("(i32.wrap_i64 (i64.shr_u {first} (i64.const {shift})))"));
        let pair_at = |at: &str| (format!("(i32.load {at})"), format!("(i32.load offset=4 {at})"));
        let (mut check, mut flaw) = (String::new(), Flaw::Output);
        let (at, length) = match self.exchange.output {
            Output::None => return String::new(),
            Output::Packed { is_pointer_high: true } => (high, low),
            Output::Packed { is_pointer_high: false } => (low, high),
            Output::TwoResults => (first.into(), "(local.get $r1)".into()),
            Output::PairAtResult => {
                check = require_inside(first, 8, Flaw::Pair);
                pair_at(first)
            }
            Output::PairInSlot => pair_at(&address(0)),
            Output::CString => {
                flaw = Flaw::String;
                check = fail_if(&format!("(i32.eqz {first})"), flaw, first, "");
                (first.into(), int(-1))
            }
            Output::Buffer => {
                let (last, is_narrow) =
                    (self.blocks.len() - 1, self.exchange.results[0] == Type::I32);
                let used = if is_narrow {
                    format!("(i64.extend_i32_s {first})")
                } else {
                    bits(0, Type::I64)
                };
                let size = self.blocks[last].size;
                let is_too_long = format!("(i64.gt_u {used} (i64.const {size}))");
                check = fail_if(&is_too_long, Flaw::BufferLength, &int(size), &used);
                (address(last), format!("(i32.wrap_i64 {used})"))
            }
            Output::FirstPayload => {
                (address(0), int(self.exchange.first_payload_bytes(&self.blocks)))
            }
        };
        let wide_length = format!("(i64.extend_i32_u {LENGTH})");
        if self.exchange.output != Output::CString {
            // That length would ask for a string.
            check += &fail_if(
                &format!("(i32.eq {length} (i32.const -1))"),
                flaw,
                &at,
                "(i64.const 0xffffffff)",
            );
        }
        let is_missing = format!(
            "(i64.lt_s (local.tee $kept {}) (i64.const 0))",
            ask(HostCall::Keep, &[AT, LENGTH])
        );
        let forget_if_inside = |index, block: &Block| {
            let is_inside =
                format!("(i32.lt_u (i32.sub {AT} {}) {})", address(index), int(block.size.max(1)));
            format!("(if {is_inside} (then (local.set $length (i32.const 0))))")
        };
        format!(
            "{check} (local.set $at {at}) (local.set $length {length}) {}
            (local.set $length (i32.add (i32.wrap_i64 (local.get $kept)) {})) {}",
            fail_if(&is_missing, flaw, AT, &wide_length),
            int(u32::from(self.exchange.output == Output::CString)),
            each(&self.blocks, forget_if_inside)
        )
    }

    fn tell_blocks(&self) -> String {
        let block = |index, block: &Block| {
            tell(HostCall::Block, &[&address(index), &int(block.size.max(1))])
        };
        let (blocks, output) = (each(&self.blocks, block), tell(HostCall::Block, &[AT, LENGTH]));
        let is_unknown = format!("(i32.eq (global.get $guests) {})", int(Ownership::UNKNOWN.0));
        format!("(if {is_unknown} (then {blocks} {output}))")
    }

    fn free(&self) -> String {
        let Exchange { post_return, free, results, .. } = self.exchange;
        let mut text = String::new();
        if post_return.is_some() && results.first() == Some(&Type::I32) {
            text += "(call $post_return (local.get $r0)) (local.set $length (i32.const 0))";
        }
        let Some(free) = free else { return text + "(global.set $has_blocks (i32.const 1))" };
        let if_ours = |index: usize, at: &str, size: &str| {
            let arguments = [at, size, &int(ALIGNMENT)][..free.params].concat();
            // The branch drops whatever it returns.
            format!("(block (br_if 0 {}) (call $free {arguments}) (br 0))", is_guests(index))
        };
        // The guest may have grown a payload in place, to return it.
        let size_now = |index: usize, block: &Block| {
            let (size, kept) = (int(block.size), "(i32.wrap_i64 (local.get $kept))");
            let has_grown =
                format!("(i32.and (i32.eq {AT} {}) (i32.gt_u {kept} {size}))", address(index));
            format!("(select {kept} {size} {has_grown})")
        };
        text += &each(&self.blocks, |index, block| {
            if_ours(index, &address(index), &size_now(index, block))
        });
        text + &format!("(if {LENGTH} (then {}))", if_ours(self.blocks.len(), AT, LENGTH))
    }
}
