//! A private certificate authority, from the model's setting down to the handshake.

use super::*;
use crate::{Client, Model, Policy};

const AUTHORITY: &str = include_str!("authority.pem");
const LOOPBACK: &[u8] = include_bytes!("loopback.pem");
const SELF_SIGNED: &[u8] = include_bytes!("self_signed.pem");
const ANSWER: &str = r#"{"choices":[{"message":{"content":"hi"},"finish_reason":"stop"}]}"#;

/// Answers each request under this certificate and key, and keeps the connection open.
fn serve(identity: &[u8]) -> String {
    let builder = ServerConfig::builder_with_provider(default_provider().into()).with_safe_default_protocol_versions();
    let (certificate, key) = (CertificateDer::from_pem_slice(identity), PrivateKeyDer::from_pem_slice(identity));
    let config = builder.unwrap().with_no_client_auth().with_single_cert(vec![certificate.unwrap()], key.unwrap());
    let (acceptor, (listener, address)) = (TlsAcceptor::from(Arc::new(config.unwrap())), listen());
    tokio::spawn(async move {
        let mut open = Vec::new();
        loop {
            let Ok(mut peer) = acceptor.accept(listener.accept().await.unwrap().0).await else { continue };
            let mut seen = Vec::new();
            while !seen.ends_with(b"false}") {
                assert_ne!(peer.read_buf(&mut seen).await.unwrap(), 0);
            }
            let reply = format!("HTTP/1.1 200 OK\r\ncontent-length: {}\r\n\r\n{ANSWER}", ANSWER.len());
            peer.write_all(reply.as_bytes()).await.unwrap();
            peer.flush().await.unwrap();
            open.push(peer);
        }
    });
    format!("https://{address}/v1")
}

async fn ask(client: &Client, model: &str) -> Result<String, crate::Error> {
    let policy = Policy::new().model(model).retries(0).timeout_connect(PATIENCE).timeout_first_token(PATIENCE);
    client.call("hello").policy(policy).send().await.map(|answer| answer.value)
}

#[tokio::test]
async fn only_the_model_that_names_an_authority_trusts_it() {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, format!("\u{feff}{}", AUTHORITY.replace('\n', "\r\n"))).unwrap();
    let model = Model::new("compatible", "m").base_url(serve(LOOPBACK)).stream(false);
    let private = model.clone().ca_file(file.path().to_str().unwrap());
    let client = Client::builder().model("private", private).model("public", model).build().unwrap();
    assert_eq!(ask(&client, "private").await.unwrap(), "hi");
    // The first call has left an idle connection to the same host.
    let error = ask(&client, "public").await.unwrap_err();
    assert!(error.kind() == ErrorKind::Connection && error.to_string().contains("`ca_file`"), "{error}");
}

#[tokio::test]
async fn a_self_signed_certificate_is_trusted_only_if_it_is_the_one_that_was_named() {
    for (named, is_trusted) in [(SELF_SIGNED, true), (AUTHORITY.as_bytes(), false)] {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, named).unwrap();
        let model = Model::new("compatible", "m").base_url(serve(SELF_SIGNED)).stream(false);
        let client = Client::builder().model("m", model.ca_file(file.path().to_str().unwrap())).build().unwrap();
        assert_eq!(ask(&client, "m").await.is_ok(), is_trusted);
    }
}

#[tokio::test]
async fn a_file_that_is_no_authority_is_named() {
    let folder = tempfile::tempdir().unwrap();
    let garbled = "-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----\n";
    for (name, content) in [("missing.pem", None), ("empty.pem", Some("")), ("garbled.pem", Some(garbled))] {
        let path = folder.path().join(name);
        content.into_iter().for_each(|content| std::fs::write(&path, content).unwrap());
        let model = Model::new("compatible", "m").base_url(serve(LOOPBACK)).ca_file(path.to_str().unwrap());
        let error = ask(&Client::builder().model("m", model).build().unwrap(), "m").await.unwrap_err();
        assert!(error.kind() == ErrorKind::Config && error.to_string().contains(name), "{error}");
    }
}
