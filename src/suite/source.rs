//! Where a suite's modules come from: a folder, a bundle, a list file or one module.

use super::bundle::{self, Bundle};
use super::bundled_manifest::{BundledManifest, Reading};
use super::{MANIFEST_NAME, Settings, graal_options};
use crate::build::{Product, tool};
use crate::files::{has_extension, is_ignored, is_module, is_runnable, script_stem};

use crate::limits::Limit;
use crate::{files, text, units};
use anyhow::{Context, Result, bail, ensure};
use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::fs::File;
use std::io::{BufReader, Cursor};
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;
use walkdir::WalkDir;

const INDEX_NAME: &str = "wasm_test_index";
static BUILTIN: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/builtin.zip"));

/// What the user pointed at.
#[derive(Debug, Clone)]
pub enum Location {
    Path(PathBuf),
    /// A folder or a source file, with what was built from it.
    Built {
        path: PathBuf,
        products: Vec<Product>,
        /// Files and folders below `path` that hold no cases.
        passed_over: Vec<PathBuf>,
    },
    Builtin,
}

impl Location {
    pub fn products(&self) -> &[Product] {
        match self {
            Self::Built { products, .. } => products,
            _ => &[],
        }
    }

    pub fn is_bundle(&self) -> bool {
        matches!(self, Self::Path(path) if path.is_file() && has_extension(path, &["zip", "jar"]))
    }

    /// False only where there is certainly nothing; other trouble shows when the suite is opened.
    pub fn holds_modules(&self) -> bool {
        match self {
            Self::Path(path) if path.is_dir() => {
                !Source::from_folder(path, &[]).is_ok_and(|source| source.modules.is_empty())
            }
            Self::Path(path) => path.exists(),
            Self::Built { .. } | Self::Builtin => true,
        }
    }
}

#[derive(Default)]
pub struct Source {
    /// What stands for `folder` in messages.
    pub label: PathBuf,
    /// Where the files are, or will be once they are extracted.
    pub folder: PathBuf,
    /// Each module's name, and its path from `folder`.
    pub modules: Vec<(String, PathBuf)>,
    pub is_lone_module: bool,
    pub warnings: Vec<String>,
    /// By the path that stands for each in `modules`.
    pub products: BTreeMap<PathBuf, Arc<Product>>,
    pub foreign_platform: Option<String>,
    pub is_bundle: bool,
    /// For the files that we write.
    private_folder: PathBuf,
    /// The deepest first.
    pub manifests: Vec<BundledManifest>,
    /// As long as its files are not all on disk.
    bundle: Option<Bundle>,
}

impl Source {
    /// A bundle will be extracted to `private_folder`.
    pub fn open(location: &Location, private_folder: PathBuf, trust: bool) -> Result<Self> {
        Ok(Self {
            private_folder: private_folder.with_extension("inputs"),
            ..Self::at(location, private_folder, trust)?
        })
    }

    fn at(location: &Location, private_folder: PathBuf, trust: bool) -> Result<Self> {
        let path = match location {
            Location::Path(path) => path,
            Location::Built { path, products, passed_over } => {
                return Self::from_products(path, products, passed_over);
            }
            Location::Builtin => {
                let bundle = Bundle::open(Box::new(Cursor::new(BUILTIN)))?;
                return Self::from_bundle("built-in".as_ref(), bundle, private_folder, true);
            }
        };
        let metadata =
            path.metadata().with_context(|| format!("cannot read {}", path.display()))?;
        if metadata.is_dir() {
            return Self::from_folder(path, &[]);
        }
        if location.is_bundle() {
            let file =
                File::open(path).with_context(|| format!("cannot read {}", path.display()))?;
            let open = || {
                let bundle = Bundle::open(Box::new(BufReader::new(file)))?;
                let size = bundle.unpacked_bytes();
                Limit::Unpacked
                    .check(size, &format!("it unpacks to {}, which", units::bytes(size as f64)))?;
                Self::from_bundle(path, bundle, private_folder, trust)
            };
            return open().with_context(|| format!("cannot use the bundle {}", path.display()));
        }
        let mut source = Self::on_disk(path.parent().unwrap_or(Path::new("")))?;
        let file = PathBuf::from(path.file_name().unwrap_or_default());
        if is_runnable(path) {
            source.is_lone_module = true;
            source.modules.push((module_name(&file), file));
        } else if has_extension(path, &["suite"]) {
            let list = files::read_text(path)?;
            let paths =
                text::list_entries(&list).map(|entry| PathBuf::from(entry.replace('\\', "/")));
            let unique: BTreeSet<PathBuf> = paths.collect();
            ensure!(
                !unique.is_empty(),
                "{} lists no module; write one path a line",
                path.display()
            );
            source.modules = unique.into_iter().map(|path| (module_name(&path), path)).collect();
        } else {
            bail!(
                "{} is not a suite; give a folder, a C or C++ file, a Cargo.toml, or a .wasm, \
                 .wat, .wasmbench.mjs, .zip, .jar or .suite file",
                path.display()
            );
        }
        Ok(source)
    }

