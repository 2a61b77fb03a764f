//! `RESILIENCE_CHAOS`: blocks or slows named models of an application in staging.

use std::collections::BTreeMap;
use std::io::Write as _;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::BoxFuture;
use futures_util::{FutureExt as _, StreamExt as _, TryFutureExt as _};
use resilience_policy::{ModelSpec, parse_duration, show_duration};

use super::custom::{Pieces, Vectors};
use super::{Backend, DynProvider};
use crate::ErrorKind;
use crate::provider::{EmbedRequest, Request};
use crate::transport::{self, Response, Transport};
use crate::types::{Failure, excerpt};

const VARIABLE: &str = "RESILIENCE_CHAOS";

/// What is done to each model, by its alias or its `"provider/name"`.
#[derive(Clone, Default)]
pub(crate) struct Chaos(BTreeMap<String, InjectedFault>);

#[derive(Clone, Copy)]
enum InjectedFault {
    Block,
    Slow(Duration),
}

impl Chaos {
    /// Reads the variable, and announces it. `check_model` refuses a model that the client does not have.
    pub(crate) fn switch_on(
        env: impl Fn(&str) -> Option<String>,
        check_model: impl Fn(&str) -> Result<(), Failure>,
    ) -> Result<Self, Failure> {
        let mut harms = BTreeMap::new();
        let description = env(VARIABLE).unwrap_or_default();
        for entry in description.split(',').map(str::trim).filter(|entry| !entry.is_empty()) {
            let refuse = |why: String| Failure::config(format!("{VARIABLE} holds `{}`: {why}", excerpt(entry, 100)));
            let (model, fault) = read_entry(entry).map_err(refuse)?;
            check_model(model).map_err(|unknown| refuse(unknown.message))?;
            if harms.insert(model.to_owned(), fault).is_some() {
                return Err(refuse("that model is named twice; keep one".to_owned()));
            }
        }
        for (model, fault) in &harms {
            let notice = fault.notice(model);
            tracing::error!(model, "{notice}");
            // An application with no subscriber must hear of it too.
            _ = writeln!(std::io::stderr(), "WARNING: {notice}");
        }
        Ok(Self(harms))
    }

    /// Puts the harm that is meant for this model, if any, in front of its backend.
    pub(crate) fn inject_faults(&self, label: &str, spec: &ModelSpec, mut backend: Backend) -> Backend {
        let is_named = |name: &str| {
            ModelSpec::from_shorthand(name)
                .is_ok_and(|named| (&named.provider, &named.name) == (&spec.provider, &spec.name))
        };
        let by_name = || self.0.iter().find(|(name, _)| is_named(name)).map(|(_, fault)| fault);
        let Some(&fault) = self.0.get(label).or_else(by_name) else { return backend };
        let notice = fault.notice(label);
        match &mut backend {
            Backend::Http(http) => {
                http.transport = Arc::new(Faulty { real: Arc::clone(&http.transport), fault, notice })
            }
            Backend::Custom(custom) => {
                custom.provider = Arc::new(Faulty { real: Arc::clone(&custom.provider), fault, notice });
            }
        }
        backend
    }
}

fn read_entry(entry: &str) -> Result<(&str, InjectedFault), String> {
    let malformed = || "write `MODEL=block` or `MODEL=slow:2s`, with commas between models".to_owned();
    let (model, fault) = entry.split_once('=').ok_or_else(malformed)?;
    let (word, delay) = fault.split_once(':').map_or((fault, None), |(word, delay)| (word, Some(delay)));
    let fault = match (word.trim().to_lowercase().as_str(), delay) {
        ("block", None) => InjectedFault::Block,
        ("slow", Some(delay)) => InjectedFault::Slow(parse_duration(delay)?),
        _ => return Err(malformed()),
    };
    Ok((model.trim(), fault))
}

impl InjectedFault {
    fn notice(self, model: &str) -> String {
        let how = match self {
            Self::Block => "blocked".to_owned(),
            Self::Slow(delay) => format!("slowed by {}", show_duration(delay)),
        };
        format!("`{model}` is {how} on purpose, by {VARIABLE}")
    }
}

struct Faulty<T: ?Sized> {
    real: Arc<T>,
    fault: InjectedFault,
    notice: String,
}

impl<T: ?Sized> Faulty<T> {
    /// Gives the way to the real model, once the harm lets a request through.
    fn get_through(&self) -> impl Future<Output = Result<Arc<T>, Failure>> + use<T> {
        tracing::warn!("{}", self.notice);
        let (real, fault, notice) = (Arc::clone(&self.real), self.fault, self.notice.clone());
        async move {
            match fault {
                InjectedFault::Block => Err(Failure::new(ErrorKind::Connection, notice)),
                InjectedFault::Slow(delay) => {
                    tokio::time::sleep(delay).await;
                    Ok(real)
                }
            }
        }
    }
}

impl Transport for Faulty<dyn Transport> {
    fn timed_out(&self, url: &url::Url, sent: tokio::time::Instant) {
        self.real.timed_out(url, sent);
    }

    fn send(&self, request: transport::Request) -> BoxFuture<'static, Result<Response, Failure>> {
        self.get_through().and_then(|real| real.send(request)).boxed()
    }
}

impl DynProvider for Faulty<dyn DynProvider> {
    fn pieces(self: Arc<Self>, request: Request) -> Pieces {
        self.get_through().err_into().map_ok(|real| real.pieces(request)).try_flatten_stream().boxed()
    }

    fn vectors(self: Arc<Self>, request: EmbedRequest) -> Vectors {
        self.get_through().err_into().and_then(|real| real.vectors(request)).boxed()
    }
}
