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

use inspect::instrument::{Access, Detail, instrument};
use inspect::{
    Drive, Shape, Stub, census, drive, driver, native, rewrite, sizes, skeleton, toolchain,
};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    _ = (toolchain::of_module(bytes), toolchain::of_native(bytes), native::Image::of(bytes));
    let Ok(shape) = Shape::of(bytes) else { return };
    let drives: Vec<Drive> =
        drive::entries(&shape).into_iter().filter_map(|entry| entry.drive.ok()).collect();
    let Ok((exposed, memories)) = rewrite::expose(bytes, &shape) else { return };
    // Only a core module that has compiled gets this far.
    if inspect::validate(bytes).is_err() || shape.is_component {
        return;
    }
    let mut made = vec![exposed];
    let all = (0..census::functions(bytes).unwrap()[0].len()).collect();
    for detail in [Detail::Total, Detail::Functions, Detail::Runs(&all)] {
        for access in [Access::Exported, Access::Imported(3)] {
            made.push(
                instrument(bytes, detail, access).ok().map(|instrumented| instrumented.binary),
            );
        }
    }
    made.push(inspect::fillers::insert(bytes, &[2, 0, 1]).ok());
    _ = rewrite::working_sections(bytes);
    made.push(sizes::without_custom_sections(bytes).ok());
    _ = sizes::parts(bytes);
    for functions in skeleton::missing(&shape).values() {
        _ = (skeleton::in_wat(functions, true), skeleton::in_c(functions));
    }
    for drive in drives.iter().chain([&Drive::Load]) {
        let recipe = driver::Recipe {
            read_guest: &|| Ok(bytes.to_vec()),
            guest: &shape,
            memory: memories.first().map(String::as_str),
            drive,
            rules: &[],
            payloads: &[],
            preloads: &[],
            stub: Some(Stub::Zero),
            shows_call: false,
            is_linked_statically: false,
        };
        if let Ok(generated) = driver::generate(&recipe) {
            made.extend([generated.supplier, Some(generated.driver)]);
        }
    }
    for module in made.into_iter().flatten() {
        inspect::validate(&module).unwrap();
    }
});
