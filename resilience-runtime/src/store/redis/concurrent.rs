//! Asking several servers for one answer, and sharing one answer among several callers.

use std::sync::Arc;
use std::time::Duration;

use futures_util::StreamExt as _;
use futures_util::stream::FuturesUnordered;
use tokio::sync::Mutex;
use tokio::time::{Instant, sleep_until, timeout};

/// How long one attempt has before the next starts as well.
const NEXT_ATTEMPT_AFTER: Duration = Duration::from_millis(250);
/// The least time from the start of one run of a [`SingleFlight`] to the start of the next.
const SPACING: Duration = Duration::from_millis(50);

/// The first success, or every error. The attempts overlap, so that a silent server does not hide the others.
pub(super) async fn first_success<T, E, F: Future<Output = Result<T, E>>>(attempts: Vec<F>) -> Result<T, Vec<E>> {
    let (mut waiting, mut running, mut errors) = (attempts.into_iter(), FuturesUnordered::new(), Vec::new());
    loop {
        running.extend(waiting.next());
        match timeout(NEXT_ATTEMPT_AFTER, running.next()).await {
            Ok(Some(Ok(value))) => return Ok(value),
            Ok(Some(Err(error))) => errors.push(error),
            Ok(None) => return Err(errors),
            Err(_) => {}
        }
    }
}

/// One run at a time, shared by all who asked before it began.
pub(super) struct SingleFlight<T>(Arc<Mutex<Option<(Instant, T)>>>);

impl<T: Clone + Send + 'static> SingleFlight<T> {
    pub(super) fn new() -> Self {
        Self(Arc::default())
    }

    /// The outcome of a run that began after this call did. A run goes on when its callers give up.
    pub(super) async fn run(&self, work: impl Future<Output = T> + Send + 'static) -> Option<T> {
        let asked = Instant::now();
        let mut latest = Arc::clone(&self.0).lock_owned().await;
        let start = match &*latest {
            Some((began, outcome)) if *began > asked => return Some(outcome.clone()),
            Some((began, _)) => *began + SPACING,
            None => asked,
        };
        let run = async move {
            sleep_until(start).await;
            let began = Instant::now();
            latest.insert((began, work.await)).1.clone()
        };
        tokio::spawn(run).await.ok()
    }
}
