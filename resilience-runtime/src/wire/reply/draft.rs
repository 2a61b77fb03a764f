//! The reply so far, in no provider's dialect.

use std::collections::BTreeSet;
use std::mem::take;

use super::citations::Citations;
use super::error::DecodeError;
use super::order::calls::{self, Arguments, Call, is_json};
use super::order::{Id, Order};
use super::surrogates::Surrogates;
use super::{MAX_CALLS, RequestContext};
use crate::types::{Generation, Native, ToolCall, Usage, excerpt};
use crate::wire::native::{CallMetadata, Mark, Marked, ProviderMetadata};
use crate::wire::request::fresh_id;
use crate::wire::{EXCERPT, Phase, Reply, Stop};

/// Counted for each call, block and item, so that a flood of empty ones is bounded too.
pub(super) const OVERHEAD: usize = 64;

/// A part of a reply in which the model may work in silence.
#[derive(Clone, Copy)]
pub(super) struct Block(u64);

impl Block {
    /// Reasoning in a protocol that marks neither its start nor its end. It lasts until other output begins.
    pub(super) const UNMARKED_REASONING: Self = Self(1);

    /// The block or item with this index. Only a few are open at once, so distant indexes may share a bit.
    pub(super) fn at(index: u64) -> Self {
        Self(2 << (index % 63))
    }
}

#[derive(Default)]
pub(super) struct Draft {
    pub(super) text: String,
    pub(super) reasoning: String,
    pub(super) answer_from: usize,
    pub(super) calls: Vec<Call>,
    pub(super) order: Order,
    pub(super) surrogates: Surrogates,
    /// The finish reason says that the model wants tools to be run.
    pub(super) ended_for_tools: bool,
    pub(super) usage: Usage,
    pub(super) citations: Citations,
    model_version: Option<String>,
    finish_reason: Option<String>,
    pub(super) request_id: Option<String>,
    pub(super) phase: Phase,
    /// Real output has arrived since this was last cleared.
    pub(super) token: bool,
    /// The request had tools, so this turn may be sent back.
    pub(super) in_tool_loop: bool,
    /// One bit for each [`Block`] that is open.
    open_blocks: u64,
    refusal: String,
    stop: Stop,
    marks: Vec<Mark>,
    /// The bytes of output that are held anywhere but in the three texts.
    held: usize,
}

impl Draft {
    /// Starts a block of text, and says whether it is new. `tag` is its phase, to be sent back with it.
    pub(super) fn start_text(&mut self, index: Option<u64>, id: &str, tag: Option<&str>) -> bool {
        let is_new = self.order.start_text(index, Id::of(id), &self.text);
        if is_new && self.in_tool_loop {
            self.mark(Marked::Text(tag.map(str::to_owned)));
        }
        is_new
    }

    pub(super) fn push_text(&mut self, text: &str) {
        let text = self.order.new_part(text, &self.text);
        if append(&mut self.text, text) {
            // The answer is under way, whether or not the server closed what came before it.
            (self.token, self.open_blocks) = (true, 0);
        }
    }

    /// The first name counts.
    pub(super) fn name_model(&mut self, name: &str) {
        if self.model_version.is_none() && !name.is_empty() {
            self.model_version = Some(label(name));
        }
    }

    pub(super) fn name_finish_reason(&mut self, reason: &str) {
        self.finish_reason = Some(label(reason));
    }

    pub(super) fn push_reasoning(&mut self, text: &str) {
        self.token |= append(&mut self.reasoning, text);
    }

    pub(super) fn push_refusal(&mut self, text: &str) {
        self.token |= append(&mut self.refusal, text);
    }

    /// Counts, towards the size limit and as a token, output that is not in one of the three texts.
    pub(super) fn count_bytes(&mut self, bytes: usize) {
        self.held += bytes;
        self.token |= bytes > 0;
    }

    /// Like [`Self::count_bytes`], for text that may be white space alone.
    pub(super) fn count_text(&mut self, text: &str) {
        self.held += text.len();
        self.token |= is_visible(text);
    }

