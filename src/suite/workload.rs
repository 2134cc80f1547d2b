//! All that decides what a case does and costs. Workers get nothing else.
//!
//! The digest is taken of the whole as it is serialised, with each file's contents in place of its
//! path. So a field that is added here tells two sides apart without more ado.

use super::expectation::Expectation;
use super::{Case, Grant};
use crate::inspect::invocation::Word;
use crate::inspect::script::{Loads, Platform};
use crate::inspect::{self, Drive, Stub, rewrite};
use crate::{files, text};
use anyhow::{Result, bail};
use serde::{Serialize, Serializer, ser::Error};
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Component, Path, PathBuf};
use walkdir::WalkDir;

/// Hashing a larger folder would take longer than measuring both sides.
const MOST_HASHED_BYTES: u64 = 64 << 20;
const MOST_HASHED_ENTRIES: usize = 5000;

#[derive(Debug, Clone, Serialize)]
pub struct Workload {
    pub code: Code,
    pub drive: Drive,
    /// Each operation includes making and dropping an instance.
    pub times_instances: bool,
    pub inputs: Inputs,
    pub expectation: Option<Expectation>,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Code {
    /// Or a component.
    Module(PathBuf),
    Script(PathBuf),
    Native(PathBuf),
}

#[derive(Debug, Clone, Serialize)]
pub struct Inputs {
    pub args: Vec<String>,
    pub env: BTreeMap<String, String>,
    pub stdin: Option<File>,
    /// The arguments that are bytes, in their order.
    pub payloads: Vec<Payload>,
    /// By the name of the imports that each supplies.
    pub preloads: BTreeMap<String, File>,
    pub stub: Option<Stub>,
    /// All that it can read.
    pub folders: Vec<Folder>,
    /// What `.` is called, for a guest that finds a folder only by an absolute name.
    pub working_folder: Option<PathBuf>,
}

#[derive(Debug, Clone, Serialize)]
pub struct File(#[serde(serialize_with = "contents")] pub PathBuf);

#[derive(Debug, Clone, Serialize)]
pub enum Payload {
    File(File),
    Text(String),
}

#[derive(Debug, Clone, Serialize)]
pub struct Folder {
    #[serde(serialize_with = "contents")]
    pub host: PathBuf,
    pub guest: String,
    /// Then the guest gets a copy.
    pub is_writable: bool,
}

impl Workload {
    /// `code` and `drive` are the case's own, or what an engine runs in their place.
    pub fn new(case: &Case, code: Code, drive: Drive, expectation: Option<Expectation>) -> Self {
        let settings = &case.settings;
        let words =
            case.invocation.iter().filter(|_| drive.passes_bytes()).flat_map(|call| &call.words);
        let payload = |word: &Word| match word {
            Word::File(file) => Some(Payload::File(File(file.clone()))),
            Word::Literal(_) => word.text().map(Payload::Text),
        };
        let preload = |(name, file): &(String, PathBuf)| (name.clone(), File(file.clone()));
        let inputs = Inputs {
            args: settings.args.clone().unwrap_or_default(),
            env: settings.env.iter().cloned().collect(),
            stdin: settings.stdin.clone().map(File),
            payloads: words.filter_map(payload).collect(),
            preloads: settings.preload.iter().map(preload).collect(),
            stub: settings.stub_imports,
            folders: folders(case, expectation.as_ref()),
            working_folder: case
                .uses
                .absolute_folders
                .then(|| name_in_project(case).unwrap_or("/".into())),
        };
        let times_instances = settings.times_instances() && !matches!(code, Code::Native(_));
        Self { code, drive, times_instances, inputs, expectation }
    }

    pub fn checks_returned(&self) -> bool {
        self.expectation.as_ref().is_some_and(|expectation| expectation.returned.is_some())
    }

    /// Equal for two that cannot differ in time or fuel. `None` where that cannot be known.
    pub fn digest(&self, opens_files: bool) -> Option<String> {
        let mut seen = self.clone();
        seen.inputs.folders.retain(|_| opens_files);
        text::sha256(&*serde_json::to_vec(&seen).ok()?).ok()
    }
}

fn folders(case: &Case, expectation: Option<&Expectation>) -> Vec<Folder> {
    let folder = |grant: &Grant, is_writable| Folder {
        host: grant.host.clone(),
        guest: grant.guest.clone(),
        is_writable,
    };
    let mut all: Vec<Folder> =
        case.settings.dirs.iter().flatten().map(|grant| folder(grant, true)).collect();
    let is_root = |folder: &Folder| {
        !Path::new(&folder.guest).components().any(|part| matches!(part, Component::Normal(_)))
    };
    if !all.iter().any(is_root) {
        let writes =
            all.is_empty() && expectation.is_some_and(|expected| !expected.files.is_empty());
        all.insert(0, folder(&case.folder_grant(), writes));
    }
    all.extend(case.settings.project.iter().map(|project| folder(project, false)));
    all
}

fn name_in_project(case: &Case) -> Option<PathBuf> {
    let project = case.settings.project.as_ref()?;
    let (folder, root) = (case.folder().canonicalize().ok()?, project.host.canonicalize().ok()?);
    Some(Path::new(&project.guest).join(folder.strip_prefix(root).ok()?))
}

impl Code {
    pub fn of(file: PathBuf) -> Self {
        if files::script_stem(&file).is_some() { Self::Script(file) } else { Self::Module(file) }
    }

    pub fn file(&self) -> &Path {
        let (Self::Module(file) | Self::Script(file) | Self::Native(file)) = self;
        file
    }

    pub fn is_sandboxed(&self) -> bool {
        matches!(self, Self::Module(_))
    }

    /// What else it loads on each platform, as far as its text shows.
    pub fn loads(&self) -> Vec<Loads> {
        match self {
            Self::Script(file) => [Platform::Node, Platform::Bun, Platform::Browser]
                .map(|platform| Loads::of(file, platform))
                .into(),
            _ => Vec::new(),
        }
    }

    /// The modules that users get.
    pub fn modules(&self) -> BTreeSet<PathBuf> {
        match self {
            Self::Module(file) => [file.clone()].into(),
            Self::Script(file) => Loads::of(file, Platform::Node).modules().cloned().collect(),
            _ => BTreeSet::new(),
        }
    }

    /// Custom sections change nothing. Code without a sandbox can read any file, so it has no digest.
    pub fn digest(&self) -> Result<String> {
        let Self::Module(file) = self else { bail!("it has no sandbox") };
        let bytes = files::read_file(file)?;
        Ok(text::sha256(&*rewrite::working_sections(&inspect::to_binary(file, &bytes)?)?.concat())?)
    }
}

impl Serialize for Code {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.digest().map_err(S::Error::custom)?.serialize(serializer)
    }
}

/// Of a file or a folder. One that is too large to hash is equal only to itself.
fn contents<S: Serializer>(root: &Path, serializer: S) -> Result<S::Ok, S::Error> {
    let hashes = || -> Option<Vec<_>> {
        let walk = WalkDir::new(root).follow_links(true).sort_by_file_name().into_iter();
        let walk = walk
            .filter_entry(|entry| entry.depth() == 0 || !files::is_bookkeeping(entry.file_name()));
        let entries: Vec<_> = walk.take(MOST_HASHED_ENTRIES).collect::<Result<_, _>>().ok()?;
        let bytes: u64 =
            entries.iter().filter_map(|entry| Some(entry.metadata().ok()?.len())).sum();
        let hash = |entry: &walkdir::DirEntry| {
            let hash = entry
                .file_type()
                .is_file()
                .then(|| std::fs::File::open(entry.path()).and_then(text::sha256));
            Some((
                entry.path().strip_prefix(root).ok()?.as_os_str().to_owned(),
                hash.transpose().ok()?,
            ))
        };
        (entries.len() < MOST_HASHED_ENTRIES && bytes <= MOST_HASHED_BYTES)
            .then(|| entries.iter().map(hash).collect())?
    };
    hashes().ok_or(root.as_os_str()).serialize(serializer)
}
