//! A program with GraalWasm's harness in it, which times its own calls and prints a line for each.

use crate::os::{Footprint, Usage};
use crate::value::{Number, Type, Value};
use crate::worker::Program;
use crate::worker::observe;
use crate::worker::output::{Capture, Outputs};
use crate::worker::protocol::{Batch, Called, Ending, Fault, Held, Job, Span, Timing, WirePath};
use regex::regex;
use std::io::{BufRead, BufReader};
use std::process::Command;

/// The harness reads `gettimeofday`.
const CLOCK_STEP_NS: u64 = 1_000;

pub struct Harness {
    job: Job,
    command: Vec<WirePath>,
    outputs: Outputs,
}

#[derive(Debug, PartialEq)]
struct Line {
    is_warmup: bool,
    result: Option<String>,
    ns: Option<u64>,
}

struct Run {
    lines: Vec<Line>,
    usage: Usage,
    whole_ns: u64,
    footprint: Option<Footprint>,
}

impl Harness {
    pub fn new(job: &Job, command: &[WirePath], outputs: &Outputs) -> Self {
        Self { job: job.clone(), command: command.to_vec(), outputs: outputs.clone() }
    }

    fn run(&self, iterations: u64) -> Result<Run, Fault> {
        self.outputs.clear()?;
        let mut command = Command::new(self.command[0].path());
        command.args(self.command[1..].iter().map(WirePath::path)).arg(iterations.to_string());
        let observed = observe(&mut command, &self.job, None)?;
        if !observed.status.success() {
            return Err(Fault::Deviated { ending: observed.status.into(), call: 1 });
        }
        let lines = read_lines(&self.outputs.0[0])?;
        if !lines.iter().any(Line::is_timed) {
            return Err(Fault::Error(
                "it printed no line such as `Iteration 0, result = 5, sec = 0.012, ops / sec = \
                 83.333`. Build it with that harness, or as a shared library. For a module's \
                 JavaScript glue, `wasmbench init . --lang js` writes a case"
                    .into(),
            ));
        }
        let whole_ns = observed.whole_ns;
        let usage = observed.program.unwrap_or(Usage {
            wall_ns: whole_ns,
            cpu_ns: whole_ns,
            ..Usage::default()
        });
        // A script's footprint would be mostly that of its interpreter.
        Ok(Run {
            lines,
            usage,
            whole_ns,
            footprint: observed.footprint.filter(|_| self.command.len() == 1),
        })
    }

    fn ending(&self, line: &Line) -> Result<Ending, Fault> {
        let ty = self.job.drive.export().and_then(|export| export.results.first().copied());
        let number =
            |text: &String| Number::parse(ty.unwrap_or(Type::I32), text).map(Value::Number);
        let value = line.result.as_ref().map(number).transpose();
        Ok(Ending::Returned(
            value
                .map_err(|cause| Fault::Error(format!("in its output, {cause}")))?
                .into_iter()
                .collect(),
        ))
    }

    fn batch(&self, &Batch { calls, keeps_each, .. }: &Batch) -> Result<Timing, Fault> {
        let mut total = Timing::default();
        // Older harnesses ignore the count, so one process may not be enough.
        while total.ops < calls {
            let wanted = calls - total.ops;
            // Every process starts cold.
            let run = self.run(wanted + wanted.div_ceil(4))?;
            for (line, call) in run.lines.iter().zip(1..) {
                let ending = self.ending(line)?;
                if !ending.obeys(self.job.rules.as_deref(), None) {
                    return Err(Fault::Deviated { ending, call });
                }
            }
            total.add(run.timing_of_last(wanted));
        }
        total.singles.retain(|_| keeps_each);
        Ok(total)
    }
}

impl Program for Harness {
    fn call(&mut self, _n: u64) -> Result<Called, Fault> {
        let run = self.run(1)?;
        let with_result = run.lines.iter().find(|line| line.result.is_some());
        let ending = self.ending(with_result.unwrap_or(&run.lines[0]))?;
        let held = Held { footprint: run.footprint, ..Held::default() };
        Ok(Called { held, ..Called::new(ending, run.timing_of_last(1)) })
    }

