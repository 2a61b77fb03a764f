//! A provider's reply may quote the prompt, so none of its text reaches a log, an alert or a span.

use std::fmt::{self, Write as _};
use std::sync::{Arc, Mutex};

use resilience_runtime::testing::Reply;
use resilience_runtime::{Error, llm_call};
use serde_json::json;
use tracing::field::Field;
use tracing::span::{Attributes, Id, Record};
use tracing_subscriber::layer::{Context, SubscriberExt as _};
use tracing_subscriber::{Layer, Registry};

use crate::process::in_own_process;
use crate::rig::{Rig, once};

const PROMPT: &str = "my diagnosis is private";

/// Every field of every event and span, at any level.
#[derive(Clone, Default)]
struct Logged(Arc<Mutex<String>>);

impl Logged {
    fn visitor(&self) -> impl FnMut(&Field, &dyn fmt::Debug) {
        |field, value| _ = writeln!(self.0.lock().unwrap(), "{field}={value:?}")
    }
}

impl Layer<Registry> for Logged {
    fn on_new_span(&self, attributes: &Attributes<'_>, _: &Id, _: Context<'_, Registry>) {
        attributes.record(&mut self.visitor());
    }

    fn on_record(&self, _: &Id, values: &Record<'_>, _: Context<'_, Registry>) {
        values.record(&mut self.visitor());
    }

    fn on_event(&self, event: &tracing::Event<'_>, _: Context<'_, Registry>) {
        event.record(&mut self.visitor());
    }
}

fn quoting(status: u16, code: &str, request_id: &str) -> Reply {
    let body = json!({ "error": { "message": format!("cannot process: {PROMPT}"), "code": code } });
    Reply::raw(status, "application/json", body.to_string()).header("x-request-id", request_id)
}

#[llm_call(retries = 0, degrade = |error| Err::<u8, _>(error)?)]
async fn degrade_fails_too() -> Result<u8, Error> {
    PROMPT
}

#[tokio::test(start_paused = true)]
async fn a_failure_is_logged_by_its_kind_status_code_and_request_id_alone() {
    if !in_own_process(&[]) {
        return;
    }
    let logged = Logged::default();
    tracing::subscriber::set_global_default(Registry::default().with(logged.clone())).unwrap();
    for reply in [
        quoting(400, "invalid_value", "req_7"),
        quoting(400, PROMPT, PROMPT),
        quoting(401, "invalid_api_key", "req_8"),
        quoting(404, "model_not_found", "req_9"),
        quoting(429, "insufficient_quota", "req_10"),
        quoting(500, "server_error", "req_11"),
        Reply::refusal(PROMPT),
    ] {
        let rig = Rig::new();
        rig.a.script([Reply::status(500)]);
        rig.b.script([reply.clone()]);
        let error = rig.client.call::<String>(PROMPT).policy(once()).send().await.unwrap_err();
        assert!(error.to_string().contains(PROMPT) || error.output() == Some(PROMPT), "the caller is told: {error}");
        rig.a.script([Reply::text(PROMPT), reply]);
        rig.client.scope(degrade_fails_too()).await.unwrap_err();
    }

    let logged = logged.0.lock().unwrap();
    assert!(!logged.contains("diagnosis"), "{logged}");
    for expected in [
        "a fallback is misconfigured (invalid_request, status 400, code invalid_value, request id req_7)",
        "the quota is spent (quota, status 429, code insufficient_quota, request id req_10)",
        "`degrade` failed too",
        "http.response.status_code=500",
        "resilience.error_code=\"server_error\"",
        "resilience.request_id=\"req_11\"",
    ] {
        assert!(logged.contains(expected), "no `{expected}` in:\n{logged}");
    }
}
