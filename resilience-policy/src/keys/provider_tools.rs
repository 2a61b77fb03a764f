//! Tools that the provider runs by itself, inside one request.

use super::extras::unfit_for_json;
use crate::Value;
use crate::text::shown;

const MOST_TOOLS: usize = 32;
/// How the types of tools begin that the application would have to run.
const RUN_BY_THE_CALLER: [&str; 11] = [
    "function",
    "custom",
    "computer",
    "bash",
    "text_editor",
    "memory",
    "local_shell",
    "apply_patch",
    "namespace",
    "toolspec",
    "tool_spec",
];

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ProviderTool {
    /// Each protocol has its own form of it.
    WebSearch,
    /// One provider's definition, as JSON text.
    Definition(String),
}

impl ProviderTool {
    pub(crate) fn of(checked: &Value) -> Self {
        if let Value::Table(_) = checked { Self::Definition(checked.to_json()) } else { Self::WebSearch }
    }
}

pub(super) fn read(value: &Value, key: &str) -> Result<Value, String> {
    mistake(key, value).map_or_else(|| Ok(value.clone()), Err)
}

pub(super) fn check(key: &str, tools: &[Value]) -> Option<String> {
    if tools.len() > MOST_TOOLS {
        return Some(format!("`{key}` has {} tools, but takes at most {MOST_TOOLS}", tools.len()));
    }
    tools.iter().find_map(|tool| mistake(key, tool))
}

fn mistake(key: &str, tool: &Value) -> Option<String> {
    let Value::Table(fields) = tool else {
        let unknown = tool.word(key, "provider tool", &[("web_search", ())]).err()?;
        return Some(format!("{unknown} Any other is given as its provider's definition, in a table or in `json!`"));
    };
    // Gemini's tools have no `type`, and are named by their field.
    let kinds: Vec<&str> = match fields.iter().find(|(name, _)| name == "type") {
        Some((_, Value::Str(kind))) => vec![kind],
        _ => fields.iter().map(|(name, _)| name.as_str()).collect(),
    };
    let of_kind = |kind: &&str| {
        let lower = kind.to_ascii_lowercase();
        if lower.starts_with("mcp") {
            return Some(format!(
                "`{key}` cannot reach an MCP server, since a retry would repeat what its tools did: use the `mcp` \
                 feature, which journals them"
            ));
        }
        RUN_BY_THE_CALLER
            .iter()
            .any(|start| lower.starts_with(start))
            .then(|| format!("the provider does not run `{}` by itself: move it from `{key}` to `tools`", shown(kind)))
    };
    kinds.iter().find_map(of_kind).or_else(|| unfit_for_json(key, tool))
}
