//! TLS on the system's roots, set up when a model first needs it.

use std::sync::{Arc, OnceLock};

use tokio_rustls::TlsConnector;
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
    let mut config = crate::tls::client_config(Vec::new())?;
    config.alpn_protocols = vec![b"http/1.1".to_vec()];
    Ok(config)
}
