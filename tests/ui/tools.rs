use resilience_runtime::{Error, IdempotencyKey, ToolError, llm_call, tool};

struct Shop;

#[tool]
async fn undeclared() {}

#[tool(read_only, side_effect)]
async fn both() {}

#[tool(readonly, timeout = 5, name = "look up")]
async fn keys() {}

#[tool(side_effect, retries = 2)]
async fn retried_without_key() {}

#[tool(read_only, repeatable)]
async fn keyed_reader(_key: IdempotencyKey) {}

#[tool(read_only)]
fn not_async() {}

#[tool(read_only)]
async fn generic<T>(_value: T) {}

#[tool(read_only)]
async fn parameters(#[context] _shop: Shop, (_x, _y): (u32, u32), _words: &[&str]) {}

impl Shop {
    #[tool(read_only)]
    async fn method(&self) -> Result<String, ToolError> { Ok(String::new()) }
}

// A tool with a mistake can still be listed.
#[llm_call(tools = [undeclared, generic, parameters, "quoted"])]
async fn agent() -> Result<String, Error> { "hi" }

fn main() {}
