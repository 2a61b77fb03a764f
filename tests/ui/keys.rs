use resilience_runtime::{Error, llm_call};

const RETRIES: u32 = 2;
const BACKUP: &str = "openai/gpt-4o";

#[llm_call(retrys = 2)]
async fn unknown() -> Result<String, Error> { "hi" }

#[llm_call(retries = 2, retries = 3)]
async fn repeated() -> Result<String, Error> { "hi" }

#[llm_call(retries = "2", temperature = 3.5, repairs = -1, fallback = "openai/gpt-4o", max_tokens)]
async fn ill_typed() -> Result<String, Error> { "hi" }

#[llm_call(retries = RETRIES, fallback = [BACKUP])]
async fn not_written_out() -> Result<String, Error> { "hi" }

#[llm_call(deadline = "3 parsecs", timeout_idle = "0s", backoff = "900d", timeout_connect = 30, cache = "1M", hedge_after = 2s)]
async fn durations() -> Result<String, Error> { "hi" }

#[llm_call(model = "antropic/claude", stop_on = [timeout, rate_limit], when_busy = queue)]
async fn names() -> Result<String, Error> { "hi" }

#[llm_call(retries = 1 repairs = 1, deadline: "5s", backoff = , timeout_idle = "soon")]
async fn syntax() -> Result<String, Error> { "hi" }

#[llm_call(validate = || Ok(()), client, exempt = "it is fine")]
async fn hooks() -> Result<String, Error> { "hi" }

#[llm_call(exempt(max_dedline = "a nightly job", max_attempts = "", require_fallback))]
async fn exemptions() -> Result<String, Error> { "hi" }

// Each function stays defined.
async fn caller() -> Result<String, Error> {
    unknown().await?;
    syntax().await
}

fn main() {}
