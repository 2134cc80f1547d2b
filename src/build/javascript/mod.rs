//! Makes a script of a file that was written for Vitest, tinybench, mitata or benchmark.js.
//!
//! It lies in a mirror of the project, where the files that need it import our stand-ins.

mod find;
mod rewrite;

pub use find::benchmark_files;

use super::language::{Built, Compiled, Language, Role, Search, Unit};
use super::mirror::{self, Entry, write_if_changed};
use super::{Failure, Site, listed, short_hash};
use crate::inspect::drive::SCRIPT_CASES_MARK;
use rewrite::{Rewriter, address};
use serde_json::Value;
use std::path::{Path, PathBuf};

/// The packages that have a stand-in.
const HARNESSES: [&str; 4] = ["benchmark", "mitata", "tinybench", "vitest"];
/// The case that fails as its file does after the last benchmark that it has offered.
const REST: &str = "(the rest)";

macro_rules! embedded {
    ($($name:literal),*) => { [$((concat!($name, ".mjs"), include_str!(concat!("../embedded/js/", $name, ".mjs")))),*] };
}

pub struct HarnessFile;

impl Language for HarnessFile {
    fn find(search: &mut Search) -> anyhow::Result<()> {
        for file in benchmark_files(search.folder, search.files, search.is_named) {
            let home = file.with_extension("wasmbench.mjs");
            if !search.files.contains(&home) {
                search.found.units.push(Unit {
                    home,
                    file,
                    role: Role::Benchmarks,
                    language: Box::new(Self),
                });
            }
        }
        Ok(())
    }

    fn build(&self, site: &Site, unit: &Unit) -> Result<Built, Failure> {
        let (source, stand_ins) =
            (site.sources.join(&unit.file).canonicalize()?, write_stand_ins(site)?);
        let mirror = site.output.join(".js").join(short_hash(&unit.file));
        let is_project = |folder: &&Path| {
            ["package.json", "node_modules", ".git"].iter().any(|name| folder.join(name).exists())
        };
        let rewriter = Rewriter::read(&source)?;
        let holds_all = source.ancestors().skip(1).filter(|folder| rewriter.lies_within(folder));
        let top = holds_all
            .clone()
            .filter(is_project)
            .last()
            .or(holds_all.clone().next())
            .unwrap_or("/".as_ref());
        let mirrored = |path: &Path| mirror.join(path.strip_prefix(top).unwrap_or(path));
        let package =
            source.ancestors().skip(1).find(is_project).unwrap_or(source.parent().unwrap_or(top));

        let script = mirrored(&source.with_extension("wasmbench.mjs"));
        let mut entries: Vec<(PathBuf, Entry)> = rewriter
            .rewritten(&mirrored, &stand_ins)
            .into_iter()
            .map(|(path, code)| (path, Entry::File(code)))
            .collect();
        entries.push((script.clone(), Entry::Kept));
        let below = |(path, entry): (PathBuf, Entry)| {
            Some((path.strip_prefix(&mirror).ok()?.to_owned(), entry))
        };
        mirror::update(&mirror, top, entries.into_iter().filter_map(below).collect())?;

        let file = mirrored(&rewriter.new_name(&source));
        let [index, file, package] = [stand_ins.join("index.mjs"), file, mirrored(package)]
            .map(|path| address(&path, &script, false));
        let code = format!(
            "import {{ harnessOf }} from {index};\nconst url = (path) => new URL(path, import.meta.url);\n\
             export const harness = await harnessOf(() => import({file}), url({file}), url({package}));\n"
        );
        // The script itself lists its cases, and may be in use meanwhile.
        if !crate::files::read_text(&script).is_ok_and(|old| old.starts_with(&code)) {
            write_if_changed(&script, &code)?;
        }
        let cases = list(site, unit, &script, [&mirror, top])?;
        write_if_changed(&script, &format!("{code}{SCRIPT_CASES_MARK}{cases}\n"))?;
        Ok(Built {
            module: Compiled { file: script, compiler: None, flags: Vec::new() },
            twin: Err(Failure::Unsupported("it has no twin".into())),
            is_library: false,
            readable: None,
            linked: Vec::new(),
        })
    }
}

fn write_stand_ins(site: &Site) -> std::io::Result<PathBuf> {
    let folder = site.output.join(".js").join(crate::inspect::script::STAND_INS);
    for (name, code) in
        embedded!("benchmark", "expect", "index", "mitata", "registry", "tinybench", "vitest")
    {
        write_if_changed(&folder.join(name), code)?;
    }
    for name in HARNESSES {
        let code = format!("module.exports = globalThis[Symbol.for(\"wasmbench\")].{name};\n");
        write_if_changed(&folder.join(format!("{name}.cjs")), &code)?;
    }
    Ok(folder)
}

/// Each case's name, with that of its group's baseline.
fn list(
    site: &Site,
    unit: &Unit,
    script: &Path,
    [mirror, top]: [&Path; 2],
) -> Result<Value, Failure> {
    let mut ran = listed::ask(site, &unit.home, &[script.as_os_str()])?;
    ran.stderr = ran.stderr.replace(&*mirror.to_string_lossy(), &top.to_string_lossy());
    let said = |word| ran.stdout.lines().filter_map(move |line: &str| line.strip_prefix(word));
    let mut cases: Vec<Value> = said("wasmbench-case ").flat_map(serde_json::from_str).collect();
    match said("wasmbench-skip ").next() {
        Some(reason) if cases.is_empty() => return Err(Failure::Unsupported(reason.into())),
        None if cases.is_empty() => {
            return Err(if ran.succeeded {
                listed::no_benchmark()
            } else {
                listed::failed_set_up(&ran)
            });
        }
        _ => cases.extend((!ran.succeeded).then(|| serde_json::json!([REST, null]))),
    }
    Ok(cases.into())
}
