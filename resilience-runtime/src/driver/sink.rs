//! The queue between a streamed call and its reader.
//!
//! The call never waits for the reader, so no clock can mistake a slow reader for a stalled provider. What the
//! reader has not taken is merged, and is bounded as the answer itself is.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};
use std::task::{Context, Waker};

use super::CompiledSchema;
use crate::types::{Approval, ToolCall, ToolOutcome, ToolResult, lock};

/// With this many items waiting, the reader is behind.
const BEHIND: usize = 32;

pub(crate) enum StreamItem {
    Text(String),
    Reasoning(String),
    Restart,
    /// The call, and its arguments after repair.
    ToolStarted(Box<(ToolCall, serde_json::Value)>),
    ToolFinished(Box<ToolResult>, ToolOutcome),
    ToolDenied(Box<ToolCall>),
    AwaitingApproval(Box<Approval>),
}

#[derive(Clone, Default)]
pub(crate) struct Sink(Arc<Mutex<Queue>>);

#[derive(Default)]
struct Queue {
    items: VecDeque<StreamItem>,
    reader: Option<Waker>,
    schema: Option<Arc<CompiledSchema>>,
    /// Text has been queued since the last restart.
    has_text: bool,
    /// That text belongs to an attempt or turn that is over.
    is_outdated: bool,
    /// The model's current turn has delivered text.
    turn_has_text: bool,
}

impl Sink {
    pub(crate) fn set_schema(&self, schema: Option<Arc<CompiledSchema>>) {
        lock(&self.0).schema = schema;
    }

    pub(crate) fn schema(&self) -> Option<Arc<CompiledSchema>> {
        lock(&self.0).schema.clone()
    }

    /// Marks the start of another answer. The reader hears of it only once there is something to show instead.
    pub(super) fn begin_answer(&self) {
        let mut queue = lock(&self.0);
        queue.is_outdated = queue.has_text;
    }

    /// Marks the end of a turn that asked for tools. Its text was no answer, so another may follow it.
    pub(super) fn end_turn(&self) {
        lock(&self.0).turn_has_text = false;
    }

    pub(super) fn turn_has_text(&self) -> bool {
        lock(&self.0).turn_has_text
    }

    pub(super) fn write(&self, text: &str, reasoning: &str) {
        if !text.is_empty() || !reasoning.is_empty() {
            self.change(|queue| queue.write(text, reasoning));
        }
    }

    /// Replaces whatever was written with an answer that no model streamed.
    pub(crate) fn substitute(&self, text: &str) {
        self.begin_answer();
        self.change(|queue| queue.write(text, ""));
    }

    pub(super) fn push(&self, item: StreamItem) {
        self.change(|queue| queue.items.push_back(item));
    }

    /// The next item. If there is none, the task is woken when there is.
    pub(crate) fn take(&self, cx: &Context<'_>) -> Option<StreamItem> {
        let mut queue = lock(&self.0);
        let item = queue.items.pop_front();
        if item.is_none() {
            queue.reader = Some(cx.waker().clone());
        }
        item
    }

    fn change(&self, change: impl FnOnce(&mut Queue)) {
        let mut queue = lock(&self.0);
        change(&mut queue);
        let reader = queue.reader.take();
        drop(queue);
        if let Some(reader) = reader {
            reader.wake();
        }
    }
}

impl Queue {
    fn write(&mut self, text: &str, reasoning: &str) {
        if std::mem::take(&mut self.is_outdated) {
            if self.items.len() >= BEHIND {
                self.items.retain(|item| {
                    !matches!(item, StreamItem::Text(_) | StreamItem::Reasoning(_) | StreamItem::Restart)
                });
            }
            self.items.push_back(StreamItem::Restart);
            self.has_text = false;
        }
        self.append(reasoning, true);
        self.append(text, false);
        self.has_text |= !text.is_empty();
        self.turn_has_text |= !text.is_empty();
    }

    fn append(&mut self, more: &str, is_reasoning: bool) {
        if more.is_empty() {
            return;
        }
        if self.items.len() >= BEHIND {
            for item in self.items.iter_mut().rev() {
                match (item, is_reasoning) {
                    (StreamItem::Text(waiting), false) | (StreamItem::Reasoning(waiting), true) => {
                        return waiting.push_str(more);
                    }
                    (StreamItem::Text(_) | StreamItem::Reasoning(_), _) => {}
                    _ => break,
                }
            }
        }
        self.items.push_back(if is_reasoning {
            StreamItem::Reasoning(more.to_owned())
        } else {
            StreamItem::Text(more.to_owned())
        });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reader_who_is_behind_gets_merged_text_and_none_that_is_outdated() {
        let sink = Sink::default();
        (0..10_000).for_each(|_| sink.write("old", "hm"));
        assert!(lock(&sink.0).items.len() <= BEHIND + 2);
        sink.begin_answer();
        sink.write("new", "");
        let items = &mut lock(&sink.0).items;
        assert!(matches!(items.make_contiguous(), [StreamItem::Restart, StreamItem::Text(text)] if text == "new"));
    }
}
