//! A model's request for a tool, checked against the tools of the call.

use futures_util::future::BoxFuture;
use serde_json::Value;

use super::definition::BoundTool;
use super::digest::digest;
use super::meaning::meaning;
use crate::types::{Failure, IdempotencyKey, ToolCall, ToolError, excerpt};

/// A request whose tool exists and whose arguments are valid.
pub(in crate::driver) struct Valid<'a> {
    pub(in crate::driver) asked: ToolCall,
    pub(in crate::driver) tool: &'a BoundTool,
    pub(in crate::driver) arguments: Value,
}

impl<'a> Valid<'a> {
    /// The error is what the model is told.
    pub(in crate::driver) fn new(tools: &'a [BoundTool], asked: &ToolCall, local_repair: bool) -> Result<Self, String> {
        let Some(tool) = tools.iter().find(|tool| tool.info.name == asked.name) else {
            let names: Vec<&str> = tools.iter().map(|tool| &*tool.info.name).collect();
            return Err(format!(
                "There is no tool `{}`. The tools are: {}.",
                excerpt(&asked.name, 100),
                names.join(", ")
            ));
        };
        Ok(Self { asked: asked.clone(), tool, arguments: tool.read_arguments(&asked.arguments, local_repair)? })
    }

    /// The digest of the arguments that a journal stores.
    pub(in crate::driver) fn digest(&self) -> Result<String, Failure> {
        Ok(digest(&self.arguments, self.tool.form()?.shape.original()))
    }

    /// A digest that all spellings of the arguments share.
    pub(in crate::driver) fn meaning(&self) -> Result<String, Failure> {
        Ok(meaning(&self.arguments, self.tool.form()?.shape.original()))
    }
}

impl BoundTool {
    /// One run of the tool, with no timeout and no retry.
    pub(in crate::driver) fn start(
        &self,
        arguments: &Value,
        key: IdempotencyKey,
    ) -> BoxFuture<'static, Result<String, ToolError>> {
        (self.run)(arguments, key)
    }
}
