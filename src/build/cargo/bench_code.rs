//! What a bench's own source files say, read without a compiler.

use crate::build::c::entries::code_of;
use regex::{Regex, regex};
use std::collections::BTreeSet;
use std::path::Path;

pub struct BenchCode(String);

impl BenchCode {
    /// Follows `mod` items and strings that name a Rust file. It errs on the side of reading more.
    pub fn read(root: &Path) -> Self {
        let reference = regex!(r#"\bmod\s+(?:r#)?(\w+)\s*;|"([^"\n]+\.rs)""#);
        let (mut all, mut seen, mut pending) =
            (String::new(), BTreeSet::new(), vec![root.to_owned()]);
        while let Some(file) = pending.pop() {
            let is_new = file.canonicalize().is_ok_and(|real| seen.insert(real));
            let Some(code) = is_new.then(|| code_of(&file).ok()).flatten() else { continue };
            for found in reference.captures_iter(&code) {
                for folder in [file.with_file_name(""), file.with_extension("")] {
                    pending.extend(found.get(2).map(|path| folder.join(path.as_str())));
                    let module = found.get(1).map(|name| folder.join(name.as_str()));
                    pending.extend(module.iter().map(|module| module.with_extension("rs")));
                    pending.extend(module.map(|module| module.join("mod.rs")));
                }
            }
            all.push_str(&code);
        }
        Self(all)
    }

    /// `name` is a dependency's, as in the manifest.
    pub fn uses_crate(&self, name: &str) -> bool {
        let name = regex::escape(&name.replace('-', "_"));
        let pattern = format!(r"(?-u)\b{name}\s*::|\b(?:use|crate)\s+(?:::)?{name}\b");
        Regex::new(&pattern).is_ok_and(|pattern| pattern.is_match(&self.0))
    }

    pub fn mentions(&self, words: &[&str]) -> bool {
        words.iter().any(|word| self.0.contains(word))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_crate_is_used_by_a_path_in_any_of_the_modules() {
        let folder = tempfile::tempdir().unwrap();
        std::fs::create_dir(folder.path().join("a")).unwrap();
        for (file, code) in [
            ("b.rs", "mod a; #[path = \"c.rs\"] mod d; // proptest::x\nlet tokio = 1;"),
            ("a/mod.rs", "#[macro_use] extern crate lazy_static;"),
            ("c.rs", "fn f() { rand_core::x() }"),
            ("other.rs", "use quickcheck::y;"),
        ] {
            std::fs::write(folder.path().join(file), code).unwrap();
        }
        let code = BenchCode::read(&folder.path().join("b.rs"));
        let crates = ["lazy_static", "rand-core", "rand", "proptest", "tokio", "quickcheck"];
        assert_eq!(
            crates.map(|own| code.uses_crate(own)),
            [true, true, false, false, false, false]
        );
    }
}
