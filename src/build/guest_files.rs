//! The crates of `guest/` and `stand-ins/`, as the binary carries them.
//!
//! `embedded/` holds links to them, because `cargo package` leaves out every folder that has a
//! manifest of its own, but follows links.

/// Each file's path, and its text.
pub type Files<'a> = Vec<(String, &'a str)>;

macro_rules! embedded {
    ($to:expr, $from:literal: $($file:literal),*) => {
        vec![
            (format!("{}/Cargo.toml", $to), include_str!(concat!("embedded/", $from, ".toml"))),
            $((format!("{}/src/{}.rs", $to, $file), include_str!(concat!("embedded/", $from, "/", $file, ".rs")))),*
        ]
    };
}

pub const GETRANDOM: &str = include_str!("embedded/getrandom/lib.rs");

pub fn guest_crates(folder: &str) -> Files<'static> {
    [
        embedded!(folder, "guest":
            "lib", "allocator", "bencher", "checked", "counts", "export", "host", "panic"),
        embedded!(format!("{folder}/macros"), "macros": "lib"),
        embedded!(format!("{folder}/harness"), "harness": "lib", "dispatch", "executor", "timer"),
        embedded!(format!("{folder}/criterion"), "criterion":
            "lib", "asynchronous", "bencher", "group", "legacy", "measurement", "settings"),
    ]
    .concat()
}

/// With the guest crates that they use, laid out as in the repository.
pub fn stand_in_crates() -> Files<'static> {
    [
        guest_crates("guest"),
        embedded!("stand-ins/divan", "divan":
            "lib", "allocator", "bencher", "counter", "entry", "runner"),
        embedded!("stand-ins/divan/macros", "divan-macros": "lib", "syntax"),
        embedded!("stand-ins/libtest", "libtest": "lib"),
        embedded!("stand-ins/pprof", "pprof": "lib"),
        embedded!("stand-ins/std", "std": "lib"),
    ]
    .concat()
}
