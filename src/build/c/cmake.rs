//! Asks CMake which files go into a benchmark, and with which flags. We compile them ourselves.

use super::entries::{code_of, is_c_or_cpp, registers_benchmarks};
use crate::build::compiler::Compiler;
use crate::build::mirror::write_if_changed;
use crate::build::{Failure, Side, Site, short_hash};
use crate::{files, os};
use anyhow::{Context, Result, ensure};
use regex::regex;
use serde::Deserialize;
use std::path::{Path, PathBuf};
use std::process::Command;

pub const LISTS: &str = "CMakeLists.txt";

/// One file to compile.
pub struct Part {
    pub source: PathBuf,
    pub flags: Vec<String>,
    /// It is a library's, and the benchmark may not need it.
    pub is_optional: bool,
}

/// As CMake's file API has it.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Target {
    id: String,
    r#type: String,
    sources: Vec<Item>,
    dependencies: Vec<Item>,
    compile_groups: Vec<Group>,
    link: Link,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Link {
    command_fragments: Vec<Item>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Group {
    compile_command_fragments: Vec<Item>,
    includes: Vec<Item>,
    defines: Vec<Item>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Item {
    #[serde(alias = "id", alias = "path", alias = "fragment", alias = "define")]
    text: String,
    compile_group_index: Option<usize>,
}

impl Group {
    /// Optimisation and the processor are left to us, so that both sides get the same.
    fn flags(&self) -> Vec<String> {
        let kept_pattern = regex!(
            "^-(std=|[DUI].|m(ss+e|avx|bmi|fma|aes|pclmul|sha|popcnt|lzcnt)|f(no-)?(rtti|strict-aliasing|wrapv|permissive))"
        );
        let words = self
            .compile_command_fragments
            .iter()
            .filter_map(|item| shlex::split(&item.text))
            .flatten();
        let includes = self.includes.iter().map(|item| format!("-I{}", item.text));
        let defines = self.defines.iter().map(|item| format!("-D{}", item.text));
        words.filter(|word| kept_pattern.is_match(word)).chain(includes).chain(defines).collect()
    }
}

impl Target {
    fn parts<'a>(&'a self, top: &'a Path, is_optional: bool) -> impl Iterator<Item = Part> + 'a {
        self.sources.iter().filter_map(move |item| {
            let flags = self.compile_groups.get(item.compile_group_index?)?.flags();
            let source =
                top.join(&item.text).canonicalize().ok().filter(|file| is_c_or_cpp(file))?;
            Some(Part { source, flags, is_optional })
        })
    }
}

/// `source` comes first. The program's other files of benchmarks are modules of their own. Also
/// returns the system's libraries that it links.
pub fn parts(
    site: &Site,
    top: &Path,
    compiler: &Compiler,
    source: &Path,
) -> Result<(Vec<Part>, Vec<String>), Failure> {
    let (targets, source) = (configure(site, top, compiler)?, source.canonicalize()?);
    let holds_it = |target: &&Target| target.parts(top, false).any(|part| part.source == source);
    let target = targets
        .iter()
        .find(holds_it)
        .ok_or(Failure::Unsupported("no target of its CMake project builds it".into()))?;
    let mut linked = vec![target];
    let is_next = |linked: &[&Target], other: &Target| {
        let is_needed =
            linked.iter().flat_map(|one| &one.dependencies).any(|item| item.text == other.id);
        is_needed
            && other.r#type.ends_with("_LIBRARY")
            && linked.iter().all(|one| one.id != other.id)
    };
    while let Some(library) = targets.iter().find(|other| is_next(&linked, other)) {
        linked.push(library);
    }
    let libraries = linked[1..].iter().flat_map(|library| library.parts(top, true));
    let mut parts: Vec<Part> = target.parts(top, false).chain(libraries).collect();
    parts.retain(|part| {
        part.source == source
            || !code_of(&part.source).is_ok_and(|code| registers_benchmarks(&code))
    });
    parts.sort_by_key(|part| (part.source != source, part.source.clone()));
    parts.dedup_by(|one, other| one.source == other.source);
    let linked = target.link.command_fragments.iter().map(|item| item.text.clone());
    Ok((
        parts,
        linked
            .filter(|word| {
                compiler.side == Side::Native && (word.starts_with("-l") || word.starts_with('/'))
            })
            .collect(),
    ))
}

/// Each side by itself, since a project's checks find other things there.
fn configure(site: &Site, top: &Path, compiler: &Compiler) -> Result<Vec<Target>> {
    let folder = site.output.join(format!(".cmake-{}", short_hash(&(top, compiler))));
    let (api, prelude) = (folder.join(".cmake/api/v1"), folder.join("prelude.cmake"));
    write_if_changed(&api.join("query/codemodel-v2"), "")?;
    write_if_changed(&prelude, include_str!("../embedded/cpp/prelude.cmake"))?;
    let mut command =
        Command::new(os::on_path("cmake").context("cmake is not on PATH; install it")?);
    command.arg("-S").arg(top).arg("-B").arg(&folder).arg("-DCMAKE_BUILD_TYPE=Release");
    command.arg(format!("-DCMAKE_PROJECT_INCLUDE_BEFORE={}", prelude.display()));
    for (language, is_cpp) in [("C", false), ("CXX", true)] {
        let own = compiler.command(is_cpp);
        let words =
            [own.get_program()].into_iter().chain(own.get_args()).filter_map(|word| word.to_str());
        command.arg(format!("-DCMAKE_{language}_COMPILER={}", Vec::from_iter(words).join(";")));
    }
    if compiler.side == Side::Wasm {
        command.args([
            "-DCMAKE_SYSTEM_NAME=Generic",
            "-DCMAKE_SYSTEM_PROCESSOR=wasm32",
            "-DCMAKE_CXX_FLAGS=-fno-exceptions",
        ]);
    }
    command.args(site.builder.options.cmake_options.iter().map(|option| format!("-D{option}")));
    let ran = site.run_announced(&mut command, &format!("asking CMake about {}", top.display()))?;
    ensure!(
        ran.succeeded,
        "CMake cannot configure it. Set its options with --cmake-option.\n{}",
        ran.stderr
    );
    let replies = api.join("reply").read_dir()?.flatten();
    let targets =
        replies.filter(|entry| entry.file_name().as_encoded_bytes().starts_with(b"target-"));
    targets.map(|entry| Ok(serde_json::from_str(&files::read_text(&entry.path())?)?)).collect()
}
