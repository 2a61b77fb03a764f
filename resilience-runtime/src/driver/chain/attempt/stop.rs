//! Ends an answer at its first `stop` sequence, since not every model can be told of them.

use crate::wire::{Reply, Stop};

/// Where the first sequence starts, at `from` or later.
fn first(text: &str, from: usize, sequences: &[String]) -> Option<usize> {
    let rest = text.get(from..)?;
    sequences.iter().filter_map(|sequence| rest.find(sequence)).min().map(|at| from + at)
}

/// Whether the text holds a sequence, given that its first `searched` bytes held none.
pub(super) fn is_reached(text: &str, searched: usize, sequences: &[String]) -> bool {
    let longest = sequences.iter().map(String::len).max().unwrap_or_default();
    first(text, text.floor_char_boundary(searched.saturating_sub(longest)), sequences).is_some()
}

/// The part of an unfinished answer that no sequence can take back. `shown` bytes of it were that before.
pub(super) fn settled<'t>(text: &'t str, shown: usize, sequences: &[String]) -> &'t str {
    let longest = sequences.iter().map(String::len).max().unwrap_or_default();
    let has_reached_one = |rest: &str| sequences.iter().any(|sequence| rest.starts_with(sequence));
    // Otherwise all that follows a sequence would be searched again for each token.
    if text.get(shown..).is_some_and(has_reached_one) {
        return &text[..shown];
    }
    let may_begin_one = |rest: &str| sequences.iter().any(|sequence| sequence.starts_with(rest));
    let open = (shown.max(text.len().saturating_sub(longest))..text.len())
        .find(|at| text.get(*at..).is_some_and(may_begin_one));
    &text[..open.into_iter().chain(first(text, shown, sequences)).min().unwrap_or(text.len())]
}

/// A turn with tool calls is left whole, since it must go back as it was written.
#[cold]
pub(super) fn cut(reply: &mut Reply, sequences: &[String]) {
    if let Some(at) = first(&reply.text, 0, sequences).filter(|_| reply.calls.is_empty()) {
        reply.text.truncate(at);
        let text = &reply.text;
        reply.generation.citations.retain(|cited| cited.passage.as_ref().is_none_or(|part| text.contains(part)));
        if reply.stop == Stop::Length {
            reply.stop = Stop::Done;
        }
    }
}
