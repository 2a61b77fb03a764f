//! Its own file allows an hour, but the workspace's `max_deadline` still holds.

use resilience_runtime::{Error, llm_call, tool};

#[llm_call(degrade = 0, deadline = "10m")]
pub async fn too_long() -> Result<u32, Error> { "hi" }

#[llm_call(degrade = 0, deadline = "10m", exempt(max_deadline = "runs overnight"))]
pub async fn exempted() -> Result<u32, Error> { "hi" }

#[llm_call(degrade = 0, retries = 5)]
pub async fn too_many_attempts() -> Result<u32, Error> { "hi" }

#[llm_call(degrade = 0, fallback = [])]
pub async fn no_fallback() -> Result<u32, Error> { "hi" }

#[llm_call]
pub async fn no_degrade() -> Result<u32, Error> { "hi" }

#[llm_call(degrade = 0, fallback = ["openai/gpt-4o"])]
pub async fn one_provider() -> Result<u32, Error> { "hi" }

#[llm_call(degrade = 0, fallback = ["deepseek/deepseek-chat"])]
pub async fn forbidden_provider() -> Result<u32, Error> { "hi" }

#[tool(read_only)]
async fn look() {}

#[tool(side_effect)]
async fn pay() {}

#[llm_call(degrade = 0, tools = [look, pay], exempt(require_approval = "small sums"))]
pub async fn unkeyed() -> Result<u32, Error> { "hi" }

#[llm_call(degrade = 0, tools = [look, pay], idempotency_key = id, name = "keyed", exempt(require_approval = "small sums"))]
pub async fn keyed(id: u64) -> Result<u32, Error> { "hi" }

#[llm_call(degrade = 0, tools = [look, pay], idempotency_key = id, name = "unapproved")]
pub async fn unapproved(id: u64) -> Result<u32, Error> { "hi" }
