//! Captured output. Native code writes straight to the worker's two files; a wasm guest writes to
//! a small buffer that spills into them, so memory stays bounded however much is printed.

use crate::{os, text};
use std::fs::File;
use std::io::{self, Read, Seek, Write};
use std::os::fd::AsFd;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

const BUFFER_BYTES: usize = 64 * 1024;

#[derive(Clone)]
pub struct Capture(Arc<Mutex<Stream>>);

struct Stream {
    file: File,
    buffer: Vec<u8>,
}

impl Capture {
    fn of(stream: impl AsFd) -> io::Result<Self> {
        // Touched now, so that its pages belong to the memory baseline.
        let mut buffer = std::hint::black_box(vec![1; BUFFER_BYTES]);
        buffer.clear();
        let file = File::from(stream.as_fd().try_clone_to_owned()?);
        Ok(Self(Arc::new(Mutex::new(Stream { file, buffer }))))
    }

    fn stream(&self) -> MutexGuard<'_, Stream> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn append(&self, bytes: &[u8]) -> io::Result<()> {
        let mut stream = self.stream();
        if stream.buffer.len() + bytes.len() > BUFFER_BYTES {
            stream.spill()?;
        }
        if bytes.len() > BUFFER_BYTES {
            return stream.file.write_all(bytes);
        }
        stream.buffer.extend_from_slice(bytes);
        Ok(())
    }

    /// Hands everything captured so far to `read`.
    pub fn read<T>(&self, read: impl FnOnce(&mut dyn Read) -> io::Result<T>) -> io::Result<T> {
        let Stream { file, buffer } = &mut *self.stream();
        // The file is in append mode, so reading cannot misplace a later write.
        file.rewind()?;
        read(&mut file.chain(buffer.as_slice()))
    }
}

impl Stream {
    fn spill(&mut self) -> io::Result<()> {
        self.file.write_all(&self.buffer)?;
        self.buffer.clear();
        Ok(())
    }
}

/// Standard output and standard error.
#[derive(Clone)]
pub struct Outputs(pub [Capture; 2]);

impl Outputs {
    pub fn new() -> io::Result<Self> {
        Ok(Self([Capture::of(io::stdout())?, Capture::of(io::stderr())?]))
    }

    pub fn clear(&self) -> io::Result<()> {
        os::flush_c_streams();
        for mut stream in self.0.iter().map(Capture::stream) {
            stream.buffer.clear();
            if stream.file.metadata()?.len() > 0 {
                stream.file.set_len(0)?;
                // A twin may have turned append mode off.
                stream.file.rewind()?;
            }
        }
        Ok(())
    }

    /// Puts everything where the parent can read it.
    pub fn publish(&self) -> io::Result<()> {
        os::flush_c_streams();
        self.0.iter().try_for_each(|capture| capture.stream().spill())
    }

    pub fn hashes(&self, watched: [bool; 2]) -> io::Result<Vec<String>> {
        os::flush_c_streams();
        let captures = self.0.iter().zip(watched).filter(|(_, is_watched)| *is_watched);
        captures.map(|(capture, _)| capture.read(|all| text::sha256(all))).collect()
    }
}
