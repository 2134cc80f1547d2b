//! How large and how long things may get. They are global, because every reader of a file heeds
//! them, and workers get them through their environment.

use crate::units;
use clap::ValueEnum;
use std::sync::OnceLock;

pub const VARIABLE: &str = "WASMBENCH_WORKER_LIMITS";
const GIB: u64 = 1 << 30;

#[derive(Debug, Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Limit {
    /// A module, twin, expectation or manifest.
    File,
    Record,
    /// What a bundle unpacks to.
    Unpacked,
    /// Of a bundle or a granted folder.
    Entries,
    /// An instance's linear memories and GC heap, or what a twin or Node holds.
    Memory,
    /// The elements of an instance's tables.
    Table,
    /// A call's output, or one file that it writes.
    Output,
    /// The granted folders, with what the guest writes there.
    Folder,
    /// In seconds.
    Compile,
    /// The body of a request to `serve`.
    Request,
}

static CHANGED: OnceLock<Vec<(Limit, u64)>> = OnceLock::new();

/// Only the first call counts.
pub fn set(changed: Vec<(Limit, u64)>) {
    CHANGED.get_or_init(|| changed);
}

/// As words that [`parse`] reads.
pub fn for_worker() -> String {
    let words = CHANGED
        .get()
        .into_iter()
        .flatten()
        .map(|(limit, value)| format!("{}={value}", limit.name()));
    words.collect::<Vec<_>>().join(" ")
}

pub fn parse(text: &str) -> Result<(Limit, u64), String> {
    let known = text
        .split_once('=')
        .and_then(|(name, value)| Some((Limit::from_str(name, true).ok()?, value)));
    let (limit, value) = known.ok_or_else(|| {
        let names: Vec<String> = Limit::value_variants().iter().map(|limit| limit.name()).collect();
        format!("write NAME=VALUE, with one of {}", names.join(", "))
    })?;
    let value = match limit {
        Limit::Entries | Limit::Table | Limit::Compile => {
            value.parse::<u32>().map(u64::from).map_err(|_| "write a whole number".into())
        }
        _ => units::parse_bytes(value),
    };
    Ok((limit, value?))
}

impl Limit {
    pub fn get(self) -> u64 {
        self.changed().unwrap_or(match self {
            Self::File | Self::Record | Self::Output => GIB,
            Self::Unpacked => 2 * GIB,
            Self::Entries => 200_000,
            Self::Memory => 16 * GIB,
            Self::Table => 100_000_000,
            Self::Folder => 4 * GIB,
            Self::Compile => 600,
            Self::Request => 64 << 20,
        })
    }

    /// What the user set it to.
    pub fn changed(self) -> Option<u64> {
        let mut all = CHANGED.get().into_iter().flatten();
        all.rfind(|(limit, _)| *limit == self).map(|(_, value)| *value)
    }

    fn name(self) -> String {
        format!("{self:?}").to_lowercase()
    }

    /// What to say after "it is past".
    pub fn advice(self) -> String {
        let (value, placeholder) = match self {
            Self::Entries => (format!("{} entries", self.get()), "N"),
            Self::Table => (format!("{} elements", self.get()), "N"),
            Self::Compile => (format!("{} s", self.get()), "SECONDS"),
            _ => (units::bytes(self.get() as f64), "SIZE"),
        };
        format!("the limit of {value}; raise that with --limit {}={placeholder}", self.name())
    }

    pub fn check(self, amount: u64, what: &str) -> std::io::Result<()> {
        if amount <= self.get() {
            Ok(())
        } else {
            Err(std::io::Error::other(format!("{what} is past {}", self.advice())))
        }
    }
}
