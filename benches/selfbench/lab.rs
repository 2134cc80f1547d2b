//! Builds kernels and runs wasmbench on them.

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Instant;

pub const PROGRAM: &str = env!("CARGO_BIN_EXE_wasmbench");
pub const KINDS: [&str; 3] = ["arithmetic", "branchy", "memory"];
/// One more unit is 0.5% more work.
const BASE_UNITS: u32 = 200;
const SOURCE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/benches/selfbench/kernel.c");

pub struct Lab {
    folder: tempfile::TempDir,
    /// Of the usual number of trials.
    share: f64,
}

#[derive(Debug, Clone, Copy)]
pub struct Kernel {
    pub kind: &'static str,
    pub units: u32,
    /// More units on every hundredth call.
    pub pause_units: u32,
    /// The cache lines that the memory-bound kind goes through.
    pub lines: u32,
    pub link_order: [usize; 4],
    pub unused_stores: u32,
}

impl Kernel {
    /// The kinds take turns.
    pub fn of_trial(trial: usize) -> Self {
        Self {
            kind: KINDS[trial % KINDS.len()],
            units: BASE_UNITS,
            pause_units: 0,
            lines: 65_536,
            link_order: [0, 1, 2, 3],
            unused_stores: 0,
        }
    }

    pub fn with_more_work(self, percent: f64) -> Self {
        Self { units: (f64::from(self.units) * (1.0 + percent / 100.0)).round() as u32, ..self }
    }
}

pub struct Run {
    pub code: i32,
    pub record: Value,
    pub seconds: f64,
}

impl Run {
    pub fn comparison(&self, field: &str) -> f64 {
        self.record["cases"][0]["comparisons"][0][field].as_f64().unwrap_or(f64::NAN)
    }

    /// How many comparisons have this verdict.
    pub fn count(&self, verdict: &str) -> usize {
        let cases = self.record["cases"].as_array().into_iter().flatten();
        let comparisons =
            cases.flat_map(|case| case["comparisons"].as_array().into_iter().flatten());
        comparisons.filter(|comparison| comparison["verdict"] == verdict).count()
    }

    pub fn variants(&self) -> impl Iterator<Item = &Value> {
        let cases = self.record["cases"].as_array().into_iter().flatten();
        cases.flat_map(|case| case["variants"].as_array().into_iter().flatten())
    }
}

impl Lab {
    pub fn new(share: f64) -> Result<Self> {
        Ok(Self { folder: tempfile::tempdir()?, share })
    }

