//! A bounded number of connections that replace themselves, and the time limits on using them.

use std::pin::pin;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use resilience_policy::show_duration;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::{Instant, sleep, timeout, timeout_at};
use tokio_postgres::error::SqlState;

use super::address::Address;
use super::connection::{Connection, Fault, TIMEOUT};
use super::schema;
use crate::types::{Failure, excerpt, lock};

/// A router may have forgotten an older connection, and would tell neither end.
const LONGEST_IDLE: Duration = Duration::from_secs(60);
/// However well the server answers those ahead.
const LONGEST_WAIT: Duration = Duration::from_secs(60);
/// How long the pool does with one connection fewer, once the server has had none to give.
const SHRINK_FOR: Duration = Duration::from_secs(2);

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Priority {
    /// Work that has begun: a crowd of new calls must not make its lease lapse.
    High,
    Low,
}

pub(super) struct Pool {
    address: Address,
    /// One for each connection, open or not.
    places: Arc<Semaphore>,
    /// Bounds how many operations of low priority are ahead of any other.
    low_priority: Arc<Semaphore>,
    /// The places that the pool can do without: all but one.
    spare: Arc<Semaphore>,
    /// Each with the time of its last use, the latest last.
    idle: Mutex<Vec<(Arc<Connection>, Instant)>>,
    last_reply: Mutex<Option<Instant>>,
}

impl Pool {
    pub(super) fn new(address: Address) -> Self {
        let size = address.connections;
        let [places, low_priority, spare] = [size, size, size - 1].map(|permits| Arc::new(Semaphore::new(permits)));
        Self { address, places, low_priority, spare, idle: Mutex::default(), last_reply: Mutex::default() }
    }

    /// Runs `work` on a connection, and once more on a new one if that breaks. So it must be safe to repeat.
    pub(super) async fn run<T, F: Future<Output = Result<T, Fault>>>(
        &self,
        priority: Priority,
        work: impl Fn(Arc<Connection>) -> F,
    ) -> Result<T, Failure> {
        let asked = Instant::now();
        let _turn = if priority == Priority::Low { Some(self.wait(&self.low_priority, asked).await?) } else { None };
        let mut may_repeat = true;
        loop {
            let (_place, connection) = self.connection(asked).await?;
            let Ok(outcome) = timeout(TIMEOUT, work(Arc::clone(&connection))).await else {
                lock(&self.idle).clear();
                tokio::spawn(async move { connection.cancel().await });
                return Err(self.timed_out(TIMEOUT));
            };
            if !matches!(outcome, Err(Fault::Driver(_))) {
                *lock(&self.last_reply) = Some(Instant::now());
                lock(&self.idle).push((connection, Instant::now()));
            }
            let fault = match outcome {
                Ok(value) => return Ok(value),
                Err(fault) => fault,
            };
            // What ended one connection has most likely ended the others.
            if fault.is_stale() {
                lock(&self.idle).clear();
            }
            if !(fault.is_stale() && std::mem::take(&mut may_repeat)) {
                return Err(self.failure(&fault.explain()));
            }
        }
    }

    async fn connection(&self, asked: Instant) -> Result<(OwnedSemaphorePermit, Arc<Connection>), Failure> {
        loop {
            let place = self.wait(&self.places, asked).await?;
            if let Some(connection) = self.take_idle() {
                return Ok((place, connection));
            }
            let opening = async {
                let connection = Connection::open(&self.address).await?;
                schema::prepare(&connection).await.map(|()| connection)
            };
            let fault = match timeout_at(self.deadline(asked), opening).await {
                Ok(Ok(connection)) => return Ok((place, Arc::new(connection))),
                Ok(Err(fault)) => fault,
                Err(_) => return Err(self.timed_out(self.address.connect_timeout)),
            };
            // A full server can still serve us on the connections that we have.
            let spare = Arc::clone(&self.spare).try_acquire_owned().ok();
            let Some(spare) = spare.filter(|_| fault.has_code(&SqlState::TOO_MANY_CONNECTIONS)) else {
                return Err(self.failure(&fault.explain()));
            };
            tokio::spawn(async move {
                sleep(SHRINK_FOR).await;
                drop((place, spare));
            });
        }
    }

    fn take_idle(&self) -> Option<Arc<Connection>> {
        let mut idle = lock(&self.idle);
        idle.retain(|(connection, used)| !connection.is_closed() && used.elapsed() < LONGEST_IDLE);
        idle.pop().map(|(connection, _)| connection)
    }

    async fn wait(&self, queue: &Arc<Semaphore>, asked: Instant) -> Result<OwnedSemaphorePermit, Failure> {
        let mut permit = pin!(Arc::clone(queue).acquire_owned());
        loop {
            let deadline = self.deadline(asked);
            match timeout_at(deadline, &mut permit).await {
                Ok(Ok(permit)) => return Ok(permit),
                Err(_) if self.deadline(asked) > deadline => {}
                _ if asked.elapsed() < LONGEST_WAIT => return Err(self.timed_out(self.address.connect_timeout)),
                _ => return Err(self.failure("every connection stayed busy; raise `connection_limit` in the URL")),
            }
        }
    }

    /// Time behind our own work does not count, as long as the server answers that.
    fn deadline(&self, asked: Instant) -> Instant {
        let since = lock(&self.last_reply).map_or(asked, |reply| reply.max(asked));
        (since + self.address.connect_timeout).min(asked + LONGEST_WAIT)
    }

    fn timed_out(&self, limit: Duration) -> Failure {
        self.failure(&format!("no reply within {}", show_duration(limit)))
    }

    pub(super) fn failure(&self, cause: &str) -> Failure {
        let mut cause = cause.to_owned();
        self.address.password.redact(&mut cause);
        Failure::store(format!("PostgreSQL store at {}: {}", self.address.shown, excerpt(&cause, 600)))
    }
}