    pub(super) fn open(&mut self, block: Block) {
        self.token |= self.open_blocks & block.0 == 0;
        self.open_blocks = (self.open_blocks & !Block::UNMARKED_REASONING.0) | block.0;
    }

    pub(super) fn close(&mut self, block: Block) {
        self.token |= self.open_blocks & block.0 != 0;
        self.open_blocks &= !block.0;
    }

    pub(super) fn close_all(&mut self) {
        self.token |= take(&mut self.open_blocks) != 0;
    }

    pub(super) fn is_thinking(&self) -> bool {
        self.open_blocks != 0 && self.phase != Phase::Ended
    }

    pub(super) fn size(&self) -> usize {
        self.text.len() + self.reasoning.len() + self.refusal.len() + self.held
    }

    /// Records something to send back, at the present end of the text. Its bytes must have been counted.
    pub(super) fn mark(&mut self, what: Marked) {
        // Providers refuse a history that holds one item twice.
        let is_same = |mark: &Mark| matches!((&mark.what, &what), (Marked::Item(a), Marked::Item(b)) if a == b);
        if self.in_tool_loop && !self.marks.iter().rev().take(16).any(is_same) {
            self.held += OVERHEAD;
            self.marks.push(Mark { at: self.text.len(), what });
        }
    }

    pub(super) fn call(&mut self, call: Call, metadata: CallMetadata) -> Result<(), DecodeError> {
        if self.calls.len() == MAX_CALLS {
            return Err(DecodeError::too_many_calls());
        }
        let signature = metadata.signature.as_ref().map_or(0, String::len);
        self.count_bytes(OVERHEAD + call.id.len() + call.name.len() + call.arguments.as_str().len() + signature);
        self.mark(Marked::Call(metadata));
        self.calls.push(call);
        Ok(())
    }

    /// Whether a call without an id is an earlier one again. A model may make the same call twice, but not under one
    /// signature, nor after its finish reason.
    pub(super) fn repeats_a_call(&self, call: &Call, signature: Option<&str>) -> bool {
        let has_it =
            |mark: &Mark| matches!(&mark.what, Marked::Call(earlier) if earlier.signature.as_deref() == signature);
        let is_equal =
            |earlier: &Call| earlier.name == call.name && earlier.arguments.as_str() == call.arguments.as_str();
        call.id.is_empty()
            && (self.phase != Phase::Open || (signature.is_some() && self.marks.iter().any(has_it)))
            && self.calls.iter().any(is_equal)
    }

    pub(super) fn extend_arguments(&mut self, call: usize, fragment: &str) {
        if let Some(call) = self.calls.get_mut(call) {
            call.arguments.push(fragment);
        }
        self.count_text(fragment);
    }

    /// Takes a call's arguments whole, in place of its fragments.
    pub(super) fn replace_arguments(&mut self, call: usize, arguments: &str) {
        if let Some(call) = self.calls.get_mut(call).filter(|_| !arguments.is_empty()) {
            self.held = self.held.saturating_sub(call.arguments.as_str().len());
            call.arguments = Arguments::whole(arguments);
            self.count_text(arguments);
        }
    }

    /// Records the finish reason. A later, ordinary one does not undo a cut or a filter.
    pub(super) fn stop(&mut self, stop: Stop) {
        self.close_all();
        if stop != Stop::Done {
            self.stop = stop;
        }
        if self.phase == Phase::Open {
            self.phase = Phase::Complete;
            self.order.suspect_restart(&self.text);
        }
    }

