//! What to do about a Cargo target that does not build.

use super::toolchain::WITHOUT_WASI;
use crate::build::Failure;
use regex::regex;

/// What async runtimes are made of, and wasm cannot offer.
const ASYNC_CRATES: [&str; 8] =
    ["tokio", "mio", "socket2", "async-std", "async-io", "polling", "smol", "errno"];

/// `said` is Cargo's output for `package`. `has_async` is whether the bench has such benchmarks.
pub fn failure(said: &str, package: &str, triple: &str, has_async: bool) -> Failure {
    let culprit_pattern = regex!(r"(?:could not compile|custom build command for) `([\w-]+)");
    let is_wasm = triple.starts_with("wasm");
    let culprit = culprit_pattern.captures(said).and_then(|found| Some(found.get(1)?.as_str()));
    let try_wasi = match triple {
        WITHOUT_WASI => " More builds for WASI: `rustup target add wasm32-wasip1`.",
        _ => "",
    };
    let headline = match culprit.filter(|culprit| *culprit != package) {
        Some(culprit) if is_wasm && has_async && ASYNC_CRATES.contains(&culprit) => {
            return Failure::Unsupported(format!(
                "it is async, and its runtime needs {culprit}, which does not build for wasm. Move \
                 any other benchmarks to a bench of their own"
            ));
        }
        Some(culprit) if is_wasm => format!(
            "it needs {culprit}, which does not build for {triple}. Put what uses that, and the \
             dependency, behind `cfg(not(target_family = \"wasm\"))`.{try_wasi}"
        ),
        _ => format!(
            "it does not build for {triple}. If `cargo bench` needs features or flags, give them \
             with --features, --all-features or --flags.{try_wasi}"
        ),
    };
    Failure::Failed(format!("{headline}\n{said}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_crate_at_fault_decides_the_advice() {
        let advice = |culprit: &str, has_async| {
            let said = format!("error: could not compile `{culprit}` (lib)");
            format!("{:?}", failure(&said, "own", "wasm32-wasip1", has_async))
        };
        assert!(advice("own", true).starts_with("Failed(\"it does not build"));
        assert!(advice("tokio", false).starts_with("Failed(\"it needs tokio"));
        assert!(advice("tokio", true).starts_with("Unsupported(\"it is async"));
    }
}
