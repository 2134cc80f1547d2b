//! What the flags of `profile` ask for.

#[derive(Debug, Clone, Default, clap::Args)]
#[command(next_help_heading = "Profile")]
pub struct Profiling {
    /// Only functions whose name holds a match
    #[arg(long, value_name = "REGEX")]
    pub function: Option<regex::Regex>,
    /// Only count the instructions in the code, and run nothing
    #[arg(long = "static", conflicts_with_all = ["why", "tool"])]
    pub is_static: bool,
    /// Also try the remedies that fit, and a few engine settings
    #[arg(long, conflicts_with = "tool")]
    pub why: bool,
    /// Run under valgrind instead
    #[arg(long, value_name = "NAME")]
    pub tool: Option<Tool>,
    #[arg(skip)]
    pub only_regressions: bool,
}

impl Profiling {
    pub fn takes_samples(&self) -> bool {
        !self.is_static && self.tool.is_none()
    }

    pub fn wants(&self, function: &str) -> bool {
        self.function.as_ref().is_none_or(|wanted| wanted.is_match(function))
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Tool {
    /// Instructions, cache misses and mispredicted branches
    Cachegrind,
    /// Peak memory, and its integral over instructions
    Massif,
}
