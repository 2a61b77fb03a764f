//! The spans of a call, its attempts and its tools.
//!
//! Children name their parent, since the current span is another's when a shared request is polled by a second
//! caller, and nobody's in a side effect's task.

use futures_util::FutureExt as _;
use futures_util::future::BoxFuture;
use resilience_policy::ModelSpec;
use tracing::field::Empty;
use tracing::level_filters::LevelFilter;
use tracing::{Instrument as _, Span, info_span};

use super::identifier::identifier;
use super::meters::Ending;
use super::{Labels, content, names};
use crate::types::{Attempt, Failure, Message, Outcome, Report};
use crate::wire::{ModelRequest, Reply};

/// A span, if anyone listens. It is one word, so that futures do not grow for the sake of it.
#[derive(Clone, Default)]
pub(crate) struct Trace(Option<Box<Span>>);

impl Trace {
    fn new(span: Option<Span>) -> Self {
        Self(span.filter(|span| !span.is_disabled()).map(Box::new))
    }

    /// A child of the current span.
    #[inline]
    pub(crate) fn of_call(function: &str, tenant: Option<&str>) -> Self {
        if LevelFilter::current() < LevelFilter::INFO { Self(None) } else { Self::new(Some(call(function, tenant))) }
    }

    #[inline]
    pub(super) fn child(&self, make: impl FnOnce(&Span) -> Option<Span>) -> Self {
        self.0.as_deref().map_or(Self(None), |parent| Self::new(make(parent)))
    }

    pub(super) fn is_on(&self) -> bool {
        self.0.is_some()
    }

    #[inline]
    pub(crate) fn in_scope<T>(&self, model_request: impl FnOnce() -> T) -> T {
        let _entered = self.0.as_deref().map(Span::enter);
        model_request()
    }

    #[inline]
    pub(crate) fn around<'a, T: 'a>(self, future: BoxFuture<'a, T>) -> BoxFuture<'a, T> {
        match self.0 {
            Some(span) => future.instrument(*span).boxed(),
            None => future,
        }
    }

    pub(super) fn record(&self, name: &str, value: &str) {
        if let Some(span) = &self.0 {
            span.record(name, value);
        }
    }

    /// Only the kind goes on the span: an error's words may quote a prompt or an answer.
    pub(crate) fn fail(&self, kind: &str) {
        self.record(names::ERROR_TYPE, kind);
        self.record(names::SPAN_STATUS, "error");
    }

    /// As one JSON object, since the names of a span's fields are fixed when it is compiled.
    #[inline]
    pub(crate) fn record_labels(&self, labels: Option<&Labels>) {
        if let Some(labels) = labels.filter(|labels| self.is_on() && !labels.is_empty()) {
            self.record(names::LABELS, &serde_json::to_string(labels).unwrap_or_default());
        }
    }

    pub(super) fn end_call(&self, ending: Ending, report: &Report) {
        let Some(span) = &self.0 else { return };
        span.record(names::OUTCOME, ending.as_str())
            .record(names::MODEL, report.model.as_deref())
            .record(names::COST, report.cost)
            .record(names::ATTEMPTS, Vec::from_iter(report.attempts.iter().map(summary)).join(", "));
        if let Some(kind) = report.error.filter(|_| ending == Ending::Error) {
            self.fail(kind.as_str());
        } else if report.attempts.iter().any(|attempt| attempt.error.is_some()) {
            // The bridge fails a span in which an error is logged, as some alerts are.
            self.record(names::SPAN_STATUS, "ok");
        }
    }

    pub(super) fn record_failure(&self, status: Option<u16>, failure: &Failure) {
        if let Some(span) = &self.0 {
            span.record(names::HTTP_STATUS, status.map(i64::from))
                .record(names::ERROR_CODE, failure.code.as_deref().and_then(identifier));
        }
    }

    pub(super) fn end_attempt(&self, attempt: &Attempt, reply: Option<&Reply>, error: Option<&str>) {
        let Some(span) = &self.0 else { return };
        // Signed, because the bridge to OpenTelemetry may turn unsigned numbers into text.
        let counted = |tokens: u64| i64::try_from(tokens).ok().filter(|tokens| *tokens > 0);
        span.record(names::FINISH_REASONS, reply.map(names::finish_reason))
            .record(names::FIRST_CHUNK, attempt.first_token.map(|time| time.as_secs_f64()))
            .record(names::INPUT_TOKENS, counted(attempt.usage.input_tokens))
            .record(names::OUTPUT_TOKENS, counted(attempt.usage.output_tokens))
            .record(names::REASONING_TOKENS, counted(attempt.usage.reasoning_tokens))
            .record(names::CACHE_READ_TOKENS, counted(attempt.usage.cached_tokens))
            .record(names::CACHE_WRITE_TOKENS, counted(attempt.usage.cache_write_tokens))
            .record(names::REQUEST_ID, attempt.request_id.as_deref().and_then(identifier))
            .record(names::COST, attempt.cost);
        match error {
            Some(names::ABANDONED) => self.record(names::OUTCOME, names::ABANDONED),
            Some(kind) => self.fail(kind),
            None => {}
        }
    }
}

/// It shows what no attempt's span can: skipped models, and replies that were refused after they had arrived.
fn summary(attempt: &Attempt) -> String {
    let how = match (attempt.error, attempt.outcome) {
        (Some(kind), _) => kind.as_str(),
        (None, Outcome::Abandoned) => names::ABANDONED,
        (None, _) => "answered",
    };
    format!("{}: {how}", attempt.model)
}

fn call(function: &str, tenant: Option<&str>) -> Span {
    info_span!(
        "llm_call",
        { names::SPAN_NAME } = function,
        { names::FUNCTION } = function,
        { names::TENANT } = tenant,
        { names::LABELS } = Empty,
        { names::OUTCOME } = Empty,
        { names::MODEL } = Empty,
        { names::ATTEMPTS } = Empty,
        { names::COST } = Empty,
        { names::ERROR_TYPE } = Empty,
        { names::SPAN_STATUS } = Empty,
    )
}

pub(super) fn tool(call: &Span, name: &str, side_effect: bool, id: &str) -> Span {
    info_span!(
        parent: call,
        "llm_tool",
        { names::SPAN_NAME } = format!("{} {name}", names::EXECUTE_TOOL),
        { names::OPERATION } = names::EXECUTE_TOOL,
        { names::TOOL_NAME } = name,
        { names::TOOL_CALL_ID } = identifier(id),
        { names::SIDE_EFFECT } = side_effect,
        { names::TOOL_ARGUMENTS } = Empty,
        { names::TOOL_RESULT } = Empty,
        { names::ERROR_TYPE } = Empty,
        { names::SPAN_STATUS } = Empty,
    )
}

pub(super) struct Request<'a> {
    pub(super) label: &'a str,
    pub(super) spec: &'a ModelSpec,
    pub(super) address: &'a str,
    pub(super) model_request: &'a ModelRequest<'a>,
    /// Set only when content is traced.
    pub(super) corrections: Option<&'a [Message]>,
}

