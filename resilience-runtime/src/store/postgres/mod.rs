//! Journals and budgets on PostgreSQL, by the server's clock.
//!
//! Nothing outlasts a transaction on the server: no setting, lock or named statement. So a pooler may give each
//! transaction another connection.

mod accounts;
mod address;
mod connection;
mod journals;
mod pool;
mod schema;
mod spending;
mod standby;
mod statement;
mod table;
mod thread;
mod tls;

use std::sync::Arc;

use resilience_policy::StoreSpec;

use super::rules::Terms;
use super::{Fut, Journals, SpendingStore};
use crate::types::Failure;
use address::Address;
use pool::Pool;
use thread::IoThread;

struct Postgres {
    io: IoThread,
    shared: Arc<Shared>,
}

/// What the tasks of the I/O thread work with.
struct Shared {
    pool: Pool,
    /// The first column of every key.
    prefix: String,
    terms: Terms,
    order: journals::Order,
    allow_volatile: bool,
    standbys: standby::Memory,
    queues: spending::Queues,
}

type Parts = (Arc<dyn Journals>, Arc<dyn SpendingStore>);

/// `address` is the URL after its scheme.
pub(super) fn open(address: &str, spec: &StoreSpec, env: &dyn Fn(&str) -> Option<String>) -> Result<Parts, Failure> {
    if spec.prefix.len() > 255 || spec.prefix.contains('\0') {
        return Err(Failure::config("on PostgreSQL, the store's `prefix` may have at most 255 bytes, and no NUL"));
    }
    let address = Address::parse(address, spec.ca_file.as_deref(), env)?;
    address.tls.check_files()?;
    let shared = Shared {
        pool: Pool::new(address),
        prefix: spec.prefix.clone(),
        terms: spec.into(),
        order: journals::Order::default(),
        allow_volatile: spec.allow_volatile,
        standbys: standby::Memory::default(),
        queues: spending::Queues::default(),
    };
    let store = Arc::new(Postgres { io: IoThread::default(), shared: Arc::new(shared) });
    Ok((store.clone(), store))
}

impl Postgres {
    /// From its first poll on, `work` runs on the I/O thread, to its end even if this future is dropped.
    fn run<T, F>(&self, work: impl FnOnce(Arc<Shared>) -> F) -> Fut<'_, T>
    where
        T: Send + 'static,
        F: Future<Output = Result<T, Failure>> + Send + 'static,
    {
        let work = work(Arc::clone(&self.shared));
        Box::pin(async move {
            let outcome = self.io.run(work).await;
            outcome.unwrap_or_else(|| Err(self.shared.pool.failure("its thread could not be started")))
        })
    }
}
