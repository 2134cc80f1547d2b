//! What a record is of and from when, and where it is stored.

use clap::Args;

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

impl Saving {
    pub fn is_wanted(&self) -> bool {
        self.save || self.run_set.is_some()
    }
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

/// The present, as a record writes it.
pub fn now() -> String {
    humantime::format_rfc3339_millis(std::time::SystemTime::now()).to_string()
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
