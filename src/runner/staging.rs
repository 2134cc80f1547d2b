//! Puts a variant's files into its private folder, where a build cannot change them under us.

use super::engine::Kind;
use super::workspace::Workspace;
use crate::files::has_extension;
use crate::inspect::{self, Drive, Shape, Stub, driver, rewrite, toolchain};
use crate::record::{self, Size};
use crate::suite::expectation::Expectation;
use crate::suite::{Case, Grant};
use crate::value::Rule;
use crate::worker::protocol::{Code, Guest, Preopen, Wasm, WirePath};
use anyhow::{Context, Result};
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

static SHIM: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/libengine.so"));

pub struct Staging<'a> {
    pub case: &'a Case,
    pub drive: &'a Drive,
    pub folder: &'a Path,
    pub file: &'a Path,
}

impl Staging<'_> {
    fn write(&self, name: &str, bytes: &[u8]) -> Result<WirePath> {
        let path = self.folder.join(name);
        fs::write(&path, bytes).context("cannot write to the temporary folder")?;
        Ok(WirePath::new(&path))
    }

    /// The inner error says why the module is not valid.
    pub fn module(
        &self,
        bytes: Vec<u8>,
        kind: &Kind,
        rules: Option<&[Rule]>,
        record: &mut record::Variant,
    ) -> Result<Result<Code, String>> {
        let binary = inspect::to_binary(self.file, bytes)?;
        let shape = Shape::of(&binary)?;
        record.size = Some(Size { bytes: binary.len() as u64, code_bytes: None });
        record.built_by = toolchain::of_module(&binary);
        if let Some(harness) =
            self.drive.is_command().then(|| toolchain::harness(&binary)).flatten()
        {
            record.warnings.push(format!(
                "this is a {harness} harness, so the harness is what is timed, not your code; \
                 export bench_* functions instead"
            ));
        }
        let (rewritten, memories) = rewrite::export_memories(&binary, &shape)?;
        let driver =
            self.drive.export().map(|export| driver::generate(export, rules.unwrap_or_default()));
        let wasm = Wasm {
            module: self.write("layout0.wasm", rewritten.as_ref().unwrap_or(&binary))?,
            driver: driver
                .transpose()?
                .flatten()
                .map(|driver| self.write("driver.wasm", &driver))
                .transpose()?,
            is_component: shape.is_component,
            memories,
            imported: if matches!(kind, Kind::External(_)) { shape.imports } else { Vec::new() },
            stub: self
                .case
                .settings
                .stub_imports
                .or(matches!(self.drive, Drive::Load).then_some(Stub::Zero)),
        };
        Ok(match kind {
            Kind::Wasmtime(flags) => {
                record.engine_flags = Some(flags.clone()).filter(|flags| !flags.is_empty());
                Ok(Code::Wasmtime { flags: flags.clone(), is_compiled: false, wasm })
            }
            // It may have one error for what is invalid and what it merely lacks, as V8 does.
            Kind::External(engine) => {
                let files =
                    engine.files.iter().map(|(name, text)| self.write(name, text.as_bytes()));
                let main = files.collect::<Result<Vec<_>>>()?.into_iter().take(1);
                let program = WirePath::new(&(engine.find)().map_err(anyhow::Error::msg)?);
                let flags = engine.flags.iter().map(|flag| WirePath::new(flag.as_ref()));
                let command = [program].into_iter().chain(flags).chain(main).collect();
                inspect::validate(&binary).map(|()| Code::External { command, wasm })
            }
            _ => anyhow::bail!("this engine cannot run modules"),
        })
    }

    pub fn twin(&self, bytes: &[u8], record: &mut record::Variant) -> Result<Code> {
        record.size = Some(Size { bytes: bytes.len() as u64, code_bytes: None });
        record.built_by = toolchain::of_native(bytes);
        if has_extension(self.file, &["so", "dylib"])
            || self.file.to_string_lossy().contains(".so.")
        {
            return Ok(Code::Library {
                path: WirePath::new(self.file),
                shim: self.write("libengine.so", SHIM)?,
            });
        }
        let mut path = WirePath::new(self.file);
        // Archivers often lose the run bit.
        if self.file.metadata()?.permissions().mode() & 0o100 == 0 {
            path = self.write("twin", bytes)?;
            fs::set_permissions(path.path(), fs::Permissions::from_mode(0o700))?;
        }
        Ok(if self.drive.is_benchmark_run() {
            Code::Harness { command: vec![path] }
        } else {
            Code::Executable { path }
        })
    }

    pub fn guest(
        &self,
        expectation: Option<&Expectation>,
        code: &Code,
        scratch: &Path,
    ) -> Result<(Guest, Option<Workspace>)> {
        let (settings, own_folder) = (&self.case.settings, self.case.folder());
        let mut grants = settings.dirs.clone().unwrap_or_default();
        if grants.is_empty() && expectation.is_some_and(|expectation| !expectation.files.is_empty())
        {
            grants.push(self.case.own_folder_grant());
        }
        let root = self.folder.join("files");
        let workspace = (!grants.is_empty())
            .then(|| Workspace::new(root, &grants, own_folder, scratch))
            .transpose()?;
        let mut dirs = Vec::new();
        let name = self.case.module.file_name().unwrap_or_default().to_string_lossy().into_owned();
        let mut args: Vec<String> =
            [name].into_iter().chain(settings.args.clone().unwrap_or_default()).collect();
        let mut env = settings.env.clone();
        if let Some(workspace) = &workspace {
            for Grant { guest, .. } in &grants {
                dirs.push(Preopen {
                    host: WirePath::new(&workspace.host_path(guest)),
                    guest: guest.clone(),
                    writable: true,
                });
            }
            // A twin would take an absolute guest path for the real one, and write there.
            let is_granted = |text: &str| {
                text.starts_with('/')
                    && grants.iter().any(|g| Path::new(text).starts_with(&g.guest))
            };
            for text in args
                .iter_mut()
                .chain(env.values_mut())
                .filter(|text| code.is_native() && is_granted(text))
            {
                *text = workspace.host_path(text).to_string_lossy().into_owned();
            }
        }
        if workspace
            .as_ref()
            .is_none_or(|workspace| dirs.iter().all(|dir| dir.host.path() != workspace.root))
        {
            dirs.insert(
                0,
                Preopen { host: WirePath::new(own_folder), guest: ".".into(), writable: false },
            );
        }
        if let Some(stdin) = &settings.stdin {
            anyhow::ensure!(
                stdin.is_file(),
                "its input {} is not a regular file, which every call could read anew",
                stdin.display()
            );
        }
        Ok((
            Guest { args, env, stdin: settings.stdin.as_deref().map(WirePath::new), dirs },
            workspace,
        ))
    }
}