    fn on_disk(label: &Path) -> Result<Self> {
        let folder = std::path::absolute(Path::new(".").join(label))?;
        Ok(Self { label: label.to_owned(), folder, ..Self::default() })
    }

    fn from_products(path: &Path, products: &[Product], passed_over: &[PathBuf]) -> Result<Self> {
        let mut source = match path.is_dir() {
            true => Self::from_folder(path, passed_over)?,
            false => Self {
                is_lone_module: products.len() == 1,
                ..Self::on_disk(path.parent().unwrap_or(Path::new("")))?
            },
        };
        for product in products {
            source.modules.push((module_name(&product.home), product.home.clone()));
            source.products.insert(product.home.clone(), Arc::new(product.clone()));
        }
        Ok(source)
    }

    fn from_folder(folder: &Path, passed_over: &[PathBuf]) -> Result<Self> {
        let mut files = files_below(folder)?;
        files.retain(|file| !passed_over.iter().any(|own| file.starts_with(own)));
        let mut source = Self::on_disk(folder)?;
        source.choose_modules(Path::new(""), &files)?;
        Ok(source)
    }

    fn from_bundle(label: &Path, mut bundle: Bundle, folder: PathBuf, trust: bool) -> Result<Self> {
        let foreign_platform = bundle.foreign_platform()?;
        let root = bundle.root();
        let is_wanted = |path: &&Path| {
            path.strip_prefix(&root).is_ok_and(|below| !below.iter().any(is_ignored))
        };
        let mut files: Vec<PathBuf> =
            bundle.files().filter(is_wanted).map(Path::to_owned).collect();
        let outside =
            bundle.files().filter(|path| is_module(path) && !path.starts_with(&root)).count();
        let warnings = (outside > 0).then(|| {
            format!(
                "{}: the suite is {}/, which leaves out {}",
                label.display(),
                root.display(),
                text::count(outside, "module")
            )
        });
        let repeats = bundle.repeats_names().then(|| {
            format!(
                "{}: several entries have one name, and the last is used; zip it anew",
                label.display()
            )
        });
        let mut source = Self {
            warnings: warnings.into_iter().chain(repeats).collect(),
            folder,
            foreign_platform,
            is_bundle: true,
            bundle: Some(bundle),
            ..Self::on_disk(label)?
        };
        source.read_manifests(&root, &files, trust)?;
        if source.run_build_commands()? {
            let built = files_below(&source.folder.join(&root))?;
            files = built.into_iter().map(|file| root.join(file)).collect();
        }
        files.retain(|file| {
            !is_runnable(file)
                || source.manifest_for(file).is_none_or(|own| own.name_of(file).is_some())
        });
        source.choose_modules(&root, &files)?;
        source.extract_inputs()?;
        Ok(source)
    }

    /// What the manifests name comes first, since the payloads among it decide which cases there are.
    fn extract_inputs(&mut self) -> Result<()> {
        let Some(bundle) = &mut self.bundle else { return Ok(()) };
        let inputs: Vec<&PathBuf> =
            self.manifests.iter().flat_map(|bundled| &bundled.inputs).collect();
        let is_input = |path: &&Path| inputs.iter().any(|input| path.starts_with(input));
        for path in bundle.files().filter(is_input).map(Path::to_owned).collect::<Vec<_>>() {
            let failed = || format!("cannot extract {}", self.label.join(&path).display());
            bundle.extract(&path, &self.folder).with_context(failed)?;
        }
        // A zip file keeps no empty folder that we would see.
        let layers = self.manifests.iter_mut().flat_map(|bundled| bundled.manifest.layers());
        for grant in layers.flat_map(|settings| settings.dirs.iter().flatten()) {
            if grant.host.starts_with(&self.folder) && !grant.host.exists() {
                std::fs::create_dir_all(&grant.host)?;
            }
        }
        Ok(())
    }

