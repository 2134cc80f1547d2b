//! The C compilers that can make a module, and the native compiler that goes with each.

use super::{Failure, Side, tool};
use crate::os::on_path;
use serde::Deserialize;
use std::path::{Path, PathBuf};
use std::process::Command;

/// What baseline x86-64 and arm64 have too: 128-bit vectors, fast copies and cheap conversions.
const WASM_FEATURES: [&str; 4] =
    ["-msimd128", "-mbulk-memory", "-mnontrapping-fptoint", "-msign-ext"];
const INSTALL: &str = "On Debian or Ubuntu, run `apt install clang lld wasi-libc \
                       libclang-rt-dev-wasm32`. Or set WASI_SDK_PATH, or put zig or emcc on PATH";

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub enum Family {
    /// From WASI_SDK_PATH
    WasiSdk,
    /// With wasi-libc
    Clang,
    Zig,
    Emcc,
}

#[derive(Debug, Clone)]
pub struct Compiler {
    pub family: Family,
    pub side: Side,
    /// The programs for C and for C++.
    programs: [PathBuf; 2],
    /// What picks the target.
    target: Vec<String>,
}

impl Compiler {
    /// The installed compilers for wasm, the best first.
    pub fn candidates(wanted: Option<Family>) -> Result<Vec<Self>, Failure> {
        let sdk = std::env::var_os("WASI_SDK_PATH").filter(|path| !path.is_empty());
        let sdk = sdk.map(std::path::absolute).transpose()?;
        let sdk = sdk.filter(|_| wanted.is_none_or(|family| family == Family::WasiSdk));
        if let Some(sdk) = sdk.as_ref().filter(|sdk| !sdk.join("bin/clang").is_file()) {
            return Err(Failure::MissingTool(format!(
                "WASI_SDK_PATH is {}, which holds no bin/clang; correct or unset it",
                sdk.display()
            )));
        }
        let compiler = |family, c: PathBuf, cpp: &str, target: &[&str]| Self {
            family,
            side: Side::Wasm,
            programs: [c.clone(), c.with_file_name(cpp)],
            target: target.iter().map(ToString::to_string).collect(),
        };
        let clang =
            |target| on_path("clang").map(|c| compiler(Family::Clang, c, "clang++", &[target]));
        let all = [
            // It knows its own target and sysroot.
            sdk.map(|sdk| compiler(Family::WasiSdk, sdk.join("bin/clang"), "clang++", &[])),
            // A new sysroot has only the first of these names, and an old one only the second.
            clang("--target=wasm32-wasip1"),
            clang("--target=wasm32-wasi"),
            on_path("zig").map(|c| compiler(Family::Zig, c, "zig", &["--target=wasm32-wasi"])),
            on_path("emcc").map(|c| compiler(Family::Emcc, c, "em++", &[])),
        ];
        let is_wanted = |compiler: &Self| wanted.is_none_or(|family| family == compiler.family);
        Ok(all.into_iter().flatten().filter(is_wanted).collect())
    }

    /// The first that can link a module, which a clang without wasi-libc cannot.
    pub fn first_working(
        candidates: &[Self],
        is_cpp: bool,
        scratch: &Path,
    ) -> Result<usize, Failure> {
        let source = scratch.join(if is_cpp { "probe.cpp" } else { "probe.c" });
        let header = if is_cpp { "string" } else { "stdio.h" };
        std::fs::write(&source, format!("#include <{header}>\nint main(void) {{ return 0; }}\n"))?;
        let mut complaint = String::new();
        for (index, compiler) in candidates.iter().enumerate() {
            if compiler.family != Family::Clang {
                return Ok(index);
            }
            let mut command = compiler.command(is_cpp);
            let probed = tool::run(command.arg(&source).arg("-o").arg(scratch.join("probe.wasm")));
            complaint = match probed {
                Ok(ran) if ran.succeeded => return Ok(index),
                Ok(ran) => ran.stderr,
                Err(error) => format!("{error:#}"),
            };
        }
        let (language, more) = match is_cpp {
            true => (
                "C++",
                ". C++ also needs the packages libc++-dev-wasm32 and libc++abi-N-dev-wasm32, with \
                 clang's version for N",
            ),
            false => ("C", ""),
        };
        let error =
            complaint.lines().find(|line| line.contains("error")).or(complaint.lines().next());
        let evidence = error.map(|line| format!("\nclang said: {line}")).unwrap_or_default();
        Err(Failure::MissingTool(format!(
            "no compiler was found that builds {language} for wasm. {INSTALL}{more}.{evidence}"
        )))
    }

