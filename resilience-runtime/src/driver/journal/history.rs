//! A journal's entries, and what they add up to. The entries are stored data: their form only ever grows.

use serde::{Deserialize, Serialize};

use crate::driver::accept::Accepted;
use crate::types::{Effect, EffectState, Failure, Message, Part, Role, ToolCall, ToolResult};

const FORMAT: u32 = 1;

/// `call` is a position among the calls of the latest turn.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "entry", rename_all = "snake_case")]
pub(crate) enum Entry {
    /// The model asked for tools.
    Turn {
        message: Message,
    },
    /// A side effect is about to run.
    Started {
        call: usize,
        effect: Started,
    },
    Returned {
        call: usize,
        result: Returned,
    },
    /// Someone found that the effect had not happened, so it may run again.
    Cleared {
        call: usize,
    },
    Answer(Accepted),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Started {
    pub(crate) key: String,
    /// Whether the tool took the key then. One that has gained it since cannot make up for that.
    pub(crate) keyed: bool,
    /// A digest that equal arguments share.
    pub(crate) arguments: String,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Returned {
    pub(crate) content: String,
    /// For a side effect, this means that it was rejected and nothing happened.
    pub(crate) is_error: bool,
}

#[derive(Serialize, Deserialize)]
struct Versioned<T> {
    format: u32,
    #[serde(flatten)]
    entry: T,
}

impl Entry {
    pub(crate) fn to_stored(&self) -> Result<String, Failure> {
        serde_json::to_string(&Versioned { format: FORMAT, entry: self }).map_err(|_| damaged("cannot be written"))
    }

    fn from_stored(text: &str) -> Result<Self, Failure> {
        let Versioned::<serde_json::Value> { format, entry } =
            serde_json::from_str(text).map_err(|_| damaged("is damaged"))?;
        if format > FORMAT {
            return Err(damaged(&format!(
                "has format {format}, and this version reads up to {FORMAT}; upgrade to use it"
            )));
        }
        Self::deserialize(entry).map_err(|_| damaged("is damaged"))
    }
}

fn damaged(how: &str) -> Failure {
    Failure::store(format!("an entry of the journal {how}"))
}

#[derive(Default)]
pub(crate) struct History {
    pub(crate) turns: Vec<Turn>,
    pub(crate) answer: Option<Accepted>,
}

pub(crate) struct Turn {
    message: Message,
    pub(crate) calls: Vec<Call>,
}

#[derive(Clone)]
pub(crate) struct Call {
    pub(crate) asked: ToolCall,
    pub(crate) effect: Option<Started>,
    /// The effect has started, and nobody knows how it ended.
    pub(crate) in_doubt: bool,
    pub(crate) result: Option<Returned>,
}

impl Call {
    /// Whether its service would know a second run for the first.
    pub(crate) fn was_keyed(&self) -> bool {
        self.effect.as_ref().is_some_and(|effect| effect.keyed)
    }
}

impl History {
    pub(crate) fn replay(entries: &[String]) -> Result<Self, Failure> {
        let mut history = Self::default();
        entries.iter().try_for_each(|text| history.apply(Entry::from_stored(text)?))?;
        Ok(history)
    }

    pub(crate) fn apply(&mut self, entry: Entry) -> Result<(), Failure> {
        match entry {
            Entry::Turn { message } => {
                let unrun =
                    |asked: &ToolCall| Call { asked: asked.clone(), effect: None, in_doubt: false, result: None };
                self.turns.push(Turn { calls: message.calls().map(unrun).collect(), message });
                self.answer = None;
            }
            Entry::Started { call, effect } => {
                let call = self.call_mut(call)?;
                (call.effect, call.in_doubt) = (Some(effect), true);
            }
            Entry::Returned { call, result } => {
                let call = self.call_mut(call)?;
                (call.result, call.in_doubt) = (Some(result), false);
            }
            Entry::Cleared { call } => self.call_mut(call)?.in_doubt = false,
            Entry::Answer(answer) => self.answer = Some(answer),
        }
        Ok(())
    }

    fn call_mut(&mut self, position: usize) -> Result<&mut Call, Failure> {
        self.turns.last_mut().and_then(|turn| turn.calls.get_mut(position)).ok_or_else(|| damaged("names no call"))
    }

    pub(crate) fn latest_calls(&self) -> &[Call] {
        self.turns.last().map_or(&[], |turn| &turn.calls)
    }

    /// Every call of `tool` that started as a side effect, rejected ones included.
    pub(crate) fn started<'a>(&'a self, tool: &'a str) -> impl Iterator<Item = (&'a Started, Option<&'a Returned>)> {
        let calls = self.turns.iter().flat_map(|turn| &turn.calls).filter(move |call| call.asked.name == tool);
        calls.filter_map(|call| Some((call.effect.as_ref()?, call.result.as_ref())))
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
        self.turns.iter().flat_map(|turn| &turn.calls).filter_map(effect).collect()
    }

    /// Adds each turn and its results to a conversation.
    pub(crate) fn extend_transcript(&self, messages: &mut Vec<Message>) {
        let result = |call: &Call| {
            let Returned { content, is_error } = call.result.clone()?;
            Some(Part::ToolResult(ToolResult {
                id: call.asked.id.clone(),
                name: call.asked.name.clone(),
                content,
                is_error,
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
