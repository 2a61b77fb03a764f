mod faults;
mod loopback;
mod protocols;
mod script;

use std::time::Duration;

use futures_util::StreamExt;
use serde_json::{Value, json};
use tokio::time::{Instant, timeout};

use super::{FakeModel, Reply};
use crate::transport::{self, Response};
use crate::types::Failure;

const CHAT: &str = "/v1/chat/completions";
const RESPONSES: &str = "/v1/responses";
const ANTHROPIC: &str = "/v1/messages";
const GEMINI: &str = "/v1beta/models/m:streamGenerateContent?alt=sse";
const GEMINI_WHOLE: &str = "/v1beta/models/m:generateContent";

/// Each protocol's streaming path, and where its events hold text.
const STREAMS: [(&str, &str); 4] = [
    (CHAT, "/choices/0/delta/content"),
    (RESPONSES, "/delta"),
    (ANTHROPIC, "/delta/text"),
    (GEMINI, "/candidates/0/content/parts/0/text"),
];

const SECOND: Duration = Duration::from_secs(1);

fn post_to(origin: &str, path: &str, body: &Value) -> transport::Request {
    transport::Request {
        url: format!("{origin}{path}").parse().unwrap(),
        headers: http::HeaderMap::from_iter([(http::header::AUTHORIZATION, "Bearer secret".parse().unwrap())]),
        body: body.to_string().into(),
        connect_timeout: 20 * SECOND,
        is_connecting: None,
    }
}

fn asking(stream: bool) -> Value {
    json!({"model": "m", "stream": stream, "stream_options": {"include_usage": true}})
}

/// A request for the in-memory transport, which never looks at the host.
fn post(path: &str, stream: bool) -> transport::Request {
    post_to("http://fake.invalid", path, &asking(stream))
}

#[derive(Debug, PartialEq)]
enum Ended {
    Properly,
    Broken,
    Never,
}

/// What a client saw of a response.
struct Seen {
    status: u16,
    body: String,
    ended: Ended,
}

impl Seen {
    /// Reads for at most a minute.
    async fn read(mut response: Response) -> Self {
        let mut body = Vec::new();
        let reading = timeout(60 * SECOND, async {
            while let Some(bytes) = response.body.next().await {
                body.extend(bytes?);
            }
            Ok::<_, Failure>(())
        });
        let ended = reading.await.map_or(Ended::Never, |read| read.map_or(Ended::Broken, |()| Ended::Properly));
        Self { status: response.status, body: String::from_utf8(body).unwrap(), ended }
    }

    async fn of(reply: Reply, path: &str, stream: bool) -> Self {
        Self::read(reply.respond(post(path, stream)).await.unwrap()).await
    }

    fn json(&self) -> Value {
        serde_json::from_str(&self.body).unwrap()
    }

    fn events(&self) -> Vec<Value> {
        let data = self.body.lines().filter_map(|line| line.strip_prefix("data: "));
        data.filter(|data| *data != "[DONE]").map(|data| serde_json::from_str(data).unwrap()).collect()
    }

    /// The non-empty strings at this place in the events.
    fn pieces(&self, pointer: &str) -> Vec<String> {
        let piece = |event: Value| Some(event.pointer(pointer)?.as_str()?.to_owned());
        self.events().into_iter().filter_map(piece).filter(|piece| !piece.is_empty()).collect()
    }
}

impl Reply {
    async fn respond(self, request: transport::Request) -> Result<Response, Failure> {
        FakeModel::new([self]).transport().send(request).await
    }
}