    fn read_manifests(&mut self, root: &Path, files: &[PathBuf], is_trusted: bool) -> Result<()> {
        let Some(bundle) = &mut self.bundle else { return Ok(()) };
        let above = root.ancestors().skip(1).map(|folder| folder.join(MANIFEST_NAME));
        let mut paths: Vec<PathBuf> = above.filter(|path| bundle.holds(path)).collect();
        paths.extend(files.iter().filter(|file| file.ends_with(MANIFEST_NAME)).cloned());
        paths.sort_by_key(|path| Reverse(path.iter().count()));
        for path in &paths {
            let text = text::decode(&bundle.read(path)?).into_owned();
            let (label, extracted_to, is_built) = (&self.label, &self.folder, bundle.has_label());
            let reading = Reading { path, label, extracted_to, is_trusted, is_built };
            let own = BundledManifest::read(&text, &reading)?;
            if !own.ignored.is_empty() {
                let next = if is_trusted { "Unpack it" } else { "Pass --trust" };
                self.warnings.push(format!(
                    "{}: these keys run a program or reach outside the bundle, and are ignored: \
                     {}. {next} to heed them",
                    own.manifest.path.display(),
                    Vec::from_iter(own.ignored.iter().copied()).join(", ")
                ));
            }
            self.manifests.push(own);
        }
        Ok(())
    }

    /// Returns whether there were any. They get the whole bundle on disk.
    fn run_build_commands(&mut self) -> Result<bool> {
        let has_build = self.manifests.iter().any(|own| own.manifest.build.is_some());
        let Some(mut bundle) = self.bundle.take_if(|_| has_build) else { return Ok(false) };
        for path in bundle.files().map(Path::to_owned).collect::<Vec<_>>() {
            bundle.extract(&path, &self.folder)?;
        }
        for own in &self.manifests {
            if let Some(script) = &own.manifest.build {
                tool::shell(script, &self.folder.join(&own.folder), |_| {})?;
            }
        }
        Ok(true)
    }

    pub fn manifest_for(&self, module: &Path) -> Option<&BundledManifest> {
        self.manifests.iter().find(|own| module.starts_with(&own.folder))
    }

    /// What the `.opts` file beside a module says.
    pub fn options_of(&mut self, module: &Path) -> Result<Option<Settings>> {
        let holds = |path: &PathBuf| match &self.bundle {
            Some(bundle) => bundle.holds(path),
            None => self.folder.join(path).is_file(),
        };
        let spellings = ["opts", "OPTS", "Opts"].map(|extension| module.with_extension(extension));
        let Some(path) = spellings.into_iter().find(holds) else { return Ok(None) };
        let input = self.private_folder.join(text::sha256(module.as_os_str().as_encoded_bytes())?);
        let settings = self.read(&path).and_then(|file| graal_options::settings(&file, &input));
        settings.with_context(|| format!("cannot use {}; correct or remove it", self.shown(&path)))
    }

    fn choose_modules(&mut self, root: &Path, files: &[PathBuf]) -> Result<()> {
        let mut by_stem: BTreeMap<PathBuf, PathBuf> = BTreeMap::new();
        for path in files.iter().filter(|path| is_module(path)) {
            let chosen = by_stem.entry(path.with_extension("")).or_insert_with(|| path.clone());
            if chosen != path {
                let other = chosen.clone();
                let (wasm, wat) =
                    if has_extension(path, &["wasm"]) { (path, &other) } else { (&other, path) };
                self.warn_if_stale(wasm, wat);
                chosen.clone_from(wasm);
            }
        }
        for index in files.iter().filter(|path| path.ends_with(INDEX_NAME)) {
            let folder = index.parent().unwrap_or(root);
            let bytes =
                self.read(index).with_context(|| format!("cannot read {}", self.shown(index)))?;
            let list = text::decode(&bytes);
            let listed: HashSet<PathBuf> =
                text::list_entries(&list).filter_map(|name| bundle::within(folder, name)).collect();
            by_stem.retain(|stem, _| stem.parent() != Some(folder) || listed.contains(stem));
            for stem in listed {
                // A listed case without a module must fail, not vanish.
                by_stem.entry(stem).or_insert_with_key(|stem| stem.with_added_extension("wasm"));
            }
        }
        let name = |path: &Path| module_name(path.strip_prefix(root).unwrap_or(path));
        let scripts = files.iter().filter(|path| script_stem(path).is_some()).cloned();
        self.modules =
            by_stem.into_values().chain(scripts).map(|path| (name(&path), path)).collect();
        Ok(())
    }

