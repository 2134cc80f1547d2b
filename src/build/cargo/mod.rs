//! Builds a Cargo target twice. Cargo decides what has changed.
//!
//! Cargo works in a mirror of the workspace, whose manifests name our stand-ins. The project's own
//! files, its lock file included, are only read.

mod advice;
mod bench_code;
mod dependencies;
mod manifests;
mod profile;
mod stand_ins;
mod targets;
mod toolchain;
mod workspace;

pub use targets::{Target, workspace_root};

use super::language::{Built, Compiled, Language, Search, Unit};
use super::mirror::{self, Entry};
use super::remedies::TALC;
use super::{Failure, Side, Site, listed, short_hash};
use crate::files;
use crate::inspect::{Shape, drive};
use bench_code::BenchCode;
use cargo_metadata::{Artifact, Message};
use manifests::{Bench, Rewriter};
use targets::Kind;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, SystemTime};
use toolchain::{FLAGS_SEPARATOR, FLAGS_VARIABLE, Toolchain};
use workspace::{LOCK_FILE, Workspace};

pub const CARGO_MANIFEST: &str = "Cargo.toml";

/// It goes at the end of a bench's first file, where it moves no line.
const EXPORT_MAIN: &str =
    "\nextern crate wasmbench_harness as __wasmbench;\n__wasmbench::export_main!(main);\n";
/// The same for libtest. The file may be a library's, which is also compiled as that.
const EXPORT_LIBTEST: &str = "\n#[cfg(test)] #[macro_use(bench)] extern crate test as __libtest;\n\
    #[cfg(test)] extern crate wasmbench_harness as __wasmbench;\n\
    #[cfg(test)] __wasmbench::export_main!(crate::__libtest::main);\n";
/// What a bench has that exports cases by itself.
const EXPORT_MARKS: [&str; 3] = ["wasmbench_guest", "no_mangle", "export_name"];

impl Language for Target {
    fn find(search: &mut Search) -> anyhow::Result<()> {
        let (packages, mut all) =
            (search.folders_with(|file| file.ends_with(CARGO_MANIFEST)), Vec::new());
        for file in search.files.iter().filter(|file| file.ends_with(CARGO_MANIFEST)) {
            let is_nested = file.ancestors().skip(2).any(|above| packages.contains(above));
            match targets::targets(search.folder, file, &mut search.found.warnings) {
                Ok(targets) => all.extend(targets),
                // Somebody else's broken manifest must not keep the modules beside it from running.
                Err(_) if !search.takes_all => {}
                // It may be a template, or the input of a test.
                Err(error) if is_nested => {
                    search.found.warnings.push(format!("{error}, so it is left out"))
                }
                Err(error) => return Err(error),
            }
        }
        all.into_iter().for_each(|target| search.consider(target.into_unit()));
        Ok(())
    }

    fn build(&self, site: &Site, unit: &Unit) -> Result<Built, Failure> {
        Build::new(site, self, &site.sources.join(&unit.file))?.both_sides()
    }

    fn shipped(&self) -> Option<Unit> {
        let (name, required_features) = (self.cdylib.clone()?, Vec::new());
        Some(
            Self {
                name,
                kind: Kind::Library,
                required_features,
                has_libtest: false,
                ..self.clone()
            }
            .into_unit(),
        )
    }
}

impl Target {
    fn into_unit(self) -> Unit {
        let home = self.manifest.with_file_name(format!("{}.wasm", self.name));
        Unit { home, file: self.manifest.clone(), role: self.role, language: Box::new(self) }
    }
}

struct Build<'a> {
    site: &'a Site<'a>,
    target: &'a Target,
    manifest: &'a Path,
    toolchain: Toolchain<'a>,
    workspace: Workspace,
    /// The package's folder, below the workspace's.
    package: PathBuf,
    /// What all targets of the workspace share.
    cache: PathBuf,
    /// It stands for the workspace's folder.
    mirror: PathBuf,
    /// How many folders above that are mirrored too, since the bench may include their files.
    folders_above: usize,
    /// A bench's first file, below the workspace's folder, and all its code.
    bench: Option<(PathBuf, BenchCode)>,
    /// The bench's `main` offers benchmarks to a stand-in.
    offers_benchmarks: bool,
}

