//! The commands, with the flags that only one of them has.

use super::args::{Compiling, Reporting, Shared, parse_engine};
use crate::build::scaffold::Language;
use crate::limits::{self, Limit};
use crate::measure::profile::Profiling;
use crate::suite::EngineDefinition;
use crate::units;
use clap::{Parser, Subcommand};
use regex::Regex;
use std::path::PathBuf;

/// Times WebAssembly beside its native twin, checks every result and measures memory.
#[derive(Parser)]
#[command(
    version,
    max_term_width = 100,
    after_help = "\
Examples:
  wasmbench run                          the built-in suite, wasm against native
  wasmbench init bench --lang c          a case of your own, to start from
  wasmbench run bench/                   your own sources or modules
  wasmbench check bench/ --bless         write down what they return
  wasmbench compare old.wasm new.wasm    did it get slower?

Exit codes: 0 fine, 1 a case failed, 2 bad usage or suite, 3 compare found a regression."
)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
    /// Change the limit on file, record, unpacked, entries, memory, table, output, folder, compile
    /// or request (repeatable)
    #[arg(long, global = true, value_name = "NAME=VALUE", value_parser = limits::parse, hide_short_help = true, help_heading = "Limits")]
    limit: Vec<(Limit, u64)>,
    // Other spellings of two limits, which scripts may use.
    #[arg(long, global = true, hide = true, value_parser = units::parse_bytes)]
    max_unpacked: Option<u64>,
    #[arg(long, global = true, hide = true, value_parser = units::parse_bytes)]
    max_body: Option<u64>,
}

impl Cli {
    pub fn limits(&self) -> Vec<(Limit, u64)> {
        let others = [(Limit::Unpacked, self.max_unpacked), (Limit::Request, self.max_body)];
        let others = others.into_iter().filter_map(|(limit, value)| Some((limit, value?)));
        others.chain(self.limit.iter().copied()).collect()
    }
}

#[derive(Subcommand)]
#[expect(clippy::large_enum_variant, reason = "there is only ever one")]
pub enum Command {
    #[command(flatten)]
    OnSuite(SuiteCommand),
    /// Render stored records, and merge shards
    #[command(after_help = "\
Examples:
  wasmbench report run.json --output report.html --output gobench=run.txt
  wasmbench report shard-*.json --strict --output all.json")]
    Report {
        #[arg(value_name = "RECORD", required = true)]
        records: Vec<PathBuf>,
        /// Exit with 1 if a case failed, 3 on a regression, and 2 if cases or shards are missing
        #[arg(long)]
        strict: bool,
        #[command(flatten)]
        reporting: Reporting,
    },
    #[cfg(feature = "history")]
    #[command(flatten)]
    OnHistory(super::history::Command),
    /// List every engine: whether it is installed, its version, and what it can measure
    #[command(
        after_help = "Examples:\n  wasmbench engines\n  wasmbench engines --define-engine 'wamr=iwasm {module} {args}'"
    )]
    Engines {
        /// Also list this engine (repeatable)
        #[arg(long, value_name = "NAME=DEFINITION", value_parser = parse_engine)]
        define_engine: Vec<(String, EngineDefinition)>,
    },
    /// Print a file that defines a module's missing imports, to fill in and give to --preload
    #[command(
        after_help = "Examples:\n  wasmbench imports filter.wasm > host.wat\n  wasmbench imports filter.wasm env --c > host.c"
    )]
    Imports {
        module: PathBuf,
        /// The name that they are imported from [default: the only one]
        name: Option<String>,
        /// Write C instead of WAT
        #[arg(long)]
        c: bool,
    },
    /// Write a working case to start from, or add the guest crates to a Cargo package
    #[command(
        after_help = "Examples:\n  wasmbench init bench --lang c\n  wasmbench init . --lang rust"
    )]
    Init {
        #[arg(value_name = "DIR")]
        folder: PathBuf,
        #[arg(long)]
        lang: Language,
    },
    /// Print a completion script for a shell
    #[command(
        after_help = "Examples:\n  wasmbench completions bash > /etc/bash_completion.d/wasmbench"
    )]
    Completions { shell: clap_complete::Shell },
    /// Write the man pages
    #[command(after_help = "Examples:\n  wasmbench man /usr/local/share/man/man1")]
    Man {
        #[arg(value_name = "DIR")]
        folder: PathBuf,
    },
}

