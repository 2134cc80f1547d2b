//! From flags to an engine, and from a file to compiled code.

use crate::worker::protocol::{CodeSizes, Compile, Fault, Purpose, WirePath, compiled_path};
use anyhow::{Context, Result, anyhow, bail, ensure};
use clap::Parser;
use std::fs;
use std::ops::Range;
use std::path::Path;
use wasmtime::component::Component;
use wasmtime::{Config, Engine, Module, ModuleFunction};
use wasmtime_cli_flags::CommonOptions;

#[derive(Parser)]
#[command(no_binary_name = true, disable_help_flag = true)]
struct Flags {
    #[command(flatten)]
    options: CommonOptions,
}

/// What the host needs on a stack beside wasm's part. wasmtime's own command allows half of this.
const HOST_STACK_BYTES: u64 = 1 << 20;

fn options(flags: &str) -> Result<CommonOptions> {
    let words = shlex::split(flags).context("a quote is not closed")?;
    let parsed = Flags::try_parse_from(words).map_err(|error| {
        let message = error.to_string();
        anyhow!("{}", message.lines().next().unwrap_or_default().trim_start_matches("error: "))
    })?;
    Ok(parsed.options)
}

/// What a worker's stack must hold, if these flags ask for a size. wasmtime lets a guest go that
/// deep whether or not the stack does.
pub fn stack_bytes(flags: &str) -> Option<u64> {
    let mut options = flags.contains("stack").then(|| options(flags).ok())??;
    options.config(None).ok()?;
    Some((options.wasm.max_wasm_stack? as u64).saturating_add(HOST_STACK_BYTES))
}

fn config(flags: &str, purpose: Purpose) -> Result<Config> {
    let mut options = options(flags)?;
    // The engine's own flags are applied over these.
    match purpose {
        // On one thread, a time says the same on a machine with more or busier cores.
        Purpose::Phases => options.codegen.parallel_compilation = Some(false),
        Purpose::Instances(count) => size_pool(&mut options, count),
        _ => {}
    }
    // These change nothing for a module that does not use them.
    let wasm = &mut options.wasm;
    for feature in [&mut wasm.wide_arithmetic, &mut wasm.custom_page_sizes] {
        feature.get_or_insert(wasm.all_proposals.unwrap_or(true));
    }
    let mut config = options.config(None)?;
    if purpose.samples_memory() {
        // Each compiler thread would keep a heap of its own.
        config.parallel_compilation(false);
    }
    if options.wasi != Default::default() {
        bail!("-S has no effect here; use --env, --dir and --stdin");
    }
    let wasm = &options.wasm;
    let limits = [
        wasm.max_memory_size,
        wasm.max_table_elements,
        wasm.max_instances,
        wasm.max_tables,
        wasm.max_memories,
    ];
    let policies =
        [wasm.unknown_imports_trap, wasm.unknown_imports_default, wasm.trap_on_grow_failure];
    if limits.iter().any(Option::is_some)
        || policies.iter().any(Option::is_some)
        || wasm.timeout.is_some()
    {
        bail!(
            "-W limits, timeout and unknown-imports have no effect here; see --timeout and \
             --stub-imports"
        );
    }
    config.shared_memory(wasm.shared_memory.unwrap_or(true));
    if purpose == Purpose::Fuel {
        config.cranelift_nan_canonicalization(true).relaxed_simd_deterministic(true);
    }
    Ok(config)
}

/// A core module counts its own fuel, and wasmtime counts a component's.
fn engine(flags: &str, purpose: Purpose, is_component: bool) -> Result<Engine> {
    let mut config = config(flags, purpose)?;
    if purpose == Purpose::Fuel && is_component {
        config.consume_fuel(true);
    }
    let engine = Engine::new(&config).map_err(anyhow::Error::from);
    match purpose {
        Purpose::Instances(_) => engine.context(
            "there is not the address space for such a pool; lower --instances or `-O \
             pooling-max-memory-size` and `-O memory-reservation`, or raise `ulimit -v`",
        ),
        _ => engine,
    }
}

/// The default pool has 1,000 slots of each kind. A component needs several instances and tables.
fn size_pool(options: &mut CommonOptions, instances: u64) {
    let slots =
        |each: u64| u32::try_from(each.saturating_mul(instances + 1).max(1000)).unwrap_or(u32::MAX);
    let pool = &mut options.opts;
    pool.pooling_total_component_instances = Some(slots(1));
    pool.pooling_total_memories = Some(slots(1));
    pool.pooling_total_gc_heaps = Some(slots(1));
    pool.pooling_total_core_instances = Some(slots(8));
    pool.pooling_total_tables = Some(slots(4));
}

/// Says what is wrong with a configuration before any case runs on it.
pub fn check_flags(flags: &str) -> Result<()> {
    Engine::new(&config(flags, Purpose::Time)?)?;
    let is_too_deep = stack_bytes(flags).is_some_and(|bytes| bytes > crate::os::largest_stack());
    ensure!(!is_too_deep, "a process cannot have such a stack here; raise `ulimit -Hs`");
    Ok(())
}