    /// The same compiler where it can build for this machine. wasi-sdk and Emscripten cannot.
    pub fn native(&self) -> Result<Self, Failure> {
        let system = [["clang", "clang++"], ["cc", "c++"]]
            .into_iter()
            .find_map(|[c, cpp]| on_path(c).map(|c| [c.clone(), c.with_file_name(cpp)]));
        let (family, programs) = match self.family {
            Family::Zig => (Family::Zig, Some(self.programs.clone())),
            _ => (Family::Clang, system),
        };
        let programs = programs.ok_or_else(|| {
            Failure::MissingTool(
                "the twin needs a native C compiler; run `apt install clang`".into(),
            )
        })?;
        Ok(Self { family, side: Side::Native, programs, target: Vec::new() })
    }

    pub fn program(&self, is_cpp: bool) -> &Path {
        &self.programs[usize::from(is_cpp)]
    }

    pub fn command(&self, is_cpp: bool) -> Command {
        let mut command = Command::new(self.program(is_cpp));
        if self.family == Family::Zig {
            command.arg(if is_cpp { "c++" } else { "cc" });
        }
        command.args(&self.target);
        command
    }

    /// The flags that decide how fast the code is.
    pub fn code_flags(&self, is_cpp: bool) -> Vec<String> {
        // Wasm has no fused multiply-add, so a twin that used it would give other results.
        let mut flags = vec!["-O2", "-ffp-contract=off"];
        // WASI's C++ library has no exceptions.
        flags.extend(is_cpp.then_some("-fno-exceptions"));
        // x86-64-v2 has the instructions of SIMD128 and popcnt, and no wider vectors.
        match (self.side, self.family, cfg!(target_arch = "x86_64")) {
            (Side::Wasm, ..) => flags.extend(WASM_FEATURES),
            (_, Family::Zig, true) => flags.push("-mcpu=x86_64_v2"),
            (_, Family::Zig, false) => flags.push("-mcpu=baseline"),
            (.., true) => flags.push("-march=x86-64-v2"),
            _ => {}
        }
        flags.into_iter().map(str::to_owned).collect()
    }

    /// The parts of POSIX that wasi-libc offers only on request, such as `clock`.
    pub fn emulations(&self) -> &'static [&'static str] {
        match (self.side, self.family) {
            (Side::Native, _) | (_, Family::Emcc) => &[],
            _ => &["process-clocks", "signal", "mman", "getpid"],
        }
    }

    /// Such as `clang 14.0.6`, or `zig cc, clang 20.1.2`.
    pub fn describe(&self) -> String {
        let flag = if self.family == Family::Emcc { "-v" } else { "--version" };
        let said = tool::run(self.command(false).arg(flag)).map(|ran| ran.stdout + &ran.stderr);
        // gcc's first line calls it by whatever name it was given, so `cc` needs a hint.
        let said = said.unwrap_or_default().replacen("cc (", "gcc (", 1);
        let name = crate::inspect::toolchain::compiler_named_in(said.as_bytes());
        let name = name.unwrap_or_else(|| self.program(false).display().to_string());
        match self.family {
            Family::WasiSdk => format!("{name} (wasi-sdk)"),
            Family::Zig => format!("{name} (zig cc)"),
            Family::Emcc => format!("{name} (emcc)"),
            Family::Clang => name,
        }
    }
}
