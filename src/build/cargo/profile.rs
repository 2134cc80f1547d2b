//! The Cargo profile that we build with, which inherits the project's `bench`.

use std::collections::BTreeMap;
use std::path::Path;
use toml::Table;

pub const NAME: &str = "wasmbench";
/// The keys that shape the code, apart from `opt-level`, which Cargo reports.
const KEYS: [&str; 5] = ["lto", "codegen-units", "panic", "overflow-checks", "debug-assertions"];

/// Takes `-Clto` out of rustc's flags, and returns it as a setting. As a flag, it would clash with
/// those that Cargo gives the dependencies.
pub fn take_lto(flags: &mut Vec<String>) -> Option<String> {
    let mut setting = None;
    while let Some(place) = flags
        .iter()
        .position(|flag| matches!(flag.trim_start_matches("-C").split('=').next(), Some("lto")))
    {
        let flag = flags.remove(place);
        if !flag.starts_with("-C") && place > 0 {
            flags.remove(place - 1);
        }
        setting = Some(match flag.split_once('=').map_or("fat", |(_, value)| value) {
            "thin" => "lto=thin",
            "n" | "no" | "off" | "false" => "lto=off",
            _ => "lto=fat",
        });
    }
    setting.map(str::to_owned)
}

/// The value of a `--config` for a `KEY=VALUE`, in which a string needs no quotes.
pub fn as_config(setting: &str) -> String {
    let (key, value) = setting.split_once('=').unwrap_or((setting, ""));
    let value = value.trim().parse::<toml::Value>().unwrap_or(value.trim().into());
    format!("profile.{NAME}.{}={value}", key.trim())
}

/// Each `KEY=VALUE` that the project, Cargo's configuration, the environment or `own` sets.
pub fn settings(workspace: &Path, package: &Path, own: &[String]) -> Vec<String> {
    let home = std::env::var_os("CARGO_HOME").map(|home| Path::new(&home).join("config.toml"));
    let mut files: Vec<_> =
        package.ancestors().map(|folder| folder.join(".cargo/config.toml")).chain(home).collect();
    files.push(workspace.join(super::CARGO_MANIFEST));
    // The weakest first.
    let tables: Vec<Table> = files
        .iter()
        .rev()
        .filter_map(|file| crate::files::read_text(file).ok()?.parse().ok())
        .collect();
    let mut values = BTreeMap::new();
    for (profile, key) in
        ["release", "bench"].into_iter().flat_map(|profile| KEYS.map(|key| (profile, key)))
    {
        let written =
            tables.iter().filter_map(|table| table.get("profile")?.get(profile)?.get(key));
        let variable = std::env::var(
            format!("CARGO_PROFILE_{profile}_{key}").to_uppercase().replace('-', "_"),
        );
        let set = written.map(|value| value.to_string().replace('"', "")).chain(variable);
        values.extend(set.map(|value| (key, value)));
    }
    let own = own.iter().filter_map(|setting| setting.split_once('='));
    values.extend(
        own.filter(|(key, _)| *key != "opt-level").map(|(key, value)| (key, value.to_owned())),
    );
    values.into_iter().map(|(key, value)| format!("{key}={value}")).collect()
}
