//! Lets concurrent misses of the cache share one request.

use std::any::Any;
use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use futures_util::FutureExt as _;
use futures_util::future::{BoxFuture, Shared, WeakShared};

use crate::types::lock;

type Finished = Arc<dyn Any + Send + Sync>;
type ModelRequest = BoxFuture<'static, Finished>;
type Table = Mutex<HashMap<String, WeakShared<ModelRequest>>>;

/// Whoever waits for a flight drives it, so it outlives the caller that started it and ends with the last to leave.
#[derive(Default)]
pub(crate) struct Flights(Arc<Table>);

pub(crate) struct Flight {
    model_request: Shared<ModelRequest>,
    /// Whether this caller's own work is what runs.
    pub(crate) leads: bool,
}

impl Flights {
    /// Joins the flight for `key`, or starts `model_request` as that flight.
    pub(crate) fn join<T: Any + Send + Sync>(
        &self,
        key: &str,
        model_request: impl Future<Output = T> + Send + 'static,
    ) -> Flight {
        let mut table = lock(&self.0);
        if let Some(model_request) = table.get(key).and_then(WeakShared::upgrade) {
            return Flight { model_request, leads: false };
        }
        let listing = Listing { table: Arc::clone(&self.0), key: key.to_owned() };
        let model_request = async move {
            let result: Finished = Arc::new(model_request.await);
            lock(&listing.table).remove(&listing.key);
            result
        };
        let model_request = model_request.boxed().shared();
        table.extend(model_request.downgrade().map(|weak| (key.to_owned(), weak)));
        Flight { model_request, leads: true }
    }
}

impl Flight {
    /// The result of the work; `None` if it is not a `T`.
    pub(crate) async fn result<T: Any + Send + Sync>(self) -> Option<Arc<T>> {
        self.model_request.await.downcast().ok()
    }
}

/// Takes an abandoned flight out of the table.
struct Listing {
    table: Arc<Table>,
    key: String,
}

impl Drop for Listing {
    fn drop(&mut self) {
        let mut table = lock(&self.table);
        let successor = table.get(&self.key).and_then(WeakShared::upgrade);
        if successor.is_none() {
            table.remove(&self.key);
        }
        // The successor's own listing takes the lock if this turns out to be its last handle.
        drop(table);
    }
}
