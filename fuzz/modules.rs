//! `cargo +nightly fuzz run modules`: no module may make our reading and rewriting panic, and a valid
//! one must stay valid.

#![no_main]
#![allow(dead_code, unused_imports, reason = "only part of these files is called")]

#[path = "../src/files.rs"]
mod files;
#[path = "../src/inspect/mod.rs"]
mod inspect;
#[path = "../src/limits.rs"]
mod limits;
#[path = "../src/record/mod.rs"]
mod record;
#[path = "../src/text.rs"]
mod text;
#[path = "../src/units.rs"]
mod units;
#[path = "../src/value.rs"]
mod value;

use inspect::{Shape, census, drive, driver, instrument, native, rewrite, toolchain};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    _ = (toolchain::of_module(bytes), toolchain::of_native(bytes), native::Image::of(bytes));
    let Ok(shape) = Shape::of(bytes) else { return };
    let drives = drive::entries(&shape, None).into_iter().filter_map(|entry| entry.drive.ok());
    let drivers: Vec<_> =
        drives.filter_map(|own| driver::generate(own.export()?, &[]).ok()?).collect();
    let mut made = vec![rewrite::export_memories(bytes, &shape).ok().and_then(|(new, _)| new)];
    // Only a core module that has compiled gets this far.
    if inspect::validate(bytes).is_err() || shape.is_component {
        return;
    }
    let functions = census::functions(bytes).unwrap().swap_remove(0);
    made.push(instrument::instrument(bytes, &functions).ok().map(|(new, _)| new));
    made.push(rewrite::insert_fillers(bytes, &shape, &[2, 0, 1]).ok());
    _ = (rewrite::working_sections(bytes), rewrite::fillers_to_mid_line(&[1]));
    for module in made.into_iter().flatten().chain(drivers) {
        inspect::validate(&module).unwrap();
    }
});
