//! One call, from its keys to its typed answer.

use std::any::Any;
use std::fmt::Display;
use std::sync::Arc;

use futures_util::FutureExt as _;
use futures_util::future::BoxFuture;
use resilience_policy::{Keys, Mode, Traits};
use tokio::sync::mpsc::UnboundedReceiver;
use tokio::time::Instant;

use super::{Codec, PendingStream};
use crate::client::{Client, Inherited, Site, is_within_call, unnamed_client, within_call};
use crate::decide::deadline::Deadline;
use crate::driver::{
    self, BoundTool, Candidate, CompiledSchema, Completed, EmbedInput, Job, NeedsApproval, Sink, Stopped,
    ValidationRequest, Validator,
};
use crate::observe::Trace;
use crate::output::ValidationError;
use crate::types::{Answer, Corpus, Error, Failure, Message, Prompt, Report, Source};

type Vectors = Vec<Vec<f32>>;
type CompileSchema = fn() -> Result<Arc<CompiledSchema>, Failure>;

/// The most bytes in an `idempotency_key`, which is stored with its journal.
const LONGEST_KEY: usize = 64 << 10;

/// A call that is being put together.
pub struct Invocation {
    /// `None` for a builder's call.
    site: Option<&'static Site>,
    /// Set when the call's keys differ from the site's.
    keys: Option<Box<Keys>>,
    client: Option<Client>,
    inherited: Inherited,
    key: Option<String>,
    /// `None` if the call names no tools. A `toolset` may be empty.
    tools: Option<Vec<BoundTool>>,
    /// Replaces the schema of the answer's type.
    output_schema: Option<Arc<CompiledSchema>>,
    sink: Option<Sink>,
    corpus: Option<Box<Corpus>>,
    refusal: Option<Error>,
    is_checkup: bool,
}

impl Invocation {
    /// Reads the enclosing scope now, since a stream is polled outside it.
    #[must_use]
    pub fn new(site: &'static Site) -> Self {
        Self { site: Some(site), ..Self::without_site() }
    }

    pub(super) fn without_site() -> Self {
        let inherited = Inherited::current();
        Self {
            site: None,
            keys: None,
            client: None,
            inherited,
            key: None,
            tools: None,
            output_schema: None,
            sink: None,
            corpus: None,
            refusal: None,
            is_checkup: false,
        }
    }

    /// A builder's call can be made in one scope and sent in another, which is then the one that counts.
    pub(super) fn refresh_scope(&mut self) {
        self.inherited.refresh();
    }

    pub(super) fn checkup(&mut self) {
        self.is_checkup = true;
    }

    /// The `client` key.
    pub fn client(&mut self, client: &Client) {
        self.client = Some(client.clone());
    }

    /// The `idempotency_key`.
    pub fn key(&mut self, key: &dyn Display) {
        self.key = Some(key.to_string());
    }

    /// The `corpus`.
    pub fn corpus(&mut self, corpus: &Corpus) {
        self.corpus = Some(Box::new(corpus.clone()));
    }

    /// Adds to the `tools`.
    pub fn tools(&mut self, tools: Vec<BoundTool>) {
        self.tools.get_or_insert_default().extend(tools);
    }

    /// The `schema`. It is compiled for this call alone, so that no number of schemas can fill the memory.
    pub fn schema(&mut self, schema: serde_json::Value) {
        match CompiledSchema::from_document(schema, "the answer") {
            Ok(schema) => self.output_schema = Some(schema),
            Err(failure) => self.refuse(failure.into()),
        }
    }

    /// The plain keys, to set those whose values are expressions. They are then checked for this call.
    pub fn keys(&mut self) -> &mut Keys {
        self.keys.get_or_insert_with(|| Box::new(self.site.map(|site| (site.keys)()).unwrap_or_default()))
    }

    /// Makes the call fail with `error` before it begins.
    pub fn refuse(&mut self, error: Error) {
        self.refusal.get_or_insert(error);
    }

    /// Makes the call a streamed one.
    pub fn pending_stream(&mut self) -> PendingStream {
        PendingStream::new(self.sink.insert(Sink::default()).clone(), self.inherited.clone())
    }

