//! `cache` and `stale_if_error`: answers that are reused, shared while they are being made, or stand in for a failure.

use std::sync::Arc;
use std::time::Duration;

use resilience_policy::Policy;
use tokio::time::Instant;

use super::accept::{self, Accepted};
use super::{Job, Log, Validator, converse};
use crate::ErrorKind;
use crate::guard::Cached;
use crate::types::{Digest, Failure, Prompt, Source, WaitCause};

/// How long `validate` may take over a stale answer when the deadline is what failed the call.
const STALE_GRACE: Duration = Duration::from_millis(100);

type Landing = (Result<Accepted, Failure>, Log);

pub(super) async fn through_cache(job: &Job, prompt: &Prompt, log: &mut Log) -> Result<Accepted, Failure> {
    let guards = &job.client.state.guards;
    let key = key(job, prompt);
    let fresh = job.policy().cache.unwrap_or_default();
    loop {
        let cached = job.in_time("reading the cache", guards.cache.get(&key, fresh)).await?;
        if let Some(answer) = cached.as_ref().filter(|cached| cached.age() < fresh).and_then(read)
            && accept::still_valid(job, &answer, job.deadline.at(), log).await?
        {
            log.report.source = Source::Cache;
            return Ok(answer);
        }
        log.stale = cached;
        let asking = ask_and_store(job.clone(), prompt.clone(), key.clone(), log.clone());
        let landing = if fresh.is_zero() {
            Some(Arc::new(asking.await))
        } else {
            let flight = guards.flights.join(&flight_key(job, &key), asking);
            if !flight.leads {
                let shared = job.while_another_works("waiting for an identical call", flight.landed::<Landing>());
                match log.wait(WaitCause::Duplicate, None, shared).await?.as_deref() {
                    Some((Ok(answer), theirs)) if accept::still_valid(job, answer, job.deadline.at(), log).await? => {
                        if !theirs.stored {
                            store(job, &key, answer);
                        }
                        log.report.source = Source::Cache;
                        return Ok(answer.clone());
                    }
                    Some((Err(failure), theirs)) if !is_personal(failure, theirs) => {
                        let message = format!("an identical call failed: {}", theirs.explain(failure));
                        return Err(Failure { message, ..failure.clone() });
                    }
                    _ => continue,
                }
            }
            flight.landed::<Landing>().await
        };
        if let Some((outcome, own)) = landing.map(Arc::unwrap_or_clone) {
            *log = own;
            return outcome;
        }
    }
}

async fn ask_and_store(job: Job, mut prompt: Prompt, key: String, mut log: Log) -> Landing {
    let outcome = converse::converse(&job, &mut prompt, None, &mut log).await;
    // An answer that nobody has validated must not displace a good one. Whoever shares it stores it, if it passes.
    if let Some(answer) = outcome.as_ref().ok().filter(|_| !job.validator.as_ref().is_some_and(Validator::is_absent)) {
        store(&job, &key, answer);
        log.stored = true;
    }
    log.caller_objected |= job.is_committed_to_answer();
    (outcome, log)
}

fn store(job: &Job, key: &str, answer: &Accepted) {
    if let Ok(text) = serde_json::to_string(answer) {
        job.client.state.guards.cache.put(key, text.into(), lifetime(job.policy()));
    }
}

/// The expired answer that the call came across, if it is still young enough and still valid.
pub(super) async fn stale(job: &Job, log: &mut Log) -> Option<Accepted> {
    job.policy().stale_if_error?;
    let answer = read(&log.stale.take().filter(|cached| cached.age() < lifetime(job.policy()))?)?;
    let by = job.deadline.at().max(Instant::now() + STALE_GRACE);
    accept::still_valid(job, &answer, by, log).await.ok()?.then(|| {
        log.report.source = Source::Stale;
        answer
    })
}

/// Whether a failure may be down to its own caller's deadline or `validate`, so that another could do better.
fn is_personal(failure: &Failure, log: &Log) -> bool {
    failure.kind == ErrorKind::Deadline || log.caller_objected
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
        if let Some(deployment) = route.as_ref().ok().and_then(|route| route.backend.deployment()) {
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
