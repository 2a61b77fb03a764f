//! TLS on the system's roots, set up when a model first needs it.

use std::sync::{Arc, OnceLock};

use rustls_platform_verifier::BuilderVerifierExt as _;
use tokio_rustls::TlsConnector;
use tokio_rustls::rustls::crypto::{CryptoProvider, aws_lc_rs};
use tokio_rustls::rustls::{ClientConfig, Error};

use super::cause;
use crate::types::Failure;

#[derive(Default)]
pub(super) struct Tls(pub(super) OnceLock<TlsConnector>);

impl Tls {
    /// A failure is not remembered, since the roots may be readable next time.
    pub(super) fn connector(&self) -> Result<TlsConnector, Failure> {
        if let Some(connector) = self.0.get() {
            return Ok(connector.clone());
        }
        let config = config().map_err(cause::of_tls_setup)?;
        Ok(self.0.get_or_init(|| Arc::new(config).into()).clone())
    }
}

fn config() -> Result<ClientConfig, Error> {
    let provider = CryptoProvider::get_default().cloned().unwrap_or_else(|| Arc::new(aws_lc_rs::default_provider()));
    let builder = ClientConfig::builder_with_provider(provider).with_safe_default_protocol_versions()?;
    let mut config = builder.with_platform_verifier()?.with_no_client_auth();
    config.alpn_protocols = vec![b"http/1.1".to_vec()];
    Ok(config)
}
