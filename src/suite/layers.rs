//! Which settings win: flags, a case's table, its module's, the configuration, the defaults.
//! What a case brings with it comes after the manifest's tables, or after its defaults.

use super::{Manifest, Settings};
use anyhow::Result;

/// The settings that came with a case: from its build, an `.opts` file or a manifest in its bundle.
#[derive(Default)]
pub struct Brought {
    /// The more specific first.
    pub tables: Vec<Settings>,
    pub defaults: Vec<Settings>,
}

pub struct Layers<'a> {
    pub manifest: &'a Manifest,
    pub config: Option<&'a str>,
    flags: &'a Settings,
    base: Settings,
}

impl<'a> Layers<'a> {
    pub fn new(
        manifest: &'a Manifest,
        config: Option<&'a str>,
        flags: &'a Settings,
    ) -> Result<Self> {
        Ok(Self { manifest, config, flags, base: manifest.base_settings(config)? })
    }

    /// `names` are the case's and its module's, the more specific first.
    pub fn settings(&self, names: &[&str]) -> Settings {
        self.with(names, &Brought::default())
    }

    pub(super) fn with(&self, names: &[&str], brought: &Brought) -> Settings {
        let tables = names.iter().filter_map(|name| self.manifest.case_settings(name));
        let layers = tables.chain(&brought.tables).chain([&self.base]).chain(&brought.defaults);
        let mut settings = layers.fold(self.flags.clone(), Settings::over);
        settings.narrow_to(names);
        settings
    }
}
