//! The command that made a record, which decides what its reports show.

use serde_with::{DeserializeFromStr, SerializeDisplay};

#[derive(
    Debug,
    Clone,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    SerializeDisplay,
    DeserializeFromStr,
    strum::Display,
    strum::EnumString,
)]
#[strum(serialize_all = "lowercase", ascii_case_insensitive)]
pub enum Command {
    Run,
    Check,
    Memory,
    Phases,
    Profile,
    Compare,
    List,
    Tune,
    /// From a later wasmbench, or another program. It is shown as `run` is.
    #[strum(default)]
    Other(String),
}
