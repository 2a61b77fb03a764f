//! Sends a request again when it failed for a reason that says nothing of the model's health: an option that the model
//! does not take, a model that is still loading, or a token that has expired. None uses a retry.

use std::time::{Duration, SystemTime};

use resilience_policy::{Clocks, Effort};
use tokio::time::Instant;

use super::Chain;
use super::target::{NextAttempt, Target, TargetId};
use crate::ErrorKind;
use crate::decide::admission::Purpose;
use crate::driver::CallState;
use crate::observe::AlertKind;
use crate::types::{Adaptations, Failure, Origin, Outcome, WaitCause, excerpt};
use crate::wire::{Lesson, Notices};

/// How often one step adapts its request to one model.
const MOST_ADAPTATIONS: usize = 2;
/// The pauses between requests to a model that is loading. They grow with the time that it has taken.
const LOADING_PAUSE: (Duration, Duration) = (Duration::from_millis(250), Duration::from_secs(2));
const QUOTE: usize = 500;

/// What one step has been through on one model.
#[derive(Default)]
pub(super) struct Adapting {
    /// Each refusal's words, and what was made of them.
    refusals: Vec<(String, Vec<Lesson>)>,
    loading_since: Option<Instant>,
    has_renewed_token: bool,
}

impl Target<'_> {
    /// The policy cannot see an address in a variable, which may mean a protocol that does not show thinking.
    #[inline]
    pub(super) fn clocks_for_a_turn(&self, effort: Option<Effort>) -> Clocks {
        let clocks = self.link.clocks;
        let is_unseen =
            self.route.is_ok_and(|route| route.backend.endpoint().is_some_and(|it| it.thinks_unseen.at(effort)));
        match clocks.first_token_if_silent.filter(|_| is_unseen) {
            Some(first_token) => Clocks { first_token, starts_silent: true, ..clocks },
            None => clocks,
        }
    }

    /// Whether it has refused the request, and has yet to be sent the adapted one.
    pub(super) fn awaits_adapted_request(&self) -> bool {
        let was_refused = self.adapting.as_ref().is_some_and(|adapting| !adapting.refusals.is_empty());
        was_refused && self.encoded.is_none() && self.failed.is_none() && !self.is_dropped
    }
}

