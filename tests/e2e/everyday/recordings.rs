use std::fs;
use std::path::{Path, PathBuf};

use resilience_runtime::testing::{FakeModel, Reply};
use resilience_runtime::{
    Answer, ApiKey, Attachment, Client, ClientBuilder, Error, ErrorKind, Model, Policy, Prompt, llm_call, tool,
};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::process::in_own_process;
use crate::rig::{ms, once, story};

const KEY: &str = "sk-test-0123456789/abcdefghijklmnop";

fn scratch() -> (TempDir, PathBuf) {
    let folder = TempDir::new().unwrap();
    let path = folder.path().join("recordings/test.json");
    (folder, path)
}

fn with(model: Model) -> ClientBuilder {
    Client::builder().model("a", model).default_model("a")
}

async fn ask(client: &Client, prompt: &str) -> Result<String, Error> {
    Ok(client.call(prompt).send().await?.value)
}

/// Records these prompts, and gives the model, whose server is gone by then.
async fn record(path: &Path, replies: impl IntoIterator<Item = Reply>, prompts: &[&str]) -> Model {
    let server = FakeModel::new(replies).listen().await.unwrap();
    let model = Model::new("openai", "m").base_url(server.base_url());
    let client = with(model.clone().api_key(KEY)).record(path).unwrap().build().unwrap();
    for prompt in prompts {
        ask(&client, prompt).await.unwrap();
    }
    model
}

/// Orders.
#[tool(side_effect)]
async fn order(item: String) -> String {
    format!("{item} is ordered")
}

#[llm_call(tools = [order], idempotency_key = "k", name = "shop", temperature = 0.7, backoff = "1ms")]
async fn shop() -> Result<Answer<Vec<f32>>, Error> {
    "Order feta,\nand give the prices"
}

#[tokio::test]
async fn every_protocol_replays_a_tool_loop_with_its_retry_and_no_key() {
    for (provider, responses, streams) in [
        ("openai", false, true),
        ("openai", false, false),
        ("openai", true, true),
        ("anthropic", false, true),
        ("gemini", false, true),
    ] {
        let (_folder, path) = scratch();
        let calling = Reply::tool_call("order", json!({"item": "feta"})).reasoning("hm");
        let fake = FakeModel::new([Reply::status(503), calling, Reply::text("[1.5, 2]")]);
        let server = fake.listen().await.unwrap();
        let model = Model::new(provider, "m").base_url(server.origin()).stream(streams);
        let model = if responses { model.responses_api() } else { model };
        let recording = with(model.clone().api_key(KEY)).record(&path).unwrap().build().unwrap();
        let recorded = recording.scope(shop()).await.unwrap();

        let replaying = with(model.api_key_env("NO_SUCH_VARIABLE")).replay(&path).unwrap().build().unwrap();
        let replayed = replaying.scope(shop()).await.unwrap();
        assert_eq!((replayed.value, replayed.report.usage), (vec![1.5, 2.0], recorded.report.usage), "{provider}");
        assert_eq!((story(&replayed.report), fake.hits()), (story(&recorded.report), 3));
        let text = fs::read_to_string(&path).unwrap();
        assert!(text.contains("feta is ordered") && !text.contains("failure") && !text.contains("sk-test"), "{text}");
    }
}

#[tokio::test]
async fn requests_match_in_any_order_and_equal_ones_get_their_replies_in_turn() {
    let (_folder, path) = scratch();
    let model = record(&path, ["one", "two", "three"].map(Reply::text), &["same", "same", "other"]).await;
    let no_token = ApiKey::from_fn(async || Err::<String, _>("offline"));
    let client = with(model.api_key(no_token)).replay(&path).unwrap().build().unwrap();
    for (prompt, answer) in [("other", "three"), ("same", "one"), ("same", "two"), ("same", "two")] {
        assert_eq!(ask(&client, prompt).await.unwrap(), answer);
    }
}

