//! Builds a Cargo target twice. Cargo decides what has changed.

mod targets;

pub use targets::{Target, targets, workspace_root};

use super::{Failure, Product, Side, Site, listed, note_built_by, stamp, tool};
use crate::files;
use crate::files::has_extension;
use crate::inspect::{Shape, toolchain};
use crate::os::LIBRARY_EXTENSION;
use serde::Deserialize;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;
use targets::Kind;
use walkdir::WalkDir;

pub const CARGO_MANIFEST: &str = "Cargo.toml";

const WASM_TARGETS: [&str; 2] = ["wasm32-wasip1", "wasm32-unknown-unknown"];
const EXPORT_CONSTRUCTORS: &str = "-Clink-arg=--export=__wasm_call_ctors";

/// One of the messages that Cargo prints as JSON.
#[derive(Deserialize)]
struct Artifact {
    filenames: Vec<PathBuf>,
    profile: Profile,
    fresh: bool,
}

#[derive(Deserialize)]
struct Profile {
    opt_level: String,
}

struct Compiled {
    file: PathBuf,
    flags: Vec<String>,
}

pub fn product(site: &Site, target: &Target) -> Product {
    let build = Build { site, target, manifest: site.sources.join(&target.manifest) };
    let (module, twin) = match build.triples() {
        Ok([wasm, native]) => {
            let module = build.compile(Side::Wasm, &wasm);
            let twin = module
                .as_ref()
                .map_err(Failure::clone)
                .and_then(|_| build.compile(Side::Native, &native));
            let twin = twin.and_then(|twin| build.place(Side::Native, &twin, None));
            (module.and_then(|module| build.place(Side::Wasm, &module, Some(&twin))), twin)
        }
        Err(failure) => (Err(failure.clone()), Err(failure)),
    };
    let was_rebuilt = [&module, &twin].iter().any(|side| matches!(side, Ok((_, true))));
    let [module, twin] = [module, twin].map(|side| side.map(|(path, _)| path));
    Product {
        home: target.home.clone(),
        source: build.manifest,
        module,
        twin,
        linked: Vec::new(),
        was_rebuilt,
    }
}

type Placed = Result<(PathBuf, bool), Failure>;

struct Build<'a> {
    site: &'a Site<'a>,
    target: &'a Target,
    manifest: PathBuf,
}

