//! A case's files as a browser needs them. This does the little that a bundler would.

use crate::files::{self, has_extension, is_javascript};
use crate::inspect::Shape;
use crate::suite::script::loads::IMPORT;
use crate::suite::script::resolve::{Platform, resolve};
use regex::{Captures, Regex};
use std::collections::BTreeSet;
use std::path::Path;
use std::sync::LazyLock;
use url::Url;

pub const JAVASCRIPT: &str = "text/javascript";

/// `root` is the address of the file system's root.
pub fn address_of(root: &str, file: &Path) -> String {
    format!("{root}{}", Url::from_file_path(file).as_ref().map_or("", Url::path))
}

/// Its media type and its contents.
pub fn file(path: &Path, is_import: bool, root: &str) -> Option<(&'static str, Vec<u8>)> {
    let bytes = files::read_file(path).ok()?;
    let address =
        |specifier: &str| Some(address_of(root, &resolve(specifier, path, Platform::Browser)?));
    Some(match (has_extension(path, &["wasm"]), is_import) {
        (true, true) => {
            (JAVASCRIPT, module_for_wasm(&Shape::of(&bytes).ok()?, address).into_bytes())
        }
        (true, false) => ("application/wasm", bytes),
        (false, true) if is_javascript(path) => {
            let code = crate::text::decode(&bytes).into_owned();
            (
                JAVASCRIPT,
                module_for_commonjs(&code)
                    .unwrap_or_else(|| with_addresses(&code, address))
                    .into_bytes(),
            )
        }
        _ if has_extension(path, &["json"]) => ("application/json", bytes),
        _ => ("application/octet-stream", bytes),
    })
}

/// Import maps do not reach a Web Worker.
fn with_addresses(code: &str, address: impl Fn(&str) -> Option<String>) -> String {
    let replace = |found: &Captures| match address(&found[2]) {
        Some(address) if !found[1].starts_with("require") => {
            format!("{} {}", &found[1], quoted(&address))
        }
        _ => found[0].to_owned(),
    };
    IMPORT.replace_all(code, replace).into_owned()
}

fn quoted(text: &str) -> String {
    serde_json::Value::from(text).to_string()
}

fn exports_from<'a>(object: &str, names: impl IntoIterator<Item = &'a str>) -> String {
    let export = |(index, name): (usize, &str)| {
        let name = quoted(name);
        format!(
            "const wasmbench{index} = {object}[{name}]; export {{ wasmbench{index} as {name} }};\n"
        )
    };
    names.into_iter().enumerate().map(export).collect()
}

fn module_for_wasm(shape: &Shape, address: impl Fn(&str) -> Option<String>) -> String {
    let modules: BTreeSet<&str> = shape.imports.iter().map(|own| own.module.as_str()).collect();
    let (mut code, mut imports) = (String::new(), String::new());
    for (index, module) in modules.into_iter().enumerate() {
        code += &format!(
            "import * as from{index} from {};\n",
            quoted(&address(module).unwrap_or(module.into()))
        );
        imports += &format!("{}: from{index}, ", quoted(module));
    }
    code += &format!(
        "const {{ instance }} = await WebAssembly.instantiateStreaming(fetch(import.meta.url), {{ {imports} }});\n"
    );
    code + &exports_from("instance.exports", shape.export_names.iter().map(String::as_str))
}

/// `None` for an ES module. Emscripten's glue finds its module by `document.currentScript`.
fn module_for_commonjs(code: &str) -> Option<String> {
    static PATTERNS: LazyLock<[Regex; 2]> = LazyLock::new(|| {
        [
            r#"(?m-u)(?:^|[;}])\s*(?:export\s*(?:[{*]|(?:default|const|let|var|function|class|async)\b)|import\s*[{*"']|import\s+\w+\s*(?:,|from\b))"#,
            r"(?-u)\bexports\.(\w+)\s*=",
        ]
        .map(|pattern| regex::RegexBuilder::new(pattern).build().expect("it is valid"))
    });
    let [module_syntax, assignment] = &*PATTERNS;
    if !code.contains("exports") || module_syntax.is_match(code) {
        return None;
    }
    let names = assignment.captures_iter(code).filter_map(|found| Some(found.get(1)?.as_str()));
    let names: BTreeSet<&str> = names.filter(|name| *name != "default").collect();
    Some(format!(
        "const module = {{ exports: {{}} }}; (function (exports, document) {{ {code}\n}}).call(module.exports, \
         module.exports, {{ currentScript: {{ src: import.meta.url }} }});\nexport default module.exports;\n{}",
        exports_from("module.exports", names)
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_imports_that_lead_somewhere_are_rewritten() {
        let code = "import a from'x';import('x');require('x');Array.from('x');import 'y'";
        let rewritten = with_addresses(code, |name| (name == "x").then(|| "/x.js".into()));
        assert_eq!(
            rewritten,
            r#"import a from "/x.js";import( "/x.js");require('x');Array.from('x');import 'y'"#
        );
        assert!(module_for_commonjs("let exports;export default 1").is_none());
        assert!(module_for_commonjs("module.exports.f = 1").unwrap().contains(r#"as "f""#));
    }
}
