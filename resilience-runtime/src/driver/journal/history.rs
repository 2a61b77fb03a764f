//! What a journal's entries add up to.

use super::entry::{ApprovalRequest, Entry, Returned, Started, Stored, Verdict, damaged};
use crate::driver::accept::Accepted;
use crate::store::Status;
use crate::types::{Effect, EffectState, Failure, Message, Part, Role, ToolCall, ToolResult};

#[derive(Default)]
pub(crate) struct History {
    pub(crate) turns: Vec<Turn>,
    pub(super) answer: Option<Accepted>,
    /// A digest of the system text under which the answer was given, if that was recorded.
    pub(super) system: Option<String>,
}

pub(crate) struct Turn {
    message: Message,
    pub(crate) calls: Vec<Call>,
}

pub(crate) struct Call {
    pub(crate) asked: ToolCall,
    pub(crate) effect: Option<Started>,
    /// The effect has started, and nobody knows how it ended.
    pub(crate) in_doubt: bool,
    pub(crate) result: Option<Returned>,
    /// The key of the earlier effect whose result this call was given.
    repeat_of: Option<String>,
    /// The latest request for its approval, and the decision on that.
    pub(crate) approval: Option<(ApprovalRequest, Option<Verdict>)>,
    pub(crate) reading: Option<Reading>,
}

/// What today's tool makes of a call's arguments.
pub(crate) struct Reading {
    /// A digest that equal values share. It is never stored, so it is free to change.
    pub(crate) meaning: String,
    /// What [`ApprovalRequest::binding`] must be.
    pub(crate) binding: String,
    pub(crate) repeatable: bool,
    pub(crate) needs_approval: bool,
}

impl Call {
    /// Its request for approval, if a decision on that could still matter.
    pub(crate) fn undecided(&self) -> Option<&ApprovalRequest> {
        let (request, verdict) = self.approval.as_ref()?;
        (verdict.is_none() && self.result.is_none()).then_some(request)
    }

    /// Whether its service would know a second run for the first.
    pub(crate) fn was_keyed(&self) -> bool {
        self.effect.as_ref().is_some_and(|effect| effect.keyed)
    }

    /// Its effect and the result, if it is a side effect that is known to have happened.
    pub(crate) fn done(&self) -> Option<(&Started, &Returned)> {
        Some((self.effect.as_ref()?, self.result.as_ref().filter(|result| !result.is_error)?))
    }
}

impl History {
    pub(crate) fn replay(entries: &[String]) -> Result<Self, Failure> {
        let mut history = Self::default();
        for text in entries {
            let Stored { starts_over, entry, .. } = Entry::decode(text)?;
            if starts_over {
                history = Self::default();
            }
            history.apply(history.as_marked_repeat(&entry).unwrap_or(entry))?;
        }
        Ok(history)
    }

    /// The first release stored a repeat as a bare copy of the first result, for a call that had not started.
    fn as_marked_repeat(&self, entry: &Entry) -> Option<Entry> {
        let Entry::Returned { call, result: copy @ Returned { is_error: false, .. }, repeat_of: None } = entry else {
            return None;
        };
        let asked = &self.latest_calls().get(*call).filter(|call| call.effect.is_none())?.asked;
        let (_, (first, _)) = (self.calls_of(&asked.name))
            .filter_map(|earlier| Some((earlier, earlier.done().filter(|(_, result)| result.content == copy.content)?)))
            .min_by_key(|(earlier, _)| earlier.asked.arguments != asked.arguments)?;
        Some(Entry::Returned { call: *call, result: Returned::repeat(copy), repeat_of: Some(first.key.clone()) })
    }