    pub fn trials(&self, full: usize) -> usize {
        ((full as f64 * self.share).ceil() as usize).max(KINDS.len())
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> Result<PathBuf> {
        let path = self.path(name);
        fs::create_dir_all(path.parent().context("no folder")?)?;
        fs::write(&path, content)?;
        Ok(path)
    }

    /// Returns the module's name within the lab. It exports `benchmarkRun`, or is a WASI command.
    pub fn module(&self, kernel: Kernel, is_command: bool) -> Result<String> {
        let Kernel { kind, units, pause_units, lines, link_order, unused_stores } = kernel;
        let model = if is_command { "command" } else { "reactor" };
        let stem = format!(
            "{kind}-{units}-{pause_units}-{lines}-{}-{unused_stores}-{model}",
            link_order.map(|part| part.to_string()).concat()
        );
        let name = format!("{stem}.wasm");
        if self.path(&name).exists() {
            return Ok(name);
        }
        let defines = [
            String::new(),
            format!("{kind} LINES={lines}"),
            format!("UNITS={units} PAUSE_UNITS={pause_units}"),
            format!("UNUSED={unused_stores}"),
        ];
        let mut link = Command::new("clang");
        link.args([
            "--target=wasm32-wasi",
            "-Wl,--strip-debug",
            &format!("-mexec-model={model}"),
            "-o",
        ])
        .arg(self.path(&name));
        for part in link_order {
            let object = self.path(&format!("{part}-{}.o", defines[part]));
            if !object.exists() {
                let defines = defines[part].split_whitespace().map(|define| format!("-D{define}"));
                let flags =
                    ["--target=wasm32-wasi", "-O2", "-c", SOURCE, &format!("-DPART={part}"), "-o"];
                succeed(Command::new("clang").args(flags).arg(&object).args(defines))?;
            }
            link.arg(object);
        }
        succeed(&mut link)?;
        self.write(&format!("{stem}.result"), "int 1")?;
        Ok(name)
    }

    pub fn copy(&self, module: &str, stem: &str) -> Result<String> {
        self.write(&format!("{stem}.result"), "int 1")?;
        self.write(&format!("{stem}.wasm"), fs::read(self.path(module))?)?;
        Ok(format!("{stem}.wasm"))
    }

    pub fn compare(&self, base: Kernel, head: Kernel, flags: &str) -> Result<Run> {
        let head = self.copy(&self.module(head, false)?, "head")?;
        self.wasmbench(&format!(
            "compare {} {head} --always-measure {flags}",
            self.module(base, false)?
        ))
    }

    pub fn repeat(&self, trials: usize, arguments: &str) -> Result<Vec<Run>> {
        let trials = (trials as f64 * self.share).ceil() as usize;
        (0..trials).map(|_| self.wasmbench(arguments)).collect()
    }

    /// Fails unless every case ran.
    pub fn wasmbench(&self, arguments: &str) -> Result<Run> {
        let mut words = shlex::split(arguments).context("bad quoting")?;
        words.insert(1, "--format=json".into());
        let started = Instant::now();
        let output = Command::new(PROGRAM).args(words).current_dir(self.folder.path()).output()?;
        let seconds = started.elapsed().as_secs_f64();
        let code = output.status.code().unwrap_or(-1);
        ensure!(
            code == 0 || code == 3,
            "wasmbench {arguments}: {}",
            String::from_utf8_lossy(&output.stderr)
        );
        Ok(Run { code, record: serde_json::from_slice(&output.stdout)?, seconds })
    }
}

pub fn succeed(command: &mut Command) -> Result<()> {
    let program = Path::new(command.get_program()).display().to_string();
    let output = command
        .output()
        .with_context(|| format!("cannot run {program}; .ci/install names the packages"))?;
    ensure!(output.status.success(), "{program}: {}", String::from_utf8_lossy(&output.stderr));
    Ok(())
}

/// So many of a record's case, named `c0`, `c1` and so on.
pub fn copies(case: &Value, count: usize) -> Value {
    let named = |index| {
        let mut case = case.clone();
        case["name"] = format!("c{index}").into();
        case
    };
    (0..count).map(named).collect()
}

pub fn median(values: impl IntoIterator<Item = f64>) -> f64 {
    let mut values: Vec<f64> = values.into_iter().collect();
    values.sort_by(f64::total_cmp);
    values.get(values.len() / 2).copied().unwrap_or(f64::NAN)
}

/// Prints how many trials hit, in all and per kind. Trial i must be of `Kernel::of_trial(i)`.
pub fn report_hits(label: &str, runs: &[Run], hit: impl Fn(&Run) -> bool) {
    let of_kind = |index: usize| {
        let own = || runs.iter().skip(index).step_by(KINDS.len());
        let width =
            median(own().map(|run| {
                ((run.comparison("high") / run.comparison("low")).sqrt() - 1.0) * 100.0
            }));
        format!(
            "{} {}/{} ±{width:.2}%",
            KINDS[index],
            own().filter(|run| hit(run)).count(),
            own().count()
        )
    };
    let kinds: Vec<String> = (0..KINDS.len()).map(of_kind).collect();
    let (hits, seconds) =
        (runs.iter().filter(|run| hit(run)).count(), median(runs.iter().map(|run| run.seconds)));
    println!("{label}: {hits} of {} ({}; {seconds:.2} s a run)", runs.len(), kinds.join(", "));
}
