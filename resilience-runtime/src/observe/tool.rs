//! What is observed of one run of a tool, its retries included.

use std::time::Duration;

use super::export::Exporter;
use super::{Observed, Trace, names, spans};
use crate::types::ToolCall;

/// It borrows nothing, since a side effect can outlive its call.
pub(crate) struct TrackedTool {
    pub(crate) trace: Trace,
    name: String,
    trace_content: bool,
    exporter: Exporter,
}

impl Observed<'_> {
    pub(crate) fn tool(self, name: &str, side_effect: bool, asked: &ToolCall) -> TrackedTool {
        let (trace_content, exporter) = (self.observer.traces_content(), self.observer.exporter);
        let trace = self.trace.child(|call| Some(spans::tool(call, name, side_effect, &asked.id)));
        if trace_content {
            trace.record(names::TOOL_ARGUMENTS, &asked.arguments);
        }
        TrackedTool { trace, name: name.to_owned(), trace_content, exporter }
    }
}

impl TrackedTool {
    /// `result` is the tool's result, or else one word for why there is none.
    pub(crate) fn ended(&self, result: Result<&str, &'static str>, duration: Duration) {
        self.exporter.tool(&self.name, result.err(), duration);
        match result {
            Ok(result) if self.trace_content => self.trace.record(names::TOOL_RESULT, result),
            Ok(_) => {}
            Err(error) => self.trace.fail(error),
        }
    }
}
