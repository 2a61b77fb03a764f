//! Plays a staged reply against the clock. The in-memory transport and the server both read from it.

use std::future::pending;
use std::mem;
use std::time::Duration;

use bytes::Bytes;
use http::HeaderMap;
use tokio::time::{Instant, sleep_until};

use super::fake::Open;

/// Everything that one reply will do, worked out in advance.
pub(super) struct Plan {
    /// The wait before the head.
    pub(super) delay: Duration,
    /// With none, the connection is dropped instead.
    pub(super) head: Option<Head>,
    pub(super) steps: Vec<Step>,
    pub(super) end: End,
}

pub(super) struct Head {
    pub(super) status: u16,
    pub(super) headers: HeaderMap,
}

/// Bytes of the body, and how long after the step before they are due.
#[derive(Clone)]
pub(super) struct Step(pub(super) Duration, pub(super) Bytes);

pub(super) enum End {
    Complete,
    Stall,
    Cut,
    Repeat(Step),
}

/// The provider dropped the connection.
pub(super) struct Dropped;

pub(super) struct Playback {
    delay: Duration,
    head: Option<Head>,
    steps: std::vec::IntoIter<Step>,
    end: End,
    /// When the last step was due. Like a real provider, the fake keeps its pace however slowly it is read.
    due: Instant,
    open: Option<Open>,
}

impl Playback {
    pub(super) fn new(plan: Plan, start: Instant, open: Open) -> Self {
        let Plan { delay, head, steps, end } = plan;
        Self { delay, head, steps: steps.into_iter(), end, due: start, open: Some(open) }
    }

    /// Waits for the status and headers. Call it once, first.
    pub(super) async fn head(&mut self) -> Result<Head, Dropped> {
        self.wait(self.delay).await;
        self.head.take().ok_or(Dropped)
    }

    /// The length of a body that is one piece, as a server that does not stream would announce it.
    pub(super) fn whole_length(&self) -> Option<usize> {
        match (self.steps.as_slice(), &self.end) {
            ([], End::Complete) => Some(0),
            ([Step(_, bytes)], End::Complete) => Some(bytes.len()),
            _ => None,
        }
    }

    /// Waits for the next bytes of the body, which are never empty.
    pub(super) async fn next(&mut self) -> Option<Result<Bytes, Dropped>> {
        loop {
            let Step(wait, bytes) = match (self.steps.next(), &self.end) {
                (Some(step), _) => step,
                (None, End::Repeat(step)) => step.clone(),
                (None, End::Stall) => pending().await,
                (None, End::Complete | End::Cut) => {
                    self.open = None;
                    return matches!(mem::replace(&mut self.end, End::Complete), End::Cut).then_some(Err(Dropped));
                }
            };
            self.wait(wait).await;
            // A client may move on at the end marker, before it reads the end of the body.
            if self.steps.len() == 0 && matches!(self.end, End::Complete) {
                self.open = None;
            }
            if !bytes.is_empty() {
                return Some(Ok(bytes));
            }
        }
    }

    async fn wait(&mut self, wait: Duration) {
        // Even a flood must give other tasks, and the caller's timers, their turn.
        if wait.is_zero() {
            return tokio::task::coop::consume_budget().await;
        }
        match self.due.checked_add(wait) {
            Some(due) => self.due = due,
            None => pending().await,
        }
        sleep_until(self.due).await;
    }
}
