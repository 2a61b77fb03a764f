//! Amazon Bedrock's Converse and ConverseStream.

use serde::Deserialize;
use serde_json::json;

use super::draft::{self, Draft, OVERHEAD, is_visible};
use super::error::DecodeError;
use super::fields::{self, Count, List, Raw, Text, optional};
use super::frames::Frame;
use super::order::calls::Call;
use super::{finish, protocol};
use crate::types::Usage;
use crate::wire::errors::ErrorBody;
use crate::wire::native::{CallMetadata, Marked};
use crate::wire::{Phase, Stop};

/// A whole reply, or any event of a stream.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Body<'a> {
    content_block_index: Count,
    #[serde(borrow, alias = "start")]
    delta: Option<Block<'a>>,
    output: Option<Output<'a>>,
    stop_reason: Text<'a>,
    usage: Raw<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Output<'a> {
    #[serde(borrow)]
    message: Content<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Content<'a> {
    #[serde(borrow)]
    content: List<Block<'a>>,
}

/// A block, its start, or a piece of it.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Block<'a> {
    #[serde(borrow)]
    text: Text<'a>,
    tool_use: Option<Box<ToolUse<'a>>>,
    reasoning_content: Option<Box<Reasoning<'a>>>,
    citations_content: Option<Box<Content<'a>>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ToolUse<'a> {
    #[serde(borrow)]
    tool_use_id: Text<'a>,
    name: Text<'a>,
    input: Raw<'a>,
    r#type: Text<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Reasoning<'a> {
    #[serde(borrow)]
    text: Text<'a>,
    signature: Text<'a>,
    redacted_content: Text<'a>,
    /// A whole reply has the first two in here.
    reasoning_text: Option<Box<Reasoning<'a>>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Counts {
    input_tokens: Count,
    output_tokens: Count,
    cache_read_input_tokens: Count,
    cache_write_input_tokens: Count,
}

#[derive(Default)]
pub(super) struct Reader {
    /// The index of the block of text that is open.
    text: Option<u64>,
    /// The block of reasoning that is open: its index, where in the reasoning it starts, and its signature.
    reasoning: Option<(u64, usize, String)>,
    /// The latest block in which Bedrock runs a tool itself.
    own_tool: Option<u64>,
}

impl Reader {
    pub(super) fn frame(&mut self, frame: &Frame<'_>, draft: &mut Draft) -> Result<(), DecodeError> {
        if matches!(frame.kind, "exception" | "error") {
            let said = if frame.payload.is_empty() { frame.error_message.as_bytes() } else { frame.payload };
            let mut error_body = ErrorBody::of_body(said);
            error_body.add_code_text(frame.name);
            return Err(DecodeError::Reported(Box::new(error_body)));
        }
        let body = || serde_json::from_str::<Body<'_>>(protocol::utf8(frame.payload)?);
        match frame.name {
            "messageStart" => draft.order.start_generation(),
            "contentBlockStart" | "contentBlockDelta" => {
                let Body { content_block_index, delta, .. } = body()?;
                let (index, block) = (content_block_index.or_zero(), delta.unwrap_or_default());
                match &block.tool_use {
                    Some(call) if frame.name == "contentBlockDelta" => self.fragment(index, call, draft)?,
                    _ => self.block(index, &block, draft)?,
                }
            }
            "contentBlockStop" => {
                let index = body()?.content_block_index.or_zero();
                self.text.take_if(|open| *open == index);
                if self.reasoning.as_ref().is_some_and(|(open, ..)| *open == index) {
                    self.close_reasoning(draft);
                }
                draft.close(draft::Block::at(index));
            }
            "messageStop" => {
                finish::read(&body()?.stop_reason, "", draft)?;
                draft.stop(Stop::Done);
            }
            "metadata" => {
                usage(body()?.usage, draft);
                if draft.phase == Phase::Complete {
                    draft.phase = Phase::Ended;
                }
            }
            _ => {}
        }
        Ok(())
    }

