//! Examples, the mark for caching, and trimming.

use resilience_runtime::{ErrorKind, Message, Role, tool};
use serde_json::json;

use super::*;

#[tokio::test(start_paused = true)]
async fn examples_are_earlier_turns_in_the_answers_own_form() {
    let pair = Pair::new(CHAT);
    pair.a.script([Reply::json(&[0.5])]);
    let answer = pair.client.call::<Vec<f32>>(Prompt::from("half").example("a tenth", [0.1_f32])).send().await.unwrap();
    let turns = json!([
        { "role": "user", "content": "a tenth" },
        { "role": "assistant", "content": r#"{"value":[0.1]}"# },
        { "role": "user", "content": "half" },
    ]);
    assert_eq!(pair.sent()["messages"].as_array().unwrap()[1..], turns.as_array().unwrap()[..]);
    assert_eq!((answer.messages.len(), answer.messages[0].text()), (2, "half".to_owned()));

    pair.ask(Prompt::from("dog").example("cat", "chat"), Policy::new()).await.unwrap();
    assert_eq!(pair.sent()["messages"][1]["content"], "chat");
}

#[tokio::test(start_paused = true)]
async fn an_example_of_another_type_is_refused() {
    let pair = Pair::new(CHAT);
    let prompt = Prompt::from("three").example("one", [1]).example("two", ["2"]);
    let error = pair.client.call::<Vec<u8>>(prompt).send().await.unwrap_err();
    assert!(error.kind() == ErrorKind::Config && error.to_string().contains("example 2"), "{error}");
    assert_eq!(pair.a.hits(), 0);
}

#[tokio::test(start_paused = true)]
async fn the_mark_stands_where_the_prefix_ends() {
    let start = || Prompt::new().system("rules");
    let earlier = [Message::user("a"), Message::assistant("b")];
    for (prompt, block) in [
        (start().cache_prefix().user("q"), "/system/0"),
        (start().user("book").cache_prefix().user("q"), "/messages/0/content/0"),
        (start().user("title").user("book").cache_prefix().user("q"), "/messages/0/content/0"),
        (start().example("a", "b").cache_prefix().user("q"), "/messages/1/content/0"),
        (start().example("a", "b").history(earlier).cache_prefix().user("q"), "/messages/3/content/0"),
    ] {
        let pair = Pair::new(CLAUDE);
        pair.ask(prompt.clone(), Policy::new()).await.unwrap();
        let (sent, mark) = (pair.sent(), format!("{block}/cache_control/type"));
        assert_eq!(sent.pointer(&mark), Some(&json!("ephemeral")), "{sent}");
        assert!(!sent.pointer(block).unwrap()["text"].as_str().unwrap().contains('q'), "{sent}");
        assert_eq!(sent.to_string().matches("cache_control").count(), 1, "{sent}");

        for (model, mark) in [(BEDROCK, "cachePoint"), ("openrouter/anthropic/claude-haiku-4.5", "cache_control")] {
            let pair = Pair::new(model);
            pair.ask(prompt.clone(), Policy::new()).await.unwrap();
            let sent = pair.sent().to_string();
            assert_eq!(sent.matches(mark).count(), 1, "{sent}");
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_provider_that_takes_no_mark_gets_the_same_request() {
    for model in [CHAT, RESPONSES, GEMINI] {
        let pair = Pair::new(model);
        pair.ask(Prompt::from("book").user("q"), Policy::new()).await.unwrap();
        pair.ask(Prompt::from("book").cache_prefix().user("q"), Policy::new()).await.unwrap();
        assert_eq!(pair.a.requests()[0].body(), pair.a.requests()[1].body());
    }
}

#[tokio::test(start_paused = true)]
async fn a_relay_that_refuses_the_mark_is_asked_without_it() {
    let pair = Pair::new(CLAUDE);
    let message = "messages.0.content.0.text.cache_control: Extra inputs are not permitted";
    let refusal = Reply::raw(400, "application/json", json!({ "error": { "message": message } }).to_string());
    pair.a.script_fn(
        move |request| if request.body().contains("cache_control") { refusal.clone() } else { Reply::text("ok") },
    );
    let answer = pair.ask(Prompt::from("book").cache_prefix().user("q"), Policy::new()).await.unwrap();
    assert_eq!(adaptations(&answer), [Adaptation::PromptCachingLeftOut]);
}

/// Lists what is in stock.
#[tool(read_only)]
pub(super) async fn stock() -> Result<String, String> {
    Ok("eggs ".repeat(40))
}

#[tokio::test(start_paused = true)]
async fn trimming_to_any_size_keeps_whole_exchanges() {
    let (pair, mut history) = (Pair::new(CHAT), Vec::new());
    for round in 0..4 {
        pair.a.script([Reply::tool_call("stock", json!({})), Reply::text("Eggs.")]);
        let prompt = Prompt::new().history(history).user(format!("question {round}"));
        history = pair.client.call::<String>(prompt).tool::<stock>().send().await.unwrap().messages;
    }
    let whole = Prompt::new().history(history).user("A note.").user("And now?");
    let mut lengths: Vec<_> = (0..400)
        .map(|tokens| {
            let trimmed = whole.clone().trim_to(tokens);
            assert!(whole.messages().ends_with(trimmed.messages()) && trimmed.messages()[0].role() == Role::User);
            trimmed.messages().len()
        })
        .collect();
    lengths.dedup();
    assert_eq!(lengths, [2, 6, 10, 14, 18]);
}

#[test]
fn trimming_keeps_a_marked_document_and_not_a_marked_chat() {
    let chat = || ["q1", "q2"].into_iter().flat_map(|said| [Message::user(said), Message::assistant("Eggs.")]);
    let texts = |prompt: Prompt| Vec::from_iter(prompt.trim_to(1).messages().iter().map(Message::text));
    assert_eq!(texts(Prompt::from("book").cache_prefix().history(chat()).user("q3")), ["book", "q3"]);
    assert_eq!(texts(Prompt::new().history(chat()).cache_prefix().user("q3")), ["q3"]);
}
