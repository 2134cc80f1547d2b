//! `--output`: a report in a file, which is never left half written.

use super::{EXTENSIONS, Format, Style};
use crate::files::{self, has_extension, replacement_for};
use crate::record::Record;
use anyhow::{Context, Result, ensure};
use clap::ValueEnum;
use std::fs::{self};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::str::FromStr;

#[derive(Debug, Clone)]
pub struct Output {
    format: Format,
    path: PathBuf,
}

impl FromStr for Output {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let named = text
            .split_once('=')
            .and_then(|(name, path)| Some((Format::from_str(name, true).ok()?, path)));
        let by_extension =
            EXTENSIONS.iter().find(|(extension, _)| has_extension(text.as_ref(), &[extension]));
        let (format, path) =
            named.or(by_extension.map(|(_, format)| (*format, text))).ok_or_else(|| {
                let extensions = EXTENSIONS.map(|(extension, _)| extension).join(", .");
                format!("its extension names no format; use .{extensions}, or write json={text}")
            })?;
        Ok(Self { format, path: path.into() })
    }
}

impl Output {
    /// False for a pipe or a device, which can only be written to, once.
    pub fn is_replaceable(&self) -> bool {
        self.path.metadata().map_or(true, |metadata| metadata.is_file())
            && !self.path.starts_with("/dev/fd")
            && self.path.parent() != Some(Path::new("/dev"))
    }

    pub fn check(&self) -> Result<()> {
        let check = || {
            ensure!(
                self.path.file_name().is_some() && !self.path.is_dir(),
                "it is a folder; name a file"
            );
            if self.is_replaceable() {
                replacement_for(&self.target()).map_err(|error| io::Error::from(error.kind()))?;
            }
            Ok(())
        };
        check().with_context(|| format!("cannot write {}", self.path.display()))
    }

    pub fn write(&self, record: &Record, verbose: bool) -> Result<()> {
        let write = || -> Result<()> {
            let report = self.format.render(record, Style { verbose, colour: false })?;
            if !self.is_replaceable() {
                return Ok(fs::File::options()
                    .append(true)
                    .open(&self.path)?
                    .write_all(report.as_bytes())?);
            }
            Ok(files::replace(&self.target(), report.as_bytes())?)
        };
        write().with_context(|| format!("cannot write {}", self.path.display()))
    }

    /// Whether one would replace the other's report with its own.
    pub fn clashes_with(&self, other: &Self) -> bool {
        let place = |output: &Self| {
            let target = Path::new(".").join(output.target());
            Some(target.parent()?.canonicalize().ok()?.join(target.file_name()?))
        };
        self.format != other.format && self.is_replaceable() && place(self) == place(other)
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// A link stays a link, and what it points at is replaced.
    fn target(&self) -> PathBuf {
        self.path.canonicalize().unwrap_or_else(|_| self.path.clone())
    }
}
