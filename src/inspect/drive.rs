//! Chooses how a module is driven, from its imports and exports.

use super::exchange::{Exchange, Output};
use super::invocation::{Invocation, Word};
use super::{Function, Shape};
use crate::value::{Number, Type};
use crate::{record, text};
use serde::{Deserialize, Serialize};
use std::fmt;

const RUN: &str = "benchmarkRun";
pub const LISTED: &str = "wasmbench_case";
pub const LIST: &str = "wasmbench_list";
pub const FIND: &str = "wasmbench_find";
/// Starts the last line of a script that we have made for a harness's file. Its cases follow, in JSON.
pub const SCRIPT_CASES_MARK: &str = "// wasmbench-cases ";
const BENCH_PREFIX: &str = "bench_";
pub const COMPONENT_RUN_PREFIX: &str = "wasi:cli/run@0.2";

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(tag = "drive", rename_all = "snake_case")]
pub enum Drive {
    /// One instance serves many calls of one export.
    Export(Box<Export>),
    /// The same for a component; `call` is in WAVE. Where it has `@FILE` too, the call is one that
    /// `passes_bytes`.
    ComponentExport { call: String, passes_bytes: bool },
    /// A fresh instance per call. With `span`, only `bench.start` to `bench.end` is timed.
    Command { span: bool },
    /// One worker serves many calls of a script's export.
    Script(Script),
    /// Instantiate, and call nothing.
    Load,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Export {
    pub name: String,
    pub args: Vec<Number>,
    /// The type of `n`, if the export is a `bench_*(n)` that loops by itself.
    pub count_type: Option<Type>,
    pub results: Vec<Type>,
    /// This and the other hooks are exports that are called with zeroes, outside the timed span.
    /// It runs the module's constructors. A twin's are run by the dynamic loader.
    pub initialize: Option<String>,
    pub setup_once: Option<String>,
    /// The key of a listed case, if the module wants it passed to [`FIND`] after that set-up.
    pub key_to_find: Option<Number>,
    pub setup_each: Option<String>,
    pub teardown_each: Option<String>,
    /// Where bytes pass in or out. It then holds the arguments.
    pub exchange: Option<Exchange>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Script {
    pub name: String,
    /// It is a harness's benchmark, and no export.
    pub is_listed: bool,
    /// The benchmark that its group is held against, which serves as its twin.
    pub baseline: Option<String>,
    /// One of its `sizes`, if it has any.
    pub size: Option<u64>,
    pub sizes: Vec<u64>,
    /// The type that a number is expected in, if one is.
    pub results: Vec<Type>,
}

impl Script {
    pub fn case_name(&self) -> String {
        self.size.map_or(self.name.clone(), |size| format!("{}_{size}", self.name))
    }

    /// How a native twin is called in its place.
    pub fn as_export(&self) -> Drive {
        let (name, results) = (self.case_name(), self.results.clone());
        Drive::Export(Box::new(Export { name, results, ..Export::default() }))
    }
}

/// One case of a module.
pub struct Entry {
    /// What follows the colon in the case's name.
    pub export: Option<String>,
    /// Whether `<stem>.result` may speak for this case.
    pub shares_expectation: bool,
    pub drive: Result<Drive, String>,
    pub invocation: Option<Invocation>,
}

impl Drive {
    pub fn export(&self) -> Option<&Export> {
        match self {
            Self::Export(export) => Some(export),
            _ => None,
        }
    }

    pub fn is_command(&self) -> bool {
        matches!(self, Self::Command { .. })
    }

    pub fn passes_bytes(&self) -> bool {
        matches!(self, Self::ComponentExport { passes_bytes: true, .. })
            || self.export().is_some_and(|export| export.exchange.is_some())
    }

    /// Whether a call's result can be bytes.
    pub fn returns_bytes(&self) -> bool {
        let exchange = self.export().and_then(|export| export.exchange.as_ref());
        exchange.map_or(self.passes_bytes() || matches!(self, Self::Script(_)), |own| {
            own.output != Output::None
        })
    }

    pub fn loops_itself(&self) -> bool {
        self.export().is_some_and(|export| export.count_type.is_some())
    }

    /// A benchmark of a harness such as criterion, which returns nothing that could be checked.
    pub fn is_listed(&self) -> bool {
        matches!(self, Self::Script(Script { is_listed: true, .. }))
            || self
                .export()
                .is_some_and(|export| export.name == LISTED && export.count_type.is_some())
    }

    pub fn baseline(&self) -> Option<&String> {
        if let Self::Script(script) = self { script.baseline.as_ref() } else { None }
    }

    pub fn is_benchmark_run(&self) -> bool {
        self.export().is_some_and(|export| export.name == RUN)
    }
}

impl Export {
    pub fn has_hooks_per_call(&self) -> bool {
        self.setup_each.is_some() || self.teardown_each.is_some()
    }
}

impl fmt::Display for Drive {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            _ if self.is_listed() => f.write_str(record::NO_RESULT_DRIVE),
            Self::Export(export) if let Some(own) = &export.exchange => f.write_str(&own.shown),
            Self::Export(export) if export.count_type.is_some() => write!(f, "{}(n)", export.name),
            Self::Export(export) => {
                let args: Vec<String> = export.args.iter().map(|arg| arg.spelling()).collect();
                let hooks = if export.has_hooks_per_call() { " with set-up" } else { "" };
                write!(f, "{}({}){hooks}", export.name, args.join(", "))
            }
            Self::ComponentExport { call, .. } => f.write_str(call),
            Self::Command { span: true } => f.write_str("WASI command, bench.start to bench.end"),
            Self::Command { span: false } => f.write_str("WASI command"),
            Self::Script(script) => write!(f, "{}(), in JavaScript", script.name),
            Self::Load => f.write_str("load only"),
        }
    }
}

