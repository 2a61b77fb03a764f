//! The reply so far, in no provider's dialect.

use std::collections::BTreeSet;
use std::mem::take;

use crate::types::{Failure, Native, ToolCall, Usage, excerpt};
use crate::wire::errors::Complaint;
use crate::wire::native::{CallNote, Kept, Mark, Marked};
use crate::wire::request::fresh_id;
use crate::wire::{EXCERPT, Phase, Reply, Stop};

pub(super) const MAX_CALLS: usize = 1024;
/// Counted for each call, block and item, so that a flood of empty ones is bounded too.
pub(super) const OVERHEAD: usize = 64;

/// Why a reply is no good. The large variants are boxed, since every event returns a `Result` of this.
pub(super) enum Fault {
    Garbled(serde_json::Error),
    /// What is over the limit on bytes.
    TooLarge(&'static str),
    /// The provider reported an error.
    Reported(Box<Complaint>),
    Failed(Box<Failure>),
}

impl Fault {
    pub(super) fn server(message: impl Into<String>) -> Self {
        Failure::server(message).into()
    }

    /// For JSON that is known to be an error, or to be no reply.
    pub(super) fn reported(json: &str) -> Self {
        Self::Reported(Box::new(Complaint::of_body(json.as_bytes())))
    }

    /// Fails if the JSON is an error in any vendor's shape.
    pub(super) fn check(json: &str) -> Result<(), Self> {
        Complaint::within(json).map_or(Ok(()), |complaint| Err(Self::Reported(Box::new(complaint))))
    }

    pub(super) fn stopped(reason: &str, detail: &str) -> Self {
        Self::server(explained("the model stopped with", reason, detail))
    }

    pub(super) fn too_many_calls() -> Self {
        Self::server(format!("the reply has more than {MAX_CALLS} tool calls"))
    }
}

impl From<serde_json::Error> for Fault {
    fn from(error: serde_json::Error) -> Self {
        Self::Garbled(error)
    }
}

impl From<Failure> for Fault {
    fn from(failure: Failure) -> Self {
        Self::Failed(Box::new(failure))
    }
}

pub(super) fn explained(lead: &str, reason: &str, detail: &str) -> String {
    let colon = if detail.is_empty() { "" } else { ": " };
    excerpt(&format!("{lead} `{reason}`{colon}{detail}"), EXCERPT)
}

pub(super) fn filtered(reason: &str, detail: &str) -> Stop {
    Stop::Filtered(explained("the provider stopped the answer with", reason, detail))
}

/// A part of a reply in which the model may work in silence.
#[derive(Clone, Copy)]
pub(super) struct Block(u64);

impl Block {
    /// Reasoning in a protocol that marks neither its start nor its end. It lasts until other output begins.
    pub(super) const UNMARKED_REASONING: Self = Self(1);

    /// The block or item with this index. Only a few are open at once, so distant indexes may share a bit.
    pub(super) fn at(index: u64) -> Self {
        Self(2 << (index % 63))
    }
}

#[derive(Default)]
pub(super) struct Draft {
    pub(super) text: String,
    pub(super) reasoning: String,
    pub(super) answer_from: usize,
    pub(super) calls: Vec<ToolCall>,
    pub(super) usage: Usage,
    pub(super) request_id: Option<String>,
    pub(super) phase: Phase,
    /// Real output has arrived since this was last cleared.
    pub(super) token: bool,
    /// The request had tools, so this turn may be sent back.
    pub(super) in_tool_loop: bool,
    /// One bit for each [`Block`] that is open.
    open_blocks: u64,
    refusal: String,
    stop: Stop,
    marks: Vec<Mark>,
    /// The bytes of output that are held anywhere but in the three texts.
    held: usize,
}

impl Draft {
    pub(super) fn say(&mut self, text: &str) {
        if append(&mut self.text, text) {
            // The answer is under way, whether or not the server closed what came before it.
            (self.token, self.open_blocks) = (true, 0);
        }
    }

    pub(super) fn think(&mut self, text: &str) {
        self.token |= append(&mut self.reasoning, text);
    }

    pub(super) fn refuse(&mut self, text: &str) {
        self.token |= append(&mut self.refusal, text);
    }

    /// Counts output that a protocol keeps by itself.
    pub(super) fn hold(&mut self, bytes: usize) {
        self.held += bytes;
        self.token |= bytes > 0;
    }

    /// Like [`Self::hold`], for text that may be white space alone.
    pub(super) fn hold_text(&mut self, text: &str) {
        self.held += text.len();
        self.token |= is_visible(text);
    }

    pub(super) fn open(&mut self, block: Block) {
        self.token |= self.open_blocks & block.0 == 0;
        self.open_blocks = (self.open_blocks & !Block::UNMARKED_REASONING.0) | block.0;
    }

