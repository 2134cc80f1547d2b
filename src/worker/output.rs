//! Captured output. A wasm guest and native code alike write straight to the worker's two files,
//! so both pay for a system call.

use crate::{os, text};
use std::fs::File;
use std::io::{self, Read, Seek, Write};
use std::os::fd::AsFd;
use std::path::Path;
use std::sync::Arc;

#[derive(Clone)]
pub struct Capture(Arc<File>);

impl Capture {
    fn of(stream: impl AsFd) -> io::Result<Self> {
        Ok(Self(Arc::new(stream.as_fd().try_clone_to_owned()?.into())))
    }

    pub fn append(&self, bytes: &[u8]) -> io::Result<()> {
        (&*self.0).write_all(bytes)
    }

    pub fn replace(&self, bytes: &[u8]) -> io::Result<()> {
        self.0.set_len(0)?;
        self.append(bytes)
    }

    /// Hands everything captured so far to `read`.
    pub fn read<T>(&self, read: impl FnOnce(&mut dyn Read) -> io::Result<T>) -> io::Result<T> {
        let mut file = &*self.0;
        // The file is in append mode, so reading cannot misplace a later write.
        file.rewind()?;
        read(&mut file)
    }
}

/// Standard output, standard error, and the bytes that a call returns.
#[derive(Clone)]
pub struct Outputs(pub [Capture; 3]);

impl Outputs {
    pub fn new(returned: &Path) -> io::Result<Self> {
        let returned = File::options().read(true).append(true).open(returned)?;
        Ok(Self([Capture::of(io::stdout())?, Capture::of(io::stderr())?, Capture(returned.into())]))
    }

    pub fn clear(&self) -> io::Result<()> {
        os::flush_c_streams();
        for mut file in self.0.iter().map(|capture| &*capture.0) {
            if file.metadata()?.len() > 0 {
                file.set_len(0)?;
                // A twin may have turned append mode off.
                file.rewind()?;
            }
        }
        Ok(())
    }

    pub fn hashes(&self, watched: [bool; 3]) -> io::Result<Vec<String>> {
        os::flush_c_streams();
        let captures = self.0.iter().zip(watched).filter(|(_, is_watched)| *is_watched);
        captures.map(|(capture, _)| capture.read(|all| text::sha256(all))).collect()
    }
}
