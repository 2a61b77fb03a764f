//! Keeps a credential that expires. However many calls need a new one, one load is in flight.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures_util::FutureExt as _;
use futures_util::future::{BoxFuture, Shared};
use http::HeaderMap;
use tokio::task::AbortHandle;
use tokio::time::{Instant, timeout};

use crate::ErrorKind;
use crate::types::{Failure, Secret, lock};

/// A token is renewed this long before it expires, or half-way through a shorter life.
const RENEW_AHEAD: Duration = Duration::from_secs(300);
/// A request needs time to arrive, so a token is not used for its last moments.
const EXPIRY_MARGIN: Duration = Duration::from_secs(10);
const LONGEST_LIFE: Duration = Duration::from_secs(24 * 3600);
/// A load that hangs must not keep the next from starting.
const LOAD_LIMIT: Duration = Duration::from_secs(30);
/// The least time between loads that did not help: a renewal that failed, a mistake in the settings, or a
/// replacement that the provider refused as well.
const PAUSE: Duration = Duration::from_secs(5);

/// What a request is authenticated with.
pub(crate) struct Token {
    /// The part that travels, and that a provider could echo.
    pub(super) secret: Secret,
    /// Headers that go with it.
    pub(super) headers: HeaderMap,
    /// If set, the request is signed, and `secret` is no key.
    #[cfg(feature = "aws")]
    pub(super) signer: Option<super::aws::Signer>,
}

impl From<Secret> for Token {
    fn from(secret: Secret) -> Self {
        Self {
            secret,
            headers: HeaderMap::new(),
            #[cfg(feature = "aws")]
            signer: None,
        }
    }
}

/// Gives a token and how long it lasts. It is told whether the provider has refused the one before.
type Load = dyn Fn(bool) -> BoxFuture<'static, Result<(Token, Duration), Failure>> + Send + Sync;
type Loaded = Result<Arc<Token>, Failure>;

pub(crate) struct TokenCache {
    load: Box<Load>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    held: Option<Held>,
    loading: Option<Loading>,
    /// A failure that another load would only repeat, and until when it stands.
    mistake: Option<(Failure, Instant)>,
    was_refused: bool,
    /// When a refusal last cost a token.
    dropped_at: Option<Instant>,
}

struct Held {
    token: Arc<Token>,
    renew_at: Instant,
    usable_until: Instant,
}

struct Loading {
    outcome: Shared<BoxFuture<'static, Loaded>>,
    task: AbortHandle,
    started: Instant,
}

impl TokenCache {
    pub(super) fn new<F>(load: impl Fn(bool) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Result<(Token, Duration), Failure>> + Send + 'static,
    {
        Self { load: Box::new(move |was_refused| load(was_refused).boxed()), state: Mutex::default() }
    }

    /// Waits only if no usable token is held. One that is about to expire is renewed in the background.
    pub(super) async fn get(self: Arc<Self>) -> Loaded {
        let loading = {
            let (now, mut state) = (Instant::now(), lock(&self.state));
            if let Some(held) = state.held.as_ref().filter(|held| now < held.usable_until) {
                let token = Arc::clone(&held.token);
                if now >= held.renew_at {
                    drop(self.loading(&mut state, now));
                }
                return Ok(token);
            }
            if let Some((failure, _)) = state.mistake.as_ref().filter(|(_, until)| now < *until) {
                return Err(failure.clone());
            }
            self.loading(&mut state, now)
        };
        loading.await
    }

    /// Drops a token that the provider says has expired. Every call that was in flight reports the same one.
    pub(super) fn refuse(&self, token: &Arc<Token>) {
        let (now, mut state) = (Instant::now(), lock(&self.state));
        let may_help = state.dropped_at.is_none_or(|at| now >= at + PAUSE);
        if state.held.take_if(|held| may_help && Arc::ptr_eq(&held.token, token)).is_some() {
            (state.was_refused, state.dropped_at) = (true, Some(now));
        }
    }

    /// The load in flight, or a new one. It is a task, so that callers who time out leave it to serve their retries.
    fn loading(self: &Arc<Self>, state: &mut State, now: Instant) -> Shared<BoxFuture<'static, Loaded>> {
        // One that is still here after its end has panicked, or belongs to a runtime that has stopped.
        let is_running = |loading: &&Loading| !loading.task.is_finished() && now <= loading.started + LOAD_LIMIT;
        if let Some(loading) = state.loading.as_ref().filter(is_running) {
            return loading.outcome.clone();
        }
        let (cache, was_refused) = (Arc::clone(self), std::mem::take(&mut state.was_refused));
        let task = tokio::spawn(async move {
            let loaded = timeout(LOAD_LIMIT, (cache.load)(was_refused)).await;
            cache.keep(loaded.unwrap_or_else(|_| Err(unavailable("no answer within 30s"))), now)
        });
        let abort_handle = task.abort_handle();
        let outcome = task.map(|ended| ended.unwrap_or_else(|_| Err(unavailable("its task ended")))).boxed().shared();
        state.loading = Some(Loading { outcome: outcome.clone(), task: abort_handle, started: now });
        outcome
    }

    /// A token's life counts from when it was `asked` for.
    fn keep(&self, loaded: Result<(Token, Duration), Failure>, asked: Instant) -> Loaded {
        let (now, mut state) = (Instant::now(), lock(&self.state));
        state.loading = None;
        match loaded {
            Ok((token, life)) => {
                let (token, life) = (Arc::new(token), life.min(LONGEST_LIFE));
                let renew_at = asked + (life - RENEW_AHEAD.min(life / 2));
                let usable_until = asked + (life - EXPIRY_MARGIN.min(life / 10));
                state.held = Some(Held { token: Arc::clone(&token), renew_at, usable_until });
                Ok(token)
            }
            Err(failure) => {
                state.held.iter_mut().for_each(|held| held.renew_at = now + PAUSE);
                state.mistake = (failure.kind != ErrorKind::Connection).then(|| (failure.clone(), now + PAUSE));
                Err(failure)
            }
        }
    }
}

/// An outage of the token service is retried and falls back like any other.
pub(super) fn unavailable(why: &str) -> Failure {
    let message = format!("the key could not be fetched: {}", crate::types::excerpt(why, 300));
    Failure::new(ErrorKind::Connection, message)
}
