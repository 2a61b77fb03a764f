//! Code of yours that sees each request to a model before it is sent, and then how it ended.
//!
//! ```
//! use resilience_runtime::Client;
//! use resilience_runtime::interceptor::{Interceptor, Rejection, Request};
//!
//! struct HideProject;
//!
//! impl Interceptor for HideProject {
//!     async fn before(&self, request: &mut Request) -> Result<(), Rejection> {
//!         request.edit_text(|text| *text = text.replace("Bluebird", "the project"));
//!         Ok(())
//!     }
//! }
//!
//! let client = Client::builder().interceptor(HideProject).build()?;
//! # Ok::<(), resilience_runtime::Error>(())
//! ```

use std::collections::BTreeMap;
use std::fmt::{self, Display};
use std::sync::Arc;

use futures_util::FutureExt as _;
use futures_util::future::BoxFuture;
use http::{HeaderName, HeaderValue};
use resilience_policy::RESERVED_HEADERS;
use serde_json::Value;

use crate::types::{Attempt, Message, Part, ToolCall, excerpt};

/// Sees every request: first attempts, retries, re-asks, fallbacks, hedges, tool results and embeddings.
///
/// A cached or replayed answer sends no request, so it meets no interceptor.
pub trait Interceptor: Send + Sync + 'static {
    /// Runs before the request is sent, within the call's deadline. An edit changes this one request, and never the
    /// journal or [`Answer::messages`](crate::Answer::messages).
    ///
    /// An error or a panic ends the call with the kind `interceptor`: nothing is sent, and no other model is tried.
    fn before(&self, request: &mut Request) -> impl Future<Output = Result<(), Rejection>> + Send {
        _ = request;
        async { Ok(()) }
    }

    /// Runs once for each request that [`before`](Self::before) was given, whether or not it was sent, and also when
    /// the caller has gone. `request` has the edits of all interceptors.
    ///
    /// It runs in a task of its own for up to 30 seconds, so it can neither slow nor fail the call.
    /// [`Client::shutdown`](crate::Client::shutdown) waits for it.
    fn after(&self, request: &Request, response: &Response) -> impl Future<Output = ()> + Send {
        _ = (request, response);
        async {}
    }
}

/// One request to one model. To test an interceptor, start from the default and set fields.
///
/// Only changes to `system`, `messages`, `texts` and the headers are sent. Its `Debug` shows none of those.
#[derive(Clone, Default)]
#[non_exhaustive]
pub struct Request {
    /// Unique to this request, so it pairs `before` with `after`.
    pub id: String,
    /// The function's `name`.
    pub function: String,
    /// The id of the tenant whose call it is.
    pub tenant: Option<String>,
    /// The caller's own [labels](crate::Client::label).
    pub labels: BTreeMap<String, String>,
    /// The alias, or `"provider/name"`.
    pub model: String,
    /// The model's provider, such as `"openai"`.
    pub provider: String,
    /// The system text.
    pub system: Option<String>,
    /// The conversation so far, with tool results and re-asks. It is empty for embeddings.
    pub messages: Vec<Message>,
    /// The texts to embed. Their number must not change.
    pub texts: Vec<String>,
    pub(crate) headers: Vec<(String, String)>,
}

impl Request {
    /// Every text of the request: the system text, messages, the arguments and results of tools, and texts to embed.
    pub fn all_text(&self) -> impl Iterator<Item = &str> {
        let said = self.messages.iter().flat_map(Message::parts).filter_map(|part| match part {
            Part::Text(text) => Some(text),
            Part::ToolCall(call) => Some(&call.arguments),
            Part::ToolResult(result) => Some(&result.content),
            Part::Attachment(_) => None,
        });
        self.system.iter().chain(said).chain(&self.texts).map(String::as_str)
    }

    /// Lets `edit` change each of [those texts](Self::all_text). A tool's arguments stay JSON: if an edit of the whole
    /// would break that, each of their names, strings and numbers is edited instead.
    pub fn edit_text(&mut self, mut edit: impl FnMut(&mut String)) {
        self.system.iter_mut().chain(&mut self.texts).for_each(&mut edit);
        for message in &mut self.messages {
            let unedited = message.native.is_some().then(|| message.parts.clone());
            for part in &mut message.parts {
                match part {
                    Part::Text(text) => edit(text),
                    Part::ToolCall(call) => edit_arguments(&mut call.arguments, &mut edit),
                    Part::ToolResult(result) => edit(&mut result.content),
                    Part::Attachment(_) => {}
                }
            }
            // The provider's own copy of the turn would be sent in place of the edited one.
            if unedited.is_some_and(|unedited| unedited != message.parts) {
                message.native = None;
            }
        }
    }

