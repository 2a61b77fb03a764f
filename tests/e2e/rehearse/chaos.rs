//! The variable belongs to a whole process, so each test runs again in a child that has it.

use std::process::Command;

use resilience_runtime::{Client, ErrorKind, Model, Policy};

use super::{Named, dish, ms, two_models};

const VARIABLE: &str = "RESILIENCE_CHAOS";

/// `None` in the child. In the parent, what the child wrote to standard error, once it has passed.
fn rerun_with(description: &str) -> Option<String> {
    if std::env::var_os(VARIABLE).is_some() {
        return None;
    }
    let mut child = Command::new(std::env::current_exe().unwrap());
    child.args(["--exact", std::thread::current().name().unwrap(), "--nocapture"]).env(VARIABLE, description);
    let output = child.output().unwrap();
    let stderr = String::from_utf8(output.stderr).unwrap();
    assert!(String::from_utf8(output.stdout).unwrap().contains("1 passed"), "{stderr}");
    Some(stderr)
}

#[tokio::test(start_paused = true)]
async fn it_blocks_one_model_and_slows_another_and_says_so() {
    if let Some(stderr) = rerun_with(" a = BLOCK, b=slow:2s,") {
        assert!(stderr.contains("WARNING: `a` is blocked on purpose, by RESILIENCE_CHAOS"), "{stderr}");
        return assert!(stderr.contains("WARNING: `b` is slowed by 2s"), "{stderr}");
    }
    let (builder, a, _) = two_models();
    let (client, started) = (builder.build().unwrap(), tokio::time::Instant::now());
    assert_eq!(client.scope(dish("eggs")).await.unwrap(), "b");
    assert_eq!((started.elapsed(), a.hits()), (ms(2200), 0));
}

#[tokio::test(start_paused = true)]
async fn it_reaches_custom_providers_and_an_alias_by_its_models_name() {
    if rerun_with("a=slow:1m,ollama/llama3:8b=block").is_some() {
        return;
    }
    let (builder, _, b) = two_models();
    let builder = builder.provider("named", Named).model("a", Model::new("custom:named", "a"));
    let client = builder.model("b", Model::new("ollama", "llama3:8b")).fake("b", &b).build().unwrap();
    let error = client.scope(dish("eggs")).await.unwrap_err();
    let kinds: Vec<_> = error.report().attempts.iter().map(|attempt| attempt.error).collect();
    assert_eq!(kinds, [Some(ErrorKind::Timeout), Some(ErrorKind::Connection)]);
    assert!(error.to_string().contains(VARIABLE), "{error}");
    let embedded = client.embed(["eggs"]).policy(Policy::new().model("a").retries(0)).send().await;
    assert_eq!(embedded.unwrap_err().kind(), ErrorKind::Timeout);
}

#[test]
fn a_malformed_description_or_an_unknown_model_is_named() {
    for (description, words) in [
        ("a", "holds `a`: write `MODEL=block`"),
        ("a=block,b=explode", "holds `b=explode`: write `MODEL=block`"),
        ("a=block;b=block", "with commas between models"),
        ("a=slow", "`MODEL=slow:2s`"),
        ("a=slow:2", "it needs a unit"),
        ("zebra=block", "there is no model `zebra`"),
        ("nobody/model=block", "nobody"),
        ("a=block,a=slow:1s", "named twice"),
    ] {
        match rerun_with(description) {
            Some(stderr) => assert!(stderr.contains(VARIABLE) && stderr.contains(words), "{description}: {stderr}"),
            None => return eprintln!("{}", two_models().0.build().map(|_: Client| ()).unwrap_err()),
        }
    }
}