    pub(super) fn whole(&mut self, json: &str, draft: &mut Draft) -> Result<(), DecodeError> {
        let body: Body<'_> = serde_json::from_str(json)?;
        if body.output.is_none() && body.stop_reason.is_empty() {
            return Err(DecodeError::reported(json));
        }
        usage(body.usage, draft);
        for (index, block) in (0..).zip(body.output.iter().flat_map(|output| output.message.content.iter())) {
            self.block(index, block, draft)?;
        }
        finish::read(&body.stop_reason, "", draft)
    }

    /// Text and reasoning have no event for their start, so a new index is what starts one.
    fn block(&mut self, index: u64, block: &Block<'_>, draft: &mut Draft) -> Result<(), DecodeError> {
        if let Some(reasoning) = &block.reasoning_content {
            self.reason(index, reasoning.reasoning_text.as_ref().unwrap_or(reasoning), draft);
        }
        let cited = block.citations_content.iter().flat_map(|cited| cited.content.iter());
        for text in cited.chain([block]).filter_map(|block| block.text.non_empty()) {
            self.close_reasoning(draft);
            if self.text.replace(index) != Some(index) {
                draft.start_text(Some(index), "", None);
            }
            draft.push_text(text);
        }
        let Some(call) = &block.tool_use else { return Ok(()) };
        self.close_reasoning(draft);
        draft.open(draft::Block::at(index));
        if &*call.r#type == "server_tool_use" {
            self.own_tool = Some(index);
            return Ok(());
        }
        // Fragments find their call by its index, so two calls cannot share one.
        if draft.calls.iter().any(|other| other.place == Some(index) && other.id != *call.tool_use_id) {
            draft.order.report_splice();
        }
        let arguments = fields::arguments(call.input)?;
        draft.call(Call::new(Some(index), &call.tool_use_id, &call.name, &arguments), CallMetadata::default())
    }

    fn fragment(&self, index: u64, call: &ToolUse<'_>, draft: &mut Draft) -> Result<(), DecodeError> {
        let fragment = fields::arguments(call.input)?;
        match draft.calls.iter().rposition(|call| call.place == Some(index)) {
            Some(call) => draft.extend_arguments(call, &fragment),
            None if self.own_tool == Some(index) => draft.token |= is_visible(&fragment),
            None => return Err(DecodeError::server("the stream has the input of a tool call that never began")),
        }
        Ok(())
    }

    fn reason(&mut self, index: u64, piece: &Reasoning<'_>, draft: &mut Draft) {
        if self.reasoning.as_ref().is_none_or(|(open, ..)| *open != index) {
            self.close_reasoning(draft);
            draft.open(draft::Block::at(index));
            draft.count_bytes(OVERHEAD);
        }
        let (.., signature) = self.reasoning.get_or_insert_with(|| (index, draft.reasoning.len(), String::new()));
        signature.push_str(&piece.signature);
        draft.push_reasoning(&piece.text);
        draft.count_bytes(piece.signature.len() + piece.redacted_content.len());
        if let Some(redacted) = piece.redacted_content.non_empty() {
            draft.mark(Marked::Item(json!({ "reasoningContent": { "redactedContent": redacted } }).to_string()));
        }
    }

    /// Only signed reasoning goes back. Models that sign none need none, and some refuse it.
    pub(super) fn close_reasoning(&mut self, draft: &mut Draft) {
        let signed = self.reasoning.take().filter(|(.., signature)| draft.in_tool_loop && !signature.is_empty());
        if let Some((_, from, signature)) = signed {
            let text = json!({ "text": draft.reasoning.get(from..), "signature": signature });
            draft.mark(Marked::Item(json!({ "reasoningContent": { "reasoningText": text } }).to_string()));
        }
    }
}

/// `inputTokens` leaves out what was read from the cache or written to it.
fn usage(raw: Raw<'_>, draft: &mut Draft) {
    let Some(counts) = optional::<Counts>(raw) else { return };
    let (cached_tokens, cache_write_tokens) =
        (counts.cache_read_input_tokens.or_zero(), counts.cache_write_input_tokens.or_zero());
    draft.usage = Usage {
        input_tokens: counts.input_tokens.or_zero().saturating_add(cached_tokens).saturating_add(cache_write_tokens),
        output_tokens: counts.output_tokens.or_zero(),
        cached_tokens,
        cache_write_tokens,
        reasoning_tokens: 0,
    };
}
