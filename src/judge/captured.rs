//! What a worker's latest call printed or returned.

use crate::prepare::Prepared;
use std::fs::File;
use std::io::{self, Seek};

/// The files behind a worker's standard output and standard error, and that of its returned bytes.
pub struct Captured(pub [File; 3]);

impl Captured {
    /// The file that holds a result which is not a number.
    pub fn result(&self, prepared: &Prepared) -> io::Result<&File> {
        match prepared.case.settings.ignores_stdout() {
            _ if prepared.job.drive.returns_bytes() => self.returned(),
            true => self.stderr(),
            false => self.stdout(),
        }
    }

    pub fn returned(&self) -> io::Result<&File> {
        rewound(&self.0[2])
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
