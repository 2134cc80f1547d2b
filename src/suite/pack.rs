//! `bundle`: a suite as a zip file, whose bytes depend on nothing but the files in it.

use super::bundle::{LABEL_PATH, Label};
use super::script::loads::Loads;
use super::script::resolve::Platform;
use super::{Case, MANIFEST_NAME, Settings};
use crate::build::BUILT_BY_EXTENSION;
use crate::files;
use crate::files::{has_extension, is_ignored, is_module, is_runnable};
use anyhow::{Context, Result, bail, ensure};
use std::collections::BTreeMap;
use std::io::{Seek, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use toml::{Table, Value};
use walkdir::{DirEntry, WalkDir};
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, DateTime, ZipWriter};

/// Where the files lie that only the settings name. No module in it counts as a case.
pub(super) const INPUTS: &str = ".wasmbench-inputs";

#[derive(Default)]
pub struct Contents {
    /// Each entry's path below `bench/<suite>`, and the file that it comes from.
    files: BTreeMap<PathBuf, PathBuf>,
    /// The tables of the bundle's manifest, by case.
    settings: BTreeMap<String, Table>,
    /// The files and folders that they name.
    inputs: Vec<PathBuf>,
}

impl Contents {
    /// `left_out` is the bundle itself, which may lie among the files.
    pub fn of(cases: &[Case], left_out: &Path) -> Result<Self> {
        let mut contents = Self::default();
        for case in cases {
            contents
                .add_case(case, left_out)
                .with_context(|| format!("cannot bundle {}", case.name))?;
        }
        Ok(contents)
    }

    fn add_case(&mut self, case: &Case, left_out: &Path) -> Result<()> {
        let extension = case.home.extension().unwrap_or_default();
        let module = Path::new(&case.module_name).with_added_extension(extension);
        let beside = |file: &Path| module.with_file_name(file.file_name().unwrap_or_default());
        if case.is_script() {
            self.add_script(case, &module)?;
        } else {
            self.add_built(module.clone(), &case.module)?;
        }
        if let Some(twin) = case.twin() {
            let mut entry =
                module.with_file_name("native").join(module.file_stem().unwrap_or_default());
            let is_library = has_extension(twin, &["so", "dylib"]);
            entry.add_extension(twin.extension().filter(|_| is_library).unwrap_or_default());
            self.add_built(entry, twin)?;
        }
        let own = &case.companions;
        for file in [&own.result, &own.stdout, &own.stderr, &own.script].into_iter().flatten() {
            self.add(beside(file), file)?;
        }
        self.add_settings(case, left_out)?;
        if !case.opens_files {
            return Ok(());
        }
        // Nothing tells which of the files around it a guest reads.
        let walk = WalkDir::new(case.folder()).min_depth(1).follow_links(true).into_iter();
        let is_wanted = |name: &std::ffi::OsStr| {
            !is_ignored(name) && name != "native" && name != "wasmbench-guest"
        };
        for entry in walk.filter_entry(|entry| is_wanted(entry.file_name())).flatten() {
            let file = entry.path();
            let is_ours = is_runnable(file)
                || has_extension(file, &["opts"])
                || ["wasm_test_index", MANIFEST_NAME].iter().any(|own| file.ends_with(own));
            if entry.file_type().is_file()
                && !is_ours
                && file.canonicalize().is_ok_and(|real| real != left_out)
            {
                let below = file.strip_prefix(case.folder())?;
                self.files.entry(module.with_file_name(below)).or_insert(file.to_owned());
            }
        }
        Ok(())
    }

    /// With all that it and its twin load, which must lie in the suite.
    fn add_script(&mut self, case: &Case, home: &Path) -> Result<()> {
        let own_folder = case.folder().canonicalize()?;
        let top = own_folder.ancestors().nth(home.iter().count() - 1).unwrap_or(&own_folder);
        for script in case.companions.script_twin.iter().chain([&case.module]) {
            for loads in [Platform::Node, Platform::Browser].map(|own| Loads::of(script, own)) {
                let manifests = loads.manifests().filter(|own| own.starts_with(top));
                for file in loads.files.iter().cloned().chain(manifests) {
                    let outside = || {
                        format!("it loads {}; bundle a folder that holds that too", file.display())
                    };
                    self.add(file.strip_prefix(top).with_context(outside)?.to_owned(), &file)?;
                }
            }
        }
        Ok(())
    }

