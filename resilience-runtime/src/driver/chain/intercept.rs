//! Shows each request to the client's interceptors, before it is encoded.

use std::panic::AssertUnwindSafe;

use futures_util::FutureExt as _;

use super::Chain;
use super::admit::Refusal;
use super::attempt::InFlight;
use super::intercepted::{Intercepted, as_interceptor, is_too_deep, scope_of};
use super::target::{Failed, Target, TargetId};
use crate::ErrorKind;
use crate::backend::Encoded;
use crate::driver::{CallState, Job};
use crate::interceptor::{Rejection, Request};
use crate::types::{Digest, Failure, excerpt, unique_id};
use crate::wire::ModelRequest;

impl<'a> Chain<'a> {
    /// A request that has been intercepted and then kept waiting is not shown again.
    #[inline]
    pub(super) fn needs_intercepting(&self, id: TargetId) -> bool {
        !self.job.plan.interceptors.is_empty() && self.selector[id].intercepted.is_none()
    }

    /// Leaves the edited request with its target, encoded.
    pub(super) async fn intercept(&mut self, id: TargetId, call_state: &mut CallState) -> Result<(), Refusal> {
        let (job, target) = (self.job, &mut self.selector[id]);
        if let Some(veto) = &call_state.veto {
            return Err(Refusal::EndsCall(Failure::clone(veto)));
        }
        target.route.map_err(|failure| Refusal::Unavailable(failure.clone()))?;
        let mut intercepted = Box::new(Intercepted::new(job, request(job, target, self.model_request)));
        let shown = job.in_time("an interceptor was running", scope_of(job).around(show(job, &mut intercepted))).await;
        if let Err(Rejection { code, message }) = shown.map_err(Refusal::EndsCall)? {
            let message = excerpt(&message, 500);
            let failure = Failure { code: Some(code.into()), ..Failure::new(ErrorKind::Interceptor, message) };
            call_state.skip(job, &target.link.label, &failure, false);
            intercepted.response.attempt = call_state.report.attempts.last().cloned().unwrap_or_default();
            call_state.veto = Some(Box::new(failure.clone()));
            return Err(Refusal::EndsCall(failure));
        }
        target.intercepted = Some(intercepted);
        let earlier = target.encoded.take();
        self.encode(id)?;
        // A retry that comes out the same keeps its `Idempotency-Key`.
        let digest =
            |encoded: &Option<(Encoded, String)>| Some(encoded.as_ref()?.0.add_to(Digest::new("same")).finish());
        let target = &mut self.selector[id];
        if earlier.is_some() && digest(&earlier) == digest(&target.encoded) {
            target.encoded = earlier;
        }
        Ok(())
    }

    /// The attempt to go on with when its hedge did not start. If an interceptor stopped the hedge, the call ends.
    pub(super) fn unless_vetoed(&mut self, first: InFlight<'a>, call_state: &mut CallState) -> Option<InFlight<'a>> {
        let Some(failure) = call_state.veto.as_deref().cloned() else { return Some(first) };
        self.selector[first.target].failed =
            Some(Box::new(Failed { failure, started_cooldown: false, broke_with_others: false }));
        first.abandon(call_state);
        None
    }
}

fn request(job: &Job, target: &Target<'_>, model_request: ModelRequest<'_>) -> Request {
    let (system, messages, texts) = match model_request {
        ModelRequest::Chat(chat) => (chat.system, [chat.messages, &target.corrections].concat(), Vec::new()),
        ModelRequest::Embed { texts, .. } => (None, Vec::new(), texts.to_vec()),
    };
    Request {
        id: unique_id(),
        function: job.plan.name.clone(),
        tenant: job.client.tenant_id().map(str::to_owned),
        labels: job.client.labels().cloned().unwrap_or_default(),
        model: target.link.label.clone(),
        provider: target.link.spec.as_ref().map(|spec| spec.provider.clone()).unwrap_or_default(),
        system: system.map(str::to_owned),
        messages,
        texts,
        headers: Vec::new(),
    }
}

async fn show(job: &Job, intercepted: &mut Intercepted) -> Result<(), Rejection> {
    if is_too_deep() {
        return Err(Rejection::misuse(
            "an interceptor's own calls keep coming back to it; let it pass them by their `request.function`",
        ));
    }
    let Intercepted { request, shown_to, .. } = intercepted;
    let shape = |request: &Request| (request.texts.len(), request.messages.is_empty());
    let original = shape(request);
    for interceptor in &job.plan.interceptors {
        shown_to.push(interceptor.clone());
        let panicked = |_| Rejection { code: "panicked", message: "an interceptor panicked".to_owned() };
        AssertUnwindSafe(as_interceptor(interceptor.run_before(request))).catch_unwind().await.map_err(panicked)??;
    }
    if shape(request) != original {
        return Err(Rejection::misuse("an interceptor removed every message, or changed the number of texts to embed"));
    }
    Ok(())
}
