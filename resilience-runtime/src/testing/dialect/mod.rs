//! The provider's side of each wire protocol: pure functions from a turn or a fault to bytes.

mod anthropic;
mod asked;
mod chat;
mod converse;
mod events;
mod fault;
mod gemini;
mod responses;
mod turn;

use bytes::Bytes;
use serde_json::{Value, json};

pub(super) use asked::{Asked, Endpoint};
use events::{Events, Stream};
pub(super) use fault::{Cause, Fault};
pub(super) use turn::{Block, Kind, Turn, even_ends};

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Protocol {
    Chat,
    Responses,
    Anthropic,
    Gemini,
    Converse,
}

impl Protocol {
    pub(super) fn whole(self, turn: &Turn<'_>) -> Value {
        match self {
            Self::Chat => chat::whole(turn),
            Self::Responses => responses::whole(turn),
            Self::Anthropic => anthropic::whole(turn),
            Self::Gemini => gemini::whole(turn),
            Self::Converse => converse::whole(turn),
        }
    }

    pub(super) fn stream(self, turn: &Turn<'_>) -> Stream {
        let mut events = Events::new(self);
        match self {
            Self::Chat => chat::stream(turn, &mut events),
            Self::Responses => responses::stream(turn, &mut events),
            Self::Anthropic => anthropic::stream(turn, &mut events),
            Self::Gemini => gemini::stream(turn, &mut events),
            Self::Converse => converse::stream(turn, &mut events),
        }
        events.finish()
    }

    pub(super) fn error(self, fault: &Fault<'_>) -> Value {
        match self {
            Self::Chat | Self::Responses => fault.openai(),
            Self::Anthropic => fault.anthropic(),
            Self::Gemini => fault.gemini(),
            Self::Converse => fault.bedrock(),
        }
    }

    /// An overload, reported inside a stream.
    pub(super) fn error_event(self) -> Bytes {
        let error = self.error(&Fault { status: 503, cause: Cause::Overloaded, message: None, retry_after: None });
        let mut events = Events::new(self);
        events.push(&match self {
            Self::Responses => responses::error_event(&error),
            Self::Converse => json!({"serviceUnavailableException": {"message": error["message"]}}),
            _ => error,
        });
        events.finish().tail
    }

    pub(super) fn keep_alive(self) -> Bytes {
        Bytes::from(match self {
            Self::Converse => {
                return converse::frame(r#"{"contentBlockDelta":{"contentBlockIndex":0,"delta":{"text":""}}}"#).into();
            }
            Self::Chat => ": keep-alive\n\n",
            Self::Responses => "event: keepalive\ndata: {\"type\":\"keepalive\"}\n\n",
            Self::Anthropic => "event: ping\ndata: {\"type\":\"ping\"}\n\n",
            Self::Gemini => "data: {\"candidates\":[{\"content\":{\"parts\":[{\"text\":\"\"}]}}]}\r\n\r\n",
        })
    }

    pub(super) fn stream_type(self) -> &'static str {
        if self == Self::Converse { "application/vnd.amazon.eventstream" } else { "text/event-stream" }
    }

    pub(super) fn request_id_header(self) -> Option<&'static str> {
        match self {
            Self::Chat | Self::Responses => Some("x-request-id"),
            Self::Anthropic => Some("request-id"),
            Self::Converse => Some("x-amzn-requestid"),
            Self::Gemini => None,
        }
    }
}
