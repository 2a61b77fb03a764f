//! Google Gemini. Each event of a stream has the form of a whole reply.

use serde::Deserialize;
use serde_json::json;
use serde_json::value::RawValue;

use super::draft::{Block, Draft};
use super::error::{DecodeError, explained};
use super::fields::{self, Count, List, Raw, Text, optional};
use super::finish;
use super::order::{Id, calls};
use super::protocol::cut_short;
use crate::types::Usage;
use crate::wire::native::{CallMetadata, Marked};
use crate::wire::{Phase, Stop};

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Response<'a> {
    #[serde(borrow)]
    candidates: List<Candidate<'a>>,
    prompt_feedback: Raw<'a>,
    usage_metadata: Option<Counts>,
    response_id: Text<'a>,
    model_version: Text<'a>,
    error: Raw<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Candidate<'a> {
    index: Count,
    #[serde(borrow)]
    content: Option<Content<'a>>,
    finish_reason: Text<'a>,
    finish_message: Text<'a>,
    grounding_metadata: Raw<'a>,
}

#[derive(Deserialize)]
struct Content<'a> {
    #[serde(borrow, default)]
    parts: List<Part<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Part<'a> {
    #[serde(borrow)]
    text: Text<'a>,
    thought: Option<bool>,
    thought_signature: Text<'a>,
    function_call: Option<Box<Call<'a>>>,
    inline_data: Raw<'a>,
    executable_code: Raw<'a>,
    code_execution_result: Raw<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Call<'a> {
    #[serde(borrow)]
    id: Text<'a>,
    name: Text<'a>,
    args: Raw<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Feedback<'a> {
    #[serde(borrow)]
    block_reason: Text<'a>,
    block_reason_message: Text<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Counts {
    #[serde(rename = "promptTokenCount")]
    prompt: Count,
    #[serde(rename = "cachedContentTokenCount")]
    cached: Count,
    #[serde(rename = "candidatesTokenCount")]
    candidates: Count,
    #[serde(rename = "thoughtsTokenCount")]
    thoughts: Count,
}

pub(super) fn event(json: &str, draft: &mut Draft) -> Result<(), DecodeError> {
    response(json, draft).map(drop)
}

pub(super) fn whole(json: &str, draft: &mut Draft) -> Result<(), DecodeError> {
    if !json.starts_with('[') {
        return if response(json, draft)? { Ok(()) } else { Err(DecodeError::reported(json)) };
    }
    // A stream without `alt=sse`.
    serde_json::from_str::<List<&RawValue>>(json)?.iter().try_for_each(|element| {
        event(element.get(), draft)?;
        draft.order.check(draft.size())
    })?;
    if draft.phase == Phase::Open && draft.size() == 0 { Err(cut_short()) } else { Ok(()) }
}

/// Returns whether it held a candidate, or the reason why there is none.
fn response(json: &str, draft: &mut Draft) -> Result<bool, DecodeError> {
    let response: Response<'_> = serde_json::from_str(json)?;
    if draft.request_id.is_none() {
        draft.request_id = response.response_id.non_empty().map(str::to_owned);
    }
    draft.name_model(&response.model_version);
    draft.order.trust_ids();
    draft.order.name_generation(Id::of(&response.response_id));
    if let Some(counts) = &response.usage_metadata {
        usage(counts, draft);
    }
    if response.error.is_some() || (response.candidates.is_empty() && response.usage_metadata.is_none()) {
        DecodeError::check(json)?;
    }
    let feedback: Feedback<'_> = optional(response.prompt_feedback).unwrap_or_default();
    if let Some(reason) = feedback.block_reason.non_empty().filter(|reason| !reason.ends_with("UNSPECIFIED")) {
        draft.stop(Stop::Filtered(explained("the prompt was blocked with", reason, &feedback.block_reason_message)));
        return Ok(true);
    }
    let Some(candidate) = response.candidates.iter().find(|candidate| candidate.index.or_zero() == 0) else {
        return Ok(false);
    };
    for part in candidate.content.iter().flat_map(|content| content.parts.iter()) {
        read_part(part, draft)?;
    }
    if candidate.grounding_metadata.is_some() {
        draft.citations.set_grounding(candidate.grounding_metadata);
    }
    finish::read(&candidate.finish_reason, &candidate.finish_message, draft)?;
    Ok(true)
}

fn read_part(part: &Part<'_>, draft: &mut Draft) -> Result<(), DecodeError> {
    let signature = part.thought_signature.non_empty();
    if let Some(call) = &part.function_call {
        let metadata = CallMetadata { signature: signature.map(str::to_owned), anonymous: call.id.is_empty() };
        draft.close_all();
        // Parts have no index, so a call's id is its place.
        let place = Id::of(&call.id).get();
        let call = calls::Call::new(place, &call.id, &call.name, &fields::arguments(call.args)?);
        return if draft.repeats_a_call(&call, signature) { Ok(()) } else { draft.call(call, metadata) };
    }
    let is_thought = part.thought == Some(true);
    if let Some(signature) = signature.filter(|_| draft.in_tool_loop && part.inline_data.is_none()) {
        draft.count_bytes(signature.len());
        draft.mark(match (is_thought, &*part.text) {
            (true, text) => {
                Marked::Item(json!({ "text": text, "thought": true, "thoughtSignature": signature }).to_string())
            }
            (false, "") => Marked::Item(json!({ "text": "", "thoughtSignature": signature }).to_string()),
            (false, _) => Marked::Text(Some(signature.to_owned())),
        });
    }
    draft.token |= part.inline_data.is_some();
    if is_thought {
        draft.push_reasoning(&part.text);
        draft.open(Block::UNMARKED_REASONING);
    } else if part.executable_code.is_some() {
        // The provider runs the code, and says nothing until it has the result.
        draft.open(Block::at(0));
    } else if part.code_execution_result.is_some() {
        draft.close(Block::at(0));
    } else {
        draft.push_text(&part.text);
    }
    Ok(())
}

fn usage(counts: &Counts, draft: &mut Draft) {
    if counts.prompt.0.or(counts.candidates.0).is_some() {
        draft.usage = Usage {
            input_tokens: counts.prompt.0.unwrap_or(draft.usage.input_tokens),
            output_tokens: counts.candidates.or_zero().saturating_add(counts.thoughts.or_zero()),
            cached_tokens: counts.cached.or_zero(),
            cache_write_tokens: 0,
            reasoning_tokens: counts.thoughts.or_zero(),
        };
    }
}
