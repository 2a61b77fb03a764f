//! OpenAI Chat Completions, and the servers that copy it.

use serde::Deserialize;
use serde::de::{Error as _, IgnoredAny};
use serde_json::json;
use serde_json::value::RawValue;

use super::draft::{self, Draft, is_visible};
use super::error::DecodeError;
use super::fields::{self, Count, List, Loose, Raw, Text, optional};
use super::fragments::{Calls, Details, Fragment};
use super::order::{Id, SHORTEST_REPEAT};
use super::preamble::Preamble;
use super::{finish, openai_usage};
use crate::wire::Phase;
use crate::wire::native::Marked;

// These are parsed and moved for every token, so whatever is rare in them stays `Raw` or boxed.
#[derive(Deserialize)]
struct Chunk<'a> {
    id: Raw<'a>,
    model: Raw<'a>,
    #[serde(borrow, default)]
    choices: List<Choice<'a>>,
    usage: Raw<'a>,
    error: Raw<'a>,
    x_groq: Raw<'a>,
}

#[derive(Deserialize)]
struct Choice<'a> {
    #[serde(default)]
    index: Count,
    #[serde(borrow)]
    delta: Option<Delta<'a>>,
    message: Option<Box<Delta<'a>>>,
    finish_reason: Raw<'a>,
    /// OpenRouter's: the reason that the vendor behind it gave.
    native_finish_reason: Raw<'a>,
    error: Raw<'a>,
}

#[derive(Deserialize)]
struct Delta<'a> {
    #[serde(borrow, default)]
    content: Loose<'a, Block<'a>>,
    role: Option<IgnoredAny>,
    refusal: Raw<'a>,
    reasoning: Raw<'a>,
    reasoning_content: Raw<'a>,
    reasoning_details: Raw<'a>,
    tool_calls: Raw<'a>,
    function_call: Raw<'a>,
    annotations: Raw<'a>,
}

/// Mistral's content may be a list of these.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Block<'a> {
    #[serde(borrow)]
    text: Text<'a>,
    refusal: Text<'a>,
    thinking: Loose<'a, Block<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Call<'a> {
    index: Count,
    #[serde(borrow)]
    id: Text<'a>,
    function: Option<Function<'a>>,
    extra_content: Raw<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Function<'a> {
    #[serde(borrow)]
    name: Text<'a>,
    arguments: Raw<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Groq<'a> {
    #[serde(borrow)]
    id: Text<'a>,
    usage: Raw<'a>,
    error: Raw<'a>,
}

#[derive(Default)]
pub(super) struct Reader {
    preamble: Preamble,
    /// The id among the fields of the preamble.
    preamble_id: Id,
    had_role: bool,
    calls: Calls,
    details: Option<Box<Details>>,
    /// The reasoning came as `reasoning_content`, which such servers want back.
    returns_reasoning: bool,
}

impl Reader {
    pub(super) fn event(&mut self, json: &str, draft: &mut Draft) -> Result<(), DecodeError> {
        let mut preamble = std::mem::take(&mut self.preamble);
        let short =
            preamble.skip(json, |fields| Chunk::idle_id(fields, draft).map(|id| self.preamble_id = id).is_some());
        let read = self.chunk(short, json, draft);
        self.preamble = preamble;
        read
    }

    /// `short` is `json` without its preamble.
    fn chunk(&mut self, short: &str, json: &str, draft: &mut Draft) -> Result<(), DecodeError> {
        let chunk: Chunk<'_> = serde_json::from_str(short)?;
        chunk.read_envelope(json, draft)?;
        draft.order.name_generation(if chunk.id.is_none() && short.len() < json.len() {
            self.preamble_id
        } else {
            chunk.id()
        });
        // A request for several answers interleaves them.
        let Some(choice) = chunk.choices.iter().find(|choice| choice.index.or_zero() == 0) else { return Ok(()) };
        match (&choice.delta, &choice.message) {
            (Some(delta), _) if choice.finish_reason.is_some() && delta.only_repeats(&draft.text) => {}
            (Some(delta), _) => {
                if delta.role.is_some() && !self.had_role && draft.order.size > 0 {
                    self.role_again(delta, draft);
                }
                self.had_role = delta.role.is_some();
                self.delta(delta, false, draft)?;
            }
            (None, Some(message)) if draft.size() == 0 => self.delta(message, true, draft)?,
            // Some servers stream the text, and give the calls only in a last, whole message.
            (None, Some(message)) if choice.finish_reason.is_some() && self.calls.is_empty() => {
                self.tool_calls(message, true, draft)?;
            }
            _ => {}
        }
        choice.read_ending(json, draft)
    }

