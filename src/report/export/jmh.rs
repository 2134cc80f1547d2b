//! JMH's JSON. A round is a fork, and a batch an iteration.

use super::{Figure, figures, one_word, pretty};
use crate::record::{Batch, Metric, Record, Unit};
use crate::stats;
use serde_json::{Value, json};

const PERCENTILES: [f64; 10] = [0.0, 50.0, 90.0, 95.0, 99.0, 99.9, 99.99, 99.999, 99.9999, 100.0];

pub fn render(record: &Record) -> String {
    pretty(&figures(record).iter().map(benchmark).collect())
}

fn benchmark(figure: &Figure) -> Value {
    let (variant, rate) = (figure.variant, |ns: f64| 1e9 / ns);
    let (mode, unit, score, forks): (_, _, _, Vec<Vec<f64>>) =
        match (&variant.time, figure.metric.unit()) {
            (Some(time), _) if figure.metric == Metric::Time => {
                let fork = |round: &Vec<Batch>| {
                    round.iter().map(|batch| rate(Batch::ns_per_op(&[*batch]))).collect()
                };
                ("thrpt", "ops/s", time.ops_per_second, time.rounds.iter().map(fork).collect())
            }
            (_, Unit::Nanoseconds) => {
                ("ss", "ns/op", figure.value, figure.runs().into_iter().map(Vec::from).collect())
            }
            (_, Unit::Bytes) => ("ss", "B", figure.value, vec![vec![figure.value]]),
            (_, Unit::Count) => {
                ("ss", figure.metric.per_op(), figure.value, vec![vec![figure.value]])
            }
        };
    // JMH writes this text where it has no interval.
    let number = |value: Option<f64>| value.map_or(json!("NaN"), |value| json!(value));
    let (low, high) = figure.interval.map(|(low, high)| (rate(high), rate(low))).unzip();
    let sorted = stats::sorted(&forks.concat());
    let percentile =
        |percent: f64| (format!("{percent:?}"), number(stats::percentile(&sorted, percent)));
    let mut params = json!({"engine": one_word(&variant.engine)});
    variant.side.into_iter().for_each(|side| params["side"] = side.to_string().into());
    variant.build.iter().for_each(|build| params["build"] = one_word(build).into());
    let suffix = Some(figure.metric)
        .filter(|metric| *metric != Metric::Time)
        .map(|metric| format!("_{}", metric.name()));
    json!({
        "benchmark": format!("wasmbench.{}{}", one_word(&figure.case.name), suffix.unwrap_or_default()),
        "mode": mode,
        "threads": 1,
        "forks": forks.len(),
        "params": params,
        "primaryMetric": {
            "score": score,
            "scoreError": number(low.zip(high).map(|(low, high)| (high - low) / 2.0)),
            "scoreConfidence": [number(low), number(high)],
            "scorePercentiles": PERCENTILES.map(percentile).into_iter().collect::<serde_json::Map<_, _>>(),
            "scoreUnit": unit,
            "rawData": forks,
        },
        "secondaryMetrics": {},
    })
}