/// The commands that work on cases, and need a private folder for that.
#[derive(Subcommand)]
pub enum SuiteCommand {
    /// Check, time and measure memory; compare each engine with the twin
    #[command(after_help = "\
Examples:
  wasmbench run bench/ --filter sort --verbose
  wasmbench run fib.wasm --invoke 'fib(25)' --native libfib.so
  wasmbench run grep.wasm --stdin book.txt -- -c whale
  wasmbench run bench/ --define-engine 'noopt=-O opt-level=0' --engine wasmtime,noopt,node")]
    Run(Shared),
    /// Check results only, in parallel
    #[command(after_help = "\
Examples:
  wasmbench check bench/
  wasmbench check bench/ --bless --filter parse")]
    Check {
        /// Write missing or changed expectations, from the twin where there is one
        #[arg(long)]
        bless: bool,
        #[command(flatten)]
        shared: Shared,
    },
    /// Sample memory per iteration, and average the last few
    #[command(after_help = "\
Examples:
  wasmbench memory bench/
  wasmbench memory plugin.wasm --scope load
  wasmbench memory plugin.wasm --instances 1000 --engine wasmtime,pooling,no-cow")]
    Memory {
        /// Only print the names of the cases
        #[arg(long)]
        list: bool,
        #[command(flatten)]
        shared: Shared,
    },
    /// Time the start-up: validate, compile, serialise, deserialise, instantiate, first call
    #[command(after_help = "\
Examples:
  wasmbench phases plugin.wasm --engine wasmtime,winch --verbose
  wasmbench compare old.wasm new.wasm --metric compile,instantiate")]
    Phases(Shared),
    /// Judge HEAD against BASE: two suites, modules, records or run sets, or a git revision
    #[command(
        override_usage = "wasmbench compare [OPTIONS] BASE HEAD\n       wasmbench compare \
                          [OPTIONS] --git REV [PATH]...",
        after_help = "\
Examples:
  wasmbench compare old.wasm new.wasm
  wasmbench compare --git origin/main bench/ --metric fuel,size",
        after_long_help = "\
Examples:
  wasmbench compare old.wasm new.wasm
  wasmbench compare --git origin/main --build 'make bench' bench/
  wasmbench compare --baseline main bench/ --metric fuel
  wasmbench compare bench/ --base-engine wasmtime --head-engine wasmer
  wasmbench compare base/ head/ --metric fuel,size --threshold 0.5"
    )]
    Compare {
        /// Take BASE from the merge-base with REV, built in a temporary worktree
        #[arg(long, value_name = "REV")]
        git: Option<String>,
        /// Give the base this file or folder from the working tree (repeatable)
        #[arg(long, value_name = "PATH", requires = "git")]
        keep: Vec<PathBuf>,
        /// Take BASE from history: the nearest stored ancestor of the merge-base with BRANCH
        #[arg(long, value_name = "BRANCH", conflicts_with_all = ["git", "explain"])]
        baseline: Option<String>,
        /// Run the base on this engine; one suite then serves as both sides
        #[arg(long, value_name = "NAME", requires = "head_engine", conflicts_with_all = ["engine", "baseline"])]
        base_engine: Option<String>,
        /// Run the head on this engine
        #[arg(long, value_name = "NAME", requires = "base_engine")]
        head_engine: Option<String>,
        /// Name the functions behind each time or size that got worse
        #[arg(long)]
        explain: bool,
        /// Measure sides with the same module and inputs in full, instead of calling them the same
        #[arg(long)]
        always_measure: bool,
        #[command(flatten)]
        shared: Shared,
    },
    /// Find the first commit at which a case became worse
    #[command(
        after_help = "Examples:\n  wasmbench bisect v1.2 main bench/ --metric fuel\n  wasmbench bisect v1.0 HEAD . --keep benches"
    )]
    Bisect {
        /// A commit before the change
        good: String,
        /// A commit that is worse, and descends from GOOD
        bad: String,
        /// Give every commit this file or folder from the working tree (repeatable)
        #[arg(long, value_name = "PATH")]
        keep: Vec<PathBuf>,
        #[command(flatten)]
        shared: Shared,
    },
    /// Write the exact costs to wasmbench.snap, to commit and review
    #[command(
        after_help = "Examples:\n  wasmbench snapshot bench/\n  wasmbench snapshot bench/ --check"
    )]
    Snapshot {
        /// Change nothing, and exit with 3 if a figure has moved or a case is new or gone
        #[arg(long)]
        check: bool,
        #[command(flatten)]
        shared: Shared,
    },
    /// Show which functions make wasm slower than its twin, or HEAD slower than BASE
    #[command(
        override_usage = "wasmbench profile [OPTIONS] [PATH]\n       wasmbench profile [OPTIONS] \
                          BASE HEAD",
        after_help = "\
Examples:
  wasmbench profile bench/ --filter sort --why --output flame.html
  wasmbench profile old.wasm new.wasm
  wasmbench profile plugin.wasm --static --function parse
  wasmbench profile bench/ --tool cachegrind"
    )]
    Profile {
        #[command(flatten)]
        shared: Shared,
        #[command(flatten)]
        profiling: Profiling,
    },
    /// Find the fastest and the smallest way to build the suite, and say what to change
    #[command(after_help = "\
Examples:
  wasmbench tune .
  wasmbench tune sort.c --variant 'fast=-O3 -ffast-math'
  wasmbench tune . --variant talc=features:talc --only-variants --output tune.html")]
    Tune {
        #[command(flatten)]
        shared: Shared,
        #[command(flatten)]
        search: super::tune::Wanted,
    },
    /// Show what would run, and how each module is driven
    #[command(after_help = "Examples:\n  wasmbench list bench/\n  wasmbench list --builtin")]
    List(Shared),
    /// Compile C, C++ and Cargo sources to modules and twins
    #[command(after_help = "\
Examples:
  wasmbench build bench/
  wasmbench build sort.c --flags '-O3 -DCOUNT=1000' --native-flags -march=native")]
    Build {
        /// Folders, C or C++ files, Cargo manifests [default: ./wasmbench.toml]
        #[arg(value_name = "PATH")]
        paths: Vec<PathBuf>,
        #[command(flatten)]
        compiling: Compiling,
    },
    /// Write a suite, built, as one reproducible zip file
    #[command(after_help = "Examples:\n  wasmbench bundle bench/ -o suite.zip\n  wasmbench run \
                            suite.zip --trust")]
    Bundle {
        /// The suite [default: ./wasmbench.toml]
        #[arg(value_name = "PATH")]
        paths: Vec<PathBuf>,
        /// The zip file to write
        #[arg(long, short, value_name = "FILE")]
        output: PathBuf,
        /// The suite's folder below bench/, which starts each case's name [default: from PATH]
        #[arg(long)]
        name: Option<String>,
        /// Only cases whose name holds a match
        #[arg(long, value_name = "REGEX")]
        filter: Option<Regex>,
        #[command(flatten)]
        compiling: Compiling,
    },
}
