//! A list that a stream gives item by item: what its reader has been given, and whether that can be taken back.

use std::any::Any;
use std::sync::Arc;

use resilience_policy::Policy;

use crate::driver::CompiledSchema;
use crate::output::{ItemSplitter, ListPrefix, ValidJson};

/// An item of the caller's type, which the driver does not know.
pub(crate) type AnyItem = Box<dyn Any + Send>;
/// Gives the item of a list of one, unless its type refuses it.
pub(crate) type DecodeItem = fn(&ValidJson) -> Option<AnyItem>;

pub(super) struct List {
    decode: DecodeItem,
    schema: Option<Arc<CompiledSchema>>,
    local_repair: bool,
    may_restart: bool,
    splitter: ItemSplitter,
    given: ListPrefix,
    /// The given items belong to an attempt or turn that is over.
    is_outdated: bool,
}

impl List {
    pub(super) fn new(decode: DecodeItem) -> Self {
        let (splitter, given) = Default::default();
        Self { decode, schema: None, local_repair: false, may_restart: false, splitter, given, is_outdated: false }
    }

    pub(super) fn prepare(&mut self, schema: Option<Arc<CompiledSchema>>, policy: &Policy) {
        (self.schema, self.local_repair, self.may_restart) = (schema, policy.local_repair, policy.restart);
    }

    /// Whether the reader has items that no other answer may replace.
    pub(super) fn is_committed(&self) -> bool {
        !self.may_restart && !self.given.is_empty()
    }

    pub(super) fn begin_answer(&mut self) {
        // Only a turn that went on to ask for tools gets here when committed. Its items stand if the answer has them
        // too.
        self.splitter = if self.is_committed() { ItemSplitter::stopped() } else { ItemSplitter::default() };
        self.is_outdated = !self.given.is_empty();
    }

    /// Whether the reader must start over, and the items that the text completes.
    pub(super) fn write(&mut self, text: &str) -> (bool, Vec<AnyItem>) {
        let (mut starts_over, mut items) = (false, Vec::new());
        let Some(schema) = &self.schema else { return (starts_over, items) };
        self.splitter.feed(text, |item| {
            let Some(json) = schema.reader.read_item(item, self.local_repair) else { return false };
            let Some(item) = (self.decode)(&json) else { return false };
            if std::mem::take(&mut self.is_outdated) {
                (starts_over, self.given) = (true, ListPrefix::default());
            }
            self.given.push(&json);
            items.push(item);
            true
        });
        (starts_over, items)
    }

    pub(super) fn agrees_with(&self, answer: &ValidJson) -> bool {
        self.given.begins(answer)
    }

    /// Forgets the given items, if there are any and the reader can discard them.
    pub(super) fn take_back(&mut self) -> bool {
        let takes_back = self.may_restart && !self.given.is_empty();
        if takes_back {
            (self.given, self.is_outdated) = (ListPrefix::default(), false);
        }
        takes_back
    }
}
