//! The tokens that a request is expected to use, for the rate limit.

use crate::driver::Job;
use crate::types::{Message, Part};
use crate::wire::ModelRequest;

const BYTES_PER_TOKEN: usize = 4;
/// About what one image or one page costs.
const ATTACHMENT_BYTES: usize = 1500 * BYTES_PER_TOKEN;
/// The output to reserve when `max_tokens` does not say.
const USUAL_OUTPUT_TOKENS: u32 = 256;

#[derive(Clone, Copy)]
pub(super) struct Estimate {
    pub(super) input: u64,
    pub(super) output: u64,
}

impl Estimate {
    /// `corrections` follow the request's own messages in a re-ask.
    pub(super) fn of(model_request: ModelRequest<'_>, corrections: &[Message], job: &Job) -> Self {
        let (bytes, output) = match model_request {
            ModelRequest::Embed { texts, .. } => (texts.iter().map(String::len).sum(), 0),
            ModelRequest::Chat(chat) => {
                let parts = chat.messages.iter().chain(corrections).flat_map(|message| &message.parts);
                let said = parts.map(|part| match part {
                    Part::Text(text) => text.len(),
                    Part::Attachment(_) => ATTACHMENT_BYTES,
                    Part::ToolCall(call) => call.arguments.len(),
                    Part::ToolResult(result) => result.content.len() + result.images.len() * ATTACHMENT_BYTES,
                });
                let schemas = job
                    .tools
                    .iter()
                    .filter_map(|tool| tool.schema().ok())
                    .chain(job.schema.as_deref())
                    .map(|schema| schema.bytes);
                (
                    said.chain(schemas).sum::<usize>() + chat.system.map_or(0, str::len),
                    chat.parameters.max_tokens.unwrap_or(USUAL_OUTPUT_TOKENS),
                )
            }
        };
        Self { input: bytes.div_ceil(BYTES_PER_TOKEN) as u64, output: output.into() }
    }
}