pub fn compile(Compile { flags, purpose, modules }: &Compile) -> Result<CodeSizes, Fault> {
    let binaries =
        modules.iter().map(|file| fs::read(file.path())).collect::<Result<Vec<_>, _>>()?;
    let is_component = binaries.iter().any(|binary| wasmparser::Parser::is_component(binary));
    let (engine, mut first) = (engine(flags, *purpose, is_component)?, None);
    for (file, binary) in modules.iter().zip(binaries) {
        let (artefact, text_bytes, function_bytes) = if is_component {
            let component = build::<Component>(&engine, &binary)?;
            (component.serialize()?, component.text().len(), Vec::new())
        } else {
            let module = build::<Module>(&engine, &binary)?;
            let sizes = || module.functions().map(|function| function.len);
            (module.serialize()?, sizes().sum(), sizes().map(|bytes| bytes as u32).collect())
        };
        fs::write(compiled_path(&file.path(), *purpose), artefact)?;
        first.get_or_insert(CodeSizes { code_bytes: Some(text_bytes as u64), function_bytes });
    }
    Ok(first.unwrap_or_default())
}

/// Tells an invalid module from a valid one that this configuration cannot compile.
fn build<A: Artefact>(engine: &Engine, binary: &[u8]) -> Result<A, Fault> {
    A::compile(engine, binary).map_err(|error| match crate::inspect::validate(binary) {
        Err(cause) => Fault::Invalid(cause),
        Ok(()) => Fault::Unsupported(error.root_cause().to_string()),
    })
}

pub trait Artefact: Clone {
    fn text(&self) -> &[u8];
    fn image_range(&self) -> Range<*const u8>;
    fn functions(&self) -> Vec<ModuleFunction>;
    /// Offsets in the compiled code, each with the offset in the module that it comes from.
    fn address_map(&self) -> Vec<(usize, Option<u32>)>;
    fn compile(engine: &Engine, binary: &[u8]) -> wasmtime::Result<Self>;

    fn validate(engine: &Engine, binary: &[u8]) -> wasmtime::Result<()>;

    fn serialise(&self) -> wasmtime::Result<Vec<u8>>;

    /// # Safety
    /// The bytes must be what [`compile`] wrote.
    unsafe fn deserialise(engine: &Engine, bytes: &[u8]) -> wasmtime::Result<Self>;

    /// # Safety
    /// The file must be what [`compile`] wrote, and must not change.
    unsafe fn restore(engine: &Engine, path: &Path, mapped: bool) -> wasmtime::Result<Self>;
}

macro_rules! artefact {
    ($type:ty, $validate:expr) => {
        impl Artefact for $type {
            fn text(&self) -> &[u8] {
                self.text()
            }
            fn image_range(&self) -> Range<*const u8> {
                self.image_range()
            }
            fn functions(&self) -> Vec<ModuleFunction> {
                self.functions().collect()
            }
            fn address_map(&self) -> Vec<(usize, Option<u32>)> {
                self.address_map().into_iter().flatten().collect()
            }
            fn compile(engine: &Engine, binary: &[u8]) -> wasmtime::Result<Self> {
                Self::from_binary(engine, binary)
            }

            fn validate(engine: &Engine, binary: &[u8]) -> wasmtime::Result<()> {
                $validate(engine, binary)
            }

            fn serialise(&self) -> wasmtime::Result<Vec<u8>> {
                self.serialize()
            }

            unsafe fn deserialise(engine: &Engine, bytes: &[u8]) -> wasmtime::Result<Self> {
                // SAFETY: the caller vouches for the bytes.
                unsafe { Self::deserialize(engine, bytes) }
            }

            unsafe fn restore(
                engine: &Engine,
                path: &Path,
                mapped: bool,
            ) -> wasmtime::Result<Self> {
                // SAFETY: the caller vouches for the file.
                unsafe {
                    match mapped {
                        true => Self::deserialize_file(engine, path),
                        false => Self::deserialize(engine, fs::read(path)?),
                    }
                }
            }
        }
    };
}
artefact!(Module, Module::validate);
// wasmtime has no call that only validates a component, but this is the validator that it uses.
artefact!(Component, |_, binary| crate::inspect::validate(binary).map_err(wasmtime::Error::msg));

pub struct Loader {
    pub engine: Engine,
    purpose: Purpose,
    is_compiled: bool,
}

impl Loader {
    pub fn new(
        flags: &str,
        purpose: Purpose,
        is_compiled: bool,
        is_component: bool,
    ) -> Result<Self> {
        Ok(Self { engine: engine(flags, purpose, is_component)?, purpose, is_compiled })
    }

    pub fn load<A: Artefact>(&self, module: &WirePath) -> Result<A, Fault> {
        if !self.is_compiled {
            return build(&self.engine, &fs::read(module.path())?);
        }
        // A mapped file has the same physical pages in every round, which would bias the time; a
        // copy leaves its buffer behind, which would bias the memory.
        let mapped = self.purpose.samples_memory()
            || matches!(self.purpose, Purpose::Massif | Purpose::Check);
        // SAFETY: our compile worker wrote this file into a folder that only we can write to.
        Ok(unsafe {
            A::restore(&self.engine, &compiled_path(&module.path(), self.purpose), mapped)
        }?)
    }
}
