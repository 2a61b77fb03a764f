//! A tool with its types erased and its context bound.

use std::borrow::Cow;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt as _;
use futures_util::future::BoxFuture;
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::document;
use crate::driver::CompiledSchema;
use crate::output::{ValidJson, ValidationError};
use crate::types::{Failure, IdempotencyKey, ToolError, ToolOutput};

type Running = BoxFuture<'static, Result<ToolOutput, ToolError>>;
type Run = dyn Fn(&ValidJson, IdempotencyKey) -> Running + Send + Sync;
type Condition = dyn Fn(&ValidJson) -> bool + Send + Sync;

/// Which calls of a tool wait for a person's decision.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum NeedsApproval {
    /// None.
    Never,
    /// Those whose arguments meet a condition.
    Sometimes,
    /// All.
    Always,
}

/// What is known of a tool beside its schema. `#[tool]` gives it as a constant, and a bound tool owns its texts.
#[derive(Clone, Copy, Debug)]
pub struct ToolInfo<Text = &'static str> {
    /// What the model calls it.
    pub name: Text,
    /// Its doc comment.
    pub description: Text,
    /// Whether it changes anything.
    pub side_effect: bool,
    /// Whether it takes an [`IdempotencyKey`].
    pub keyed: bool,
    /// Whether equal arguments ask for another effect.
    pub repeatable: bool,
    /// Which of its calls wait for a decision.
    pub needs_approval: NeedsApproval,
    /// The time for one run.
    pub timeout: Duration,
    /// Further runs after a failure.
    pub retries: u32,
}

/// A tool that is ready to run.
#[derive(Clone)]
pub struct BoundTool {
    pub(crate) info: ToolInfo<Cow<'static, str>>,
    pub(super) schema: Result<Arc<CompiledSchema>, Failure>,
    /// The schema by which arguments are compared, where that is not `schema`.
    pub(super) comparison_schema: Option<Arc<Value>>,
    /// Refuses arguments that fit the schema and that `run` could still not take.
    check: fn(&ValidJson) -> Result<(), ValidationError>,
    /// Which arguments need approval, where only some do.
    condition: Option<Arc<Condition>>,
    pub(in crate::driver) run: Arc<Run>,
}

impl BoundTool {
    /// `A` holds the arguments that the model supplies.
    pub fn new<A: DeserializeOwned + JsonSchema + 'static>(
        info: ToolInfo,
        run: impl Fn(A, IdempotencyKey) -> Running + Send + Sync + 'static,
    ) -> Self {
        let run = move |arguments: &ValidJson, key| match arguments.deserialize() {
            Ok(arguments) => run(arguments, key),
            Err(invalid) => std::future::ready(Err(ToolError::rejected(invalid.for_tool()))).boxed(),
        };
        let ToolInfo { name, description, side_effect, keyed, repeatable, needs_approval, timeout, retries } = info;
        let (name, description) = (name.into(), description.into());
        let info = ToolInfo { name, description, side_effect, keyed, repeatable, needs_approval, timeout, retries };
        let check = |arguments: &ValidJson| arguments.deserialize::<A>().map(drop);
        let schema = CompiledSchema::of::<A>();
        Self { info, schema, comparison_schema: None, check, condition: None, run: Arc::new(run) }
    }

    /// A tool whose schema stands for no Rust type.
    pub(crate) fn from_schema(info: ToolInfo<Cow<'static, str>>, schema: Value, run: Arc<Run>) -> Self {
        let schema = document::compile(schema, &info.name);
        let comparison_schema = schema.as_ref().ok().map(|schema| Arc::new(document::opened(schema.shape.original())));
        Self { info, schema, comparison_schema, check: |_| Ok(()), condition: None, run }
    }

    /// The condition of `needs_approval = ..`.
    #[must_use]
    pub fn needs_approval_if<A: DeserializeOwned>(self, condition: impl Fn(A) -> bool + Send + Sync + 'static) -> Self {
        self.with_condition(move |arguments| arguments.deserialize().ok().is_none_or(&condition))
    }

    pub(crate) fn with_condition(mut self, condition: impl Fn(&ValidJson) -> bool + Send + Sync + 'static) -> Self {
        let earlier = self.condition.take();
        self.condition = Some(Arc::new(move |arguments| {
            earlier.as_ref().is_some_and(|earlier| earlier(arguments)) || condition(arguments)
        }));
        self.info.needs_approval = self.info.needs_approval.max(NeedsApproval::Sometimes);
        self
    }

    /// Whether today's rule asks for a decision on these arguments. A condition that panics does.
    pub(in crate::driver) fn needs_approval(&self, arguments: &ValidJson) -> bool {
        match (self.info.needs_approval, &self.condition) {
            (NeedsApproval::Never, _) => false,
            (NeedsApproval::Sometimes, Some(holds)) => {
                catch_unwind(AssertUnwindSafe(|| holds(arguments))).unwrap_or(true)
            }
            _ => true,
        }
    }

    pub(crate) fn schema(&self) -> Result<&CompiledSchema, Failure> {
        self.schema.as_deref().map_err(Failure::clone)
    }

    /// Validates and repairs the arguments that a model wrote, as output is. Its error is what to tell the model.
    pub(super) fn argument_reader(
        &self,
        local_repair: bool,
    ) -> Result<impl Fn(&str) -> Result<ValidJson, String> + Send + use<>, Failure> {
        let (schema, check) = (self.schema.clone()?, self.check);
        Ok(move |text: &str| {
            // Models write a call without parameters in each of these ways.
            let text = if matches!(text.trim(), "" | "null") { "{}" } else { text };
            let checked = schema.reader.read(text, local_repair).and_then(|read| check(&read.json).map(|()| read.json));
            checked.map_err(|invalid| invalid.for_tool())
        })
    }
}

impl std::fmt::Debug for BoundTool {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.info.fmt(f)
    }
}
