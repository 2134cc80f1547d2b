//! speedscope's file format, with a sampled profile per variant. Weights add up to one operation.

use crate::record::Record;
use crate::text::printable;
use serde_json::json;
use std::collections::HashMap;

pub fn render(record: &Record) -> String {
    let (mut frames, mut indices, mut profiles) = (Vec::new(), HashMap::new(), Vec::new());
    for (case, variant) in record
        .cases
        .iter()
        .flat_map(|case| case.variants.iter().map(move |variant| (case, variant)))
    {
        let Some((profile, time)) = variant
            .profile
            .as_ref()
            .filter(|own| !own.stacks.is_empty())
            .zip(variant.time.as_ref())
        else {
            continue;
        };
        let mut samples: Vec<Vec<usize>> = Vec::new();
        for stack in &profile.stacks {
            samples.push(
                stack
                    .frames
                    .iter()
                    .map(|frame| {
                        *indices.entry(&frame.name).or_insert_with(|| {
                            frames.push(json!({"name": printable(&frame.name)}));
                            frames.len() - 1
                        })
                    })
                    .collect(),
            );
        }
        let ns_per_sample = time.ns_per_op / profile.samples();
        profiles.push(json!({
            "type": "sampled",
            "name": printable(&format!("{} on {}", case.name, variant.role())),
            "unit": "nanoseconds",
            "startValue": 0,
            "endValue": time.ns_per_op,
            "samples": samples,
            "weights": profile.stacks.iter().map(|stack| stack.samples as f64 * ns_per_sample).collect::<Vec<_>>(),
        }));
    }
    // speedscope throws on a file without a profile, so this one says what is missing.
    if profiles.is_empty() {
        frames.push(json!({"name": "No samples. `wasmbench profile` takes them."}));
        profiles.push(json!({
            "type": "sampled",
            "name": "no samples",
            "unit": "none",
            "startValue": 0,
            "endValue": 1,
            "samples": [[0]],
            "weights": [1],
        }));
    }
    // speedscope knows its format by this address.
    let schema = "https://www.speedscope.app/file-format-schema.json";
    json!({"$schema": schema, "exporter": "wasmbench", "shared": {"frames": frames}, "profiles": profiles}).to_string() + "\n"
}
