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

use inspect::self_timing::{self, Mark, Recipe};
use inspect::{
    Drive, Shape, Stub, census, drive, driver, instrument, native, rewrite, sizes, skeleton,
    toolchain,
};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    _ = (toolchain::of_module(bytes), toolchain::of_native(bytes), native::Image::of(bytes));
    let Ok(shape) = Shape::of(bytes) else { return };
    let drives: Vec<Drive> =
        drive::entries(&shape).into_iter().filter_map(|entry| entry.drive.ok()).collect();
    let drivers: Vec<_> =
        drives.iter().filter_map(|own| driver::generate(own.export()?, &[]).ok()?).collect();
    let mut made = vec![rewrite::export_memories(bytes, &shape).ok().and_then(|(new, _)| new)];
    // Only a core module that has compiled gets this far.
    if inspect::validate(bytes).is_err() || shape.is_component {
        return;
    }
    let functions = census::functions(bytes).unwrap().swap_remove(0);
    made.push(instrument::instrument(bytes, &functions).ok().map(|(new, _)| new));
    made.push(rewrite::insert_fillers(bytes, &shape, &[2, 0, 1]).ok());
    _ = (rewrite::working_sections(bytes), rewrite::fillers_to_mid_line(&[1]));
    made.push(sizes::without_custom_sections(bytes).ok());
    _ = sizes::parts(bytes);
    for functions in skeleton::missing(bytes).unwrap().values() {
        _ = (skeleton::in_wat(functions, true), skeleton::in_c(functions));
    }
    for drive in drives.iter().chain([&Drive::Load]) {
        if self_timing::obstacle(bytes, &shape, drive).is_none() {
            let (stub, mark) = (Some(Stub::Zero), Mark(*b"01234567"));
            let recipe = Recipe { drive, rules: &[], stub, input_bytes: 0, mark };
            made.push(self_timing::rewrite(bytes, &shape, &recipe).ok());
        }
    }
    for module in made.into_iter().flatten().chain(drivers) {
        inspect::validate(&module).unwrap();
    }
});
