//! Data flows one way, as ARCHITECTURE.md says.

use regex::Regex;
use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

/// A part may use only those before it.
const PARTS: [&str; 23] = [
    "record", "stats", "units", "value", "text", "limits", "files", "os", "stop", "analysis",
    "inspect", "worker", "build", "suite", "engine", "prepare", "judge", "session", "measure",
    "runner", "report", "history", "cli",
];

type Module = Vec<String>;

/// The paths in `a::{b, c::{d, e}}`, which `tree` starts with, and the text after them.
fn expand<'a>(mut tree: &'a str, prefix: &[String], paths: &mut Vec<Module>) -> &'a str {
    let mut path = prefix.to_vec();
    loop {
        tree = tree.trim_start();
        if let Some(mut rest) = tree.strip_prefix('{') {
            while !rest.trim_start().starts_with('}') {
                rest = expand(rest, &path, paths);
                // It passes over an `as`.
                rest = &rest[rest.find([',', '}']).unwrap()..];
                rest = rest.strip_prefix(',').unwrap_or(rest);
            }
            return &rest.trim_start()[1..];
        }
        let end = tree.find(|c: char| !c.is_alphanumeric() && c != '_').unwrap_or(tree.len());
        path.push(tree[..end].to_owned());
        match tree[end..].strip_prefix("::") {
            Some(rest) => tree = rest,
            None => {
                paths.push(path);
                return &tree[end..];
            }
        }
    }
}

/// Every path from `crate` or `super` in a module's code, counted from the crate's root.
fn mentions(module: &[String], code: &str) -> Vec<Module> {
    let mut paths = Vec::new();
    for start in Regex::new(r"[^:\w](crate|super)::").unwrap().find_iter(code) {
        expand(&code[start.start() + 1..], &[], &mut paths);
    }
    let from_root = |path: Module| {
        let ups = path.iter().take_while(|name| *name == "super").count();
        match ups {
            0 => path[1..].to_vec(),
            _ => [&module[..module.len().saturating_sub(ups)], &path[ups..]].concat(),
        }
    };
    paths.into_iter().map(from_root).collect()
}

/// Each module's code, without its unit tests.
fn sources() -> BTreeMap<Module, String> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let files = walkdir::WalkDir::new(&root).into_iter().map(|entry| entry.unwrap().into_path());
    let source = |file: std::path::PathBuf| {
        let path = file.strip_prefix(&root).unwrap().with_extension("");
        let names = path.iter().map(|name| name.to_string_lossy().into_owned());
        let code = std::fs::read_to_string(&file).unwrap();
        let code = code.split("#[cfg(test)]\nmod tests {").next().unwrap().to_owned();
        (names.filter(|name| name != "mod").collect(), code)
    };
    files
        .filter(|file| file.extension() == Some("rs".as_ref()) && !file.ends_with("main.rs"))
        .map(source)
        .collect()
}

#[test]
fn grouped_and_nested_uses_are_seen() {
    let module = ["a", "b", "c"].map(String::from);
    let code = " use crate::{x::{self, Y as Z}, w};\nuse super::super::{\n d::E,\n};\nlet _ = super::f::g(1);";
    let paths: Vec<String> = mentions(&module, code).iter().map(|path| path.join("::")).collect();
    assert_eq!(paths, ["x::self", "x::Y", "w", "a::d::E", "a::b::f::g"]);
}

#[test]
fn each_part_uses_only_those_below_it() {
    let place = |part: &str| PARTS.iter().position(|own| *own == part);
    for (module, code) in sources() {
        let own = place(&module[0]).expect("a new part needs its place");
        // What is made from a record must not depend on how that was measured.
        let reads_records = ["report", "history"].contains(&PARTS[own]);
        let measuring = place("inspect").unwrap()..=place("runner").unwrap();
        for used in mentions(&module, &code).iter().filter_map(|path| place(&path[0])) {
            let is_allowed = used <= own && !(reads_records && measuring.contains(&used));
            assert!(is_allowed, "{} uses {}", module.join("::"), PARTS[used]);
        }
    }
}

#[test]
fn no_files_or_folders_use_each_other_in_a_circle() {
    let sources = sources();
    // From one file or folder to another in the same folder.
    let mut uses: BTreeSet<(Module, Module)> = BTreeSet::new();
    for (module, code) in &sources {
        for path in mentions(module, code) {
            let shared = module.iter().zip(&path).take_while(|(own, other)| own == other).count();
            if let Some((from, to)) = module.get(..=shared).zip(path.get(..=shared))
                && sources.contains_key(to)
            {
                uses.insert((from.to_vec(), to.to_vec()));
            }
        }
    }
    // What uses nothing, or is used by nothing, is in no circle.
    loop {
        let (users, used): (BTreeSet<Module>, BTreeSet<Module>) = uses.iter().cloned().unzip();
        let before = uses.len();
        uses.retain(|(from, to)| used.contains(from) && users.contains(to));
        if uses.len() == before {
            break;
        }
    }
    let left: Vec<String> = uses
        .iter()
        .map(|(from, to)| format!("{} uses {}", from.join("::"), to.join("::")))
        .collect();
    assert!(left.is_empty(), "{left:#?}");
}

#[test]
fn only_engines_and_workers_know_the_kinds_of_engine() {
    let asks = Regex::new(r#"\bSetup::|"(native|winch|pulley|node)""#).unwrap();
    for (module, code) in sources() {
        let measures =
            ["prepare", "judge", "session", "measure", "runner", "analysis"].contains(&&*module[0]);
        assert!(!measures || !asks.is_match(&code), "{}", module.join("::"));
    }
}
