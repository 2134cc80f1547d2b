//! Reads a script's exports from its text, since no one runtime can load every script.

use regex::Regex;
use std::sync::LazyLock;

pub fn without_comments(text: &str) -> String {
    static TOKENS: LazyLock<Regex> = LazyLock::new(|| {
        let strings = r#""(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'|`(?:\\.|[^`\\])*`|\\."#;
        Regex::new(&format!(r"({strings})|//[^\r\n]*|/\*(?s:.*?)\*/")).expect("it is valid")
    });
    TOKENS.replace_all(text, "$1").into_owned()
}

/// The names of the `bench_*` exports.
pub fn export_names(text: &str) -> Vec<String> {
    named_exports(&without_comments(text)).map(|(name, _)| name.to_owned()).collect()
}

/// Each `bench_*` export, with its sizes.
pub fn exports(text: &str) -> Vec<(String, Vec<u64>)> {
    let code = without_comments(text);
    named_exports(&code)
        .map(|(name, local)| (name.to_owned(), sizes_of(local, &code).unwrap_or_default()))
        .collect()
}

/// Each with the name that it has within the script.
fn named_exports(code: &str) -> impl Iterator<Item = (&str, &str)> {
    static EXPORT: LazyLock<Regex> = LazyLock::new(|| {
        let pattern = r"\bexport\s+(?:async\s+)?(?:function\s*|const\s+|let\s+|var\s+)(bench_[\w$]+)|\bexport\s*\{([^}]*)\}";
        Regex::new(pattern).expect("it is valid")
    });
    let lists = EXPORT.captures_iter(code).filter_map(|found| found.get(1).or(found.get(2)));
    lists.flat_map(|list| list.as_str().split(',')).filter_map(|item| {
        // It reads `NAME`, or `LOCAL as NAME`.
        let mut words = item.split_whitespace();
        let local = words.next()?;
        let name = words.last().unwrap_or(local);
        name.starts_with("bench_").then_some((name, local))
    })
}

fn sizes_of(local: &str, code: &str) -> Option<Vec<u64>> {
    static PATTERNS: LazyLock<[Regex; 2]> = LazyLock::new(|| {
        [
            r"\bsizes\s*:\s*\[([\d_e\s,]*)\]",
            r"(?m)^(?:export|const|let|var|function|async)\b|\bexport\b",
        ]
        .map(|pattern| Regex::new(pattern).expect("it is valid"))
    });
    let [sizes, next_statement] = &*PATTERNS;
    let start = format!(r"\b(?:const|let|var)\s+{}\s*=\s*\{{", regex::escape(local));
    let rest = &code[Regex::new(&start).ok()?.find(code)?.end()..];
    let list = sizes.captures(next_statement.split(rest).next()?)?[1].replace('_', "");
    let numbers = list.split(',').filter_map(|size| size.trim().parse::<f64>().ok());
    Some(numbers.map(|size| size as u64).collect())
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    #[test]
    fn every_way_of_exporting_by_name_is_seen() {
        let text = "// export function bench_old() {}\nconst url = `http://a`; export async function \
                    bench_a() {}\nexport const bench_b = {\n  run() {},\n};\nconst own = { sizes: \
                    [1_000, 1e4,], run };\nexport { own as bench_c, helper, bench_d } /* e */;";
        let wanted = [("a", vec![]), ("b", vec![]), ("c", vec![1000, 10_000]), ("d", vec![])];
        assert_eq!(exports(text), wanted.map(|(name, sizes)| (format!("bench_{name}"), sizes)));
    }

    proptest! {
        #![proptest_config(crate::seeded_cases())]

        #[test]
        fn no_string_or_comment_hides_the_export_after_it(inner in r#"[a-z/* {}]{0,12}"#, kind in 0..5usize) {
            let (open, close) = [("\"", "\""), ("'", "'"), ("`", "`"), ("//", "\n"), ("//", "\r")][kind];
            let text = format!("{open}{inner}{close}; export function bench_x() {{}} /* */");
            prop_assert_eq!(exports(&text).len(), 1);
        }
    }
}
