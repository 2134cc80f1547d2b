//! The case under a few engine settings, all in the same rounds.

use crate::analysis::ratio::Pairing;
use crate::record::{Effect, Metric, WhatIf};
use crate::runner::engine::{Engine, Kind};
use crate::runner::timing::{CONFIDENCE, Goal, Measurement, Rounds};
use crate::runner::{Runner, Variant};
use crate::stats::Estimate;
use crate::suite::{Case, Settings};

const WITHOUT_AVX: &str = "-C cranelift-has-avx=false,cranelift-has-avx2=false,\
                           cranelift-has-fma=false,cranelift-has-avx-vnni=false";
pub const WITHOUT_AVX512: &str = "-C cranelift-has-avx512f=false,cranelift-has-avx512vl=false,\
                                  cranelift-has-avx512dq=false,cranelift-has-avx512vbmi=false,\
                                  cranelift-has-avx512bitalg=false,cranelift-has-avx512vnni=false";

fn settings() -> Vec<(&'static str, String)> {
    let vectors = cfg!(target_arch = "x86_64")
        .then(|| ("no host vector extensions", format!("{WITHOUT_AVX} {WITHOUT_AVX512}")));
    let others = [
        ("explicit bounds checks", "-O memory-reservation=0,memory-guard-size=0"),
        ("inlining", "-C inlining=y"),
        ("no optimisation", "-O opt-level=0"),
        ("fuel", "-W fuel=1"),
        ("epochs", "-W epoch-interruption=y"),
    ];
    others.map(|(name, flags)| (name, flags.to_owned())).into_iter().chain(vectors).collect()
}

/// Each setting goes on top of the first wasmtime engine that ran.
pub fn measure(runner: &Runner, case: &Case, timed: &[Variant]) -> Vec<WhatIf> {
    let Some((own_flags, _)) =
        timed.iter().find_map(|variant| variant.prepared.as_ref()?.wasmtime())
    else {
        return Vec::new();
    };
    let all = settings();
    let variant = |name: &str, flags: &str| {
        runner.variant(
            case,
            Engine { name: name.into(), kind: Kind::Wasmtime(format!("{own_flags} {flags}")) },
            None,
        )
    };
    let mut variants: Vec<Variant> = [variant("as it is", "")]
        .into_iter()
        .chain(all.iter().map(|(name, flags)| variant(name, flags)))
        .collect();
    // Each gets the time that a side of the case had.
    let seconds = case.settings.budget_ns() / 1e9 * variants.len() as f64 / 2.0;
    let settings = Settings { seconds: Some(seconds), precision: None, ..(*case.settings).clone() };
    // Any setting moves the code, and where it lies can matter more than the setting.
    let goal = Goal {
        samples_memory: false,
        layout_allowance: 1.0,
        rounds: Rounds::Short,
        evens_out_layouts: true,
    };
    let mut measurement = Measurement::start(runner, &case.name, &mut variants, &settings, goal);
    while measurement.is_alive(&variants) && !measurement.is_complete(settings.budget_ns()) {
        measurement.run_round(&mut variants);
    }
    let confidence = 1.0 - (1.0 - CONFIDENCE) / all.len() as f64;
    let effect = |index: usize| {
        let estimate =
            Estimate::of(&measurement.ratios_over_layouts(&variants, index, 0)?, confidence);
        let (subject, baseline) = (&variants[index].record, &variants[0].record);
        let pairing = Pairing {
            metric: Metric::Time,
            subject,
            baseline,
            threshold: settings.threshold_fraction(),
        };
        let (low, high) = estimate.interval?;
        Some(Effect {
            ratio: estimate.value,
            low,
            high,
            verdict: pairing.judged(estimate, confidence).verdict?,
        })
    };
    let what_if = |((setting, flags), index): ((&str, String), usize)| {
        let (effect, failure) = (
            effect(index),
            variants[index].record.message.as_ref().or(variants[0].record.message.as_ref()),
        );
        let cause = failure
            .and_then(|message| message.lines().next())
            .unwrap_or("too few rounds; raise --iterations");
        WhatIf {
            setting: setting.into(),
            flags,
            effect,
            message: effect.is_none().then(|| cause.into()),
        }
    };
    all.clone().into_iter().zip(1..).map(what_if).collect()
}
