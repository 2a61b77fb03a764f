//! Turns a reply and the request that it answers into a plan: which bytes, when, and how it ends.

use std::time::Duration;

use bytes::Bytes;
use http::header::{CONTENT_TYPE, RETRY_AFTER};
use http::{HeaderMap, HeaderName, HeaderValue};
use serde_json::Value;

use super::dialect::{Asked, Block, Cause, Endpoint, Fault, Kind, Protocol, Turn, even_ends};
use super::playback::{End, Head, Plan, Step};
use super::reply::{Content, Ending};
use super::{Reply, Request};

const DEFAULT_CHUNKS: usize = 4;
const KEEP_ALIVE_GAP: Duration = Duration::from_millis(100);
const BYTES_PER_TOKEN: usize = 4;
const JSON: &str = "application/json";

/// `number` counts the fake's requests, and makes ids that are distinct yet the same on every run.
pub(super) fn stage(reply: &Reply, request: &Request, number: usize) -> Plan {
    Stage { reply, request, asked: &Asked::of(request), number }.plan()
}

#[derive(Clone, Copy)]
struct Stage<'a> {
    reply: &'a Reply,
    request: &'a Request,
    asked: &'a Asked,
    number: usize,
}

impl Stage<'_> {
    fn plan(self) -> Plan {
        let path = self.request.path_without_query();
        let silence = |delay| Plan { delay, head: None, steps: Vec::new(), end: End::Cut };
        match (&self.reply.content, self.asked.endpoint) {
            (Content::Hang, _) => silence(Duration::MAX),
            (Content::Disconnect, _) => silence(self.reply.after),
            (Content::KeepAlives, _) => self.keep_alives(),
            (Content::Raw(status, body), _) => self.whole(*status, body.clone()),
            (Content::Status(status), _) => self.error(*status, Cause::of(*status), None),
            (Content::Quota, _) => self.error(429, Cause::Quota, None),
            (Content::Mistake(status, message), _) => self.error(*status, Cause::of(*status), Some(message)),
            (_, Endpoint::Unknown) => self.mistake(format_args!("no protocol that it speaks has the path {path}")),
            _ if self.reply.ending == Ending::Fail && !self.asked.streamed => self.error(200, Cause::Overloaded, None),
            (Content::Text(text), Endpoint::Generate) => self.answer(Kind::Text, text),
            (Content::Refusal(text), Endpoint::Generate) => self.answer(Kind::Refusal, text),
            (Content::Embeddings(vectors), Endpoint::Embed | Endpoint::EmbedOne | Endpoint::Predict) => {
                self.json(200, &self.asked.embeddings(vectors, self.usage(0).0))
            }
            (Content::Embeddings(_), _) => self.mistake(format_args!("`Reply::embeddings` cannot answer {path}")),
            (_, _) => self.mistake(format_args!("{path} needs `Reply::embeddings`")),
        }
    }

    fn mistake(self, what: std::fmt::Arguments<'_>) -> Plan {
        Stage { reply: &Reply::mistake(what), ..self }.plan()
    }

    fn error(self, status: u16, cause: Cause, message: Option<&str>) -> Plan {
        let fault = Fault { status, cause, message, retry_after: self.reply.retry_after };
        let body = self.asked.protocol.error(&fault);
        let mut plan = self.json(status, &body);
        if let Some((head, name)) = plan.head.as_mut().zip(body["__type"].as_str().and_then(|name| name.parse().ok())) {
            head.headers.entry("x-amzn-errortype").or_insert(name);
        }
        plan
    }

    fn answer(self, kind: Kind<'_>, text: &str) -> Plan {
        let reply = self.reply;
        let pieces = reply.chunks.unwrap_or(DEFAULT_CHUNKS);
        let reasoning = reply.reasoning.as_deref().map(|text| Block { kind: Kind::Reasoning, text, pieces });
        let said = (!text.is_empty() || kind == Kind::Refusal).then_some(Block { kind, text, pieces });
        let calls = reply.calls.iter().map(|(name, text)| Block { kind: Kind::Call(name), text, pieces });
        let filler = (reply.ending == Ending::Endless).then(|| self.filler());
        let more = filler.as_deref().map(|text| Block { kind: Kind::Text, text, pieces: 1 });
        let turn = self.turn(reasoning.into_iter().chain(said).chain(calls).chain(more).collect());
        if self.asked.streamed { self.streamed(&turn) } else { self.json(200, &self.asked.protocol.whole(&turn)) }
    }

    fn streamed(self, turn: &Turn<'_>) -> Plan {
        let Reply { after, gap, ending, .. } = *self.reply;
        let protocol = self.asked.protocol;
        let mut stream = protocol.stream(turn);
        if matches!(ending, Ending::Stall | Ending::Cut | Ending::Fail) {
            let thought: usize = turn.of_kind(Kind::Reasoning).map(|block| block.split().count()).sum();
            stream.tokens.truncate(thought + stream.tokens.len().saturating_sub(thought).div_ceil(2));
        }
        let (tail, end) = match ending {
            Ending::Complete => (stream.tail, End::Complete),
            Ending::Fail => (protocol.error_event(), End::Complete),
            Ending::Stall => (Bytes::new(), End::Stall),
            Ending::Cut => (Bytes::new(), End::Cut),
            Ending::Endless => (Bytes::new(), End::Repeat(Step(gap, unnumbered(stream.last_token)))),
        };
        let mut steps = vec![Step(Duration::ZERO, stream.lead)];
        steps.extend(stream.tokens.into_iter().map(|token| Step(gap, token)));
        steps.push(Step(Duration::ZERO, tail));
        if let Some(Step(first_wait, _)) = steps.get_mut(1) {
            *first_wait = after;
        }
        Plan { delay: Duration::ZERO, head: Some(self.head(200, protocol.stream_type())), steps, end }
    }

    fn keep_alives(self) -> Plan {
        let protocol = self.asked.protocol;
        let (content_type, lead, beat) = if self.asked.streamed {
            (protocol.stream_type(), protocol.stream(&self.turn(Vec::new())).lead, protocol.keep_alive())
        } else {
            (JSON, Bytes::new(), "\n".into())
        };
        let gap = if self.reply.gap.is_zero() { KEEP_ALIVE_GAP } else { self.reply.gap };
        let (steps, end) = (vec![Step(Duration::ZERO, lead)], End::Repeat(Step(gap, beat)));
        Plan { delay: self.reply.after, head: Some(self.head(200, content_type)), steps, end }
    }

    fn json(self, status: u16, body: &Value) -> Plan {
        self.whole(status, body.to_string().into())
    }

    fn whole(self, status: u16, mut body: Bytes) -> Plan {
        let Reply { after, gap, chunks, ending, .. } = *self.reply;
        let (sent, end) = match ending {
            _ if matches!(status, 204 | 304) => (0, End::Complete),
            Ending::Complete | Ending::Fail => (body.len(), End::Complete),
            Ending::Stall => (body.len() / 2, End::Stall),
            Ending::Cut => (body.len() / 2, End::Cut),
            Ending::Endless => (body.len() / 2, End::Repeat(Step(gap, self.filler().into()))),
        };
        let mut taken = 0;
        let steps = even_ends(sent, chunks.unwrap_or(1)).map(|end| {
            let start = std::mem::replace(&mut taken, end);
            Step(if start == 0 { Duration::ZERO } else { gap }, body.split_to(end - start))
        });
        Plan { delay: after, head: Some(self.head(status, JSON)), steps: steps.collect(), end }
    }

    fn head(self, status: u16, content_type: &'static str) -> Head {
        let mut headers = HeaderMap::new();
        headers.insert(CONTENT_TYPE, HeaderValue::from_static(content_type));
        if let Some(name) = self.asked.protocol.request_id_header()
            && let Ok(id) = format!("req_{}", self.number).try_into()
        {
            headers.insert(name, id);
        }
        let hint_is_in_body = self.asked.protocol == Protocol::Gemini
            && matches!(self.reply.content, Content::Status(_) | Content::Quota);
        if let Some(wait) = self.reply.retry_after.filter(|_| !hint_is_in_body) {
            let (name, wait) = match self.asked.protocol {
                Protocol::Converse => (HeaderName::from_static("x-amz-retry-after"), wait.as_millis().to_string()),
                _ => (RETRY_AFTER, wait.as_secs_f64().to_string()),
            };
            headers.extend(wait.try_into().ok().map(|wait: HeaderValue| (name, wait)));
        }
        for (name, value) in &self.reply.headers {
            headers.insert(name, value.clone());
        }
        Head { status, headers }
    }

    fn turn<'a>(&'a self, blocks: Vec<Block<'a>>) -> Turn<'a> {
        let (input_tokens, output_tokens) = self.usage(blocks.iter().map(|block| block.text.len()).sum());
        let (asked, number, truncated) = (self.asked, self.number, self.reply.truncated);
        Turn { asked, number, blocks, truncated, input_tokens, output_tokens }
    }

    fn usage(self, output_bytes: usize) -> (u64, u64) {
        let tokens = |bytes: usize| bytes.div_ceil(BYTES_PER_TOKEN) as u64;
        self.reply.usage.unwrap_or((tokens(self.request.body().len()), tokens(output_bytes)))
    }

    /// What an endless reply repeats. An unpaced one does so in bulk, to reach a size limit quickly.
    fn filler(self) -> String {
        " and on".repeat(if self.reply.gap.is_zero() { 2048 } else { 1 })
    }
}

/// An event without its sequence number, so that its repeats are not taken for duplicates.
fn unnumbered(event: Bytes) -> Bytes {
    let text = String::from_utf8_lossy(&event);
    text.split_once(r#","sequence_number":"#).map_or_else(|| event.clone(), |(body, _)| format!("{body}}}\n\n").into())
}
