//! `init --lang js`: a script that calls the package which it finds.

use crate::files::{self, has_extension};
use crate::inspect::Shape;
use crate::inspect::script::EMBEDDED_MODULE;
use crate::value::Type;
use anyhow::{Context, Result};
use regex::Regex;
use serde_json::Value;
use std::path::{Path, PathBuf};
use walkdir::WalkDir;

const MOST_CASES: usize = 3;

const TEXT: &str = "const text = \"The quick brown fox jumps over the lazy dog. \".repeat(100);";

pub struct FirstScript {
    pub name: String,
    pub text: String,
}

struct Package {
    name: String,
    /// The lines that make it `lib`.
    opening: String,
    /// Each function's name, and the arguments to try it with.
    calls: Vec<(String, String)>,
}

/// Looks in `folder`, which the script will lie in, and then in the current folder.
pub fn for_package_near(folder: &Path) -> Result<FirstScript> {
    let folder = std::path::absolute(folder)?;
    let roots = [folder.clone(), std::env::current_dir()?];
    let Package { name, opening, calls } = (roots.iter())
        .find_map(|root| built_package(root, &folder).or_else(|| installed_package(root)))
        .context(
            "found no output of wasm-bindgen or Emscripten, and no dependency in package.json \
             that holds wasm. Build or install the package first, and run this beside it",
        )?;
    let mut cases: Vec<String> = (calls.iter().take(MOST_CASES))
        .map(|(name, arguments)| {
            format!(
                "export function bench_{}() {{\n  return lib.{name}({arguments});\n}}\n",
                name.trim_start_matches('_')
            )
        })
        .collect();
    if cases.is_empty() {
        let reminder = "throw new Error(`call one of these here: ${Object.keys(lib)}`);";
        cases.push(format!("export function bench_first() {{\n  {reminder}\n}}\n"));
    }
    let inputs =
        [("text", TEXT), ("bytes", "const bytes = new Uint8Array(4096).map((_, i) => i * i);")];
    let is_used =
        |name: &str| calls.iter().take(MOST_CASES).any(|(_, arguments)| arguments.contains(name));
    let inputs: String = inputs
        .iter()
        .filter(|(name, _)| is_used(name))
        .map(|(_, line)| format!("{line}\n"))
        .collect();
    let text = format!(
        "// Each bench_* export is a case, and what it returns is checked. Give each a real input.\n// \
         wasmbench.d.ts shows how to add set-up, sizes and throughput.\n{opening}\n{inputs}\n{}",
        cases.join("\n")
    );
    Ok(FirstScript { name, text })
}

fn files_near(root: &Path) -> impl Iterator<Item = PathBuf> {
    let walk = WalkDir::new(root).max_depth(3).sort_by_file_name().into_iter();
    let entries =
        walk.filter_entry(|entry| entry.depth() == 0 || !files::is_ignored(entry.file_name()));
    entries.flatten().map(walkdir::DirEntry::into_path)
}

fn built_package(root: &Path, script_folder: &Path) -> Option<Package> {
    files_near(root).filter(|file| has_extension(file, &["wasm"])).find_map(|module| {
        let stem = module.file_stem()?.to_str()?;
        let name = stem.strip_suffix("_bg").unwrap_or(stem);
        let spellings =
            ["mjs", "js", "cjs"].map(|own| module.with_file_name(format!("{name}.{own}")));
        let glue = spellings.into_iter().find(|file| file.is_file())?;
        let code = files::read_text(&glue).ok()?;
        let address = Value::from(relative_address(&glue, script_folder)?);
        let (opening, calls) = match name == stem {
            true => emscripten(&address, &code, &Shape::of(&files::read_file(&module).ok()?).ok()?),
            false => (opening(&address, &code), declared_calls(&glue.with_extension("d.ts"))),
        };
        Some(Package { name: name.into(), opening, calls })
    })
}

fn relative_address(file: &Path, folder: &Path) -> Option<String> {
    let [file, folder] =
        [url::Url::from_file_path(file).ok()?, url::Url::from_directory_path(folder).ok()?];
    let relative = folder.make_relative(&file)?;
    Some(if relative.starts_with("../") { relative } else { format!("./{relative}") })
}

