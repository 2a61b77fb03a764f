//! The manual's recipe for Microsoft Entra, against a fake of its token service.

mod recipe;

use resilience_runtime::testing::{FakeModel, Reply};
use resilience_runtime::{Model, Policy};

use super::on;
use crate::rig::secs;

#[test]
fn the_manual_has_the_recipe_that_is_tested() {
    assert!(include_str!("../../../../docs/clouds.md").contains(include_str!("recipe.rs")));
}

#[tokio::test]
async fn its_token_is_kept_until_azure_says_that_it_has_expired() {
    let json = |status, body: &str| Reply::raw(status, "application/json", body);
    let token = |name| json(200, &format!(r#"{{"token_type":"Bearer","expires_in":3599,"access_token":"{name}"}}"#));
    let issuer = FakeModel::new([token("eyJ-first"), token("eyJ-second")]);
    let server = issuer.listen().await.unwrap();
    let key = recipe::entra(reqwest::Client::builder().no_proxy().build().unwrap(), server.origin(), "app", "a&b");
    let expired = json(401, r#"{"statusCode":401,"message":"Access token is missing, invalid, or have expired."}"#);
    let (client, fake) = on(Model::new("azure", "prod").api_key(key), [Reply::text("ok"), expired, Reply::text("ok")]);
    for _ in 0..3 {
        let patient = Policy::new().retries(0).timeout_first_token(secs(30));
        client.call::<String>("hi").policy(patient).send().await.unwrap();
    }
    let requests = fake.requests();
    let sent: Vec<_> = requests.iter().filter_map(|request| request.header("authorization")).collect();
    assert_eq!(sent, ["Bearer eyJ-first", "Bearer eyJ-first", "Bearer eyJ-second", "Bearer eyJ-second"]);
    assert!(issuer.hits() == 2 && issuer.requests()[0].body().ends_with("client_secret=a%26b"));
}
