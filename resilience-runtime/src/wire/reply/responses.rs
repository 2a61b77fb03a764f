//! OpenAI Responses.
//!
//! A stream carries its output up to three times: in deltas, in each finished item, and in the final response. Some
//! servers leave one or two of those out, so each is read for what the earlier ones lacked.

use std::collections::BTreeSet;

use serde::Deserialize;
use serde_json::json;

use super::draft::{Block, Draft, is_visible};
use super::error::DecodeError;
use super::fields::{self, Count, List, Loose, Raw, Text, optional};
use super::order::Id;
use super::order::calls::{Call, fuller};
use super::{finish, openai_usage};
use crate::wire::errors::parse_bounded;
use crate::wire::native::{CallMetadata, Marked};
use crate::wire::{Phase, Stop};

#[derive(Default, Deserialize)]
#[serde(default)]
struct Event<'a> {
    #[serde(borrow)]
    r#type: Text<'a>,
    delta: Text<'a>,
    output_index: Count,
    sequence_number: Count,
    item: Option<Box<Item<'a>>>,
    response: Raw<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Response<'a> {
    #[serde(borrow)]
    status: Text<'a>,
    model: Text<'a>,
    output: Option<List<Item<'a>>>,
    incomplete_details: Raw<'a>,
    usage: Raw<'a>,
    error: Raw<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Item<'a> {
    #[serde(borrow)]
    r#type: Text<'a>,
    id: Text<'a>,
    phase: Text<'a>,
    content: Raw<'a>,
    summary: Raw<'a>,
    encrypted_content: Text<'a>,
    call_id: Text<'a>,
    name: Text<'a>,
    arguments: Raw<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Part<'a> {
    #[serde(borrow)]
    text: Text<'a>,
    refusal: Text<'a>,
    annotations: Raw<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Incomplete<'a> {
    #[serde(borrow)]
    reason: Text<'a>,
}

#[derive(Default)]
pub(super) struct Reader {
    /// For each call, its index in the output and whether it has come whole.
    calls: Vec<(Count, bool)>,
    messages: Progress,
    thoughts: Progress,
    after_commentary: bool,
}

/// How far the items of one type have come.
#[derive(Default)]
struct Progress {
    finished: usize,
    announced: bool,
    /// The current item has had deltas.
    streamed: bool,
    /// That item is an earlier one again.
    is_repeat: bool,
    /// Where in the reply's text that item starts.
    from: usize,
}

pub(super) fn reads(event: &str) -> bool {
    let read = [
        "output_item.",
        "output_text.delta",
        "refusal.delta",
        "function_call_arguments.delta",
        "completed",
        "incomplete",
        "failed",
    ];
    event.strip_prefix("response.").is_some_and(|event| read.iter().any(|start| event.starts_with(start)))
}

impl Reader {
    pub(super) fn event(&mut self, json: &str, draft: &mut Draft) -> Result<(), DecodeError> {
        let event: Event<'_> = serde_json::from_str(json)?;
        let Some(name) = event.r#type.strip_prefix("response.") else { return DecodeError::check(json) };
        let has_delta = !event.delta.is_empty();
        match (name, &event.item) {
            ("output_text.delta", _) => {
                if has_delta && !self.messages.announced {
                    self.start_message(event.output_index, &Item::default(), draft);
                }
                self.messages.streamed |= has_delta;
                if !draft.order.is_duplicate(event.sequence_number.or_zero(), &event.delta, &draft.text) {
                    draft.push_text(&event.delta);
                }
            }
            ("refusal.delta", _) => {
                self.messages.streamed |= has_delta;
                draft.push_refusal(&event.delta);
            }
            ("reasoning_summary_text.delta" | "reasoning_text.delta" | "reasoning.delta", _) => {
                self.thoughts.streamed |= has_delta;
                draft.push_reasoning(&event.delta);
            }
            ("function_call_arguments.delta", _) => {
                let call = self.calls.iter().rposition(|(index, _)| *index == event.output_index);
                draft.extend_arguments(call.unwrap_or(usize::MAX), &event.delta);
            }
            ("created", _) => draft.order.start_generation(),
            ("output_item.added", Some(item)) => self.announce(event.output_index, item, draft)?,
            ("output_item.done", Some(item)) => {
                self.finish(event.output_index, item, draft)?;
                draft.close(Block::at(event.output_index.or_zero()));
            }
            ("completed" | "incomplete" | "failed" | "cancelled" | "done", _) => {
                let response = event.response.map(|response| serde_json::from_str(response.get())).transpose()?;
                self.conclude(&response.unwrap_or_default(), name, json, draft)?;
                draft.phase = Phase::Ended;
            }
            ("error", _) => return Err(DecodeError::reported(json)),
            _ => draft.token |= is_visible(&event.delta),
        }
        Ok(())
    }

