//! Decisions, as plain state machines that take the time as an argument. Nothing here waits or does I/O.

pub(crate) mod admission;
pub(crate) mod breaker;
pub(crate) mod bucket;
pub(crate) mod cost;
pub(crate) mod deadline;
pub(crate) mod next;
pub(crate) mod pace;
pub(crate) mod period;
pub(crate) mod pool;
pub(crate) mod progress;
pub(crate) mod reserve;
pub(crate) mod retry_budget;
pub(crate) mod timers;
