//! Node, Bun and the browsers, which all run the worker in `worker/`.

mod browser;
mod runtimes;
mod served;
mod server;
pub mod worker;

pub use runtimes::DEFAULT_FOR_SCRIPTS;

use super::abilities::{Abilities, Compilation, Renewal};
use super::interface::Engine;
use super::staging::{Contents, Refusal, Staged, Staging};
use crate::build::tool;
use crate::inspect::Drive;
use crate::inspect::host_calls::HostCall;
use crate::inspect::script::{Glue, Loads, Outline, Platform};
use crate::record::{Phase, SCRIPT_TWIN_SUFFIX};
use crate::suite::Case;
use crate::worker::protocol::{Fault, JavaScriptCode, Launch, Script, Setup, WasmKind, WirePath};
use crate::{files, text};
use anyhow::{Result, anyhow};
use runtimes::{Description, Kind};
use server::Server;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};
use worker::{FILES, PROCESS_ENTRY};

/// Node's own modules, as old code names them.
const BUILT_IN_MODULES: [&str; 9] =
    ["fs", "path", "url", "util", "os", "crypto", "module", "buffer", "worker_threads"];

/// What an engine and its twin share.
struct Runtime {
    description: &'static Description,
    program: OnceLock<Result<PathBuf, String>>,
    version: OnceLock<Option<String>>,
    /// Of a browser, once a case has needed it.
    server: Mutex<Option<Server>>,
}

pub struct JavaScript {
    runtime: Arc<Runtime>,
    name: String,
}

pub fn engines() -> impl Iterator<Item = Arc<dyn Engine>> {
    runtimes::ALL.iter().map(|description| {
        let (program, version, server) = Default::default();
        let runtime = Arc::new(Runtime { description, program, version, server });
        Arc::new(JavaScript { runtime, name: description.name.into() }) as _
    })
}

/// Turns into Node, to have the script for a harness's file print its cases.
pub fn list_cases(script: &Path) -> Result<()> {
    let mut node = Command::new(
        runtimes::ALL[0].find().map_err(|advice| anyhow!("it needs Node.js; {advice}"))?,
    );
    node.args(["--experimental-wasm-modules", "--no-warnings", "--expose-gc"]).arg(script);
    Err(node.env("WASMBENCH_LISTS", "1").exec().into())
}

impl Runtime {
    fn program(&self) -> Result<&PathBuf> {
        let Description { name, needs, .. } = self.description;
        let found = self.program.get_or_init(|| self.description.find()).as_ref();
        found.map_err(|advice| anyhow!("the engine `{name}` needs {needs}; {advice}"))
    }

    fn is_browser(&self) -> bool {
        matches!(self.description.kind, Kind::Browser(_))
    }

    fn is_node(&self) -> bool {
        matches!(self.description.kind, Kind::Program { is_v8: true, .. })
    }

    /// `readable` are the files and folders that a browser may fetch.
    fn launch(&self, staging: &Staging, readable: Vec<PathBuf>) -> Result<Launch> {
        match self.description.kind {
            Kind::Program { flags, steadying_variables, .. } => {
                for (name, text) in FILES {
                    staging.write(name, text.as_bytes())?;
                }
                let words =
                    [self.program()?.clone()].into_iter().chain(flags.iter().map(PathBuf::from));
                let words = words.chain([staging.folder.join(PROCESS_ENTRY)]);
                let pair = |(name, value): &(&str, &str)| (name.to_string(), value.to_string());
                Ok(Launch::Program {
                    command: words.map(|word| WirePath::new(&word)).collect(),
                    steadying_variables: steadying_variables.iter().map(pair).collect(),
                })
            }
            Kind::Browser(configure) => {
                let mut server = self.server.lock().unwrap_or_else(PoisonError::into_inner);
                let server = match &mut *server {
                    Some(server) => server,
                    none => {
                        none.insert(Server::start(self.program()?, configure, staging.scratch)?)
                    }
                };
                server.allow(
                    readable
                        .into_iter()
                        .chain(staging.workload.inputs.stdin.clone().map(|file| file.0)),
                );
                server.launch(staging.case.folder())
            }
        }
    }

    fn abilities(&self) -> Abilities {
        Abilities {
            lacks_cpu_clock: self.is_browser(),
            runs_in_worker: !self.is_browser(),
            compiles_in_parallel: true,
            phases: &[Phase::Compile, Phase::Instantiate, Phase::FirstCall],
            memory_obstacle: self.is_browser().then_some(
                "a browser tells the size of linear memories, but neither a worker's JavaScript \
                 heap nor its resident memory",
            ),
            has_own_profiler: true,
            sampling_obstacle: (!self.is_node())
                .then_some("of the JavaScript engines, only node can be sampled"),
            needs: Some(self.description.needs),
            ..Abilities::default()
        }
    }
}

impl JavaScript {
    fn stage_module(&self, staging: &Staging) -> Result<Staged, Refusal> {
        let (wasm, contents) = staging.module()?;
        // A runtime may have one error for what is invalid and what it merely lacks, as V8 does.
        staging.input.module()?.validate().map_err(Refusal::Invalid)?;
        if let WasmKind::Component { .. } = wasm.kind {
            return Err(Refusal::Lacks("JavaScript runtimes cannot run components"));
        }
        let abilities = Abilities {
            renewal: Renewal::Instance,
            warmup_ns: self.runtime.description.warmup_ns,
            compilation: Compilation::OnLoad,
            is_sandboxed: true,
            reports: staging.reports()?,
            ..self.runtime.abilities()
        };
        let launch = self.runtime.launch(staging, vec![staging.folder.to_owned()])?;
        Ok(Staged {
            setup: Setup::JavaScript { launch, code: JavaScriptCode::Wasm(wasm) },
            abilities,
            contents,
        })
    }