impl<'a> Build<'a> {
    fn new(site: &'a Site, target: &'a Target, manifest: &'a Path) -> Result<Self, Failure> {
        let folder = manifest.parent().unwrap_or(site.sources);
        let toolchain = Toolchain::find(folder, site.builder.options, target.kind)?;
        let workspace = Workspace::read(toolchain.cargo()?)?;
        let below = workspace.below(manifest)?;
        let package = below.parent().unwrap_or(&below).to_owned();
        let mut bench = None;
        if target.kind == Kind::Bench {
            let source = workspace.source(&workspace.root.join(&below), target)?;
            bench = Some((workspace.below(source)?, BenchCode::read(source)));
        }
        let offers_benchmarks = target.has_libtest
            || bench.as_ref().is_some_and(|(_, code)| {
                workspace.offers_benchmarks(&package, &|name| code.uses_crate(name))
            });
        let cache = site.cache.join(format!("cargo-{}", short_hash(&workspace.root)));
        let mirror =
            cache.join(format!("{}-{}", target.name, short_hash(&(&package, target.kind))));
        let reaches_up = |count: &usize| {
            bench.as_ref().is_some_and(|(_, code)| code.mentions(&[&"../".repeat(count + 1)]))
        };
        let names: Vec<_> = workspace.root.iter().skip(1).collect();
        let folders_above = (1..=names.len()).take_while(reaches_up).count();
        let mirror = mirror
            .join(PathBuf::from_iter(&names[names.len() - folders_above..]))
            .components()
            .collect();
        Ok(Self {
            site,
            target,
            manifest,
            toolchain,
            workspace,
            package,
            cache,
            mirror,
            folders_above,
            bench,
            offers_benchmarks,
        })
    }

    fn both_sides(self) -> Result<Built, Failure> {
        let module = self.compile_module();
        let exports_cases = |own: &Compiled| {
            files::read_file(&own.file).is_ok_and(|bytes| drive::exports_cases(&bytes))
        };
        let lists_cases = |own: &Compiled| {
            let shape = files::read_file(&own.file).ok().and_then(|bytes| Shape::of(&bytes).ok());
            shape.is_some_and(|shape| shape.functions.contains_key(drive::LISTED))
        };
        if let Some((_, code)) = &self.bench
            && !self.offers_benchmarks
            && !code.mentions(&EXPORT_MARKS)
            && !module.as_ref().is_ok_and(exports_cases)
        {
            return Err(Failure::Unsupported(
                "its harness is not criterion, divan, libtest or wasmbench-guest, so nothing says \
                 what to time"
                    .into(),
            ));
        }
        let module = module?;
        // A `#![cfg]` at its top can leave a bench empty.
        if self.bench.is_some()
            && self.offers_benchmarks
            && !exports_cases(&module)
            && !lists_cases(&module)
        {
            return Err(listed::no_benchmark());
        }
        let twin = self.twin();
        let is_library = self.target.kind != Kind::Program;

        // `env!("CARGO_MANIFEST_DIR")` leads into the mirror.
        let readable = (self.workspace.root, self.mirror.to_string_lossy().into_owned());
        Ok(Built {
            module,
            twin,
            is_library,
            readable: self.offers_benchmarks.then_some(readable),
            linked: Vec::new(),
        })
    }

    fn twin(&self) -> Result<Compiled, Failure> {
        // It is the twin that lists a harness's benchmarks.
        match self.site.builder.options.needs_no_twin && !self.offers_benchmarks {
            true => Err(Failure::Unsupported("no twin was asked for".into())),
            false => self.compile(Side::Native),
        }
    }

    /// A macro can use a crate that the bench never names. Then the compiler's error names it.
    fn compile_module(&self) -> Result<Compiled, Failure> {
        let mut demanded = BTreeSet::new();
        loop {
            self.update_mirror(&demanded)?;
            let compiled = self.compile(Side::Wasm);
            let (Err(Failure::Failed(said)), Some(_)) = (&compiled, &self.bench) else {
                return compiled;
            };
            let is_missing = |name: &&String| {
                let quoted = format!("`{}`", name.replace('-', "_"));
                said.lines().any(|line| line.starts_with("error[E04") && line.contains(&quoted))
            };
            let known = demanded.len();
            let declared = self.workspace.dev_dependencies(&self.package);
            demanded.extend(declared.filter(is_missing).cloned());
            if demanded.len() == known {
                return compiled;
            }
        }
    }