    pub(super) fn take_reply(&mut self, request: &mut RequestContext) -> Result<Reply, DecodeError> {
        let (mut calls, mut native) = (Vec::new(), None);
        if !self.calls.is_empty() {
            calls = self.take_calls()?;
            native = request.origin.as_deref().map(|origin| Box::new(self.take_native(origin, request.binding.take())));
        }
        let stop = match (self.refusal.trim(), take(&mut self.stop)) {
            ("", Stop::Done) if self.has_run_out_of_tokens(request, &calls) => Stop::Length,
            // A gateway that gets typed output through a tool of its own may pass on that finish reason.
            ("", Stop::Done)
                if self.ended_for_tools && calls.is_empty() && (self.in_tool_loop || !request.is_typed) =>
            {
                return Err(DecodeError::server(
                    "the model stopped in order to call a tool, but the reply has no call",
                ));
            }
            ("", stop) => stop,
            (refusal, _) => Stop::Filtered(format!("the model refused: {}", excerpt(refusal, EXCERPT))),
        };
        let (text, reasoning) = (take(&mut self.text), take(&mut self.reasoning));
        let (model_version, finish_reason) = (self.model_version.take(), self.finish_reason.take());
        let generation = Generation { model_version, finish_reason, citations: self.citations.take(&text) };
        Ok(Reply {
            text,
            reasoning,
            answer_from: self.answer_from,
            calls,
            native,
            stop,
            generation,
            vectors: Vec::new(),
        })
    }

    /// Whether the reply used every token that it was allowed, and does not show by its form that it is whole.
    fn has_run_out_of_tokens(&self, request: &RequestContext, calls: &[ToolCall]) -> bool {
        let Some(limit) = request.unreported_token_limit.filter(|limit| *limit > 0) else { return false };
        let Usage { output_tokens, reasoning_tokens, .. } = self.usage;
        let is_whole = || match calls.last() {
            Some(call) => is_json(&call.arguments),
            None => request.is_typed && self.text.get(self.answer_from..).is_some_and(is_json),
        };
        // Some servers leave reasoning out of the limit. One that went over it does not apply it.
        [output_tokens, output_tokens.saturating_sub(reasoning_tokens)].contains(&limit) && !is_whole()
    }

    /// Each call once, with an id of its own, and with `{}` for no arguments.
    fn take_calls(&mut self) -> Result<Vec<ToolCall>, DecodeError> {
        let merged = calls::merge(take(&mut self.calls))?;
        let mut is_kept = merged.iter().map(Option::is_some);
        self.marks.retain(|mark| !matches!(mark.what, Marked::Call(_)) || is_kept.next().unwrap_or(true));
        let mut calls: Vec<ToolCall> = merged.into_iter().flatten().collect();
        let mut used: BTreeSet<String> = calls.iter().map(|call| call.id.clone()).collect();
        let mut seen = BTreeSet::new();
        for call in &mut calls {
            if call.id.is_empty() || !seen.insert(call.id.clone()) {
                call.id = fresh_id(&mut used);
            }
            if matches!(call.arguments.trim(), "" | "null") {
                call.arguments = "{}".to_owned();
            }
        }
        Ok(calls)
    }

    fn take_native(&mut self, origin: &str, binding: Option<String>) -> Native {
        let is_plain = self.marks.iter().all(|mark| mark.what.is_plain());
        let kept = if is_plain {
            ProviderMetadata::default()
        } else {
            ProviderMetadata { marks: take(&mut self.marks), binding }
        };
        Native { origin: origin.to_owned(), data: serde_json::to_value(kept).unwrap_or_default() }
    }
}

/// Whether the text is more than white space, which a model that is stuck may write for ever.
pub(super) fn is_visible(text: &str) -> bool {
    text.as_bytes().last().is_some_and(u8::is_ascii_graphic) || !text.trim_start().is_empty()
}

/// A provider's word, fit for a log.
fn label(word: &str) -> String {
    if word.len() <= 200 && word.bytes().all(|byte| byte.is_ascii_graphic()) {
        word.to_owned()
    } else {
        excerpt(word, 200)
    }
}

/// Returns whether `more` is a token.
fn append(text: &mut String, more: &str) -> bool {
    if more.is_empty() {
        return false;
    }
    if text.capacity() == 0 {
        // Skips the first several doublings of a stream's text.
        text.reserve(more.len().max(256));
    }
    text.push_str(more);
    is_visible(more)
}
