//! Bedrock and Vertex AI, and credentials that expire. Every server here is a fake.

mod converse;
mod embeddings;
mod entra;
mod faults;
#[cfg(any(feature = "aws", feature = "gcp"))]
mod machine;
mod pairs;
mod refusals;
mod tokens;
mod vertex;

use resilience_runtime::testing::{FakeModel, Reply};
use resilience_runtime::{Attachment, Client, Model, tool};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

const CLAUDE: &str = "us.anthropic.claude-haiku-4-5-20251001-v1:0";
const NOVA: &str = "amazon.nova-pro-v1:0";
const ARN: &str = "arn:aws:bedrock:us-east-1:123456789012:application-inference-profile/a1";

#[derive(Debug, Deserialize, JsonSchema)]
struct Oven {
    #[schemars(range(min = 50, max = 300))]
    degrees: u32,
}

/// Looks in the pantry.
#[tool(read_only)]
async fn pantry(item: String) -> Result<String, String> {
    if item.is_empty() { Err("name an item".to_owned()) } else { Ok(format!("3 jars of {item}")) }
}

fn bedrock(name: &str) -> Model {
    Model::new("bedrock", name)
}

fn vertex(name: &str) -> Model {
    Model::new("vertex", name)
}

/// A client whose only model, `m`, is answered by a fake in that model's protocol.
fn on(model: Model, replies: impl IntoIterator<Item = Reply>) -> (Client, FakeModel) {
    let fake = FakeModel::new(replies);
    (Client::builder().model("m", model).fake("m", &fake).default_model("m").build().unwrap(), fake)
}

fn last(fake: &FakeModel) -> Value {
    fake.requests().pop().unwrap().json()
}

fn png() -> Attachment {
    Attachment::new(b"\x89PNG").unwrap()
}

fn pdf() -> Attachment {
    Attachment::new(b"%PDF-1").unwrap()
}
