//! Compiles one file for one side.

use super::{Build, is_cpp};
use crate::build::compiler::{Compiler, Family};
use crate::build::{Failure, Side, stamp};
use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};

/// They change which headers are found.
const VARIABLES: [&str; 4] = ["CPATH", "C_INCLUDE_PATH", "CPLUS_INCLUDE_PATH", "EMCC_CFLAGS"];

pub struct Object {
    pub source: PathBuf,
    pub path: PathBuf,
    /// The source, every header, and the compiler.
    pub inputs: Vec<PathBuf>,
}

impl Build<'_> {
    pub fn compile(
        &self,
        compiler: &Compiler,
        source: &Path,
        path: PathBuf,
    ) -> Result<Object, Failure> {
        let (options, is_cpp) = (self.site.builder.options, is_cpp(source));
        let rule = path.with_extension("d");
        let mut command = compiler.command(is_cpp);
        command.args(compiler.code_flags(is_cpp)).args(options.extra_flags(compiler.side)?);
        if compiler.side == Side::Native {
            // Calls within the twin stay direct, as they are within a module.
            command.args(["-fPIC", "-fno-semantic-interposition"]);
        }
        if compiler.family == Family::Zig {
            command.arg("-g0");
        }
        if compiler.family == Family::Zig || cfg!(target_vendor = "apple") {
            command.arg("-DWASMBENCH_LINKER_CANNOT_WRAP");
        }
        // With its own path in `__FILE__`, a module would differ from checkout to checkout.
        let mut relative = OsString::from("-ffile-prefix-map=");
        relative.extend([self.site.sources.as_os_str(), "=.".as_ref()]);
        command.args([relative, "-Wno-unused-command-line-argument".into()]);
        command
            .arg("-isystem")
            .arg(self.work_folder()?)
            .args(["-MD", "-MT", "object", "-MF"])
            .arg(&rule);
        command
            .args(["-x", if is_cpp { "c++" } else { "c" }, "-c"])
            .arg(source)
            .arg("-o")
            .arg(&path);
        let recipe = format!("{command:?} {:?}", VARIABLES.map(std::env::var_os));
        let (inputs, _) = stamp::refresh::<Failure>(&path, &recipe, || {
            self.run(&mut command, compiler.side)?;
            let folder = command.get_current_dir().unwrap_or(self.site.sources);
            let files = prerequisites(&String::from_utf8_lossy(&fs::read(&rule)?));
            let named = files.into_iter().map(|file| folder.join(file));
            // By its own name, a link shows that it was pointed elsewhere; resolved, a file has one name.
            let inputs = named.flat_map(|file| {
                [file.canonicalize().ok().filter(|real| *real != file), Some(file)]
            });
            Ok(inputs.flatten().chain([compiler.program(is_cpp).to_owned()]).collect())
        })?;
        Ok(Object { source: source.to_owned(), path, inputs })
    }
}

/// The files after the colon of a rule in make's syntax.
fn prerequisites(rule: &str) -> Vec<String> {
    const SPACE: &str = "\0";
    let list = rule.split_once(": ").map_or("", |(_, list)| list);
    let list =
        list.replace("\\\n", " ").replace("\\ ", SPACE).replace("\\#", "#").replace("$$", "$");
    list.split_ascii_whitespace().map(|file| file.replace(SPACE, " ")).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    proptest! {
        #![proptest_config(crate::seeded_cases())]

        #[test]
        fn a_rule_gives_back_its_files(files in prop::collection::vec("[a-zé/.:#$ ]{1,12}", 1..5)) {
            let escape = |file: &String| file.replace(' ', "\\ ").replace('#', "\\#").replace('$', "$$");
            let rule = files.iter().map(escape).collect::<Vec<_>>().join(" \\\n  ");
            prop_assert_eq!(prerequisites(&format!("object: {rule}\n")), files);
        }
    }
}
