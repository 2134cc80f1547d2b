//! One run of a runtime on a module that times itself.

use super::last_words::LastWords;
use super::messages::{self, Kind, Order, Signal};
use crate::worker::host::Guest;
use crate::worker::output::Outputs;
use std::borrow::Cow;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::process::{Child, ChildStderr, ChildStdin, Command, Stdio};

/// Of what was printed, so much is kept at hand for a message.
const RECENT_BYTES: usize = 4096;

pub struct Process {
    child: Child,
    orders: ChildStdin,
    signals: BufReader<ChildStderr>,
    mark: [u8; 8],
    outputs: Outputs,
    /// The guest's own standard input.
    input: File,
    recent: Vec<u8>,
}

impl Process {
    /// Its standard output is the worker's.
    pub fn start(
        mut command: Command,
        mark: [u8; 8],
        input: File,
        outputs: &Outputs,
    ) -> io::Result<Self> {
        let mut child = command.stdin(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
        let (orders, signals) =
            child.stdin.take().zip(child.stderr.take()).expect("both are piped");
        let (signals, outputs) = (BufReader::new(signals), outputs.clone());
        Ok(Self { child, orders, signals, mark, outputs, input, recent: Vec::new() })
    }

    pub fn send(&mut self, order: Order, first: u64, second: u64) {
        self.recent.clear();
        // A runtime that is gone shows as the end of its signals.
        let _ = self.orders.write_all(&order.bytes(first, second));
    }

    /// All else that arrives goes on to the worker's standard error.
    pub fn next_signal(&mut self) -> io::Result<Result<Signal, LastWords>> {
        let mut line = Vec::new();
        while self.signals.read_until(b'\n', &mut line)? > 0 {
            let (printed, signal) = messages::split(self.mark, &line);
            self.outputs.0[1].append(printed)?;
            self.recent.extend(printed);
            self.recent.drain(..self.recent.len().saturating_sub(RECENT_BYTES));
            if let Some(signal) = signal {
                return Ok(Ok(signal));
            }
            line.clear();
        }
        let status = self.child.wait()?;
        Ok(Err(LastWords { status, printed: String::from_utf8_lossy(&self.recent).into_owned() }))
    }

    pub fn send_input(&mut self, bytes: u64) -> io::Result<()> {
        let mut message = Order::Answer.bytes(0, 0).to_vec();
        if (&self.input).take(bytes).read_to_end(&mut message)? as u64 != bytes {
            return Err(io::Error::other("its input became shorter during the run"));
        }
        // As in `send`.
        let _ = self.orders.write_all(&message);
        Ok(())
    }
}

impl Guest for Process {
    fn bytes(&mut self, at: u64, length: u64) -> Option<Cow<'_, [u8]>> {
        self.send(Order::Read, at, length);
        let mut all = Vec::new();
        while self.signals.read_until(b'\n', &mut all).ok()? > 0 {
            if let (sent, Some(signal)) = messages::split(self.mark, &all) {
                return (signal.kind == Kind::Sent as u8 && sent.len() as u64 == length)
                    .then(|| sent.to_vec().into());
            }
        }
        None
    }
}

impl Drop for Process {
    /// A runtime behind a script outlives that, but ends when its orders do.
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
