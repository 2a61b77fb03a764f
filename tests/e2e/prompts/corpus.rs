use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use resilience_runtime::testing::Request;
use resilience_runtime::{Corpus, ErrorKind, InputType, Model, Outcome, llm_embed};
use serde_json::json;

use super::*;
use crate::rig::{Rig, ms, secs};

#[llm_embed(model = "a", corpus = corpus)]
async fn embed_all(texts: &[String], corpus: &Corpus) -> Result<Answer<Vec<Vec<f32>>>, Error> {
    texts
}

fn in_batches_of(size: u32) -> Rig {
    Rig::with(|builder, a: Model| builder.model("a", a.batch_size(size)))
}

fn texts(count: usize) -> Vec<String> {
    (0..count).map(|number| number.to_string()).collect()
}

fn numbers(request: &Request) -> Vec<f32> {
    request.json()["input"].as_array().unwrap().iter().map(|text| text.as_str().unwrap().parse().unwrap()).collect()
}

/// Each text's number as its vector.
fn echo(request: &Request) -> Reply {
    Reply::embeddings(numbers(request).into_iter().map(|number| vec![number]))
}

fn is_in_order(vectors: &[Vec<f32>], count: usize) -> bool {
    vectors.len() == count && vectors.iter().enumerate().all(|(at, vector)| *vector == [at as f32])
}

#[tokio::test(start_paused = true)]
async fn batches_run_together_and_keep_their_order_for_longer_than_one_calls_limit() {
    let rig = in_batches_of(50);
    rig.a.script_fn(|request| echo(request).after(ms(3000 + numbers(request)[0] as u64 % 7 * 200)));
    let heard = Arc::new(Mutex::new(Vec::new()));
    let hear = Arc::clone(&heard);
    let corpus = Corpus::new().on_progress(move |done, total| hear.lock().unwrap().push((done, total)));
    let answer = rig.client.scope(embed_all(&texts(50_000), &corpus)).await.unwrap();
    assert!(is_in_order(&answer.value, 50_000) && answer.report.duration > Duration::from_mins(10));
    assert_eq!((rig.a.peak(), rig.a.hits(), answer.report.attempts.len()), (4, 1000, 1000));
    assert!(answer.report.attempts.is_sorted_by_key(|attempt| attempt.start));
    assert_eq!(*heard.lock().unwrap(), Vec::from_iter((0..=1000).map(|batches| (batches * 50, 50_000))));
}

#[tokio::test(start_paused = true)]
async fn a_failed_batch_is_sent_again_alone() {
    let (rig, has_failed) = (in_batches_of(10), AtomicBool::new(false));
    rig.a.script_fn(move |request| match numbers(request)[0] == 50.0 && !has_failed.swap(true, Relaxed) {
        true => Reply::status(500),
        false => echo(request),
    });
    assert!(is_in_order(&rig.client.scope(embed_all(&texts(100), &Corpus::new())).await.unwrap().value, 100));
    assert_eq!(rig.a.hits(), 11);
}

