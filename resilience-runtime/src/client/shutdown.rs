//! Stops taking calls, and waits for the work that has begun.

use std::fmt;
use std::sync::Mutex;
use std::time::Duration;

use tokio::time::{Instant, timeout};
use tokio_util::task::TaskTracker;
use tokio_util::task::task_tracker::TaskTrackerToken;

use super::Client;
use crate::ErrorKind;
use crate::types::Failure;

/// The most of a shutdown's time that is kept for the hooks, so that one slow call loses no other call's report.
const KEPT_FOR_HOOKS: Duration = Duration::from_secs(1);

tokio::task_local! {
    static WITHIN_CALL: ();
}

#[derive(Default)]
pub(super) struct Lifecycle {
    /// The running calls. It is closed once a shutdown has begun.
    calls: TaskTracker,
    /// Held during a reload, which builds on the settings before it.
    pub(super) reloading: Mutex<()>,
}

/// What [`Client::shutdown`] had to leave when its time ran out. That work goes on for as long as the runtime does.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize)]
#[non_exhaustive]
pub struct Unfinished {
    /// Calls that were still running.
    pub calls: usize,
    /// Side effects, writes to the store and interceptors that were still running. If the process ends now, such a
    /// side effect is [in doubt](Client::in_doubt).
    pub tasks: usize,
    /// A hook had not been given all of its reports and alerts.
    pub hooks_pending: bool,
}

impl Unfinished {
    /// Whether everything finished in time.
    #[must_use]
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }
}

impl fmt::Display for Unfinished {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.is_empty() {
            return f.write_str("nothing was left unfinished");
        }
        let hooks = if self.hooks_pending { "; the hooks are behind" } else { "" };
        write!(f, "calls still running: {}; side effects and other tasks: {}{hooks}", self.calls, self.tasks)
    }
}

impl Client {
    /// Refuses new calls with the kind `shutdown`, and waits up to `within` for the work that has begun: running calls,
    /// side effects, their journals and leases, and the hooks. It holds for every clone and tenant, and is final.
    ///
    /// A call that a running call makes, in a tool, `validate`, `degrade` or an interceptor, is not new.
    pub async fn shutdown(&self, within: Duration) -> Unfinished {
        let (calls, tasks) = (&self.state.lifecycle.calls, &self.state.tasks);
        let began = Instant::now();
        calls.close();
        tasks.close();
        let drained = async {
            // A call can start a task, and a task can start a call.
            while !(calls.is_empty() && tasks.is_empty()) {
                calls.wait().await;
                tasks.wait().await;
            }
        };
        _ = timeout(within - (within / 10).min(KEPT_FOR_HOOKS), drained).await;
        // Counted first, so that a call which is not counted has its report flushed.
        let (calls, tasks) = (calls.len(), tasks.len());
        let hooks_pending = timeout(within.saturating_sub(began.elapsed()), self.flush_hooks()).await.is_err();
        Unfinished { calls, tasks, hooks_pending }
    }

    /// Counts a call as running until the token is dropped.
    #[inline]
    pub(crate) fn admit(&self, is_in_tool: bool) -> Result<TaskTrackerToken, Failure> {
        // Counted before the look, so that a shutdown either waits for this call or is seen by it.
        let token = self.state.lifecycle.calls.token();
        if self.is_shut_down() && !is_in_tool && !is_within_call() {
            return Err(Failure::new(ErrorKind::Shutdown, "the client is shutting down, and takes no new call"));
        }
        Ok(token)
    }

    pub(super) fn is_shut_down(&self) -> bool {
        self.state.lifecycle.calls.is_closed()
    }
}

/// Runs code of the user's that belongs to a running call, so that the calls which it makes are not new.
pub(crate) fn within_call<F: Future>(future: F) -> impl Future<Output = F::Output> {
    WITHIN_CALL.scope((), future)
}

pub(crate) fn is_within_call() -> bool {
    WITHIN_CALL.try_with(|()| ()).is_ok()
}
