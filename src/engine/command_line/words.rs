//! The words that start a runtime, with places for what the guest gets.

use crate::worker::protocol::{CommandLine, Fault, Guest, Preopen};
use std::ffi::OsString;
use std::path::Path;
use std::process::Command;

pub const MODULE: &str = "{module}";
/// Where runtimes keep compiled code and other files. A worker can write only to its own folder.
const FOLDER_VARIABLES: [&str; 4] = ["TMPDIR", "XDG_CACHE_HOME", "WASMER_DIR", "WASMER_CACHE_DIR"];

impl CommandLine {
    fn has(&self, place: &str) -> bool {
        self.words.iter().any(|word| word == place)
    }

    /// A guest that silently lacked an input would seem wrong, or do less work.
    pub(super) fn require_room_for(&self, guest: &Guest, opens_files: bool) -> Result<(), Fault> {
        let needs = [
            ("{args}", guest.args.len() > 1),
            ("{env}", !guest.env.is_empty()),
            ("{dirs}", opens_files && guest.dirs.iter().any(|dir| dir.writable)),
        ];
        if let Some((place, _)) =
            needs.iter().find(|(place, is_needed)| *is_needed && !self.has(place))
        {
            return Err(Fault::Unsupported(format!(
                "its definition has no {place}, which this case needs"
            )));
        }
        match guest.dirs.iter().find(|dir| opens_files && dir.writable && !self.can_grant(dir)) {
            Some(dir) => Err(Fault::Unsupported(format!(
                "it cannot give a folder the name {}; use a relative one",
                dir.guest
            ))),
            None => Ok(()),
        }
    }

    /// A runtime that takes only one path finds a relative one in the worker's folder.
    fn can_grant(&self, dir: &Preopen) -> bool {
        self.dir.iter().any(|word| word.contains("{host}")) || Path::new(&dir.guest).is_relative()
    }

    pub(super) fn command(
        &self,
        module: &Path,
        guest: Option<&Guest>,
        opens_files: bool,
        folder: &Path,
    ) -> Command {
        let mut command = Command::new(self.program.path());
        command.envs(self.variables.iter().cloned());
        command.envs(FOLDER_VARIABLES.map(|name| (name, folder)));
        for word in &self.words {
            match (word.as_str(), guest) {
                ("{args}" | "{env}" | "{dirs}", None) => {}
                ("{args}", Some(guest)) => _ = command.args(&guest.args[1..]),
                ("{env}", Some(guest)) => {
                    for (name, value) in &guest.env {
                        let values = [("{name}", name.into()), ("{value}", value.into())];
                        command.args(self.env.iter().map(|word| filled(word, &values)));
                    }
                }
                ("{dirs}", Some(guest)) => {
                    for dir in guest.dirs.iter().filter(|dir| opens_files && self.can_grant(dir)) {
                        let values =
                            [("{host}", dir.host.path().into()), ("{guest}", (&dir.guest).into())];
                        command.args(self.dir.iter().map(|word| filled(word, &values)));
                    }
                }
                _ => _ = command.arg(filled(word, &[(MODULE, module.into())])),
            }
        }
        command
    }
}

/// In one pass, so that a value that looks like a place stays as it is.
fn filled(mut word: &str, values: &[(&str, OsString)]) -> OsString {
    let mut filled = OsString::new();
    while let Some((at, (place, value))) =
        values.iter().filter_map(|own| Some((word.find(own.0)?, own))).min()
    {
        filled.push(&word[..at]);
        filled.push(value);
        word = &word[at + place.len()..];
    }
    filled.push(word);
    filled
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_is_never_filled_in_again() {
        let values = [("{name}", "{value}".into()), ("{value}", "a {name}".into())];
        assert_eq!(filled("-e{name}={value};", &values), "-e{value}=a {name};");
    }
}
