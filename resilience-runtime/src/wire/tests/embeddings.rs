//! Requests for vectors, and their replies.

use super::*;

fn encode(spec: &ModelSpec, texts: [&str; 2]) -> Result<Value, Failure> {
    let body = endpoint(spec)
        .encode(&ModelRequest::Embed {
            texts: &texts.map(String::from),
            dimensions: Some(2),
            parameters: Default::default(),
        })?
        .bytes;
    Ok(serde_json::from_slice(&body).unwrap())
}

fn vectors(body: &Value) -> Result<Vec<Vec<f32>>, Failure> {
    let model_request =
        ModelRequest::Embed { texts: &["a".into(), "b".into()], dimensions: Some(2), parameters: Default::default() };
    let mut decoder = endpoint(&spec("openai")).decoder(&model_request, 200, &HeaderMap::new(), 8);
    drive(&mut decoder, body.to_string().as_bytes().chunks(5)).map(|reply| reply.vectors)
}

#[test]
fn a_batch_takes_each_providers_translation() {
    let openai = json!({ "model": "m", "input": ["a", "b"], "encoding_format": "base64", "dimensions": 2 });
    assert_eq!(encode(&spec("openai"), ["a", "b"]), Ok(openai));
    assert_eq!(encode(&spec("mistral"), ["a", "b"]).unwrap()["output_dimension"], 2);
    let gemini = ModelSpec { body: vec![("taskType".into(), "\"CLUSTERING\"".into())], ..spec("gemini") };
    let one = |text| json!({ "model": "models/m", "content": { "parts": [{ "text": text }] }, "outputDimensionality": 2, "taskType": "CLUSTERING" });
    assert_eq!(encode(&gemini, ["a", "b"]), Ok(json!({ "requests": [one("a"), one("b")] })));
    let sizes =
        [gemini, ModelSpec { batch_size: Some(7), ..spec("openai") }].map(|spec| endpoint(&spec).batch_limits().texts);
    assert_eq!(sizes, [100, 7]);
}

#[test]
fn an_empty_text_and_a_provider_without_embeddings_are_refused() {
    assert!(encode(&spec("openai"), ["a", ""]).unwrap_err().message.contains("text 1"));
    assert!(encode(&spec("anthropic"), ["a", "b"]).unwrap_err().message.contains("no embeddings"));
}

#[test]
fn vectors_come_in_the_order_of_their_texts() {
    let openai = json!({ "data": [{ "index": 1, "embedding": [3, 4] }, { "index": 0, "embedding": [1.0, 2.0] }] });
    let gemini = json!({ "embeddings": [{ "values": [1, 2] }, { "values": [3, 4] }] });
    let base64 = json!({ "data": [{ "embedding": "AACAPwAAAEA=" }, { "embedding": "AABAQAAAgEA=" }] });
    for broken in ["AACAPwAAAEAA", "not base64", "AADAfwAAAEA="] {
        assert!(vectors(&json!({ "data": [{ "embedding": broken }, { "embedding": [3, 4] }] })).is_err(), "{broken}");
    }
    for body in [openai, gemini, base64] {
        assert_eq!(vectors(&body).unwrap(), [[1.0, 2.0], [3.0, 4.0]]);
    }
}

#[test]
fn wrong_vectors_are_a_server_failure_that_says_why() {
    let good = json!({ "embedding": [1, 2] });
    let cases = [
        (json!([good]), "1 vectors for 2 texts"),
        (json!([good, { "embedding": [1] }]), "of 2 and of 1"),
        (json!([good, { "embedding": [] }]), "empty"),
        (json!([good, { "embedding": [1e99, 0] }]), "out of range"),
        (json!([good, { "embedding": [null, 0] }]), "garbled"),
        (json!([good, { "index": 0, "embedding": [1, 2] }]), "twice"),
        (json!([{ "embedding": [1] }, { "embedding": [1] }]), "not the 2 asked for"),
    ];
    for (data, reason) in cases {
        let failure = vectors(&json!({ "data": data })).unwrap_err();
        assert!(failure.kind == ErrorKind::Server && failure.message.contains(reason), "{failure:?}");
    }
    assert_eq!(vectors(&json!({ "error": { "code": 429 } })).unwrap_err().kind, ErrorKind::RateLimited);
}
