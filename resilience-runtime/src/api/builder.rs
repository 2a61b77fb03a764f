//! The same calls without macros.

use std::fmt::{self, Display};
use std::sync::Arc;

use futures_util::FutureExt as _;
use futures_util::future::BoxFuture;
use schemars::JsonSchema;
use serde::de::DeserializeOwned;

use super::tool::Tool;
use super::{Codec, Invocation, KeyText, PendingList, Streamed, StreamedList};
use crate::{Answer, Client, Corpus, Error, Policy, Prompt, Toolset};

type Validate<'a, T> = Box<dyn FnMut(T) -> BoxFuture<'a, (T, Result<(), String>)> + Send + 'a>;
type Degrade<'a, T> = Box<dyn FnOnce(Error) -> BoxFuture<'a, Option<T>> + Send + 'a>;

impl Client {
    /// Starts a call without macros, for a `String` or for any type with a schema.
    ///
    /// ```
    /// use resilience_runtime::{Client, Error, Policy};
    ///
    /// async fn shopping_list(client: &Client, dish: &str) -> Result<Vec<String>, Error> {
    ///     let answer = client
    ///         .call::<Vec<String>>(format!("What do I need for {dish}?"))
    ///         .policy(Policy::new().name("shopping_list").model("a").fallback(["b"]))
    ///         .validate(|list| if list.is_empty() { Err("name at least one thing") } else { Ok(()) })
    ///         .send()
    ///         .await?;
    ///     Ok(answer.value)
    /// }
    /// ```
    pub fn call<'a, T: DeserializeOwned + JsonSchema + Send + 'static>(
        &self,
        prompt: impl Into<Prompt>,
    ) -> Call<'a, T> {
        Call {
            invocation: self.invocation(),
            prompt: prompt.into(),
            codec: Codec::of::<T>(),
            validate: None,
            degrade: None,
        }
    }

    /// Starts a call for one vector for each text, without macros. Its policy must name a model for embeddings.
    pub fn embed<'a>(&self, texts: impl IntoIterator<Item = impl Into<String>>) -> Embed<'a> {
        Embed { invocation: self.invocation(), texts: texts.into_iter().map(Into::into).collect(), degrade: None }
    }

    fn invocation(&self) -> Invocation {
        let mut invocation = Invocation::without_site();
        invocation.client(self);
        invocation
    }
}

/// A call that is built in code: see [`Client::call`]. Each method is the key of `#[llm_call]` with the same name.
#[must_use = "a call does nothing until it is sent"]
pub struct Call<'a, T> {
    pub(super) invocation: Invocation,
    prompt: Prompt,
    codec: Codec<T>,
    validate: Option<Validate<'a, T>>,
    degrade: Option<Degrade<'a, T>>,
}

