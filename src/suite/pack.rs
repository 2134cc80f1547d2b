//! `bundle`: a suite as a zip file, whose bytes depend on nothing but the files in it.

use super::Case;
use super::bundle::{LABEL_PATH, Label};
use crate::build::BUILT_BY_EXTENSION;
use crate::files;
use crate::files::{has_extension, is_ignored, is_module};
use anyhow::{Context, Result, bail, ensure};
use std::collections::BTreeMap;
use std::io::{Seek, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use walkdir::WalkDir;
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, DateTime, ZipWriter};

/// Each entry's path below `bench/<suite>`, and the file that it comes from.
pub struct Contents(BTreeMap<PathBuf, PathBuf>);

impl Contents {
    /// `left_out` is the bundle itself, which may lie among the files.
    pub fn of(cases: &[Case], left_out: &Path) -> Result<Self> {
        let mut contents = Self(BTreeMap::new());
        for case in cases {
            contents
                .add_case(case, left_out)
                .with_context(|| format!("cannot bundle {}", case.name))?;
        }
        Ok(contents)
    }

    fn add_case(&mut self, case: &Case, left_out: &Path) -> Result<()> {
        let extension = case.module.extension().unwrap_or_default();
        let module = Path::new(&case.module_name).with_added_extension(extension);
        let beside = |file: &Path| module.with_file_name(file.file_name().unwrap_or_default());
        self.add_built(module.clone(), &case.module)?;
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
            let is_ours = is_module(file) || file.ends_with("wasm_test_index");
            if entry.file_type().is_file()
                && !is_ours
                && file.canonicalize().is_ok_and(|real| real != left_out)
            {
                let below = file.strip_prefix(case.folder())?;
                self.0.entry(module.with_file_name(below)).or_insert(file.to_owned());
            }
        }
        Ok(())
    }

    fn add_built(&mut self, entry: PathBuf, file: &Path) -> Result<()> {
        let note = file.with_added_extension(BUILT_BY_EXTENSION);
        if note.is_file() {
            self.add(entry.with_added_extension(BUILT_BY_EXTENSION), &note)?;
        }
        self.add(entry, file)
    }

    fn add(&mut self, entry: PathBuf, file: &Path) -> Result<()> {
        match self.0.insert(entry.clone(), file.to_owned()) {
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
        for (entry, file) in &self.0 {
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
