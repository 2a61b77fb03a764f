//! A model's request for a tool, checked against the tools of the call.

use futures_util::future::BoxFuture;

use super::definition::BoundTool;
use super::digest::digest;
use super::meaning::{meaning, without_ignored_keys};
use crate::output::ValidJson;
use crate::types::{Digest, Failure, IdempotencyKey, ToolCall, ToolError, ToolOutput, excerpt};

/// A request whose tool exists and whose arguments are valid.
pub(in crate::driver) struct Valid<'a> {
    pub(in crate::driver) asked: ToolCall,
    pub(in crate::driver) tool: &'a BoundTool,
    pub(in crate::driver) arguments: ValidJson,
    /// `None` for a read-only tool that needs no approval.
    pub(in crate::driver) digests: Option<Digests>,
}

/// What tells one side effect's arguments from another's.
pub(in crate::driver) struct Digests {
    /// The one that a journal stores.
    pub(in crate::driver) stored: String,
    /// One that all spellings of the arguments share.
    pub(in crate::driver) meaning: String,
    /// One that a request for approval stores. It changes with anything that the tool would get differently.
    pub(in crate::driver) binding: String,
}

/// A tool's arguments and their digests, or what the model is told.
type ReadArguments = Result<(ValidJson, Option<Digests>), String>;

/// The error is what the model is told.
pub(in crate::driver) fn find<'a>(tools: &'a [BoundTool], name: &str) -> Result<&'a BoundTool, String> {
    tools.iter().find(|tool| tool.info.name == name).ok_or_else(|| {
        let names: Vec<&str> = tools.iter().map(|tool| &*tool.info.name).collect();
        let names = if names.is_empty() { "none".to_owned() } else { names.join(", ") };
        format!("There is no tool `{}`. The tools are: {names}.", excerpt(name, 100))
    })
}

impl BoundTool {
    /// All the work on a request's arguments that grows with their length, in a form that another thread can run.
    /// Arguments that `may_be_shown` to a person for approval hold only what the tool will read.
    pub(in crate::driver) fn reader(
        &self,
        local_repair: bool,
        may_be_shown: bool,
    ) -> Result<impl FnOnce(&str) -> ReadArguments + Send + use<>, Failure> {
        let read = self.argument_reader(local_repair)?;
        let (schema, comparison_schema) = (self.schema.clone()?, self.comparison_schema.clone());
        let compares = self.info.side_effect || may_be_shown;
        Ok(move |text: &str| {
            let mut json = read(text)?;
            // A closure gets every key, so only a Rust type ignores any.
            if may_be_shown
                && comparison_schema.is_none()
                && let Some(declared) = without_ignored_keys(&json, schema.shape.original())
            {
                json = read(&declared)?;
            }
            let digests = compares.then(|| {
                let schema = comparison_schema.as_deref().unwrap_or(schema.shape.original());
                let stored = digest(&json.to_value(), schema);
                let mut exact = json.to_exact_value();
                exact.sort_all_objects();
                let binding = Digest::new("approval 1").part(&stored).part(exact.to_string()).finish();
                Digests { stored, meaning: meaning(&exact, schema), binding }
            });
            Ok((json, digests))
        })
    }

    /// One run of the tool, with no timeout and no retry.
    pub(in crate::driver) fn start(
        &self,
        arguments: &ValidJson,
        key: IdempotencyKey,
    ) -> BoxFuture<'static, Result<ToolOutput, ToolError>> {
        (self.run)(arguments, key)
    }
}