    /// The role is given anew at a restart, and also in some keep-alives.
    #[cold]
    fn role_again(&mut self, delta: &Delta<'_>, draft: &mut Draft) {
        draft.order.suspect_restart(&draft.text);
        // Some servers give the role at the start of each call.
        if delta.tool_calls.is_none() {
            self.calls.suspect_restart();
            if draft.phase != Phase::Open {
                draft.order.end_generation();
            }
        }
    }

    pub(super) fn whole(&mut self, json: &str, draft: &mut Draft) -> Result<(), DecodeError> {
        let reply: Chunk<'_> = serde_json::from_str(json)?;
        reply.read_envelope(json, draft)?;
        let choice = reply.choices.iter().next().ok_or_else(|| DecodeError::reported(json))?;
        match choice.message.as_deref().or(choice.delta.as_ref()) {
            Some(message) => self.delta(message, true, draft)?,
            None if choice.finish_reason.is_none() => return Err(DecodeError::reported(json)),
            None => {}
        }
        choice.read_ending(json, draft)
    }

    fn delta(&mut self, delta: &Delta<'_>, is_whole: bool, draft: &mut Draft) -> Result<(), DecodeError> {
        match &delta.content {
            Loose::Text(text) => draft.push_text(text),
            Loose::Null => {}
            Loose::List(blocks) => blocks.iter().for_each(|block| block.read(draft)),
            Loose::Count(_) | Loose::Other => return Err(serde_json::Error::custom("`content` is not text").into()),
        }
        if delta.annotations.is_some_and(|list| list.get() != "[]") {
            draft.citations.add_annotations(delta.annotations, 0);
        }
        if let Some(refusal) = optional::<Text<'_>>(delta.refusal) {
            draft.push_refusal(&refusal);
        }
        if delta.reasoning.or(delta.reasoning_content).or(delta.reasoning_details).is_some() {
            self.reasoning(delta, is_whole, draft)?;
            if matches!(&delta.content, Loose::Text(text) if is_visible(text)) {
                draft.close(draft::Block::UNMARKED_REASONING);
            }
        }
        if delta.tool_calls.or(delta.function_call).is_some() {
            self.tool_calls(delta, is_whole, draft)
        } else {
            Ok(())
        }
    }

    fn tool_calls(&mut self, delta: &Delta<'_>, is_whole: bool, draft: &mut Draft) -> Result<(), DecodeError> {
        if let Some(calls) = delta.tool_calls {
            for call in serde_json::from_str::<List<Call<'_>>>(calls.get())?.iter() {
                self.call(call, is_whole, draft)?;
            }
        } else if let Some(function) = optional(delta.function_call) {
            self.call(&Call { function: Some(function), ..Call::default() }, is_whole, draft)?;
        }
        Ok(())
    }

    /// Some servers send the same words under two or three names.
    fn reasoning<'a>(&mut self, delta: &Delta<'a>, is_whole: bool, draft: &mut Draft) -> Result<(), DecodeError> {
        // An event that fails before anything was taken from it is mended and read again.
        let may_fail = !is_whole && draft.size() == draft.order.size;
        let words = |raw: Raw<'a>| match raw.map(|raw| serde_json::from_str::<Text<'a>>(raw.get())) {
            Some(Err(error)) if may_fail => Err(error),
            read => Ok(read.and_then(Result::ok).filter(|text| !text.is_empty())),
        };
        let content = words(delta.reasoning_content)?;
        self.returns_reasoning |= content.is_some();
        let plain = if content.is_some() { content } else { words(delta.reasoning)? };
        think(plain.as_deref().unwrap_or_default(), draft);
        for detail in optional::<List<&RawValue>>(delta.reasoning_details).unwrap_or_default().iter() {
            self.details.get_or_insert_default().add(detail.get(), is_whole, plain.is_none(), draft);
        }
        Ok(())
    }

    fn call(&mut self, call: &Call<'_>, is_whole: bool, draft: &mut Draft) -> Result<(), DecodeError> {
        let function = call.function.as_ref();
        let fragment = Fragment {
            index: call.index.0,
            id: &call.id,
            name: function.map_or("", |function| &function.name),
            arguments: &fields::arguments(function.and_then(|function| function.arguments))?,
            extra: call.extra_content.map(RawValue::get),
        };
        self.calls.add(&fragment, is_whole, draft)
    }

    pub(super) fn close(&mut self, draft: &mut Draft) -> Result<(), DecodeError> {
        self.calls.close(draft)?;
        if self.returns_reasoning && !draft.calls.is_empty() {
            draft.mark(Marked::Item(json!({ "reasoning_content": draft.reasoning }).to_string()));
        }
        if let Some(details) = self.details.as_mut().and_then(|details| details.close()) {
            draft.mark(Marked::Item(format!(r#"{{"reasoning_details":{details}}}"#)));
        }
        Ok(())
    }
}

impl Chunk<'_> {
    /// The id of an event that holds nothing else of use but the model's name, which this takes from it.
    fn idle_id(json: &str, draft: &mut Draft) -> Option<Id> {
        let chunk: Chunk<'_> = serde_json::from_str(json).ok()?;
        chunk.read_model(draft);
        (chunk.choices.is_empty() && chunk.usage.or(chunk.error).or(chunk.x_groq).is_none()).then(|| chunk.id())
    }

    /// Small servers make each event's id from the clock, and such an id names no generation.
    fn id(&self) -> Id {
        let id = self.id.map_or("", |id| id.get().trim_matches('"'));
        let digits = id.bytes().rev().take_while(u8::is_ascii_digit).count();
        let is_time = digits == 10 && id.len() <= "chatcmpl-".len() + digits;
        Id::of(if is_time { "" } else { id })
    }

    fn read_model(&self, draft: &mut Draft) {
        if let Some(name) = self.model.and_then(|name| name.get().strip_prefix('"')?.strip_suffix('"')) {
            // Few names have an escape, and this runs for each event.
            match name.contains('\\').then(|| optional::<Text<'_>>(self.model)).flatten() {
                Some(unescaped) => draft.name_model(&unescaped),
                None => draft.name_model(name),
            }
        }
    }

    fn read_envelope(&self, json: &str, draft: &mut Draft) -> Result<(), DecodeError> {
        self.read_model(draft);
        let mut may_be_error = self.error.is_some() || (self.choices.is_empty() && self.usage.is_none());
        if let Some(groq) = optional::<Groq<'_>>(self.x_groq) {
            draft.request_id = groq.id.non_empty().map(str::to_owned).or(draft.request_id.take());
            openai_usage::read(groq.usage, &mut draft.usage);
            may_be_error |= groq.error.is_some();
        }
        if self.usage.is_some() {
            openai_usage::read(self.usage, &mut draft.usage);
        }
        if may_be_error { DecodeError::check(json) } else { Ok(()) }
    }
}

