//! What the compiler checks of `#[tool]` functions, for tools and calls that it has not seen.

use std::collections::BTreeSet;
use std::time::Duration;

use resilience_policy::{Keys, Value, refused_tool_name, unkeyed_approval};

use super::{BoundTool, NeedsApproval, ToolInfo};
use crate::types::Failure;

const LONGEST_TIMEOUT: Duration = Duration::from_secs(24 * 60 * 60);

/// `is_nested` says that the call is made from inside another call's tool.
pub(crate) fn check_tools(tools: &[BoundTool], has_key: bool, is_nested: bool) -> Result<(), Failure> {
    let mut names = BTreeSet::new();
    for tool in tools {
        tool.check_definition()?;
        let name = &*tool.info.name;
        if !names.insert(name) {
            return Err(Failure::config(format!("two tools are named `{name}`; give one another `name`")));
        }
        if tool.info.needs_approval == NeedsApproval::Never {
            continue;
        }
        if is_nested {
            return Err(Failure::config(format!(
                "`{name}` needs approval, and this call is made inside another call's tool, which cannot pause; give \
                 `{name}` to the outer call"
            )));
        }
        if !has_key {
            return Err(Failure::config(unkeyed_approval(name)));
        }
    }
    Ok(())
}

impl BoundTool {
    pub(crate) fn check_definition(&self) -> Result<(), Failure> {
        self.schema()?;
        if self.comparison_schema.is_none() {
            // The compiler has checked a `#[tool]` function.
            return Ok(());
        }
        let ToolInfo { ref name, side_effect, keyed, repeatable, timeout, retries, .. } = self.info;
        let refuse = |mistake: &str| Err(Failure::config(format!("the tool `{name}` is refused: {mistake}")));
        if let Some(message) = refused_tool_name(name) {
            return Err(Failure::config(message));
        }
        if repeatable && !side_effect {
            return refuse("a read-only tool always runs again when asked; remove `repeatable`");
        }
        if timeout.is_zero() || timeout > LONGEST_TIMEOUT {
            return refuse("its `timeout` must be more than zero, and at most a day");
        }
        if retries == 0 {
            return Ok(());
        }
        if side_effect && !keyed {
            return refuse(
                "`retries` could make this side effect happen twice; make it with `side_effect_with_key` and pass the \
                 key to the service that you call, or remove `retries`",
            );
        }
        let problems = Keys::default().set("retries", &Value::Int(retries.into())).err().unwrap_or_default();
        problems.first().map_or(Ok(()), |problem| refuse(&problem.message))
    }
}
