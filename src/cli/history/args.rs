//! The command line of history.

use crate::cli::labels::{Database, Labels};
use crate::history::{Scope, Trend};
use crate::suite::parse_percent;
use crate::text::web_address;
use clap::{Args, Subcommand, ValueEnum};
use std::net::SocketAddr;
use std::path::PathBuf;

#[derive(Subcommand)]
pub enum Command {
    /// Store run sets, and ask what changed when
    #[command(after_help = "\
Examples:
  wasmbench run bench/ --save
  wasmbench history show c/sort
  wasmbench history changes --branch main")]
    History {
        #[command(subcommand)]
        command: HistoryCommand,
        #[command(flatten)]
        database: Database,
    },
    /// Show history as a dashboard and a JSON API. Writing needs the token in WASMBENCH_TOKEN
    #[command(after_help = "Examples:\n  wasmbench serve\n  wasmbench serve --listen \
                            0.0.0.0:8080 --allow-host bench.example.com")]
    Serve {
        #[command(flatten)]
        serving: Serving,
        #[command(flatten)]
        database: Database,
    },
    /// Send a record to a server, with the token in WASMBENCH_TOKEN
    #[command(after_help = "Examples:\n  wasmbench upload run.json --to https://bench.example.com")]
    Upload {
        record: PathBuf,
        #[arg(long, value_name = "URL")]
        to: String,
        /// Put it in this run set, and not in a new one
        #[arg(long, value_name = "ID")]
        run_set: Option<String>,
    },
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
    /// What to follow
    #[arg(long, value_name = "NAME", default_value = "time")]
    pub metric: Trend,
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
    /// Where a commit is shown, with {} for its hash
    #[arg(long, value_name = "URL", value_parser = parse_commit_url)]
    pub commit_url: Option<String>,
}

fn parse_commit_url(text: &str) -> Result<String, &'static str> {
    let is_valid = text.contains("{}") && web_address(text).is_some();
    is_valid.then(|| text.to_owned()).ok_or("write an http or https address with {} in it")
}
