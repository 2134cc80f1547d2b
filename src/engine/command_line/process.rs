//! One run of a runtime on a module that times itself.

use super::last_words::LastWords;
use crate::inspect::self_timing::{Kind, Mark, Signal};
use crate::worker::output::Outputs;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::process::{Child, ChildStderr, ChildStdin, Command, Stdio};

/// Of what was printed, so much is kept at hand for a message.
const RECENT_BYTES: usize = 4096;

pub struct Process {
    child: Child,
    orders: ChildStdin,
    signals: BufReader<ChildStderr>,
    mark: Mark,
    outputs: Outputs,
    /// The guest's own standard input.
    input: File,
    recent: Vec<u8>,
}

impl Process {
    /// Its standard output is the worker's.
    pub fn start(
        mut command: Command,
        mark: Mark,
        input: File,
        outputs: &Outputs,
    ) -> io::Result<Self> {
        let mut child = command.stdin(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
        let (orders, signals) =
            child.stdin.take().zip(child.stderr.take()).expect("both are piped");
        let (signals, outputs) = (BufReader::new(signals), outputs.clone());
        Ok(Self { child, orders, signals, mark, outputs, input, recent: Vec::new() })
    }

    pub fn send(&mut self, order: [u8; 8]) {
        self.recent.clear();
        // A runtime that is gone shows as the end of its signals.
        let _ = self.orders.write_all(&order);
    }

    /// All else that arrives goes on to the worker's standard error.
    pub fn next_signal(&mut self) -> io::Result<Result<Signal, LastWords>> {
        let mut line = Vec::new();
        while self.signals.read_until(b'\n', &mut line)? > 0 {
            let (printed, signal) = self.mark.split(&line);
            self.outputs.0[1].append(printed)?;
            self.recent.extend(printed);
            self.recent.drain(..self.recent.len().saturating_sub(RECENT_BYTES));
            match signal {
                Some(Signal { kind: Kind::WantsInput, values: [bytes, _] }) => {
                    self.send_input(bytes)?
                }
                Some(signal) => return Ok(Ok(signal)),
                None => {}
            }
            line.clear();
        }
        let status = self.child.wait()?;
        Ok(Err(LastWords { status, printed: self.last_printed(RECENT_BYTES) }))
    }

    fn send_input(&mut self, bytes: u64) -> io::Result<()> {
        let mut message = vec![0; 8];
        (&self.input).take(bytes).read_to_end(&mut message)?;
        if message.len() as u64 != 8 + bytes {
            return Err(io::Error::other("its input became shorter during the run"));
        }
        // As in `send`.
        let _ = self.orders.write_all(&message);
        Ok(())
    }

    pub fn last_printed(&self, bytes: usize) -> String {
        String::from_utf8_lossy(&self.recent[self.recent.len().saturating_sub(bytes)..])
            .into_owned()
    }
}

impl Drop for Process {
    /// A runtime behind a script outlives that, but ends when its orders do.
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
