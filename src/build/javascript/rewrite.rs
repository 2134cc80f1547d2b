//! The files of a project that a benchmark needs in another form: without types, or with other imports.

use super::HARNESSES;
use super::find::has_vitest_name;
use crate::build::Failure;
use crate::files::{self, has_extension, is_installed, is_javascript, is_typescript};
use crate::inspect::script::{Import, ImportKind, Outline, Platform, without_types};
use regex::regex;
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use url::Url;

const VITEST_GLOBALS: &str =
    "import * as wasmbenchVitest from \"vitest\"; Object.assign(globalThis, wasmbenchVitest); ";

struct Source {
    /// In JavaScript.
    code: String,
    is_es_module: bool,
    /// Each with the project's own file that it means, and whether a runtime would find that too.
    imports: Vec<(Import, Option<(PathBuf, bool)>)>,
}

pub struct Rewriter {
    sources: BTreeMap<PathBuf, Source>,
    /// The others stay where they are, since a module may import its own glue from there.
    changed: BTreeSet<PathBuf>,
}

impl Rewriter {
    pub fn read(first: &Path) -> Result<Self, Failure> {
        let (mut sources, mut pending) = (BTreeMap::new(), vec![first.to_owned()]);
        while let Some(file) = pending.pop() {
            if !sources.contains_key(&file) && (is_javascript(&file) || is_typescript(&file)) {
                let source = Source::read(&file, file == first)?;
                pending
                    .extend(source.imports.iter().filter_map(|(_, meant)| Some(meant.clone()?.0)));
                sources.insert(file, source);
            }
        }
        let mut changed = BTreeSet::from([first.to_owned()]);
        loop {
            let changes = |(import, meant): &(Import, Option<(PathBuf, bool)>)| {
                HARNESSES.contains(&&*import.specifier)
                    || meant
                        .as_ref()
                        .is_some_and(|(file, is_plain)| !is_plain || changed.contains(file))
            };
            let mut others = sources.iter().filter(|(file, _)| !changed.contains(*file));
            match others
                .find(|(file, source)| is_typescript(file) || source.imports.iter().any(changes))
            {
                Some((file, _)) => changed.insert(file.clone()),
                None => return Ok(Self { sources, changed }),
            };
        }
    }

    pub fn lies_within(&self, folder: &Path) -> bool {
        let imported = self
            .changed
            .iter()
            .flat_map(|file| &self.sources[file].imports)
            .filter_map(|(_, meant)| meant.as_ref());
        self.changed
            .iter()
            .chain(imported.map(|(file, _)| file))
            .all(|file| file.starts_with(folder))
    }

    /// Where a runtime finds it, if it is not where it was.
    pub fn new_name(&self, file: &Path) -> PathBuf {
        match self.sources.get(file).filter(|_| is_typescript(file)) {
            Some(source) => {
                file.with_added_extension(if source.is_es_module { "mjs" } else { "cjs" })
            }
            None => file.to_owned(),
        }
    }

    /// Each changed file's place in the mirror, and its code.
    pub fn rewritten(
        &self,
        mirrored: &dyn Fn(&Path) -> PathBuf,
        stand_ins: &Path,
    ) -> Vec<(PathBuf, String)> {
        let rewrite = |file: &PathBuf| {
            let (place, mut code) =
                (mirrored(&self.new_name(file)), self.sources[file].code.clone());
            for (import, meant) in self.sources[file].imports.iter().rev() {
                let is_required = import.kind == ImportKind::Require;
                let target = match meant {
                    Some((meant, is_plain)) if !is_plain || self.changed.contains(meant) => {
                        mirrored(&self.new_name(meant))
                    }
                    _ if HARNESSES.contains(&&*import.specifier) => stand_ins
                        .join(&import.specifier)
                        .with_extension(if is_required { "cjs" } else { "mjs" }),
                    _ => continue,
                };
                let mut text = address(&target, &place, is_required);
                text.extend(
                    lacks_json_attribute(import, &target, &code)
                        .then_some(" with { type: \"json\" }"),
                );
                code.replace_range(import.place.clone(), &text);
            }
            (place, code)
        };
        self.changed.iter().map(rewrite).collect()
    }
}

