//! Where a record goes.

use crate::report::{Format, Output};
use anyhow::Result;
use clap::Args;

#[derive(Args, Clone)]
pub struct Reporting {
    /// The format on standard output
    #[arg(long, value_name = "NAME", default_value = "table", help_heading = "Output")]
    pub format: Format,
    /// Also write a file, in the format of its extension or NAME (repeatable)
    #[arg(long, value_name = "[NAME=]FILE", help_heading = "Output")]
    pub output: Vec<Output>,
    /// Show every figure and warning
    #[arg(long, short, help_heading = "Output")]
    pub verbose: bool,
}

impl Reporting {
    /// Fails now, and not after measuring, if an output cannot be written.
    pub fn check_outputs(&self) -> Result<()> {
        for (index, output) in self.output.iter().enumerate() {
            output.check()?;
            let clashes = self.output[..index].iter().any(|other| other.clashes_with(output));
            anyhow::ensure!(
                !clashes,
                "two formats would be written to {}; name another file for one",
                output.path().display()
            );
        }
        Ok(())
    }
}
