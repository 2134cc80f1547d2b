//! From figures to verdicts, and from records to records. Nothing here measures, reads or writes.

pub mod merge;
pub mod ratio;
pub mod stored;
