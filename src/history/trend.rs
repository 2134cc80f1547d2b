//! What a timeline can follow: a metric, or its ratio to the twin.

use crate::record::Metric;
use crate::report::view::rows;
use clap::ValueEnum;
use clap::builder::PossibleValue;
use serde::{Deserialize, Serialize};
use std::sync::LazyLock;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(into = "&str", try_from = "String")]
pub enum Trend {
    Of(Metric),
    TimeRatio,
    MemoryRatio,
}

impl Trend {
    pub const TIME: Self = Self::Of(Metric::Time);

    pub fn metric(self) -> Metric {
        match self {
            Self::Of(metric) => metric,
            Self::TimeRatio => Metric::Time,
            Self::MemoryRatio => Metric::Memory,
        }
    }

    pub fn is_ratio(self) -> bool {
        !matches!(self, Self::Of(_))
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Of(metric) => metric.name(),
            Self::TimeRatio => "time-ratio",
            Self::MemoryRatio => "memory-ratio",
        }
    }

    /// How its values are written.
    pub fn unit(self) -> fn(f64) -> String {
        if self.is_ratio() { rows::factor } else { rows::unit_of(self.metric()) }
    }
}

impl ValueEnum for Trend {
    fn value_variants<'a>() -> &'a [Self] {
        static ALL: LazyLock<Vec<Trend>> = LazyLock::new(|| {
            let metrics = Metric::value_variants().iter().copied().map(Trend::Of);
            [Trend::TimeRatio, Trend::MemoryRatio].into_iter().chain(metrics).collect()
        });
        &ALL
    }

    fn to_possible_value(&self) -> Option<PossibleValue> {
        let own = PossibleValue::new(self.name());
        match self {
            Self::Of(metric) => metric.to_possible_value(),
            Self::TimeRatio => Some(own.help("Time per operation, over the twin's")),
            Self::MemoryRatio => Some(own.help("Resident memory, over the twin's")),
        }
    }
}

impl From<Trend> for &str {
    fn from(trend: Trend) -> Self {
        trend.name()
    }
}

impl TryFrom<String> for Trend {
    type Error = String;

    fn try_from(name: String) -> Result<Self, String> {
        Self::from_str(&name, true).map_err(|_| {
            let names = Self::value_variants().iter().map(|own| own.name());
            format!("there is no metric `{name}`{}", crate::text::nearest(&name, names))
        })
    }
}
