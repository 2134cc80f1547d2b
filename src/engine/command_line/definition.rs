//! Reads the definition of a runtime's command. It never passes through a shell.

use super::words::MODULE;
use crate::os;
use crate::suite::EngineDefinition;
use crate::worker::protocol::{CommandLine, WirePath};
use anyhow::{Context, Result, ensure};
use regex::regex;
use std::path::{Path, PathBuf};
use std::process::Command;

const LISTS: [&str; 3] = ["{dirs}", "{env}", "{args}"];

pub struct Definition {
    pub program: String,
    words: Vec<String>,
    dir: Vec<String>,
    env: Vec<String>,
    version: Vec<String>,
}

impl Definition {
    pub fn read(own: &EngineDefinition) -> Result<Self> {
        let folder = std::path::absolute(Path::new(".").join(&own.folder))?;
        let words = |text: &str, places: &[&str]| {
            let words = split(text, places)?;
            anyhow::Ok(words.into_iter().map(|word| anchored(word, &folder)).collect::<Vec<_>>())
        };
        let mut command = words(&own.text, &[&[MODULE], &LISTS[..]].concat())?;
        for list in LISTS {
            let stands_alone = command.iter().all(|word| word == list || !word.contains(list));
            ensure!(stands_alone, "{list} becomes any number of words, so it must stand alone");
        }
        ensure!(
            command.first().is_some_and(|first| !first.starts_with('{')),
            "it must start with the runtime's program"
        );
        // In `python3 ./run.py …`, the script knows the runtime's version, and Python does not.
        let script = command[1..].iter().take_while(|word| Path::new(word).is_file()).cloned();
        let version = match &own.version {
            Some(text) => words(text, &[])?,
            None => script.chain(["--version".into()]).collect(),
        };
        // The defaults are those of wasmtime's own command line.
        Ok(Self {
            program: command.remove(0),
            words: command,
            dir: split(
                own.dir.as_deref().unwrap_or("--dir {host}::{guest}"),
                &["{host}", "{guest}"],
            )?,
            env: split(
                own.env.as_deref().unwrap_or("--env {name}={value}"),
                &["{name}", "{value}"],
            )?,
            version,
        })
    }

    pub fn find_program(&self) -> Option<PathBuf> {
        match self.program.contains('/') {
            true => os::program_in([PathBuf::new()], &self.program),
            false => os::on_path(&self.program),
        }
    }

    pub fn version_command(&self) -> Option<Command> {
        let mut command = Command::new(self.find_program()?);
        command.args(&self.version);
        Some(command)
    }

    pub fn command_line(&self, program: &Path) -> CommandLine {
        let as_text = |(name, value): (std::ffi::OsString, std::ffi::OsString)| {
            name.into_string().ok().zip(value.into_string().ok())
        };
        CommandLine {
            program: WirePath::new(program),
            words: self.words.clone(),
            dir: self.dir.clone(),
            env: self.env.clone(),
            variables: std::env::vars_os().filter_map(as_text).collect(),
        }
    }
}

fn split(text: &str, places: &[&str]) -> Result<Vec<String>> {
    let place_pattern = regex!(r"\{[a-z]+\}");
    for found in place_pattern.find_iter(text).map(|own| own.as_str()) {
        ensure!(
            places.contains(&found),
            "`{text}` cannot hold {found}{}",
            crate::text::nearest(found, places.iter().copied())
        );
    }
    shlex::split(text).with_context(|| format!("a quote in `{text}` is not closed"))
}

/// The runtime runs in the case's folder, so a word such as `./run.py` has to become absolute.
fn anchored(word: String, folder: &Path) -> String {
    let path = folder.join(&word);
    let is_file = word.contains(['/', '.']) && path.is_file();
    path.into_os_string().into_string().ok().filter(|_| is_file).unwrap_or(word)
}
