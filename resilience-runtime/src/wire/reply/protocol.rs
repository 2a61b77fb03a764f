//! Hands events and whole replies to their protocol, under the rules that all of them share.

use resilience_policy::Api;
use serde::Deserialize;
use serde::de::Error as _;

use super::draft::Draft;
use super::error::DecodeError;
use super::fields::Text;
use super::frames::Frame;
use super::sse::Label;
use super::{anthropic, chat, converse, gemini, responses};
use crate::wire::Phase;

pub(super) enum Protocol {
    Chat(chat::Reader),
    Responses(responses::Reader),
    Anthropic(anthropic::Reader),
    Gemini,
    Converse(converse::Reader),
}

impl Protocol {
    pub(super) fn new(api: Api) -> Self {
        match api {
            Api::Chat => Self::Chat(chat::Reader::default()),
            Api::Responses => Self::Responses(responses::Reader::default()),
            Api::Anthropic => Self::Anthropic(anthropic::Reader::default()),
            Api::Gemini => Self::Gemini,
            Api::Converse => Self::Converse(converse::Reader::default()),
        }
    }

    /// Reads one event, and says whether more may follow.
    pub(super) fn event(
        &mut self,
        label: Label,
        data: &[u8],
        draft: &mut Draft,
        limit: usize,
    ) -> Result<bool, DecodeError> {
        match data.trim_ascii() {
            data if label == Label::Error => return Err(DecodeError::reported(&String::from_utf8_lossy(data))),
            b"" | b"null" => {}
            // Gateways add this marker to every protocol, but only in Chat Completions does it mean a whole answer.
            b"[DONE]" if draft.phase == Phase::Open && !matches!(self, Self::Chat(_)) => return Err(cut_short()),
            b"[DONE]" => draft.phase = Phase::Ended,
            data => match self.json_event(data, draft) {
                Err(DecodeError::Garbled(error)) => self.recover(error, label, data, draft)?,
                read => read?,
            },
        }
        after_event(draft, limit)
    }

    /// The same for a binary frame, which only Converse has.
    pub(super) fn frame(&mut self, frame: &Frame<'_>, draft: &mut Draft, limit: usize) -> Result<bool, DecodeError> {
        if let Self::Converse(reader) = self {
            reader.frame(frame, draft)?;
        }
        after_event(draft, limit)
    }

    fn json_event(&mut self, data: &[u8], draft: &mut Draft) -> Result<(), DecodeError> {
        let json = utf8(data)?;
        match self {
            Self::Chat(reader) => reader.event(json, draft),
            Self::Responses(reader) => reader.event(json, draft),
            Self::Anthropic(reader) => reader.event(json, draft),
            Self::Gemini => gemini::event(json, draft),
            Self::Converse(_) => DecodeError::check(json),
        }
    }

    /// Reads again an event that holds half of a character, provided that the first try took nothing from it.
    #[cold]
    fn recover(
        &mut self,
        error: serde_json::Error,
        label: Label,
        data: &[u8],
        draft: &mut Draft,
    ) -> Result<(), DecodeError> {
        let is_untouched = draft.size() == draft.order.size;
        match draft.surrogates.mend(data).filter(|_| is_untouched) {
            Some(mended) => match self.json_event(&mended, draft) {
                Err(DecodeError::Garbled(error)) => self.skip_if_unread(error, label, &mended),
                read => read,
            },
            None => self.skip_if_unread(error, label, data),
        }
    }

    /// An event that does not parse is garbled, unless it is an error or of a type that is not read anyway.
    fn skip_if_unread(&self, error: serde_json::Error, label: Label, data: &[u8]) -> Result<(), DecodeError> {
        #[derive(Deserialize)]
        struct Typed<'a> {
            #[serde(borrow)]
            r#type: Text<'a>,
        }
        DecodeError::check(&String::from_utf8_lossy(data))?;
        let is_unread = serde_json::from_slice(data).map_or(label == Label::Other, |event: Typed<'_>| match self {
            Self::Responses(_) => !responses::reads(&event.r#type),
            Self::Anthropic(_) => !anthropic::reads(&event.r#type),
            Self::Chat(_) | Self::Gemini | Self::Converse(_) => label == Label::Other,
        });
        if is_unread { Ok(()) } else { Err(error.into()) }
    }

    pub(super) fn whole(&mut self, json: &str, draft: &mut Draft) -> Result<(), DecodeError> {
        let read = match self {
            Self::Chat(reader) => reader.whole(json, draft),
            Self::Responses(reader) => reader.whole(json, draft),
            Self::Anthropic(reader) => reader.whole(json, draft),
            Self::Gemini => gemini::whole(json, draft),
            Self::Converse(reader) => reader.whole(json, draft),
        };
        if let Err(DecodeError::Garbled(_)) = read {
            DecodeError::check(json)?;
        }
        read
    }

    /// Moves whatever the protocol still holds into the draft.
    pub(super) fn close(&mut self, draft: &mut Draft) -> Result<(), DecodeError> {
        match self {
            Self::Chat(reader) => reader.close(draft)?,
            Self::Anthropic(reader) => reader.close_thinking(draft),
            Self::Converse(reader) => reader.close_reasoning(draft),
            Self::Responses(_) | Self::Gemini => {}
        }
        draft.order.finish(&draft.text)
    }
}

#[inline]
fn after_event(draft: &mut Draft, limit: usize) -> Result<bool, DecodeError> {
    let size = draft.size();
    if size > limit {
        return Err(DecodeError::TooLarge("the answer"));
    }
    draft.order.check(size)?;
    Ok(draft.phase != Phase::Ended)
}

pub(super) fn utf8(bytes: &[u8]) -> Result<&str, serde_json::Error> {
    str::from_utf8(bytes).map_err(serde_json::Error::custom)
}

pub(super) fn cut_short() -> DecodeError {
    DecodeError::server("the stream ended before the answer did: it had neither a finish reason nor its end marker")
}
