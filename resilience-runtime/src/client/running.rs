//! The game days and evals that are running, so that a call which has slipped out of one has no real side effect.

use std::sync::{Arc, Mutex, Weak};

use super::{Client, State};
use crate::types::{Failure, lock};

static RUNNING: Mutex<Vec<Arc<UsedClients>>> = Mutex::new(Vec::new());

/// The clients that one game day or eval has used.
#[derive(Default)]
pub(super) struct UsedClients(Mutex<Vec<Weak<State>>>);

impl UsedClients {
    pub(super) fn add(&self, client: &Client) {
        if !self.contains(client) {
            let mut clients = lock(&self.0);
            clients.retain(|client| client.strong_count() > 0);
            clients.push(Arc::downgrade(&client.state));
        }
    }

    fn contains(&self, client: &Client) -> bool {
        lock(&self.0).iter().any(|used| used.as_ptr() == Arc::as_ptr(&client.state))
    }
}

/// One game day or eval, which counts as running until this is dropped.
pub(crate) struct Running(pub(super) Arc<UsedClients>);

impl Running {
    pub(crate) fn start() -> Self {
        let used = Arc::default();
        lock(&RUNNING).push(Arc::clone(&used));
        Self(used)
    }

    /// Refuses the side effects of a call that is in no rehearsal, if one may have spawned it.
    pub(crate) fn check_outsider(client: &Client, client_was_named: bool) -> Result<(), Failure> {
        let is_suspect = |used: &Arc<UsedClients>| !client_was_named || used.contains(client);
        if !client.state.is_rehearsal && lock(&RUNNING).iter().any(is_suspect) {
            return Err(Failure::config(
                "a game day or an eval is running and this call is outside it, so its side effects would be real; \
                 `tokio::spawn` leaves a rehearsal, so await the call in the rehearsal's closure. Work that is no part \
                 of the rehearsal needs a client of its own, in `client.scope(..)`",
            ));
        }
        Ok(())
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        lock(&RUNNING).retain(|used| !Arc::ptr_eq(used, &self.0));
    }
}
