//! Anthropic Messages.

use serde::Deserialize;
use serde_json::json;
use serde_json::value::RawValue;

use super::draft::{self, Draft, is_visible};
use super::error::DecodeError;
use super::fields::{self, Count, List, Raw, Text, optional};
use super::finish;
use super::order::calls::Call;
use crate::wire::Phase;
use crate::wire::native::{CallMetadata, Marked};

#[derive(Default, Deserialize)]
#[serde(default)]
struct Event<'a> {
    #[serde(borrow)]
    r#type: Text<'a>,
    index: Count,
    delta: Option<Delta<'a>>,
    content_block: Option<Box<Block<'a>>>,
    message: Option<Box<Message<'a>>>,
    usage: Raw<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Delta<'a> {
    #[serde(borrow)]
    text: Text<'a>,
    thinking: Text<'a>,
    signature: Text<'a>,
    partial_json: Text<'a>,
    citation: Raw<'a>,
    stop_reason: Raw<'a>,
    stop_details: Raw<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Message<'a> {
    #[serde(borrow)]
    content: Option<List<Block<'a>>>,
    model: Text<'a>,
    stop_reason: Raw<'a>,
    stop_details: Raw<'a>,
    usage: Raw<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Block<'a> {
    #[serde(borrow)]
    r#type: Text<'a>,
    text: Text<'a>,
    thinking: Text<'a>,
    signature: Text<'a>,
    data: Text<'a>,
    id: Text<'a>,
    name: Text<'a>,
    input: Raw<'a>,
    citations: Raw<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Counts<'a> {
    input_tokens: Count,
    output_tokens: Count,
    cache_read_input_tokens: Count,
    cache_creation_input_tokens: Count,
    /// Some gateways add OpenAI's counts, in which the input includes what was cached.
    prompt_tokens: Count,
    cached_tokens: Count,
    #[serde(borrow)]
    output_tokens_details: Raw<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Details<'a> {
    thinking_tokens: Count,
    #[serde(borrow)]
    explanation: Text<'a>,
    category: Text<'a>,
}

#[derive(Default)]
pub(super) struct Reader {
    /// For each call, the index of its block and whether a fragment of its input has come.
    calls: Vec<(Count, bool)>,
    /// Where in the reasoning the open thinking block starts, and its signature.
    thinking: Option<(usize, String)>,
    /// Input that was neither read from the cache nor written to it.
    uncached: u64,
    /// Where in the text the latest block starts.
    block_from: usize,
}

pub(super) fn reads(event: &str) -> bool {
    matches!(event, "message_start" | "message_delta" | "content_block_start" | "content_block_delta")
}

impl Reader {
    pub(super) fn event(&mut self, json: &str, draft: &mut Draft) -> Result<(), DecodeError> {
        let event: Event<'_> = serde_json::from_str(json)?;
        match (&*event.r#type, &event.delta, &event.content_block, &event.message) {
            ("content_block_delta", Some(delta), ..) => self.delta(event.index, delta, draft),
            ("content_block_start", _, Some(block), _) => {
                self.block(event.index, block, draft)?;
                // Blocks come one after another, so this also ends one whose own end was left out.
                draft.close_all();
                if !matches!(&*block.r#type, "text" | "") {
                    draft.open(draft::Block::at(event.index.or_zero()));
                }
            }
            ("content_block_stop", ..) => {
                self.close_thinking(draft);
                draft.close(draft::Block::at(event.index.or_zero()));
            }
            ("message_start", .., message) => {
                draft.order.start_generation();
                message.iter().try_for_each(|message| self.message(message, draft))?;
            }
            ("message_delta", delta, ..) => {
                self.usage(event.usage, draft);
                delta.iter().try_for_each(|delta| stop(delta.stop_reason, delta.stop_details, draft))?;
            }
            ("message_stop", ..) => draft.phase = Phase::Ended,
            ("ping", ..) => {}
            _ => DecodeError::check(json)?,
        }
        Ok(())
    }

    pub(super) fn whole(&mut self, json: &str, draft: &mut Draft) -> Result<(), DecodeError> {
        let message: Message<'_> = serde_json::from_str(json)?;
        if message.content.is_none() && message.stop_reason.is_none() {
            return Err(DecodeError::reported(json));
        }
        self.message(&message, draft)
    }

    fn message(&mut self, message: &Message<'_>, draft: &mut Draft) -> Result<(), DecodeError> {
        self.usage(message.usage, draft);
        draft.name_model(&message.model);
        for block in message.content.iter().flat_map(List::iter) {
            self.block(Count(None), block, draft)?;
        }
        stop(message.stop_reason, message.stop_details, draft)
    }