impl Chain<'_> {
    /// Reports what the attempt in `slot` had adapted. If it failed and can be mended, sets up the next attempt and
    /// returns true; the failure is then only an entry in the report.
    #[inline]
    pub(super) fn adapt(
        &mut self,
        id: TargetId,
        slot: usize,
        failure: Option<&Failure>,
        call_state: &mut CallState,
    ) -> bool {
        let target = &self.selector[id];
        let (Ok(route), Some((encoded, _))) = (target.route, &target.encoded) else { return false };
        let (Some(endpoint), Some(body)) = (route.backend.endpoint(), encoded.body()) else { return false };
        let adaptations = body.adaptations;
        if let Some(attempt) = call_state.report.attempts.get_mut(slot) {
            attempt.adaptations = adaptations;
        }
        if failure.is_some_and(|failure| self.mend(id, slot, failure, call_state)) {
            return true;
        }
        if endpoint.notices.may_be_due(adaptations) {
            let was_refused = failure.is_some_and(|failure| failure.kind == ErrorKind::InvalidRequest);
            self.alert(id, &endpoint.notices, if was_refused { Adaptations::default() } else { adaptations });
        }
        false
    }

    #[cold]
    fn mend(&mut self, id: TargetId, slot: usize, failure: &Failure, call_state: &mut CallState) -> bool {
        let Some(attempt) = call_state.report.attempts.get_mut(slot) else { return false };
        let (next, remark) = if failure.origin == Origin::Loading {
            (self.wait_for_loading(id), "waited for")
        } else if self.selector[id].route.is_ok_and(|route| route.credential.has_expired(attempt.status, failure)) {
            let has_renewed = &mut self.selector[id].adapting.get_or_insert_default().has_renewed_token;
            let is_first = !std::mem::replace(has_renewed, true);
            (is_first.then(|| NextAttempt::new(Purpose::Free)), "sent again, with renewed credentials")
        } else {
            // A gateway may answer 200 first, and then pass on the refusal.
            let is_refusal = matches!(attempt.status, Some(400 | 422))
                || (attempt.status == Some(200) && failure.kind == ErrorKind::InvalidRequest)
                || failure.origin == Origin::EarlierReasoning;
            ((is_refusal && self.learn(id, failure)).then(|| NextAttempt::new(Purpose::Free)), "sent again, adapted")
        };
        let Some(next) = next else { return false };
        self.selector[id].next = next;
        (attempt.outcome, attempt.error) = (Outcome::Failed, Some(failure.kind));
        attempt.message = Some(format!("{} ({remark})", excerpt(&failure.message, QUOTE)));
        attempt.code = failure.code.as_deref().map(str::to_owned);
        true
    }

    /// Whether the refusal taught something, so that the request is worth encoding again.
    fn learn(&mut self, id: TargetId, failure: &Failure) -> bool {
        let Target { route, encoded, adapting, .. } = &mut self.selector[id];
        let endpoint = route.ok().and_then(|route| route.backend.endpoint());
        let Some((endpoint, body)) = endpoint.zip(encoded.as_ref().and_then(|(encoded, _)| encoded.body())) else {
            return false;
        };
        let refusals = &mut adapting.get_or_insert_default().refusals;
        // Compared with the request that was sent, since other calls may have taught the same lesson by now.
        let lessons = endpoint.diagnose(failure, body, &self.model_request);
        if lessons.is_empty() || refusals.len() == MOST_ADAPTATIONS {
            // A change that met the same words again was a wrong guess, which other calls must not inherit.
            let useless = refusals.iter().filter(|(words, _)| *words == without_digits(&failure.message));
            useless.for_each(|(_, lessons)| endpoint.forget(&self.model_request, lessons));
            return false;
        }
        endpoint.remember(&self.model_request, &lessons);
        refusals.push((without_digits(&failure.message), lessons));
        *encoded = None;
        true
    }

    /// Loading gets the time that a first token would, had the server kept the request waiting.
    fn wait_for_loading(&mut self, id: TargetId) -> Option<NextAttempt> {
        let (now, target) = (Instant::now(), &mut self.selector[id]);
        let (clocks, since) =
            (target.link.clocks, *target.adapting.get_or_insert_default().loading_since.get_or_insert(now));
        let pause = ((now - since) / 4).clamp(LOADING_PAUSE.0, LOADING_PAUSE.1);
        if now + pause >= since + clocks.first_token {
            return None;
        }
        if clocks.starts_silent {
            self.job.deadline.extend(pause);
        }
        let not_before = Some((now + pause, WaitCause::Loading));
        (now + pause < self.latest_start(id)).then(|| NextAttempt { not_before, ..NextAttempt::new(Purpose::Free) })
    }

    #[cold]
    fn alert(&self, id: TargetId, notices: &Notices, adaptations: Adaptations) {
        let observed = self.job.observed();
        // A rehearsal's alerts reach nobody, so it must not use up the only one.
        if observed.observer.is_recording() {
            return;
        }
        let raise = |kind, message: String| observed.alerter(Some(&self.selector[id].link.label)).raise(kind, message);
        let new = notices.take_adaptations(adaptations);
        if !new.is_empty() {
            raise(AlertKind::RequestAdapted, format!("the model does not take the request as it is written: {new}"));
        }
        match notices.take_retirement(SystemTime::now()) {
            Some((day, ..=0)) => raise(AlertKind::ModelRetiring, format!("the model was due to retire on {day}")),
            Some((day, _)) => {
                raise(AlertKind::ModelRetiring, format!("the model retires on {day}; move to a newer one"))
            }
            None => {}
        }
    }
}

/// Two refusals are the same even if their request ids or times differ.
fn without_digits(message: &str) -> String {
    message.split_whitespace().filter(|word| !word.contains(|c: char| c.is_ascii_digit())).collect()
}
