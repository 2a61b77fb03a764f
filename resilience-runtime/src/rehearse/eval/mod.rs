//! Each case against each model of the chain by itself.

mod report;

use std::fmt::{self, Display};
use std::sync::Arc;

use futures_util::{StreamExt as _, TryStreamExt as _, stream};

pub use report::{EvalReport, FailedCase, ModelScore};

use super::progress::Progress;
use super::take::{CallSample, check_models, mistake, take};
use crate::Error;
use crate::client::{Rehearsal, Running, Script};

/// One case on one model. Its value is whether the check passed.
type Trial = (String, CallSample<bool>);

/// Runs cases against each model of a function's chain by itself, so that a weak fallback shows before it is needed.
///
/// The model keeps the function's clocks, retries and repairs. It gets no help from a fallback, a hedge, `degrade`,
/// the cache or a journal, and it waits for room under a rate limit.
///
/// ```
/// use resilience_runtime::rehearse::Eval;
/// use resilience_runtime::testing::{FakeModel, Reply};
/// use resilience_runtime::{Client, Error, llm_call};
///
/// #[llm_call(model = "a", fallback = ["b"])]
/// async fn capital(country: &str) -> Result<String, Error> {
///     format!("Name the capital of {country}.")
/// }
///
/// # #[tokio::main(flavor = "current_thread")] async fn main() -> Result<(), Error> {
/// let a = FakeModel::new([Reply::text("Paris"), Reply::text("Bern")]);
/// let b = FakeModel::new([Reply::text("Paris"), Reply::text("Zurich")]);
/// let client = Client::builder().model("a", &a).model("b", &b).build()?;
///
/// let cases = [("France", "Paris"), ("Switzerland", "Bern")];
/// let eval = Eval::new(cases, |(country, _)| client.scope(capital(country)), |(_, city), said| said == city);
/// let report = eval.run().await?;
/// assert_eq!((report["a"].pass_rate, report["b"].pass_rate), (1.0, 0.5));
/// assert!(report.require(0.9).is_err());
/// # Ok(()) }
/// ```
#[must_use = "an eval does nothing until it is run"]
pub struct Eval<C, F, K> {
    cases: Vec<C>,
    call: F,
    check: K,
    models: Option<Vec<String>>,
    concurrency: usize,
    real_side_effects: bool,
}

impl<C, F, K, R, T, E> Eval<C, F, K>
where
    C: Clone,
    F: Fn(C) -> R,
    K: Fn(C, &T) -> bool,
    R: Future<Output = Result<T, E>>,
    E: Display,
{
    /// `call` calls your function on a case, and `check` says whether its value is right. An `Err` fails the case.
    ///
    /// Each gets a clone of the case, so pass `&cases` if they are large.
    pub fn new(cases: impl IntoIterator<Item = C>, call: F, check: K) -> Self {
        Self { cases: cases.into_iter().collect(), call, check, models: None, concurrency: 1, real_side_effects: false }
    }

    /// Only these models of the chain.
    pub fn models(self, models: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { models: Some(models.into_iter().map(Into::into).collect()), ..self }
    }

    /// How many cases run at once. The default is 1.
    pub fn concurrency(self, concurrency: usize) -> Self {
        Self { concurrency, ..self }
    }

    /// Runs side-effect tools, for every case on every model. Without it, the model is told "Done." and nothing
    /// happens.
    pub fn real_side_effects(self) -> Self {
        Self { real_side_effects: true, ..self }
    }

    /// Runs the eval, with a progress bar if standard error is a terminal.
    ///
    /// # Errors
    ///
    /// `config`, if there is no case or no model, if a model is not in the chain, or if the closure makes no call.
    pub async fn run(self) -> Result<EvalReport, Error> {
        if self.cases.is_empty() {
            return Err(mistake("the eval's set of cases is empty; give it at least one"));
        }
        if self.models.as_ref().is_some_and(Vec::is_empty) {
            return Err(mistake("the eval's `models` is empty; name one, or leave it out to run the whole chain"));
        }
        if self.concurrency == 0 {
            return Err(mistake("the eval's `concurrency` is 0; it needs at least 1"));
        }
        let mut progress = Progress::start(self.cases.len(), "cases");
        let running = Running::start();
        let cases = stream::iter(0..self.cases.len()).map(|case| self.run_case(case, &running));
        let cases = cases.buffer_unordered(self.concurrency).inspect(|_| progress.advance()).try_collect().await?;
        Ok(EvalReport::score(cases))
    }

    async fn run_case(&self, case: usize, running: &Running) -> Result<(usize, Vec<Trial>), Error> {
        let mut trials: Vec<Trial> = Vec::new();
        let models = match &self.models {
            Some(models) => models.clone(),
            // The chain is known only once a call has been made, and that call tries its first model.
            None => {
                let (rehearsal, take) = self.try_model(case, None, running).await?;
                let models: Vec<String> =
                    rehearsal.seen_models().into_iter().map(|seen_models| seen_models.label).collect();
                trials.extend(models.first().cloned().zip(Some(take)));
                models
            }
        };
        for model in models {
            if trials.iter().any(|(tried, _)| *tried == model) {
                continue;
            }
            let (rehearsal, take) = self.try_model(case, Some(&model), running).await?;
            match check_models(&rehearsal) {
                Ok(()) => trials.push((model, take)),
                Err(unknown) if self.models.is_some() => return Err(unknown),
                // It belongs to a later call, which this run did not come to.
                Err(_) => {}
            }
        }
        Ok((case, trials))
    }

    async fn try_model(
        &self,
        case: usize,
        model: Option<&String>,
        running: &Running,
    ) -> Result<(Arc<Rehearsal>, CallSample<bool>), Error> {
        let models = model.into_iter().cloned().collect();
        let rehearsal =
            Rehearsal::new(Script { models, real_side_effects: self.real_side_effects, ..Script::default() }, running);
        let case = &self.cases[case];
        let CallSample { result, reports, duration } = take(&rehearsal, || (self.call)(case.clone())).await?;
        let result = result.map(|value| (self.check)(case.clone(), &value));
        Ok((rehearsal, CallSample { result, reports, duration }))
    }
}

impl<C, F, K> fmt::Debug for Eval<C, F, K> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Eval").field("cases", &self.cases.len()).field("models", &self.models).finish_non_exhaustive()
    }
}
