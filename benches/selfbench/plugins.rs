//! A plug-in's operation under wasmbench, against an embedding that a host's author would write.

use crate::lab::{Lab, Run, median, succeed};
use anyhow::{Context, Result};
use std::hint::black_box;
use std::process::Command;
use std::time::{Duration, Instant};
use wasmtime::{Engine, Linker, Module, Store};

/// It does so little with the bytes that the host's part shows.
const PLUGIN: &str = r#"#include <stdlib.h>
    __attribute__((import_module("host"), import_name("ask"))) int ask(int);
    __attribute__((export_name("flip"))) long long flip(char *from, int length) {
      char *to = malloc(length);
      for (int i = 0; i < length; i++) to[i] = from[i] ^ 32;
      return (long long)to << 32 | length;
    }
    __attribute__((export_name("asking"))) int asking(int count) {
      int sum = 0;
      while (count--) sum += ask(count);
      return sum;
    }"#;
const IMPORT_CALLS: i32 = 1000;

pub fn against_an_embedding(lab: &Lab) -> Result<()> {
    let flags =
        "--target=wasm32-wasi -O2 -msimd128 -mexec-model=reactor -Wl,--export=malloc,--export=free";
    succeed(
        Command::new("clang")
            .args(flags.split(' '))
            .arg(lab.write("plugin.c", PLUGIN)?)
            .arg("-o")
            .arg(lab.path("p.wasm")),
    )?;
    lab.write(
        "host.wat",
        r#"(module (func (export "ask") (param i32) (result i32) i32.const 0))"#,
    )?;

    let (engine, mut output) = (Engine::default(), Vec::new());
    let (mut store, mut linker) = (Store::new(&engine, ()), Linker::new(&engine));
    linker.func_wrap("host", "ask", |_: i32| 0)?;
    let instance =
        linker.instantiate(&mut store, &Module::from_file(&engine, lab.path("p.wasm"))?)?;
    let memory = instance.get_memory(&mut store, "memory").context("no memory")?;
    let malloc = instance.get_typed_func::<u32, u32>(&mut store, "malloc")?;
    let free = instance.get_typed_func::<u32, ()>(&mut store, "free")?;
    let flip = instance.get_typed_func::<(u32, u32), u64>(&mut store, "flip")?;
    let asking = instance.get_typed_func::<i32, i32>(&mut store, "asking")?;

    for bytes in [1 << 10, 64 << 10, 1 << 20] {
        let payload = vec![b'a'; bytes];
        lab.write("payload", &payload)?;
        let flags = "--invoke 'flip(@payload)' --returns packed --stub-imports trap";
        report(lab, &format!("an operation on {} KiB", bytes >> 10), flags, 1.0, || {
            let input = malloc.call(&mut store, bytes as u32)?;
            memory.write(&mut store, input as usize, &payload)?;
            let packed = flip.call(&mut store, (input, bytes as u32))?;
            output.clear();
            output.extend_from_slice(
                &memory.data(&store)[(packed >> 32) as usize..][..packed as u32 as usize],
            );
            black_box(&output);
            free.call(&mut store, input)?;
            Ok(free.call(&mut store, (packed >> 32) as u32)?)
        })?;
    }
    for (label, flags) in
        [("a stub", "--stub-imports zero"), ("a preload", "--preload host=host.wat")]
    {
        let flags = format!("--invoke 'asking({IMPORT_CALLS})' {flags}");
        report(lab, &format!("a call of {label}"), &flags, IMPORT_CALLS.into(), || {
            Ok(asking.call(&mut store, IMPORT_CALLS).map(drop)?)
        })?;
    }
    Ok(())
}

/// The two take turns, since the machine's speed wanders.
fn report(
    lab: &Lab,
    label: &str,
    flags: &str,
    per_op: f64,
    mut by_hand: impl FnMut() -> Result<()>,
) -> Result<()> {
    lab.wasmbench(&format!("check p.wasm {flags} --bless"))?;
    let time = |run: Run| {
        run.variants().find_map(|own| own["time"]["ns_per_op"].as_f64()).context("no time")
    };
    let mut pairs = Vec::new();
    for _ in 0..lab.trials(21) {
        let ours = time(lab.wasmbench(&format!("run p.wasm {flags} --seconds 0.15"))?)?;
        let (started, mut calls) = (Instant::now(), 0.0);
        while started.elapsed() < Duration::from_millis(150) {
            (0..100).try_for_each(|_| by_hand())?;
            calls += 100.0;
        }
        pairs.push((ours / per_op, started.elapsed().as_nanos() as f64 / calls / per_op));
    }
    let (ratio, theirs) =
        (median(pairs.iter().map(|own| own.0 / own.1)), median(pairs.iter().map(|own| own.1)));
    println!("{label} ÷ the embedding's {theirs:.1} ns: {ratio:.2}");
    Ok(())
}