    fn update_mirror(&self, demanded: &BTreeSet<String>) -> Result<(), Failure> {
        let Self { workspace, mirror, .. } = self;
        let uses = |name: &str| self.bench.as_ref().is_some_and(|(_, code)| code.uses_crate(name));
        let bench = self.bench.as_ref().map(|(source, code)| Bench {
            name: &self.target.name,
            source: source.clone(),
            uses: &uses,
            demanded,
            needs_clock: code.mentions(&["iter_custom"]),
            has_libtest: self.target.has_libtest,
        });
        let uses_talc = self.site.builder.options.uses_talc;
        let fixes_seed = self.target.kind != Kind::Program;
        let rewriter =
            Rewriter { workspace, mirror, package: &self.package, bench, fixes_seed, uses_talc };
        let mut entries = BTreeMap::new();
        let mut lock_origin = workspace.lock.clone();
        for (folder, manifest) in rewriter.manifests() {
            lock_origin += &manifest.to_string();
            entries.insert(folder.join(CARGO_MANIFEST), Entry::File(manifest.to_string()));
        }
        let exports = if self.target.has_libtest { EXPORT_LIBTEST } else { EXPORT_MAIN };
        let additions = [(self.offers_benchmarks, exports), (uses_talc, "\n"), (uses_talc, TALC.1)];
        let added: String = additions
            .into_iter()
            .filter(|(is_wanted, _)| *is_wanted)
            .map(|(_, code)| code)
            .collect();
        if !added.is_empty() {
            let source = workspace
                .source(&workspace.root.join(&self.package).join(CARGO_MANIFEST), self.target)?;
            entries
                .insert(workspace.below(source)?, Entry::File(files::read_text(source)? + &added));
        }
        let crates = self.cache.join("crates");
        for (path, text) in stand_ins::files(&workspace.lock.parse().unwrap_or_default()) {
            mirror::write_if_changed(&crates.join(path), &text)?;
        }
        entries.insert(stand_ins::FOLDER.into(), Entry::Link(crates));
        entries.insert(LOCK_FILE.into(), Entry::Kept);
        let [top, original] = [mirror, &workspace.root]
            .map(|folder| folder.ancestors().nth(self.folders_above).unwrap_or(folder));
        let below = mirror.strip_prefix(top).unwrap_or(mirror);
        mirror::update(
            top,
            original,
            entries.into_iter().map(|(path, entry)| (below.join(path), entry)).collect(),
        )?;
        // Cargo drops what is unused from the mirror's lock file, so that holds only for these manifests.
        let lock = mirror.join(LOCK_FILE);
        let origin = top.with_added_extension("lock");
        if mirror::write_if_changed(&origin, &lock_origin)? || !lock.exists() {
            std::fs::write(&lock, &workspace.lock)?;
        }
        Ok(())
    }

