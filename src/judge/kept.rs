//! Keeps an output that is known only by its hash, for the user to look at.

use crate::{files, text};
use std::fs::{self, File};
use std::io::{self, Seek};
use std::path::{Path, PathBuf};

const FOLDER: &str = ".wasmbench/outputs";
const MOST_BYTES: u64 = 64 << 20;

/// `None` if it is too long, or there is no place for it. It is named after its hash.
pub fn keep(mut output: &File) -> Option<PathBuf> {
    output.metadata().ok().filter(|own| own.len() <= MOST_BYTES)?;
    let mut keep = || -> io::Result<PathBuf> {
        output.rewind()?;
        let path = Path::new(FOLDER).join(&text::sha256(output)?[..12]);
        fs::create_dir_all(FOLDER)?;
        fs::write(path.with_file_name(".gitignore"), "*\n")?;
        output.rewind()?;
        files::replace(&path, output)?;
        Ok(path)
    };
    keep().ok()
}