impl Choice<'_> {
    fn read_ending(&self, json: &str, draft: &mut Draft) -> Result<(), DecodeError> {
        if self.error.is_some() {
            DecodeError::check(json)?;
        }
        let Some(reason) = optional::<Text<'_>>(self.finish_reason) else { return Ok(()) };
        if let Some(native) = optional::<Text<'_>>(self.native_finish_reason).filter(|_| &*reason == "stop") {
            finish::read(&native, "", draft)?;
        }
        finish::read(&reason, "", draft)
    }
}

impl Delta<'_> {
    /// Some relays end a stream with all of its text.
    fn only_repeats(&self, text: &str) -> bool {
        let is_all = matches!(&self.content, Loose::Text(content) if **content == *text);
        is_all && text.len() >= SHORTEST_REPEAT && self.tool_calls.is_none()
    }
}

impl Block<'_> {
    fn read(&self, draft: &mut Draft) {
        draft.push_text(&self.text);
        draft.push_refusal(&self.refusal);
        match &self.thinking {
            Loose::Text(thought) => think(thought, draft),
            Loose::List(thoughts) => thoughts.iter().for_each(|thought| think(&thought.text, draft)),
            _ => {}
        }
    }
}

fn think(text: &str, draft: &mut Draft) {
    draft.push_reasoning(text);
    if is_visible(text) {
        draft.open(draft::Block::UNMARKED_REASONING);
    }
}
