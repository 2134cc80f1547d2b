//! What a runtime printed before it ended unasked.

use crate::os;
use crate::worker::protocol::{Ending, Fault};
use regex::Regex;
use std::process::ExitStatus;
use std::sync::LazyLock;

const MOST_LINES: usize = 6;

pub struct LastWords {
    pub status: ExitStatus,
    pub printed: String,
}

impl LastWords {
    /// The trap that it names. An exit code alone does not tell a trap from a crash.
    pub fn trap(&self) -> Option<String> {
        static KINDS: LazyLock<[Regex; 2]> = LazyLock::new(|| {
            let known = "unreachable|out.of.bounds|by zero|overflow|stack.*exhausted|indirect call|\
                         (invalid|bad) conversion|(undefined|uninitiali[sz]ed) (table )?element|unaligned";
            [known, r"\btrap|RuntimeError|uncaught exception"]
                .map(|own| Regex::new(&format!("(?i){own}")).expect("it is valid"))
        });
        let line =
            KINDS.iter().find_map(|kind| self.printed.lines().rfind(|line| kind.is_match(line)))?;
        self.status.code().map(|_| line.trim().to_owned())
    }
}

impl std::fmt::Display for LastWords {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match Ending::from(self.status) {
            Ending::Killed { signal } => write!(f, "was killed by {}", os::signal_name(signal))?,
            _ => write!(f, "ended with code {}", self.status.code().unwrap_or_default())?,
        }
        let lines: Vec<&str> =
            self.printed.lines().map(str::trim).filter(|line| !line.is_empty()).collect();
        let last = &lines[lines.len().saturating_sub(MOST_LINES)..];
        last.iter().try_for_each(|line| write!(f, "\n  it said: {line}"))
    }
}

/// For a runtime that ended without starting a module. `with_empty` is how it fared with an empty one.
pub fn refusal(words: LastWords, with_empty: Option<LastWords>) -> Fault {
    match with_empty {
        Some(words) => Fault::Error(format!(
            "the runtime cannot run even an empty module, so check the engine's definition. It {words}"
        )),
        None if words.status.code().is_none() => {
            Fault::Error(format!("while loading it, the runtime {words}"))
        }
        None => Fault::Unsupported(format!("the runtime {words}")),
    }
}