#[tokio::test(start_paused = true)]
async fn a_second_call_sends_only_what_the_first_did_not_get() {
    let (rig, corpus) = (in_batches_of(10), Corpus::new());
    rig.a.script_fn(
        |request| if numbers(request)[0] == 30.0 { Reply::status(400) } else { echo(request).after(secs(1)) },
    );
    assert_eq!(rig.client.scope(embed_all(&texts(100), &corpus)).await.unwrap_err().kind(), ErrorKind::InvalidRequest);
    assert_eq!((corpus.vector("45"), corpus.vector("35")), (Some(vec![45.0]), None));
    let before = rig.a.hits();
    rig.a.script_fn(echo);
    assert!(is_in_order(&rig.client.scope(embed_all(&texts(100), &corpus)).await.unwrap().value, 100));
    assert_eq!((before, rig.a.hits()), (5, 11));

    for (client, policy) in [
        (rig.client.clone(), Policy::new().model("a").dimensions(1)),
        (rig.client.tenant("t"), Policy::new().model("a")),
    ] {
        let error = client.embed(texts(1)).policy(policy).corpus(&corpus).send().await.unwrap_err();
        assert!(error.to_string().contains("new `Corpus`"), "{error}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_provider_that_takes_one_request_at_a_time_still_gets_everything() {
    let rig = in_batches_of(10);
    let fake = rig.a.clone();
    rig.a.script_fn(move |request| if fake.open() > 1 { Reply::status(429) } else { echo(request).after(secs(4)) });
    assert!(is_in_order(&rig.client.scope(embed_all(&texts(500), &Corpus::new())).await.unwrap().value, 500));
    assert!(rig.a.hits() < 75, "{}", rig.a.hits());
}

#[tokio::test(start_paused = true)]
async fn a_dropped_call_reports_each_batch_that_was_in_flight() {
    let reports = Arc::new(Mutex::new(Vec::new()));
    let hear = Arc::clone(&reports);
    let rig = Rig::with(|builder, a| {
        builder.model("a", a.batch_size(1)).on_report(move |report| hear.lock().unwrap().push(report.clone()))
    });
    rig.a.script_fn(|request| echo(request).after(secs(2)));
    assert!(tokio::time::timeout(secs(3), rig.client.scope(embed_all(&texts(9), &Corpus::new()))).await.is_err());
    rig.client.flush_hooks().await;
    let outcomes: Vec<_> = reports.lock().unwrap()[0].attempts.iter().map(|attempt| attempt.outcome).collect();
    assert_eq!(outcomes, [&[Outcome::Answered][..], &[Outcome::Abandoned; 4]].concat());
}

#[tokio::test(start_paused = true)]
async fn a_query_is_told_from_a_document_where_the_provider_cares() {
    for (model, path, words) in [
        ("gemini/gemini-embedding-001", "/requests/0/taskType", json!(["RETRIEVAL_QUERY", "RETRIEVAL_DOCUMENT"])),
        ("vertex/gemini-embedding-001", "/instances/0/task_type", json!(["RETRIEVAL_QUERY", "RETRIEVAL_DOCUMENT"])),
        ("bedrock/cohere.embed-english-v3", "/input_type", json!(["search_query", "search_document"])),
        ("compatible/voyage-3", "/input_type", json!(["query", "document"])),
        ("openai/text-embedding-3-small", "/input_type", json!([null, null])),
    ] {
        let pair = Pair::new(model);
        pair.a.script([Reply::embeddings([[1.0]])]);
        for (at, input_type) in [InputType::Query, InputType::Document].into_iter().enumerate() {
            pair.client.embed(["feta"]).policy(Policy::new().model("a").input_type(input_type)).send().await.unwrap();
            assert_eq!(pair.sent().pointer(path).unwrap_or(&Value::Null), &words[at], "{model}");
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_short_outage_does_not_slow_the_rest_of_a_corpus() {
    let (rig, began) = (in_batches_of(1), tokio::time::Instant::now());
    rig.a.script_fn(move |request| match began.elapsed().as_secs() {
        3..5 => Reply::status(503),
        _ => echo(request).after(secs(1)),
    });
    let answer = rig.client.scope(embed_all(&texts(400), &Corpus::new())).await.unwrap();
    assert!(is_in_order(&answer.value, 400) && answer.report.duration < secs(120), "{:?}", answer.report.duration);
}

#[tokio::test(start_paused = true)]
async fn a_fallback_gets_the_functions_body_or_is_not_asked() {
    let policy = crate::rig::once().model("a").same_vector_space(true).body_field("task", "search");
    for (fallback, is_asked) in [("azure/text-embedding-3-small", true), ("gemini/gemini-embedding-001", false)] {
        let pair = Pair::with("openai/text-embedding-3-small", fallback, "");
        pair.a.script([Reply::status(500)]);
        pair.b.script([Reply::embeddings([[1.0]])]);
        assert_eq!(pair.client.embed(["feta"]).policy(policy.clone()).send().await.is_ok(), is_asked);
        let tasks: Vec<_> = pair.b.requests().iter().map(|request| request.json()["task"].clone()).collect();
        assert_eq!(tasks, Vec::from_iter(is_asked.then_some("search")));
    }
}