pub fn entries(shape: &Shape) -> Vec<Entry> {
    let natural = natural_entries(shape);
    if natural.is_empty() {
        return vec![Entry::whole_module(Err(format!(
            "nothing to call: it exports no benchmarkRun, bench_* or _start. Choose one of its \
             exports with --invoke 'name(1, 2)'; they are: {}",
            text::some_of(&export_names(shape))
        )))];
    }
    natural
}

/// Whether a module has cases by its exports' names alone.
pub fn exports_cases(binary: &[u8]) -> bool {
    let is_case = |name: &String| name == RUN || name.starts_with(BENCH_PREFIX);
    Shape::of(binary).is_ok_and(|shape| shape.functions.keys().any(is_case))
}

/// How many calls a GraalWasm case asks for.
pub fn own_iterations(shape: &Shape) -> Option<u64> {
    let count = shape.functions.get("benchmarkIterationsCount")?.constant?;
    count.try_into().ok().filter(|_| shape.functions.contains_key(RUN))
}

impl Entry {
    pub fn whole_module(drive: Result<Drive, String>) -> Self {
        Self { export: None, shares_expectation: true, drive, invocation: None }
    }
}

fn natural_entries(shape: &Shape) -> Vec<Entry> {
    if let Some(run) = shape.functions.get(RUN) {
        let drive = match run.params.as_slice() {
            [] => Ok(export(shape, RUN, run, Vec::new(), None)),
            _ => Err(format!("{RUN} takes arguments; remove them, or use --invoke '{RUN}(…)'")),
        };
        return vec![Entry::whole_module(drive)];
    }
    // A Sightglass module that exports all its symbols also exports its two markers.
    let is_marker =
        |name: &str| matches!(name, "bench_start" | "bench_end") && shape.imports_from("bench");
    let benches = shape
        .functions
        .iter()
        .filter(|(name, _)| name.starts_with(BENCH_PREFIX) && !is_marker(name));
    let mut entries: Vec<Entry> =
        benches.map(|(name, function)| bench(shape, name, function)).collect();
    if let Some(function) = shape.functions.get(LISTED) {
        entries.extend(shape.listed_cases.iter().map(|(key, name)| {
            let key = vec![Number::new(Type::I64, *key)];
            let drive = Ok(export(shape, LISTED, function, key, Some(Type::I64)));
            Entry { export: Some(name.clone()), shares_expectation: false, drive, invocation: None }
        }));
    }
    let is_command = shape.functions.contains_key("_start")
        || shape.component_exports.iter().any(|name| name.starts_with(COMPONENT_RUN_PREFIX));
    if entries.is_empty() && is_command {
        entries.push(Entry::whole_module(Ok(Drive::Command { span: shape.imports_from("bench") })));
    }
    entries
}

