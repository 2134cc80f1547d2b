//! Which settings win: flags, a case's table, its module's, the configuration, the defaults.
//! What a case brings with it comes after the manifest's tables, or after its defaults.

use super::{Manifest, Settings};
use anyhow::Result;
use std::collections::BTreeMap;
use std::sync::Arc;

/// The settings that came with a case, from an `.opts` file or a manifest in its bundle.
#[derive(Default)]
pub struct Own {
    /// The more specific first.
    pub tables: Vec<Settings>,
    pub defaults: Vec<Settings>,
}

pub struct Layers<'a> {
    manifest: &'a Manifest,
    flags: &'a Settings,
    /// From `--threshold CASE=PERCENT`.
    case_thresholds: BTreeMap<&'a str, f64>,
    base: Settings,
    /// Shared by all the cases that nothing names.
    common: Arc<Settings>,
}

impl<'a> Layers<'a> {
    pub fn new(
        manifest: &'a Manifest,
        config: Option<&str>,
        flags: &'a Settings,
        case_thresholds: BTreeMap<&'a str, f64>,
    ) -> Result<Self> {
        let base = manifest.base_settings(config)?;
        Ok(Self {
            manifest,
            flags,
            case_thresholds,
            common: Arc::new(flags.clone().over(&base)),
            base,
        })
    }

    /// `names` are the case's and its module's, the more specific first.
    pub fn settings(&self, names: &[&str], own: &Own) -> Arc<Settings> {
        let tables: Vec<_> = names
            .iter()
            .filter_map(|name| self.manifest.case_settings(name))
            .chain(&own.tables)
            .collect();
        let threshold = names.iter().find_map(|name| self.case_thresholds.get(name)).copied();
        if tables.is_empty() && own.defaults.is_empty() && threshold.is_none() {
            return Arc::clone(&self.common);
        }
        let flags =
            Settings { threshold: threshold.or(self.flags.threshold), ..self.flags.clone() };
        Arc::new(
            tables.into_iter().chain([&self.base]).chain(&own.defaults).fold(flags, Settings::over),
        )
    }
}
