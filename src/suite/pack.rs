//! `bundle`: a suite as a zip file, whose bytes depend on nothing but the files in it.

use super::bundle::{LABEL_PATH, Label};
use super::{Case, Code, Grant, Invoke, MANIFEST_NAME, Settings, invoke};
use crate::build::BUILT_BY_EXTENSION;
use crate::files::{has_extension, is_ignored, is_module, is_runnable};
use crate::inspect::invocation::Invocation;
use crate::{files, text};
use anyhow::{Context, Result, bail, ensure};
use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::io::{Seek, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use toml::Table;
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
    /// The bundle itself, which may lie among the files.
    left_out: PathBuf,
}

impl Contents {
    pub fn of(cases: &[Case], left_out: PathBuf) -> Result<Self> {
        let mut contents = Self { left_out, ..Self::default() };
        for case in cases {
            contents
                .add_case(case, cases)
                .with_context(|| format!("cannot bundle {}", case.name))?;
        }
        Ok(contents)
    }

    fn add_case(&mut self, case: &Case, all: &[Case]) -> Result<()> {
        case.require_copyable()?;
        let extension = case.home.extension().unwrap_or_default();
        let module = Path::new(&case.module_name).with_added_extension(extension);
        let folder = case.folder().canonicalize()?;
        let top = folder.ancestors().nth(module.iter().count() - 1).unwrap_or(&folder);
        self.add_code(case, &module, top)?;
        let companions = &case.companions;
        for file in [
            &companions.result,
            &companions.stdout,
            &companions.stderr,
            &companions.script,
            &companions.twin_result,
        ]
        .into_iter()
        .flatten()
        {
            self.add(module.with_file_name(file.file_name().unwrap_or_default()), file)?;
        }
        // A project's path is no business of the bundle's, unless the module knows it.
        let is_known = |project: &Grant| {
            files::read_file(case.code.file())
                .is_ok_and(|bytes| text::holds(&bytes, &project.guest))
        };
        let project = case
            .settings
            .project
            .clone()
            .filter(|project| case.uses.files && is_known(project))
            .and_then(|project| {
                Some(Grant {
                    host: Path::new(".")
                        .join(project.host.canonicalize().ok()?.strip_prefix(top).ok()?),
                    ..project
                })
            });
        if case.uses.files {
            self.add_surroundings(
                &project.as_ref().map_or(folder.clone(), |project| top.join(&project.host)),
                top,
            )?;
        }
        let siblings: Vec<&Case> =
            all.iter().filter(|other| other.module_name == case.module_name).collect();
        let of_module =
            self.table(Settings { project, ..(*case.module_settings).clone() }, &siblings)?;
        let mut of_case =
            self.table(Settings { project: None, ..(*case.settings).clone() }, &siblings)?;
        of_case.retain(|key, value| of_module.get(key) != Some(value));
        for (name, table) in [(&case.module_name, of_module), (&case.name, of_case)] {
            if !table.is_empty() {
                self.settings.entry(name.clone()).or_default().extend(table);
            }
        }
        Ok(())
    }

    /// With its twin, and all that the two load, which must lie below `top`.
    fn add_code(&mut self, case: &Case, module: &Path, top: &Path) -> Result<()> {
        if let Code::Module(file) = &case.code {
            self.add_built(module.to_owned(), file)?;
        }
        let script_twin = case.companions.script_twin.clone().map(Code::Script);
        for loads in script_twin.iter().chain([&case.code]).flat_map(Code::loads) {
            let manifests = loads.manifests().filter(|manifest| manifest.starts_with(top));
            for file in loads.files.iter().cloned().chain(manifests) {
                let outside =
                    || format!("it loads {}; bundle a folder that holds that too", file.display());
                self.add(file.strip_prefix(top).with_context(outside)?.to_owned(), &file)?;
            }
        }
        let Some(twin) = case.twin() else { return Ok(()) };
        let mut entry =
            module.with_file_name("native").join(module.file_stem().unwrap_or_default());
        let is_library = has_extension(twin, &["so", "dylib"]);
        entry.add_extension(twin.extension().filter(|_| is_library).unwrap_or_default());
        self.add_built(entry, twin)
    }

