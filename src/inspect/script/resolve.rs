//! Which file an import means. Node and Bun know that themselves, but a browser must be told.

use super::syntax::ImportKind;
use oxc_resolver::{ResolveError, ResolveOptions, Resolver, TsconfigDiscovery};
use std::path::{Path, PathBuf};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Platform {
    Node,
    Bun,
    Browser,
    /// Node, behind a tool such as Vitest or tsx, which also finds TypeScript.
    Tooling,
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
            (Self::Node | Self::Tooling, ImportKind::Require) => ("node require", "main"),
            (Self::Node | Self::Tooling, _) => ("node import", "main"),
            (Self::Bun, ImportKind::Require) => ("bun node require", "main"),
            (Self::Bun, _) => ("bun node import", "main"),
            (Self::Browser, _) => ("browser import module", "browser module main"),
        };
        let words = |text: &str| text.split(' ').map(str::to_owned).collect();
        let mut options = ResolveOptions {
            condition_names: words(conditions),
            main_fields: words(fields),
            alias_fields: (self == Self::Browser).then(|| words("browser")).into_iter().collect(),
            // Packages that are meant for a bundler leave them out.
            extensions: words(".js .mjs .json"),
            // For a browser, a package of that name is a polyfill.
            builtin_modules: self != Self::Browser || specifier.starts_with("node:"),
            node_path: false,
            ..ResolveOptions::default()
        };
        if self == Self::Tooling
            && kind == ImportKind::Require
            && let Ok(found) = Self::Node.resolve(specifier, importer, kind)
        {
            return Ok(found);
        } else if self == Self::Tooling {
            options.extensions = words(".mjs .js .mts .ts .cjs .cts .json");
            let sources = [(".js", ".js .ts"), (".mjs", ".mjs .mts"), (".cjs", ".cjs .cts")];
            options.extension_alias =
                sources.map(|(named, meant)| (named.into(), words(meant))).into();
            let tsconfig = Some(TsconfigDiscovery::Auto);
            // A `tsconfig.json` may extend one that is not installed.
            let with_paths = Resolver::new(ResolveOptions { tsconfig, ..options.clone() });
            if let Ok(found) = with_paths.resolve_file(importer, specifier) {
                return Ok(found.into_path_buf());
            }
        }
        Ok(Resolver::new(options)
            .resolve(importer.parent().unwrap_or(importer), specifier)?
            .into_path_buf())
    }
}
