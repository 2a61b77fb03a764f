//! The queue between a streamed call and its reader.
//!
//! The call never waits for the reader, so no clock can mistake a slow reader for a stalled provider. What the
//! reader has not taken is merged, and is bounded as the answer itself is.

mod list;

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock};
use std::task::{Context, Waker};

use resilience_policy::Policy;

use self::list::{AnyItem, DecodeItem, List};
use super::CompiledSchema;
use crate::output::ValidJson;
use crate::types::{Approval, ToolCall, ToolOutcome, ToolResult, lock};

/// With this many items waiting, the reader is behind.
const BEHIND: usize = 32;

pub(crate) enum StreamItem {
    Text(String),
    Item(AnyItem),
    Reasoning(String),
    Restart,
    /// The call, and its arguments after repair.
    ToolStarted(Box<(ToolCall, serde_json::Value)>),
    ToolFinished(Box<ToolResult>, ToolOutcome),
    ToolDenied(Box<ToolCall>),
    AwaitingApproval(Box<Approval>),
}

#[derive(Clone, Default)]
pub(crate) struct Sink(Arc<Shared>);

#[derive(Default)]
struct Shared {
    queue: Mutex<Queue>,
    /// Set if the reader gets items in place of text. Its lock is apart, so that reading one never holds the reader up.
    list: OnceLock<Box<Mutex<List>>>,
}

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
    /// Makes this the stream of a list. It comes before [`Self::prepare`].
    pub(crate) fn give_items(&self, decode: DecodeItem) {
        self.0.list.get_or_init(|| Box::new(Mutex::new(List::new(decode))));
    }

    fn list(&self) -> Option<MutexGuard<'_, List>> {
        self.0.list.get().map(|list| lock(list))
    }

    pub(crate) fn prepare(&self, schema: Option<Arc<CompiledSchema>>, policy: &Policy) {
        if let Some(mut list) = self.list() {
            list.prepare(schema.clone(), policy);
        }
        lock(&self.0.queue).schema = schema;
    }

    pub(crate) fn schema(&self) -> Option<Arc<CompiledSchema>> {
        lock(&self.0.queue).schema.clone()
    }

    /// Marks the start of another answer. The reader hears of it only once there is something to show instead.
    pub(super) fn begin_answer(&self) {
        if let Some(mut list) = self.list() {
            return list.begin_answer();
        }
        let mut queue = lock(&self.0.queue);
        queue.is_outdated = queue.has_text;
    }

    /// Marks the end of a turn that asked for tools. Its text was no answer, so another may follow it.
    pub(super) fn end_turn(&self) {
        lock(&self.0.queue).turn_has_text = false;
    }

    pub(super) fn turn_has_text(&self) -> bool {
        lock(&self.0.queue).turn_has_text
    }

    pub(super) fn is_committed_to_items(&self) -> bool {
        self.list().is_some_and(|list| list.is_committed())
    }

    pub(super) fn write(&self, text: &str, reasoning: &str) {
        if text.is_empty() && reasoning.is_empty() {
            return;
        }
        let Some((starts_over, items)) = self.list().map(|mut list| list.write(text)) else {
            return self.change(|queue| queue.write(text, reasoning));
        };
        self.change(|queue| {
            queue.append(reasoning, true);
            if starts_over {
                queue.restart();
            }
            queue.items.extend(items.into_iter().map(StreamItem::Item));
        });
    }

    /// Whether the answer can follow what the reader has: it begins with the given items, or they are now taken back.
    pub(super) fn reconcile(&self, answer: &ValidJson) -> bool {
        self.list().is_none_or(|list| list.agrees_with(answer)) || self.take_back_items()
    }

    fn take_back_items(&self) -> bool {
        let is_taken_back = self.list().is_some_and(|mut list| list.take_back());
        if is_taken_back {
            self.change(Queue::restart);
        }
        is_taken_back
    }

    /// Replaces whatever was written with an answer that no model streamed.
    pub(crate) fn substitute(&self, text: &str) {
        if self.0.list.get().is_some() {
            // The reader takes the items from the answer itself.
            self.take_back_items();
            return;
        }
        self.begin_answer();
        self.change(|queue| queue.write(text, ""));
    }

    pub(super) fn push(&self, item: StreamItem) {
        self.change(|queue| queue.items.push_back(item));
    }

    /// The next item. If there is none, the task is woken when there is.
    pub(crate) fn take(&self, cx: &Context<'_>) -> Option<StreamItem> {
        let mut queue = lock(&self.0.queue);
        let item = queue.items.pop_front();
        if item.is_none() {
            queue.reader = Some(cx.waker().clone());
        }
        item
    }

    fn change(&self, change: impl FnOnce(&mut Queue)) {
        let mut queue = lock(&self.0.queue);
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
            self.restart();
        }
        self.append(reasoning, true);
        self.append(text, false);
        self.has_text |= !text.is_empty();
        self.turn_has_text |= !text.is_empty();
    }

    fn restart(&mut self) {
        use StreamItem::{Item, Reasoning, Restart, Text};
        if self.items.len() >= BEHIND {
            self.items.retain(|item| !matches!(item, Text(_) | Item(_) | Reasoning(_) | Restart));
        }
        self.items.push_back(Restart);
        self.has_text = false;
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
        assert!(lock(&sink.0.queue).items.len() <= BEHIND + 2);
        sink.begin_answer();
        sink.write("new", "");
        let items = &mut lock(&sink.0.queue).items;
        assert!(matches!(items.make_contiguous(), [StreamItem::Restart, StreamItem::Text(text)] if text == "new"));
    }
}
