use resilience_runtime::{Error, llm_call, tool};

#[tool(read_only)]
async fn look() {}

#[tool(side_effect, needs_approval = amount > 100)]
async fn refund(amount: u32) -> u32 { amount }

#[tool(side_effect, needs_approval = amount)]
async fn not_a_condition(amount: u32) -> u32 { amount }

#[tool(side_effect, needs_approval = "always")]
async fn not_a_flag() {}

#[llm_call(tools = [look, refund], exempt(require_idempotency_key = "it makes no difference"))]
async fn cannot_pause() -> Result<String, Error> { "hi" }

#[llm_call(tools = [look], tool_choice = "lock")]
async fn no_such_tool() -> Result<String, Error> { "hi" }

#[llm_call(tools = [look], tool_choice = "required", max_steps = 1)]
async fn no_step_for_the_answer() -> Result<String, Error> { "hi" }

#[llm_call(tool_choice = "required")]
async fn nothing_to_choose() -> Result<String, Error> { "hi" }

#[llm_call(toolset = "look")]
async fn not_a_toolset() -> Result<String, Error> { "hi" }

fn main() {}
