//! Data flows one way, as ARCHITECTURE.md says.

use regex::Regex;
use std::path::Path;

/// A part may use only those before it.
const PARTS: [&str; 17] = [
    "record", "stats", "units", "value", "text", "limits", "files", "os", "analysis", "inspect",
    "worker", "build", "suite", "runner", "report", "history", "cli",
];

#[test]
fn each_part_uses_only_those_below_it() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let mention = Regex::new(r"\bcrate::(\w+|\{[^;]*\})").unwrap();
    let files = walkdir::WalkDir::new(&root).into_iter().map(|entry| entry.unwrap().into_path());
    for file in
        files.filter(|file| file.extension() == Some("rs".as_ref()) && !file.ends_with("main.rs"))
    {
        let top =
            Path::new(file.strip_prefix(&root).unwrap().iter().next().unwrap()).with_extension("");
        let own = PARTS.iter().position(|part| top == **part).expect("a new part needs its place");
        // What is made from a record must not depend on how that was measured.
        let measuring = &PARTS[9..14];
        let measuring = if ["report", "history"].contains(&PARTS[own]) { measuring } else { &[] };
        let code = std::fs::read_to_string(&file).unwrap();
        for found in mention.captures_iter(&code) {
            for used in found[1].split(['{', '}', ',']).map(str::trim) {
                let is_above = PARTS[own + 1..].contains(&used) || measuring.contains(&used);
                assert!(!is_above, "{} uses {used}", file.display());
            }
        }
    }
}
