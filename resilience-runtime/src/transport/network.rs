//! The real transport: the hosts that one client talks to.

use std::collections::HashMap;
use std::path::Path;
use std::sync::{Arc, Mutex};

use futures_core::future::BoxFuture;
use hyper_util::client::proxy::matcher::Matcher;
use tokio::time::Instant;
use url::{Position, Url};

use super::addresses::Resolver;
use super::connect::Connector;
use super::host::Host;
use super::tls::Tls;
use super::{Request, Response, Transport};
use crate::ErrorKind;
use crate::types::{Failure, Origin, lock};

/// The connections of one client.
#[derive(Default)]
pub(crate) struct Http(Arc<Network>);

#[derive(Default)]
pub(super) struct Network {
    pub(super) tls: Tls,
    pub(super) resolver: Resolver,
    /// By scheme, name and port.
    pub(super) hosts: Mutex<HashMap<Box<str>, Arc<Host>>>,
}

impl Http {
    /// Connections that also trust the authorities of a PEM file. No model that does not trust them may reuse one.
    pub(crate) fn trusting(ca_file: &Path) -> Result<Self, Failure> {
        Ok(Self(Arc::new(Network { tls: Tls::trusting(ca_file)?, ..Network::default() })))
    }

    /// The transport for such a URL. Fails as `config` when TLS is needed and cannot be set up.
    pub(crate) fn transport(&self, url_is_loopback: bool, tls: bool) -> Result<Arc<dyn Transport>, Failure> {
        // Trouble that can pass, such as a lack of descriptors, is left for the first request to meet.
        if tls && let Some(failure) = self.0.tls.connector().err().filter(|failure| failure.kind == ErrorKind::Config) {
            return Err(failure);
        }
        let proxies = (!url_is_loopback).then(Matcher::from_system);
        Ok(Arc::new(Pooled { network: Arc::clone(&self.0), proxies }))
    }
}

pub(super) struct Pooled {
    pub(super) network: Arc<Network>,
    pub(super) proxies: Option<Matcher>,
}

impl Pooled {
    fn host(&self, url: &Url) -> Result<Arc<Host>, Failure> {
        let (key, mut hosts) = (&url[..Position::BeforePath], lock(&self.network.hosts));
        if let Some(host) = hosts.get(key) {
            return Ok(Arc::clone(host));
        }
        let connector = Connector::new(url, self.proxies.as_ref(), &self.network.tls, &self.network.resolver)?;
        Ok(Arc::clone(hosts.entry(key.into()).or_insert(Arc::new(Host::new(connector)))))
    }
}

impl Transport for Pooled {
    fn send(&self, request: Request) -> BoxFuture<'static, Result<Response, Failure>> {
        let (host, network) = (self.host(&request.url), Arc::clone(&self.network));
        Box::pin(async move {
            host?.send(request).await.inspect_err(|failure| {
                // Idle connections to other hosts may hold the descriptors that the retry needs.
                if failure.origin == Origin::ThisProcess && super::cause::is_out_of_descriptors() {
                    lock(&network.hosts).values().for_each(|host| host.idle.close_all(Instant::now()));
                }
            })
        })
    }

    fn timed_out(&self, url: &Url, sent: Instant) {
        if let Ok(host) = self.host(url) {
            host.idle.close_all(sent);
        }
    }
}
