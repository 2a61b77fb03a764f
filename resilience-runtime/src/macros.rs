//! The macros, with their documentation.

/// Turns a function that builds a prompt into one that calls a model, under a policy that the compiler checks.
///
/// ```
/// use resilience_runtime::{Error, llm_call};
///
/// #[derive(serde::Deserialize, schemars::JsonSchema)]
/// struct Recipe {
///     title: String,
///     #[schemars(range(min = 1, max = 240))]
///     minutes: u32,
/// }
///
/// #[llm_call(
///     model = "gemini/gemini-3.5-flash-lite",
///     fallback = ["anthropic/claude-haiku-4-5"],
///     timeout_first_token = "3s",
/// )]
/// async fn suggest_dinner(fridge: &str) -> Result<Recipe, Error> {
///     format!("Suggest a dinner made from: {fridge}")
/// }
/// ```
///
/// # The body
///
/// It runs once, before any clock starts, and ends with the prompt: a string or a [`Prompt`](crate::Prompt). `?`,
/// `.await` and an early `return` work as in any function.
///
/// The attribute goes on free functions, methods, trait impls, default trait methods and generic functions, above or
/// below `#[tracing::instrument]`, and inside `#[async_trait]`. The future is `Send` if the arguments allow it.
///
/// On a plain `fn` the call blocks, as with [`block_on`](crate::block_on). Its answer and its hooks must then be
/// `Send`.
///
/// # The return type
///
/// It is any `Result<R, E>` where `E: From<`[`Error`](crate::Error)`>`, aliases included.
///
/// | `R` | The caller gets |
/// | --- | --- |
/// | `String` | plain text |
/// | `T: DeserializeOwned + JsonSchema + 'static` | a value that passed its schema |
/// | [`Answer<T>`](crate::Answer) | the value, a report of every attempt, and the conversation |
/// | [`Streamed<T>`](crate::Streamed) | the text as it is written, and then the answer |
/// | [`StreamedList<T>`](crate::StreamedList) | each element of a `Vec<T>` once it is whole and valid, and then the answer |
///
/// # Keys
///
/// A key overrides the function's named `policy`, which overrides the `[defaults]` of `resilience.toml`. The policy
/// that results is added to the function's own documentation.
///
/// | Key | Default | Meaning |
/// | --- | --- | --- |
/// | `model` | the file's `default`, else `RESILIENCE_MODEL` | an alias from the file, or `"provider/name"` |
/// | `fallback` | none | models to try next, in order |
/// | `fallback_on`, `stop_on` | none | [kinds of error](crate::ErrorKind) that move on, or stop, against their default |
/// | `system`, `temperature`, `top_p`, `seed`, `stop`, `reasoning_effort`, `max_tokens` | unset | sent only when set, in each model's own words |
/// | `body(name = ..)`, `headers(name = "..")` | none | further fields and headers of each request |
/// | `provider_tools` | none | tools that the provider runs, such as `["web_search"]` |
/// | `timeout_connect`, `timeout_first_token`, `timeout_idle` | `"2s"`, `"30s"`, `"15s"` | the clocks of one attempt |
/// | `timeout_thinking` | `"5m"` | silence while the provider says that the model is thinking |
/// | `timeout_attempt` | none | one whole attempt |
/// | `deadline` | 60 seconds of waiting, ten minutes in all | the whole call |
/// | `restart` | off | a stream that has delivered text or items may start over, with [`Event::Restart`](crate::Event::Restart) |
/// | `retries`, `backoff`, `backoff_max` | `2`, `"500ms"`, `"8s"` | further attempts on each model, and their waits |
/// | `output` | `T` | the type that the model produces, when `T: TryFrom` it |
/// | `schema` | none | an expression that gives a JSON Schema, for an answer that is a `serde_json::Value` |
/// | `validate` | none | a closure or function from `&T` to `Result<(), impl Display>` |
/// | `repairs`, `local_repair` | `1`, `true` | re-asks on each model; mending output that has one reading |
/// | `allow_truncated` | off | text that `max_tokens` cut off is an answer |
/// | `degrade` | none | an expression, or a closure of the error, giving a `T` when every model has failed |
/// | `tools`, `max_steps`, `context` | none, `8`, none | [tools](macro@tool), the most model turns, a value lent to them |
/// | `toolset` | none | an expression that gives tools made at run time: a [`Toolset`](crate::Toolset) |
/// | `tool_choice` | `"auto"` | `"required"`, `"none"` or a tool's name, for the first step |
/// | `parallel_tools` | `true` | the model may ask for several tools in one turn |
/// | `answer_on_last_step` | off | the last step asks for an answer without tools |
/// | `approval_timeout` | `"7d"` | when a request for approval becomes a denial |
/// | `idempotency_key` | none | names the call, so that repeating it resumes or replays it; needs a `name`. It may be an `Option` if no tool has a side effect |
/// | `max_concurrency`, `max_queue`, `bulkhead` | no limit | this function's bulkhead, or a shared one |
/// | `when_busy` | `move_on` | `wait` waits for room, within the deadline |
/// | `hedge_after` | none | with no first token by then, race the next model |
/// | `budget`, `max_cost`, `max_input_tokens` | none | the budget that pays; the most for one call; a bound on input of unknown size |
/// | `cache`, `stale_if_error` | none | how long an answer is reused, and then may stand in for a failure |
/// | `policy`, `name` | none, the function's path | a set of keys from the file; the name in stores and telemetry |
/// | `client` | the scoped, installed or embedded one | an expression that gives a [`Client`](crate::Client) |
/// | `exempt(rule = "reason")` | none | lifts one of the file's `[rules]` |
/// | `crate` | `::resilience_runtime` | this crate's path, if you renamed it |
///
/// `model`, `fallback`, `deadline`, and the keys from `system` to `provider_tools`, also take an expression. It is
/// evaluated before the body, and checked when the call is made. A literal `system` is sent as it is: write
/// `system = format!("..")` to fill in an argument.
///
/// With no `deadline` written, the 60 seconds stand still while a model answers or thinks, and start afresh with each
/// tool step. The manual's page `docs/timeouts.md` has every timeout.
///
/// # Hooks
///
/// `validate` and `degrade` may use the function's arguments and `.await`; those of a stream, only owned arguments. A
/// refusal by `validate` is sent back to the model. If a `?` in `degrade` fails, the caller gets the call's own error.
///
/// ```
/// # use resilience_runtime::{Error, llm_call};
/// #[llm_call(
///     validate = |summary| if summary.len() <= limit { Ok(()) } else { Err(format!("use at most {limit} bytes")) },
///     degrade = text.chars().take(limit).collect(),
/// )]
/// async fn summarize(text: &str, limit: usize) -> Result<String, Error> {
///     format!("Summarize: {text}")
/// }
/// ```
///
/// Further parameters of `validate` name variables of the body, and are references to them.
///
/// ```
/// # use resilience_runtime::{Error, llm_call};
/// # async fn free_tables() -> Vec<u32> { vec![4, 7] }
/// #[llm_call(validate = |table, free| if free.contains(table) { Ok(()) } else { Err("that table is not free") })]
/// async fn choose_table(wish: &str) -> Result<u32, Error> {
///     let free = free_tables().await;
///     format!("Choose one of the tables {free:?} for a guest who says: {wish}")
/// }
/// ```
pub use resilience_macros::llm_call;
/// Turns a function that gives text into one that returns its embeddings, with the protections of [`llm_call`].
///
/// ```
/// use resilience_runtime::{Error, llm_embed};
///
/// #[llm_embed(model = "openai/text-embedding-3-small")]
/// async fn embed_query(query: &str) -> Result<Vec<f32>, Error> {
///     query
/// }
///
/// #[llm_embed(model = "openai/text-embedding-3-small", dimensions = 256)]
/// async fn embed_pages(pages: &[String]) -> Result<Vec<Vec<f32>>, Error> {
///     pages
/// }
/// ```
///
/// The body ends with one string, or with a `Vec`, slice or array of them. The function returns `Vec<f32>` for one
/// text, `Vec<Vec<f32>>` for a batch in its order, or an [`Answer`](crate::Answer) of either. A batch is split to the
/// provider's limits.
///
/// It takes the keys of [`llm_call`] that choose models, set clocks and retry, as well as `body`, `headers` and
/// `degrade`, and these of its own:
///
/// | Key | Meaning |
/// | --- | --- |
/// | `dimensions` | the length of each vector, for a model that can shorten them |
/// | `input_type` | `query` or `document`, for a model that tells them apart |
/// | `parallel_batches` | the most requests that one call has in flight, by default 4 |
/// | `corpus` | a [`&Corpus`](crate::Corpus), which reports progress and lets a failed call go on |
/// | `same_vector_space` | allows a `fallback` to a model of another name, or on another self-hosted server |
///
/// Vectors from two models cannot be compared, and mixing them ruins an index without any error. So a fallback to a
/// differently named model does not compile unless you write `same_vector_space`. Neither does one between the
/// addresses of `compatible` or local servers, where any model can have any name.
pub use resilience_macros::llm_embed;
/// Lets a model call a free `async fn`, which an [`llm_call`] lists in its `tools`.
///
/// ```
/// use std::sync::Arc;
///
/// use resilience_runtime::{Error, IdempotencyKey, ToolError, llm_call, tool};
/// # struct Shop;
/// # impl Shop { async fn order(&self, _: &str, _: &[String]) -> std::io::Result<u32> { Ok(4711) } }
///
/// /// Orders groceries for delivery.
/// #[tool(side_effect, timeout = "5s")]
/// async fn place_order(
///     #[context] shop: &Shop,
///     key: IdempotencyKey,
///     /// One line for each product.
///     items: &[String],
/// ) -> Result<String, ToolError> {
///     if items.is_empty() {
///         return Err(ToolError::rejected("name at least one item"));
///     }
///     Ok(format!("order {} placed", shop.order(key.as_str(), items).await?))
/// }
///
/// #[llm_call(tools = [place_order], context = Arc::clone(shop), idempotency_key = request_id, name = "restock")]
/// async fn restock(shop: &Arc<Shop>, request_id: &str, wish: &str) -> Result<String, Error> {
///     wish
/// }
/// ```
///
/// A function that lists a side effect needs an `idempotency_key` and a `name`, and its client needs a written
/// [store](crate::ClientBuilder::store). Together they let a retry find what has been done.
///
/// The doc comments are the tool's description, and its parameters are its schema: they take doc comments, `#[serde]`
/// and `#[schemars]` as fields do, and may be borrowed. The model never sees two kinds of parameter:
///
/// - `#[context] name: &T` is lent from the call's `context`, which is a `T`, an `Arc<T>` or any `Borrow<T>`.
/// - An [`IdempotencyKey`](crate::IdempotencyKey), written by that name, identifies a side effect across retries.
///
/// A result that serializes to a string goes to the model as that text, and any other as JSON. The error is any type
/// that is `Display`; only [`ToolError::rejected`](crate::ToolError::rejected) says that nothing happened. An
/// [`Attachment`](crate::Attachment) or a [`ToolOutput`](crate::ToolOutput) shows the model an image.
///
/// | Key | Default | Meaning |
/// | --- | --- | --- |
/// | `read_only` or `side_effect` | required | whether running it twice is harmless |
/// | `timeout` | `"10s"` | for one run |
/// | `retries` | `0` | further runs after a failure; a side effect must take the key |
/// | `repeatable` | off | a side effect runs again when one call asks for it twice with equal arguments |
/// | `needs_approval` | off | each call waits for [`Client::decide`](crate::Client::decide); with `= amount > 100`, those that meet the condition |
/// | `name` | the function's | what the model calls it |
/// | `crate` | `::resilience_runtime` | this crate's path, if you renamed it |
///
/// The function stays callable as it was. The attribute also declares a hidden type of the same name, so a tool cannot
/// be imported beside a module of its name.
pub use resilience_macros::tool;

/// A [`ClientBuilder`](crate::ClientBuilder) that starts from the file that this crate's functions would use.
///
/// That is the file that `RESILIENCE_CONFIG` names, or else the `resilience.toml` that was embedded at compile time.
/// With neither, the builder is empty. The workspace's `[rules]` hold for every call through the client.
///
/// In a git or registry dependency it never uses the embedded file, since the application decides where prompts go.
///
/// ```
/// # fn main() -> Result<(), resilience_runtime::Error> {
/// let client = resilience_runtime::load_config!()?.build()?;
/// # Ok(())
/// # }
/// ```
#[macro_export]
macro_rules! load_config {
    () => {
        $crate::__private::embedded_builder($crate::__private::embedded_files!($crate))
    };
}
