//! What the code under test is given.

use crate::inspect::Stub;
use crate::inspect::invocation::Returns;
use crate::suite::{Grant, Settings};
use clap::Args;
use std::path::{Path, PathBuf};

#[derive(Args)]
#[command(next_help_heading = "What the guest gets")]
pub struct Guest {
    /// Set a variable for the guest; NAME alone passes ours on (repeatable)
    #[arg(
        long,
        value_name = "NAME[=VALUE]",
        value_parser = parse_variable
    )]
    env: Vec<(String, String)>,
    /// Standard input for every call
    #[arg(long, value_name = "FILE")]
    stdin: Option<PathBuf>,
    /// A private, writable copy of a folder (repeatable)
    #[arg(long, value_name = "HOST[::GUEST]")]
    dir: Option<Vec<Grant>>,
    /// How the export returns bytes: packed, packed-low, pair, c-string, buffer[:SIZE], in-place or none
    #[arg(long, value_name = "HOW")]
    returns: Option<Returns>,
    /// The exports that place and free bytes [default: malloc and free, or the like]
    #[arg(long, value_name = "ALLOCATE[,FREE]", value_delimiter = ',')]
    allocator: Option<Vec<String>>,
    /// Supply the imports from NAME with a module or a C file (repeatable)
    #[arg(long, value_name = "NAME=FILE", value_parser = parse_preload)]
    preload: Vec<(String, PathBuf)>,
    /// Stand in for imports that nothing supplies
    #[arg(long, value_name = "HOW")]
    stub_imports: Option<Stub>,
}

impl Guest {
    pub(super) fn over(&self, weaker: Settings) -> Settings {
        Settings {
            env: self.env.iter().cloned().collect(),
            stdin: self.stdin.clone(),
            dirs: self.dir.clone(),
            returns: self.returns,
            allocator: self.allocator.clone(),
            preload: self.preload.iter().cloned().collect(),
            stub_imports: self.stub_imports,
            ..weaker
        }
    }

    /// Each with the flag that names it.
    pub(super) fn files(&self) -> impl Iterator<Item = (&'static str, &Path)> {
        let input = self.stdin.iter().map(|file| ("--stdin", file.as_path()));
        let folders = self.dir.iter().flatten().map(|grant| ("--dir", grant.host.as_path()));
        let preloads = self.preload.iter().map(|(_, file)| ("--preload", file.as_path()));
        input.chain(folders).chain(preloads)
    }
}

fn parse_preload(text: &str) -> Result<(String, PathBuf), &'static str> {
    let (name, file) = text.split_once('=').ok_or("write NAME=FILE, as in host=host.wat")?;
    Ok((name.to_owned(), file.into()))
}

fn parse_variable(text: &str) -> Result<(String, String), String> {
    match text.split_once('=') {
        Some(("", _)) => Err("the name is missing".into()),
        Some((name, value)) => Ok((name.to_owned(), value.to_owned())),
        None => Ok((
            text.to_owned(),
            std::env::var(text).map_err(|_| format!("{text} is not set; write {text}=VALUE"))?,
        )),
    }
}
