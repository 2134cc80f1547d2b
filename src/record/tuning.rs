//! What `tune` found.

use super::{Size, is_false};
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

#[skip_serializing_none]
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Tuning {
    /// The user's own comes first. Every ratio is to that.
    pub builds: Vec<Build>,
    /// The name of the simplest build that no other is clearly faster than.
    pub fastest: Option<String>,
    /// The builds that cannot be told from that one in time.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub tied: Vec<String>,
    /// The name of the simplest build that is within 1% of the least size under brotli.
    pub smallest: Option<String>,
    /// A fraction, for each interval.
    pub confidence: f64,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub notes: Vec<String>,
}

#[skip_serializing_none]
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Build {
    pub name: String,
    /// How many settings differ from the user's own.
    pub changes: usize,
    /// How to get it, as lines to read and to paste.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub instructions: Vec<String>,
    /// It is only advice, since we cannot make that build.
    #[serde(default, skip_serializing_if = "is_false")]
    pub is_untried: bool,
    /// Why it cannot win: it did not build, or changed a result.
    pub failure: Option<String>,
    /// Of what is shipped, without names or other custom sections.
    pub size: Option<Size>,
    /// The geometric mean over the cases and engines.
    pub time_ratio: Option<f64>,
    /// Only where it was measured again in the final rounds.
    pub interval: Option<(f64, f64)>,
    /// The case that is most clearly slower than with the user's build, and its ratio.
    pub hurts_most: Option<(String, f64)>,
    /// It reached the final rounds, and no other build beats it in both time and size.
    #[serde(default, skip_serializing_if = "is_false")]
    pub is_unbeaten: bool,
}

impl Tuning {
    pub fn is_users_own(&self, build: &Build) -> bool {
        self.builds.first().is_some_and(|own| own.name == build.name)
    }
}

impl Build {
    /// It is surely faster than the user's own, and by enough to matter.
    pub fn helps(&self) -> bool {
        let is_sure = self.interval.is_some_and(|(_, high)| high < 1.0);
        is_sure && self.costs().is_some_and(|(time, _)| time < 1.0 - super::USUAL_THRESHOLD)
    }

    /// Time and size, of a build that can win.
    pub fn costs(&self) -> Option<(f64, f64)> {
        Some((self.time_ratio.filter(|_| self.failure.is_none())?, self.brotli_bytes()? as f64))
    }

    pub fn brotli_bytes(&self) -> Option<u64> {
        self.size.as_ref()?.brotli_bytes
    }
}
