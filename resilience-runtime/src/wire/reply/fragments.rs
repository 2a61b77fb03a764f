//! Joins what Chat Completions streams in pieces: tool calls, and OpenRouter's reasoning details.

use serde_json::{Map, Value};

use super::MAX_CALLS;
use super::draft::{Block, Draft, OVERHEAD, is_visible};
use super::error::DecodeError;
use super::order::calls::{self, Arguments};
use crate::wire::errors::parse_bounded;
use crate::wire::native::CallMetadata;
use crate::wire::nesting::Nesting;

/// A piece of a call. Whatever it does not give is empty.
pub(super) struct Fragment<'a> {
    pub(super) index: Option<u64>,
    pub(super) id: &'a str,
    pub(super) name: &'a str,
    pub(super) arguments: &'a str,
    /// Gemini's signature, when it speaks this protocol.
    pub(super) extra: Option<&'a str>,
}

#[derive(Default)]
struct Call {
    /// Its place among the reply's calls.
    position: u64,
    index: Option<u64>,
    is_whole: bool,
    id: String,
    name: String,
    arguments: Arguments,
    extra: Option<String>,
    nesting: Nesting,
    /// Its name came again after its arguments had closed, so further arguments are those of a second call.
    named_again: bool,
}

/// Servers interleave calls, give them all one index or none, and repeat, vary or omit their ids.
#[derive(Default)]
pub(super) struct Calls {
    calls: Vec<Call>,
    /// How many calls there were at the last sign of a restart.
    before_restart: usize,
}

impl Calls {
    pub(super) fn is_empty(&self) -> bool {
        self.calls.is_empty()
    }

    /// It was a restart if a call with a new id then takes the index of an earlier one.
    pub(super) fn suspect_restart(&mut self) {
        self.before_restart = self.calls.len();
    }

    /// With `is_whole`, the fragment is a call by itself.
    pub(super) fn add(
        &mut self,
        fragment: &Fragment<'_>,
        is_whole: bool,
        draft: &mut Draft,
    ) -> Result<(), DecodeError> {
        let Fragment { index, mut id, mut name, arguments, extra } = *fragment;
        if id.is_empty() && name.is_empty() && arguments.is_empty() && extra.is_none() {
            return Ok(());
        }
        let known = self.latest_match(fragment).filter(|_| !is_whole).and_then(|position| self.calls.get_mut(position));
        let inherited;
        if let Some(call) = known {
            if !call.is_followed_by(fragment) {
                call.extend(fragment, draft);
                return Ok(());
            }
            if call.named_again && name.is_empty() {
                inherited = (call.id.clone(), call.name.clone());
                (id, name) = (if id.is_empty() { &inherited.0 } else { id }, &inherited.1);
            }
        }
        if self.calls.len() == MAX_CALLS {
            return Err(DecodeError::too_many_calls());
        }
        let is_replaced = |earlier: &Call| index.is_some() && earlier.index == index && earlier.id != id;
        if self.calls.iter().take(self.before_restart).any(is_replaced) {
            draft.order.report_splice();
        }
        let mut call = Call { position: self.calls.len() as u64, index, is_whole, ..Call::default() };
        // An earlier call that never gets arguments is not waited for any longer.
        draft.close_all();
        call.extend(&Fragment { id, name, ..*fragment }, draft);
        draft.count_bytes(OVERHEAD);
        self.calls.push(call);
        Ok(())
    }

    /// The call that a fragment would continue, if it does not start one.
    fn latest_match(&self, fragment: &Fragment<'_>) -> Option<usize> {
        let same_id = |call: &Call| !fragment.id.is_empty() && call.id == fragment.id;
        let same_index = |call: &Call| fragment.index.is_none() || call.index == fragment.index;
        let calls = || self.calls.iter();
        (calls().rposition(|call| same_id(call) && same_index(call)))
            .or_else(|| calls().rposition(same_index))
            .or_else(|| calls().rposition(same_id).filter(|_| fragment.name.is_empty()))
    }

    pub(super) fn close(&mut self, draft: &mut Draft) -> Result<(), DecodeError> {
        for call in self.calls.drain(..).filter(|call| !call.name.is_empty() || !call.arguments.as_str().is_empty()) {
            let Call { index, is_whole, id, name, arguments, extra, .. } = call;
            let place = (!is_whole).then(|| index.unwrap_or(0));
            draft.call(
                calls::Call { place, id, name, arguments },
                CallMetadata { signature: extra, anonymous: false },
            )?;
        }
        Ok(())
    }
}

