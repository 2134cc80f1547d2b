//! Tells whether two messages name the same kind of fault.

/// Engines word their errors differently. Each list holds the words for one kind of fault, and the
/// first list that matches wins.
pub const TRAP_KINDS: [&[&str]; 10] = [
    &["by zero"],
    &["unreachable"],
    &["stack"],
    &["conversion", "float unrepresentable"],
    &["integer overflow", "result unrepresentable"],
    &["indirect call", "signature mismatch", "element", "table"],
    &["unaligned"],
    &["array"],
    &["out of bounds", "out-of-bounds"],
    &["null reference", "null pointer"],
];
pub const REFUSAL_KINDS: [&[&str]; 5] =
    [&["type mismatch"], &["unexpected end"], &["alignment"], &["duplicate"], &["unknown"]];

pub fn same_kind(kinds: &[&[&str]], expected: &str, actual: &str) -> bool {
    let kind = |message: &str| {
        let message = message.lines().next().unwrap_or_default().to_lowercase();
        kinds.iter().position(|words| words.iter().any(|word| message.contains(word)))
    };
    kind(expected).zip(kind(actual)).is_none_or(|(expected, actual)| expected == actual)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn faults_are_compared_by_kind_where_both_name_one() {
        assert!(same_kind(&TRAP_KINDS, "/ by zero", "integer divide by zero"));
        assert!(same_kind(&TRAP_KINDS, "something went wrong", "integer overflow"));
        assert!(!same_kind(
            &TRAP_KINDS,
            "Unreachable",
            "out of bounds memory access\n0: unreachable"
        ));
    }
}
