use std::collections::{BTreeSet, VecDeque};
use std::sync::{Arc, Mutex};

use futures_util::stream;
use resilience_runtime::provider::{EmbedRequest, Embeddings, Piece, Provider, Reply, Request};
use resilience_runtime::{Error, ErrorKind, Model, Policy, Usage};

use crate::rig::{Rig, once, secs, story};

struct Scripted(Mutex<VecDeque<Result<Reply, Error>>>);

impl Provider for Scripted {
    async fn generate(&self, request: Request) -> Result<Reply, Error> {
        assert_eq!(request.model, "own-1");
        self.0.lock().unwrap().pop_front().unwrap()
    }

    async fn embed(&self, _: EmbedRequest) -> Result<Embeddings, Error> {
        Ok(vec![vec![1.0]].into())
    }
}

fn rig(script: impl IntoIterator<Item = Result<Reply, Error>>) -> Rig {
    let provider = Scripted(Mutex::new(script.into_iter().collect()));
    Rig::with(|builder, _| builder.provider("Own", provider).model("a", Model::new("custom:own", "own-1")))
}

#[tokio::test(start_paused = true)]
async fn a_custom_provider_gets_clocks_hints_retries_and_validation() {
    let rig = rig([
        Ok(Reply::stream(stream::pending())),
        Err(Error::new(ErrorKind::RateLimited, "slow down").with_retry_after(secs(2))),
        Ok(Reply::pieces([Piece::Text("1".into())])),
        Ok(Reply::text("many")),
        Ok(Reply::pieces([Piece::Text("42".into()), Piece::Usage(Usage::new(5, 1)), Piece::End])),
    ]);
    let policy = Policy::new().retries(3).timeout_first_token(secs(1));
    let answer = rig.client.call::<u32>("How many?").policy(policy).send().await.unwrap();
    assert_eq!(story(&answer.report), ["a:timeout", "a:rate_limited", "a:server", "a:invalid_output", "a:ok"]);
    assert_eq!((answer.value, answer.report.usage.input_tokens, answer.report.waits[1].duration), (42, 5, secs(2)));
}

#[tokio::test(start_paused = true)]
async fn a_custom_flood_is_cut_off() {
    let rig = rig([Ok(Reply::stream(stream::repeat_with(|| Ok(Piece::Text("x".repeat(1 << 20))))))]);
    assert_eq!(story(&rig.ask(&once()).await.unwrap().report), ["a:server", "b:ok"]);
}

#[tokio::test(start_paused = true)]
async fn custom_embeddings_are_counted() {
    let rig = rig([]);
    let embed = |texts: &[&str]| rig.client.embed(texts.iter().copied()).policy(Policy::new().model("a")).send();
    assert_eq!(embed(&["x"]).await.unwrap().value, [[1.0]]);
    assert!(embed(&["x", "y"]).await.unwrap_err().to_string().contains("1 vectors for 2 texts"));
}

/// Says how much there is.
#[resilience_runtime::tool(read_only)]
async fn stock() -> u8 {
    3
}

#[tokio::test(start_paused = true)]
async fn a_custom_provider_calls_tools_and_its_ids_are_made_unique() {
    let call = || Piece::ToolCall(resilience_runtime::ToolCall::new("own-id", "stock", "{}"));
    let rig = rig([Ok(Reply::pieces([call(), call(), Piece::End])), Ok(Reply::text("plenty"))]);
    let answer = rig.client.call::<String>("Any eggs?").tool::<stock>().send().await.unwrap();
    let results = serde_json::to_string(&answer.messages[2]).unwrap();
    assert_eq!((results.matches("own-id").count(), results.matches(r#""content":"3""#).count()), (1, 2));
}

#[tokio::test]
async fn an_unregistered_provider_says_how_to_register_it() {
    let error = Rig::new().ask(&Policy::new().model("custom:bedrock/nova")).await.unwrap_err();
    assert!(error.kind() == ErrorKind::Config && error.to_string().contains(r#".provider("bedrock""#), "{error}");
}

#[tokio::test(start_paused = true)]
async fn requests_that_differ_in_anything_have_idempotency_keys_of_their_own() {
    struct Keys(Arc<Mutex<BTreeSet<String>>>);
    impl Provider for Keys {
        async fn generate(&self, request: Request) -> Result<Reply, Error> {
            self.0.lock().unwrap().insert(request.idempotency_key);
            Err(Error::new(ErrorKind::ContentFilter, "no"))
        }
    }
    let keys = Arc::new(Mutex::default());
    let rig =
        Rig::with(|builder, _| builder.provider("own", Keys(keys.clone())).model("a", Model::new("custom:own", "1")));
    let named = || Policy::new().name("dinner");
    for policy in [named(), named(), named().temperature(0.5), named().max_tokens(9)] {
        rig.client.call::<String>("hi").policy(policy).idempotency_key("k").send().await.unwrap_err();
    }
    rig.client.call::<u32>("hi").policy(named()).idempotency_key("k").send().await.unwrap_err();
    assert_eq!(keys.lock().unwrap().len(), 4);
}
