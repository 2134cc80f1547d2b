//! The files that a script loads, as far as its text and theirs show.

use super::resolve::Platform;
use super::syntax::{ImportKind, Outline};
use crate::files::{self, has_extension, is_javascript};
use crate::inspect::Shape;
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use walkdir::{DirEntry, WalkDir};

#[derive(Debug, Default)]
pub struct Loads {
    /// Real paths, the script's included.
    pub files: BTreeSet<PathBuf>,
    /// The first static import that leads to no file, and the file that has it.
    pub unresolved: Option<(String, PathBuf)>,
    /// Those that work out the name of something that they import.
    computing: Vec<PathBuf>,
}

impl Loads {
    pub fn of(script: &Path, platform: Platform) -> Self {
        let (mut loads, mut pending) = (Self::default(), Vec::from_iter(script.canonicalize()));
        while let Some(file) = pending.pop() {
            if !loads.files.insert(file.clone()) {
                continue;
            }
            if has_extension(&file, &["wasm"]) {
                let shape = files::read_file(&file).ok().and_then(|bytes| Shape::of(&bytes).ok());
                let modules: BTreeSet<String> = shape
                    .into_iter()
                    .flat_map(|shape| shape.imports)
                    .map(|import| import.module)
                    .collect();
                let relative = modules.iter().filter(|module| module.starts_with('.'));
                pending.extend(
                    relative.filter_map(|module| {
                        platform.resolve(module, &file, ImportKind::Static).ok()
                    }),
                );
            } else if is_javascript(&file)
                || platform == Platform::Tooling && files::is_typescript(&file)
            {
                let outline = Outline::of(&file, &files::read_text(&file).unwrap_or_default());
                // Node counts the JavaScript that runs, so it needs no guess.
                let needs_guess = outline.has_computed_import && platform != Platform::Node;
                loads.computing.extend(needs_guess.then(|| file.clone()));
                for import in outline.imports {
                    match platform.resolve(&import.specifier, &file, import.kind) {
                        Ok(imported) => pending.push(imported),
                        Err(_) if import.kind != ImportKind::Static => {}
                        Err(_) => {
                            _ = loads.unresolved.get_or_insert((import.specifier, file.clone()))
                        }
                    }
                }
                // Glue names its module in many ways, but always by a file name with an extension.
                let named = outline
                    .strings
                    .iter()
                    .map(|name| file.with_file_name(name.trim_start_matches('/')));
                let named = named.filter(|path| path.is_file());
                pending.extend(named.filter_map(|path| path.canonicalize().ok()));
            }
        }
        loads
    }

    /// The JavaScript below each file with a computed import, which that may lead to.
    pub fn possible_files(&self) -> BTreeSet<PathBuf> {
        let below = |file: &PathBuf| {
            WalkDir::new(file.with_file_name(""))
                .into_iter()
                .filter_entry(|entry| entry.depth() == 0 || !files::is_ignored(entry.file_name()))
        };
        let all = self.computing.iter().flat_map(below).flatten().map(DirEntry::into_path);
        all.filter(|file| is_javascript(file) && files::script_stem(file).is_none()).collect()
    }

    pub fn modules(&self) -> impl Iterator<Item = &PathBuf> {
        self.files.iter().filter(|file| has_extension(file, &["wasm"]))
    }

    /// The `package.json` files above them, which tell a runtime how to read them.
    pub fn manifests(&self) -> impl Iterator<Item = PathBuf> {
        let folders = self.files.iter().flat_map(|file| file.ancestors().skip(1));
        folders.map(|folder| folder.join("package.json")).filter(|file| file.is_file())
    }

    /// The folders of the installed packages among them, whose other files they may load too.
    pub fn packages(&self) -> BTreeSet<&Path> {
        let is_package = |folder: &&Path| {
            let above = folder.parent().unwrap_or(folder);
            let is_scope = |own: &Path| {
                own.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"@"))
            };
            above.ends_with("node_modules")
                || is_scope(above) && above.with_file_name("").ends_with("node_modules")
        };
        self.files.iter().filter_map(|file| file.ancestors().skip(1).find(is_package)).collect()
    }
}