#[tokio::test]
async fn a_changed_request_fails_with_what_changed_and_nothing_hides_it() {
    let (_folder, path) = scratch();
    let long = |word: &str| format!("{}Use {word} today.{}", "Cook well. ".repeat(100), " Be brief.".repeat(100));
    let model = record(&path, [Reply::text("ok")], &["unrelated", &long("feta")]).await;
    let client = with(model).replay(&path).unwrap().build().unwrap();
    let error = client.call(long("tofu")).degrade(|_| String::new()).send().await.unwrap_err();
    assert_eq!((error.kind(), error.report().attempts.len()), (ErrorKind::Config, 1));
    for part in ["request.messages[0].content: - …", "Use feta today", " + …", "Use tofu today", "RESILIENCE_RECORD=1"]
    {
        assert!(error.to_string().contains(part), "{error}");
    }
    let error = client.call::<String>("unrelated").policy(Policy::new().max_tokens(9)).send().await.unwrap_err();
    assert!(error.to_string().contains("tokens: - nothing + 9"), "{error}");
}

#[tokio::test]
async fn a_file_replays_as_an_editor_or_a_checkout_leaves_it() {
    let (_folder, path) = scratch();
    let model = record(&path, [Reply::text("a\r\nb\né")], &["two\nlines"]).await;
    let text = fs::read_to_string(&path).unwrap();
    let formatted = format!("{:#}", serde_json::from_str::<Value>(&text).unwrap());
    for text in [text, formatted] {
        fs::write(&path, format!("\u{feff}{}", text.replace('\n', "\r\n"))).unwrap();
        let client = with(model.clone()).replay(&path).unwrap().build().unwrap();
        assert_eq!(ask(&client, "two\nlines").await.unwrap(), "a\r\nb\né");
    }
}