impl Source {
    fn read(file: &Path, is_first: bool) -> Result<Self, Failure> {
        let mut code = files::read_text(file)?;
        let failed =
            |error| Failure::Failed(format!("{}: {error}. Correct its syntax", file.display()));
        if is_first {
            // The file is imported, but would be the program.
            let is_program = regex!(
                r"\brequire\.main\s*===?\s*module\b|\bmodule\s*===?\s*require\.main\b|\bimport\.meta\.main\b"
            );
            code = is_program.replace_all(&code, "true").into_owned();
        }
        let mut outline = Outline::of(file, &code);
        if is_typescript(file) {
            outline.error.map_or(Ok(()), Err).map_err(failed)?;
            code = without_types(file, &code).map_err(failed)?;
            outline = Outline::of(&file.with_extension("js"), &code);
        }
        if is_first
            && has_vitest_name(file)
            && (outline.is_es_module || !code.contains("require("))
            && !outline.imports.iter().any(|import| HARNESSES.contains(&&*import.specifier))
        {
            let after_shebang = regex!(r"\A(#!.*\n)?").find(&code).map_or(0, |line| line.end());
            code.insert_str(after_shebang, VITEST_GLOBALS);
            outline = Outline::of(&file.with_extension("js"), &code);
        }
        let with_meaning = |import: Import| Ok((meaning(&import, file, &code)?, import));
        let imports: Vec<_> =
            outline.imports.into_iter().map(with_meaning).collect::<Result<_, Failure>>()?;
        Ok(Self {
            code,
            is_es_module: outline.is_es_module,
            imports: imports.into_iter().map(|(meant, import)| (import, meant)).collect(),
        })
    }
}

fn meaning(
    import: &Import,
    importer: &Path,
    code: &str,
) -> Result<Option<(PathBuf, bool)>, Failure> {
    let Import { specifier, kind, .. } = import;
    let file = Platform::Tooling
        .resolve(specifier, importer, *kind)
        .ok()
        .filter(|_| !HARNESSES.contains(&&**specifier));
    let is_code = |file: &PathBuf| {
        is_javascript(file) || is_typescript(file) || has_extension(file, &["json", "wasm", "node"])
    };
    let is_alias = file.is_none()
        && ["@/", "~", "$", "virtual:"].iter().any(|start| specifier.starts_with(start));
    if *kind == ImportKind::Static
        && (specifier.contains('?') || is_alias || !file.iter().all(is_code))
    {
        return Err(Failure::Unsupported(format!(
            "it imports `{specifier}`, which needs a bundler's plug-in or alias"
        )));
    }
    let Some(file) = file.filter(|file| !is_installed(file)) else { return Ok(None) };
    let is_plain = match specifier.starts_with('.') && *kind != ImportKind::Require {
        true => importer.with_file_name(specifier).canonicalize().is_ok_and(|named| named == file),
        false => {
            Platform::Node.resolve(specifier, importer, *kind).is_ok_and(|found| found == file)
        }
    };
    let is_plain = is_plain && !lacks_json_attribute(import, &file, code);
    Ok(Some((file, is_plain)))
}

fn lacks_json_attribute(import: &Import, file: &Path, code: &str) -> bool {
    let has_one = ["with", "assert"]
        .iter()
        .any(|word| code[import.place.end..].trim_start_matches(' ').starts_with(word));
    import.kind == ImportKind::Static && has_extension(file, &["json"]) && !has_one
}

/// The string by which `importer` names `target`. `require` takes a path, and all else a URL.
pub fn address(target: &Path, importer: &Path, as_path: bool) -> String {
    let folder = importer.with_file_name("");
    let as_url = || {
        let target = if target.is_dir() {
            Url::from_directory_path(target)
        } else {
            Url::from_file_path(target)
        };
        Url::from_directory_path(&folder).ok()?.make_relative(&target.ok()?)
    };
    let relative = if as_path {
        pathdiff::diff_paths(target, &folder).map(|path| path.display().to_string())
    } else {
        as_url()
    };
    serde_json::Value::from(format!("./{}", relative.unwrap_or_default())).to_string()
}