    /// Without them, the bundle would measure something else.
    fn add_settings(&mut self, case: &Case, left_out: &Path) -> Result<()> {
        let Settings {
            args,
            env,
            stdin,
            dirs,
            allocator,
            preload,
            stub_imports,
            ignore_stdout,
            timeout,
            ..
        } = &*case.settings;
        let stdin = stdin.as_ref().map(|file| self.add_input(file, left_out)).transpose()?;
        let grant = |own: &super::Grant| {
            Ok(format!("{}::{}", self.add_input(&own.host, left_out)?, own.guest))
        };
        let dirs = dirs
            .as_ref()
            .map(|all| all.iter().map(grant).collect::<Result<Vec<_>>>())
            .transpose()?;
        let mut preloads = Table::new();
        for (name, file) in preload {
            preloads.insert(
                name.clone(),
                self.add_named_input(file)?.to_string_lossy().as_ref().into(),
            );
        }
        if let Some(call) = &case.invocation {
            let files = call.files().map(|file| Ok((file, self.add_named_input(file)?)));
            let files = files.collect::<Result<BTreeMap<_, _>>>()?;
            let table = self.settings.entry(case.module_name.clone()).or_default();
            let calls = table.entry("invoke").or_insert(Value::Array(Vec::new()));
            calls
                .as_array_mut()
                .context("a list")?
                .push(call.with_files(|file| files[file].clone()).to_string().into());
        }
        let entries = [
            (&case.name, "args", args.clone().map(Value::from)),
            (&case.name, "env", Some(env.clone().into()).filter(|_| !env.is_empty())),
            (&case.name, "stdin", stdin.map(Value::from)),
            (&case.name, "dirs", dirs.map(Value::from)),
            (&case.name, "ignore-stdout", ignore_stdout.map(Value::from)),
            (&case.name, "time-scope", case.settings.times_instances().then(|| "instance".into())),
            (&case.name, "timeout", timeout.map(Value::from)),
            (&case.name, "stub-imports", stub_imports.map(Value::try_from).transpose()?),
            (&case.module_name, "allocator", allocator.clone().map(Value::from)),
            (
                &case.module_name,
                "preload",
                Some(preloads.clone().into()).filter(|_| !preloads.is_empty()),
            ),
        ];
        for (name, key, value) in entries {
            if let Some(value) = value {
                self.settings.entry(name.clone()).or_default().insert(key.into(), value);
            }
        }
        Ok(())
    }

    /// For a file whose name matters.
    fn add_named_input(&mut self, file: &Path) -> Result<PathBuf> {
        let index = self.inputs.iter().position(|known| known == file).unwrap_or_else(|| {
            self.inputs.push(file.to_owned());
            self.inputs.len() - 1
        });
        let entry = Path::new(INPUTS)
            .join(format!("named-{index}"))
            .join(file.file_name().unwrap_or_default());
        self.add(entry.clone(), file).map(|()| entry)
    }

    /// Returns where the file or folder will lie.
    fn add_input(&mut self, path: &Path, left_out: &Path) -> Result<String> {
        if let Some(index) = self.inputs.iter().position(|known| known == path) {
            return Ok(format!("{INPUTS}/{index}"));
        }
        let entry = format!("{INPUTS}/{}", self.inputs.len());
        self.inputs.push(path.to_owned());
        let walk = WalkDir::new(path).follow_links(true).into_iter();
        let is_wanted = |own: &DirEntry| own.depth() == 0 || !is_ignored(own.file_name());
        for found in walk.filter_entry(is_wanted) {
            let file = found?.into_path();
            if file.is_file() && file.canonicalize().is_ok_and(|real| real != left_out) {
                let below = file.strip_prefix(path)?;
                self.files.insert(Path::new(&entry).iter().chain(below).collect(), file);
            }
        }
        Ok(entry)
    }

    fn add_built(&mut self, entry: PathBuf, file: &Path) -> Result<()> {
        let note = file.with_added_extension(BUILT_BY_EXTENSION);
        if note.is_file() {
            self.add(entry.with_added_extension(BUILT_BY_EXTENSION), &note)?;
        }
        self.add(entry, file)
    }

    fn add(&mut self, entry: PathBuf, file: &Path) -> Result<()> {
        match self.files.insert(entry.clone(), file.to_owned()) {
            Some(other)
                if other != file && files::read_file(&other)? != files::read_file(file)? =>
            {
                bail!(
                    "{} and {} would both be {}; bundle their folders apart",
                    other.display(),
                    file.display(),
                    entry.display()
                )
            }
            _ => Ok(()),
        }
    }

    pub fn write(&self, suite: &str, target: impl Write + Seek) -> Result<()> {
        let options = SimpleFileOptions::default()
            .compression_method(CompressionMethod::Deflated)
            .last_modified_time(DateTime::default());
        let mut zip = ZipWriter::new(target);
        zip.start_file(LABEL_PATH, options.unix_permissions(0o644))?;
        zip.write_all(&serde_json::to_vec(&Label::of_this_machine())?)?;
        if !self.settings.is_empty() {
            zip.start_file(
                format!("bench/{suite}/{MANIFEST_NAME}"),
                options.unix_permissions(0o644),
            )?;
            zip.write_all(
                toml::to_string(&BTreeMap::from([("case", &self.settings)]))?.as_bytes(),
            )?;
        }
        for (entry, file) in &self.files {
            let failed = || format!("cannot read {}", file.display());
            let bytes = files::read_file(file).with_context(failed)?;
            let name = entry.to_str().with_context(|| {
                format!("{} has a name that is not UTF-8; rename it", file.display())
            })?;
            ensure!(
                !name.contains('\\'),
                "{} has a backslash in its name; rename it",
                file.display()
            );
            let may_run = file.metadata()?.permissions().mode() & 0o100 != 0 && !is_module(entry);
            zip.start_file(
                format!("bench/{suite}/{name}"),
                options.unix_permissions(if may_run { 0o755 } else { 0o644 }),
            )?;
            zip.write_all(&bytes)?;
        }
        zip.finish()?;
        Ok(())
    }
}
