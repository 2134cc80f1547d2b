//! Recognises what wasm-ld puts around the exports of a module that has no `_initialize`.
//!
//! Names may be stripped, so it goes by their shape: a call of the constructors, one that passes
//! the arguments on, and one of the destructors. A module may lack the first or the last.

use wasmparser::{FunctionBody, Operator};

const MOST_CALLS: usize = 3;

/// The functions that a body calls, if it does nothing else but pass its arguments.
pub fn calls_of(body: &FunctionBody) -> Option<Vec<u32>> {
    let mut calls = Vec::new();
    for operator in body.get_operators_reader().ok()? {
        match operator.ok()? {
            Operator::Call { function_index } if calls.len() < MOST_CALLS => {
                calls.push(function_index)
            }
            Operator::LocalGet { .. } | Operator::End => {}
            _ => return None,
        }
    }
    Some(calls)
}

/// Takes the calls of every exported function.
pub fn are_wrappers(exports: &[&[u32]], binary: &[u8]) -> bool {
    let Some(model) = exports.first() else { return false };
    let is_shared = |end: fn(&[u32]) -> Option<&u32>| {
        exports.iter().all(|own| own.len() == model.len() && end(own) == end(model))
    };
    let [constructors, destructors] = [is_shared(<[u32]>::first), is_shared(<[u32]>::last)];
    let has_no_repeat = model.windows(2).all(|pair| pair[0] != pair[1]);
    match model.len() {
        // A lone export may well call two functions of its own accord.
        2 if exports.len() == 1 => crate::text::holds(binary, ".command_export"),
        2 => has_no_repeat && (constructors || destructors),
        MOST_CALLS => has_no_repeat && constructors && destructors,
        _ => false,
    }
}