impl Request<'_> {
    pub(super) fn span(&self, call: &Span) -> Span {
        let (chat, input) = match self.model_request {
            ModelRequest::Chat(chat) => {
                (Some(chat), self.corrections.map(|more| content::input(chat.messages.iter().chain(more))))
            }
            ModelRequest::Embed { texts, .. } => (None, self.corrections.map(|_| content::texts(texts))),
        };
        let system = self.corrections.and(chat).and_then(|chat| chat.system).map(content::system);
        let operation = names::operation(chat.is_none());
        let server = url::Url::parse(self.address).ok();
        info_span!(
            parent: call,
            "llm_attempt",
            { names::SPAN_NAME } = format!("{operation} {}", self.spec.name),
            { names::SPAN_KIND } = "client",
            { names::OPERATION } = operation,
            { names::PROVIDER } = names::provider(&self.spec.provider),
            { names::REQUEST_MODEL } = self.spec.name,
            { names::MODEL } = self.label,
            { names::SERVER_ADDRESS } = server.as_ref().and_then(url::Url::host_str),
            { names::SERVER_PORT } = server.as_ref().and_then(url::Url::port_or_known_default).map(i64::from),
            { names::MAX_TOKENS } = chat.and_then(|chat| chat.parameters.max_tokens).map(i64::from),
            { names::TEMPERATURE } = chat.and_then(|chat| chat.parameters.temperature),
            { names::STREAM } = chat.map(|_| self.spec.stream.unwrap_or(true)),
            { names::OUTPUT_TYPE } = chat.map(|chat| if chat.output.is_some() { "json" } else { "text" }),
            { names::SYSTEM_INSTRUCTIONS } = system,
            { names::INPUT_MESSAGES } = input,
            { names::OUTPUT_MESSAGES } = Empty,
            { names::FINISH_REASONS } = Empty,
            { names::FIRST_CHUNK } = Empty,
            { names::INPUT_TOKENS } = Empty,
            { names::OUTPUT_TOKENS } = Empty,
            { names::REASONING_TOKENS } = Empty,
            { names::CACHE_READ_TOKENS } = Empty,
            { names::CACHE_WRITE_TOKENS } = Empty,
            { names::REQUEST_ID } = Empty,
            { names::HTTP_STATUS } = Empty,
            { names::ERROR_CODE } = Empty,
            { names::COST } = Empty,
            { names::OUTCOME } = Empty,
            { names::ERROR_TYPE } = Empty,
            { names::SPAN_STATUS } = Empty,
        )
    }
}