    /// Makes the call. `validate` hands the value back, so that it can borrow it across an `await`.
    ///
    /// # Errors
    ///
    /// If neither a model, a stored answer nor `degrade` gives a value.
    pub async fn answer<T: 'static, V, VF, D, DF>(
        self,
        prompt: Prompt,
        codec: Codec<T>,
        validate: Option<V>,
        degrade: Option<D>,
    ) -> Result<Answer<T>, Error>
    where
        V: FnMut(T) -> VF,
        VF: Future<Output = (T, Result<(), String>)>,
        D: FnOnce(Error) -> DF,
        DF: Future<Output = Option<T>>,
    {
        let (validator, requests) = (validate.is_some() || !codec.takes_any_text()).then(Validator::new).unzip();
        let sink = self.sink.clone();
        let mut call = self.start(prompt, codec.schema, validator, degrade.is_some());
        let mut accepted = None;
        let outcome = match requests {
            None => call.await,
            Some(requests) => tokio::select! {
                biased;
                outcome = &mut call => outcome,
                () = validate_each(requests, codec, validate, &mut accepted) => call.await,
            },
        };
        match outcome {
            Ok(Completed { report, messages, citations }) => {
                let text = || Candidate::Text(messages.last().map(Message::text).unwrap_or_default());
                let value = accepted.map_or_else(|| (codec.decode)(text()), Ok).map_err(undecodable)?;
                Ok(Answer { value, report, messages, citations })
            }
            Err(stopped) => {
                let answer = degraded(stopped, degrade).await?;
                if let Some(sink) = sink {
                    sink.substitute((&answer.value as &dyn Any).downcast_ref::<String>().map_or("", String::as_str));
                }
                Ok(answer)
            }
        }
    }

    /// Makes a call for embeddings. `shape` turns the vectors, one for each text, into what the function returns.
    ///
    /// # Errors
    ///
    /// If neither a model nor `degrade` gives them.
    pub async fn embed<T, D, DF>(
        self,
        texts: Vec<String>,
        shape: fn(Vec<Vec<f32>>) -> T,
        degrade: Option<D>,
    ) -> Result<Answer<T>, Error>
    where
        D: FnOnce(Error) -> DF,
        DF: Future<Output = Option<T>>,
    {
        match self.start_embedding(texts, degrade.is_some()).await {
            Ok((vectors, report)) => Ok(Answer::reported(shape(vectors), report)),
            Err(stopped) => degraded(stopped, degrade).await,
        }
    }

    // These two are boxed and not generic, so that the driver is compiled once rather than for each function.

    fn start(
        self,
        prompt: Prompt,
        schema: Option<CompileSchema>,
        validator: Option<Validator>,
        degrade: bool,
    ) -> BoxFuture<'static, Result<Completed, Stopped>> {
        let mode = if self.sink.is_some() { Mode::Stream } else { Mode::Value };
        let job = self.into_job(mode, schema, validator, degrade);
        trace_of(&job).around(async move { driver::call(&job?, prompt).await }.boxed())
    }

    fn start_embedding(
        mut self,
        texts: Vec<String>,
        degrade: bool,
    ) -> BoxFuture<'static, Result<(Vectors, Report), Stopped>> {
        let corpus = self.corpus.take().map(|corpus| *corpus);
        let input = EmbedInput { texts, corpus, outer_deadline: self.inherited.deadline };
        let job = self.into_job(Mode::Embed, None, None, degrade);
        trace_of(&job).around(async move { driver::embed(&job?, input).await }.boxed())
    }

    fn into_job(
        self,
        mode: Mode,
        schema: Option<CompileSchema>,
        validator: Option<Validator>,
        degrade: bool,
    ) -> Result<Job, Error> {
        let Self { is_checkup, site, keys, client, inherited, key, tools, output_schema, sink, refusal, corpus: _ } =
            self;
        let is_scoped = inherited.client.is_some();
        let (named, scope) = if client.is_some() { (client, inherited.client) } else { (inherited.client, None) };
        let client_was_named = named.is_some();
        let mut client = match (named, site) {
            (Some(client), _) => client,
            (None, Some(site)) => unnamed_client(site)?,
            (None, None) => return Err(Failure::config("the call has no client").into()),
        };
        client.inherit_labels(scope.as_ref());
        let refuse = |failure| client.refuse(keys.as_deref(), site, failure);
        let running = client.admit(inherited.deadline.is_some()).map_err(refuse)?;
        client.check_labels().map_err(refuse)?;
        client.check_tenant(scope.as_ref()).map_err(refuse)?;
        let schema = output_schema.map(Ok).or_else(|| schema.map(|schema| schema())).transpose().map_err(refuse)?;
        if let Some(refusal) = refusal {
            return Err(refuse(refusal.into_failure()));
        }
        if let Some(key) = &key {
            check_key(key).map_err(refuse)?;
        }
        if let Some(tools) = &tools {
            driver::check_tools(tools, key.is_some(), inherited.deadline.is_some()).map_err(refuse)?;
        }
        let (has_tools, tools) = (tools.is_some(), tools.unwrap_or_default());
        let traits = Traits {
            mode,
            structured: schema.is_some(),
            degrade,
            tools: has_tools,
            side_effects: tools.iter().any(|tool| tool.info.side_effect),
            unapproved_effects: (tools.iter())
                .any(|tool| tool.info.side_effect && tool.info.needs_approval != NeedsApproval::Always),
            idempotency_key: key.is_some(),
        };
        let plan = match (site, &keys) {
            (Some(site), None) if client.has_own_models() => client.plan(&(site.keys)(), Some(site), traits),
            (Some(site), None) => client.fixed_plan(site, traits),
            (site, Some(keys)) => client.plan(keys, site, traits),
            (None, None) => client.plan(&Keys::default(), None, traits),
        };
        let mut plan = plan.map_err(refuse)?;
        if is_checkup {
            client.isolate_for_checkup(&mut plan);
        }
        client.check_own_keys(&plan.policy.chain).map_err(refuse)?;
        if !is_scoped && (key.is_some() || plan.policy.cache.or(plan.policy.stale_if_error).is_some()) {
            client.check_unscoped_use_of_store().map_err(refuse)?;
        }
        #[cfg(feature = "testing")]
        if traits.side_effects && inherited.rehearsal.is_none() {
            crate::client::Running::check_outsider(&client, client_was_named).map_err(refuse)?;
        }
        let trace = Trace::of_call(&plan.name, client.tenant_id());
        trace.record_labels(client.labels());
        client.follow_fleet();
        if let Some(sink) = &sink {
            sink.prepare(schema.clone(), &plan.policy);
        }
        let started = Instant::now();
        let deadline = Deadline::start(plan.policy.deadline, inherited.deadline, started);
        let job = Job {
            payer: client.payer(&plan, inherited.cost_cap),
            is_nested: client.has_limits() && (inherited.deadline.is_some() || is_within_call()),
            client,
            client_was_named,
            plan,
            started,
            deadline,
            degrades: degrade,
            schema,
            validator,
            sink,
            tools,
            key,
            trace,
            dropped_attempts: Default::default(),
            _running: Some(running),
        };
        #[cfg(feature = "testing")]
        if let Some(rehearsal) = &inherited.rehearsal {
            return Ok(job.rehearsed(rehearsal));
        }
        Ok(job)
    }
}

