//! Holds what a call did against its expectation. Nothing here starts a worker.

pub mod bless;
mod call;
mod captured;
mod difference;
mod evidence;
mod kept;
mod output;
mod remedy;

pub use call::Call;
pub use captured::Captured;
pub use difference::describe;
pub use evidence::Evidence;
pub use kept::keep;
pub use output::first_differing_line;
