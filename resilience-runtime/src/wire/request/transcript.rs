//! Makes the roles of a conversation alternate, as strict servers and chat templates require.
//!
//! A re-ask after an empty answer puts a user's turn straight after another, or after a tool's result.

use crate::types::{Message, Part, Prefix, Role};

/// Stands between a tool's result and a user's turn.
const NO_ANSWER: &str = "(no answer)";

pub(super) struct Alternating {
    pub(super) messages: Vec<Message>,
    /// For each message, its position in the original conversation.
    pub(super) positions: Vec<usize>,
}

/// `None` if the conversation can be sent as it is. `prefix` is moved to where its end comes to stand.
pub(super) fn alternate(original: &[Message], prefix: &mut Option<Prefix>) -> Option<Alternating> {
    let is_in_order = |pair: &[Message]| !merges(&pair[0], &pair[1]) && !lacks_answer(&pair[0], &pair[1]);
    if original.windows(2).all(is_in_order) && !original.iter().any(is_empty_answer) {
        return None;
    }
    let (mut messages, mut positions) = (Vec::<Message>::new(), Vec::new());
    let written = *prefix;
    for (position, message) in original.iter().enumerate() {
        let follows_prefix =
            written.is_some_and(|it| it.messages <= position) && *prefix == Some(Prefix::of_all(&messages));
        match messages.last_mut() {
            _ if is_empty_answer(message) => {}
            // Text that may change must not be joined to the text that is cached.
            Some(last) if merges(last, message) && follows_prefix => last.parts.extend_from_slice(&message.parts),
            Some(last) if merges(last, message) => append(last, message),
            last => {
                if last.is_some_and(|last| lacks_answer(last, message)) {
                    messages.push(Message::assistant(NO_ANSWER));
                    positions.push(position);
                }
                messages.push(message.clone());
                positions.push(position);
            }
        }
        if let Some(parts) = written.and_then(|prefix| prefix.ends_in(position)) {
            let all = Prefix::of_all(&messages);
            *prefix =
                Some(Prefix { parts: all.parts.saturating_sub(message.parts.len().saturating_sub(parts)), ..all });
        }
    }
    Some(Alternating { messages, positions })
}

/// A turn with provider metadata goes back exactly as it was written.
fn merges(first: &Message, second: &Message) -> bool {
    first.role == second.role && first.native.is_none() && second.native.is_none()
}

fn lacks_answer(first: &Message, second: &Message) -> bool {
    first.role == Role::Tool && second.role == Role::User
}

fn is_empty_answer(message: &Message) -> bool {
    let is_blank = |part: &Part| matches!(part, Part::Text(text) if text.trim().is_empty());
    message.role == Role::Assistant && message.parts.iter().all(is_blank)
}

/// Texts that meet become one, since some servers take only a string.
fn append(message: &mut Message, next: &Message) {
    let mut parts = &next.parts[..];
    if let (Some(Part::Text(text)), [Part::Text(more), rest @ ..]) = (message.parts.last_mut(), parts) {
        text.extend(["\n\n", more]);
        parts = rest;
    }
    message.parts.extend_from_slice(parts);
}
