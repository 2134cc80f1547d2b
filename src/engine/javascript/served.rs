//! A case's files as a browser needs them. This does the little that a bundler would.

use crate::files::{self, has_extension, is_javascript};
use crate::inspect::Shape;
use crate::inspect::script::{ImportKind, Outline, Platform};
use std::collections::BTreeSet;
use std::path::Path;
use url::Url;

pub const JAVASCRIPT: &str = "text/javascript";

/// `root` is the address of the file system's root.
pub fn address_of(root: &str, file: &Path) -> String {
    format!("{root}{}", Url::from_file_path(file).as_ref().map_or("", Url::path))
}

/// Its media type and its contents.
pub fn file(path: &Path, is_import: bool, root: &str) -> Option<(&'static str, Vec<u8>)> {
    let bytes = files::read_file(path).ok()?;
    let address = |specifier: &str| {
        Some(address_of(
            root,
            &Platform::Browser.resolve(specifier, path, ImportKind::Static).ok()?,
        ))
    };
    Some(match (has_extension(path, &["wasm"]), is_import) {
        (true, true) => {
            (JAVASCRIPT, module_for_wasm(&Shape::of(&bytes).ok()?, address).into_bytes())
        }
        (true, false) => ("application/wasm", bytes),
        (false, true) if is_javascript(path) => {
            (JAVASCRIPT, es_module(path, &crate::text::decode(&bytes), address).into_bytes())
        }
        _ if has_extension(path, &["json"]) => ("application/json", bytes),
        _ => ("application/octet-stream", bytes),
    })
}

fn es_module(path: &Path, code: &str, address: impl Fn(&str) -> Option<String>) -> String {
    let (outline, mut code) = (Outline::of(path, code), code.to_owned());
    // Import maps do not reach a Web Worker.
    for import in
        outline.imports.into_iter().rev().filter(|import| import.kind != ImportKind::Require)
    {
        if let Some(address) = address(&import.specifier) {
            code.replace_range(import.place, &quoted(&address));
        }
    }
    if outline.is_es_module || !code.contains("exports") {
        return code;
    }
    // Emscripten's glue finds its module by `document.currentScript`.
    let names =
        outline.commonjs_exports.iter().map(String::as_str).filter(|name| *name != "default");
    format!(
        "const module = {{ exports: {{}} }}; (function (exports, document) {{ {code}\n}}).call(module.exports, \
         module.exports, {{ currentScript: {{ src: import.meta.url }} }});\nexport default module.exports;\n{}",
        exports_from("module.exports", names)
    )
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_imports_that_lead_somewhere_are_rewritten() {
        let served =
            |code| es_module("a.js".as_ref(), code, |name| (name == "x").then(|| "/x.js".into()));
        assert_eq!(
            served("import a from'x';import('x');require('x');f(`import 'x'`);import 'y'"),
            r#"import a from"/x.js";import("/x.js");require('x');f(`import 'x'`);import 'y'"#
        );
        assert!(!served("let exports;export default 1").contains("module"));
        assert!(served("module.exports.f = 1").contains(r#"as "f""#));
    }
}
