//! Has no file of its own, so it is checked against the workspace's.

use resilience_runtime::{Error, llm_call};

#[llm_call(fallback = ["carefull"], bulkhead = "report")]
pub async fn misspelt() -> Result<String, Error> { "hi" }

#[llm_call(policy = "interactiv")]
pub async fn unknown_policy() -> Result<String, Error> { "hi" }

#[llm_call(policy = "interactive", timeout_first_token = "20s")]
pub async fn against_its_policy() -> Result<String, Error> { "hi" }

#[llm_call(model = "eithr", budget = "mnothly")]
pub async fn unknown_pool_and_budget() -> Result<String, Error> { "hi" }
