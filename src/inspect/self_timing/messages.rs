//! What a worker and a module that times itself say to each other.
//!
//! An order is eight bytes on the module's standard input. A signal is a line on its standard error,
//! among whatever the guest and the runtime print there. It starts with a random mark that neither
//! of them knows.

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Order {
    /// Run the start function, the constructors and the one-time set-up.
    Load,
    /// One call, whose results are sent back.
    Call,
    /// Many checked calls in one span.
    Together,
    /// Many checked calls, with the hooks outside their spans.
    Singly,
}

impl Order {
    pub(super) const ALL: [Self; 4] = [Self::Load, Self::Call, Self::Together, Self::Singly];

    pub fn bytes(self, count: u64) -> [u8; 8] {
        (count << 32 | self as u64).to_le_bytes()
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    /// The runtime has started the module.
    Ready = b'a' as isize,
    /// The end of an order: the nanoseconds that were timed, and in how many stretches.
    Done,
    /// The pages of the first memory, and whether the guest has ever used the timer.
    State,
    /// The bits of the next result.
    Returned,
    /// A loop has stopped at a wrong result, with so many calls not completed.
    Deviated,
    Exited,
    /// The guest gave up. So many of the bytes before the signal are its reason.
    Failed,
    /// The guest called the import with this index, which traps.
    Stubbed,
    /// The guest used this control of the timer out of turn.
    Misused,
    NoClock,
    /// The guest reads so many bytes of its own input. They follow eight bytes of any value.
    WantsInput,
}

impl Kind {
    pub(super) const ALL: [Self; 11] = [
        Self::Ready,
        Self::Done,
        Self::State,
        Self::Returned,
        Self::Deviated,
        Self::Exited,
        Self::Failed,
        Self::Stubbed,
        Self::Misused,
        Self::NoClock,
        Self::WantsInput,
    ];
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Signal {
    pub kind: Kind,
    pub values: [u64; 2],
}

/// Eight printable characters.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct Mark(pub [u8; 8]);

impl Mark {
    const LINE_BYTES: usize = 42;

    /// Splits a line into what others printed, and the signal that ends it, if one does.
    pub fn split(self, line: &[u8]) -> (&[u8], Option<Signal>) {
        let parse = || {
            let (printed, own) = line.split_at(line.len().checked_sub(Self::LINE_BYTES)?);
            let (kind, digits) = own.strip_prefix(&self.0)?.strip_suffix(b"\n")?.split_first()?;
            let kind = Kind::ALL.into_iter().find(|own| *own as u8 == *kind)?;
            let value = |digits| u64::from_str_radix(str::from_utf8(digits).ok()?, 16).ok();
            Some((
                printed,
                Some(Signal { kind, values: [value(&digits[..16])?, value(&digits[16..])?] }),
            ))
        };
        parse().unwrap_or((line, None))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    proptest! {
        #![proptest_config(crate::seeded_cases())]

        #[test]
        fn only_a_line_with_the_mark_is_a_signal(printed: Vec<u8>, values: [u64; 2], kind in 0..Kind::ALL.len()) {
            let kind = Kind::ALL[kind];
            let own = format!("abcdefgh{}{:016x}{:016x}\n", kind as u8 as char, values[0], values[1]);
            let line = [&printed, own.as_bytes()].concat();
            prop_assert_eq!(Mark(*b"abcdefgh").split(&line), (&printed[..], Some(Signal { kind, values })));
            prop_assert_eq!(Mark(*b"abcdefgX").split(&line), (&line[..], None));
        }
    }
}