fn bench(shape: &Shape, name: &str, function: &Function) -> Entry {
    let drive = match function.params.as_slice() {
        [] => Ok(export(shape, name, function, Vec::new(), None)),
        [count @ (Type::I32 | Type::I64)] => {
            Ok(export(shape, name, function, Vec::new(), Some(*count)))
        }
        _ => Err(format!(
            "{name} must take nothing, or one integer n to loop over; to pass other arguments, \
             use --invoke '{name}(…)'"
        )),
    };
    Entry { export: Some(name.to_owned()), shares_expectation: true, drive, invocation: None }
}

/// Whether the module's own expectation speaks for a lone `--invoke` of this export.
pub fn is_only_case(shape: &Shape, name: &str) -> bool {
    natural_entries(shape).is_empty() || name == RUN
}

pub fn invoked(
    shape: &Shape,
    call: &Invocation,
    allocator: Option<&[String]>,
) -> Result<Drive, String> {
    let name = call.name.as_str();
    if shape.is_component {
        let shown = Invocation { returns: None, ..call.with_file_names() };
        let passes_bytes = call.files().next().is_some();
        return Ok(Drive::ComponentExport { call: shown.to_string(), passes_bytes });
    }
    let Some(function) = shape.functions.get(name) else {
        let names = export_names(shape);
        let hint = text::nearest(name, names.iter().map(String::as_str));
        return Err(format!("no export named `{name}` (it has: {}){hint}", text::some_of(&names)));
    };
    if call.returns.is_some() || call.words.iter().any(Word::is_bytes) {
        let exchange = Exchange::plan(shape, function, call, allocator)?;
        let results =
            if exchange.output.leaves_results() { function.results.clone() } else { Vec::new() };
        let plain = plain_export(shape, name, function, Vec::new(), None);
        return Ok(Drive::Export(Box::new(Export { results, exchange: Some(exchange), ..plain })));
    }
    let words: Vec<&String> = call
        .words
        .iter()
        .filter_map(|word| if let Word::Literal(text) = word { Some(text) } else { None })
        .collect();
    if words.len() != function.params.len() {
        let types: Vec<&str> = function.params.iter().map(|ty| ty.word()).collect();
        let given = text::count(words.len(), "argument");
        return Err(format!("{name} takes ({}), but --invoke gives {given}", types.join(", ")));
    }
    let args = function.params.iter().zip(words).map(|(ty, word)| Number::parse(*ty, word));
    let args = args.collect::<Result<_, _>>().map_err(|cause| format!("in --invoke, {cause}"))?;
    Ok(export(shape, name, function, args, None))
}

fn export(
    shape: &Shape,
    name: &str,
    function: &Function,
    args: Vec<Number>,
    count_type: Option<Type>,
) -> Drive {
    Drive::Export(Box::new(plain_export(shape, name, function, args, count_type)))
}

fn plain_export(
    shape: &Shape,
    name: &str,
    function: &Function,
    args: Vec<Number>,
    count_type: Option<Type>,
) -> Export {
    let hook = |hook: &str| {
        shape.functions.get(hook).filter(|function| !function.is_empty).map(|_| hook.to_owned())
    };
    let harness_hook = |hook_name| hook(hook_name).filter(|_| name == RUN);
    Export {
        name: name.to_owned(),
        key_to_find: args.first().copied().filter(|_| name == LISTED && hook(FIND).is_some()),
        args,
        count_type,
        results: function.results.clone(),
        initialize: hook("_initialize").or_else(|| hook("__wasm_call_ctors")),
        setup_once: harness_hook("benchmarkSetupOnce").or_else(|| hook("wasmbench_setup")),
        setup_each: harness_hook("benchmarkSetupEach"),
        teardown_each: harness_hook("benchmarkTeardownEach"),
        exchange: None,
    }
}

fn export_names(shape: &Shape) -> Vec<String> {
    shape.functions.keys().chain(&shape.component_exports).cloned().collect()
}
