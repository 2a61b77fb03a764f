//! What goes into a request beside the user's text, and what comes back beside the value.

mod attachments;
mod corpus;
mod generation;
mod history;
mod provider_tools;
mod settings;

use resilience_runtime::testing::{FakeModel, Reply};
use resilience_runtime::{Adaptation, Answer, Client, ClientBuilder, Error, Policy, Prompt};
use serde_json::Value;

const CHAT: &str = "compatible/small";
const RESPONSES: &str = "openai/gpt-4.1";
const CLAUDE: &str = "anthropic/claude-haiku-4-5";
const GEMINI: &str = "gemini/gemini-3.5-flash-lite";
const BEDROCK: &str = "bedrock/us.anthropic.claude-haiku-4-5-20251001-v1:0";

/// The default model `a`, and a model `b` that a policy can name as its fallback.
struct Pair {
    a: FakeModel,
    b: FakeModel,
    client: Client,
}

impl Pair {
    fn new(a: &str) -> Self {
        Self::with(a, CHAT, "")
    }

    /// `more` is lines of the file, which start in the table of `a`.
    fn with(a: &str, b: &str, more: &str) -> Self {
        let table = |alias, model: &str| {
            let (provider, name) = model.split_once('/').unwrap();
            let place = match provider {
                "compatible" | "azure" => format!("base_url = 'http://{alias}.invalid/v1'\n"),
                "bedrock" => "region = 'us-east-1'\n".to_owned(),
                "vertex" => "project = 'kitchen'\nlocation = 'global'\n".to_owned(),
                _ => String::new(),
            };
            format!("[models.{alias}]\nprovider = '{provider}'\nname = '{name}'\n{place}")
        };
        let file = format!("default = 'a'\n{}{}{more}", table("b", b), table("a", a));
        let [a, b] = ["from a", "from b"].map(|text| FakeModel::new([Reply::text(text)]));
        let client = ClientBuilder::from_toml(&file).unwrap().fake("a", &a).fake("b", &b).build().unwrap();
        Self { a, b, client }
    }

    async fn ask(&self, prompt: impl Into<Prompt>, policy: Policy) -> Result<Answer<String>, Error> {
        self.client.call(prompt).policy(policy).send().await
    }

    /// The body of the latest request to `a`.
    fn sent(&self) -> Value {
        self.a.requests().pop().unwrap().json()
    }
}

fn adaptations<T>(answer: &Answer<T>) -> Vec<Adaptation> {
    answer.report.attempts.last().unwrap().adaptations.iter().collect()
}

fn events(events: &[Value]) -> Reply {
    Reply::raw(200, "text/event-stream", events.iter().map(|event| format!("data: {event}\n\n")).collect::<String>())
}
