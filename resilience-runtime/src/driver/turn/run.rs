//! Runs one tool: under its timeout, with its retries, and with its panics contained.

use std::panic::AssertUnwindSafe;
use std::time::Duration;

use futures_util::FutureExt as _;
use resilience_policy::show_duration;
use serde_json::Value;
use tokio::time::{Instant, sleep, timeout};

use crate::client::Inherited;
use crate::decide::next::backoff;
use crate::driver::{BoundTool, Job, Note, Sink};
use crate::observe::TrackedTool;
use crate::types::{IdempotencyKey, ToolCall, excerpt};

/// The most characters of a tool's error that the model or the caller is given.
const QUOTE: usize = 2000;

pub(super) enum Ended {
    Done(String),
    /// Nothing happened.
    Rejected(String),
    Failed(String),
}

impl Ended {
    /// The result, or else one word for why there is none.
    fn in_short(&self) -> Result<&str, &'static str> {
        match self {
            Self::Done(content) => Ok(content),
            Self::Rejected(_) => Err("rejected"),
            Self::Failed(_) => Err("failed"),
        }
    }
}

/// Owns what it needs, so that a side effect can outlive its call.
pub(super) struct Runner {
    tool: BoundTool,
    inherited: Inherited,
    sink: Option<Sink>,
    backoff: (Duration, Duration),
    deadline: Instant,
    pub(super) tracked: TrackedTool,
}

impl Runner {
    pub(super) fn new(job: &Job, tool: &BoundTool, asked: &ToolCall) -> Self {
        let client = job.client_was_named.then(|| job.client.clone());
        Self {
            tool: tool.clone(),
            inherited: Inherited {
                client,
                deadline: Some(job.deadline.at()),
                #[cfg(feature = "testing")]
                rehearsal: None,
            },
            sink: job.sink.clone(),
            backoff: (job.policy().backoff, job.policy().backoff_max),
            deadline: job.deadline.at(),
            tracked: job.observed().tool(tool.info.name, tool.info.side_effect, asked),
        }
    }

    pub(super) async fn run(&self, arguments: &Value, key: IdempotencyKey) -> Ended {
        let (info, started) = (self.tool.info, Instant::now());
        self.tell(Note::ToolStarted(info.name));
        let retries = if info.side_effect && !info.keyed { 0 } else { info.retries };
        let mut ended = self.once(arguments, key.clone()).await;
        for retry in 0..retries {
            let Ended::Failed(cause) = &ended else { break };
            let wait = backoff(self.backoff.0, self.backoff.1, retry, fastrand::f64());
            if Instant::now() + wait >= self.deadline {
                break;
            }
            sleep(wait).await;
            ended = match self.once(arguments, key.clone()).await {
                Ended::Rejected(message) if info.side_effect => {
                    // It speaks for its own run, and not for the one whose reply was lost.
                    ended = Ended::Failed(format!("{cause}, and its retry was rejected: {message}"));
                    break;
                }
                ended => ended,
            };
        }
        self.tracked.ended(ended.in_short(), started.elapsed());
        self.tell(Note::ToolFinished(info.name, matches!(ended, Ended::Done(_))));
        ended
    }

    async fn once(&self, arguments: &Value, key: IdempotencyKey) -> Ended {
        let traced = async { self.tracked.trace.clone().around((self.tool.run)(arguments, key)).await };
        let running = self.inherited.clone().around(traced);
        match timeout(self.tool.info.timeout, AssertUnwindSafe(running).catch_unwind()).await {
            Ok(Ok(Ok(content))) => Ended::Done(content),
            Ok(Ok(Err(error))) if error.is_rejected() => Ended::Rejected(excerpt(&error.to_string(), QUOTE)),
            Ok(Ok(Err(error))) => Ended::Failed(excerpt(&error.to_string(), QUOTE)),
            Ok(Err(_)) => Ended::Failed("it panicked".to_owned()),
            Err(_) => {
                Ended::Failed(format!("it took longer than its `timeout` of {}", show_duration(self.tool.info.timeout)))
            }
        }
    }

    fn tell(&self, note: Note) {
        if let Some(sink) = &self.sink {
            sink.push(note);
        }
    }
}
