//! The build settings that `tune` searches among, for each language.

use super::{Options, wasm_opt};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Language {
    Rust,
    C,
    /// Only wasm-opt can change it.
    Other,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Setting {
    CargoProfile(&'static str, &'static str),
    Flag(&'static str),
    WasmOpt(&'static str),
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
    language: Language,
    knobs: Vec<Knob>,
    /// The user's own level of optimisation.
    own_level: Option<String>,
}

const RUST_SIMD: &str = "-Ctarget-feature=+simd128";

impl Knobs {
    /// `built_by` is of the user's own build. What that already has is not tried.
    pub fn new(language: Language, built_by: &str) -> Self {
        use Setting::{CargoProfile, Flag, WasmOpt};
        let last = |start: &str| built_by.split(' ').rev().find(|word| word.starts_with(start));
        let is_new = |setting: &Setting| match *setting {
            CargoProfile(key, value) => last(&format!("-C{key}="))
                .is_none_or(|own| !own.replace("=true", "=fat").ends_with(&format!("={value}"))),
            Flag(flag) if flag.starts_with("-O") => last("-O") != Some(flag),
            Flag(flag) => !built_by.contains(flag.trim_start_matches("-Ctarget-feature=")),
            WasmOpt(_) => wasm_opt::is_installed(),
        };
        let knob = |settings: &[Setting], guesses: [Option<usize>; 2]| Knob {
            settings: settings.iter().copied().filter(is_new).collect(),
            guesses: guesses.map(|own| own.map(|index| settings[index]).filter(is_new)),
        };
        // The cheapest to try comes first.
        let mut knobs = vec![knob(&["-O3", "-Oz", "-O2", "-Os"].map(WasmOpt), [Some(0), Some(1)])];
        knobs.extend(match language {
            Language::Rust => vec![
                knob(&[Flag(RUST_SIMD)], [None; 2]),
                knob(
                    &["3", "z", "s", "2"].map(|level| CargoProfile("opt-level", level)),
                    [Some(0), Some(1)],
                ),
                knob(&[CargoProfile("codegen-units", "1")], [Some(0); 2]),
                knob(&[CargoProfile("lto", "fat")], [Some(0); 2]),
            ],
            Language::C => vec![
                knob(&[Flag("-mno-simd128")], [None; 2]),
                knob(&["-O3", "-Oz", "-Os", "-O2"].map(Flag), [Some(0), Some(1)]),
                knob(&[Flag("-flto")], [Some(0); 2]),
            ],
            Language::Other => Vec::new(),
        });
        let own_level = match language {
            Language::Rust => {
                last("-Copt-level=").map(|own| own.replace("-Copt-level=", "opt-level "))
            }
            Language::C => last("-O").map(str::to_owned),
            Language::Other => None,
        };
        Self { language, knobs, own_level }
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
        let word = |setting: &Setting| match *setting {
            Setting::CargoProfile("lto", _) => "lto".to_owned(),
            Setting::CargoProfile("codegen-units", count) => format!("{count} unit"),
            Setting::CargoProfile(key, value) => format!("{key} {value}"),
            Setting::Flag(RUST_SIMD) => "simd".into(),
            Setting::Flag(flag) => flag.into(),
            Setting::WasmOpt(level) => format!("wasm-opt {level}"),
        };
        let mut words: Vec<String> = choice.0.iter().rev().flatten().map(word).collect();
        words.sort_by_key(|word| !word.starts_with("opt-level") && !word.starts_with("-O"));
        match (words.is_empty(), &self.own_level) {
            (true, Some(level)) => format!("{level} (yours)"),
            (true, None) => "yours".into(),
            (false, _) => words.join(", "),
        }
    }

    pub fn instructions(&self, choice: &Choice) -> Vec<String> {
        let mut lines = Vec::new();
        if !choice.cargo_profile().is_empty() {
            lines.extend(["Add to Cargo.toml:", "  [profile.release]"].map(str::to_owned));
        }
        for (key, value) in choice.cargo_profile() {
            lines.push(format!(
                "  {key} = {}",
                value.parse::<toml::Value>().unwrap_or(value.into())
            ));
        }
        match (choice.flags(), self.language) {
            (Some(flags), Language::Rust) => lines.extend([
                "Add to .cargo/config.toml:".into(),
                "  [target.'cfg(target_family = \"wasm\")']".into(),
                format!("  rustflags = [{flags:?}]"),
            ]),
            (Some(flags), _) => {
                lines.extend(["Add to the compiler's flags:".into(), format!("  {flags}")])
            }
            (None, _) => {}
        }
        if let Some(level) = choice.wasm_opt() {
            lines.extend([
                "After the build, run:".into(),
                format!("  wasm-opt {level} {} in.wasm -o out.wasm", wasm_opt::FEATURES),
            ]);
        }
        lines
    }
}

impl Choice {
    pub fn changes(&self) -> usize {
        self.0.iter().flatten().count()
    }

    fn cargo_profile(&self) -> Vec<(&'static str, &'static str)> {
        self.0
            .iter()
            .filter_map(|own| {
                if let Some(Setting::CargoProfile(key, value)) = own {
                    Some((*key, *value))
                } else {
                    None
                }
            })
            .collect()
    }

    fn flags(&self) -> Option<String> {
        let flags = self.0.iter().filter_map(|own| {
            if let Some(Setting::Flag(flag)) = own { Some(flag.to_string()) } else { None }
        });
        flags.reduce(|all, next| format!("{all} {next}"))
    }

    pub fn wasm_opt(&self) -> Option<&'static str> {
        self.0.iter().find_map(|own| {
            if let Some(Setting::WasmOpt(level)) = own { Some(*level) } else { None }
        })
    }

    pub fn options(&self) -> Options {
        let profile = self.cargo_profile().into_iter().map(|(key, value)| format!("{key}={value}"));
        Options::for_module(self.flags(), Vec::new(), profile.collect())
    }
}
