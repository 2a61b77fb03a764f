use resilience_runtime::{Error, llm_call};

#[llm_call]
fn awaits_without_async() -> Result<String, Error> { async { "hi" }.await }

#[llm_call]
async fn empty() -> Result<String, Error> {}

#[llm_call]
async fn semicolon(name: &str) -> Result<String, Error> {
    format!("Greet {name}");
}

#[llm_call]
async fn ends_with_let(name: &str) -> Result<String, Error> {
    let _prompt = name;
}

#[llm_call]
async fn opaque() -> Result<impl std::fmt::Display, Error> { "hi" }

#[llm_call]
struct NotAFunction;

trait Chef {
    #[llm_call]
    async fn suggest(&self) -> Result<String, Error>;
}

fn main() {}
