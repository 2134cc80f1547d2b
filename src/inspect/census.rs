//! A module's functions, and their instructions by class.

use super::names;
use crate::record::Class;
use anyhow::Result;
use std::collections::{BTreeMap, HashMap};
use strum::VariantArray;
use wasmparser::{
    ExternalKind, FunctionBody, KnownCustom, Name, Operator, Parser, Payload, TypeRef,
};

/// Counts in the order of [`Class::VARIANTS`].
pub type Classes = [u64; Class::VARIANTS.len()];

pub struct Function<'a> {
    /// From the name section, or else an export's, or else `func[N]`. An import's is `module.name`.
    pub name: String,
    /// `None` for an import.
    pub body: Option<FunctionBody<'a>>,
}

/// The functions by index, of a module or of each core module in a component.
pub fn functions(binary: &[u8]) -> Result<Vec<Vec<Function<'_>>>> {
    let mut modules = Vec::new();
    let (mut functions, mut names) = (Vec::new(), HashMap::new());
    let mut is_in_module = false;
    for payload in Parser::new(0).parse_all(binary) {
        match payload? {
            Payload::Version { encoding, .. } => {
                is_in_module = encoding == wasmparser::Encoding::Module
            }
            Payload::ImportSection(imports) => {
                for import in imports.into_imports() {
                    let import = import?;
                    if matches!(import.ty, TypeRef::Func(_) | TypeRef::FuncExact(_)) {
                        functions.push(Function {
                            name: format!("{}.{}", import.module, import.name),
                            body: None,
                        });
                    }
                }
            }
            Payload::ExportSection(exports) => {
                let exports = exports
                    .into_iter()
                    .flatten()
                    .filter(|export| export.kind == ExternalKind::Func);
                for export in exports {
                    names.entry(export.index).or_insert(export.name);
                }
            }
            Payload::CodeSectionEntry(body) => {
                functions.push(Function {
                    name: format!("func[{}]", functions.len()),
                    body: Some(body),
                });
            }
            // Like an engine, we take what can be read of it.
            Payload::CustomSection(section) => {
                let KnownCustom::Name(subsections) = section.as_known() else { continue };
                for subsection in subsections.into_iter().map_while(Result::ok) {
                    let Name::Function(map) = subsection else { continue };
                    names.extend(
                        map.into_iter()
                            .map_while(Result::ok)
                            .map(|naming| (naming.index, naming.name)),
                    );
                }
            }
            Payload::End(_) if std::mem::take(&mut is_in_module) => {
                for (index, name) in names.drain() {
                    let defined = functions
                        .get_mut(index as usize)
                        .filter(|own| own.body.is_some() && !name.is_empty());
                    defined.into_iter().for_each(|function| function.name = names::readable(name));
                }
                modules.push(std::mem::take(&mut functions));
            }
            _ => {}
        }
    }
    Ok(modules)
}

/// Adds one instruction to its classes.
pub fn count(operator: &Operator, classes: &mut Classes) {
    macro_rules! describe {
        ($(@$proposal:ident $op:ident $({ $($field:ident: $type:ty),* })? => $visit:ident ($($arity:tt)*))*) => {
            match operator {
                $(Operator::$op { .. } => (stringify!($proposal), stringify!($visit), stringify!($($arity)*)),)*
                _ => ("", "visit_unknown", ""),
            }
        };
    }
    let (proposal, name, arity) = wasmparser::for_each_operator!(describe);
    let words: Vec<&str> = name.split('_').skip(1).collect();
    let has = |wanted: &[&str]| words.iter().any(|word| wanted.contains(word));
    let has_prefix = |prefix| words.iter().any(|word| word.starts_with(prefix));
    let is_numeric =
        words[0].starts_with(['i', 'f', 'v']) && words[0][1..].starts_with(char::is_numeric);
    let (loads, stores) =
        (has_prefix("load") || has_prefix("rmw"), has_prefix("store") || has_prefix("rmw"));
    let is_indirect = has(&["call"]) && has(&["indirect", "ref"]);
    for (class, total) in Class::VARIANTS.iter().copied().zip(classes) {
        *total += u64::from(match class {
            Class::All => !matches!(words[..], ["block" | "loop" | "else" | "end" | "nop"]),
            Class::Calls => has(&["call"]) && !is_indirect,
            Class::IndirectCalls => is_indirect,
            Class::Shifts => has(&["shl", "shr", "rotl", "rotr"]),
            Class::Multiplications => has(&["mul", "extmul", "dot", "madd", "nmadd", "q15mulr"]),
            Class::Subtractions => has(&["sub", "sub128"]),
            Class::Divisions => has(&["div", "rem"]),
            Class::Binary => {
                is_numeric && arity.ends_with("2 -> 1") && !loads && !has(&["replace"])
            }
            Class::Loads => loads,
            Class::Stores => stores,
            Class::Branches => matches!(words[0], "br" | "if"),
            Class::Simd => proposal.contains("simd"),
        });
    }
}

pub fn by_class<T>(counts: impl IntoIterator<Item = T>) -> BTreeMap<Class, T> {
    Class::VARIANTS.iter().copied().zip(counts).collect()
}

impl Function<'_> {
    pub fn operators(&self) -> impl Iterator<Item = Operator<'_>> {
        let readers = self.body.iter().filter_map(|body| body.get_operators_reader().ok());
        readers.flat_map(|reader| reader.into_iter().map_while(Result::ok))
    }

    pub fn classes(&self) -> Classes {
        let mut classes = Classes::default();
        self.operators().for_each(|operator| count(&operator, &mut classes));
        classes
    }

    /// Unoptimised, LLVM gives a function a frame in memory and never emits `local.tee`, which any
    /// optimised frame or loop has.
    pub fn looks_unoptimised(&self) -> bool {
        matches!(self.operators().next(), Some(Operator::GlobalGet { .. }))
            && self.operators().any(|operator| matches!(operator, Operator::Loop { .. }))
            && !self.operators().any(|operator| matches!(operator, Operator::LocalTee { .. }))
    }
}
