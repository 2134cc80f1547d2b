//! What a module's profile shows of the well-known causes of slowness.

use crate::inspect::census;
use crate::record::{Class, Line, Profile, Sign, Stack};
use regex::Regex;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;
use wasmparser::Operator;

const LEAST_SHARE: f64 = 0.05;
/// Of the instructions that are executed.
const LEAST_CALLS: f64 = 0.004;

static HELPERS: LazyLock<[(Sign, Regex); 4]> = LazyLock::new(|| {
    [
        (Sign::Allocator, r"(dl|em_?|__libc_)?(malloc|calloc|realloc|free)|<?dlmalloc::.*|(__rustc::)?__(rust|rdl)_(de|re)?alloc\w*"),
        (Sign::LongDouble, r"__[a-z]*tf[a-z]*\d?"),
        (Sign::WideIntegers, r"__(mul|mulo|u?div|u?mod|u?divmod|ashl|ashr|lshr)ti\d"),
        (Sign::CopyLoops, r"(__|compiler_builtins::mem::)?mem(set|cpy|move)"),
    ]
    .map(|(sign, pattern)| (sign, Regex::new(&format!("^(?:{pattern})$")).expect("it is valid")))
});

/// `hottest` is the line that is most to blame, or else the dearest.
pub fn of(
    profile: &Profile,
    module: &[u8],
    twins_vectors: Option<f64>,
    hottest: Option<&Line>,
    ns_per_op: f64,
) -> BTreeMap<Sign, f64> {
    let mut signs = in_stacks(&profile.stacks, &converting(module));
    signs.extend(twins_vectors.map(|share| (Sign::VectorisedTwin, share)));
    signs.extend(
        hottest
            .filter(|line| line.may_panic)
            .map(|line| (Sign::Checks, (line.ns / ns_per_op).min(1.0))),
    );
    signs.retain(|_, share| *share >= LEAST_SHARE);
    let executed = |class| {
        profile
            .functions
            .iter()
            .filter_map(|function| function.executed_per_op.get(&class))
            .sum::<f64>()
    };
    let calls = (executed(Class::Calls) + executed(Class::IndirectCalls)) / executed(Class::All);
    signs.extend((calls >= LEAST_CALLS).then_some((Sign::SmallCalls, calls)));
    signs
}

fn in_stacks(stacks: &[Stack], converting: &BTreeSet<String>) -> BTreeMap<Sign, f64> {
    let (samples, mut signs) =
        (stacks.iter().map(|stack| stack.samples as f64).sum::<f64>(), BTreeMap::new());
    for stack in stacks {
        // The outermost counts, since `long double` itself needs 128-bit products.
        let helper = stack
            .frames
            .iter()
            .find_map(|frame| HELPERS.iter().find(|(_, names)| names.is_match(&frame.name)));
        let converts = stack.frames.iter().any(|frame| converting.contains(&frame.name));
        if let Some(sign) =
            helper.map(|(sign, _)| *sign).or(converts.then_some(Sign::FloatConversions))
        {
            *signs.entry(sign).or_default() += stack.samples as f64 / samples;
        }
    }
    let is_bulk = |stack: &Stack| {
        stack
            .frames
            .last()
            .is_some_and(|leaf| leaf.name == "memory.copy" || leaf.name == "memory.fill")
    };
    signs.retain(|sign, _| *sign != Sign::CopyLoops || !stacks.iter().any(is_bulk));
    signs
}

/// The functions that have a conversion which can trap.
fn converting(module: &[u8]) -> BTreeSet<String> {
    use Operator::*;
    let traps = |operator: Operator| {
        matches!(
            operator,
            I32TruncF32S
                | I32TruncF32U
                | I32TruncF64S
                | I32TruncF64U
                | I64TruncF32S
                | I64TruncF32U
                | I64TruncF64S
                | I64TruncF64U
        )
    };
    let functions = census::functions(module).unwrap_or_default().into_iter().flatten();
    let names =
        functions.filter(|function| function.operators().any(traps)).map(|function| function.name);
    names.collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::record::{Frame, Kind};

    #[test]
    fn a_helper_counts_once_and_a_copy_by_one_instruction_is_no_loop() {
        let signs = |paths: &[&str]| {
            let stack = |path: &&str| Stack {
                frames: path
                    .split(';')
                    .map(|name| Frame { name: name.into(), kind: Kind::Own })
                    .collect(),
                samples: 1,
            };
            Vec::from_iter(in_stacks(&Vec::from_iter(paths.iter().map(stack)), &BTreeSet::new()))
        };
        let found = signs(&["run", "run;__multf3;__multi3", "run;realloc;memcpy", "run;memset"]);
        assert_eq!(
            found,
            [(Sign::Allocator, 0.25), (Sign::LongDouble, 0.25), (Sign::CopyLoops, 0.25)]
        );
        assert_eq!(signs(&["run;memcpy", "run;memcpy;memory.copy"]), []);
    }
}