    pub(super) fn close(&mut self, block: Block) {
        self.token |= self.open_blocks & block.0 != 0;
        self.open_blocks &= !block.0;
    }

    pub(super) fn close_all(&mut self) {
        self.token |= take(&mut self.open_blocks) != 0;
    }

    pub(super) fn is_thinking(&self) -> bool {
        self.open_blocks != 0 && self.phase != Phase::Ended
    }

    pub(super) fn size(&self) -> usize {
        self.text.len() + self.reasoning.len() + self.refusal.len() + self.held
    }

    /// Notes something to send back, at the present end of the text. Its bytes must have been counted.
    pub(super) fn mark(&mut self, what: Marked) {
        if self.in_tool_loop {
            self.held += OVERHEAD;
            self.marks.push(Mark { at: self.text.len(), what });
        }
    }

    /// Adds a call, and gives its position.
    pub(super) fn call(&mut self, id: &str, name: &str, arguments: &str, note: CallNote) -> Result<usize, Fault> {
        if self.calls.len() == MAX_CALLS {
            return Err(Fault::too_many_calls());
        }
        self.hold(OVERHEAD + id.len() + name.len() + arguments.len() + note.signature.as_ref().map_or(0, String::len));
        self.mark(Marked::Call(note));
        self.calls.push(ToolCall { id: id.to_owned(), name: name.to_owned(), arguments: arguments.to_owned() });
        Ok(self.calls.len() - 1)
    }

    pub(super) fn extend_arguments(&mut self, call: usize, fragment: &str) {
        if let Some(call) = self.calls.get_mut(call) {
            call.arguments.push_str(fragment);
        }
        self.hold_text(fragment);
    }

    /// Takes a call's arguments whole, in place of its fragments.
    pub(super) fn replace_arguments(&mut self, call: usize, arguments: &str) {
        if let Some(call) = self.calls.get_mut(call).filter(|call| !arguments.is_empty() && call.arguments != arguments)
        {
            self.held = self.held.saturating_sub(call.arguments.len());
            arguments.clone_into(&mut call.arguments);
            self.hold_text(arguments);
        }
    }

    /// Records the finish reason. A later, ordinary one does not undo a cut or a filter.
    pub(super) fn stop(&mut self, stop: Stop) {
        self.close_all();
        if stop != Stop::Done {
            self.stop = stop;
        }
        if self.phase == Phase::Open {
            self.phase = Phase::Complete;
        }
    }

    pub(super) fn take_reply(&mut self, origin: Option<&str>, binding: Option<String>) -> Reply {
        let mut native = None;
        if !self.calls.is_empty() {
            self.tidy_calls();
            native = origin.map(|origin| Box::new(self.take_native(origin, binding)));
        }
        let stop = match self.refusal.trim() {
            "" => take(&mut self.stop),
            refusal => Stop::Filtered(format!("the model refused: {}", excerpt(refusal, EXCERPT))),
        };
        let (text, reasoning, calls) = (take(&mut self.text), take(&mut self.reasoning), take(&mut self.calls));
        Reply { text, reasoning, answer_from: self.answer_from, calls, native, stop, vectors: Vec::new() }
    }

    /// Gives each call an id of its own, and `{}` for no arguments.
    fn tidy_calls(&mut self) {
        let mut used: BTreeSet<String> = self.calls.iter().map(|call| call.id.clone()).collect();
        let mut seen = BTreeSet::new();
        for call in &mut self.calls {
            if call.id.is_empty() || !seen.insert(call.id.clone()) {
                call.id = fresh_id(&mut used);
            }
            if matches!(call.arguments.trim(), "" | "null") {
                call.arguments = "{}".to_owned();
            }
        }
    }

    fn take_native(&mut self, origin: &str, binding: Option<String>) -> Native {
        let is_plain = self.marks.iter().all(|mark| mark.what.is_plain());
        let kept = if is_plain { Kept::default() } else { Kept { marks: take(&mut self.marks), binding } };
        Native { origin: origin.to_owned(), data: serde_json::to_value(kept).unwrap_or_default() }
    }
}

/// Whether the text is more than white space, which a model that is stuck may write for ever.
pub(super) fn is_visible(text: &str) -> bool {
    text.as_bytes().last().is_some_and(u8::is_ascii_graphic) || !text.trim_start().is_empty()
}

/// Returns whether `more` is a token.
fn append(text: &mut String, more: &str) -> bool {
    if more.is_empty() {
        return false;
    }
    if text.capacity() == 0 {
        // Skips the first several doublings of a stream's text.
        text.reserve(more.len().max(256));
    }
    text.push_str(more);
    is_visible(more)
}
