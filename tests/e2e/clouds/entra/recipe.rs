use std::time::Duration;

use resilience_runtime::ApiKey;

/// `token_url` is `https://login.microsoftonline.com/TENANT_ID/oauth2/v2.0/token`.
pub fn entra(http: reqwest::Client, token_url: String, client_id: &str, client_secret: &str) -> ApiKey {
    #[derive(serde::Deserialize)]
    struct Token {
        access_token: String,
        expires_in: u64,
    }
    let form = url::form_urlencoded::Serializer::new(String::new())
        .append_pair("grant_type", "client_credentials")
        .append_pair("scope", "https://cognitiveservices.azure.com/.default")
        .append_pair("client_id", client_id)
        .append_pair("client_secret", client_secret)
        .finish();
    ApiKey::expiring(move || {
        let request = http.post(&token_url).header("content-type", "application/x-www-form-urlencoded");
        let sending = request.body(form.clone()).send();
        async move {
            let token: Token = serde_json::from_slice(&sending.await?.error_for_status()?.bytes().await?)?;
            anyhow::Ok((token.access_token, Duration::from_secs(token.expires_in)))
        }
    })
}
