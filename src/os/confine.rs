//! Keeps native code from changing the user's files, with Linux's Landlock.

use landlock::{
    ABI, AccessFs, CompatLevel, Compatible, Ruleset, RulesetAttr, RulesetCreatedAttr, RulesetError,
    path_beneath_rules,
};
use std::path::Path;
use std::sync::LazyLock;

/// The first version that covers truncating. Older ones still enforce what they know.
const VERSION: ABI = ABI::V3;

/// Whether [`confine_writes`] stops every write here.
pub fn can_confine_writes() -> bool {
    static CAN: LazyLock<bool> = LazyLock::new(|| {
        let strict = Ruleset::default().set_compatibility(CompatLevel::HardRequirement);
        strict.handle_access(AccessFs::from_write(VERSION)).and_then(Ruleset::create).is_ok()
    });
    *CAN
}

/// From now on, this thread and all that it starts can write only below `folder`, and to devices
/// and `/proc`. Where the system refuses, nothing changes.
pub fn confine_writes(folder: &Path) {
    let writes = AccessFs::from_write(VERSION);
    let confine = || -> Result<_, RulesetError> {
        let allowed = path_beneath_rules([folder, "/dev".as_ref(), "/proc".as_ref()], writes);
        Ruleset::default().handle_access(writes)?.create()?.add_rules(allowed)?.restrict_self()
    };
    // The parent asks `can_confine_writes`, and then watches the files instead.
    let _ = confine();
}
