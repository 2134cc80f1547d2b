//! The Rust that builds a package, its targets, and their flags.

use super::targets::Kind;
use crate::build::{Failure, Options, Side, tool};
use anyhow::Context;
use cargo_config2::{Config, ResolveOptions};
use std::path::Path;
use std::process::Command;

pub const WITHOUT_WASI: &str = "wasm32-unknown-unknown";
const WASM_TARGETS: [&str; 2] = ["wasm32-wasip1", WITHOUT_WASI];
pub const FLAGS_VARIABLE: &str = "CARGO_ENCODED_RUSTFLAGS";
pub const FLAGS_SEPARATOR: &str = "\x1f";

pub struct Toolchain<'a> {
    /// rustup picks the toolchain, and Cargo its configuration, by the folder that they run in.
    folder: &'a Path,
    options: &'a Options,
    kind: Kind,
    wasm: String,
    host: String,
    sysroot: String,
}

fn command(program: &str, folder: &Path) -> Result<Command, Failure> {
    let program = crate::os::on_path(program).ok_or_else(|| {
        Failure::MissingTool(format!("{program} is not on PATH; install Rust with rustup"))
    })?;
    let mut command = Command::new(program);
    command.current_dir(folder);
    Ok(command)
}

impl<'a> Toolchain<'a> {
    pub fn find(folder: &'a Path, options: &'a Options, kind: Kind) -> Result<Self, Failure> {
        let ran =
            tool::run(command("rustc", folder)?.args(["--print=sysroot", "--print=host-tuple"]))?;
        let [sysroot, host] = ran.stdout.lines().collect::<Vec<_>>()[..] else {
            return Err(Failure::MissingTool(format!(
                "Rust 1.84 or later is needed, but rustc said:\n{}",
                ran.stderr
            )));
        };
        // Without WASI, a program has no arguments, input or output.
        let usable = &WASM_TARGETS[..if kind == Kind::Program { 1 } else { 2 }];
        let named = options.target.as_deref();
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
        Ok(Self {
            folder,
            options,
            kind,
            wasm: wasm.to_string(),
            host: host.into(),
            sysroot: sysroot.into(),
        })
    }

    pub fn cargo(&self) -> Result<Command, Failure> {
        command("cargo", self.folder)
    }

    pub fn triple(&self, side: Side) -> &str {
        if side == Side::Wasm { &self.wasm } else { &self.host }
    }

    /// Panics name their files, by paths that would make a module differ from machine to machine.
    pub fn path_flags(&self) -> Result<Vec<String>, Failure> {
        let version = tool::run(command("rustc", self.folder)?.arg("-vV"))?.stdout;
        let commit =
            version.lines().find_map(|line| line.strip_prefix("commit-hash: ")).unwrap_or_default();
        let home = tool::cargo_home().map(|home| format!("{}=/cargo", home.display()));
        // That is where the standard library lies for a Rust that lacks its source.
        let library = format!("{}/lib/rustlib/src/rust=/rustc/{commit}", self.sysroot);
        Ok(home
            .into_iter()
            .chain([library])
            .map(|both| format!("--remap-path-prefix={both}"))
            .collect())
    }

    /// Cargo's configuration, ours, the environment's and the user's. Of two, the later wins.
    pub fn flags(&self, side: Side) -> Result<Vec<String>, Failure> {
        // A module cannot unwind, so its twin should not pay for being able to. x86-64-v2 has the
        // instructions of SIMD128 and popcnt, and no wider vectors.
        let own = match side {
            Side::Wasm if self.kind == Kind::Program => "-Ctarget-feature=+simd128",
            // Without that export, the linker has every other one run the constructors anew.
            Side::Wasm => "-Ctarget-feature=+simd128 -Clink-arg=--export=__wasm_call_ctors",
            Side::Native if cfg!(target_arch = "x86_64") => "-Cpanic=abort -Ctarget-cpu=x86-64-v2",
            Side::Native => "-Cpanic=abort",
        };
        let mut flags = self.configured_flags(side).context("cannot read Cargo's configuration")?;
        let is_wanted = |flag: &&str| !(self.options.is_for_shipping && flag.ends_with("simd128"));
        flags.extend(own.split(' ').filter(is_wanted).map(str::to_owned));
        flags.extend(inherited_flags());
        flags.extend(self.options.extra_flags(side)?);
        Ok(flags)
    }

    fn configured_flags(&self, side: Side) -> anyhow::Result<Vec<String>> {
        let load = |more: Option<(&str, &str)>| {
            // In Cargo these two replace the configuration. Here they add to it.
            let variables = std::env::vars_os()
                .filter(|(name, _)| name != "RUSTFLAGS" && name != FLAGS_VARIABLE);
            let variables = variables.chain(more.map(|(name, value)| (name.into(), value.into())));
            Config::load_with_options(self.folder, ResolveOptions::default().env(variables))
        };
        let flags_in = |config: &Config| {
            config.rustflags(self.triple(side)).map(|flags| flags.unwrap_or_default().flags)
        };
        // A target that has flags of its own takes none from `[build]`.
        let (config, marked) = (load(None)?, load(Some(("CARGO_BUILD_RUSTFLAGS", "--mark")))?);
        let flags = flags_in(&config)?;
        let builds_wasm =
            config.build.target.iter().flatten().any(|target| target.triple().starts_with("wasm"));
        // Otherwise they were written for another target, and most would not suit this one.
        let are_meant = flags == flags_in(&marked)? || builds_wasm && side == Side::Wasm;
        Ok(if are_meant { flags } else { cfg_flags(&flags) })
    }
}

fn inherited_flags() -> Vec<String> {
    let [encoded, plain] = [FLAGS_VARIABLE, "RUSTFLAGS"].map(std::env::var);
    let words: Vec<&str> = match &encoded {
        Ok(flags) => flags.split_terminator(FLAGS_SEPARATOR).collect(),
        Err(_) => plain.iter().flat_map(|flags| flags.split_whitespace()).collect(),
    };
    words.into_iter().map(str::to_owned).collect()
}

fn cfg_flags(flags: &[String]) -> Vec<String> {
    let is_cfg = |(index, flag): &(usize, &String)| {
        flag.starts_with("--cfg") || *index > 0 && flags[index - 1] == "--cfg"
    };
    flags.iter().enumerate().filter(is_cfg).map(|(_, flag)| flag.clone()).collect()
}
