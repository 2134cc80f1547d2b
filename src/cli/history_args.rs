//! The command line of history.

use super::args::parse_percent;
use crate::history::{Scope, web_address};
use crate::record::Metric;
use crate::units;
use clap::{Args, Subcommand, ValueEnum};
use std::net::SocketAddr;
use std::path::PathBuf;

#[derive(Args, Clone)]
pub struct Database {
    /// A SQLite file, or postgres://USER@HOST/NAME [default: $WASMBENCH_DB, or
    /// .wasmbench/history.db]
    #[arg(long, value_name = "ADDRESS", global = true, help_heading = "History")]
    pub db: Option<String>,
}

#[derive(Args, Clone)]
#[command(next_help_heading = "History")]
pub struct Saving {
    /// Store the record in a new run set
    #[arg(long)]
    pub save: bool,
    /// Store the record in this run set
    #[arg(long, value_name = "ID")]
    pub run_set: Option<String>,
    #[command(flatten)]
    pub database: Database,
}

#[derive(Args)]
#[command(next_help_heading = "Labels")]
pub struct Labels {
    /// This machine's name in the record [default: the host name]
    #[arg(long, value_name = "NAME")]
    pub machine: Option<String>,
    /// The configuration's name, which also picks [config.NAME] in wasmbench.toml
    #[arg(long, value_name = "NAME")]
    pub config: Option<String>,
    /// The commit in the record [default: git's HEAD]
    #[arg(long, value_name = "REV")]
    pub commit: Option<String>,
    /// The branch in the record [default: git's, or GitHub's or GitLab's on a detached head]
    #[arg(long, value_name = "NAME")]
    pub branch: Option<String>,
    /// Another commit that the result depends on (repeatable)
    #[arg(long, value_name = "NAME=COMMIT", value_parser = parse_product)]
    pub product: Vec<(String, String)>,
    /// A link to the build
    #[arg(long, value_name = "URL")]
    pub build_url: Option<String>,
    /// A link to the log
    #[arg(long, value_name = "URL")]
    pub log_url: Option<String>,
    /// A link to the pull request
    #[arg(long, value_name = "URL")]
    pub pr_url: Option<String>,
}

#[derive(Subcommand)]
pub enum HistoryCommand {
    /// Make an empty run set for several jobs to add to, and print its id
    Create(Labels),
    /// Store records that were written to files
    Add {
        #[arg(value_name = "RECORD", required = true)]
        records: Vec<PathBuf>,
        /// Put them in this run set, and not each in a new one
        #[arg(long, value_name = "ID")]
        run_set: Option<String>,
    },
    /// Show the latest run sets
    List {
        #[arg(long, value_name = "NAME", default_value = "table")]
        format: Plain,
        #[command(flatten)]
        scope: Scope,
    },
    /// Show one case's trend
    Show {
        case: String,
        #[command(flatten)]
        question: Question,
    },
    /// Find the steps in every case's trend, and what changed there
    Changes(Question),
    /// Write all of the history to a file
    Export { file: PathBuf },
    /// Add what such a file holds
    Import { file: PathBuf },
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Plain {
    Table,
    Json,
}

impl Plain {
    pub fn is_json(self) -> bool {
        self == Self::Json
    }
}

#[derive(Args)]
pub struct Question {
    #[arg(long, value_name = "NAME", default_value = "time")]
    pub metric: Metric,
    /// The smallest step that matters
    #[arg(long, value_name = "PERCENT", default_value = "2", value_parser = parse_percent)]
    pub threshold: f64,
    #[arg(long, value_name = "NAME", default_value = "table")]
    pub format: Plain,
    #[command(flatten)]
    pub scope: Scope,
}

#[derive(Args)]
pub struct Serving {
    /// On any but a loopback address, reading needs the token too
    #[arg(long, value_name = "ADDRESS:PORT", default_value = "127.0.0.1:8080")]
    pub listen: SocketAddr,
    /// Let anybody read without the token
    #[arg(long)]
    pub public: bool,
    /// A name that the server is reached by (repeatable)
    #[arg(long, value_name = "NAME")]
    pub allow_host: Vec<String>,
    /// The largest record that can be uploaded
    #[arg(long, value_name = "SIZE", default_value = "64MiB", value_parser = units::parse_bytes)]
    pub max_body: u64,
    /// Where a commit is shown, with {} for its hash
    #[arg(long, value_name = "URL", value_parser = parse_commit_url)]
    pub commit_url: Option<String>,
}

fn parse_product(text: &str) -> Result<(String, String), &'static str> {
    match text.split_once('=') {
        Some(("wasmtime", _)) => Err("wasmtime's version is always recorded; choose another name"),
        Some((name, commit)) if !name.is_empty() && !commit.is_empty() => {
            Ok((name.into(), commit.into()))
        }
        _ => Err("write NAME=COMMIT, as in llvm=1a2b3c"),
    }
}

fn parse_commit_url(text: &str) -> Result<String, &'static str> {
    let is_valid = text.contains("{}") && web_address(text).is_some();
    is_valid.then(|| text.to_owned()).ok_or("write an http or https address with {} in it")
}
