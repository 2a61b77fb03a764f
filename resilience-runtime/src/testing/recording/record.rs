//! Passes requests on to the real model, and writes down what comes back.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use bytes::Bytes;
use futures_core::future::BoxFuture;
use futures_util::{FutureExt as _, StreamExt as _, stream};
use resilience_policy::{ModelSpec, preset};

use super::file::{Exchange, File, Interruption, Reply};
use super::model_name;
use super::redact::{Secrets, plain_address};
use crate::ErrorKind;
use crate::backend::HttpBackend;
use crate::client::Recording;
use crate::transport::{Body, Request, Response, Transport};
use crate::types::{Failure, lock};

/// The headers that change how a reply is read. Others name the account, or set cookies.
const KEPT_HEADERS: [&str; 7] = [
    "content-type",
    "retry-after",
    "retry-after-ms",
    "x-should-retry",
    "x-amzn-errortype",
    "request-id",
    "x-request-id",
];

/// A call ends at such an event without waiting for the body's end, and the process may end with it.
const LAST_EVENTS: [&str; 6] =
    ["[DONE]", "message_stop", "messageStop", "response.completed", "response.incomplete", "finishReason"];
const LONGEST_EVENT_NAME: usize = 20;

#[derive(Clone)]
pub(super) struct Recorder(Arc<Mutex<State>>);

struct State {
    path: PathBuf,
    file: File,
    secrets: Secrets,
}

impl Recorder {
    pub(super) fn create(path: &Path) -> Result<Self, Failure> {
        File::prepare(path).map_err(|error| unwritable(path, &error))?;
        Ok(Self(Arc::new(Mutex::new(State { path: path.to_owned(), file: File::new(), secrets: Secrets::default() }))))
    }
}

fn unwritable(path: &Path, error: &std::io::Error) -> Failure {
    Failure::config(format!("cannot write the recording {}: {error}", path.display()))
}

impl Recording for Recorder {
    fn is_replay(&self) -> bool {
        false
    }

    fn variable(&self, _: &str) -> Option<String> {
        None
    }

    fn transport(&self, spec: &ModelSpec, real: Option<&HttpBackend>) -> Arc<dyn Transport> {
        let real = real.expect("only a replay has no real backend");
        let mut state = lock(&self.0);
        let variable =
            preset(&spec.provider).and_then(|preset| preset.base_url_env).filter(|_| spec.base_url.is_none());
        let address = variable.and_then(|name| Some((name.to_owned(), plain_address(&std::env::var(name).ok()?))));
        address.into_iter().for_each(|(name, address)| state.file.set_variable(name, address));
        real.endpoint.secrets().iter().for_each(|secret| state.secrets.add(secret.expose()));
        Arc::new(Recorded { recorder: self.clone(), model: model_name(spec), real: Arc::clone(&real.transport) })
    }
}

struct Recorded {
    recorder: Recorder,
    model: String,
    real: Arc<dyn Transport>,
}

impl Transport for Recorded {
    fn send(&self, request: Request) -> BoxFuture<'static, Result<Response, Failure>> {
        let mut arriving = Arriving::begin(&self.recorder, &self.model, &request);
        let sending = self.real.send(request);
        async move {
            let Response { status, headers, body } = sending.await.inspect_err(|failure| arriving.fail(failure))?;
            let kept = |name: &str| Some((name.to_owned(), headers.get(name)?.to_str().ok()?.to_owned()));
            (arriving.status, arriving.headers) = (Some(status), KEPT_HEADERS.into_iter().filter_map(kept).collect());
            let chunks = stream::unfold((body, arriving), |(mut body, mut arriving)| async {
                let chunk = arriving.note(body.next().await).transpose()?;
                Some((chunk, (body, arriving)))
            });
            Ok(Response { status, headers, body: Body::from_stream(chunks.fuse()) })
        }
        .boxed()
    }

    fn timed_out(&self, url: &url::Url, sent: tokio::time::Instant) {
        self.real.timed_out(url, sent);
    }
}

/// One reply on its way. It is written when it ends or is dropped.
struct Arriving {
    recorder: Recorder,
    index: usize,
    status: Option<u16>,
    headers: BTreeMap<String, String>,
    body: Vec<u8>,
    /// What it would count as if it stopped here.
    failure: Option<Interruption>,
    is_saved: bool,
}

impl Arriving {
    fn begin(recorder: &Recorder, model: &str, request: &Request) -> Self {
        let (mut state, failure) = (lock(&recorder.0), Some(Interruption::Timeout));
        let (index, request) = (state.file.exchanges.len(), state.secrets.clean_request(request));
        state.file.exchanges.push(Exchange {
            model: model.to_owned(),
            request,
            reply: Reply { failure, ..Reply::default() },
        });
        let (recorder, headers) = (recorder.clone(), BTreeMap::new());
        Self { recorder, index, status: None, headers, body: Vec::new(), failure, is_saved: false }
    }

    /// Takes in what the body gave, and gives it back unless the file cannot be written.
    fn note(&mut self, next: Option<Result<Bytes, Failure>>) -> Result<Option<Bytes>, Failure> {
        let chunk = next.transpose().inspect_err(|failure| self.fail(failure))?;
        let seen = self.body.len().saturating_sub(LONGEST_EVENT_NAME);
        self.body.extend(chunk.iter().flatten());
        self.is_saved = false;
        let has_event = |name: &&str| memchr::memmem::find(&self.body[seen..], name.as_bytes()).is_some();
        // Once it has been seen, the rest of that event may still follow.
        if chunk.is_none() || self.failure.is_none() || LAST_EVENTS.iter().any(has_event) {
            self.failure = None;
            self.save()?;
        }
        Ok(chunk)
    }

    fn fail(&mut self, failure: &Failure) {
        let how = if failure.kind == ErrorKind::Timeout { Interruption::Timeout } else { Interruption::Connection };
        (self.failure, self.is_saved) = (Some(how), false);
    }

    fn save(&mut self) -> Result<(), Failure> {
        self.is_saved = true;
        let (status, headers, failure) = (self.status, self.headers.clone(), self.failure);
        let mut reply = Reply { status, headers, failure, ..Reply::default() };
        reply.set_body(&self.body);
        let mut state = lock(&self.recorder.0);
        state.secrets.clean_reply(&mut reply);
        state.file.exchanges[self.index].reply = reply;
        let State { file, path, .. } = &mut *state;
        file.write(path, self.index).map_err(|error| unwritable(path, &error))
    }
}

impl Drop for Arriving {
    fn drop(&mut self) {
        if !self.is_saved
            && let Err(failure) = self.save()
        {
            tracing::error!("{}", failure.message);
        }
    }
}