    pub(super) fn whole(&mut self, json: &str, draft: &mut Draft) -> Result<(), DecodeError> {
        let response: Response<'_> = serde_json::from_str(json)?;
        if response.output.is_none() && !matches!(&*response.status, "incomplete" | "failed") {
            return Err(DecodeError::reported(json));
        }
        self.conclude(&response, "", json, draft)
    }

    fn announce(&mut self, index: Count, item: &Item<'_>, draft: &mut Draft) -> Result<(), DecodeError> {
        match &*item.r#type {
            "message" => {
                self.start_message(index, item, draft);
                return Ok(());
            }
            "function_call" => self.start_call(index, item, "", draft)?,
            // Reasoning, or a tool that the provider runs itself.
            _ => {}
        }
        draft.open(Block::at(index.or_zero()));
        Ok(())
    }

    fn start_message(&mut self, index: Count, item: &Item<'_>, draft: &mut Draft) {
        let is_new = draft.start_text(index.0, &item.id, item.phase.non_empty().filter(|phase| phase.len() <= 32));
        (self.messages.announced, self.messages.is_repeat, self.messages.from) = (true, !is_new, draft.text.len());
        if is_new {
            let is_commentary = &*item.phase == "commentary";
            if self.after_commentary && !is_commentary {
                draft.answer_from = draft.text.len();
            }
            self.after_commentary = is_commentary;
        }
    }

    fn finish_message(&mut self, index: Count, item: &Item<'_>, draft: &mut Draft) -> Result<(), DecodeError> {
        if !self.messages.announced {
            self.start_message(index, item, draft);
        }
        if !self.messages.streamed {
            read_parts(item.content, draft, Draft::push_text)?;
        } else if !self.messages.is_repeat {
            draft.order.name_text(Id::of(&item.id));
            compare_with_deltas(item, self.messages.from, draft);
        }
        if !self.messages.is_repeat && item.content.is_some_and(|content| content.get().contains("_citation")) {
            read_annotations(item, self.messages.from, draft);
        }
        self.after_commentary |= &*item.phase == "commentary" && !self.messages.is_repeat;
        // `finished` counts distinct messages, so a repeat adds to it only if none had finished.
        let is_counted = self.messages.is_repeat && self.messages.finished > 0;
        self.messages = Progress { finished: self.messages.finished + usize::from(!is_counted), ..Progress::default() };
        Ok(())
    }

    fn start_call(
        &mut self,
        index: Count,
        item: &Item<'_>,
        arguments: &str,
        draft: &mut Draft,
    ) -> Result<(), DecodeError> {
        let place = Id::of(&item.id).get().or(index.0);
        let mut call = Call::new(place, item.call_id(), &item.name, arguments);
        // An item that comes again at its index is the same call, even under a new `call_id`.
        let mut earlier = draft.calls.iter().zip(&self.calls).filter(|_| index.0.is_some() && !item.id.is_empty());
        if let Some((earlier, _)) = earlier.find(|(earlier, (at, _))| earlier.place == place && *at == index) {
            call.id.clone_from(&earlier.id);
        }
        draft.call(call, CallMetadata::default())?;
        self.calls.push((index, false));
        Ok(())
    }

    fn finish(&mut self, index: Count, item: &Item<'_>, draft: &mut Draft) -> Result<(), DecodeError> {
        match &*item.r#type {
            "message" => self.finish_message(index, item, draft)?,
            "reasoning" => {
                if !self.thoughts.streamed {
                    // The answer does not depend on these.
                    let _ = read_parts(item.summary, draft, Draft::push_reasoning).and(read_parts(
                        item.content,
                        draft,
                        Draft::push_reasoning,
                    ));
                }
                keep_reasoning(item, draft);
                self.thoughts = Progress { finished: self.thoughts.finished + 1, ..Progress::default() };
            }
            "function_call" => {
                let open = || self.calls.iter().zip(&draft.calls).enumerate().filter(|(_, ((_, whole), _))| !whole);
                let call = (open().find(|(_, ((known, _), _))| index.0.is_some() && *known == index))
                    .or_else(|| open().find(|(_, (_, call))| call.id == *item.call_id));
                self.finish_call(call.map_or(self.calls.len(), |(call, _)| call), index, item, draft)?;
            }
            _ => {}
        }
        Ok(())
    }

    fn finish_call(
        &mut self,
        call: usize,
        index: Count,
        item: &Item<'_>,
        draft: &mut Draft,
    ) -> Result<(), DecodeError> {
        let arguments = fields::arguments(item.arguments)?;
        if call >= self.calls.len() {
            self.start_call(index, item, &arguments, draft)?;
        }
        let (Some((_, is_whole)), Some(known)) = (self.calls.get_mut(call), draft.calls.get(call)) else {
            return Ok(());
        };
        if !std::mem::replace(is_whole, true) {
            draft.replace_arguments(call, &arguments);
            return Ok(());
        }
        // The final response must agree with the finished item.
        let is_same_tool = item.name.is_empty() || known.name == *item.name;
        match fuller(known.arguments.as_str(), &arguments).filter(|_| is_same_tool) {
            Some(fuller) if fuller == known.arguments.as_str() => {}
            Some(_) => draft.replace_arguments(call, &arguments),
            None => draft.order.report_splice(),
        }
        Ok(())
    }

    /// Which call is meant by the one at `position` in the final response. Some servers give it a new id there.
    fn listed_call(&self, position: usize, item: &Item<'_>, draft: &Draft) -> usize {
        let has_its_id = |call: &Call| call.id == item.call_id();
        if draft.calls.get(position).is_some_and(has_its_id) || !draft.calls.iter().any(has_its_id) {
            return position.min(self.calls.len());
        }
        let mut calls = draft.calls.iter().zip(&self.calls);
        calls.position(|(call, (_, is_whole))| has_its_id(call) && !is_whole).unwrap_or(self.calls.len())
    }

    /// `event` names the status if the response does not.
    fn conclude(
        &mut self,
        response: &Response<'_>,
        event: &str,
        json: &str,
        draft: &mut Draft,
    ) -> Result<(), DecodeError> {
        openai_usage::read(response.usage, &mut draft.usage);
        draft.name_model(&response.model);
        if response.error.is_some() {
            DecodeError::check(json)?;
        }
        let (mut messages, mut thoughts, mut calls) = (0.., 0.., 0_usize..);
        for item in response.output.iter().flat_map(List::iter) {
            match &*item.r#type {
                "message" if messages.next() < Some(self.messages.finished) => {}
                "reasoning" if thoughts.next() < Some(self.thoughts.finished) => {}
                "function_call" => {
                    let call = self.listed_call(calls.next().unwrap_or_default(), item, draft);
                    self.finish_call(call, Count(None), item, draft)?;
                }
                _ => self.finish(Count(None), item, draft)?,
            }
        }
        // The final response knows only the last generation.
        let streamed = || draft.calls.iter().map(|call| &call.id).collect::<BTreeSet<_>>().len();
        let lacks_a_message = (1..self.messages.finished).contains(&messages.start) && lists_less_text(response, draft);
        if lacks_a_message || (calls.start > 0 && streamed() > calls.start) {
            draft.order.report_splice();
        }
        let Incomplete { reason } = optional(response.incomplete_details).unwrap_or_default();
        let status = if matches!(event, "" | "completed" | "done") { &response.status } else { event };
        match status {
            "queued" | "in_progress" if event.is_empty() => return Err(DecodeError::stopped(status, "")),
            "incomplete" => draft.stop(Stop::Length),
            _ => finish::read(status, "", draft)?,
        }
        finish::read(&reason, "", draft)?;
        draft.stop(Stop::Done);
        Ok(())
    }
}

