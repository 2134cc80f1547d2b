//! What a worker and a module that times itself say to each other.
//!
//! An order is sixteen bytes on the module's standard input. A signal is a line on its standard
//! error, among whatever the guest and the runtime print there. It starts with a random mark that
//! neither of them knows.

#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::EnumIter)]
pub enum Order {
    /// With the ownership of blocks, and whether this is a counting pass.
    Load,
    /// With `n`, and in the high half the bracket.
    Call,
    /// With the calls, those per span, and in the high half the bracket.
    Repeat,
    /// While the module waits for an answer: send so many bytes from this address.
    Read,
    Answer,
}

impl Order {
    pub fn bytes(self, first: u64, second: u64) -> [u8; 16] {
        (u128::from(second) << 64 | u128::from(first << 32 | self as u64)).to_le_bytes()
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::EnumIter, strum::FromRepr)]
#[repr(u8)]
pub enum Kind {
    /// A host call's number is added to this. It has `at` and `length`, `amount`, and the guest's time.
    Told = b'0',
    /// The runtime has started the module.
    Ready = b'a',
    /// The end of an order. It has the nanoseconds that were timed; their stretches and whether the
    /// guest has ever used the timer; and the first memory's pages and the calls not completed.
    Done,
    Exited,
    /// The guest used this control of the timer out of turn.
    Misused,
    NoClock,
    /// The guest reads `length` bytes of its own input. They follow the answer.
    WantsInput,
    /// What came before it was asked for with [`Order::Read`].
    Sent,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Signal {
    pub kind: u8,
    pub values: [u64; 3],
}

/// Splits a line into what others printed, and the signal that ends it, if one does.
pub fn split(mark: [u8; 8], line: &[u8]) -> (&[u8], Option<Signal>) {
    let parse = || {
        let (printed, last) = line.split_last_chunk::<58>()?;
        let (&kind, digits) = last.strip_prefix(&mark)?.strip_suffix(b"\n")?.split_first()?;
        let value = |place: usize| {
            u64::from_str_radix(str::from_utf8(&digits[16 * place..][..16]).ok()?, 16).ok()
        };
        Some((printed, Some(Signal { kind, values: [value(0)?, value(1)?, value(2)?] })))
    };
    parse().unwrap_or((line, None))
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    proptest! {
        #![proptest_config(crate::seeded_cases())]

        #[test]
        fn only_a_line_with_the_mark_is_a_signal(printed: Vec<u8>, values: [u64; 3], kind in b'0'..b'z') {
            let [a, b, c] = values;
            let line = [&printed, format!("abcdefgh{}{a:016x}{b:016x}{c:016x}\n", kind as char).as_bytes()].concat();
            prop_assert_eq!(split(*b"abcdefgh", &line), (&printed[..], Some(Signal { kind, values })));
            prop_assert_eq!(split(*b"abcdefgX", &line), (&line[..], None));
        }
    }
}
