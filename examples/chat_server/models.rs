//! The models behind the chat, for each position of the page's switch.

use std::env;
use std::time::Duration;

use resilience_runtime::testing::{FakeModel, Reply, Request};
use resilience_runtime::{Breaker, Client, Error, Policy};

/// An application has one client. Two let each request choose whether to meet a fault.
#[derive(Clone)]
pub struct Clients {
    pub healthy: Client,
    pub broken: Client,
}

impl Clients {
    pub async fn from_env() -> Result<Self, Error> {
        let dying = FakeModel::from_fn(|request| echo("primary", request).cut());
        let Some(model) = env::var("RESILIENCE_MODEL").ok().filter(|model| !model.trim().is_empty()) else {
            println!("The providers are simulated. Set RESILIENCE_MODEL to chat with a real model.");
            let sound = FakeModel::from_fn(|request| echo("primary", request));
            return Ok(Self { healthy: chain(&sound, "backup")?, broken: chain(&dying, "backup")? });
        };
        let healthy = Client::builder().build()?;
        healthy.check().await?;
        Ok(Self { healthy, broken: chain(&dying, model.trim())? })
    }
}

fn chain(primary: &FakeModel, fallback: &str) -> Result<Client, Error> {
    Client::builder()
        .model("primary", primary)
        .model("backup", &FakeModel::from_fn(|request| echo("backup", request)))
        .default_model("primary")
        .defaults(Policy::new().fallback([fallback]))
        // A breaker would soon skip the broken primary, and there would be no restart to watch.
        .breaker(Breaker::new().enabled(false))
        .build()
}

/// A simulated answer, which shows what the model was sent.
fn echo(name: &str, request: &Request) -> Reply {
    let body = request.json();
    let messages = body["messages"].as_array().into_iter().flatten();
    let said: Vec<_> = messages.filter(|message| message["role"] == "user").collect();
    let last = said.last().and_then(|message| message["content"].as_str()).unwrap_or_default();
    let text = format!("I am the simulated {name}, and this is turn {} of our chat. You said: {last}", said.len());
    Reply::text(text).chunks(30).gap(Duration::from_millis(60))
}
