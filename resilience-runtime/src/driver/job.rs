use std::sync::{Arc, Mutex};

use resilience_policy::Policy;
use tokio::time::{Instant, timeout_at};
use tokio_util::task::task_tracker::TaskTrackerToken;

use super::{BoundTool, CompiledSchema, Sink, Validator};
use crate::ErrorKind;
use crate::client::{Client, Plan};
use crate::decide::deadline::Deadline;
use crate::observe::{Observed, Trace};
use crate::types::{Attempt, Failure, lock};

/// Everything about one call that does not change while it runs.
#[derive(Clone)]
pub(crate) struct Job {
    pub(crate) client: Client,
    /// Whether a `client` key or a scope chose the client, so that calls inside tools should use it too.
    pub(crate) client_was_named: bool,
    /// Another call is waiting for this one. It is set only for a tenant with limits.
    pub(crate) is_nested: bool,
    pub(crate) plan: Arc<Plan>,
    pub(crate) started: Instant,
    pub(crate) deadline: Deadline,
    /// The function has a `degrade`.
    pub(crate) degrades: bool,
    /// `None` for plain text.
    pub(crate) schema: Option<Arc<CompiledSchema>>,
    /// `None` when any text will do.
    pub(crate) validator: Option<Validator>,
    pub(crate) sink: Option<Sink>,
    pub(crate) tools: Vec<BoundTool>,
    pub(crate) key: Option<String>,
    /// `None` if nothing limits its cost.
    pub(crate) payer: Option<Arc<crate::guard::Payer>>,
    pub(crate) trace: Trace,
    pub(crate) dropped_attempts: DroppedAttempts,
    /// Makes a shutdown wait for the call.
    pub(crate) _running: Option<TaskTrackerToken>,
}

impl Job {
    pub(super) fn policy(&self) -> &Policy {
        &self.plan.policy
    }

    #[inline]
    pub(crate) fn observed(&self) -> Observed<'_> {
        let Plan { name: function, policy, meters, .. } = &*self.plan;
        let (observer, tenant) = (&self.client.state.observer, self.client.tenant_id());
        Observed { observer, function, tenant, policy, meters, trace: &self.trace }
    }

    /// Whether a stream has delivered text or items that its reader cannot take back, so that no other answer may follow.
    pub(super) fn is_committed_to_answer(&self) -> bool {
        self.sink.as_ref().is_some_and(|sink| match self.schema {
            None => !self.policy().restart && sink.turn_has_text(),
            Some(_) => sink.is_committed_to_items(),
        })
    }

    /// Waits for `future` until the deadline. `doing` completes "the deadline passed while ...".
    pub(super) async fn in_time<T>(&self, doing: &str, future: impl Future<Output = T>) -> Result<T, Failure> {
        timeout_at(self.deadline.at(), future).await.map_err(|_| self.out_of_time(doing))
    }

    /// Waits for another call that is making the same answer. A built-in deadline moves while a model
    /// works, so only its upper limit applies.
    pub(super) async fn while_another_works<T>(
        &self,
        doing: &str,
        future: impl Future<Output = T>,
    ) -> Result<T, Failure> {
        let from = Instant::now();
        let result = timeout_at(self.deadline.limit(), future).await;
        self.deadline.extend(from.elapsed());
        result.map_err(|_| self.out_of_time(doing))
    }

    pub(super) fn check_time(&self, doing: &str, now: Instant) -> Result<(), Failure> {
        if now < self.deadline.at() { Ok(()) } else { Err(self.out_of_time(doing)) }
    }

    pub(super) fn out_of_time(&self, doing: &str) -> Failure {
        let which = self.deadline.describe(Instant::now());
        Failure::new(ErrorKind::Deadline, format!("{which} passed while {doing}"))
    }
}

/// The figures of attempts that were dropped, each with its index in the report. `Drop` cannot reach the report itself.
#[derive(Default)]
pub(crate) struct DroppedAttempts(Mutex<Vec<(usize, Attempt)>>);

impl DroppedAttempts {
    pub(super) fn take(&self) -> Vec<(usize, Attempt)> {
        std::mem::take(&mut lock(&self.0))
    }

    pub(super) fn add(&self, slot: usize, attempt: Attempt) {
        lock(&self.0).push((slot, attempt));
    }
}

impl Clone for DroppedAttempts {
    /// Each copy of a job has its own attempts.
    fn clone(&self) -> Self {
        Self::default()
    }
}
