//! What a C or C++ file offers to call, read without a compiler.

use crate::files::{self, has_extension};
use anyhow::Result;
use regex::{Regex, regex};
use std::path::Path;
use std::sync::LazyLock;

pub const CPP_EXTENSIONS: [&str; 4] = ["cpp", "cc", "cxx", "c++"];
pub const HOOKS: [&str; 5] = [
    "benchmarkSetupOnce",
    "benchmarkSetupEach",
    "benchmarkTeardownEach",
    "benchmarkIterationsCount",
    "wasmbench_setup",
];
const GOOGLE_BENCHMARK: &str = "benchmark/benchmark.h";

pub fn is_c_or_cpp(path: &Path) -> bool {
    has_extension(path, &["c"]) || has_extension(path, &CPP_EXTENSIONS)
}

/// A source file without its comments.
pub fn code_of(path: &Path) -> Result<String> {
    let tokens = regex!(r#"("(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])')|//.*|/\*(?s:.*?)\*/"#);
    Ok(tokens.replace_all(&files::read_text(path)?, "$1 ").into_owned())
}

pub fn uses_guest_header(code: &str) -> bool {
    code.contains("wasmbench.h") || code.contains(GOOGLE_BENCHMARK)
}

pub fn registers_benchmarks(code: &str) -> bool {
    let registration = regex!(
        r"(?m-u)^\s*BENCHMARK(?:_CAPTURE|_TEMPLATE\w*|_F|_REGISTER_F)?\s*\(|\bRegisterBenchmark\s*\("
    );
    // Other frameworks have a BENCHMARK too.
    (code.contains(GOOGLE_BENCHMARK) || code.contains("benchmark::State"))
        && registration.is_match(code)
}

pub fn has_entry(code: &str) -> bool {
    let macros = ["WASMBENCH_CASE", "WASMBENCH_LOOP", "WASMBENCH_SIZES"];
    macros.iter().any(|name| code.contains(name))
        || registers_benchmarks(code)
        || entry_points(code).any(is_entry)
}

pub fn is_entry(name: &str) -> bool {
    name == "main" || name == "benchmarkRun" || name.starts_with("bench_")
}

/// The functions that a file seems to define and that we would call. `EXPORT(name)(…)` counts.
pub fn entry_points(code: &str) -> impl Iterator<Item = &str> {
    static DEFINITION: LazyLock<Regex> = LazyLock::new(|| {
        let name = r"(main|benchmark(?:Run|Setup\w+|Teardown\w+|IterationsCount)|bench_\w+)";
        let pattern =
            format!(r"(?-u)(\bstatic\b[\w\s*]*)?\b{name}\s*\)?\s*\([\w\s,*\[\]]*\)[\w\s>-]*\{{");
        Regex::new(&pattern).expect("it is valid")
    });
    let public = DEFINITION.captures_iter(code).filter(|found| found.get(1).is_none());
    public.filter_map(|found| Some(found.get(2)?.as_str()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_public_definition_is_an_entry_point() {
        let code = "int main(int c, char *v[]);\nstatic inline int bench_helper(void) { return 0; \
                    }\nint32_t EXPORT(benchmarkRun)(void) {\n if (bench_helper()) { return 1; } \
                    }\nextern \"C\" auto bench_sum(int n) -> int\n{ return domain(n); }";
        assert_eq!(entry_points(code).collect::<Vec<_>>(), ["benchmarkRun", "bench_sum"]);
    }
}
