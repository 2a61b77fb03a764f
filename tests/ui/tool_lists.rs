use resilience_runtime::{Error, llm_call, tool};

struct Shop;
struct Receipt;

mod web {
    #[resilience_runtime::tool(read_only)]
    pub async fn search() {}
}

use web::search as search_the_web;

#[tool(read_only)]
async fn search() {}

#[tool(read_only)]
async fn stock(#[context] _shop: &Shop) {}

#[tool(side_effect)]
async fn order() -> Result<Receipt, Error> { Ok(Receipt) }

async fn plain() {}

#[llm_call(tools = [search, web::search])]
async fn same_name() -> Result<String, Error> { "hi" }

#[llm_call(tools = [search, search_the_web])]
async fn same_name_renamed() -> Result<String, Error> { "hi" }

#[llm_call(tools = [stock], context = String::new())]
async fn wrong_context() -> Result<String, Error> { "hi" }

#[llm_call(tools = [stock])]
async fn no_context() -> Result<String, Error> { "hi" }

#[llm_call(tools = [search, plain])]
async fn not_a_tool() -> Result<String, Error> { "hi" }

fn main() {}
