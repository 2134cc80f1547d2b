//! Copies what a compiler made to where a suite would have it.

use super::{Failure, Placed, Product, Side, Site, listed, note_built_by, stamp};
use crate::inspect::toolchain;
use crate::{files, text};
use std::io::Write;
use std::path::{Path, PathBuf};

/// A file in a compiler's own folder.
pub struct Compiled {
    pub file: PathBuf,
    /// Where the file itself does not say.
    pub compiler: Option<String>,
    pub flags: Vec<String>,
}

impl Site<'_> {
    pub(super) fn product(
        &self,
        home: &Path,
        source: &Path,
        is_library: bool,
        module: Compiled,
        twin: Result<Compiled, Failure>,
    ) -> Product {
        let twin = twin.and_then(|twin| {
            let output = self.destination(home, Side::Native, is_library)?;
            place(&std::fs::read(&twin.file)?, &twin, output)
        });
        let place_module = || {
            let mut bytes = std::fs::read(&module.file)?;
            listed::add_list(self, home, &mut bytes, &twin)?;
            place(&bytes, &module, self.destination(home, Side::Wasm, is_library)?)
        };
        Product::new(home, source, place_module(), twin)
    }
}

fn place(bytes: &[u8], compiled: &Compiled, output: PathBuf) -> Placed {
    // Compilers link their files anew on every build, so only the contents can tell.
    let recipe = (&compiled.flags, text::sha256(bytes)?);
    let (_, is_new) = stamp::refresh::<Failure>(&output, &recipe, || {
        let compiler = (compiled.compiler.clone())
            .or_else(|| toolchain::of_module(bytes))
            .or_else(|| toolchain::of_native(bytes));
        note_built_by(&output, &compiler.unwrap_or("rustc".into()), &compiled.flags)?;
        // A worker of another run may have the old file mapped.
        let mut file = files::replacement_for(&output)?;
        file.write_all(bytes)?;
        file.persist(&output).map_err(|error| error.error)?;
        Ok(Vec::new())
    })?;
    Ok((output, is_new))
}