fn check_key(key: &str) -> Result<(), Failure> {
    if key.len() > LONGEST_KEY {
        let message =
            format!("the `idempotency_key` has {} bytes, over the limit of 64 KiB; use a digest of it", key.len());
        return Err(Failure::config(message));
    }
    if key.trim().is_empty() {
        return Err(Failure::config("the `idempotency_key` is empty, so every such call would share one journal"));
    }
    Ok(())
}

fn trace_of(job: &Result<Job, Error>) -> Trace {
    job.as_ref().map(|job| job.trace.clone()).unwrap_or_default()
}

/// Validates each candidate that the driver sends, and keeps the value of the latest that passed.
async fn validate_each<T, V, VF>(
    mut requests: UnboundedReceiver<ValidationRequest>,
    codec: Codec<T>,
    mut validate: Option<V>,
    accepted: &mut Option<T>,
) where
    V: FnMut(T) -> VF,
    VF: Future<Output = (T, Result<(), String>)>,
{
    while let Some(ValidationRequest { candidate, mut verdict }) = requests.recv().await {
        let validated = match ((codec.decode)(candidate), &mut validate) {
            (Ok(value), Some(validate)) => tokio::select! {
                biased;
                (value, valid) = within_call(validate(value)) => valid.map(|()| value).map_err(ValidationError::new),
                // The deadline has passed, and a stale answer may be next.
                () = verdict.closed() => continue,
            },
            (decoded, _) => decoded,
        };
        _ = verdict.send(validated.map(|value| *accepted = Some(value)));
    }
}

/// Reports a call that is dropped while its `degrade` runs.
struct Degrading<'a> {
    job: Option<Box<Job>>,
    report: &'a Report,
}

impl Drop for Degrading<'_> {
    fn drop(&mut self) {
        if let Some(job) = &self.job {
            job.observed().finished(&Report { dropped: true, ..self.report.clone() });
        }
    }
}

async fn degraded<T, D, DF>(stopped: Stopped, degrade: Option<D>) -> Result<Answer<T>, Error>
where
    D: FnOnce(Error) -> DF,
    DF: Future<Output = Option<T>>,
{
    let Stopped { error, may_degrade, messages, job } = stopped;
    #[cfg(feature = "testing")]
    let may_degrade = may_degrade && Inherited::current().rehearsal.is_none_or(|it| it.allows_degrade());
    let mut degrading = Degrading { job, report: error.report() };
    let value = match degrade.filter(|_| may_degrade) {
        Some(degrade) => within_call(degrade(error.clone())).await,
        None => None,
    };
    let report = value.as_ref().map(|_| Report { source: Source::Degraded, ..error.report().clone() });
    if let Some(job) = degrading.job.take() {
        job.observed().finished(report.as_ref().unwrap_or(error.report()));
    }
    drop(degrading);
    value.zip(report).map(|(value, report)| Answer { messages, ..Answer::reported(value, report) }).ok_or(error)
}

fn undecodable(invalid: ValidationError) -> Error {
    Error::new(crate::ErrorKind::InvalidOutput, invalid.summary())
}
