//! Decisions, as plain state machines that take the time as an argument. Nothing here waits or does I/O.

pub(crate) mod breaker;
pub(crate) mod bucket;
pub(crate) mod budget;
pub(crate) mod deadline;
pub(crate) mod next;
pub(crate) mod reserve;
pub(crate) mod watch;
