use resilience_runtime::testing::{FakeModel, Reply};
use resilience_runtime::{ApiKey, Client, Model};

use crate::process::in_own_process;

#[tokio::test]
async fn no_credential_that_a_model_echoes_as_its_answer_reaches_the_error() {
    let (token, header) = ("fetched-token-0123456789", "header-secret-0123456789");
    if !in_own_process(&[("GATEWAY_SECRET", header)]) {
        return;
    }
    let fake = FakeModel::new([Reply::text(format!("refused: {token} {header}"))]);
    let server = fake.listen().await.unwrap();
    let model = Model::new("openai", "m").base_url(server.base_url()).header_env("x-gateway", "GATEWAY_SECRET");
    let key = ApiKey::from_fn(move || async move { Ok::<_, String>(token.to_owned()) });
    let client = Client::builder().model("a", model.api_key(key)).default_model("a").build().unwrap();
    let error = client.call::<bool>("hi").send().await.unwrap_err();
    let shown = format!("{error:?} {}", error.output().unwrap());
    assert!(shown.contains("refused") && !shown.contains("0123456789"), "{shown}");
}
