//! The build settings that `tune` searches among, for each language.

use super::remedies::{self, Setting, TALC};
use super::{Options, wasm_opt};
use crate::record::Sign;
use std::collections::BTreeSet;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Language {
    Rust,
    C,
    /// Only wasm-opt can change it.
    Other,
}

impl Language {
    /// The settings that fit these signs, and that a build does not have yet.
    pub fn remedies(self, signs: &BTreeSet<Sign>, built_by: &str) -> Vec<Setting> {
        let is_rust = self == Self::Rust || self == Self::Other && built_by.starts_with("rustc");
        let is_c = self == Self::C || self == Self::Other && built_by.starts_with("clang");
        let setting = |remedy: &remedies::Remedy| match (is_rust, is_c) {
            (true, _) => remedy.in_rust,
            (_, true) => remedy.in_c,
            _ => remedy.in_c.filter(|setting| matches!(setting, Setting::WasmOpt(_))),
        };
        let fitting = remedies::ALL.iter().filter(|remedy| signs.contains(&remedy.sign));
        fitting.filter_map(setting).filter(|setting| !setting.is_part_of(built_by)).collect()
    }

    pub fn can_try(self, setting: Setting) -> bool {
        match setting {
            Setting::Advice(_) => false,
            Setting::WasmOpt(_) => wasm_opt::is_installed(),
            _ => self != Self::Other,
        }
    }
}

/// Settings of which a build has at most one.
struct Knob {
    settings: Vec<Setting>,
    /// Where the searches for the fastest and for the smallest start.
    guesses: [Option<Setting>; 2],
}

/// One setting or none, for each knob. With none at all, it is the user's own build.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Choice(Vec<Option<Setting>>);

pub struct Knobs {
    knobs: Vec<Knob>,
    /// The user's own level of optimisation.
    own_level: Option<String>,
}

impl Knobs {
    /// `built_by` is of the user's own build. What that already has is not tried.
    pub fn new(language: Language, built_by: &str, signs: &BTreeSet<Sign>) -> Self {
        use Setting::{CargoProfile, Flag, WasmOpt};
        let last = |start: &str| built_by.split(' ').rev().find(|word| word.starts_with(start));
        let is_new =
            |setting: &Setting| language.can_try(*setting) && !setting.is_part_of(built_by);
        let knob = |settings: &[Setting], guesses: [Option<usize>; 2]| Knob {
            settings: settings.iter().copied().filter(is_new).collect(),
            guesses: guesses.map(|own| own.map(|index| settings[index]).filter(is_new)),
        };
        // The cheapest to try comes first.
        let mut knobs = vec![knob(&["-O3", "-Oz", "-O2", "-Os"].map(WasmOpt), [Some(0), Some(1)])];
        knobs.extend(match language {
            Language::Rust => vec![
                knob(&[Flag("-Ctarget-feature=+simd128")], [None; 2]),
                knob(
                    &["3", "z", "s", "2"].map(|level| CargoProfile("opt-level", level)),
                    [Some(0), Some(1)],
                ),
            ],
            Language::C => vec![
                knob(&[Flag("-mno-simd128")], [None; 2]),
                knob(&["-O3", "-Oz", "-Os", "-O2"].map(Flag), [Some(0), Some(1)]),
            ],
            Language::Other => Vec::new(),
        });
        // What helps against small calls also makes a module smaller, so it needs no sign.
        let always = language.remedies(&[Sign::SmallCalls].into(), built_by);
        for setting in always.iter().copied().chain(language.remedies(signs, built_by)) {
            match always.contains(&setting) {
                _ if knobs.iter().any(|knob| knob.settings.contains(&setting)) => {}
                true => knobs.push(knob(&[setting], [Some(0); 2])),
                false => knobs.insert(1, knob(&[setting], [None; 2])),
            }
        }
        let own_level = match language {
            Language::Rust => {
                last("-Copt-level=").map(|own| own.replace("-Copt-level=", "opt-level "))
            }
            Language::C => last("-O").map(str::to_owned),
            Language::Other => None,
        };
        Self { knobs, own_level }
    }

    pub fn own(&self) -> Choice {
        Choice(vec![None; self.knobs.len()])
    }

    /// For the fastest, and for the smallest.
    pub fn guesses(&self) -> [Choice; 2] {
        [0, 1].map(|goal| Choice(self.knobs.iter().map(|knob| knob.guesses[goal]).collect()))
    }

