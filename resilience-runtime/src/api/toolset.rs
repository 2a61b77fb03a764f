//! Tools that are made at run time.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt as _;
use serde_json::Value;

use crate::driver::{BoundTool, NeedsApproval, ToolInfo};
use crate::output::ValidJson;
use crate::{IdempotencyKey, ToolError, ToolOutput};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(10);

/// A tool made at run time from a name, a description, a JSON Schema and an async closure.
///
/// It has the validation, repair, timeout, approval and journal of a [`#[tool]`](macro@crate::tool) function, and each
/// method is the key of the same name. What the compiler would refuse there fails the call with `config`, before any
/// request. The schema is compiled once, here, and a clone shares it.
///
/// ```
/// use resilience_runtime::{DynamicTool, Toolset};
/// use serde_json::json;
///
/// let schema = json!({"type": "object", "properties": {"amount": {"type": "integer"}}, "required": ["amount"]});
/// let refund = DynamicTool::side_effect("refund", "Refunds the order.", schema, |arguments| async move {
///     Ok(format!("refunded {}", arguments["amount"]))
/// });
/// let tools = Toolset::new().with(refund.needs_approval_if(|arguments| arguments["amount"].as_f64() > Some(100.0)));
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct DynamicTool(BoundTool);

impl DynamicTool {
    /// A tool that is harmless to run twice. `run` gets arguments that have passed `schema`.
    pub fn read_only<F, O>(
        name: impl Into<String>,
        description: impl Into<String>,
        schema: Value,
        run: impl Fn(Value) -> F + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output = Result<O, ToolError>> + Send + 'static,
        O: Into<ToolOutput>,
    {
        let mut tool = Self::side_effect(name, description, schema, run);
        tool.0.info.side_effect = false;
        tool
    }

    /// A tool that must run at most once. If it gives no result, it is in doubt until someone settles it.
    pub fn side_effect<F, O>(
        name: impl Into<String>,
        description: impl Into<String>,
        schema: Value,
        run: impl Fn(Value) -> F + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output = Result<O, ToolError>> + Send + 'static,
        O: Into<ToolOutput>,
    {
        let mut tool = Self::side_effect_with_key(name, description, schema, move |arguments, _| run(arguments));
        tool.0.info.keyed = false;
        tool
    }

    /// A side effect that passes its [`IdempotencyKey`] to a service that honours it, and so can safely run again.
    pub fn side_effect_with_key<F, O>(
        name: impl Into<String>,
        description: impl Into<String>,
        schema: Value,
        run: impl Fn(Value, IdempotencyKey) -> F + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output = Result<O, ToolError>> + Send + 'static,
        O: Into<ToolOutput>,
    {
        let info = ToolInfo {
            name: name.into().into(),
            description: description.into().into(),
            side_effect: true,
            keyed: true,
            repeatable: false,
            needs_approval: NeedsApproval::Never,
            timeout: DEFAULT_TIMEOUT,
            retries: 0,
        };
        let run = move |arguments: &ValidJson, key| {
            run(arguments.to_exact_value(), key).map(|result| result.map(Into::into)).boxed()
        };
        Self(BoundTool::from_schema(info, schema, Arc::new(run)))
    }

    /// The time for one run. The default is 10 seconds.
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.0.info.timeout = timeout;
        self
    }

    /// Further runs after a failure. A side effect needs a key for them.
    pub fn retries(mut self, retries: u32) -> Self {
        self.0.info.retries = retries;
        self
    }

    /// Equal arguments ask for another effect, rather than for the same one again.
    pub fn repeatable(mut self) -> Self {
        self.0.info.repeatable = true;
        self
    }

    /// Each call waits for a person's decision.
    pub fn needs_approval(mut self) -> Self {
        self.0.info.needs_approval = NeedsApproval::Always;
        self
    }

    /// A call waits for a person's decision if `condition` holds for its arguments, or panics. It adds to any earlier
    /// condition.
    pub fn needs_approval_if(self, condition: impl Fn(&Value) -> bool + Send + Sync + 'static) -> Self {
        Self(self.0.with_condition(move |arguments| condition(&arguments.to_exact_value())))
    }

    /// What the model calls it.
    #[must_use]
    pub fn name(&self) -> &str {
        &self.0.info.name
    }

    /// Finds now the mistakes that would fail a call with this tool.
    ///
    /// # Errors
    ///
    /// `config`, for a name that providers refuse, a schema that does not compile, or settings that conflict.
    pub fn check(&self) -> Result<(), crate::Error> {
        Ok(self.0.check_definition()?)
    }
}

/// [`DynamicTool`]s for the `toolset` key, or for [`Call::toolset`](crate::Call::toolset). A clone copies nothing.
///
/// It can be collected from tools, and from other sets. A call keeps the tools that it began with.
#[derive(Clone, Default)]
#[must_use]
pub struct Toolset(Arc<Vec<DynamicTool>>);

impl Toolset {
    /// A set with no tool.
    pub fn new() -> Self {
        Self::default()
    }

    /// This set and one more tool, or all the tools of another set.
    pub fn with(mut self, more: impl Into<Self>) -> Self {
        self.extend(more.into());
        self
    }

    /// The tools, in the order in which the model is shown them.
    pub fn iter(&self) -> std::slice::Iter<'_, DynamicTool> {
        self.0.iter()
    }

    /// The number of tools.
    #[must_use]
    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// Whether there is no tool.
    #[must_use]
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(crate) fn bound(&self) -> Vec<BoundTool> {
        self.iter().map(|tool| tool.0.clone()).collect()
    }
}

impl From<DynamicTool> for Toolset {
    fn from(tool: DynamicTool) -> Self {
        vec![tool].into()
    }
}

impl From<Vec<DynamicTool>> for Toolset {
    fn from(tools: Vec<DynamicTool>) -> Self {
        Self(Arc::new(tools))
    }
}

impl From<&Self> for Toolset {
    fn from(tools: &Self) -> Self {
        tools.clone()
    }
}

impl FromIterator<DynamicTool> for Toolset {
    fn from_iter<I: IntoIterator<Item = DynamicTool>>(tools: I) -> Self {
        Vec::from_iter(tools).into()
    }
}

impl FromIterator<Self> for Toolset {
    fn from_iter<I: IntoIterator<Item = Self>>(sets: I) -> Self {
        sets.into_iter().flatten().collect()
    }
}

impl Extend<DynamicTool> for Toolset {
    fn extend<I: IntoIterator<Item = DynamicTool>>(&mut self, tools: I) {
        Arc::make_mut(&mut self.0).extend(tools);
    }
}

impl IntoIterator for Toolset {
    type Item = DynamicTool;
    type IntoIter = std::vec::IntoIter<DynamicTool>;

    fn into_iter(self) -> Self::IntoIter {
        Arc::unwrap_or_clone(self.0).into_iter()
    }
}

impl<'a> IntoIterator for &'a Toolset {
    type Item = &'a DynamicTool;
    type IntoIter = std::slice::Iter<'a, DynamicTool>;

    fn into_iter(self) -> Self::IntoIter {
        self.iter()
    }
}

impl fmt::Debug for Toolset {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.iter().map(DynamicTool::name)).finish()
    }
}