    fn warn_if_stale(&mut self, wasm: &Path, wat: &Path) {
        let modified =
            |path: &Path| self.folder.join(path).metadata().and_then(|m| m.modified()).ok();
        if modified(wat) > modified(wasm) {
            let (wasm, wat) = (self.shown(wasm), self.shown(wat));
            self.warnings.push(format!("{wasm} is used, but {wat} is newer; rebuild or remove it"));
        }
    }

    fn shown(&self, path: &Path) -> String {
        self.label.join(path).display().to_string()
    }

    pub fn read(&mut self, path: &Path) -> Result<Vec<u8>> {
        match &mut self.bundle {
            Some(bundle) => bundle.read(path),
            None => Ok(files::read_file(&self.file(path))?),
        }
    }

    /// Where a module really is.
    pub fn file(&self, path: &Path) -> PathBuf {
        let built = self.products.get(path).and_then(|product| product.module.clone().ok());
        built.unwrap_or_else(|| self.folder.join(path))
    }

    /// Extracts from a bundle what the `chosen` modules need, and nothing of the `others`. Each
    /// chosen module comes with whether it can open files.
    pub fn extract(&mut self, chosen: &BTreeMap<PathBuf, bool>, others: &[PathBuf]) -> Result<()> {
        let Some(bundle) = &mut self.bundle else { return Ok(()) };
        let stem = |path: &PathBuf| path.with_extension("");
        let chosen_stems: HashSet<PathBuf> = chosen.keys().map(stem).collect();
        let other_stems: HashSet<PathBuf> = others.iter().map(stem).collect();
        let folders: HashSet<&Path> = chosen.keys().filter_map(|path| path.parent()).collect();
        let readers = chosen.iter().filter(|(_, opens_files)| **opens_files);
        let read_folders: HashSet<&Path> = readers.filter_map(|(path, _)| path.parent()).collect();

        let has_script = chosen.keys().any(|path| !is_module(path));
        let is_needed = |path: &&Path| {
            // Nothing tells all that a script reads.
            if has_script {
                return true;
            }
            let mut folder = path.parent().unwrap_or(Path::new(""));
            let is_native = folder.ends_with("native");
            if is_native {
                folder = folder.parent().unwrap_or(folder);
            }
            let mut owner = folder.join(path.file_name().unwrap_or_default());
            loop {
                if chosen_stems.contains(&owner) || other_stems.contains(&owner) {
                    return chosen_stems.contains(&owner);
                } else if owner.extension().is_none() {
                    break;
                }
                owner.set_extension("");
            }
            let is_shared = is_native || owner.ends_with("default") || owner.ends_with("benchmark");
            is_shared && folders.contains(folder)
                || path.ancestors().any(|above| read_folders.contains(above))
        };
        for path in bundle.files().filter(is_needed).map(Path::to_owned).collect::<Vec<_>>() {
            let extracted = bundle.extract(&path, &self.folder);
            // A module that cannot be read has already failed as a case of its own.
            if !chosen.contains_key(&path) {
                extracted.with_context(|| {
                    format!("cannot extract {}", self.label.join(&path).display())
                })?;
            }
        }
        Ok(())
    }
}

fn files_below(folder: &Path) -> Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    let walk = WalkDir::new(folder).follow_links(true).into_iter();
    for entry in walk.filter_entry(|entry| entry.depth() == 0 || !is_ignored(entry.file_name())) {
        let path = match &entry {
            Ok(entry) if entry.file_type().is_dir() => continue,
            Ok(entry) => entry.path(),
            Err(error) if error.loop_ancestor().is_some() => continue,
            // A dangling link fails as a case if it is a module, and is otherwise not our
            // concern.
            Err(error) => match error.path().filter(|path| path.is_symlink()) {
                Some(link) => link,
                None => bail!("cannot read the suite {}: {error}", folder.display()),
            },
        };
        files.push(path.strip_prefix(folder)?.to_owned());
    }
    Ok(files)
}

pub fn module_name(path: &Path) -> String {
    let stem = script_stem(path).unwrap_or(path.with_extension(""));
    let parts = stem.components().filter(|part| matches!(part, Component::Normal(_)));
    parts.map(|part| part.as_os_str().to_string_lossy()).collect::<Vec<_>>().join("/")
}
