//! Another program, such as Node.js, that runs a worker of ours written for it.

use super::abilities::{Abilities, Compilation, Renewal};
use super::interface::Engine;
use super::staging::{Contents, Refusal, Staged, Staging};
use crate::inspect::Drive;
use crate::suite::Case;
use crate::worker::external::External;
use crate::worker::protocol::{Code, WirePath};
use anyhow::{Result, anyhow};
use std::path::PathBuf;
use std::process::Command;
use std::sync::OnceLock;

pub struct Runtime {
    description: &'static External,
    program: OnceLock<Result<PathBuf, String>>,
    version: OnceLock<Option<String>>,
}

impl Runtime {
    pub fn new(description: &'static External) -> Self {
        Self { description, program: OnceLock::new(), version: OnceLock::new() }
    }

    fn program(&self) -> Result<&PathBuf> {
        let External { name, needs, find, .. } = self.description;
        let found = self.program.get_or_init(find).as_ref();
        found.map_err(|advice| anyhow!("the engine `{name}` needs {needs}; {advice}"))
    }
}

impl Engine for Runtime {
    fn name(&self) -> &str {
        self.description.name
    }

    fn version(&self) -> Option<String> {
        let ask = || {
            let output = Command::new(self.program().ok()?).arg("--version").output().ok()?;
            Some(String::from_utf8_lossy(&output.stdout).lines().next()?.trim().to_owned())
        };
        self.version.get_or_init(ask).clone()
    }

    fn require(&self) -> Result<()> {
        self.program().map(drop)
    }

    fn script<'a>(&self, case: &'a Case) -> Option<&'a PathBuf> {
        let suits_a_script = case.drive.as_ref().map_or(true, Drive::is_benchmark_run);
        case.companions.script.as_ref().filter(|_| self.description.runs_scripts && suits_a_script)
    }

    fn stage(&self, staging: &Staging) -> Result<Staged, Refusal> {
        let description = self.description;
        let mut command = vec![WirePath::new(self.program()?)];
        if let Some(script) = self.script(staging.case) {
            command.push(WirePath::new(script));
            return staging.harness(command, Contents::default());
        }
        let (wasm, contents) = staging.module()?;
        // A runtime may have one error for what is invalid and what it merely lacks, as V8 does.
        staging.input.module()?.validate().map_err(Refusal::Invalid)?;
        if let Some(lack) = (description.lacks)(&wasm, staging.drive) {
            return Err(Refusal::Lacks(lack));
        }
        let write = |(name, text): &(&str, &str)| staging.write(name, text.as_bytes());
        let files = description.files.iter().map(write).collect::<Result<Vec<_>>>()?;
        command.extend(description.flags.iter().map(|flag| WirePath::new(flag.as_ref())));
        command.extend(files.into_iter().take(1));
        let abilities = Abilities {
            renewal: Renewal::Instance,
            warmup_ns: description.warmup_ns,
            compilation: Compilation::OnLoad,
            is_sandboxed: true,
            runs_in_worker: true,
            sampling_obstacle: Some("this engine has its own profiler"),
            needs: Some(description.needs),
            ..Abilities::default()
        };
        Ok(Staged { code: Code::External { command, wasm }, abilities, contents })
    }
}
