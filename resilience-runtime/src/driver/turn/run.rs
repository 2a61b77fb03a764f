//! Runs one tool: under its timeout, with its retries, and with its panics contained.

use std::panic::AssertUnwindSafe;
use std::time::Duration;

use futures_util::FutureExt as _;
use resilience_policy::show_duration;
use tokio::time::{Instant, sleep, timeout};

use crate::client::{Client, Inherited};
use crate::decide::next::backoff;
use crate::driver::{BoundTool, Job, Sink, StreamItem};
use crate::observe::TrackedTool;
use crate::output::ValidJson;
use crate::types::{IdempotencyKey, ToolCall, ToolOutcome, ToolOutput, ToolResult, excerpt};

/// The most characters of a tool's error that the model or the caller is given.
const EXCERPT_CHARS: usize = 2000;

/// The most bytes that the images of one result may have in base64. They go into the journal and each later request.
const IMAGE_BYTES: usize = 20 << 20;

/// The size of a result and the limit that it is over, if it is over one. `limit` is that of its text.
pub(super) fn excess(output: &ToolOutput, limit: usize) -> Option<(usize, usize)> {
    let images = output.images.iter().map(|image| image.base64().len()).sum();
    [(output.text.len(), limit), (images, IMAGE_BYTES)].into_iter().find(|(bytes, limit)| bytes > limit)
}

pub(super) enum RunOutcome {
    Done(ToolOutput),
    /// Nothing happened.
    Rejected(String),
    Failed(String),
}

impl RunOutcome {
    fn event(&self, asked: &ToolCall) -> StreamItem {
        let (outcome, content, images) = match self {
            Self::Done(output) if output.is_error => (ToolOutcome::ReportedError, &output.text, &output.images[..]),
            Self::Done(output) => (ToolOutcome::Succeeded, &output.text, &output.images[..]),
            Self::Rejected(message) => (ToolOutcome::Rejected, message, &[][..]),
            Self::Failed(cause) => (ToolOutcome::Failed, cause, &[][..]),
        };
        let (id, name, is_error) = (asked.id.clone(), asked.name.clone(), outcome != ToolOutcome::Succeeded);
        let result = ToolResult { id, name, content: content.clone(), is_error, images: images.to_vec() };
        StreamItem::ToolFinished(Box::new(result), outcome)
    }

    /// The result, or else one word for why there is none.
    fn summary(&self) -> Result<&str, &'static str> {
        match self {
            Self::Done(output) if output.is_error => Err("error"),
            Self::Done(output) => Ok(&output.text),
            Self::Rejected(_) => Err("rejected"),
            Self::Failed(_) => Err("failed"),
        }
    }
}

/// Owns what it needs, so that a side effect can outlive its call.
pub(super) struct Runner {
    tool: BoundTool,
    inherited: Inherited,
    /// For a stream: where its events go, and the call that they are about.
    events: Option<(Sink, ToolCall)>,
    backoff: (Duration, Duration),
    deadline: Instant,
    pub(super) tracked: TrackedTool,
}

impl Runner {
    pub(super) fn new(job: &Job, tool: &BoundTool, asked: &ToolCall) -> Self {
        let client = job.client_was_named.then(|| job.client.clone());
        client.iter().for_each(Client::note_implicit_scope);
        Self {
            tool: tool.clone(),
            inherited: Inherited {
                client,
                deadline: Some(job.deadline.at()),
                cost_cap: job.payer.as_ref().and_then(|payer| payer.cap.clone()),
                #[cfg(feature = "testing")]
                rehearsal: None,
            },
            events: job.sink.clone().map(|sink| (sink, asked.clone())),
            backoff: (job.policy().backoff, job.policy().backoff_max),
            deadline: job.deadline.at(),
            tracked: job.observed().tool(&tool.info.name, tool.info.side_effect, asked),
        }
    }

    pub(super) async fn run(&self, arguments: &ValidJson, key: IdempotencyKey) -> RunOutcome {
        let (info, started) = (&self.tool.info, Instant::now());
        self.notify(|asked| StreamItem::ToolStarted(Box::new((asked.clone(), arguments.to_exact_value()))));
        let retries = if info.side_effect && !info.keyed { 0 } else { info.retries };
        let mut ended = self.attempt(arguments, key.clone()).await;
        for retry in 0..retries {
            let RunOutcome::Failed(cause) = &ended else { break };
            let wait = backoff(self.backoff.0, self.backoff.1, retry, fastrand::f64());
            if Instant::now() + wait >= self.deadline {
                break;
            }
            sleep(wait).await;
            ended = match self.attempt(arguments, key.clone()).await {
                RunOutcome::Rejected(message) if info.side_effect => {
                    // The rejection says nothing of the earlier run, which may have succeeded.
                    ended = RunOutcome::Failed(format!("{cause}, and its retry was rejected: {message}"));
                    break;
                }
                ended => ended,
            };
        }
        self.tracked.ended(ended.summary(), started.elapsed());
        self.notify(|asked| ended.event(asked));
        ended
    }

    async fn attempt(&self, arguments: &ValidJson, key: IdempotencyKey) -> RunOutcome {
        let traced = async { self.tracked.trace.clone().around(self.tool.start(arguments, key)).await };
        let running = self.inherited.clone().around(traced);
        match timeout(self.tool.info.timeout, AssertUnwindSafe(running).catch_unwind()).await {
            Ok(Ok(Ok(output))) => RunOutcome::Done(output),
            Ok(Ok(Err(error))) if error.is_rejected() => {
                RunOutcome::Rejected(excerpt(&error.to_string(), EXCERPT_CHARS))
            }
            Ok(Ok(Err(error))) => RunOutcome::Failed(excerpt(&error.to_string(), EXCERPT_CHARS)),
            Ok(Err(_)) => RunOutcome::Failed("it panicked".to_owned()),
            Err(_) => RunOutcome::Failed(format!(
                "it took longer than its `timeout` of {}",
                show_duration(self.tool.info.timeout)
            )),
        }
    }

    fn notify(&self, event: impl FnOnce(&ToolCall) -> StreamItem) {
        if let Some((sink, asked)) = &self.events {
            sink.push(event(asked));
        }
    }
}