impl<'a, T: Send + 'static> Call<'a, T> {
    /// The plain keys. Those that it does not set come from the client's defaults.
    pub fn policy(mut self, policy: Policy) -> Self {
        *self.invocation.keys() = policy.keys;
        self
    }

    /// A check on the value. The model is asked again with its message.
    pub fn validate<E: Display>(self, mut check: impl FnMut(&T) -> Result<(), E> + Send + 'a) -> Self {
        self.validate_async(move |value| {
            let verdict = check(value).map_err(|problem| problem.to_string());
            std::future::ready(verdict)
        })
    }

    /// A check that waits, within the deadline. Its future must own what it needs of the value.
    pub fn validate_async<E: Display, F>(mut self, mut check: impl FnMut(&T) -> F + Send + 'a) -> Self
    where
        F: Future<Output = Result<(), E>> + Send + 'a,
    {
        self.validate = Some(Box::new(move |value| {
            check(&value).map(|verdict| (value, verdict.map_err(|problem| problem.to_string()))).boxed()
        }));
        self
    }

    /// A value for when every model has failed.
    pub fn degrade(self, substitute: impl FnOnce(Error) -> T + Send + 'a) -> Self {
        self.degrade_async(|error| std::future::ready(Some(substitute(error))))
    }

    /// A value that takes waiting to get. On `None`, the caller gets the original error.
    pub fn degrade_async<F>(mut self, substitute: impl FnOnce(Error) -> F + Send + 'a) -> Self
    where
        F: Future<Output = Option<T>> + Send + 'a,
    {
        self.degrade = Some(Box::new(|error| substitute(error).boxed()));
        self
    }

    /// Adds a function with [`#[tool]`](macro@crate::tool) that takes no context: `.tool::<check_pantry>()`.
    pub fn tool<X: Tool<()>>(self) -> Self {
        self.tool_with::<X, ()>(&Arc::new(()))
    }

    /// Adds a tool and lends it a context: `.tool_with::<place_order, _>(&shop)`.
    pub fn tool_with<X: Tool<C>, C>(mut self, context: &Arc<C>) -> Self {
        self.invocation.tools(vec![X::bind(context)]);
        self
    }

    /// Adds tools that were made at run time: a [`Toolset`], or one [`DynamicTool`](crate::DynamicTool).
    pub fn toolset(mut self, tools: impl Into<Toolset>) -> Self {
        self.invocation.tools(tools.into().bound());
        self
    }

    /// Journals the call under this key and the policy's `name`, which must be written. A call with a side effect needs
    /// both. The key is anything that is `Display`, or an `Option` of that, where `None` is a call without a key.
    pub fn idempotency_key<Kind>(mut self, key: impl KeyText<Kind>) -> Self {
        if let Some(key) = key.key_text() {
            self.invocation.key(&key);
        }
        self
    }

    /// Makes the call. Code that is not async waits for it with [`block_on`](crate::block_on).
    ///
    /// # Errors
    ///
    /// If neither a model, a stored answer nor `degrade` gives a value.
    pub async fn send(mut self) -> Result<Answer<T>, Error> {
        self.invocation.refresh_scope();
        self.invocation.answer(self.prompt, self.codec, self.validate, self.degrade).await
    }
}

impl Call<'_, serde_json::Value> {
    /// A JSON Schema for the answer, where no Rust type has it. The answer is asked for, repaired and validated as a
    /// type's is. A schema that does not compile fails the call with `config`.
    pub fn schema(mut self, schema: serde_json::Value) -> Self {
        self.invocation.schema(schema);
        self
    }
}

impl<T: Send + 'static> Call<'static, T> {
    /// Makes the call, and gives its answer as it is written.
    ///
    /// # Errors
    ///
    /// If the call fails before its first event.
    pub async fn stream(mut self) -> Result<Streamed<T>, Error> {
        self.invocation.refresh_scope();
        let pending_stream = self.invocation.pending_stream();
        pending_stream.start(self.send().boxed()).await
    }
}

impl<T: DeserializeOwned + Clone + Send + 'static> Call<'static, Vec<T>> {
    /// Makes the call, and gives each item of its list as soon as it is whole and valid.
    ///
    /// # Errors
    ///
    /// If the call fails before its first event.
    pub async fn stream_list(mut self) -> Result<StreamedList<T>, Error> {
        self.invocation.refresh_scope();
        PendingList(self.invocation.pending_stream()).start(self.send().boxed()).await
    }
}

/// A call for embeddings that is built in code: see [`Client::embed`].
#[must_use = "a call does nothing until it is sent"]
pub struct Embed<'a> {
    pub(super) invocation: Invocation,
    texts: Vec<String>,
    degrade: Option<Degrade<'a, Vec<Vec<f32>>>>,
}

impl<'a> Embed<'a> {
    /// The plain keys. Those that it does not set come from the client's defaults.
    pub fn policy(mut self, policy: Policy) -> Self {
        *self.invocation.keys() = policy.keys;
        self
    }

    /// Keeps the vectors as they arrive, and sends only the texts that have none there yet.
    pub fn corpus(mut self, corpus: &Corpus) -> Self {
        self.invocation.corpus(corpus);
        self
    }

    /// Vectors for when every model has failed.
    pub fn degrade(mut self, substitute: impl FnOnce(Error) -> Vec<Vec<f32>> + Send + 'a) -> Self {
        self.degrade = Some(Box::new(|error| std::future::ready(Some(substitute(error))).boxed()));
        self
    }

    /// Makes the call. The vectors are in the order of the texts.
    ///
    /// # Errors
    ///
    /// If a text is empty, or if neither a model nor `degrade` gives the vectors.
    pub async fn send(mut self) -> Result<Answer<Vec<Vec<f32>>>, Error> {
        self.invocation.refresh_scope();
        self.invocation.embed(self.texts, std::convert::identity, self.degrade).await
    }
}

impl<T> fmt::Debug for Call<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Call").finish_non_exhaustive()
    }
}

impl fmt::Debug for Embed<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Embed").field("texts", &self.texts.len()).finish_non_exhaustive()
    }
}
