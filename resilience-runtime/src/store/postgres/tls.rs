//! What each `sslmode` asks of the server's certificate.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use tokio_postgres_rustls::MakeRustlsConnect;
use tokio_rustls::rustls::client::WebPkiServerVerifier;
use tokio_rustls::rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use tokio_rustls::rustls::crypto::{self, CryptoProvider, WebPkiSupportedAlgorithms};
use tokio_rustls::rustls::pki_types::pem::PemObject as _;
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use tokio_rustls::rustls::{
    CertificateError, ClientConfig, DigitallySignedStruct, Error, RootCertStore, SignatureScheme,
};

use crate::tls::{AcceptsSelfSigned, read_authorities};
use crate::types::Failure;

type Certificates = Vec<CertificateDer<'static>>;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Check {
    Nothing,
    Issuer,
    IssuerAndName,
}

pub(super) struct Tls {
    pub(super) check: Check,
    /// `sslrootcert`, which takes the place of the system's authorities.
    pub(super) root: Option<PathBuf>,
    /// Trusted as well.
    pub(super) ca_file: Option<PathBuf>,
    /// Our own certificate and key.
    pub(super) identity: Option<(PathBuf, PathBuf)>,
    pub(super) binds_channel: bool,
}

impl Tls {
    pub(super) fn check_files(&self) -> Result<(), Failure> {
        self.authorities().and(self.read_identity()).map(drop)
    }

    /// The files are read for each connection, so a renewed one needs no restart.
    pub(super) fn connector(&self) -> Result<MakeRustlsConnect, Failure> {
        let unusable = |error: Error| Failure::store(format!("TLS cannot be set up: {error}"));
        // Asking rustls to choose would panic in a build that has two providers.
        let installed = CryptoProvider::get_default().cloned();
        let provider = installed.unwrap_or_else(|| Arc::new(crypto::aws_lc_rs::default_provider()));
        let verifier = self.verifier(self.authorities()?, &provider).map_err(unusable)?;
        let builder = ClientConfig::builder_with_provider(provider).with_safe_default_protocol_versions();
        let builder = builder.map_err(unusable)?.dangerous().with_custom_certificate_verifier(Arc::new(verifier));
        let mut config = match self.read_identity()? {
            Some((chain, key)) => builder.with_client_auth_cert(chain, key).map_err(unusable)?,
            None => builder.with_no_client_auth(),
        };
        config.alpn_protocols = vec![b"postgresql".to_vec()];
        Ok(MakeRustlsConnect::new(config))
    }

    fn verifier(&self, named: Certificates, provider: &Arc<CryptoProvider>) -> Result<Verifier, Error> {
        // Anyone can get a certificate from a public authority, so the name is waived only for a private one.
        let waives_name = self.check == Check::Issuer && !named.is_empty();
        let chain: Option<Arc<dyn ServerCertVerifier>> = if self.check == Check::Nothing {
            None
        } else if waives_name || self.root.is_some() {
            let mut roots = RootCertStore::empty();
            named.iter().try_for_each(|authority| roots.add(authority.clone()))?;
            let built = WebPkiServerVerifier::builder_with_provider(roots.into(), provider.clone()).build();
            Some(built.map_err(|error| Error::General(error.to_string()))?)
        } else {
            Some(Arc::new(rustls_platform_verifier::Verifier::new_with_extra_roots(named.clone(), provider.clone())?))
        };
        let checks_signature = chain.is_some() || self.binds_channel;
        let algorithms = provider.signature_verification_algorithms;
        Ok(Verifier {
            chain: chain.map(|chain| AcceptsSelfSigned { chain, named }),
            waives_name,
            checks_signature,
            algorithms,
        })
    }

    fn authorities(&self) -> Result<Certificates, Failure> {
        let files = [("sslrootcert", &self.root), ("ca_file", &self.ca_file)];
        let mut found = Vec::new();
        for (setting, file) in files.into_iter().filter(|_| self.check != Check::Nothing) {
            found.extend(file.as_deref().map(|file| certificates(setting, file)).transpose()?.unwrap_or_default());
        }
        Ok(found)
    }

    fn read_identity(&self) -> Result<Option<(Certificates, PrivateKeyDer<'static>)>, Failure> {
        let Some((certificate, key)) = &self.identity else { return Ok(None) };
        // The parser's own error can quote a line of the key.
        let unusable =
            |_| Failure::config(format!("`sslkey` names {}, which is no readable, unencrypted PEM key", key.display()));
        Ok(Some((certificates("sslcert", certificate)?, PrivateKeyDer::from_pem_file(key).map_err(unusable)?)))
    }
}

fn certificates(setting: &str, file: &Path) -> Result<Certificates, Failure> {
    read_authorities(file).map_err(|failure| Failure::config(failure.message.replacen("ca_file", setting, 1)))
}

#[derive(Debug)]
struct Verifier {
    /// `None` accepts any certificate.
    chain: Option<AcceptsSelfSigned>,
    waives_name: bool,
    /// It proves nothing about a certificate that nothing vouches for, and would refuse those of X.509 version 1.
    checks_signature: bool,
    algorithms: WebPkiSupportedAlgorithms,
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        let Some(chain) = &self.chain else { return Ok(ServerCertVerified::assertion()) };
        match chain.verify_server_cert(certificate, intermediates, name, ocsp, now) {
            // The name is checked last, so the chain is good.
            Err(Error::InvalidCertificate(
                CertificateError::NotValidForName | CertificateError::NotValidForNameContext { .. },
            )) if self.waives_name => Ok(ServerCertVerified::assertion()),
            verdict => verdict,
        }
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        if !self.checks_signature {
            return Ok(HandshakeSignatureValid::assertion());
        }
        crypto::verify_tls12_signature(message, certificate, signed, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        if !self.checks_signature {
            return Ok(HandshakeSignatureValid::assertion());
        }
        crypto::verify_tls13_signature(message, certificate, signed, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
