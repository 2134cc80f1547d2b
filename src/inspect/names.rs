//! One name for a function, whichever side it is on and however that side spells it.

use regex::{Regex, regex};
use std::sync::LazyLock;

pub fn readable(symbol: &str) -> String {
    // What optimisers and linkers add to the copies that they make.
    static NOISE: LazyLock<Regex> = LazyLock::new(|| {
        let suffix = r"(?:\.(?:llvm|part|isra|constprop|cold|lto_priv|localalias|specialized|command_export|\d+))+$";
        Regex::new(&format!(r"{suffix}|::h[0-9a-f]{{16}}$|\[abi:\w+\]")).expect("it is valid")
    });
    let symbol = NOISE.replace_all(symbol, "");
    if let Ok(name) = rustc_demangle::try_demangle(&symbol) {
        return format!("{name:#}");
    }
    if let Some(name) = of_go(&symbol) {
        return name;
    }
    let cpp =
        symbol.starts_with("_Z").then(|| cpp_demangle::Symbol::new(&*symbol).ok()?.demangle().ok());
    // wasm-ld has usually demangled C++ already, in its own spelling.
    let name = cpp.flatten().unwrap_or(symbol.into_owned());
    let name =
        ["__1::", "__2::", "__cxx11::"].iter().fold(name, |name, inline| name.replace(inline, ""));
    match without_signature(&NOISE.replace_all(&name, "")).replace("> >", ">>").as_str() {
        "__main_argc_argv" | "__original_main" => "main".into(),
        name => name.into(),
    }
}

/// Go's linker for wasm writes `_` for all but letters, digits and dots, so a twin's names have to
/// lose as much. Only a method's receiver can be restored.
fn of_go(symbol: &str) -> Option<String> {
    let (package, lost) = (regex!(r"^[\w/%-]+\.[\w(/]"), regex!(r"[^A-Za-z0-9_.]"));
    let receiver = regex!(r"\.__(\w+)_\.");
    let symbol = symbol.strip_suffix(".abi0").unwrap_or(symbol);
    (package.is_match(symbol) && !symbol.starts_with("_Z") && !symbol.contains(['#', '<']))
        .then(|| receiver.replace(&lost.replace_all(symbol, "_"), ".(*$1).").into_owned())
}

/// Parameters and return types differ between the sides, as `size_t` does.
fn without_signature(name: &str) -> &str {
    let (mut depth, mut start) = (0, 0);
    for (index, c) in name.char_indices() {
        let (before, rest) = name.split_at(index);
        let is_operator = before.trim_end_matches(['<', '>', '-', '=']).ends_with("operator");
        match c {
            '(' if rest.starts_with("(anonymous") || before.ends_with("operator") => depth += 1,
            '(' if depth == 0 && index > start => return &name[start..index],
            '<' | '>' if is_operator => {}
            '<' | '(' | '{' => depth += 1,
            '>' | ')' | '}' => depth -= 1,
            ' ' if depth == 0 && !is_operator => start = index + 1,
            _ => {}
        }
    }
    name
}

/// Whether a module's function is probably part of its C library or its compiler's support code.
pub fn is_libc(name: &str) -> bool {
    static NAMES: LazyLock<Regex> = LazyLock::new(|| {
        let patterns = [
            r"(dl|em_?)?(malloc|calloc|realloc|free|memalign|aligned_alloc|posix_memalign)|sbrk",
            r"dispose_chunk|prepend_alloc|<?dlmalloc::.*|compiler_builtins::.*|operator (new|delete).*",
            r"mem(cpy|move|set|cmp|chr|rchr|mem)|bcmp|qsort(_r)?|bsearch|s?rand|ato[fil]",
            r"str(n?(len|cpy|cmp|cat|dup|casecmp)|r?chr|str|c?spn|tok|to(d|f|u?ll?))",
            r"v?(f|s|sn|d|i|fi)?(printf|scanf)|f?(puts|putc|getc|gets)|(put|get)char|getline",
            r"f(open|close|read|write|flush|seek|tell)|open|close|read|write|exit|clock_gettime",
            r"(a?(sin|cos|tan)h?|atan2|exp2?|expm1|log(2|10|1p)?|pow|fmod|cbrt|hypot|round|fma)f?",
            r"__[a-z]+[sdt][if]\d?|__wasi\w+|__(stdio_\w+|fwritex|towrite|toread|u?flow|overflow)",
            r"printf_core|fmt_fp|pop_arg|__(float|int)scan|__shgetc|__rem_pio2\w*|__math_\w+",
            r"_?emscripten_(mem\w+|resize_heap)|mi_\w+|compiler_rt\..*|heap\.WasmAllocator\..*",
        ];
        Regex::new(&format!("^(?:__|__libc_|emscripten_builtin_|c\\.)?(?:{})$", patterns.join("|")))
            .expect("it is valid")
    });
    NAMES.is_match(name)
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    #[test]
    fn both_sides_spellings_give_one_name() {
        for (spellings, name) in [
            (["_ZN4demo4work17h0123456789abcdefE.llvm.77", "_RNvCs1234_4demo4work"], "demo::work"),
            (
                [
                    "_ZN12_GLOBAL__N_13sumEPKim",
                    "(anonymous namespace)::sum(int const*, unsigned long)",
                ],
                "(anonymous namespace)::sum",
            ),
            (["_Z3maxIiET_S0_S0_", "int max<int>(int, int)"], "max<int>"),
            (["_ZN3AddclEi", "Add::operator()(int)"], "Add::operator()"),
            (["_ZlsR3Logi", "operator<<(Log&, int)"], "operator<<"),
            (["main.(*T).Spin", "main.__T_.Spin"], "main.(*T).Spin"),
            (["go/token.(*File).Line.abi0", "go_token.__File_.Line"], "go_token.(*File).Line"),
            (["sort.part.0.isra.0", "sort.2"], "sort"),
        ] {
            assert_eq!(spellings.map(readable), [name; 2]);
        }
    }

    proptest! {
        #![proptest_config(crate::seeded_cases())]

        #[test]
        fn no_name_becomes_empty(name in r"(_Z)?[a-z<>(): é0-9]{1,20}") {
            prop_assert!(!readable(&name).is_empty());
        }
    }
}
