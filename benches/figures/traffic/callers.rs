//! The two clients that are compared.

use std::time::Duration;

use anyhow::{Result, ensure};
use reqwest::header::CONTENT_TYPE;
use resilience_runtime::Client;
use serde_json::json;

use super::situations::ANSWER;
use crate::rig::{KEY, model_at, ms};

const PROMPT: &str = "Name a dish.";
const RETRIES: u32 = 2;
const FIRST_BACKOFF: Duration = ms(500);
/// The library's default first-token timeout. With an SDK's ten minutes, a dead connection would outlast the benchmark.
const READ_TIMEOUT: Duration = ms(30_000);

#[derive(Clone, Copy)]
pub enum Kind {
    Ours,
    Plain,
}

#[derive(Clone)]
pub enum Caller {
    Ours(Client),
    Plain { http: reqwest::Client, url: String },
}

impl Caller {
    pub fn new(kind: Kind, base_url: &str) -> Result<Self> {
        Ok(match kind {
            Kind::Ours => Self::Ours(Client::builder().model("a", model_at(base_url)).default_model("a").build()?),
            Kind::Plain => {
                let http = reqwest::Client::builder().no_proxy().http1_only().read_timeout(READ_TIMEOUT);
                let http = if base_url.starts_with("https") { http } else { http.tls_certs_only([]) };
                Self::Plain { http: http.build()?, url: format!("{base_url}/chat/completions") }
            }
        })
    }

    pub async fn call(self) -> Result<()> {
        match self {
            Self::Ours(client) => ensure!(client.call::<String>(PROMPT).send().await?.value == ANSWER),
            Self::Plain { http, url } => ensure!(open_stream(&http, &url).await?.text().await?.contains("[DONE]")),
        }
        Ok(())
    }
}

/// Retries as the vendors' SDKs do: until a stream has begun, after a pause that doubles, less up to a quarter.
async fn open_stream(http: &reqwest::Client, url: &str) -> reqwest::Result<reqwest::Response> {
    let body = json!({"model": "bench", "stream": true, "messages": [{"role": "user", "content": PROMPT}]}).to_string();
    let attempt = async || {
        let request = http.post(url).bearer_auth(KEY).header(CONTENT_TYPE, "application/json").body(body.clone());
        request.send().await?.error_for_status()
    };
    for retry in 0..RETRIES {
        if let Ok(stream) = attempt().await {
            return Ok(stream);
        }
        tokio::time::sleep((FIRST_BACKOFF * 2u32.pow(retry)).mul_f64(1.0 - fastrand::f64() / 4.0)).await;
    }
    attempt().await
}