    /// The choices that differ in one knob. The knobs take turns, in case the time runs out.
    pub fn neighbours(&self, choice: &Choice) -> Vec<Choice> {
        let mut neighbours = Vec::new();
        for (index, knob) in self.knobs.iter().enumerate() {
            let settings = [None].into_iter().chain(knob.settings.iter().copied().map(Some));
            for (turn, setting) in settings.filter(|own| *own != choice.0[index]).enumerate() {
                let mut other = choice.clone();
                other.0[index] = setting;
                neighbours.push((turn, other));
            }
        }
        neighbours.sort_by_key(|(turn, _)| *turn);
        neighbours.into_iter().map(|(_, other)| other).collect()
    }

    pub fn name(&self, choice: &Choice) -> String {
        match (choice.changes(), &self.own_level) {
            (0, Some(level)) => format!("{level} (yours)"),
            (0, None) => "yours".into(),
            _ => choice.name(),
        }
    }
}

impl Choice {
    pub fn of(settings: &[Setting]) -> Self {
        Self(settings.iter().copied().map(Some).collect())
    }

    fn settings(&self) -> impl DoubleEndedIterator<Item = Setting> {
        self.0.iter().flatten().copied()
    }

    pub fn changes(&self) -> usize {
        self.settings().count()
    }

    pub fn name(&self) -> String {
        let word = |setting: Setting| match setting {
            _ if let Some(remedy) = setting.remedy() => remedy.name.to_owned(),
            Setting::CargoProfile(key, value) => format!("{key} {value}"),
            Setting::WasmOpt(level) => format!("wasm-opt {level}"),
            Setting::Flag(text) | Setting::Advice(text) => text.into(),
            Setting::Talc => "talc".into(),
        };
        let mut words: Vec<String> = self.settings().rev().map(word).collect();
        words.sort_by_key(|word| !word.starts_with("opt-level") && !word.starts_with("-O"));
        words.join(", ")
    }

    /// Lines to read, and indented ones to paste.
    pub fn instructions(&self) -> Vec<String> {
        let mut lines = Vec::new();
        let mut add = |what: &str, code: String| {
            lines.extend(
                [what.to_owned()].into_iter().chain(code.lines().map(|line| format!("  {line}"))),
            )
        };
        let keys = self.cargo_profile().map(|(key, value)| {
            format!("\n{key} = {}", value.parse::<toml::Value>().unwrap_or(value.into()))
        });
        if let Some(keys) = keys.reduce(|all, next| all + &next) {
            add("Add to Cargo.toml:", format!("[profile.release]{keys}"));
        }
        match &self.flags()[..] {
            [] => {}
            flags if flags[0].starts_with("-C") => add(
                "Add to .cargo/config.toml:",
                format!("[target.'cfg(target_family = \"wasm\")']\nrustflags = {flags:?}"),
            ),
            flags => add("Add to the compiler's flags:", flags.join(" ")),
        }
        for setting in self.settings() {
            match setting {
                Setting::Talc => {
                    add("Add to the dependencies in Cargo.toml:", TALC.0.into());
                    add("Add to the crate that becomes the module:", TALC.1.into());
                }
                Setting::Advice(advice) => add(advice, String::new()),
                _ => {}
            }
        }
        if let Some(level) = self.wasm_opt() {
            add(
                "After the build, run:",
                format!("wasm-opt {level} {} in.wasm -o out.wasm", wasm_opt::FEATURES),
            );
        }
        let lacking: BTreeSet<_> =
            self.settings().filter_map(|setting| setting.remedy()?.lacked_by).collect();
        lines.extend(
            lacking.into_iter().map(|runtimes| format!("{runtimes} can then no longer load it.")),
        );
        lines
    }

    fn cargo_profile(&self) -> impl Iterator<Item = (&'static str, &'static str)> {
        self.settings().filter_map(|setting| {
            if let Setting::CargoProfile(key, value) = setting { Some((key, value)) } else { None }
        })
    }

    fn flags(&self) -> Vec<&'static str> {
        self.settings()
            .filter_map(|setting| if let Setting::Flag(flag) = setting { Some(flag) } else { None })
            .collect()
    }

    pub fn wasm_opt(&self) -> Option<&'static str> {
        self.settings().find_map(|setting| {
            if let Setting::WasmOpt(level) = setting { Some(level) } else { None }
        })
    }

    pub fn options(&self) -> Options {
        let profile = self.cargo_profile().map(|(key, value)| format!("{key}={value}"));
        let flags = Some(self.flags().join(" ")).filter(|flags| !flags.is_empty());
        let mut options = Options::for_module(flags, Vec::new(), profile.collect());
        options.uses_talc = self.settings().any(|setting| setting == Setting::Talc);
        options
    }
}
