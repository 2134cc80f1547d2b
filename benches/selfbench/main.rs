//! Measures wasmbench itself, against kernels whose true ratios are known. `docs/accuracy.md` has
//! the method and the current figures.
//!
//! `cargo bench -- [--quick] [SECTION…]`; `--quick` makes a tenth of the trials.

mod gate;
mod history;
mod lab;
mod neighbour;
mod peers;
mod sizes;
mod targets;
mod tools;

use anyhow::{Result, bail};
use lab::Lab;

type Section = fn(&Lab) -> Result<()>;

const SECTIONS: [(&str, Section); 17] = [
    ("call", targets::empty_call),
    ("memory", targets::memory),
    ("command", targets::command),
    ("builtin", targets::builtin),
    ("scale", targets::scale),
    ("sizes", sizes::tenfold),
    ("build", tools::build),
    ("leak", tools::leak),
    ("profile", tools::profile),
    ("history", history::history),
    ("identical", gate::identical),
    ("suite", gate::identical_suite),
    ("relinked", gate::relinked),
    ("coverage", gate::coverage),
    ("pause", gate::pause),
    ("power", gate::power),
    ("peers", peers::against_wasmbench),
];

fn main() -> Result<()> {
    let args: Vec<String> = std::env::args().skip(1).collect();
    match args.first().map(String::as_str) {
        Some(neighbour::ROLE) => return neighbour::load_a_core(),
        Some(peers::COMMAND_ROLE) => return peers::run_as_command(&args[1..]),
        Some(peers::CRITERION_ROLE) => return peers::run_as_criterion(&args[1..]),
        _ => {}
    }
    let wanted: Vec<&str> =
        args.iter().map(String::as_str).filter(|arg| !arg.starts_with("--")).collect();
    let names = SECTIONS.map(|(name, _)| name);
    if let Some(unknown) = wanted.iter().find(|name| !names.contains(name)) {
        bail!("no section is named {unknown}; there are {}", names.join(", "));
    }
    let lab = Lab::new(args.iter().any(|arg| arg == "--quick"))?;
    for (name, section) in
        SECTIONS.into_iter().filter(|(name, _)| wanted.is_empty() || wanted.contains(name))
    {
        println!("## {name}");
        section(&lab)?;
    }
    Ok(())
}