    /// A script runs in place, among its imports.
    fn stage_script(&self, staging: &Staging) -> Result<Staged, Refusal> {
        let path = staging.input.file.canonicalize()?;
        let platform = match self.runtime.description.name {
            _ if self.runtime.is_browser() => Platform::Browser,
            "bun" => Platform::Bun,
            _ => Platform::Node,
        };
        let loads = Loads::of(&path, platform);
        let text = String::from_utf8_lossy(&staging.input.bytes);
        let script = Script {
            path: WirePath::new(&path),
            exports: Outline::of(&path, &text).exports.into_keys().collect(),
            obstacle: loads.unresolved.as_ref().filter(|_| self.runtime.is_browser()).map(obstacle),
            copies: Vec::new(),
        };
        let declared = |(word, call)| text.contains(word).then_some(call);
        let abilities = Abilities {
            // A script's imports are evaluated only once.
            renewal: Renewal::Worker,
            must_settle: true,
            can_exit_worker: !self.runtime.is_browser(),
            loads_modules_itself: true,
            counts_fuel: self.twin_of().is_none(),
            counts_javascript: self.runtime.is_node(),
            unsupported_advice: (!self.runtime.is_browser())
                .then_some("If it is meant for a browser, pass --engine chromium"),
            reports: [("bytes", HostCall::Bytes), ("items", HostCall::Items)]
                .into_iter()
                .filter_map(declared)
                .collect(),
            ..self.runtime.abilities()
        };
        let folders =
            loads.packages().into_iter().chain([staging.case.suite_folder(), staging.folder]);
        let readable = folders.map(Path::to_owned).chain(loads.files.iter().cloned()).collect();
        let setup = Setup::JavaScript {
            launch: self.runtime.launch(staging, readable)?,
            code: JavaScriptCode::Script(script),
        };
        Ok(Staged { setup, abilities, contents: contents_of(&loads, &path)? })
    }
}

fn obstacle((specifier, importer): &(String, PathBuf)) -> Fault {
    let importer = importer.file_name().unwrap_or_default().display();
    let is_built_in = specifier.starts_with("node:")
        || specifier.starts_with("bun:")
        || BUILT_IN_MODULES.contains(&specifier.split('/').next().unwrap_or_default());
    match is_built_in {
        true => {
            Fault::Unsupported(format!("{importer} imports `{specifier}`, which a browser lacks"))
        }
        false => Fault::Error(format!(
            "{importer} imports `{specifier}`, which is not there; build or install it"
        )),
    }
}

fn contents_of(loads: &Loads, script: &Path) -> Result<Contents> {
    let hash = |file: &PathBuf| text::sha256(std::fs::File::open(file)?);
    let hashes = loads.files.iter().map(hash).collect::<Result<String, _>>()?;
    Ok(Contents {
        sha256: Some(text::sha256(hashes.as_bytes())?),
        loaded_in_place: loads.modules().cloned().collect(),
        glue: Some(Glue::of(loads, script)),

        ..Contents::default()
    })
}

/// Whether a `<stem>.js` only lets other code call the module, and prints no times of its own.
fn is_glue(file: &Path) -> bool {
    let text = files::read_text(file).unwrap_or_default();
    (text.contains("__wbindgen") || text.contains("__wbg_")) && !text.contains("ops / sec")
}

impl Engine for JavaScript {
    fn name(&self) -> &str {
        &self.name
    }

    fn version(&self) -> Option<String> {
        let ask = || tool::version(Command::new(self.runtime.program().ok()?).arg("--version"));
        self.runtime.version.get_or_init(ask).clone()
    }

    fn measures(&self) -> &'static str {
        match self.runtime.description.kind {
            Kind::Program { is_v8: true, .. } => "time, memory, phases, fuel, profile",
            Kind::Program { .. } => "time, memory, phases, fuel",
            Kind::Browser(_) => "time, linear memory, phases, fuel",
        }
    }

    fn lack(&self) -> Option<String> {
        self.runtime.program().err().map(|error| error.to_string())
    }

    fn is_required_up_front(&self) -> bool {
        true
    }

    fn twin_of(&self) -> Option<&str> {
        self.name.strip_suffix(SCRIPT_TWIN_SUFFIX)
    }

    fn for_script_twins(&self) -> Option<Arc<dyn Engine>> {
        let name = format!("{}{SCRIPT_TWIN_SUFFIX}", self.name);
        Some(Arc::new(Self { runtime: Arc::clone(&self.runtime), name }))
    }

    fn script<'a>(&self, case: &'a Case) -> Option<&'a PathBuf> {
        if self.twin_of().is_some() {
            return case.companions.script_twin.as_ref();
        }
        let times_itself = |file: &&PathBuf| {
            case.drive.as_ref().map_or_else(|_| !is_glue(file), Drive::is_benchmark_run)
        };
        case.companions.script.as_ref().filter(|_| self.runtime.is_node()).filter(times_itself)
    }

    fn stage(&self, staging: &Staging) -> Result<Staged, Refusal> {
        if staging.workload.times_instances && !staging.workload.code.is_sandboxed() {
            return Err(Refusal::Lacks(
                "a script makes its own instances, so it cannot be given a fresh one for each call",
            ));
        }
        match (&staging.workload.drive, self.script(staging.case)) {
            (Drive::Script(_), _) => self.stage_script(staging),
            (_, Some(script)) => {
                let command = [self.runtime.program()?, script].map(|path| WirePath::new(path));
                let mut staged = staging.harness(command.into(), Contents::default())?;
                staged.abilities.memory_obstacle =
                    Some("a script that times itself shows none; write it as NAME.wasmbench.mjs");
                Ok(staged)
            }
            _ => self.stage_module(staging),
        }
    }
}
