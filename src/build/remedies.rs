//! What may help against each sign in a profile. `profile --why` and `tune` both try these.

use crate::record::Sign;
use Setting::{Advice, CargoProfile, Flag, Talc, WasmOpt};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Setting {
    CargoProfile(&'static str, &'static str),
    Flag(&'static str),
    WasmOpt(&'static str),
    Talc,
    /// It takes an edit, so we cannot try it.
    Advice(&'static str),
}

pub struct Remedy {
    pub name: &'static str,
    pub sign: Sign,
    pub in_rust: Option<Setting>,
    pub in_c: Option<Setting>,
    /// The runtimes that then cannot load the module.
    pub lacked_by: Option<&'static str>,
}

/// The dependency, and the code that makes it the allocator.
pub const TALC: (&str, &str) = (
    r#"talc = { version = "4.4", default-features = false, features = ["lock_api"] }"#,
    "#[cfg(all(target_family = \"wasm\", not(target_feature = \"atomics\")))]\n#[global_allocator]\n\
     static ALLOCATOR: talc::TalckWasm = unsafe { talc::TalckWasm::new_global() };",
);

const CHECKS: Option<Setting> = Some(Advice(
    "No build setting removes a check. Iterate over slices, or check the length once before the loop.",
));

pub const ALL: [Remedy; 12] = [
    Remedy {
        name: "talc",
        sign: Sign::Allocator,
        in_rust: Some(Talc),
        in_c: None,
        lacked_by: None,
    },
    Remedy {
        name: "fewer allocations",
        sign: Sign::Allocator,
        in_rust: None,
        in_c: Some(Advice("Reuse buffers, or take small objects from an arena.")),
        lacked_by: None,
    },
    Remedy {
        name: "wide arithmetic",
        sign: Sign::WideIntegers,
        in_rust: Some(Flag("-Ctarget-feature=+wide-arithmetic")),
        in_c: Some(Flag("-mwide-arithmetic")),
        lacked_by: Some("Node 20, Wasmer 7, and most browsers"),
    },
    Remedy {
        name: "double",
        sign: Sign::LongDouble,
        in_rust: None,
        in_c: Some(Advice("Use `double`. Wasm computes `long double` in software, with 128 bits.")),
        lacked_by: None,
    },
    Remedy {
        name: "simd",
        sign: Sign::VectorisedTwin,
        in_rust: Some(Flag("-Ctarget-feature=+simd128")),
        in_c: Some(Flag("-msimd128")),
        lacked_by: Some("Safari before 16.4"),
    },
    Remedy {
        name: "relaxed simd",
        sign: Sign::VectorisedTwin,
        in_rust: Some(Flag("-Ctarget-feature=+relaxed-simd")),
        in_c: Some(Flag("-mrelaxed-simd")),
        lacked_by: Some("Node 20, Wasmer 7, Winch and Safari"),
    },
    Remedy {
        name: "bulk memory",
        sign: Sign::CopyLoops,
        in_rust: Some(Flag("-Ctarget-feature=+bulk-memory")),
        in_c: Some(Flag("-mbulk-memory")),
        lacked_by: Some("Safari before 15"),
    },
    Remedy {
        name: "non-trapping conversions",
        sign: Sign::FloatConversions,
        in_rust: Some(Flag("-Ctarget-feature=+nontrapping-fptoint")),
        in_c: Some(Flag("-mnontrapping-fptoint")),
        lacked_by: Some("Safari before 15"),
    },
    Remedy {
        name: "1 unit",
        sign: Sign::SmallCalls,
        in_rust: Some(CargoProfile("codegen-units", "1")),
        in_c: None,
        lacked_by: None,
    },
    Remedy {
        name: "lto",
        sign: Sign::SmallCalls,
        in_rust: Some(CargoProfile("lto", "fat")),
        in_c: Some(Flag("-flto")),
        lacked_by: None,
    },
    Remedy {
        name: "wasm-opt -O3",
        sign: Sign::SmallCalls,
        in_rust: Some(WasmOpt("-O3")),
        in_c: Some(WasmOpt("-O3")),
        lacked_by: None,
    },
    Remedy {
        name: "fewer checks",
        sign: Sign::Checks,
        in_rust: CHECKS,
        in_c: CHECKS,
        lacked_by: None,
    },
];

impl Setting {
    pub fn remedy(self) -> Option<&'static Remedy> {
        ALL.iter().find(|remedy| [remedy.in_rust, remedy.in_c].contains(&Some(self)))
    }

    /// `built_by` names a build's compiler and flags.
    pub fn is_part_of(self, built_by: &str) -> bool {
        let last =
            |is_it: &dyn Fn(&str) -> bool| built_by.split(' ').rev().find(|word| is_it(word));
        match self {
            CargoProfile(key, value) => last(&|word| word.starts_with(&format!("-C{key}=")))
                .is_some_and(|word| word.replace("=true", "=fat").ends_with(&format!("={value}"))),
            Flag(flag) if flag.starts_with("-O") => {
                last(&|word| word.starts_with("-O")) == Some(flag)
            }
            Flag(flag) if let Some(feature) = flag.strip_prefix("-Ctarget-feature=+") => {
                last(&|word| word.contains(feature))
                    .is_some_and(|word| word.contains(&format!("+{feature}")))
            }
            Flag(flag) => {
                last(&|word| word.replace("no-", "") == flag.replace("no-", "")) == Some(flag)
            }
            WasmOpt(_) | Talc | Advice(_) => false,
        }
    }
}