    /// Nothing tells which of the files around it a guest reads.
    fn add_surroundings(&mut self, folder: &Path, top: &Path) -> Result<()> {
        for file in self.files_below(folder, is_ignored).flatten().collect::<Vec<_>>() {
            let below = file.strip_prefix(top)?;
            let is_ours = is_runnable(&file)
                || has_extension(&file, &["opts"])
                || below.iter().any(|part| {
                    ["wasm_test_index", MANIFEST_NAME, "native", "wasmbench-guest"]
                        .iter()
                        .any(|name| part == *name)
                });
            if !is_ours {
                self.files.entry(below.to_owned()).or_insert(file.clone());
            }
        }
        Ok(())
    }

    fn files_below(
        &self,
        root: &Path,
        is_left_out: fn(&OsStr) -> bool,
    ) -> impl Iterator<Item = walkdir::Result<PathBuf>> {
        let walk = WalkDir::new(root).follow_links(true).into_iter();
        let walk =
            walk.filter_entry(move |entry| entry.depth() == 0 || !is_left_out(entry.file_name()));
        let is_wanted = |file: &PathBuf| {
            file.is_file() && file.canonicalize().is_ok_and(|real| real != self.left_out)
        };
        walk.map(|entry| entry.map(DirEntry::into_path))
            .filter(move |file| file.as_ref().map_or(true, is_wanted))
    }

    /// Every setting, with the files that it names. The engines are the choice of whoever runs the
    /// bundle, and the twin has its own place.
    fn table(&mut self, mut settings: Settings, cases: &[&Case]) -> Result<Table> {
        (settings.engine, settings.twin) = (None, None);
        let (calls, project) = (settings.invoke.take(), settings.project.take());
        for (_, path) in settings.paths() {
            let files =
                self.files_below(path, files::is_bookkeeping).collect::<Result<Vec<_>, _>>()?;
            *path = self.add_input(path, &files)?;
        }
        let calls = calls.map(|calls| {
            calls.iter().filter_map(|call| self.add_call(call, cases).transpose()).collect()
        });
        settings.invoke = calls.transpose()?.filter(|calls: &Vec<_>| !calls.is_empty());
        Ok(Table::try_from(Settings { project, ..settings })?)
    }

    /// With the payloads of these cases. Its patterns stay, since they decide the cases' names.
    fn add_call(&mut self, invoke: &Invoke, cases: &[&Case]) -> Result<Option<Invoke>> {
        let chosen: Vec<&Invocation> = cases
            .iter()
            .filter_map(|case| case.invocation.as_ref())
            .filter(|call| call.name == invoke.export())
            .collect();
        let Some(call) = invoke.text.parse::<Invocation>().ok().filter(|_| !chosen.is_empty())
        else {
            return Ok(None);
        };
        let mut moved = BTreeMap::new();
        for pattern in call.files() {
            let mut files = invoke::matches(pattern, &invoke.folder).map_err(anyhow::Error::msg)?;
            let is_chosen =
                |file: &PathBuf| chosen.iter().any(|call| call.files().any(|used| used == file));
            if files.iter().any(is_chosen) {
                files.retain(is_chosen);
            }
            let start = invoke::plain_start(pattern);
            let entry = self.add_input(&invoke.folder.join(&start), &files)?;
            moved.insert(
                pattern,
                entry.iter().chain(pattern.strip_prefix(&start)?).collect::<PathBuf>(),
            );
        }
        let text = if moved.is_empty() {
            invoke.text.clone()
        } else {
            call.with_files(|pattern| moved[pattern].clone()).to_string()
        };
        Ok(Some(text.into()))
    }

    /// Returns where a file or folder will lie, under its own name. `files` are in it.
    fn add_input(&mut self, path: &Path, files: &[PathBuf]) -> Result<PathBuf> {
        let index = self.inputs.iter().position(|known| known == path).unwrap_or_else(|| {
            self.inputs.push(path.to_owned());
            self.inputs.len() - 1
        });
        let mut entry = Path::new(INPUTS).join(index.to_string());
        entry.extend(path.file_name().filter(|_| path.is_file()));
        for file in files {
            self.files.insert(entry.iter().chain(file.strip_prefix(path)?).collect(), file.clone());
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