    fn command(
        &self,
        side: Side,
        flags: &[String],
        settings: &[String],
    ) -> Result<Command, Failure> {
        let (target, options) = (self.target, self.site.builder.options);
        let mut command = self.toolchain.cargo()?;
        command.args(["rustc", "--quiet", "--message-format=json-render-diagnostics"]);
        command.args(["--color=never", "--target", self.toolchain.triple(side), "--manifest-path"]);
        command.arg(self.mirror.join(&self.package).join(CARGO_MANIFEST));
        let output =
            self.cache.join(if options.has_line_tables { "target-lines" } else { "target" });
        for variable in ["CARGO_TARGET_DIR", "CARGO_BUILD_BUILD_DIR", "CARGO_TARGET_TMPDIR"] {
            command.env(variable, &output);
        }
        // Such a bench is written for nightly Rust.
        command.envs(target.has_libtest.then_some(("RUSTC_BOOTSTRAP", "1")));
        // A stand-in may draw warnings that the real crate does not, and a project may deny them.
        let lints =
            ["--cap-lints=warn", "-Awarnings"].into_iter().filter(|_| self.offers_benchmarks);
        let paths = if side == Side::Wasm { self.toolchain.path_flags()? } else { Vec::new() };
        // As keys of the profile, they would change the hashes in names, and so the order of functions.
        let lines =
            ["-Cdebuginfo=1", "-Cstrip=none"].into_iter().filter(|_| options.has_line_tables);
        let flags =
            [flags, &paths, &lints.chain(lines).map(str::to_owned).collect::<Vec<_>>()].concat();
        command.env(FLAGS_VARIABLE, flags.join(FLAGS_SEPARATOR));
        // Asked for `bench` itself, Cargo would build a library's tests.
        command.args(["--profile", profile::NAME]);
        // Profiles need the names of functions, and `size` should not count debug information.
        for setting in ["inherits=bench", "strip=debuginfo"]
            .into_iter()
            .chain(settings.iter().map(String::as_str))
        {
            command.args(["--config", &profile::as_config(setting)]);
        }
        let features = options.features.iter().chain(&target.required_features);
        command.args(features.map(|feature| format!("--features={feature}")));
        command.args(options.all_features.then_some("--all-features"));
        command.args(options.no_default_features.then_some("--no-default-features"));
        command.args(match target.kind {
            Kind::Library => vec!["--lib", "--crate-type=cdylib"],
            Kind::Bench => vec!["--example", &target.name, "--", "--cfg=test", "-Adead_code"],
            Kind::Program => vec!["--bin", &target.name],
        });
        Ok(command)
    }

    fn compile(&self, side: Side) -> Result<Compiled, Failure> {
        let (triple, mut flags) = (self.toolchain.triple(side), self.toolchain.flags(side)?);
        let options = self.site.builder.options;
        // Such a twin only lists names, so one quick build serves every setting.
        let only_lists = options.needs_no_twin && side == Side::Native;
        let settings = if only_lists {
            &["opt-level=0".into(), "lto=off".into()]
        } else {
            &options.cargo_profile[..]
        };
        let settings: Vec<String> =
            settings.iter().cloned().chain(profile::take_lto(&mut flags)).collect();
        // Any newer file in a package would run its build script again.
        let long_ago = SystemTime::UNIX_EPOCH + Duration::from_secs(1);
        mirror::set_time(&self.mirror.join(LOCK_FILE), long_ago)?;
        let task = format!("building {} for {triple}", self.target.name);
        let ran = self.site.run_announced(&mut self.command(side, &flags, &settings)?, &task)?;
        let [mirror, root] = [&self.mirror, &self.workspace.root].map(|own| own.to_string_lossy());
        let said = ran.stderr.replace(&*mirror, &root);
        let artifact = |message| {
            if let Ok(Message::CompilerArtifact(made)) = message { Some(made) } else { None }
        };
        let last = Message::parse_stream(ran.stdout.as_bytes()).filter_map(artifact).last();
        let Some(Artifact { filenames, profile, fresh, .. }) = last.filter(|_| ran.succeeded)
        else {
            let has_async = self.bench.as_ref().is_some_and(|(_, own)| own.mentions(&["async"]));
            return Err(advice::failure(&said, &self.target.package, triple, has_async));
        };
        if !fresh && side == Side::Wasm {
            self.site.show_warnings(said);
        }
        let file = filenames.into_iter().next();
        let file = file.ok_or(Failure::Failed("Cargo made no file".into()))?.into();
        let shown = [format!("--target {triple}"), format!("-Copt-level={}", profile.opt_level)];
        let settings = profile::settings(
            &self.workspace.root,
            self.manifest.parent().unwrap_or(self.manifest),
            &settings,
        );
        let features = [
            (!options.features.is_empty())
                .then(|| format!("--features={}", options.features.join(","))),
            options.all_features.then(|| "--all-features".into()),
            options.no_default_features.then(|| "--no-default-features".into()),
        ];
        let settings = settings.into_iter().map(|setting| format!("-C{setting}"));
        let flags =
            shown.into_iter().chain(settings).chain(flags).chain(features.into_iter().flatten());
        Ok(Compiled { file, compiler: None, flags: flags.collect() })
    }
}
