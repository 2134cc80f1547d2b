//! The values that settings take: how each is written, and which paths it holds.

use crate::inspect::Stub;
use crate::inspect::invocation::{Invocation, Returns};
use crate::record::{Metric, Scope};
use crate::units::parse_bytes;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_with::{DeserializeFromStr, SerializeDisplay};
use std::fmt;
use std::path::{Component, Path, PathBuf};
use std::str::FromStr;

pub trait Layered {
    fn add_layer(&mut self, weaker: &Self);
}

/// The strongest layer decides.
impl<T: Clone> Layered for Option<T> {
    fn add_layer(&mut self, weaker: &Self) {
        *self = self.take().or_else(|| weaker.clone());
    }
}

/// The layers add up, and a later entry wins.
impl<T: Clone> Layered for Vec<T> {
    fn add_layer(&mut self, weaker: &Self) {
        self.splice(..0, weaker.iter().cloned());
    }
}

pub trait Value {
    fn paths(&mut self) -> Vec<&mut PathBuf> {
        Vec::new()
    }
}

macro_rules! without_paths {
    ($($type:ty),*) => { $(impl Value for $type {})* };
}

without_paths!(bool, u64, f64, String, Bytes, SizeBudget, Threshold);
without_paths!(Metric, Returns, Scope, Stub, TimeScope);

impl Value for PathBuf {
    fn paths(&mut self) -> Vec<&mut PathBuf> {
        vec![self]
    }
}

impl<T: Value> Value for (String, T) {
    fn paths(&mut self) -> Vec<&mut PathBuf> {
        self.1.paths()
    }
}

impl<T: Value> Value for Option<T> {
    fn paths(&mut self) -> Vec<&mut PathBuf> {
        self.iter_mut().flat_map(T::paths).collect()
    }
}

impl<T: Value> Value for Vec<T> {
    fn paths(&mut self) -> Vec<&mut PathBuf> {
        self.iter_mut().flat_map(T::paths).collect()
    }
}

/// What the time of an operation covers.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub enum TimeScope {
    /// A call of an instance that lives on
    Call,
    /// Making an instance, one call, and dropping it
    Instance,
}

#[derive(Debug, Clone, Serialize)]
#[serde(transparent)]
pub struct Invoke {
    pub text: String,
    /// What the paths of payloads start from.
    #[serde(skip)]
    pub folder: PathBuf,
}

impl Invoke {
    pub fn export(&self) -> &str {
        self.text.split(['(', ' ']).next().unwrap_or_default()
    }

    pub fn patterns(&self) -> Vec<PathBuf> {
        self.text.parse::<Invocation>().iter().flat_map(Invocation::files).cloned().collect()
    }

    pub fn one_or_more<'a, D: Deserializer<'a>>(from: D) -> Result<Option<Vec<Self>>, D::Error> {
        let value = toml::Value::deserialize(from)?;
        let list = if value.is_str() { vec![value].into() } else { value };
        let calls = list.try_into::<Vec<String>>().ok().filter(|calls| !calls.is_empty());
        let calls =
            calls.ok_or(serde::de::Error::custom("invoke must be a call, or a list of calls"))?;
        Ok(Some(calls.into_iter().map(Self::from).collect()))
    }
}

impl From<String> for Invoke {
    fn from(text: String) -> Self {
        Self { text: text.trim().to_owned(), folder: PathBuf::new() }
    }
}

impl Value for Invoke {
    fn paths(&mut self) -> Vec<&mut PathBuf> {
        if self.patterns().is_empty() { Vec::new() } else { vec![&mut self.folder] }
    }
}

/// A flag can give one for a single case. A manifest has one number in each table.
#[derive(Debug, Clone)]
pub struct Threshold {
    pub case: Option<String>,
    pub percent: f64,
}

impl Threshold {
    pub fn deserialize<'a, D: Deserializer<'a>>(from: D) -> Result<Vec<Self>, D::Error> {
        Ok(vec![Self { case: None, percent: f64::deserialize(from)? }])
    }

    pub fn serialize<S: Serializer>(all: &[Self], to: S) -> Result<S::Ok, S::Error> {
        all.last().map(|threshold| threshold.percent).serialize(to)
    }
}

impl FromStr for Threshold {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (case, percent) = text.rsplit_once('=').unzip();
        Ok(Self { case: case.map(str::to_owned), percent: parse_percent(percent.unwrap_or(text))? })
    }
}

/// A size such as `64MiB`.
#[derive(Debug, Clone, Copy, SerializeDisplay, DeserializeFromStr)]
pub struct Bytes(pub u64);

impl FromStr for Bytes {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        parse_bytes(text).map(Self)
    }
}

impl fmt::Display for Bytes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// Such as `100KiB`, or `gzip=40KiB,brotli=30KiB`.
#[derive(Debug, Clone, SerializeDisplay, DeserializeFromStr)]
pub struct SizeBudget {
    text: String,
    pub limits: Vec<(Metric, u64)>,
}

impl FromStr for SizeBudget {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let limit = |text: &str| {
            let (kind, size) = text.split_once('=').unwrap_or(("raw", text));
            let metric = match kind.trim().to_lowercase().as_str() {
                "raw" => Metric::Size,
                "gzip" => Metric::GzipSize,
                "brotli" => Metric::BrotliSize,
                _ => return Err("write SIZE, gzip=SIZE or brotli=SIZE".to_owned()),
            };
            Ok((metric, parse_bytes(size)?))
        };
        Ok(Self {
            text: text.into(),
            limits: text.split(',').map(limit).collect::<Result<_, _>>()?,
        })
    }
}

impl fmt::Display for SizeBudget {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

/// A host folder that the guest sees under another name: `HOST[::GUEST]`.
#[derive(Debug, Clone, SerializeDisplay, DeserializeFromStr)]
pub struct Grant {
    pub host: PathBuf,
    pub guest: String,
}

impl FromStr for Grant {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (host, guest) = text.split_once("::").unwrap_or((text, text));
        if host.is_empty() || guest.is_empty() {
            return Err("write HOST or HOST::GUEST".into());
        }
        if Path::new(guest).components().any(|part| part == Component::ParentDir) {
            return Err(format!("a guest's path cannot hold `..`; name it, as in {host}::data"));
        }
        Ok(Self { host: host.into(), guest: guest.into() })
    }
}

impl fmt::Display for Grant {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}::{}", self.host.display(), self.guest)
    }
}

impl Value for Grant {
    fn paths(&mut self) -> Vec<&mut PathBuf> {
        vec![&mut self.host]
    }
}

pub fn parse_percent(text: &str) -> Result<f64, &'static str> {
    let percent = text.trim_end_matches('%').parse().ok();
    percent
        .filter(|percent: &f64| percent.is_finite() && *percent >= 0.0)
        .ok_or("write a percentage, such as 2 or 0.5")
}

pub fn parse_preload(text: &str) -> Result<(String, PathBuf), &'static str> {
    let (name, file) = text.split_once('=').ok_or("write NAME=FILE, as in host=host.wat")?;
    Ok((name.to_owned(), file.into()))
}

pub fn parse_variable(text: &str) -> Result<(String, String), String> {
    match text.split_once('=') {
        Some(("", _)) => Err("the name is missing".into()),
        Some((name, value)) => Ok((name.to_owned(), value.to_owned())),
        None => Ok((
            text.to_owned(),
            std::env::var(text).map_err(|_| format!("{text} is not set; write {text}=VALUE"))?,
        )),
    }
}