    fn block(&mut self, index: Count, block: &Block<'_>, draft: &mut Draft) -> Result<(), DecodeError> {
        self.close_thinking(draft);
        self.block_from = draft.text.len();
        draft.citations.end_block(self.block_from);
        match &*block.r#type {
            // What the model wrote before it ran one of the provider's tools is no part of a typed answer.
            "server_tool_use" => draft.answer_from = draft.text.len(),
            "text" => {
                for citation in optional::<List<&RawValue>>(block.citations).unwrap_or_default().iter() {
                    draft.citations.add_to_block(citation, self.block_from);
                }
                draft.start_text(index.0, "", None);
                draft.push_text(&block.text);
            }
            "thinking" => {
                self.thinking = Some((draft.reasoning.len(), block.signature.to_owned()));
                draft.count_bytes(block.signature.len());
                draft.push_reasoning(&block.thinking);
            }
            "redacted_thinking" => {
                draft.count_bytes(block.data.len());
                draft.mark(Marked::Item(json!({ "type": "redacted_thinking", "data": *block.data }).to_string()));
            }
            "tool_use" => {
                // This protocol's deltas find their call by its index, so no server can give two calls the same one.
                if index.0.is_some() && draft.calls.iter().any(|call| call.place == index.0 && call.id != *block.id) {
                    draft.order.report_splice();
                }
                let call = Call::new(index.0, &block.id, &block.name, &fields::arguments(block.input)?);
                draft.call(call, CallMetadata::default())?;
                self.calls.push((index, false));
            }
            _ => {}
        }
        Ok(())
    }

    fn delta(&mut self, index: Count, delta: &Delta<'_>, draft: &mut Draft) {
        if !delta.text.is_empty() {
            return draft.push_text(&delta.text);
        }
        if let Some(citation) = delta.citation {
            draft.citations.add_to_block(citation, self.block_from);
        }
        draft.push_reasoning(&delta.thinking);
        if let Some((_, signature)) = &mut self.thinking {
            signature.push_str(&delta.signature);
            draft.count_bytes(delta.signature.len());
        }
        let Some(fragment) = delta.partial_json.non_empty() else { return };
        match self.calls.iter_mut().enumerate().rfind(|(_, (block, _))| *block == index) {
            Some((call, (_, true))) => draft.extend_arguments(call, fragment),
            // The block opened with an empty input, which the fragments replace.
            Some((call, (_, started))) => {
                *started = true;
                draft.replace_arguments(call, fragment);
            }
            // The input of a tool that the provider runs itself.
            None => draft.token |= is_visible(fragment),
        }
    }

    pub(super) fn close_thinking(&mut self, draft: &mut Draft) {
        if let Some((from, signature)) = self.thinking.take().filter(|_| draft.in_tool_loop) {
            let block = json!({ "type": "thinking", "thinking": draft.reasoning.get(from..), "signature": signature });
            draft.mark(Marked::Item(block.to_string()));
        }
    }

    /// Counts are cumulative, and a later report may leave some out or give them as zero.
    fn usage(&mut self, raw: Raw<'_>, draft: &mut Draft) {
        let Some(counts) = optional::<Counts<'_>>(raw) else { return };
        let details: Details<'_> = optional(counts.output_tokens_details).unwrap_or_default();
        let usage = &mut draft.usage;
        let cached_before = usage.cached_tokens.saturating_add(usage.cache_write_tokens);
        for (known, count) in [
            (&mut self.uncached, counts.input_tokens),
            (&mut usage.output_tokens, counts.output_tokens),
            (&mut usage.cached_tokens, Count(counts.cache_read_input_tokens.0.max(counts.cached_tokens.0))),
            (&mut usage.cache_write_tokens, counts.cache_creation_input_tokens),
            (&mut usage.reasoning_tokens, details.thinking_tokens),
        ] {
            *known = count.0.filter(|count| *count > 0).unwrap_or(*known);
        }
        let cached = usage.cached_tokens.saturating_add(usage.cache_write_tokens);
        if let Some(all) = counts.prompt_tokens.0.filter(|all| *all > 0 && *all >= cached) {
            self.uncached = all - cached;
        } else if counts.input_tokens.0 == Some(0) && cached > cached_before {
            // This zero is a count: the first report was made before the gateway knew what was cached.
            self.uncached = 0;
        }
        usage.input_tokens = self.uncached.saturating_add(cached);
    }
}

fn stop(reason: Raw<'_>, details: Raw<'_>, draft: &mut Draft) -> Result<(), DecodeError> {
    let reason: Text<'_> = optional(reason).unwrap_or_default();
    let details: Details<'_> = optional(details).unwrap_or_default();
    finish::read(&reason, details.explanation.non_empty().unwrap_or(&details.category), draft)
}
