//! Notices a prompt that the server cut to fit its window. The one sign is a count of input far below what was sent.

use super::{ChatRequest, ModelRequest};
use crate::ErrorKind;
use crate::types::{Failure, Part, Usage};

/// A difference this small may be the tokenizer's.
const SLACK: u64 = 64;

/// A number of tokens that the request has at least, whatever the tokenizer.
pub(super) fn least_tokens(request: &ModelRequest<'_>) -> u64 {
    match request {
        ModelRequest::Embed { texts, .. } => texts.iter().map(|text| in_text(text)).sum(),
        ModelRequest::Chat(ChatRequest { system, messages, .. }) => {
            let texts = messages.iter().flat_map(|message| &message.parts).filter_map(|part| match part {
                // Templates drop the reasoning of earlier turns.
                Part::Text(text) => text.rsplit("</think>").next(),
                Part::ToolResult(result) => Some(result.content.as_str()),
                _ => None,
            });
            texts.chain(*system).map(in_text).sum()
        }
    }
}

/// Each word is a token or more. So is each run of some length, in scripts that have no spaces.
fn in_text(text: &str) -> u64 {
    text.split(|c: char| !c.is_alphanumeric()).map(|word| word.len().div_ceil(24) as u64).sum()
}

pub(super) fn check(least: u64, usage: &Usage) -> Result<(), Failure> {
    // Servers differ on whether their count includes cached input, so assume that it does not.
    let read = usage.input_tokens.saturating_add(usage.cached_tokens);
    if read == 0 || read.saturating_add(SLACK) >= least - least / 4 {
        return Ok(());
    }
    let message = format!(
        "the server read {} tokens of a prompt that has at least {least}, so it cut the prompt to fit its window; \
         shorten the prompt, or raise the model's `num_ctx` or OLLAMA_CONTEXT_LENGTH",
        usage.input_tokens
    );
    Err(Failure::new(ErrorKind::ContextLength, message))
}
