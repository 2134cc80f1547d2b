//! Which file an import means. Node and Bun know that themselves, but a browser must be told.

use super::syntax::ImportKind;
use oxc_resolver::{ResolveError, ResolveOptions, Resolver};
use std::path::{Path, PathBuf};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Platform {
    Node,
    Browser,
}

impl Platform {
    /// The real path of what `importer` means by `specifier`.
    pub fn resolve(
        self,
        specifier: &str,
        importer: &Path,
        kind: ImportKind,
    ) -> Result<PathBuf, ResolveError> {
        let (conditions, fields) = match (self, kind) {
            (Self::Node, ImportKind::Require) => ("node require", "main"),
            (Self::Node, _) => ("node import", "main"),
            (Self::Browser, _) => ("browser import module", "browser module main"),
        };
        let words = |text: &str| text.split(' ').map(str::to_owned).collect();
        let resolver = Resolver::new(ResolveOptions {
            condition_names: words(conditions),
            main_fields: words(fields),
            alias_fields: (self == Self::Browser).then(|| words("browser")).into_iter().collect(),
            // Packages that are meant for a bundler leave them out.
            extensions: words(".js .mjs .json"),
            // For a browser, a package of that name is a polyfill.
            builtin_modules: self == Self::Node || specifier.starts_with("node:"),
            node_path: false,
            ..ResolveOptions::default()
        });
        Ok(resolver.resolve(importer.parent().unwrap_or(importer), specifier)?.into_path_buf())
    }
}
