//! Builds a Go package twice: its benchmarks, or else its `main`. Go decides what has changed.
//!
//! Files are added and replaced through Go's `-overlay`, so the project's own are only read.

mod packages;

pub use packages::Package;

use super::language::{Built, Compiled, Language, Role, Search, Unit};
use super::mirror::write_if_changed;
use super::{Failure, Side, Site, short_hash, tool};
use crate::{files, os};
use packages::GO_MANIFEST;
use regex::Regex;
use serde::Deserialize;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Command;

/// A module has one thread. With more, the twin's collector would work on other cores for free.
const ONE_THREAD: &str = "package main\n\nimport wasmbenchRuntime \"runtime\"\n\nfunc init() { \
                          wasmbenchRuntime.GOMAXPROCS(1) }\n";
/// They join the package `testing`.
const HARNESS: [(&str, &str); 3] = [
    ("wasmbench.go", include_str!("../embedded/go/wasmbench.go")),
    ("wasmbench_native.go", include_str!("../embedded/go/wasmbench_native.go")),
    ("wasmbench_wasip1.go", include_str!("../embedded/go/wasmbench_wasip1.go")),
];
/// The methods that `wasmbench.go` defines anew. The originals get other names.
const REPLACED: &str =
    r"(?m)^(func \(\w+ \*(?:B|M|common)\) )(Run|Loop|StartTimer|StopTimer|ResetTimer|log)\(";

#[derive(Deserialize)]
#[serde(rename_all = "UPPERCASE")]
struct Environment {
    goroot: PathBuf,
    goversion: String,
}

struct Build<'a> {
    site: &'a Site<'a>,
    package: &'a Package,
    folder: PathBuf,
    /// For the overlay and for what Go writes.
    work: PathBuf,
    goroot: PathBuf,
    version: String,
}

impl Language for Package {
    /// Beside other sources, Go files without a module are taken for somebody's scripts.
    fn find(search: &mut Search) -> anyhow::Result<()> {
        let is_alone = search.found.units.is_empty() && !search.found.has_modules;
        let real = search.folder.canonicalize().unwrap_or_default();
        for package in packages::packages(search.folder, search.files) {
            if is_alone || module_root(&real.join(&package.source)).is_some() {
                let role = if package.has_benchmarks { Role::Benchmarks } else { Role::Program };
                let (home, file) = (package.home.clone(), package.source.clone());
                search.consider(Unit { home, file, role, language: Box::new(package) });
            }
        }
        Ok(())
    }

    fn build(&self, site: &Site, unit: &Unit) -> Result<Built, Failure> {
        let source = site.sources.join(&unit.file);
        let build = Build::new(site, self, &source)?;
        build.write_overlay()?;
        Ok(Built {
            module: build.compile(Side::Wasm)?,
            twin: build.compile(Side::Native),
            is_library: self.has_benchmarks,
            // Benchmarks often read `../testdata`.
            readable: module_root(&source)
                .filter(|_| self.has_benchmarks)
                .map(|root| (root.to_owned(), "/".into())),
            linked: Vec::new(),
        })
    }
}

fn module_root(source: &Path) -> Option<&Path> {
    source.ancestors().find(|folder| folder.join(GO_MANIFEST).is_file())
}

impl<'a> Build<'a> {
    fn new(site: &'a Site, package: &'a Package, source: &Path) -> Result<Self, Failure> {
        let folder = source.with_file_name("");
        let go = os::on_path("go")
            .ok_or(Failure::MissingTool("go is not on PATH; install Go 1.24 or later".into()))?;
        let asked = ["env", "-json", "GOROOT", "GOVERSION"];
        let ran = tool::run(Command::new(go).args(asked).current_dir(&folder))?;
        let Environment { goroot, goversion: version } = serde_json::from_str(&ran.stdout)
            .map_err(|_| Failure::Failed(format!("Go cannot read it:\n{}", ran.stderr)))?;
        // `wasip1` came with 1.21, and `go:wasmexport` with 1.24.
        let least = if package.has_benchmarks { 24 } else { 21 };
        let minor =
            version.split(|c: char| !c.is_ascii_digit()).filter(|own| !own.is_empty()).nth(1);
        if minor.and_then(|minor| minor.parse::<u32>().ok()).is_some_and(|minor| minor < least) {
            let advice =
                format!("it needs Go 1.{least} or later, and this is {version}; upgrade it");
            return Err(Failure::MissingTool(advice));
        }
        // Go refuses to overlay a toolchain that it has downloaded, unless that goes by another name.
        let link = site.cache.join(format!("goroot-{}", short_hash(&goroot)));
        if !link.is_symlink() {
            std::os::unix::fs::symlink(goroot, &link)?;
        }
        let work = site.output.join(".go").join(short_hash(&package.home));
        Ok(Self { site, package, folder, work, goroot: link, version })
    }

