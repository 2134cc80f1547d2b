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

/// Each `bench_*` export, with its sizes.
pub fn exports(text: &str) -> Vec<(String, Vec<u64>)> {
    static PATTERNS: LazyLock<[Regex; 3]> = LazyLock::new(|| {
        [
            r"\bexport\s+(?:async\s+)?(?:function\s*|const\s+|let\s+|var\s+)(bench_[\w$]+)|\bexport\s*\{([^}]*)\}",
            r"\bsizes\s*:\s*\[([\d_e\s,]*)\]",
            r"(?m)^(?:export|const|let|var|function|async)\b|\bexport\b",
        ]
        .map(|pattern| Regex::new(pattern).expect("it is valid"))
    });
    let [export, sizes, next_statement] = &*PATTERNS;
    let code = without_comments(text);
    let sizes_of = |local: &str| {
        let start = format!(r"\b(?:const|let|var)\s+{}\s*=\s*\{{", regex::escape(local));
        let rest = &code[Regex::new(&start).ok()?.find(&code)?.end()..];
        let list = sizes.captures(next_statement.split(rest).next()?)?[1].replace('_', "");
        let numbers = list.split(',').filter_map(|size| size.trim().parse::<f64>().ok());
        Some(numbers.map(|size| size as u64).collect())
    };
    let mut found = Vec::new();
    for statement in export.captures_iter(&code) {
        let names = statement.get(1).or(statement.get(2)).map_or("", |names| names.as_str());
        for mut words in names.split(',').map(str::split_whitespace) {
            // It reads `NAME`, or `LOCAL as NAME`.
            let local = words.next().unwrap_or_default();
            let name = words.last().unwrap_or(local);
            if name.starts_with("bench_") {
                found.push((name.to_owned(), sizes_of(local).unwrap_or_default()));
            }
        }
    }
    found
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
