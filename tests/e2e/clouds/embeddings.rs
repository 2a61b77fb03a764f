use resilience_runtime::testing::Reply;
use resilience_runtime::{ErrorKind, Policy};
use serde_json::json;

use super::{ARN, bedrock, last, on, vertex};

#[tokio::test(start_paused = true)]
async fn each_embedder_is_asked_in_its_own_form() {
    let nova = json!({"embeddingPurpose": "GENERIC_INDEX", "embeddingDimension": 2,
        "text": {"truncationMode": "NONE", "value": "b"}});
    let options = json!({"autoTruncate": false, "outputDimensionality": 2});
    for (model, end, body) in [
        (bedrock("amazon.titan-embed-text-v2:0").batch_size(9), "/invoke", json!({"inputText": "b", "dimensions": 2})),
        (bedrock(ARN).family("titan-embed"), "/invoke", json!({"inputText": "b", "dimensions": 2})),
        (
            bedrock("amazon.nova-2-multimodal-embeddings-v1:0"),
            "/invoke",
            json!({"taskType": "SINGLE_EMBEDDING", "singleEmbeddingParams": nova}),
        ),
        (
            bedrock("cohere.embed-v4:0").batch_size(1).body_field("input_type", "search_query"),
            "/invoke",
            json!({"texts": ["b"], "input_type": "search_query", "truncate": "NONE", "output_dimension": 2}),
        ),
        (
            vertex("gemini-embedding-001").body_field("task_type", "CLUSTERING"),
            ":predict",
            json!({"instances": [{"content": "b", "task_type": "CLUSTERING"}], "parameters": options}),
        ),
        (
            vertex("gemini-embedding-2"),
            ":embedContent",
            json!({"content": {"parts": [{"text": "b"}]}, "embedContentConfig": options}),
        ),
    ] {
        let (client, fake) = on(model, [Reply::embeddings([[1.0, 2.0]]), Reply::embeddings([[3.0, 4.0]])]);
        let vectors = client.embed(["a", "b"]).policy(Policy::new().model("m").dimensions(2)).send().await.unwrap();
        assert_eq!((vectors.value, last(&fake)), (vec![vec![1.0, 2.0], vec![3.0, 4.0]], body));
        assert!(fake.requests()[0].path().ends_with(end));
    }
}

#[tokio::test(start_paused = true)]
async fn a_batch_is_read_with_its_usage_and_a_short_one_is_refused() {
    let predicted = |value: f32| json!({"embeddings": {"values": [value], "statistics": {"token_count": 3.0}}});
    let raw = |body: serde_json::Value| Reply::raw(200, "application/json", body.to_string());
    let counted = |reply: Reply| reply.header("x-amzn-bedrock-input-token-count", "6");
    for (model, reply) in [
        (bedrock("cohere.embed-v4:0"), counted(raw(json!({"embeddings": {"float": [[1.0], [2.0]]}})))),
        (bedrock("cohere.embed-english-v3"), counted(Reply::embeddings([[1.0], [2.0]]))),
        (vertex("text-embedding-005").batch_size(2), raw(json!({"predictions": [predicted(1.0), predicted(2.0)]}))),
    ] {
        let (client, _) = on(model, [reply, Reply::embeddings([[1.0]])]);
        let embed = || client.embed(["a", "b"]).policy(Policy::new().model("m").retries(0)).send();
        let answer = embed().await.unwrap();
        assert_eq!((answer.value, answer.report.usage.input_tokens), (vec![vec![1.0], vec![2.0]], 6));
        assert_eq!(embed().await.unwrap_err().kind(), ErrorKind::Server);
    }
}

#[tokio::test(start_paused = true)]
async fn an_embedder_behind_an_arn_needs_its_family() {
    let (client, fake) = on(bedrock(ARN), []);
    let error = client.embed(["a"]).policy(Policy::new().model("m")).send().await.unwrap_err();
    assert!(error.to_string().contains("`family`") && fake.hits() == 0, "{error}");
}
