//! What a worker's latest call printed.

use crate::prepare::Prepared;
use std::fs::File;
use std::io::{self, Seek};

/// The files behind a worker's standard output and standard error.
pub struct Captured(pub [File; 2]);

impl Captured {
    /// The stream that holds a command's result.
    pub fn result(&self, prepared: &Prepared) -> io::Result<&File> {
        if prepared.case.settings.ignores_stdout() { self.stderr() } else { self.stdout() }
    }

    pub fn stdout(&self) -> io::Result<&File> {
        rewound(&self.0[0])
    }

    pub fn stderr(&self) -> io::Result<&File> {
        rewound(&self.0[1])
    }
}

fn rewound(mut file: &File) -> io::Result<&File> {
    file.rewind()?;
    Ok(file)
}
