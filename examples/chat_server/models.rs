//! The chat's settings: a file, with simulated models or the one that `RESILIENCE_MODEL` names put under its aliases.

use std::env;
use std::time::Duration;

use resilience_runtime::testing::{FakeModel, Reply, Request};
use resilience_runtime::{ClientBuilder, Error, ErrorKind, Model};

const SETTINGS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/examples/chat_server/settings.toml");

pub fn real_model() -> Option<String> {
    env::var("RESILIENCE_MODEL").ok().filter(|model| !model.trim().is_empty())
}

/// In an application, this is only the line that reads the file.
pub fn settings() -> Result<ClientBuilder, Error> {
    let builder = ClientBuilder::from_file(env::var_os("CHAT_SETTINGS").unwrap_or_else(|| SETTINGS.into()))?;
    let builder = builder.fake("broken", &FakeModel::from_fn(|request| echo("primary", request).cut()));
    let Some(model) = real_model() else {
        let simulated = |name| FakeModel::from_fn(move |request| echo(name, request));
        return Ok(builder.fake("primary", &simulated("primary")).fake("backup", &simulated("backup")));
    };
    let advice = || Error::new(ErrorKind::Config, "write RESILIENCE_MODEL as \"provider/name\"");
    let model = model.trim().split_once('/').map(|(provider, name)| Model::new(provider, name)).ok_or_else(advice)?;
    Ok(builder.model("primary", model.clone()).model("backup", model))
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