    /// Adds a header, or replaces one that an interceptor added. The model's credentials and `headers` win over it.
    ///
    /// # Errors
    ///
    /// If HTTP does not allow the name or the value, or if the runtime writes that header, as it does `content-type`.
    pub fn set_header(&mut self, name: &str, value: impl Into<String>) -> Result<(), Rejection> {
        let (name, value) = (name.to_ascii_lowercase(), value.into());
        if RESERVED_HEADERS.contains(&name.as_str())
            || HeaderName::try_from(&name).is_err()
            || HeaderValue::try_from(&value).is_err()
        {
            let name = excerpt(&name, 60);
            return Err(Rejection::misuse(format!(
                "the header `{name}` is reserved, or HTTP forbids its name or value"
            )));
        }
        self.headers.retain(|(earlier, _)| *earlier != name);
        self.headers.push((name, value));
        Ok(())
    }

    /// The headers that interceptors have added, with their names in lower case.
    #[must_use]
    pub fn headers(&self) -> &[(String, String)] {
        &self.headers
    }
}

fn edit_arguments(arguments: &mut String, edit: &mut dyn FnMut(&mut String)) {
    let unedited = arguments.clone();
    edit(arguments);
    if *arguments != unedited
        && serde_json::from_str::<Value>(arguments).is_err()
        && let Ok(value) = serde_json::from_str(&unedited)
    {
        *arguments = edit_value(value, edit).to_string();
    }
}

/// A number that is no longer one becomes a string.
fn edit_value(value: Value, edit: &mut dyn FnMut(&mut String)) -> Value {
    fn edited(mut text: String, edit: &mut dyn FnMut(&mut String)) -> String {
        edit(&mut text);
        text
    }
    match value {
        Value::String(text) => Value::String(edited(text, edit)),
        Value::Number(number) => {
            let text = edited(number.to_string(), edit);
            text.parse().map_or(Value::String(text), Value::Number)
        }
        Value::Array(items) => items.into_iter().map(|item| edit_value(item, edit)).collect(),
        Value::Object(fields) => {
            fields.into_iter().map(|(name, field)| (edited(name, edit), edit_value(field, edit))).collect()
        }
        Value::Bool(_) | Value::Null => value,
    }
}

impl fmt::Debug for Request {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Request").field("function", &self.function).field("model", &self.model).finish_non_exhaustive()
    }
}

/// How a [`Request`] ended.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Response {
    /// As in the call's report, except that the answer has not been validated yet. Its outcome is `Skipped` if the
    /// request was not sent, and `Abandoned` if the caller went or a hedge won.
    pub attempt: Attempt,
    /// The model's text, as far as it came.
    pub text: String,
    /// The tools that it asked for.
    pub tool_calls: Vec<ToolCall>,
}

/// Why an interceptor stops a call: a [veto](Self::veto), or any error of its own, which `?` converts.
#[derive(Debug)]
pub struct Rejection {
    /// The `code` of the attempt in the report.
    pub(crate) code: &'static str,
    pub(crate) message: String,
}

impl Rejection {
    /// The request must not be sent. Unlike an interceptor's failure, this advises no retry.
    pub fn veto(reason: impl Display) -> Self {
        Self { code: "vetoed", message: format!("an interceptor refused the request: {reason}") }
    }

    pub(crate) fn misuse(message: impl Into<String>) -> Self {
        Self { code: "misused", message: message.into() }
    }
}

impl<E: Into<Box<dyn std::error::Error + Send + Sync>>> From<E> for Rejection {
    fn from(error: E) -> Self {
        Self { code: "failed", message: format!("an interceptor failed: {}", error.into()) }
    }
}

/// In the order in which they were added.
pub(crate) type Interceptors = Vec<Arc<dyn DynInterceptor>>;

pub(crate) trait DynInterceptor: Send + Sync {
    fn run_before<'a>(&'a self, request: &'a mut Request) -> BoxFuture<'a, Result<(), Rejection>>;
    fn run_after<'a>(&'a self, request: &'a Request, response: &'a Response) -> BoxFuture<'a, ()>;
}

// The calls stand inside the futures, so that all of their panics happen where they are caught.
impl<I: Interceptor> DynInterceptor for I {
    fn run_before<'a>(&'a self, request: &'a mut Request) -> BoxFuture<'a, Result<(), Rejection>> {
        async move { self.before(request).await }.boxed()
    }

    fn run_after<'a>(&'a self, request: &'a Request, response: &'a Response) -> BoxFuture<'a, ()> {
        async move { self.after(request, response).await }.boxed()
    }
}
