//! One run of the user's closure inside a rehearsal.

use std::any::type_name;
use std::fmt::Display;
use std::sync::Arc;
use std::time::Duration;

use tokio::time::Instant;

use crate::client::{Inherited, Rehearsal};
use crate::types::excerpt;
use crate::{Error, ErrorKind, Report, Streamed};

/// The most characters of the closure's error that a report keeps.
const QUOTE: usize = 1000;

pub(super) struct CallSample<T> {
    pub(super) result: Result<T, String>,
    /// Of each call that it made, in the order in which they ended.
    pub(super) reports: Vec<Report>,
    pub(super) duration: Duration,
}

/// Fails if the run shows that the rehearsal, as it was set up, would measure nothing.
pub(super) async fn take<T, E: Display, F>(
    rehearsal: &Arc<Rehearsal>,
    call: impl FnOnce() -> F,
) -> Result<CallSample<T>, Error>
where
    F: Future<Output = Result<T, E>>,
{
    if is_stream::<T>() {
        return Err(mistake("the closure returns before its answer has come; read a stream to its end inside it"));
    }
    let inherited = Inherited { rehearsal: Some(Arc::clone(rehearsal)), ..Inherited::current() };
    let started = Instant::now();
    // The closure itself runs inside, so that the builders and scopes that it makes know of the rehearsal.
    let result = inherited.around(async { call().await.map_err(|error| excerpt(&format!("{error:#}"), QUOTE)) }).await;
    let take = CallSample { result, reports: rehearsal.take_reports(), duration: started.elapsed() };
    // Tasks that the closure spawned and left behind start now, while their side effects are still refused.
    tokio::task::yield_now().await;
    match &take.result {
        Err(error) if rehearsal.seen_models().is_empty() => {
            Err(mistake(format!("the closure failed before any call: {error}")))
        }
        Ok(_) if rehearsal.seen_models().is_empty() => Err(mistake(
            "the closure made no call; it must await an annotated function, and not in a task from `tokio::spawn`",
        )),
        _ => Ok(take),
    }
}

/// By its name, since no bound can rule a type out.
fn is_stream<T>() -> bool {
    type_name::<T>().split('<').next() == type_name::<Streamed<()>>().split('<').next()
}

/// Fails if the rehearsal names a model that no call has had in its chain.
pub(super) fn check_models(rehearsal: &Rehearsal) -> Result<(), Error> {
    let mut known: Vec<String> = Vec::new();
    for name in rehearsal.seen_models().into_iter().flat_map(|seen| seen.pool.into_iter().chain([seen.label])) {
        if !known.contains(&name) {
            known.push(name);
        }
    }
    match rehearsal.script.models.iter().find(|model| !known.contains(model)) {
        Some(unknown) => Err(no_such_model(unknown, &known)),
        None => Ok(()),
    }
}

pub(super) fn no_such_model(unknown: &str, known: &[String]) -> Error {
    mistake(format!("there is no model `{}` in the chain, which has `{}`", excerpt(unknown, 100), known.join("`, `")))
}

pub(super) fn mistake(message: impl Into<String>) -> Error {
    Error::new(ErrorKind::Config, message)
}
