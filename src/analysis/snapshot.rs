//! `wasmbench.snap`: the exact figures of a suite, as text to commit and review.

use super::fuel::UNKNOWN_COUNT;
use super::sides;
use crate::record::{self, Counts, Memory, Metric, Size, Status, module_of};
use anyhow::{Result, bail, ensure};
use serde::Deserialize;
use std::collections::BTreeMap;
use std::fmt::{self, Display};
use toml::{Table, Value};

const FORMAT: u32 = 1;
/// Any change to what a figure covers needs a new name.
const COUNTING: &str = "fuel-1";
/// Those that have a figure under their own name.
pub const METRICS: [Metric; 7] = {
    use Metric::*;
    [Fuel, LinearMemory, HostCalls, Allocations, Size, GzipSize, BrotliSize]
};

/// By the names of the modules.
#[derive(Debug, Default, PartialEq)]
pub struct Snapshot(pub BTreeMap<String, Module>);

#[derive(Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
pub struct Module {
    pub built_by: String,
    pub counted_by: String,
    /// What all its cases share. Each case of a script may compile other modules.
    module: Table,
    pub cases: BTreeMap<String, Table>,
}

/// The line of the first merge marker, and the text with only our side of each conflict.
pub fn without_conflicts(text: &str) -> (Option<usize>, String) {
    let (mut first, mut kept, mut is_theirs) = (None, String::new(), false);
    for (line, number) in text.lines().zip(1..) {
        match line.get(..7) {
            Some("<<<<<<<" | ">>>>>>>") => is_theirs = false,
            Some("|||||||" | "=======") => is_theirs = true,
            _ if is_theirs => continue,
            _ => {
                kept.extend([line, "\n"]);
                continue;
            }
        }
        first.get_or_insert(number);
    }
    (first, kept)
}

impl Snapshot {
    pub fn parse(text: &str) -> Result<Self> {
        let mut file: Table = text.parse()?;
        let Some(format) = file.remove("format").and_then(|value| value.as_integer()) else {
            bail!("it names no format")
        };
        ensure!(format == i64::from(FORMAT), "it has format {format}; upgrade wasmbench");
        Ok(Self(file.remove("modules").map(Value::try_into).transpose()?.unwrap_or_default()))
    }

    pub fn names(&self) -> impl Iterator<Item = &String> {
        self.0.values().flat_map(|module| module.cases.keys())
    }

    pub fn remove(&mut self, name: &str) {
        self.0.retain(|_, module| module.cases.remove(name).is_none() || !module.cases.is_empty());
    }

    /// Returns false, and changes nothing, for a case without figures.
    pub fn add(&mut self, case: &record::Case) -> bool {
        let Some(variant) = case.variants.first().filter(|variant| variant.status == Status::Ok)
        else {
            return false;
        };
        let Some(counts) = variant.counts.as_ref().filter(|counts| counts.fuel_per_op.is_some())
        else {
            return false;
        };
        let unless = |usual, curve: &[(u64, f64)]| {
            Some(curve.last()?.1).filter(|figure| Some(*figure) != usual)
        };
        let others = [
            ("long-run-fuel", unless(counts.fuel_per_op, &counts.fuel_by_ops)),
            ("seeded-fuel", unless(counts.fuel_per_op, &counts.fuel_by_instances)),
            ("javascript", counts.javascript_per_op),
            ("long-run-javascript", unless(counts.javascript_per_op, &counts.javascript_by_ops)),
        ];
        let stripped = variant
            .size
            .as_ref()
            .and_then(|size| size.stripped_bytes)
            .map(|bytes| (Metric::Size.name(), Some(bytes as f64)));
        let figures = METRICS
            .map(|metric| (metric.name(), metric.of(variant)))
            .into_iter()
            .chain(others)
            .chain(stripped);
        let mut figures: Table =
            figures.filter_map(|(name, figure)| Some((name.into(), rounded(figure?)))).collect();
        let glue = counts.glue_sha256.as_ref().filter(|_| counts.javascript_per_op.is_none());
        figures.extend(glue.map(|hash| ("glue".into(), format!("{hash:.16}").into())));

        if variant.warning_details.iter().any(|warning| warning.kind == "no-long-run-fuel") {
            figures.insert("long-run".into(), false.into());
        }

        let module = self.0.entry(module_of(&case.name).into()).or_default();
        module.built_by = sides::toolchain(variant).unwrap_or_default();
        module.counted_by = match (&counts.glue_sha256, counts.bulk_fuel_per_op) {
            (Some(_), _) => format!("{COUNTING} on {}", variant.engine),
            (None, Some(_)) => COUNTING.into(),
            (None, None) => format!("wasmtime {}", wasmtime_environ::VERSION),
        };
        let shared = METRICS
            .into_iter()
            .filter(|metric| metric.is_file_size() && counts.glue_sha256.is_none());
        module.module = shared.filter_map(|metric| figures.remove_entry(metric.name())).collect();
        module.cases.insert(case.name.clone(), figures);
        true
    }

