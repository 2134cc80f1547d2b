//! What to do about a call that failed, by its usual cause.

use crate::limits::Limit;
use crate::prepare::Prepared;
use regex::Regex;
use std::sync::LazyLock;

const OR_EXPECT: &str = "or expect it with `exception` in the .result file";

pub fn for_trap(prepared: &Prepared, headline: &str) -> String {
    let says = |words: &str| headline.contains(words);
    let usual_cause = match prepared.abilities.stack_advice {
        Some(advice) if says("stack") => return advice.into(),
        _ if says("GC heap out of memory") => {
            return format!("A GC heap holds up to 4 GiB, within {}", Limit::Memory.advice());
        }
        _ if says("not implemented on this platform") || says("not supported on this platform") => {
            "Without WASI, Rust has no files or clock: run `rustup target add wasm32-wasip1`. "
        }
        _ if says("--limit") => return "Check that it should need so much".into(),
        _ if says("stubbed import") => {
            return "Define that import, or pass --stub-imports zero".into();
        }
        _ if says("unreachable") => {
            "That is how a panic, an abort or a failed assertion ends, often for lack of memory. "
        }
        _ if says("memory") && says("out of bounds") => {
            "If its twin works, its stack may have overflowed: clang gives it 64 KiB, and \
             -Wl,-z,stack-size=8388608 more. "
        }
        _ if says("type mismatch") || says("signature mismatch") => {
            "wasm allows no call through a pointer of another function type. "
        }
        _ => "",
    };
    format!("{usual_cause}Fix the fault, {OR_EXPECT}")
}

/// `exit_code` is a failing one, which `--bless` does not take.
pub fn for_wrong_result(prepared: &Prepared, exit_code: Option<i32>) -> String {
    let case = &prepared.case;
    match (case.companions.expectation_file().map(|path| case.shown(path)), exit_code) {
        (Some(file), Some(code)) => {
            format!(
                "Check its arguments and input, or if it should fail, put `exit {code}` in {file}"
            )
        }
        (Some(file), None) if prepared.site.is_blessing => format!(
            "--bless follows the twin, or else the first engine. Fix the difference, or give \
             {file} a tolerance, as in `double 1.5 ± 1e-9` or, for output, `numbers ± 1e-9`"
        ),
        (Some(file), None) if case.origin.is_bundle => format!("Fix it, or correct {file}"),
        (Some(file), None) => {
            format!("Fix it, or if {file} is out of date, run `wasmbench check --bless`")
        }
        (None, _) => {
            "Check its arguments and input, or write the expected result in a .result file".into()
        }
    }
}

/// For a program that has given up, with the last lines of its standard error.
pub fn for_refused_file(prepared: &Prepared, stderr: &[String]) -> Option<&'static str> {
    static REFUSAL: LazyLock<Regex> = LazyLock::new(|| {
        let words = "not permitted|permission|capabilit|read-only|pre-?open|no such file|bad file\
                     |(cannot|can't|could not|failed to|unable to) (open|create|write)";
        Regex::new(&format!("(?i){words}")).expect("it is valid")
    });
    let is_refusal = stderr.is_empty() || stderr.iter().any(|line| REFUSAL.is_match(line));
    let advice = match (&prepared.workspace, prepared.abilities.is_sandboxed) {
        (None, _) => {
            "If it needs a file: its own folder is read-only, and --dir FOLDER grants a writable copy."
        }
        (Some(_), true) => {
            "If it needs a file: it sees a folder only by the name that --dir gives."
        }
        (Some(_), false) => {
            "If it writes a file: only the copies of --dir are writable, so give it a relative \
             path, or the path as an argument."
        }
    };
    (prepared.case.uses.files && !prepared.abilities.loads_modules_itself && is_refusal)
        .then_some(advice)
}
