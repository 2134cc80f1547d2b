//! Moves what a worker puts on its stack, on its heap and in new mappings.
//!
//! Addresses that collide in a cache can cost some percent, or a third. With other addresses for
//! every instance, that is noise which averages out, and no bias.

use std::hint::black_box;

pub struct Scatter {
    stack_frames: usize,
    /// They only take up room.
    blocks: [Vec<u8>; 2],
}

impl Scatter {
    /// `amount` is any number; its low bits decide.
    pub fn by(amount: usize) -> Self {
        Self { stack_frames: amount % 128, blocks: [untouched(amount % 4096 * 16), Vec::new()] }
    }

    /// To be called between two instances.
    pub fn renew(&mut self) {
        // Allocators map a block of this size by itself, in the gap that a linear memory left.
        const MAPPED_BYTES: usize = 64 << 20;
        self.blocks = Default::default();
        let heap = untouched(rand::random_range(0..4096) * 16);
        let mapping = untouched(MAPPED_BYTES + rand::random_range(0..MAPPED_BYTES));
        *self = Self { stack_frames: rand::random_range(0..512), blocks: [heap, mapping] };
    }

    pub fn run<T>(&self, work: impl FnOnce() -> T) -> T {
        deeper(self.stack_frames, work)
    }
}

fn untouched(bytes: usize) -> Vec<u8> {
    let mut block = Vec::new();
    // Without the room for it, things merely stay where they are.
    let _ = block.try_reserve_exact(bytes);
    black_box(block)
}

#[inline(never)]
fn deeper<T>(frames: usize, work: impl FnOnce() -> T) -> T {
    let frame = black_box([0u8; 16]);
    let result = if frames == 0 { work() } else { deeper(frames - 1, work) };
    black_box(&frame);
    result
}