    pub(crate) fn apply(&mut self, entry: Entry) -> Result<(), Failure> {
        match entry {
            Entry::Turn { message } => {
                let unrun = |asked: &ToolCall| Call {
                    asked: asked.clone(),
                    effect: None,
                    in_doubt: false,
                    result: None,
                    repeat_of: None,
                    approval: None,
                    reading: None,
                };
                self.turns.push(Turn { calls: message.calls().map(unrun).collect(), message });
                self.answer = None;
            }
            Entry::Started { call, effect, .. } => {
                let call = self.call_mut(call)?;
                (call.effect, call.in_doubt) = (Some(effect), true);
            }
            Entry::Returned { call, result, repeat_of } => {
                let call = self.call_mut(call)?;
                (call.result, call.in_doubt, call.repeat_of) = (Some(result), false, repeat_of);
            }
            Entry::Cleared { call } => self.call_mut(call)?.in_doubt = false,
            Entry::ApprovalRequested { call, request } => self.call_mut(call)?.approval = Some((request, None)),
            Entry::Decided { call, verdict, .. } => {
                self.call_mut(call)?.approval.as_mut().ok_or_else(|| damaged("decides no request"))?.1 = Some(verdict);
            }
            Entry::Answer { answer, system } => (self.answer, self.system) = (Some(answer), system),
        }
        Ok(())
    }

    fn call_mut(&mut self, position: usize) -> Result<&mut Call, Failure> {
        self.turns.last_mut().and_then(|turn| turn.calls.get_mut(position)).ok_or_else(|| damaged("names no call"))
    }

    pub(crate) fn latest_calls(&self) -> &[Call] {
        self.turns.last().map_or(&[], |turn| &turn.calls)
    }

    pub(super) fn calls(&self) -> impl Iterator<Item = &Call> {
        self.turns.iter().flat_map(|turn| &turn.calls)
    }

    pub(super) fn calls_of<'a>(&'a self, tool: &'a str) -> impl Iterator<Item = &'a Call> {
        self.calls().filter(move |call| call.asked.name == tool)
    }

    /// The status under which the store keeps an unfinished journal with this history.
    pub(super) fn status(&self) -> Status {
        if self.latest_calls().iter().any(|call| call.in_doubt) { Status::InDoubt } else { self.status_without_doubt() }
    }

    /// The status once the effect that is running, or in doubt, has been accounted for.
    pub(crate) fn status_without_doubt(&self) -> Status {
        let last_expiry = self.latest_calls().iter().filter_map(Call::undecided).map(|asked| asked.expires_at).max();
        last_expiry.map_or(Status::Open, |until| Status::Awaiting { until })
    }

    pub(super) fn has_started_an_effect(&self) -> bool {
        self.calls().any(|call| call.effect.is_some())
    }

    /// For each call that was not run because it was a repeat, the effect that it repeated.
    pub(crate) fn repeats(&self) -> Vec<Effect> {
        let repeated = |call: &Call| {
            Some(Effect { key: call.repeat_of.clone()?, tool: call.asked.name.clone(), state: EffectState::Done })
        };
        self.calls().filter_map(repeated).collect()
    }

    /// The side effects that happened, or may have.
    pub(crate) fn effects(&self) -> Vec<Effect> {
        let effect = |call: &Call| {
            let state = match &call.result {
                Some(result) if !result.is_error => EffectState::Done,
                _ if call.in_doubt => EffectState::InDoubt,
                _ => return None,
            };
            Some(Effect { tool: call.asked.name.clone(), key: call.effect.as_ref()?.key.clone(), state })
        };
        self.calls().filter_map(effect).collect()
    }

    /// Adds each turn and its results to a conversation.
    pub(crate) fn extend_transcript(&self, messages: &mut Vec<Message>) {
        let result = |call: &Call| {
            let Returned { content, is_error, reports_failure, images } = call.result.clone()?;
            Some(Part::ToolResult(ToolResult {
                id: call.asked.id.clone(),
                name: call.asked.name.clone(),
                content,
                is_error: is_error || reports_failure,
                images,
            }))
        };
        for turn in &self.turns {
            messages.extend([
                turn.message.clone(),
                Message::new(Role::Tool, turn.calls.iter().filter_map(result).collect()),
            ]);
        }
    }
}
