//! The journal of a call: its tool turns and its answer, written down before they matter and replayed on a retry.

mod approval;
mod claim;
mod doubt;
mod entry;
mod forget;
mod gate;
mod history;
mod lease;
pub(super) mod recovery;
mod writer;

pub use approval::Decision;
pub(super) use claim::{Claimer, identity, label};
pub use doubt::{InDoubt, Settlement};
pub(super) use entry::{ApprovalRequest, Entry, Returned, Started, Verdict};
pub(super) use history::{Call, Reading};
pub(super) use lease::{Lease, Sent};
pub(super) use writer::Journal;
