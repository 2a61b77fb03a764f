//! A tool with its types erased and its context bound.

use std::borrow::Cow;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt as _;
use futures_util::future::BoxFuture;
use schemars::JsonSchema;
use serde::de::DeserializeOwned;

use crate::driver::CompiledSchema;
use crate::output::{ValidJson, ValidationError};
use crate::types::{Failure, IdempotencyKey, ToolError};

type Running = BoxFuture<'static, Result<String, ToolError>>;
type Run = dyn Fn(&ValidJson, IdempotencyKey) -> Running + Send + Sync;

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
    check: fn(&ValidJson) -> Result<(), ValidationError>,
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
        let ToolInfo { name, description, side_effect, keyed, repeatable, timeout, retries } = info;
        let (name, description) = (name.into(), description.into());
        let info = ToolInfo { name, description, side_effect, keyed, repeatable, timeout, retries };
        Self::from_parts(
            info,
            CompiledSchema::of::<A>(),
            |arguments| arguments.deserialize::<A>().map(drop),
            Arc::new(run),
        )
    }

    /// A tool whose name and schema need not be known at compile time. `check` refuses arguments that fit the schema
    /// and that `run` could still not take.
    pub(crate) fn from_parts(
        info: ToolInfo<Cow<'static, str>>,
        schema: Result<Arc<CompiledSchema>, Failure>,
        check: fn(&ValidJson) -> Result<(), ValidationError>,
        run: Arc<Run>,
    ) -> Self {
        Self { info, schema, check, run }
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