impl Item<'_> {
    fn call_id(&self) -> &str {
        self.call_id.non_empty().unwrap_or(&self.id)
    }
}

/// The item's text starts at `from`.
fn read_annotations(item: &Item<'_>, mut from: usize, draft: &mut Draft) {
    for part in optional::<List<Part<'_>>>(item.content).unwrap_or_default().iter() {
        draft.citations.add_annotations(part.annotations, from);
        from += part.text.len();
    }
}

/// Compares the text that deltas brought, which starts at `from`, with that of their finished item.
fn compare_with_deltas(item: &Item<'_>, from: usize, draft: &mut Draft) {
    let parts: List<Part<'_>> = optional(item.content).unwrap_or_default();
    let mut parts = parts.iter();
    let (Some(Part { text: whole, .. }), None) = (parts.next(), parts.next()) else { return };
    let streamed = draft.text.get(from..).unwrap_or_default();
    if whole.is_empty() || streamed.is_empty() {
        return;
    }
    if let Some(missing) = whole.strip_prefix(streamed) {
        draft.push_text(missing);
    } else if streamed.strip_suffix(&**whole).is_some_and(|extra| is_visible(extra) && !extra.contains("</")) {
        // What came first is another generation's, unless it is reasoning in tags that the server removed afterwards.
        draft.order.report_splice();
    } else if !streamed.contains(['<', char::REPLACEMENT_CHARACTER]) && !letters(streamed).eq(letters(whole)) {
        // Deltas were lost or sent twice. Servers do tidy the finished text, but only of tags and broken characters.
        draft.order.report_splice();
    }
}

