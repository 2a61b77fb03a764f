//! `cache` and `stale_if_error`: answers that are reused, shared while they are being made, or stand in for a failure.

use std::sync::Arc;
use std::time::Duration;

use resilience_policy::Policy;
use tokio::time::Instant;

use super::accept::{self, Accepted};
use super::{CallState, Job, Record, Validator, converse};
use crate::ErrorKind;
use crate::guard::Cached;
use crate::types::{Digest, Failure, Prompt, Source, WaitCause};

/// How long `validate` may take over a stale answer when the deadline is what failed the call.
const STALE_GRACE: Duration = Duration::from_millis(100);

/// The record is that of the call which began the request. If its caller has gone, it is reported when the request
/// ends, with all that the request used.
type FlightResult = (Result<Accepted, Failure>, Record<Job>);

pub(super) async fn through_cache(job: &Job, prompt: &Prompt, call_state: &mut CallState) -> Result<Accepted, Failure> {
    let guards = &job.client.state.guards;
    let key = key(job, prompt);
    let fresh = job.policy().cache.unwrap_or_default();
    loop {
        let cached = job.in_time("reading the cache", guards.cache.get(&key, fresh)).await?;
        if let Some(answer) = cached.as_ref().filter(|cached| cached.age() < fresh).and_then(read)
            && accept::still_valid(job, &answer, job.deadline.at(), call_state).await?
        {
            call_state.report.source = Source::Cache;
            return Ok(answer);
        }
        call_state.stale = cached;
        let asking =
            ask_and_store(Job { _running: None, ..job.clone() }, prompt.clone(), key.clone(), call_state.clone());
        let result = if fresh.is_zero() {
            call_state.owes_report = false;
            Some(Arc::new(asking.await))
        } else {
            let flight = guards.flights.join(&flight_key(job, &key), asking);
            if !flight.leads {
                let shared = job.while_another_works("waiting for an identical call", flight.result::<FlightResult>());
                let shared = call_state.wait(WaitCause::Duplicate, None, shared).await?;
                match shared.as_deref().map(|(outcome, record)| (outcome, &record.call_state)) {
                    Some((Ok(answer), theirs))
                        if accept::still_valid(job, answer, job.deadline.at(), call_state).await? =>
                    {
                        if !theirs.stored {
                            store(job, &key, answer);
                        }
                        call_state.report.source = Source::Cache;
                        return Ok(answer.clone());
                    }
                    Some((Err(failure), theirs)) if !is_personal(failure, theirs) => {
                        let message = format!("an identical call failed: {}", theirs.explain(failure));
                        return Err(Failure { message, ..failure.clone() });
                    }
                    _ => continue,
                }
            }
            call_state.owes_report = false;
            flight.result::<FlightResult>().await
        };
        call_state.owes_report = true;
        if let Some((outcome, own)) = result.as_deref() {
            *call_state = own.claim();
            // The request ran on a copy of the deadline, and only that copy stood still while the model answered.
            job.deadline.renew(Instant::now());
            return outcome.clone();
        }
    }
}

async fn ask_and_store(job: Job, mut prompt: Prompt, key: String, call_state: CallState) -> FlightResult {
    let mut record = Record::new(job, call_state);
    let (job, call_state) = (&record.job, &mut record.call_state);
    let outcome = converse::converse(job, &mut prompt, None, call_state).await;
    // An answer that nobody has validated must not displace a good one. Whoever shares it stores it, if it passes.
    if let Some(answer) = outcome.as_ref().ok().filter(|_| !job.validator.as_ref().is_some_and(Validator::is_absent)) {
        store(job, &key, answer);
        call_state.stored = true;
    }
    call_state.caller_objected |= job.is_committed_to_answer();
    (outcome, record)
}

fn store(job: &Job, key: &str, answer: &Accepted) {
    if let Ok(text) = serde_json::to_string(answer) {
        job.client.state.guards.cache.put(key, text.into(), lifetime(job.policy()));
    }
}

/// The expired answer that the call came across, if it is still young enough and still valid.
pub(super) async fn stale(job: &Job, call_state: &mut CallState) -> Option<Accepted> {
    job.policy().stale_if_error?;
    let answer = read(&call_state.stale.take().filter(|cached| cached.age() < lifetime(job.policy()))?)?;
    let by = job.deadline.at().max(Instant::now() + STALE_GRACE);
    accept::still_valid(job, &answer, by, call_state).await.ok()?.then(|| {
        call_state.report.source = Source::Stale;
        answer
    })
}

/// Whether a failure may be down to its own caller's deadline, labels or `validate`, so that another could do better.
fn is_personal(failure: &Failure, call_state: &CallState) -> bool {
    matches!(failure.kind, ErrorKind::Deadline | ErrorKind::OverBudget | ErrorKind::Interceptor)
        || call_state.caller_objected
}

/// Callers share a request only if they would have made it with the same credentials.
fn flight_key(job: &Job, key: &str) -> String {
    job.plan.routes.iter().flatten().fold(key.to_owned(), |key, route| key + &route.health.id)
}

fn lifetime(policy: &Policy) -> Duration {
    policy.cache.unwrap_or_default() + policy.stale_if_error.unwrap_or_default()
}

fn read(cached: &Cached) -> Option<Accepted> {
    serde_json::from_str(&cached.text).ok()
}

/// Shared caches are stored under this, so its layout must not change within a version.
fn key(job: &Job, prompt: &Prompt) -> String {
    let policy = job.policy();
    let mut digest = Digest::new("answer 1").optional(job.client.tenant_id()).part(&job.plan.name);
    for (link, route) in policy.chain.iter().zip(&job.plan.routes) {
        let Ok(spec) = &link.spec else { continue };
        digest = digest.part("model").part(&spec.provider).part(&spec.name);
        digest = digest.optional(spec.base_url.as_ref()).optional(spec.reasoning_effort.as_ref());
        digest = spec.body.iter().fold(digest, |digest, (name, value)| digest.part("field").part(name).part(value));
        if let Some(deployment) = route.as_ref().ok().and_then(|route| route.deployment.as_ref()) {
            digest = digest.part("deployment").part(deployment);
        }
    }
    digest
        .parameters(&policy.parameters)
        .optional(prompt.system.as_ref().or(policy.system.as_ref()))
        .messages(&prompt.messages)
        .optional(job.schema.as_ref().map(|schema| &schema.digest))
        .finish()
}
