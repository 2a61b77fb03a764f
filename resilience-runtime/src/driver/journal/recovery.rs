//! What a call does next, given its journal. There is no I/O here, and a resumed call follows the same rules as a new one.

use super::entry::{Entry, Returned, Started};
use super::history::{Call, History};
use crate::types::Digest;

/// What today's tools make of one call of the latest turn.
pub(crate) enum Request {
    /// The tool is unknown or the arguments are invalid. It holds what the model is told.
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
    /// Every call has a result.
    AskModel,
}

/// `requests` has one item for each call of the latest turn, and `journal` is the journal's id.
pub(crate) fn next(history: &History, journal: &str, requests: &[Request]) -> Action {
    let calls = history.latest_calls().iter().zip(requests).enumerate();
    let pending = calls.filter(|(_, (call, _))| call.result.is_none());
    let (mut invalid, mut reads, mut effect) = (None, Vec::new(), None);
    for (position, (call, request)) in pending {
        match request {
            // Only a service that has had the key both times can tell a second run from a second effect.
            Request::SideEffect { keyed, repeatable, arguments } if !call.in_doubt || (*keyed && call.was_keyed()) => {
                effect.get_or_insert((position, call, *keyed, *repeatable, arguments));
            }
            _ if call.in_doubt => return Action::FailInDoubt(position),
            Request::Invalid(why) => invalid = invalid.or(Some((position, why))),
            _ => reads.push(position),
        }
    }
    if let Some((position, invalid)) = invalid {
        return Action::Record(Entry::returned(position, Returned::error(invalid.clone())));
    }
    if !reads.is_empty() {
        return Action::RunReadOnly(reads);
    }
    let Some((position, call, keyed, repeatable, arguments)) = effect else { return Action::AskModel };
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

/// The effect that has happened with the same arguments as `call`, and its result.
fn equal_effect<'a>(history: &'a History, call: &'a Call, arguments: &str) -> Option<(&'a Started, &'a Returned)> {
    history.calls_of(&call.asked.name).find_map(|earlier| {
        // The stored digest rounds long decimals, so it decides only where the arguments could not be read again.
        let means_the_same = earlier.meaning.as_ref().zip(call.meaning.as_ref()).map(|(earlier, now)| earlier == now);
        earlier.done().filter(|(started, _)| means_the_same.unwrap_or(started.arguments == arguments))
    })
}

/// Services remember this key, so it must never change. Effects that were rejected count too.
fn next_key(history: &History, journal: &str, tool: &str) -> String {
    let ordinal = history.calls_of(tool).filter(|call| call.effect.is_some()).count() as u64;
    Digest::new("effect 1").part(journal).part(tool).part(ordinal.to_be_bytes()).finish()
}
