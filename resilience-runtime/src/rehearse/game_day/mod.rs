//! Each fault in turn, and then the recovery from it.

mod report;

use std::fmt::{self, Display};
use std::sync::Arc;

use tokio::time::sleep_until;

pub use report::{FaultReport, GameDayReport};

use super::Fault;
use super::progress::Progress;
use super::take::{CallSample, check_models, mistake, take};
use crate::Error;
use crate::client::{Rehearsal, Running, Script, SeenModel};
use crate::stats::BreakerState;

const ALL_FAULTS: [Fault; 9] = [
    Fault::Healthy,
    Fault::Outage,
    Fault::Hang,
    Fault::Stall,
    Fault::RateLimit,
    Fault::QuotaSpent,
    Fault::ModelRetired,
    Fault::MalformedOutput,
    Fault::EverythingDown,
];

/// How many calls a breaker gets to close in, since a real model can fail its trial by chance.
const TRIALS: usize = 3;

/// Injects each [`Fault`] in turn in front of a function's first model, and measures what its callers get.
///
/// ```
/// use resilience_runtime::rehearse::{Fault, GameDay};
/// use resilience_runtime::testing::{FakeModel, Reply};
/// use resilience_runtime::{Client, Error, llm_call};
///
/// #[llm_call(model = "a", fallback = ["b"], timeout_first_token = "3s")]
/// async fn name_a_dish(fridge: &str) -> Result<String, Error> {
///     format!("Name a dish made from: {fridge}")
/// }
///
/// # #[tokio::main(flavor = "current_thread", start_paused = true)] async fn main() -> Result<(), Error> {
/// let fake = FakeModel::new([Reply::text("Shakshuka")]);
/// let client = Client::builder().model("a", &fake).model("b", &fake).build()?;
///
/// let day = GameDay::new(|| client.scope(name_a_dish("eggs"))).run().await?;
/// let hang = &day[Fault::Hang];
/// assert!(hang.availability == 1.0 && hang.timeout_fired && hang.breaker_closed, "{day}");
/// # Ok(()) }
/// ```
#[must_use = "a game day does nothing until it is run"]
pub struct GameDay<F> {
    call: F,
    calls: usize,
    faults: Vec<Fault>,
    script: Script,
}

impl<F, R, T, E> GameDay<F>
where
    F: FnMut() -> R,
    R: Future<Output = Result<T, E>>,
    E: Display,
{
    /// `call` calls your function once, and reads its stream to the end if it has one. `Ok` counts as available.
    pub fn new(call: F) -> Self {
        Self { call, calls: 10, faults: ALL_FAULTS.into(), script: Script::default() }
    }

    /// How many calls to make under each fault, one after another. The default is 10.
    pub fn calls(self, calls: usize) -> Self {
        Self { calls, ..self }
    }

    /// Only these faults, in this order.
    pub fn faults(self, faults: impl IntoIterator<Item = Fault>) -> Self {
        Self { faults: faults.into_iter().collect(), ..self }
    }

    /// The models that have each fault, all at once, in place of the first. Name two to reach a second fallback.
    pub fn against(mut self, models: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.script.models = models.into_iter().map(Into::into).collect();
        self
    }

    /// Makes one healthy call before each fault, so that `stale_if_error` has an answer to stand in. Without it, the
    /// figures are those of a prompt that was never asked before.
    pub fn stale_answers(mut self) -> Self {
        self.script.stale_answers = true;
        self
    }

    /// Runs side-effect tools, on every call. Without it, the model is told "Done." and nothing happens.
    pub fn real_side_effects(mut self) -> Self {
        self.script.real_side_effects = true;
        self
    }

    /// Opens the client's own breakers, for all of its calls and for every process that shares them. Their alerts
    /// then go to the client's hook rather than into the report, and each cooldown is waited out.
    pub fn shared_breakers(mut self) -> Self {
        self.script.shared_breakers = true;
        self
    }

    /// Runs the game day. It waits out no cooldown, but every timeout and backoff takes its time.
    ///
    /// # Errors
    ///
    /// `config`, if there is no fault or no call to make, if a model is not in the chain, or if the closure makes no
    /// call or leaves its stream unread.
    pub async fn run(mut self) -> Result<GameDayReport, Error> {
        if self.faults.is_empty() {
            return Err(mistake("the game day's `faults` is empty; give it at least one"));
        }
        if self.calls == 0 {
            return Err(mistake("the game day's `calls` is 0; it needs at least one call under each fault"));
        }
        let mut progress = Progress::start(self.faults.len(), "faults");
        let running = Running::start();
        let mut faults = Vec::new();
        for fault in self.faults.clone() {
            faults.push(self.rehearse(fault, &running).await?);
            progress.advance();
        }
        Ok(GameDayReport { faults })
    }

    async fn rehearse(&mut self, fault: Fault, running: &Running) -> Result<FaultReport, Error> {
        let rehearsal = Rehearsal::new(Script { fault: Some(fault), ..self.script.clone() }, running);
        if self.script.stale_answers {
            rehearsal.pause(true);
            self.call_once(&rehearsal).await?;
            rehearsal.pause(false);
        }
        let mut takes = Vec::new();
        for _ in 0..self.calls {
            takes.push(self.call_once(&rehearsal).await?);
        }
        let struck = rehearsal.concerned();
        let breaker_opened = struck.iter().any(is_open);
        // From the end of the chain, since a fallback is asked only while the models before it are down.
        for model in struck.iter().rev() {
            self.recover(&rehearsal, model).await?;
        }
        Ok(FaultReport {
            breaker_opened,
            breaker_closed: breaker_opened && !struck.iter().any(is_open),
            ..FaultReport::measure(fault, &struck, takes, rehearsal.take_alerts())
        })
    }

    /// Ends one model's fault, and makes calls until its breaker has closed.
    async fn recover(&mut self, rehearsal: &Arc<Rehearsal>, model: &SeenModel) -> Result<(), Error> {
        rehearsal.recover(&model.label);
        let Some(health) = &model.health else { return Ok(()) };
        for _ in 0..TRIALS {
            match health.blocked_until() {
                Some(until) if self.script.shared_breakers => sleep_until(until).await,
                _ => health.unblock(),
            }
            if !is_open(model) {
                break;
            }
            self.call_once(rehearsal).await?;
        }
        Ok(())
    }

    async fn call_once(&mut self, rehearsal: &Arc<Rehearsal>) -> Result<CallSample<()>, Error> {
        let CallSample { result, reports, duration } = take(rehearsal, &mut self.call).await?;
        check_models(rehearsal)?;
        Ok(CallSample { result: result.map(drop), reports, duration })
    }
}

fn is_open(model: &SeenModel) -> bool {
    model.health.as_ref().is_some_and(|health| health.breaker_state() != BreakerState::Closed)
}

impl<F> fmt::Debug for GameDay<F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("GameDay").field("calls", &self.calls).field("faults", &self.faults).finish_non_exhaustive()
    }
}
