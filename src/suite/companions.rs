//! The files that belong to a module: expectations, twin and script.

use super::expectation::{Expectation, Expected, Output};
use crate::{files, os};
use std::collections::HashMap;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

#[derive(Debug, Clone, Default)]
pub struct Companions {
    pub result: Option<PathBuf>,
    pub stdout: Option<PathBuf>,
    pub stderr: Option<PathBuf>,
    /// Where `--bless` writes a `.result` for this case alone. Its other files go beside that.
    pub own_result: PathBuf,
    pub twin: Option<PathBuf>,
    /// It times itself, in place of the module.
    pub script: Option<PathBuf>,
    /// A script's twin in plain JavaScript.
    pub script_twin: Option<PathBuf>,
    /// That twin's own expectation, where it cannot give what the script gives.
    pub twin_result: Option<PathBuf>,
}

impl Companions {
    pub fn expectation_file(&self) -> Option<&PathBuf> {
        self.result.as_ref().or(self.stdout.as_ref()).or(self.stderr.as_ref())
    }

    /// As the script's twin sees them, if it has its own expectation.
    pub fn for_script_twin(&self) -> Option<Self> {
        let own_result = self.twin_result.clone()?;
        Some(Self {
            result: Some(own_result.clone()),
            own_result,
            stdout: None,
            stderr: None,
            ..self.clone()
        })
    }

    pub fn or_expectation_of(&self, other: &Self) -> Self {
        let Self { result, stdout, stderr, .. } =
            if self.expectation_file().is_some() { self } else { other }.clone();
        Self { result, stdout, stderr, ..self.clone() }
    }

    /// On failure, the file at fault and what is wrong with it.
    pub fn expectation(&self) -> Result<Option<Expectation>, (&Path, String)> {
        fn read(path: &Path) -> Result<Vec<u8>, (&Path, String)> {
            files::read_file(path).map_err(|error| (path, format!("cannot read it: {error}")))
        }
        let mut expectation = match &self.result {
            Some(path) => Expectation::parse(&read(path)?).map_err(|cause| {
                let next = "Write a line such as `int 42`, or run `wasmbench check --bless`";
                (path.as_path(), format!("{}. {next}", cause.trim_end_matches('?')))
            })?,
            None if self.expectation_file().is_none() => return Ok(None),
            None => Expectation { ending: Expected::Success, ..Expectation::default() },
        };
        let streams =
            [(&self.stdout, &mut expectation.stdout), (&self.stderr, &mut expectation.stderr)];
        for (path, output) in streams {
            if let (Some(path), None) = (path, &output) {
                *output = Some(Output::Text(read(path)?));
            }
        }
        if let (Some(path), Some(_), None, None) =
            (&self.result, &expectation.number_tolerance, &expectation.stdout, &expectation.stderr)
        {
            let cause =
                "it has `numbers` but no text; add `stdout`, or run `wasmbench check --bless`";
            return Err((path, cause.into()));
        }
        Ok(Some(expectation))
    }
}

/// Finds companions. It lists each folder once, to match suffixes in any letter case.
#[derive(Default)]
pub struct Finder {
    folders: HashMap<PathBuf, Listing>,
}

#[derive(Default)]
struct Listing {
    by_lowercase: HashMap<OsString, Vec<OsString>>,
    modules: usize,
}

pub struct Wanted<'a> {
    pub export: Option<&'a str>,
    pub shares_expectation: bool,
    pub is_command: bool,
    /// It is a command that marks what to time, as those of Sightglass do.
    pub has_span: bool,
}

