use resilience_runtime::{Error, llm_call, tool};

#[llm_call(timeout_connect = "5s", timeout_first_token = "3s")]
async fn connect_over_first_token() -> Result<String, Error> { "hi" }

#[llm_call(timeout_first_token = "9s", deadline = "5s")]
async fn first_token_over_deadline() -> Result<String, Error> { "hi" }

#[llm_call(timeout_idle = "9s", timeout_attempt = "5s")]
async fn idle_over_attempt() -> Result<String, Error> { "hi" }

#[llm_call(backoff = "10s", backoff_max = "1s")]
async fn backoff_over_its_cap() -> Result<String, Error> { "hi" }

#[llm_call(timeout_first_token = "5s", deadline = "10s", fallback = ["b", "c"])]
async fn fallback_never_starts() -> Result<String, Error> { "hi" }

#[llm_call(model = "a", fallback = ["b", "a"])]
async fn model_twice() -> Result<String, Error> { "hi" }

#[llm_call(fallback_on = [auth], stop_on = [timeout, auth])]
async fn kind_in_both() -> Result<String, Error> { "hi" }

#[llm_call(allow_truncated)]
async fn truncated_list() -> Result<Vec<String>, Error> { "hi" }

#[llm_call(hedge_after = "1s")]
async fn hedge_alone() -> Result<String, Error> { "hi" }

#[llm_call(hedge_after = "5s", timeout_first_token = "3s", fallback = ["b"])]
async fn hedge_too_late() -> Result<String, Error> { "hi" }

#[llm_call(max_queue = 4)]
async fn queue_without_limit() -> Result<String, Error> { "hi" }

#[llm_call(max_concurrency = 4, bulkhead = "shared")]
async fn two_bulkheads() -> Result<String, Error> { "hi" }

#[llm_call(max_steps = 3, context = 1)]
async fn no_tools() -> Result<String, Error> { "hi" }

/// Tells the time.
#[tool(read_only)]
async fn clock() -> &'static str { "noon" }

#[llm_call(tools = [clock], cache = "1m", stale_if_error = "1h")]
async fn cached_tools() -> Result<String, Error> { "hi" }

// A misspelt key is one mistake, and does not also count as missing.
#[llm_call(hedge_after = "1s", falback = ["b"], max_steps = 3, tool = [clock])]
async fn misspelt() -> Result<String, Error> { "hi" }

fn main() {}
