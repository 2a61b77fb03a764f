//! What a call does next, given its journal. There is no I/O here, and a resumed call follows the same rules as a new one.

use super::entry::{Entry, Returned, Started, Verdict};
use super::gate::{Gate, Gates, is_read_differently};
use super::history::{Call, History};
use crate::types::Digest;

/// What today's tools make of one call of the latest turn.
#[derive(Clone)]
pub(crate) enum Request {
    /// The call has no such tool. It holds what the model is told.
    Unknown(String),
    /// The arguments are invalid. It holds what the model is told.
    Invalid(String),
    ReadOnly,
    SideEffect {
        keyed: bool,
        repeatable: bool,
        /// The digest that [`Started::arguments`] holds.
        arguments: String,
    },
}

/// Each number is a position among the calls of the latest turn.
#[derive(Debug)]
pub(crate) enum Action {
    /// Add this entry. Nothing runs.
    Record(Entry),
    /// Run these together, and record their results.
    RunReadOnly(Vec<usize>),
    /// Journal `started`, run the tool, and journal its result.
    RunEffect { call: usize, started: Started, was_in_doubt: bool },
    /// Fail: the effect may have happened, and it is not safe to run it again.
    FailInDoubt(usize),
    /// Fail: the call has been approved, or may yet be, and its tool has gone.
    FailWithoutTool(usize),
    /// Journal a request for the call's approval.
    RequestApproval(usize),
    /// Tell the model this, since the call was not approved.
    Deny(usize, String),
    /// Nothing more can run until a request is decided or expires.
    AwaitApproval,
    /// Every call has a result.
    AskModel,
}

/// `requests` has one item for each call of the latest turn, and `journal` is the journal's id.
///
/// Reads come before side effects unless `one_at_a_time` is set. A side effect never passes an earlier call that waits.
pub(crate) fn next(history: &History, journal: &str, requests: &[Request], one_at_a_time: bool) -> Action {
    let gates = Gates::of(history);
    let calls = history.latest_calls().iter().zip(requests).enumerate();
    let pending = calls.filter(|(_, (call, _))| call.result.is_none());
    let (mut invalid, mut ask, mut denied, mut reads, mut effect) = (None, None, None, Vec::new(), None);
    let (mut waits, mut has_doubt) = (false, false);
    for (position, (call, request)) in pending {
        let gate = match request {
            // Only a service that has had the key both times can tell a second run from a second effect.
            Request::SideEffect { keyed: true, .. }
                if call.in_doubt && call.was_keyed() && !is_read_differently(call) =>
            {
                has_doubt = true;
                Gate::Open
            }
            _ if call.in_doubt => return Action::FailInDoubt(position),
            Request::Unknown(_) if matches!(call.approval, Some((_, None | Some(Verdict::Approved { .. })))) => {
                return Action::FailWithoutTool(position);
            }
            Request::Unknown(why) | Request::Invalid(why) => {
                invalid = invalid.or(Some((position, why)));
                continue;
            }
            _ => gates.before(call),
        };
        let is_next = effect.is_none() && !waits;
        match (gate, request) {
            (gate, Request::SideEffect { keyed, repeatable, arguments })
                if gate == Gate::Open || (!repeatable && is_repeat(history, call, arguments)) =>
            {
                if is_next || call.in_doubt {
                    effect = Some((position, call, *keyed, *repeatable, arguments));
                }
            }
            (Gate::Open, _) if !one_at_a_time || (is_next && reads.is_empty()) => reads.push(position),
            (Gate::Open, _) => {}
            (Gate::Ask, _) => (ask, waits) = (ask.or(Some(position)), true),
            (Gate::Wait, _) => waits = true,
            (Gate::Denied(why), _) => denied = denied.or(Some((position, why))),
        }
    }
    if let Some((position, invalid)) = invalid {
        return Action::Record(Entry::returned(position, Returned::error(invalid.clone())));
    }
    // The store lists a journal's requests only if they were written while nothing was in doubt.
    if let Some(position) = ask.filter(|_| !has_doubt) {
        return Action::RequestApproval(position);
    }
    if let Some((position, why)) = denied {
        return Action::Deny(position, why);
    }
    if !reads.is_empty() {
        return Action::RunReadOnly(reads);
    }
    let Some((position, call, keyed, repeatable, arguments)) = effect else {
        return if waits { Action::AwaitApproval } else { Action::AskModel };
    };
    let started = if let Some(earlier) = &call.effect {
        Started { keyed, ..earlier.clone() }
    } else if !repeatable && let Some((first, result)) = equal_effect(history, call, arguments) {
        let (result, repeat_of) = (Returned::repeat(result), Some(first.key.clone()));
        return Action::Record(Entry::Returned { call: position, result, repeat_of });
    } else {
        Started { key: next_key(history, journal, &call.asked.name), keyed, arguments: arguments.clone() }
    };
    Action::RunEffect { call: position, started, was_in_doubt: call.in_doubt }
}

/// Whether `call` will be answered with an earlier effect's result. Nothing then runs, so nobody need be asked.
fn is_repeat(history: &History, call: &Call, arguments: &str) -> bool {
    call.effect.is_none() && equal_effect(history, call, arguments).is_some()
}

/// The effect that has happened with the same arguments as `call`, and its result.
fn equal_effect<'a>(history: &'a History, call: &'a Call, arguments: &str) -> Option<(&'a Started, &'a Returned)> {
    history.calls_of(&call.asked.name).find_map(|earlier| {
        // The stored digest rounds long decimals, so it decides only where the arguments could not be read again.
        let means_the_same =
            earlier.reading.as_ref().zip(call.reading.as_ref()).map(|(earlier, now)| earlier.meaning == now.meaning);
        earlier.done().filter(|(started, _)| means_the_same.unwrap_or(started.arguments == arguments))
    })
}

/// Services remember this key, so it must never change. Effects that were rejected count too.
fn next_key(history: &History, journal: &str, tool: &str) -> String {
    let ordinal = history.calls_of(tool).filter(|call| call.effect.is_some()).count() as u64;
    Digest::new("effect 1").part(journal).part(tool).part(ordinal.to_be_bytes()).finish()
}