    /// The case as a record would have it, to be judged as any two records are.
    pub fn case(&self, name: &str, engine: &str) -> Option<record::Case> {
        let module = self.0.get(module_of(name))?;
        let figures = module.cases.get(name)?;
        let number = |name: &str| {
            figures.get(name).or(module.module.get(name))?.clone().try_into::<f64>().ok()
        };
        let bytes = |metric: Metric| number(metric.name()).map(|bytes| bytes as u64);
        let (fuel_per_op, host_calls) =
            (number(Metric::Fuel.name()), number(Metric::HostCalls.name()));
        let curve = |name, usual| {
            let figure =
                number(name).or(number(usual)).filter(|_| !figures.contains_key("long-run"));
            Vec::from_iter(figure.map(|figure| (UNKNOWN_COUNT, figure)))
        };
        let counts = Counts {
            fuel_per_op,
            fuel_by_ops: curve("long-run-fuel", "fuel"),
            fuel_by_instances: curve("seeded-fuel", "fuel"),
            javascript_by_ops: curve("long-run-javascript", "javascript"),
            javascript_per_op: number("javascript"),
            glue_sha256: figures.get("glue").map(Value::to_string),
            bulk_fuel_per_op: host_calls.map(|_| 0.0),
            import_calls_per_op: host_calls
                .map(|calls| ("any import".into(), calls))
                .into_iter()
                .collect(),
            alloc_calls_per_op: number(Metric::Allocations.name()),
            ..Counts::default()
        };
        let (gzip_bytes, brotli_bytes) = (bytes(Metric::GzipSize), bytes(Metric::BrotliSize));
        let variant = record::Variant {
            engine: engine.into(),
            counts: Some(counts),
            memory: bytes(Metric::LinearMemory).map(Memory::linear),
            size: bytes(Metric::Size).map(|bytes| Size {
                bytes,
                gzip_bytes,
                brotli_bytes,
                ..Size::default()
            }),
            ..record::Variant::default()
        };
        Some(record::Case { name: name.into(), variants: vec![variant], ..record::Case::default() })
    }
}

fn rounded(figure: f64) -> Value {
    let figure = (figure * 100.0).round() / 100.0;
    if figure.fract() == 0.0 { (figure as i64).into() } else { figure.into() }
}

impl Display for Snapshot {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        // JSON's escapes are also TOML's, and keep any name on one line.
        let quoted =
            |text: &str| serde_json::Value::from(text).to_string().replace('\x7f', "\\u007f");
        writeln!(
            f,
            "# Written by `wasmbench snapshot`. Counts are per operation, and sizes in bytes."
        )?;
        writeln!(f, "format = {FORMAT}")?;
        for (name, Module { built_by, counted_by, module, cases }) in &self.0 {
            writeln!(f, "\n[modules.{}]", quoted(name))?;
            writeln!(f, "built-by = {}\ncounted-by = {}", quoted(built_by), quoted(counted_by))?;
            if !module.is_empty() {
                writeln!(f, "module = {}", Value::from(module.clone()))?;
            }
            for (name, figures) in cases {
                writeln!(f, "cases.{} = {}", quoted(name), Value::from(figures.clone()))?;
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    proptest! {
        #![proptest_config(crate::seeded_cases())]

        #[test]
        fn any_name_and_figure_come_back(name in "(?s).{1,12}", quarters in 0..1u64 << 40) {
            let counts = Counts { fuel_per_op: Some(quarters as f64 / 4.0), ..Counts::default() };
            let variant = record::Variant { counts: Some(counts.clone()), ..Default::default() };
            let mut snapshot = Snapshot::default();
            let case = record::Case { name: name.clone(), variants: vec![variant], ..Default::default() };
            prop_assert!(snapshot.add(&case));
            let read = Snapshot::parse(&without_conflicts(&snapshot.to_string()).1).unwrap();
            prop_assert_eq!(Metric::Fuel.of(&read.case(&name, "").unwrap().variants[0]), counts.fuel_per_op);
            prop_assert_eq!(read, snapshot);
        }
    }
}