    fn write_overlay(&self) -> Result<(), Failure> {
        let mut texts = BTreeMap::new();
        if self.package.has_benchmarks {
            let testing = self.goroot.join("src/testing");
            texts.extend(HARNESS.map(|(name, text)| (testing.join(name), text.to_owned())));
            let replaced = Regex::new(REPLACED).expect("it is valid");
            for file in ["benchmark.go", "testing.go"].map(|name| testing.join(name)) {
                let code = files::read_text(&file)?;
                texts.insert(file, replaced.replace_all(&code, "${1}original${2}(").into_owned());
            }
        } else {
            texts.insert(self.folder.join("wasmbench_one_thread.go"), ONE_THREAD.to_owned());
        }
        let mut overlay = BTreeMap::new();
        for (path, text) in texts {
            let copy = self.work.join(path.file_name().unwrap_or_default());
            write_if_changed(&copy, &text)?;
            overlay.insert(path, copy);
        }
        let json = serde_json::to_string(&BTreeMap::from([("Replace", overlay)]));
        write_if_changed(&self.work.join("overlay.json"), &json.map_err(anyhow::Error::from)?)?;
        Ok(())
    }

    fn variables(&self, side: Side) -> Vec<(&'static str, &'static str)> {
        // A library needs cgo. x86-64-v2 is what twins in other languages get.
        let cgo = if self.package.has_benchmarks { "1" } else { "0" };
        match side {
            Side::Wasm => vec![("GOOS", "wasip1"), ("GOARCH", "wasm"), ("CGO_ENABLED", "0")],
            Side::Native if cfg!(target_arch = "x86_64") => {
                vec![("GOAMD64", "v2"), ("CGO_ENABLED", cgo)]
            }
            Side::Native => vec![("CGO_ENABLED", cgo)],
        }
    }

    fn compile(&self, side: Side) -> Result<Compiled, Failure> {
        let (variables, flags) =
            (self.variables(side), self.site.builder.options.extra_flags(side)?);
        let mut command = Command::new(self.goroot.join("bin/go"));
        command.current_dir(&self.folder).env_remove("GOOS").env_remove("GOARCH");
        command.env("GOROOT", &self.goroot).env("GOTOOLCHAIN", "local").env("GO111MODULE", "auto");
        command.envs(variables.iter().copied());
        if self.package.has_benchmarks {
            command.args(["test", "-c", "-vet=off", "-buildmode=c-shared"]);
        } else {
            command.arg("build");
        }
        if self.package.has_benchmarks && side == Side::Native && std::env::var_os("CC").is_none() {
            let missing = "the twin needs a C compiler for cgo; run `apt install gcc`";
            let compiler = ["cc", "gcc", "clang"].into_iter().find_map(os::on_path);
            command.env("CC", compiler.ok_or(Failure::MissingTool(missing.into()))?);
        }
        let file = self.work.join(if side == Side::Wasm { "module.wasm" } else { "twin" });
        // With its path or commit in it, a module would differ from checkout to checkout.
        command.args(["-trimpath", "-buildvcs=false"]).args(&flags);
        command.arg("-overlay").arg(self.work.join("overlay.json")).arg("-o").arg(&file);
        let target = if side == Side::Wasm { "wasip1" } else { "this machine" };
        let task =
            format!("building {} for {target}", self.package.home.with_extension("").display());
        let ran = self.site.run_announced(&mut command, &task)?;
        let is_left_out = ran.stdout.contains("[no test files]")
            || ran.stderr.contains("build constraints exclude all Go files in");
        if is_left_out && side == Side::Native {
            return Err(Failure::Unsupported("its benchmarks are only for wasm".into()));
        } else if ran.stdout.contains("[no test files]") {
            return Err(Failure::Unsupported("its benchmarks are left out for wasm".into()));
        } else if !ran.succeeded {
            return Err(Failure::Failed(format!(
                "it does not build for {target}. A file that cannot can be left out with \
                 `//go:build !wasip1`, and tags go in --flags.\n{}",
                ran.stderr
            )));
        }
        let variables = variables.iter().map(|(name, value)| format!("{name}={value}"));
        Ok(Compiled {
            file,
            compiler: Some(self.version.replacen("go", "go ", 1)),
            flags: variables.chain(flags).collect(),
        })
    }
}
