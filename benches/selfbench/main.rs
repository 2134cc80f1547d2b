//! Measures wasmbench itself, against kernels whose true ratios are known. `docs/accuracy.md` has
//! the method and the current figures.
//!
//! `cargo bench -- [--quick | --share=FRACTION] [SECTION…]` makes a tenth of the trials, or that
//! share of them. The section `gate` stands for all that concern verdicts on time.

mod bisect;
mod engines;
mod gate;
mod history;
mod lab;
mod neighbour;
mod patterns;
mod peers;
mod plugins;
mod programs;
mod projects;
mod real_changes;
mod sizes;
mod targets;
mod tools;
mod tune;

use anyhow::{Result, bail};
use lab::Lab;

type Section = fn(&Lab) -> Result<()>;

const SECTIONS: [(&str, Section); 33] = [
    ("call", targets::empty_call),
    ("memory", targets::memory),
    ("command", targets::command),
    ("scale", targets::scale),
    ("sizes", sizes::tenfold),
    ("build", tools::build),
    ("leak", tools::leak),
    ("profile", tools::profile),
    ("lines", projects::planted_lines),
    ("harnesses", projects::against_real_harnesses),
    ("history", history::history),
    ("runtimes", engines::runtimes),
    ("javascript", engines::javascript),
    ("plugins", plugins::against_an_embedding),
    ("tune", tune::durations),
    ("tune-relinked", tune::false_winners),
    ("upgrades", real_changes::upgrades),
    ("one-touched", real_changes::one_touched),
    ("bisect", bisect::planted_step),
    ("builtin", targets::builtin),
    ("c-cases", programs::c_cases),
    ("commands", programs::commands),
    ("rare-work", patterns::rare_work),
    ("slow-instances", patterns::slow_instances),
    ("growing", patterns::growing),
    ("identical", gate::identical),
    ("suite", gate::identical_suite),
    ("relinked", gate::relinked),
    ("coverage", gate::coverage),
    ("pause", gate::pause),
    ("power", gate::power),
    ("caches", gate::caches),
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
    let mut wanted: Vec<&str> =
        args.iter().map(String::as_str).filter(|arg| !arg.starts_with("--")).collect();
    let names = SECTIONS.map(|(name, _)| name);
    if let Some(place) = wanted.iter().position(|name| *name == "gate") {
        wanted.splice(place..=place, names.into_iter().skip_while(|name| *name != "builtin"));
    }
    if let Some(unknown) = wanted.iter().find(|name| !names.contains(name)) {
        bail!("no section is named {unknown}; there are {}", names.join(", "));
    }
    let share = args
        .iter()
        .find_map(|arg| if arg == "--quick" { Some("0.1") } else { arg.strip_prefix("--share=") });
    let lab = Lab::new(share.unwrap_or("1").parse()?)?;
    for (name, section) in
        SECTIONS.into_iter().filter(|(name, _)| wanted.is_empty() || wanted.contains(name))
    {
        println!("## {name}");
        section(&lab)?;
    }
    Ok(())
}