/// Whether the final response has less of an answer than the stream had. Some servers list all messages as one.
fn lists_less_text(response: &Response<'_>, draft: &Draft) -> bool {
    let length = |item: &Item<'_>| {
        let parts: List<Part<'_>> = optional(item.content).unwrap_or_default();
        parts.iter().map(|part| letters(&part.text).count()).sum::<usize>()
    };
    let messages = response.output.iter().flat_map(List::iter).filter(|item| &*item.r#type == "message");
    let streamed = letters(draft.text.get(draft.answer_from..).unwrap_or_default()).count();
    draft.calls.is_empty() && (1..streamed).contains(&messages.map(length).sum())
}

fn letters(text: &str) -> impl Iterator<Item = char> {
    text.chars().filter(|c| c.is_alphanumeric())
}

fn read_parts(parts: Raw<'_>, draft: &mut Draft, add: fn(&mut Draft, &str)) -> Result<(), DecodeError> {
    match serde_json::from_str::<Loose<'_, Part<'_>>>(parts.map_or("null", |parts| parts.get()))? {
        Loose::Text(text) => add(draft, &text),
        Loose::List(parts) => parts.iter().for_each(|part| {
            add(draft, &part.text);
            draft.push_refusal(&part.refusal);
        }),
        _ => {}
    }
    Ok(())
}

/// Nothing is stored at the provider, so reasoning can go back only if it came encrypted.
fn keep_reasoning(item: &Item<'_>, draft: &mut Draft) {
    draft.token |= !item.encrypted_content.is_empty();
    if let Some(encrypted) = item.encrypted_content.non_empty().filter(|_| draft.in_tool_loop) {
        let summary = item.summary.and_then(|summary| parse_bounded(summary.get())).unwrap_or_else(|| json!([]));
        let mut kept = json!({ "type": "reasoning", "summary": summary, "encrypted_content": encrypted });
        if let Some(id) = item.id.non_empty() {
            kept["id"] = id.into();
        }
        let kept = kept.to_string();
        draft.count_bytes(kept.len());
        draft.mark(Marked::Item(kept));
    }
}