impl Build<'_> {
    /// rustup picks the toolchain, and Cargo its configuration, by the folder that they run in.
    fn folder(&self) -> &Path {
        self.manifest.parent().unwrap_or(self.site.sources)
    }

    fn command(&self, program: &str) -> Result<Command, Failure> {
        let program = crate::os::on_path(program).ok_or_else(|| {
            Failure::MissingTool(format!("{program} is not on PATH; install Rust with rustup"))
        })?;
        let mut command = Command::new(program);
        command.current_dir(self.folder());
        Ok(command)
    }

    /// For wasm, and for this machine.
    fn triples(&self) -> Result<[String; 2], Failure> {
        if self.target.uses_real_criterion {
            return Err(Failure::Failed(
                "it uses criterion itself, whose harness would be timed instead of your code. Run \
                 `wasmbench init --lang rust` on the package's folder, which tells you the one \
                 line to change"
                    .into(),
            ));
        }
        let ran = tool::run(self.command("rustc")?.args([
            "--print",
            "sysroot",
            "--print",
            "host-tuple",
        ]))?;
        let [sysroot, host] = ran.stdout.lines().collect::<Vec<_>>()[..] else {
            return Err(Failure::MissingTool(format!(
                "Rust 1.84 or later is needed, but rustc said:\n{}",
                ran.stderr
            )));
        };
        // Without WASI, a program has no arguments, input or output.
        let usable = &WASM_TARGETS[..if self.target.kind == Kind::Program { 1 } else { 2 }];
        let named = self.site.builder.options.target.as_deref();
        let wanted = if named.is_some() { named.as_slice() } else { usable };
        let is_installed =
            |triple: &&&str| Path::new(sysroot).join("lib/rustlib").join(triple).is_dir();
        let wasm = wanted.iter().find(is_installed).ok_or_else(|| {
            let missing = wanted.join(" or ");
            Failure::MissingTool(format!(
                "Rust lacks the target {missing}; run `rustup target add {}`",
                wanted[0]
            ))
        })?;
        Ok([wasm.to_string(), host.to_owned()])
    }

    fn flags(&self, side: Side) -> Result<Vec<String>, Failure> {
        // A module cannot unwind, so its twin should not pay for being able to. x86-64-v2 has the
        // instructions of SIMD128 and popcnt, and no wider vectors.
        let own = match side {
            Side::Wasm => "-Ctarget-feature=+simd128",
            Side::Native if cfg!(target_arch = "x86_64") => "-Cpanic=abort -Ctarget-cpu=x86-64-v2",
            Side::Native => "-Cpanic=abort",
        };
        let inherited = std::env::var("RUSTFLAGS").unwrap_or_default();
        let words = own.split(' ').chain(inherited.split_whitespace()).map(str::to_owned);
        Ok(words.chain(self.site.builder.options.extra_flags(side)?).collect())
    }

    fn compile(&self, side: Side, triple: &str) -> Result<Compiled, Failure> {
        let (target, mut flags) = (self.target, self.flags(side)?);
        if triple.starts_with("wasm32-wasi") {
            // Without it, the linker has every export of a library run the constructors anew.
            flags.extend((target.kind != Kind::Program).then(|| EXPORT_CONSTRUCTORS.to_owned()));
        }
        let mut command = self.command("cargo")?;
        command.args(["rustc", "--quiet", "--message-format=json-render-diagnostics"]);
        command.args(["--target", triple, "--target-dir"]).arg(self.site.cache.join("cargo"));
        // These add to the package's own flags for the target, which RUSTFLAGS would replace.
        let list = toml::Value::from(flags.clone());
        command.args(["--config", &format!("target.{triple}.rustflags={list}")]);
        command.env_remove("RUSTFLAGS").env_remove("CARGO_ENCODED_RUSTFLAGS");
        // Asked for `bench` itself, Cargo would build a library's tests.
        command.args(["--profile=wasmbench", "--config", r#"profile.wasmbench.inherits="bench""#]);
        // Profiles need the names of functions, and `size` should not count debug information.
        command.args(["--config", r#"profile.wasmbench.strip="debuginfo""#]);
        let features = self.site.builder.options.features.iter().chain(&target.required_features);
        command.args(features.map(|feature| format!("--features={feature}")));
        command.args(match target.kind {
            Kind::Library => vec!["--lib", "--crate-type=cdylib"],
            Kind::Bench => {
                vec!["--bench", &target.name, "--", "--crate-type=cdylib", "-Adead_code"]
            }
            Kind::Program => vec!["--bin", &target.name],
        });
        let mut has_told = false;
        let ran = tool::run_watched(&mut command, |elapsed| {
            if elapsed > Duration::from_secs(2) && !std::mem::replace(&mut has_told, true) {
                (self.site.builder.announce)(&format!("building {} for {triple}", target.name));
            }
            true
        })?;
        let last =
            ran.stdout.lines().rev().find_map(|line| serde_json::from_str::<Artifact>(line).ok());
        let Some(Artifact { filenames, profile, fresh }) = last.filter(|_| ran.succeeded) else {
            return Err(Failure::Failed(format!(
                "it does not build for {triple}:\n{}",
                ran.stderr
            )));
        };
        if !fresh && side == Side::Wasm && !ran.stderr.is_empty() {
            (self.site.builder.announce)(&format!("the compiler says:\n{}", ran.stderr));
        }
        let is_library = target.kind == Kind::Bench && side == Side::Native;
        let renamed = is_library.then(|| self.rename_new_library(triple)).transpose()?.flatten();
        let file = renamed.or(filenames.into_iter().next());
        let file = file.ok_or(Failure::Failed("Cargo made no file".into()))?;
        let shown = [format!("--target {triple}"), format!("-Copt-level={}", profile.opt_level)];
        Ok(Compiled { file, flags: shown.into_iter().chain(flags).collect() })
    }

    /// Cargo takes a bench for a program, and would build it again every time if it found none. So
    /// the library that we had rustc make instead gets the program's name.
    fn rename_new_library(&self, triple: &str) -> std::io::Result<Option<PathBuf>> {
        let prefix = format!("lib{}-", self.target.name.replace('-', "_"));
        for entry in WalkDir::new(self.site.cache.join("cargo").join(triple)).into_iter().flatten()
        {
            let stem = entry.path().file_stem().unwrap_or_default().to_string_lossy();
            if stem.starts_with(&prefix) && has_extension(entry.path(), &[LIBRARY_EXTENSION]) {
                let program = entry.path().with_file_name(&stem["lib".len()..]);
                return fs::rename(entry.path(), &program).map(|()| Some(program));
            }
        }
        Ok(None)
    }

    /// Copies a file out of Cargo's folder. A module may need its `twin` to list its cases.
    fn place(&self, side: Side, compiled: &Compiled, twin: Option<&Placed>) -> Placed {
        let output =
            self.site.destination(&self.target.home, side, self.target.kind != Kind::Program)?;
        let mut bytes = fs::read(&compiled.file)?;
        // Cargo links its files anew on every build, so only the contents can tell.
        let recipe = (&compiled.flags, crate::text::sha256(&bytes[..])?);
        let (_, is_new) = stamp::refresh::<Failure>(&output, &recipe, || {
            let mut inputs = Vec::new();
            if let Some(twin) = twin
                && Shape::of(&bytes)?.functions.contains_key("wasmbench_case")
            {
                inputs.push(twin.clone()?.0);
                listed::add_list(&mut bytes, &inputs[0], self.folder())?;
            }
            let compiler = toolchain::of_module(&bytes).or_else(|| toolchain::of_native(&bytes));
            note_built_by(&output, &compiler.unwrap_or("rustc".into()), &compiled.flags)?;
            // A worker of another run may have the old file mapped.
            let mut file = files::replacement_for(&output)?;
            std::io::Write::write_all(&mut file, &bytes)?;
            file.persist(&output).map_err(|error| error.error)?;
            Ok(inputs)
        })?;
        Ok((output, is_new))
    }
}
