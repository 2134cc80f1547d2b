//! Copies what a compiler made to where a suite would have it.

use super::language::{Compiled, Unit};
use super::{BUILT_BY_EXTENSION, Failure, Product, Side, Site, listed, stamp};
use crate::inspect::{lines, toolchain};
use crate::{files, text};
use std::path::Path;

impl Site<'_> {
    pub(super) fn product(&self, unit: &Unit) -> Product {
        let (home, source) = (unit.home.clone(), self.sources.join(&unit.file));
        let built = match unit.language.build(self, unit) {
            Ok(built) => built,
            Err(failure) => {
                let (module, twin) = (Err(failure.clone()), Err(failure));
                return Product {
                    home,
                    source,
                    module,
                    twin,
                    linked: Vec::new(),
                    readable: None,
                    was_rebuilt: false,
                };
            }
        };
        let mut was_rebuilt = false;
        let mut place = |side, bytes: &[u8], compiled: &Compiled| {
            let output = self.destination(&home, side, built.is_library)?;
            was_rebuilt |= place(bytes, compiled, &output)?;
            Ok(output)
        };
        let twin =
            built.twin.and_then(|twin| place(Side::Native, &std::fs::read(&twin.file)?, &twin));
        let module =
            std::fs::read(&built.module.file).map_err(Failure::from).and_then(|mut bytes| {
                // A script stays among its imports.
                if !files::is_module(&home) {
                    return Ok(built.module.file.clone());
                }
                if self.builder.options.has_line_tables {
                    let beside = self
                        .destination(&home, Side::Wasm, false)?
                        .with_added_extension(lines::EXTENSION);
                    std::fs::write(beside, &bytes)?;
                    bytes = lines::without_tables(&bytes)?;
                }
                listed::add_list(
                    self,
                    &home,
                    (&built.module.file, &mut bytes),
                    &twin,
                    built.readable.as_ref(),
                )?;
                place(Side::Wasm, &bytes, &built.module)
            });
        Product {
            home,
            source,
            module,
            twin,
            linked: built.linked,
            readable: built.readable,
            was_rebuilt,
        }
    }
}

/// Returns whether it is new.
fn place(bytes: &[u8], compiled: &Compiled, output: &Path) -> Result<bool, Failure> {
    // Compilers link their files anew on every build, so only the contents can tell.
    let recipe = (&compiled.flags, text::sha256(bytes)?);
    let (_, is_new) = stamp::refresh::<Failure>(output, &recipe, || {
        let compiler = (compiled.compiler.clone())
            .or_else(|| toolchain::of_module(bytes))
            .or_else(|| toolchain::of_native(bytes));
        let note = format!("{} {}\n", compiler.unwrap_or("rustc".into()), compiled.flags.join(" "));
        std::fs::write(output.with_added_extension(BUILT_BY_EXTENSION), note)?;
        // A worker of another run may have the old file mapped.
        files::replace(output, bytes)?;
        Ok(Vec::new())
    })?;
    Ok(is_new)
}
