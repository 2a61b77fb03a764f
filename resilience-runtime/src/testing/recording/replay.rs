//! Answers requests from a recording.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use futures_core::future::BoxFuture;
use futures_util::{FutureExt as _, stream};
use resilience_policy::ModelSpec;
use serde_json::{Value, json};

use super::diff::{Difference, differences};
use super::file::{Exchange, File, Interruption, Reply};
use super::redact::without_secret_fields;
use super::{VARIABLE, model_name};
use crate::ErrorKind;
use crate::backend::HttpBackend;
use crate::client::Recording;
use crate::transport::{Body, Request, Response, Transport};
use crate::types::Failure;

/// The most differences that are printed.
const MOST_SHOWN: usize = 20;

#[derive(Clone)]
pub(super) struct Replayer(Arc<Loaded>);

struct Loaded {
    path: PathBuf,
    variables: BTreeMap<String, String>,
    /// Each with whether it has been replayed.
    exchanges: Vec<(Exchange, AtomicBool)>,
}

impl Replayer {
    pub(super) fn open(path: &Path) -> Result<Self, Failure> {
        let File { variables, exchanges, .. } = File::read(path).map_err(|error| {
            let advice = format!("to record it from the real models, run the test with {VARIABLE}=1");
            Failure::config(format!("cannot read the recording {}: {error}; {advice}", path.display()))
        })?;
        let exchanges = exchanges.into_iter().map(|exchange| (exchange, AtomicBool::new(false))).collect();
        Ok(Self(Arc::new(Loaded { path: path.to_owned(), variables, exchanges })))
    }
}

impl Recording for Replayer {
    fn is_replay(&self) -> bool {
        true
    }

    fn variable(&self, name: &str) -> Option<String> {
        self.0.variables.get(name).cloned()
    }

    fn transport(&self, spec: &ModelSpec, _: Option<&HttpBackend>) -> Arc<dyn Transport> {
        Arc::new(Replayed { recording: Arc::clone(&self.0), model: model_name(spec) })
    }
}

struct Replayed {
    recording: Arc<Loaded>,
    model: String,
}

impl Transport for Replayed {
    fn send(&self, request: Request) -> BoxFuture<'static, Result<Response, Failure>> {
        let request = without_secret_fields(&request.body, &mut |_| ());
        // Written and read as the recorded one was, since that can change a float's last digit.
        let request = serde_json::from_str(&request.to_string()).unwrap_or(request);
        let reply = self.recording.reply_to(&self.model, &request);
        let response = reply.map_or_else(|| Err(self.recording.mismatch(&self.model, &request)), response);
        std::future::ready(response).boxed()
    }
}

impl Loaded {
    /// Equal requests get their replies in order, and then the last one again.
    fn reply_to(&self, model: &str, request: &Value) -> Option<&Reply> {
        let mut last = None;
        for (exchange, is_used) in self.exchanges.iter().filter(|(it, _)| it.model == model && it.request == *request) {
            last = Some(&exchange.reply);
            if !is_used.swap(true, Ordering::Relaxed) {
                break;
            }
        }
        last
    }

    fn mismatch(&self, model: &str, request: &Value) -> Failure {
        let sent = json!({"model": model, "request": request});
        let compared = self.exchanges.iter().map(|(recorded, is_used)| {
            let found = differences(&json!({"model": recorded.model, "request": recorded.request}), &sent);
            (found, is_used.load(Ordering::Relaxed))
        });
        let nearest = compared.min_by_key(|(found, is_used)| (found.iter().map(|it| it.size).sum::<usize>(), *is_used));
        let (found, path) = (nearest.map(|(found, _)| found).unwrap_or_default(), self.path.display());
        let advice = format!("If the change is meant, record {path} again with {VARIABLE}=1");
        let Some(first) = found.first() else { return Failure::config(format!("the recording is empty. {advice}")) };

        // An error has one short line, and a fallback's may never reach the test, whose output shows this.
        let line = |Difference { place, recorded, sent, .. }: &Difference| format!("{place}\n- {recorded}\n+ {sent}\n");
        let shown: String = found.iter().take(MOST_SHOWN).map(line).collect();
        eprintln!("This request is not in {path}. From the nearest one there (-), it differs (+) in:\n{shown}");

        let more = if found.len() > 1 { format!(" (and {} more)", found.len() - 1) } else { String::new() };
        let Difference { place, recorded, sent, .. } = first;
        Failure::config(format!(
            "the request differs from the recorded one at {place}: - {recorded} + {sent}{more}. {advice}"
        ))
    }
}

fn response(reply: &Reply) -> Result<Response, Failure> {
    let Some(status) = reply.status else { return Err(failure(reply.failure.unwrap_or(Interruption::Connection))) };
    let header =
        |(name, value): (&String, &String)| Some((name.parse::<http::HeaderName>().ok()?, value.parse().ok()?));
    let chunks = reply.chunks().into_iter().map(Ok).chain(reply.failure.map(failure).map(Err));
    let headers = reply.headers.iter().filter_map(header).take(100).collect();
    Ok(Response { status, headers, body: Body::from_stream(stream::iter(chunks)) })
}

fn failure(how: Interruption) -> Failure {
    match how {
        Interruption::Connection => {
            Failure::new(ErrorKind::Connection, "the connection failed, as it did when recorded")
        }
        Interruption::Timeout => Failure::new(ErrorKind::Timeout, "the reply did not end in time when it was recorded"),
    }
}
