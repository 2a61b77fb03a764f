//! One small real request to each model.

mod report;

use std::fmt;

use futures_util::FutureExt as _;
use futures_util::future::{BoxFuture, join_all};
use resilience_policy::{Keys, ModelSpec};
use schemars::JsonSchema;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::json;

pub use self::report::{CheckupReport, ModelCheckup};
use crate::client::spec_of;
use crate::{Client, DynamicTool, Error, Policy, Report, ToolError};

/// Room for a model that thinks before it says one word.
const MAX_TOKENS: u32 = 2048;
/// Enough for a model that calls the tool all the same.
const MAX_STEPS: u32 = 3;
/// The rules about how a function is written. `allowed_providers` holds for a checkup too.
const RULES_FOR_FUNCTIONS: [&str; 5] =
    ["require_fallback", "distinct_providers", "require_degrade", "forbid_retired_by", "forbid_adaptation"];
/// Parts of the names of models for embeddings.
const EMBEDDING_NAMES: [&str; 6] = ["embed", "bge-", "gte-", "e5-", "minilm", "voyage-"];

#[derive(Deserialize, JsonSchema)]
struct Sum {
    #[schemars(range(min = 0, max = 100))]
    #[expect(dead_code, reason = "it is asked whether the model keeps to a schema, not whether it can add")]
    sum: u8,
}

impl Client {
    /// Sends each configured model one small real request, to learn that a fallback works before it is needed.
    ///
    /// It neither heeds nor opens a breaker. It is billed, limited and reported like any call, under the name `checkup`.
    ///
    /// ```no_run
    /// # async fn example(client: resilience_runtime::Client) {
    /// let checkup = client.checkup().typed().tools().await;
    /// println!("{checkup}");
    /// assert!(checkup.is_healthy());
    /// # }
    /// ```
    pub fn checkup(&self) -> Checkup {
        Checkup {
            client: self.clone(),
            models: None,
            embeddings: Vec::new(),
            keys: Keys::default(),
            typed: false,
            tools: false,
        }
    }
}

/// A checkup that is being put together: see [`Client::checkup`]. Awaiting it gives a [`CheckupReport`].
#[must_use = "a checkup does nothing until it is awaited"]
pub struct Checkup {
    client: Client,
    models: Option<Vec<String>>,
    embeddings: Vec<String>,
    keys: Keys,
    typed: bool,
    tools: bool,
}

impl Checkup {
    /// Asks for a typed answer, so that each model is sent a schema and must keep to it.
    pub fn typed(mut self) -> Self {
        self.typed = true;
        self
    }

    /// Offers a tool that does nothing. A model that calls it is sent the result, in a further request.
    pub fn tools(mut self) -> Self {
        self.tools = true;
        self
    }

    /// Checks these aliases, pools or `"provider/name"`s, in place of all that are configured.
    pub fn models(mut self, models: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.models = Some(models.into_iter().map(Into::into).collect());
        self
    }

    /// Asks these models for an embedding. One that has `batch_size`, or a name like `text-embedding-3-small`, is
    /// asked for one anyway.
    pub fn embeddings(mut self, models: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.embeddings.extend(models.into_iter().map(Into::into));
        self
    }

    /// Parameters, timeouts or a budget over the client's defaults, such as those of a function. Its models, retries and
    /// system text are not used.
    pub fn policy(mut self, policy: Policy) -> Self {
        self.keys = policy.keys;
        self
    }

    async fn run(mut self) -> CheckupReport {
        let config = self.client.config();
        let mut labels = match &self.models {
            Some(models) => models.iter().flat_map(|label| config.members_of(label)).cloned().collect(),
            None => {
                self.embeddings.extend(self.client.labels_in_attributes(true));
                [self.client.model_labels(), self.client.labels_in_attributes(false)].concat()
            }
        };
        labels.extend(self.embeddings.iter().flat_map(|label| config.members_of(label)).cloned());
        labels.sort();
        labels.dedup();
        CheckupReport::new(join_all(labels.into_iter().map(|label| self.check(label))).await)
    }

    async fn check(&self, label: String) -> ModelCheckup {
        let config = self.client.config();
        let spec = spec_of(&config, &label).ok();
        let is_named = self.embeddings.iter().any(|named| config.members_of(named).into_iter().any(|it| *it == label));
        let outcome = match is_named || spec.as_ref().is_some_and(is_for_embeddings) {
            true => self.embed(&label).await,
            false if self.typed => self.ask::<Sum>(&label, "What is 2 + 2? Answer with its sum, as JSON.").await,
            false => self.ask::<String>(&label, "Reply with the one word: ok").await,
        };
        ModelCheckup::new(label, spec.as_ref(), outcome)
    }

    async fn ask<T: DeserializeOwned + JsonSchema + Send + 'static>(
        &self,
        label: &str,
        prompt: &str,
    ) -> Result<Report, Error> {
        let config = self.client.config();
        let named = self.keys.policy.as_ref().and_then(|name| config.policies.get(name));
        let written =
            [Some(&self.keys), named, Some(&config.defaults)].into_iter().flatten().find_map(|keys| keys.max_tokens);
        let keys = Keys {
            max_tokens: written.or(Some(MAX_TOKENS)),
            repairs: Some(0),
            max_steps: self.tools.then_some(MAX_STEPS),
            allow_truncated: (!self.typed).then_some(true),
            ..alone_on(label, self.keys.clone())
        };
        let mut call = self.client.call::<T>(prompt).policy(Policy { keys });
        if self.tools {
            let parameters =
                json!({ "type": "object", "properties": { "text": { "type": "string" } }, "required": ["text"] });
            let run = |_| std::future::ready(Ok::<_, ToolError>("noted"));
            call = call.toolset(DynamicTool::read_only(
                "note",
                "Keeps a note. Call it only if you are asked to.",
                parameters,
                run,
            ));
        }
        call.invocation.checkup();
        call.send().await.map(|answer| answer.report)
    }

    async fn embed(&self, label: &str) -> Result<Report, Error> {
        let Keys { deadline, budget, .. } = self.keys.clone();
        let keys = alone_on(label, Keys { deadline, budget, ..Keys::default() });
        let mut call = self.client.embed(["ok"]).policy(Policy { keys });
        call.invocation.checkup();
        call.send().await.map(|answer| answer.report)
    }
}

/// One attempt on this model, and no other.
fn alone_on(label: &str, keys: Keys) -> Keys {
    Keys {
        name: Some("checkup".to_owned()),
        model: Some(label.to_owned()),
        fallback: Some(Vec::new()),
        hedge_after: None,
        retries: Some(0),
        exempt: RULES_FOR_FUNCTIONS.map(|rule| (rule.to_owned(), "it is a checkup".to_owned())).to_vec(),
        ..keys
    }
}

fn is_for_embeddings(spec: &ModelSpec) -> bool {
    let name = spec.name.to_lowercase();
    let starts_a_word =
        |part: &str| name.match_indices(part).any(|(at, _)| !name[..at].ends_with(char::is_alphanumeric));
    spec.batch_size.is_some() || EMBEDDING_NAMES.into_iter().any(starts_a_word)
}

impl IntoFuture for Checkup {
    type Output = CheckupReport;
    type IntoFuture = BoxFuture<'static, CheckupReport>;

    fn into_future(self) -> Self::IntoFuture {
        self.run().boxed()
    }
}

impl fmt::Debug for Checkup {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Checkup").field("typed", &self.typed).field("tools", &self.tools).finish_non_exhaustive()
    }
}