    fn repeat(&mut self, batch: &Batch) -> Option<Result<Timing, Fault>> {
        Some(self.batch(batch))
    }
}

impl Run {
    fn timing_of_last(&self, calls: u64) -> Timing {
        // The lines give wall time alone, so each is taken to have shared the process's fate.
        let on_core = (self.usage.cpu_ns as f64 / self.usage.wall_ns.max(1) as f64).min(1.0);
        let timed =
            self.lines.iter().rev().filter(|line| line.is_timed()).filter_map(|line| line.ns);
        let singles: Vec<Span> = timed
            .take(calls as usize)
            .map(|ns| Span::new(ns, (ns as f64 * on_core) as u64))
            .collect();
        let mut all = Span::default();
        singles.iter().for_each(|span| all.add(*span));
        let ops = singles.len() as u64;
        Timing {
            floor_ns: ops * CLOCK_STEP_NS,
            total_ns: self.whole_ns,
            ..Timing::of(ops, all, &singles, self.usage)
        }
    }
}

fn read_lines(stdout: &Capture) -> std::io::Result<Vec<Line>> {
    stdout.read(|all| {
        let lines = BufReader::new(all).split(b'\n');
        lines
            .filter_map(|line| {
                line.map(|line| Line::parse(&String::from_utf8_lossy(&line))).transpose()
            })
            .collect()
    })
}

impl Line {
    fn is_timed(&self) -> bool {
        !self.is_warmup && self.ns.is_some()
    }

    fn parse(line: &str) -> Option<Self> {
        let field_pattern = regex!(r"(?-u)(result|ops ?/ ?sec|sec) ?= ?([-+.\w]+)");
        let line = line.trim_start();
        let starts = ["Iteration ", "warmup", "final run", "ops/sec", "ops / sec"];
        starts.iter().find(|start| line.starts_with(**start))?;
        let field = |name: &str| {
            let mut fields = field_pattern.captures_iter(line).map(|field| field.extract().1);
            fields.find(|[key, _]| key.starts_with(name)).map(|[_, value]| value)
        };
        let number = |name| field(name)?.parse::<f64>().ok().filter(|number| *number >= 0.0);
        // Both have three decimals, so the rate is the finer up to one second.
        let seconds = match (number("sec"), number("ops")) {
            (Some(seconds), rate) if rate.is_none_or(|rate| rate < 1.0) => Some(seconds),
            (_, rate) => rate.map(f64::recip),
        };
        let ns =
            seconds.filter(|seconds| *seconds < 1e9).map(|seconds| (seconds * 1e9).round() as u64);
        let result = field("result").map(str::to_owned);
        (result.is_some() || ns.is_some()).then(|| Self {
            is_warmup: line.starts_with("warmup"),
            result,
            ns,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    #[test]
    fn old_and_new_lines_are_read() {
        let read = |line| Line::parse(line).map(|line| (line.is_timed(), line.result, line.ns));
        let five = || Some("-5".to_owned());
        assert_eq!(
            read("Iteration 0, result = -5, sec = 0.000, ops / sec = inf"),
            Some((true, five(), Some(0)))
        );
        assert_eq!(
            read("warmup: 0, result = -5, sec = 2.000"),
            Some((false, five(), Some(2_000_000_000)))
        );
        assert_eq!(read("ops/sec = 80.0\r"), Some((true, None, Some(12_500_000))));
        assert_eq!(read("Will run 10 iterations."), None);
    }

    proptest! {
        #![proptest_config(crate::seeded_cases())]

        #[test]
        fn the_finer_of_the_two_times_is_taken(digits in 1u64..1000, scale in 0u32..6) {
            let microseconds = digits * 10u64.pow(scale) + 1;
            let seconds = microseconds as f64 / 1e6;
            let line = format!("Iteration 3, result = 1, sec = {seconds:.3}, ops / sec = {:.3}", 1.0 / seconds);
            let ns = Line::parse(&line).unwrap().ns.unwrap();
            prop_assert!((ns as f64 / 1e9 / seconds - 1.0).abs() < 0.000_51);
        }
    }
}