impl Call {
    /// Whether the fragment starts another call in this one's place.
    fn is_followed_by(&self, fragment: &Fragment<'_>) -> bool {
        let has_new_id = !fragment.id.is_empty() && !self.id.is_empty() && fragment.id != self.id;
        let has_arguments = !fragment.arguments.trim().is_empty();
        let is_closed = self.nesting.is_closed();
        if fragment.name.is_empty() || self.name.is_empty() {
            is_closed && !self.name.is_empty() && (has_new_id || (self.named_again && has_arguments))
        } else if fragment.name == self.name {
            has_new_id
                || (is_closed && has_arguments && !self.is_repeated_by(fragment) && !self.awaits_arguments(fragment))
        } else {
            // Otherwise the name itself comes in pieces.
            !self.arguments.as_str().is_empty() || self.id.is_empty() || !fragment.id.is_empty()
        }
    }

    /// Some servers end a call by sending all of it again.
    fn is_repeated_by(&self, fragment: &Fragment<'_>) -> bool {
        !self.id.is_empty()
            && fragment.id == self.id
            && self.nesting.is_closed()
            && fragment.arguments == self.arguments.as_str()
    }

    /// Some servers open a call with `{}` before they stream its real arguments.
    fn awaits_arguments(&self, fragment: &Fragment<'_>) -> bool {
        let is_same_call = fragment.name.is_empty() || (!self.id.is_empty() && fragment.id == self.id);
        self.arguments.as_str() == "{}" && is_same_call && fragment.arguments.starts_with('{')
    }

    fn extend(&mut self, fragment: &Fragment<'_>, draft: &mut Draft) {
        if self.id.is_empty() {
            self.id.push_str(fragment.id);
            draft.count_bytes(fragment.id.len());
        }
        if fragment.name != self.name {
            self.name.push_str(fragment.name);
            draft.count_bytes(fragment.name.len());
        } else if self.nesting.is_closed() && fragment.arguments.is_empty() {
            self.named_again = true;
        }
        if let Some(extra) = fragment.extra {
            self.extra = Some(extra.to_owned());
            draft.count_bytes(extra.len());
        }
        if self.is_repeated_by(fragment) {
            return;
        }
        if self.awaits_arguments(fragment) {
            self.arguments = Arguments::default();
        }
        self.arguments.push(fragment.arguments);
        self.nesting.advance(fragment.arguments.as_bytes());
        draft.count_text(fragment.arguments);
        let block = Block::at(self.position);
        if self.nesting.is_closed() { draft.close(block) } else { draft.open(block) }
    }
}

/// Rebuilds the `reasoning_details` that a whole reply would have had.
#[derive(Default)]
pub(super) struct Details {
    closed: Vec<String>,
    open: Option<Map<String, Value>>,
}

impl Details {
    /// With `think`, the detail's words are the reply's reasoning too.
    pub(super) fn add(&mut self, json: &str, is_whole: bool, think: bool, draft: &mut Draft) {
        let Some(Value::Object(detail)) = parse_bounded(json) else { return };
        let text = |key: &str| detail.get(key).and_then(Value::as_str).unwrap_or_default();
        if think {
            draft.push_reasoning(text("text"));
            draft.push_reasoning(text("summary"));
        }
        let fields = ["text", "summary", "data", "signature"].map(text);
        let payload: usize = fields.iter().map(|field| field.len()).sum();
        let had_token = draft.token;
        let is_token = fields.into_iter().any(is_visible);
        if is_token {
            draft.open(Block::UNMARKED_REASONING);
        }
        self.keep(detail, json.len(), payload, is_whole, draft);
        draft.token = had_token || is_token;
    }

    /// `size` is the length of the detail's JSON, and `payload` that of its texts.
    fn keep(&mut self, detail: Map<String, Value>, size: usize, payload: usize, is_whole: bool, draft: &mut Draft) {
        if !draft.in_tool_loop || (payload == 0 && !is_whole) {
            return;
        }
        let continues = |open: &&mut Map<String, Value>| {
            let is_signed =
                open.get("signature").and_then(Value::as_str).is_some_and(|signature| !signature.is_empty());
            let is_same = ["type", "index"].iter().all(|key| open.get(*key) == detail.get(*key));
            !is_whole && is_same && !is_signed && !detail.contains_key("data")
        };
        let Some(open) = self.open.as_mut().filter(continues) else {
            draft.count_bytes(OVERHEAD + size);
            self.closed.extend(self.open.replace(detail).map(|done| Value::Object(done).to_string()));
            return;
        };
        draft.count_bytes(payload);
        for (key, value) in detail {
            match (key.as_str(), open.get_mut(&key), value) {
                ("text" | "summary", Some(Value::String(text)), Value::String(more)) => text.push_str(&more),
                ("text" | "summary" | "signature" | "id" | "format", _, value @ Value::String(_)) => {
                    _ = open.insert(key, value)
                }
                _ => {}
            }
        }
    }

    /// The details as a JSON array, if there were any.
    pub(super) fn close(&mut self) -> Option<String> {
        self.closed.push(Value::Object(self.open.take()?).to_string());
        Some(format!("[{}]", self.closed.join(",")))
    }
}
