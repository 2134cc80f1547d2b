//! The real binary on small modules. Nothing here asserts a speed; `cargo bench` measures those.

mod bad_input;
mod build_c;
mod build_rust;
mod bundles;
mod commands;
mod compare;
mod components;
mod counts;
mod engines;
mod faults;
mod git;
mod history;
mod limits;
mod manifest;
mod manual;
mod memory;
mod phases;
mod process;
mod profile;
mod reports;
mod results;
mod serve;
mod support;
mod timing;
mod toolchains;
mod usage;