impl Finder {
    pub fn companions(&mut self, module: &Path, wanted: &Wanted) -> Companions {
        let folder = module.parent().unwrap_or(Path::new(""));
        let stem = module.file_stem().unwrap_or_default();
        let own_suffix = match wanted.export {
            Some(export) => format!(".{}.result", export.replace(['/', '\\', ':', '\0'], "_")),
            None => ".result".to_owned(),
        };
        // What git keeps wins over what lies beside the module.
        let mut places: Vec<PathBuf> = results_folders(folder).collect();
        places.retain(|place| !self.listing(place).by_lowercase.is_empty());
        places.push(folder.to_owned());
        let mut find = |stem: &OsStr, suffix: &str| {
            places.iter().find_map(|place| self.find(place, stem, suffix))
        };
        let own = find(stem, &own_suffix);
        let twin_result = find(stem, &format!(".twin{own_suffix}"));
        let shared = find(stem, ".result").filter(|_| wanted.shares_expectation);
        let [stdout, stderr] = [".stdout.expected", ".stderr.expected"].map(|suffix| {
            let fallback = find("default".as_ref(), suffix).filter(|_| wanted.is_command);
            find(stem, suffix).filter(|_| wanted.shares_expectation).or(fallback)
        });
        Companions {
            own_result: own.clone().unwrap_or_else(|| places[0].join(joined(stem, &own_suffix))),
            result: own.or(shared),
            stdout,
            stderr,
            twin: self.twin(folder, stem, wanted),
            script: self.find(folder, stem, ".js"),
            script_twin: self.find(folder, stem, ".twin.mjs"),
            twin_result,
        }
    }

    fn twin(&mut self, folder: &Path, stem: &OsStr, wanted: &Wanted) -> Option<PathBuf> {
        let native = folder.join("native");
        let library = format!(".{}", os::LIBRARY_EXTENSION);
        // Sightglass's `benchmark.so` cannot stand for several modules.
        let is_main =
            wanted.is_command && (stem == "benchmark" || self.listing(folder).modules == 1);
        let sightglass = self.find(folder, "benchmark".as_ref(), &library).filter(|_| is_main);
        let sightglass =
            self.find(folder, stem, &library).filter(|_| wanted.has_span).or(sightglass);
        self.find(&native, stem, &library).or_else(|| self.find(&native, stem, "")).or(sightglass)
    }

    fn find(&mut self, folder: &Path, stem: &OsStr, suffix: &str) -> Option<PathBuf> {
        let wanted = joined(stem, suffix);
        let names = self.listing(folder).by_lowercase.get(&wanted.to_ascii_lowercase())?;
        // Only extensions may differ: `a.Run.result` is for another export than `a.run.result`.
        let exact = stem.len() + suffix.strip_suffix(".result").map_or(0, str::len);
        let same_stem = |name: &&OsString| {
            !suffix.is_empty()
                && name.as_encoded_bytes()[..exact] == wanted.as_encoded_bytes()[..exact]
        };
        let name =
            names.iter().find(|name| **name == wanted).or_else(|| names.iter().find(same_stem))?;
        Some(folder.join(name))
    }

    fn listing(&mut self, folder: &Path) -> &Listing {
        self.folders.entry(folder.to_owned()).or_insert_with(|| {
            let mut listing = Listing::default();
            for entry in folder.read_dir().into_iter().flatten().flatten() {
                if !entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                    let name = entry.file_name();
                    listing.modules += usize::from(files::has_extension(name.as_ref(), &["wasm"]));
                    listing.by_lowercase.entry(name.to_ascii_lowercase()).or_default().push(name);
                }
            }
            listing
        })
    }
}

/// Where the expectations of a folder that git ignores can lie, the nearest first. For
/// `target/release`, one is `target-release.results`.
pub fn results_folders(folder: &Path) -> impl Iterator<Item = PathBuf> {
    folder.ancestors().skip(1).map(move |above| {
        let below: Vec<&OsStr> = folder.iter().skip(above.iter().count()).collect();
        above.join(joined(&below.join("-".as_ref()), ".results"))
    })
}

fn joined(stem: &OsStr, suffix: &str) -> OsString {
    let mut name = stem.to_owned();
    name.push(suffix);
    name
}
