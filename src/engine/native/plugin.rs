//! Passes bytes to a library's function the way its module gets them.

use super::ffi::{Function, Image};
use crate::inspect::Export;
use crate::inspect::exchange::{Arg, Exchange, Helper, Output};
use crate::value::{Number, Type, Value};
use crate::worker::output::Outputs;
use crate::worker::plugin::{
    Callee, Exchanger, Guest, Operation, Ownership, Repeater, read_payloads,
};
use crate::worker::protocol::{Answer, Fault, Job, Reply, Timing};
use crate::worker::{Pace, Program};
use anyhow::Context;
use std::path::{Path, PathBuf};

pub struct PluginTwin {
    path: PathBuf,
    folder: PathBuf,
    export: Export,
    was_packed: bool,
    repeater: Repeater,
    operation: TwinOperation,
}

struct TwinOperation {
    exchanger: Exchanger,
    library: Library,
}

#[derive(Default)]
struct Library {
    /// By `Callee`.
    functions: [Option<Function>; 4],
    /// It takes a system call, so a batch leaves it out.
    checks_addresses: bool,
}

impl PluginTwin {
    pub fn new(
        job: &Job,
        export: &Export,
        exchange: &Exchange,
        path: PathBuf,
        outputs: &Outputs,
    ) -> Result<Self, Fault> {
        let exchanger = Exchanger::new(with_native_pointers(exchange), read_payloads(job)?);
        Ok(Self {
            path,
            folder: job.folder.path(),
            export: export.clone(),
            was_packed: matches!(exchange.output, Output::Packed { .. }),
            repeater: Repeater::new(job, outputs),
            operation: TwinOperation { exchanger, library: Library::default() },
        })
    }
}

/// A pointer and a length come back as a struct, which two registers hold.
fn with_native_pointers(exchange: &Exchange) -> Exchange {
    let mut native = exchange.clone();
    native.args.retain(|arg| !matches!(arg, Arg::PairSlot));
    match exchange.output {
        Output::Packed { .. } | Output::TwoResults | Output::PairInSlot => {
            (native.output, native.results) = (Output::TwoResults, vec![Type::I64; 2])
        }
        Output::PairAtResult | Output::CString => native.results = vec![Type::I64],
        Output::None | Output::Buffer | Output::FirstPayload => {}
    }
    native
}

impl Program for PluginTwin {
    fn load(&mut self, _recompile: bool) -> Reply {
        let (library, exchange) =
            (super::library::open(&self.path)?, self.operation.exchanger.exchange());
        let word = Number::new(Type::I64, 0);
        let args = exchange.args.iter().flat_map(|arg| match *arg {
            Arg::Number(number) => vec![number],
            Arg::Payload { has_length: true } | Arg::Buffer { has_length: true, .. } => {
                vec![word; 2]
            }
            _ => vec![word],
        });
        let helper = |own: &Option<Helper>| {
            own.as_ref()
                .map(|own| {
                    super::library::function(
                        library,
                        &own.name,
                        &vec![word; own.params],
                        &[Type::I64],
                    )
                })
                .transpose()
        };
        let export = super::library::function(
            library,
            &self.export.name,
            &args.collect::<Vec<_>>(),
            &exchange.results,
        )?;
        self.operation.library.functions = [
            Some(export),
            helper(&exchange.allocate)?,
            helper(&exchange.free)?,
            helper(&exchange.post_return)?,
        ];
        if let Some(hook) = &self.export.setup_once {
            super::library::function(library, &hook.name, &[], &[])?.call(&mut Image::default());
        }
        self.operation.library.checks_addresses = true;
        self.operation.exchanger.ownership =
            Ownership::remembered(&self.folder, |file| self.operation.find_ownership(file));
        Ok(Answer::default())
    }

    fn call(&mut self, _ops: u64) -> Reply {
        self.operation.library.checks_addresses = true;
        self.repeater.call(&mut self.operation).map_err(|fault| match fault {
            Fault::Malformed { .. } if self.was_packed => Fault::Unsupported(
                "a native pointer does not fit a packed i64; have the twin return a struct of the pointer and the length".into(),
            ),
            other => other,
        })
    }

    fn repeat(&mut self, calls: u64, pace: Pace) -> Option<Result<Timing, Fault>> {
        self.operation.library.checks_addresses = false;
        Some(self.repeater.repeat(&mut self.operation, calls, pace))
    }
}

impl TwinOperation {
    /// In a copy of this process, since a library cannot forget what was done to it.
    fn find_ownership(&mut self, file: &Path) {
        // SAFETY: the child runs only the twin and our own code, takes no lock that another thread
        // of ours could hold, and ends without returning.
        unsafe {
            let child = libc::fork();
            if child == 0 {
                if let Ok(ownership) = self.exchanger.find_ownership(&mut self.library) {
                    ownership.save(file);
                }
                libc::_exit(0);
            } else if child > 0 {
                libc::waitpid(child, std::ptr::null_mut(), 0);
            }
        }
    }
}

impl Operation for TwinOperation {
    type Results = Vec<u64>;

    fn perform(&mut self, results: &mut Vec<u64>, bytes: &mut Vec<u8>) -> Result<(), Fault> {
        self.exchanger.perform(&mut self.library, results, bytes)
    }

    fn values(&self, results: &Vec<u64>) -> Vec<Value> {
        self.exchanger.values(results)
    }
}

impl Library {
    fn is_mapped(&self, at: u64, length: u64) -> bool {
        let start = at - at % rustix::param::page_size() as u64;
        let Some(end) = at.checked_add(length) else { return false };
        // SAFETY: this form of `msync` changes nothing. It fails if a page is not mapped.
        at != 0
            && (!self.checks_addresses
                || unsafe { libc::msync(start as _, (end - start) as usize, libc::MS_ASYNC) } == 0)
    }
}

impl Guest for Library {
    const POINTER_BYTES: u64 = 8;

    fn call(&mut self, callee: Callee, args: &[u64], results: &mut Vec<u64>) -> Result<(), Fault> {
        let function = self.functions[callee as usize].as_mut().context("nothing is loaded")?;
        let mut image = Image::default();
        function.set_args(args);
        function.call(&mut image);
        results.clear();
        results.extend(function.results(&image).map(|number| number.bits));
        Ok(())
    }

    fn memory(&mut self, at: u64, length: u64) -> Option<&mut [u8]> {
        match length {
            0 => Some(&mut []),
            // SAFETY: the twin vouches for what it returns and allocates. If it is mistaken, the
            // damage stays in this process, whose results are checked.
            _ => self
                .is_mapped(at, length)
                .then(|| unsafe { std::slice::from_raw_parts_mut(at as *mut u8, length as usize) }),
        }
    }

    fn c_string_length(&mut self, at: u64) -> Option<u64> {
        // SAFETY: as in `memory`.
        self.is_mapped(at, 1).then(|| unsafe { libc::strlen(at as _) } as u64)
    }
}