/// wasm-pack's target `web` needs a call before any other.
fn opening(address: &Value, code: &str) -> String {
    let start = if code.contains("__wbg_init") { "await lib.default();\n" } else { "" };
    format!("import * as lib from {address};\n{start}")
}

fn emscripten(address: &Value, code: &str, shape: &Shape) -> (String, Vec<(String, String)>) {
    let exported = Regex::new(r#"Module\[["'](_[a-zA-Z]\w*)["']\]\s*="#).expect("it is valid");
    let mut names: Vec<&str> =
        exported.captures_iter(code).filter_map(|own| Some(own.get(1)?.as_str())).collect();
    names.dedup();
    let is_own = |name: &&str| {
        !["_main", "_malloc", "_free", "_fflush"].contains(name) && !name.starts_with("_emscripten")
    };
    let call = |name: &str| {
        // Optimised output has other names inside the module. JavaScript passes zeroes for the rest.
        let params = shape.functions.get(&name[1..]).map_or(&[Type::I32][..], |own| &own.params);
        let arguments: Vec<&str> =
            params.iter().map(|ty| if *ty == Type::I64 { "20n" } else { "20" }).collect();
        (name.to_owned(), arguments.join(", "))
    };
    let calls = names.into_iter().filter(is_own).map(call).collect();
    // Without MODULARIZE, it is the module itself, which gets ready by itself.
    let opening = match code.contains("export default") || code.contains("define(") {
        true => format!("import create from {address};\nconst lib = await create();\n"),
        false => format!(
            "import lib from {address};\nawait new Promise((ready) => (lib.calledRun ? ready() : \
             (lib.onRuntimeInitialized = ready)));\n"
        ),
    };
    (opening, calls)
}

/// The functions of a `.d.ts` file whose arguments can be made up.
fn declared_calls(declarations: &Path) -> Vec<(String, String)> {
    let function =
        Regex::new(r"(?m)^export (?:declare )?function (\w+)\(([^()]*)\)").expect("it is valid");
    let argument = |parameter: &str| match parameter.split_once(':')?.1.trim() {
        "number" => Some("20"),
        "bigint" => Some("20n"),
        "boolean" => Some("true"),
        "string" => Some("text"),
        other => other.starts_with("Uint8Array").then_some("bytes"),
    };
    let call = |found: regex::Captures| {
        let required = found[2].split_terminator(',').filter(|own| !own.contains("?:"));
        Some((found[1].to_owned(), required.map(argument).collect::<Option<Vec<_>>>()?.join(", ")))
    };
    let text = files::read_text(declarations).unwrap_or_default();
    function.captures_iter(&text).filter_map(call).collect()
}

fn installed_package(root: &Path) -> Option<Package> {
    let read = |folder: &Path| {
        serde_json::from_str::<Value>(&files::read_text(&folder.join("package.json")).ok()?).ok()
    };
    let manifest = read(root)?;
    let kinds = ["dependencies", "devDependencies"]
        .into_iter()
        .filter_map(|kind| manifest.get(kind)?.as_object());
    kinds.flat_map(|own| own.keys()).find_map(|name| {
        let folder = root.join("node_modules").join(name);
        let holds_wasm = |file: PathBuf| {
            has_extension(&file, &["wasm"])
                || files::is_javascript(&file)
                    && files::read_text(&file).is_ok_and(|code| {
                        code.contains(EMBEDDED_MODULE) || code.contains("WebAssembly.instantiate")
                    })
        };
        files_near(&folder).any(holds_wasm).then(|| {
            let own = read(&folder).unwrap_or_default();
            let field = |key: &str| folder.join(own[key].as_str().unwrap_or_default());
            let entry =
                ["main", "module"].into_iter().find_map(|key| files::read_text(&field(key)).ok());
            Package {
                name: name.rsplit('/').next().unwrap_or(name).into(),
                opening: opening(&name.as_str().into(), &entry.unwrap_or_default()),
                calls: declared_calls(&field("types")),
            }
        })
    })
}
