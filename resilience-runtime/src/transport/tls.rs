//! TLS on the system's roots, set up when a model first needs it, or on those and a private authority.

use std::path::Path;
use std::sync::{Arc, OnceLock};

use tokio_rustls::TlsConnector;
use tokio_rustls::rustls::pki_types::CertificateDer;
use tokio_rustls::rustls::{ClientConfig, Error};

use super::cause;
use crate::types::Failure;

#[derive(Default)]
pub(super) struct Tls(pub(super) OnceLock<TlsConnector>);

impl Tls {
    pub(super) fn trusting(ca_file: &Path) -> Result<Self, Failure> {
        let config = config(crate::tls::read_authorities(ca_file)?).map_err(|error| {
            Failure::config(format!("`ca_file` names {}, which is no usable authority: {error}", ca_file.display()))
        })?;
        Ok(Self(TlsConnector::from(Arc::new(config)).into()))
    }

    /// A failure is not remembered, since the roots may be readable next time.
    pub(super) fn connector(&self) -> Result<TlsConnector, Failure> {
        if let Some(connector) = self.0.get() {
            return Ok(connector.clone());
        }
        let config = config(Vec::new()).map_err(cause::of_tls_setup)?;
        Ok(self.0.get_or_init(|| Arc::new(config).into()).clone())
    }
}

fn config(authorities: Vec<CertificateDer<'static>>) -> Result<ClientConfig, Error> {
    let mut config = crate::tls::client_config(authorities)?;
    config.alpn_protocols = vec![b"http/1.1".to_vec()];
    Ok(config)
}
