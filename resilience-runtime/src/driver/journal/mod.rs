//! The journal of a call: its tool turns and its answer, written down before they matter and replayed on a retry.

mod claim;
mod doubt;
mod entry;
mod history;
mod lease;
pub(super) mod recovery;
mod writer;

pub(super) use claim::{Claimer, identity};
pub use doubt::{InDoubt, Settlement};
pub(super) use entry::{Entry, Returned, Started};
pub(super) use lease::{Lease, Sent};
pub(super) use writer::Journal;
