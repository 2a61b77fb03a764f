//! One shared connection that replaces itself, and the time limits on using it. Its futures run on the I/O thread.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use redis::{FromRedisValue, RedisResult};
use tokio::sync::watch;
use tokio::time::{Instant, sleep, timeout, timeout_at};

use super::endpoint::{Connection, Endpoint};
use super::script::{Call, JOURNAL};
use crate::types::{Failure, lock};

/// For breakers, limits and the cache, which a call can do without.
const FLEET_TIMEOUT: Duration = Duration::from_millis(80);
pub(super) const POLL: Duration = Duration::from_secs(1);
pub(super) const JOURNAL_TIMEOUT: Duration = Duration::from_secs(2);
const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
const PROBE_INTERVAL: Duration = Duration::from_millis(200);

/// An attempt to connect, and in time its outcome.
type Dial = watch::Receiver<Option<Result<Arc<Connection>, Failure>>>;

pub(super) struct Link {
    pub(super) endpoint: Endpoint,
    format_key: String,
    dial: Mutex<Option<Dial>>,
    /// Why quick operations fail at once.
    outage: Mutex<Option<Failure>>,
    probing: AtomicBool,
}

impl Link {
    pub(super) fn new(endpoint: Endpoint, format_key: String) -> Self {
        Self { endpoint, format_key, dial: Mutex::default(), outage: Mutex::default(), probing: AtomicBool::default() }
    }

    /// A call that shows the server to be there, and its data to be in our format.
    pub(super) fn greeting(&self) -> Call {
        Call::new(&JOURNAL, "greet", [self.format_key.clone()])
    }

    pub(super) fn available(&self) -> Result<(), Failure> {
        lock(&self.outage).clone().map_or(Ok(()), Err)
    }

    /// Gives up early, and a failure begins an outage.
    pub(super) async fn quick<T: FromRedisValue>(self: Arc<Self>, call: Call) -> Result<T, Failure> {
        let outcome = timeout(FLEET_TIMEOUT, self.send(&call, JOURNAL_TIMEOUT)).await;
        outcome.unwrap_or_else(|_| Err(self.timed_out(FLEET_TIMEOUT))).inspect_err(|failure| self.begin_outage(failure))
    }

    /// Begins an outage if `exchange` fails, and ends one if it is prompt. A server that answers, but too slowly for
    /// quick operations, would only make each of them wait in vain.
    pub(super) async fn probe<T>(
        self: &Arc<Self>,
        exchange: impl Future<Output = Result<T, Failure>>,
    ) -> Result<T, Failure> {
        let start = Instant::now();
        let value = exchange.await.inspect_err(|failure| self.begin_outage(failure))?;
        if start.elapsed() <= FLEET_TIMEOUT {
            *lock(&self.outage) = None;
        }
        Ok(value)
    }

    fn begin_outage(self: &Arc<Self>, failure: &Failure) {
        *lock(&self.outage) = Some(failure.clone());
        if self.probing.swap(true, Ordering::Relaxed) {
            return;
        }
        let link = self.clone();
        tokio::spawn(async move {
            while link.available().is_err() {
                let _ = link.probe(link.send::<()>(&link.greeting(), POLL)).await;
                sleep(PROBE_INTERVAL).await;
            }
            link.probing.store(false, Ordering::Relaxed);
        });
    }

    pub(super) async fn send<T: FromRedisValue>(self: &Arc<Self>, call: &Call, limit: Duration) -> Result<T, Failure> {
        self.exchange(limit, |connection| async move { call.send(&connection).await }).await
    }

    /// Runs `work` on the connection, and once more on a new one if that turns out to be useless.
    pub(super) async fn exchange<T, F: Future<Output = RedisResult<T>>>(
        self: &Arc<Self>,
        limit: Duration,
        work: impl Fn(Arc<Connection>) -> F,
    ) -> Result<T, Failure> {
        let deadline = Instant::now() + limit;
        let mut may_resend = true;
        loop {
            let connection = timeout_at(deadline, self.connection()).await.map_err(|_| self.timed_out(limit))??;
            let Ok(reply) = timeout_at(deadline, work(Arc::clone(&connection))).await else {
                self.discard(&connection);
                return Err(self.timed_out(limit));
            };
            let error = match reply {
                Ok(value) => return Ok(value),
                Err(error) => error,
            };
            // After a restart or a failover, only using the old connection shows it to be useless.
            let stale = error.is_io_error() || error.is_unrecoverable_error() || error.code() == Some("READONLY");
            if stale {
                self.discard(&connection);
            }
            if !(stale && std::mem::take(&mut may_resend)) {
                return Err(self.endpoint.failure(error));
            }
        }
    }

    async fn connection(self: &Arc<Self>) -> Result<Arc<Connection>, Failure> {
        let mut dial = {
            let mut current = lock(&self.dial);
            current.take_if(|dial| matches!(*dial.borrow(), Some(Err(_))));
            current.get_or_insert_with(|| self.start_dial()).clone()
        };
        let outcome = dial.wait_for(Option::is_some).await.ok().and_then(|outcome| outcome.clone());
        outcome.unwrap_or_else(|| Err(self.endpoint.failure("the attempt to connect was abandoned")))
    }

    /// In a task of its own, so that it goes on when those waiting for it give up.
    fn start_dial(self: &Arc<Self>) -> Dial {
        let (outcome, dial) = watch::channel(None);
        let link = self.clone();
        tokio::spawn(async move {
            let connect = async {
                let connection = link.endpoint.connect().await?;
                link.greeting().send(&connection).await.map(|()| Arc::new(connection))
            };
            outcome.send_replace(Some(match timeout(CONNECT_TIMEOUT, connect).await {
                Ok(connected) => connected.map_err(|error| link.endpoint.failure(error)),
                Err(_) => Err(link.timed_out(CONNECT_TIMEOUT)),
            }));
        });
        dial
    }

    fn discard(&self, broken: &Arc<Connection>) {
        lock(&self.dial).take_if(|dial| matches!(&*dial.borrow(), Some(Ok(current)) if Arc::ptr_eq(current, broken)));
    }

    fn timed_out(&self, limit: Duration) -> Failure {
        self.endpoint.failure(format_args!("no reply within {}", resilience_policy::show_duration(limit)))
    }
}