#[test]
fn a_file_that_cannot_be_used_says_why_and_an_idle_recorder_leaves_it_alone() {
    let (folder, path) = scratch();
    let problem = || Client::builder().replay(&path).unwrap_err().to_string();
    assert!(problem().contains("RESILIENCE_RECORD=1"));
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    for (bytes, cause) in
        [(&b"\xff\xfe{\0"[..], "UTF-8"), (b"{\n<<<<<<<", "line 2"), (br#"{"format": 2, "exchanges": []}"#, "format 2")]
    {
        fs::write(&path, bytes).unwrap();
        drop(Client::builder().record(&path).unwrap().build());
        assert!(problem().contains(cause), "{}", problem());
    }
    assert!(Client::builder().record(folder.path()).unwrap_err().to_string().contains("folder"));
}

#[tokio::test]
async fn no_credential_is_written_even_if_the_provider_repeats_it() {
    let (_folder, path) = scratch();
    let secrets = [KEY, "header-9876543210", "query-9876543210", "field-9876543210"];
    let all = secrets.join(" ");
    let refusal = json!({"error": {"message": format!("{all} {}…", &KEY[..16])}}).to_string().replace('/', "\\/");
    let fake = FakeModel::new([
        Reply::raw(500, "application/json", refusal).header("x-request-id", KEY).header("set-cookie", "id=9876543210"),
        Reply::raw(502, "text/html", format!("<p>{all}</p>")),
        Reply::text(format!("It is {all}.")).chunks(30),
    ]);
    let server = fake.listen().await.unwrap();
    let model = Model::new("openai", "m").base_url(format!("{}?key={}", server.base_url(), secrets[2]));
    let model = model.header("x-auth", secrets[1]).body_field("api_key", secrets[3]);
    let client = with(model.clone().api_key(KEY)).record(&path).unwrap().build().unwrap();
    ask(&client, "hi").await.unwrap();

    let text = fs::read_to_string(&path).unwrap();
    assert!(["sk-test", "9876543210", "abcdef", "127.0.0.1"].iter().all(|part| !text.contains(part)), "{text}");
    let client = with(model).replay(&path).unwrap().build().unwrap();
    assert_eq!(ask(&client, "hi").await.unwrap(), "It is [redacted] [redacted] [redacted] [redacted].");
}

#[tokio::test]
async fn a_hang_and_a_broken_reply_replay_as_those_failures() {
    for (reply, kind) in [(Reply::hang(), "timeout"), (Reply::text("abcd").cut(), "connection")] {
        let (_folder, path) = scratch();
        let server = FakeModel::new([reply]).listen().await.unwrap();
        let builder = with(Model::new("openai", "m").base_url(server.base_url()));
        let builder = builder.fake("b", &FakeModel::new([Reply::text("spare")]));
        for use_file in
            [|it: ClientBuilder, path: &Path| it.record(path), |it: ClientBuilder, path: &Path| it.replay(path)]
        {
            let client = use_file(builder.clone(), &path).unwrap().build().unwrap();
            let answer = client.call::<String>("hi").policy(once().timeout_first_token(ms(2000))).send().await.unwrap();
            assert_eq!(story(&answer.report), [format!("a:{kind}"), "b:ok".to_owned()]);
        }
    }
}

#[tokio::test]
async fn embeddings_replay() {
    let (_folder, path) = scratch();
    let server = FakeModel::new([Reply::embeddings([vec![0.1, 0.2]])]).listen().await.unwrap();
    let builder = with(Model::new("compatible", "m").base_url(server.base_url()));
    let embed = async |builder: ClientBuilder| {
        builder.build().unwrap().embed(["hi"]).policy(Policy::new().model("a")).send().await.unwrap().value
    };
    let recorded = embed(builder.clone().record(&path).unwrap()).await;
    drop(server);
    assert_eq!(embed(builder.replay(&path).unwrap()).await, recorded);
}

/// The address in the variable makes the model speak Chat Completions, which a replay without it must do too.
#[test]
fn the_variable_records_and_a_machine_with_no_variables_replays() {
    let greet = |path: String| {
        let client = Client::builder().default_model("openai/m").replay(path).unwrap().build().unwrap();
        assert_eq!(resilience_runtime::block_on(ask(&client, "hi")).unwrap(), "hello");
    };
    if let Ok(path) = std::env::var("RECORDING") {
        return greet(path);
    }
    let ((_folder, path), fake) = (scratch(), FakeModel::new([Reply::text("hello")]));
    let server = resilience_runtime::block_on(fake.listen()).unwrap();
    let (file, address) = (("RECORDING", path.to_str().unwrap()), format!("{}/Tok3n/v1", server.origin()));
    in_own_process(&[file, ("RESILIENCE_RECORD", "True\r"), ("OPENAI_BASE_URL", &address), ("OPENAI_API_KEY", KEY)]);
    in_own_process(&[file]);
    assert_eq!(fake.hits(), 1);
    assert!(!fs::read_to_string(path).unwrap().contains("Tok3n"));
}

#[tokio::test]
async fn a_signed_url_is_not_written_and_replays_under_a_new_signature() {
    let (_folder, path) = scratch();
    let server = FakeModel::new([Reply::text("a cat")]).listen().await.unwrap();
    let model = Model::new("openai", "m").base_url(server.base_url()).api_key(KEY);
    let look = async |builder: ClientBuilder, signature: &str| {
        let photo = Attachment::from_url(format!("https://x.invalid/a.png?sig={signature}"), None).unwrap();
        builder.build().unwrap().call::<String>(Prompt::from("hi").attach(photo)).send().await.unwrap().value
    };
    look(with(model.clone()).record(&path).unwrap(), "first-signature").await;
    assert!(!fs::read_to_string(&path).unwrap().contains("first-signature"));
    assert_eq!(look(with(model).replay(&path).unwrap(), "second-signature").await, "a cat");
}

#[tokio::test]
async fn replies_that_end_out_of_order_replace_a_longer_recording() {
    let (_folder, path) = scratch();
    _ = record(&path, [Reply::text("old ".repeat(2000))], &["old"]).await;
    let fake = FakeModel::new([]);
    fake.script_fn(
        |request| if request.body().contains("slow") { Reply::text("1").after(ms(200)) } else { Reply::text("2") },
    );
    let server = fake.listen().await.unwrap();
    let model = Model::new("openai", "m").base_url(server.base_url()).api_key(KEY);
    for mode in [ClientBuilder::record, ClientBuilder::replay] {
        let client = mode(with(model.clone()), &path).unwrap().build().unwrap();
        let answers = tokio::join!(ask(&client, "slow"), ask(&client, "quick"));
        assert_eq!([answers.0.unwrap(), answers.1.unwrap()], ["1", "2"]);
    }
    assert_eq!(fake.hits(), 2);
}
