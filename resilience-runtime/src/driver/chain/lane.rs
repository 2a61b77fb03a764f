//! What one step of a call knows about one model.

use resilience_policy::Link;

use crate::backend::{Credential, Encoded};
use crate::client::Route;
use crate::decide::next::Used;
use crate::driver::Job;
use crate::types::{Digest, Failure, Message, Part, unique_id};
use crate::wire::{Ask, Work};

const BYTES_PER_TOKEN: usize = 4;
/// About what one image or one page costs.
const ATTACHMENT_BYTES: usize = 1500 * BYTES_PER_TOKEN;
/// The output to reserve when `max_tokens` does not say.
const USUAL_OUTPUT_TOKENS: u32 = 256;

pub(super) struct Lane<'a> {
    /// Its place in the policy's chain.
    pub(super) index: usize,
    pub(super) link: &'a Link,
    pub(super) route: Result<&'a Route, &'a Failure>,
    /// The encoded request and its `Idempotency-Key`, kept for retries.
    pub(super) request: Option<(Encoded, String)>,
    /// The model's invalid answers, each followed by what was wrong with it.
    pub(super) corrections: Vec<Message>,
    pub(super) used: Used,
    /// A failure that the chain has not yet acted on.
    pub(super) failed: Option<Failed>,
}

pub(super) struct Failed {
    pub(super) failure: Failure,
    pub(super) was_trial: bool,
}

/// The tokens that a request is expected to use.
#[derive(Clone, Copy)]
pub(super) struct Estimate {
    pub(super) input: u64,
    pub(super) output: u64,
}

impl<'a> Lane<'a> {
    pub(super) fn new(index: usize, link: &'a Link, route: Result<&'a Route, &'a Failure>) -> Self {
        Self { index, link, route, request: None, corrections: Vec::new(), used: Used::default(), failed: None }
    }

    pub(super) fn is_fallback(&self) -> bool {
        self.index > 0
    }

    /// Encodes the request, unless that has been done. It fails if the model cannot take the work.
    pub(super) fn prepare(&mut self, route: &Route, work: Work<'_>, identity: Option<&str>) -> Result<(), Failure> {
        if self.request.is_some() {
            return Ok(());
        }
        let encoded = match work {
            Work::Generate(ask) if !self.corrections.is_empty() => {
                let messages = [ask.messages, &self.corrections].concat();
                route.backend.encode(&Work::Generate(Ask { messages: &messages, ..ask }))?
            }
            _ => route.backend.encode(&work)?,
        };
        let key =
            identity.map_or_else(unique_id, |journal| encoded.add_to(Digest::new("request 1").part(journal)).finish());
        self.request = Some((encoded, key));
        Ok(())
    }

    pub(super) fn estimate(&self, work: Work<'_>, job: &Job) -> Estimate {
        let (bytes, output) = match work {
            Work::Embed { texts, .. } => (texts.iter().map(String::len).sum(), 0),
            Work::Generate(ask) => {
                let parts = ask.messages.iter().chain(&self.corrections).flat_map(|message| &message.parts);
                let said = parts.map(|part| match part {
                    Part::Text(text) => text.len(),
                    Part::Attachment(_) => ATTACHMENT_BYTES,
                    Part::ToolCall(call) => call.arguments.len(),
                    Part::ToolResult(result) => result.content.len(),
                });
                let schemas =
                    job.tools.iter().filter_map(|tool| tool.form().ok()).chain(job.form).map(|form| form.bytes);
                (
                    said.chain(schemas).sum::<usize>() + ask.system.map_or(0, str::len),
                    ask.max_tokens.unwrap_or(USUAL_OUTPUT_TOKENS),
                )
            }
        };
        Estimate { input: bytes.div_ceil(BYTES_PER_TOKEN) as u64, output: output.into() }
    }

    /// A gateway that fails can echo the key as if it were the model's answer.
    pub(super) fn redact(&self, text: &mut String) {
        if let Ok(Route { credential: Credential::Fixed { key: Some(key), .. }, .. }) = self.route {
            key.redact(text);
        }
    }
}
