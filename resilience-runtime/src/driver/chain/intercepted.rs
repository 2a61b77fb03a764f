//! A request that interceptors have seen. However it ends, they are told once.

use std::panic::AssertUnwindSafe;
use std::time::Duration;

use futures_util::FutureExt as _;
use tokio::runtime::Handle;
use tokio::time::timeout;
use tokio_util::task::TaskTracker;
use tracing::Instrument as _;

use crate::client::{Inherited, within_call};
use crate::driver::Job;
use crate::interceptor::{Interceptors, Request, Response};
use crate::types::{Attempt, Outcome};
use crate::wire::{ChatRequest, ModelRequest};

/// Bounds the tasks that pile up behind an `after` that hangs.
const LONGEST_AFTER: Duration = Duration::from_secs(30);
/// An interceptor may call a model, and that call meets the interceptors too.
const DEEPEST: u8 = 3;

tokio::task_local! {
    /// How many interceptors enclose the running code.
    static DEPTH: u8;
}

pub(super) struct Intercepted {
    pub(super) request: Request,
    pub(super) shown_to: Interceptors,
    /// It says that nothing was sent, until an attempt ends.
    pub(super) response: Response,
    /// Kept for `after`, whose task is outside the call's scope.
    scope: Inherited,
    depth: u8,
    tasks: TaskTracker,
}

impl Intercepted {
    pub(super) fn new(job: &Job, request: Request) -> Self {
        let attempt =
            Attempt { model: request.model.clone(), outcome: Outcome::Skipped, cost: Some(0.0), ..Attempt::default() };
        Self {
            request,
            shown_to: Vec::new(),
            response: Response { attempt, ..Response::default() },
            scope: Inherited { deadline: None, ..scope_of(job) },
            depth: depth(),
            tasks: job.client.state.tasks.clone(),
        }
    }

    /// `original` with the edits. Its messages include the corrections of a re-ask.
    pub(super) fn edited<'a>(&'a self, original: ModelRequest<'a>) -> ModelRequest<'a> {
        let Request { system, messages, texts, .. } = &self.request;
        match original {
            ModelRequest::Chat(chat) => ModelRequest::Chat(ChatRequest { system: system.as_deref(), messages, ..chat }),
            ModelRequest::Embed { dimensions, parameters, .. } => ModelRequest::Embed { texts, dimensions, parameters },
        }
    }
}

impl Drop for Intercepted {
    fn drop(&mut self) {
        let Ok(runtime) = Handle::try_current() else { return };
        let (request, response) = (std::mem::take(&mut self.request), std::mem::take(&mut self.response));
        let shown_to = std::mem::take(&mut self.shown_to);
        let telling = async move {
            for interceptor in shown_to.iter().rev() {
                let after = AssertUnwindSafe(as_interceptor(interceptor.run_after(&request, &response)));
                if !matches!(timeout(LONGEST_AFTER, after.catch_unwind()).await, Ok(Ok(()))) {
                    tracing::error!(function = request.function, "an interceptor's `after` panicked or took over 30s");
                }
            }
        };
        let telling = DEPTH.scope(self.depth, std::mem::take(&mut self.scope).around(telling));
        self.tasks.spawn_on(telling.in_current_span(), &runtime);
    }
}

/// Like a tool, an interceptor makes its own calls with the client, the tenant and the labels of the call.
pub(super) fn scope_of(job: &Job) -> Inherited {
    Inherited { client: job.client_was_named.then(|| job.client.clone()), ..Inherited::current() }
}

fn depth() -> u8 {
    DEPTH.try_with(|depth| *depth).unwrap_or(0)
}

/// For a future that moves to another thread.
pub(crate) fn keeping_interceptor_depth<F: Future>(future: F) -> impl Future<Output = F::Output> {
    DEPTH.scope(depth(), future)
}

pub(super) fn is_too_deep() -> bool {
    depth() >= DEEPEST
}

pub(super) fn as_interceptor<F: Future>(future: F) -> impl Future<Output = F::Output> {
    DEPTH.scope(depth() + 1, within_call(future))
}
