//! Helpers that a compiler calls for what wasm has no instruction for, and how to do without them.

use crate::record::Profile;
use regex::Regex;
use std::sync::LazyLock;

const LEAST_SHARE: f64 = 0.05;

struct Cause {
    functions: Regex,
    /// With this instruction among the samples, the remedy is in use already.
    cured_by: Option<&'static str>,
    explanation: &'static str,
}

static CAUSES: LazyLock<[Cause; 3]> = LazyLock::new(|| {
    let bulk_memory = "a loop where one instruction would do; build the C library or Rust's std, \
                       and your own code, with -mbulk-memory or -Ctarget-feature=+bulk-memory";
    [
        (
            r"__[a-z]*tf[a-z]*\d?",
            None,
            "which computes `long double` in software, with 128 bits; use `double`",
        ),
        (
            r"__(mul|mulo|u?div|u?mod|u?divmod|ashl|ashr|lshr)ti\d",
            None,
            "which stands in for 128-bit arithmetic; use 64 bits, or for products build with \
             -mwide-arithmetic or -Ctarget-feature=+wide-arithmetic, which need LLVM 20",
        ),
        (r"(__|compiler_builtins::mem::)?mem(set|cpy|move)", Some("memory."), bulk_memory),
    ]
    .map(|(pattern, cured_by, explanation)| Cause {
        functions: Regex::new(&format!("^(?:{pattern})$")).expect("it is valid"),
        cured_by,
        explanation,
    })
});

/// For a module's profile. `label` is its engine or side.
pub fn notes(profile: &Profile, label: &str) -> Vec<String> {
    let samples = profile.samples();
    let mut found: [(f64, &str); 3] = Default::default();
    for stack in &profile.stacks {
        // The outermost counts, since `long double` itself needs 128-bit products.
        let cause = stack.frames.iter().find_map(|frame| {
            Some((CAUSES.iter().position(|own| own.functions.is_match(&frame.name))?, &*frame.name))
        });
        if let Some((index, name)) = cause {
            found[index] = (found[index].0 + stack.samples as f64 / samples, name);
        }
    }
    let is_sampled = |start: &str| {
        let mut leaves = profile.stacks.iter().filter_map(|stack| stack.frames.last());
        leaves.any(|leaf| leaf.name.starts_with(start) && leaf.name != "memory.grow")
    };
    let note = |(cause, (share, name)): (&Cause, (f64, &str))| {
        (share >= LEAST_SHARE && !cause.cured_by.is_some_and(is_sampled)).then(|| {
            let percent = share * 100.0;
            format!(
                "{percent:.0}% of the time on {label} is in helpers such as {name}, {}",
                cause.explanation
            )
        })
    };
    CAUSES.iter().zip(found).filter_map(note).collect()
}
