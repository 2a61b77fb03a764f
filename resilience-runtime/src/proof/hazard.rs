//! The points at which a proof can delay, fail or stop a run, and a store that passes through them.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use futures_util::future::BoxFuture;

use crate::store::{Claim, Claimant, Doubt, Fut, Journals, Status};
use crate::types::{Failure, lock};
use crate::{Client, ClientBuilder};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Write {
    Claim,
    Append,
    Renew,
    Release,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Point {
    BeforeWrite(Write),
    /// The write has been applied, and its reply is on the way.
    AfterWrite(Write),
    BeforeTool,
    /// The tool has done its work, and its result is on the way.
    AfterTool,
}

impl Point {
    pub(super) fn is_in_store(self) -> bool {
        matches!(self, Self::BeforeWrite(_) | Self::AfterWrite(_))
    }
}

pub(super) enum Mishap {
    Failed,
    /// Only at [`Point::BeforeTool`].
    Rejected,
}

/// What happens at each point. It may also take time, or never return.
pub(super) type Hazard = Arc<dyn Fn(Point) -> BoxFuture<'static, Result<(), Mishap>> + Send + Sync>;

/// One process's way to the journals.
pub(super) struct ExposedStore {
    journals: Arc<dyn Journals>,
    hazard: Hazard,
    /// The token of each journal whose lease was granted and has not been given back.
    leases: Mutex<BTreeMap<String, String>>,
}

impl ExposedStore {
    pub(super) fn new(journals: Arc<dyn Journals>, hazard: Hazard) -> Arc<Self> {
        Arc::new(Self { journals, hazard, leases: Mutex::default() })
    }

    pub(super) fn client(self: &Arc<Self>, builder: ClientBuilder) -> Client {
        let mut client = builder.store("memory").build().unwrap();
        Arc::get_mut(&mut client.state).unwrap().store.journals = self.clone();
        client
    }

    pub(super) fn leases_held(&self) -> usize {
        lock(&self.leases).len()
    }

    fn write<'a, T: Send>(
        &'a self,
        write: Write,
        apply: impl Future<Output = Result<T, Failure>> + Send + 'a,
    ) -> Fut<'a, T> {
        let down = |_| Failure::store("the store is down");
        Box::pin(async move {
            (self.hazard)(Point::BeforeWrite(write)).await.map_err(down)?;
            let reply = apply.await;
            (self.hazard)(Point::AfterWrite(write)).await.map_err(down)?;
            reply
        })
    }

    fn given_back(&self, id: &str, token: &str) {
        lock(&self.leases).retain(|journal, holder| (journal.as_str(), holder.as_str()) != (id, token));
    }
}

impl Journals for ExposedStore {
    fn ping(&self) -> Fut<'_, ()> {
        self.journals.ping()
    }

    fn peek<'a>(&'a self, claimant: Claimant<'a>) -> Fut<'a, Claim> {
        self.journals.peek(claimant)
    }

    fn claim<'a>(&'a self, claimant: Claimant<'a>) -> Fut<'a, Claim> {
        self.write(Write::Claim, async move {
            let claim = self.journals.claim(claimant).await?;
            if matches!(claim, Claim::Granted(_)) {
                lock(&self.leases).insert(claimant.id.to_owned(), claimant.token.to_owned());
            }
            Ok(claim)
        })
    }

    fn append<'a>(
        &'a self,
        id: &'a str,
        token: &'a str,
        at: usize,
        entries: &'a [String],
        status: Status,
    ) -> Fut<'a, bool> {
        self.write(Write::Append, async move {
            let written = self.journals.append(id, token, at, entries, status).await?;
            if status == Status::Finished {
                self.given_back(id, token);
            }
            Ok(written)
        })
    }

    fn renew<'a>(&'a self, id: &'a str, token: &'a str) -> Fut<'a, bool> {
        self.write(Write::Renew, async move { self.journals.renew(id, token).await })
    }

    fn release<'a>(&'a self, id: &'a str, token: &'a str) -> Fut<'a, ()> {
        self.write(Write::Release, async move {
            self.given_back(id, token);
            self.journals.release(id, token).await
        })
    }

    fn forget<'a>(&'a self, id: &'a str, token: &'a str) -> Fut<'a, bool> {
        self.write(Write::Release, async move {
            self.given_back(id, token);
            self.journals.forget(id, token).await
        })
    }

    fn in_doubt(&self) -> Fut<'_, Vec<Doubt>> {
        self.journals.in_doubt()
    }

    fn awaiting(&self) -> Fut<'_, Vec<Doubt>> {
        self.journals.awaiting()
    }

    fn now(&self) -> Fut<'_, i64> {
        self.journals.now()
    }
}
