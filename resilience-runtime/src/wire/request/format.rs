//! Chooses how a model is told the schemas of its output and its tools.

use std::borrow::Cow;

use resilience_policy::Structured;

use crate::wire::capabilities::Capabilities;
use crate::wire::schema::{Dialect, Translation};
use crate::wire::{ChatRequest, ToolSpec};

const INSTRUCTION: &str = "Answer with one JSON object that matches this JSON Schema, and with nothing else:\n";
const AFTER_TOOLS: &str = "Call tools as you need them. Once you are ready to give your final answer: ";

/// What goes into the request's own field for a response format.
#[derive(Clone, Copy)]
pub(super) enum Format<'a> {
    Text,
    Json,
    Strict(&'a Translation),
    /// A schema that the strict dialect cannot express, for a server that takes any.
    Loose(&'a str),
}

/// The format, and the system text with the schema after it wherever the model would not see it otherwise.
pub(super) fn choose<'a>(capabilities: &Capabilities, chat: &ChatRequest<'a>) -> (Format<'a>, Option<Cow<'a, str>>) {
    let system = chat.system.filter(|text| !text.trim().is_empty());
    let Some(shape) = chat.output else { return (Format::Text, system.map(Cow::Borrowed)) };
    let format = match capabilities.structured {
        _ if !chat.tools.is_empty() && !capabilities.format_with_tools => Format::Text,
        Structured::Prompt => Format::Text,
        Structured::Json => Format::Json,
        Structured::Schema => match shape.translation(capabilities.dialect).filter(|translation| translation.exact) {
            Some(translation) => Format::Strict(translation),
            None if capabilities.any_schema => Format::Loose(shape.plain()),
            None => Format::Json,
        },
    };
    // Claude cannot cite its sources under a format, and no provider's tools go with a JSON mode.
    let goes_with_provider_tools = matches!(format, Format::Strict(_))
        && capabilities.format_with_tools
        && capabilities.dialect != Dialect::Anthropic;
    let format =
        if chat.parameters.provider_tools.is_empty() || goes_with_provider_tools { format } else { Format::Text };
    if matches!(format, Format::Strict(_)) && !capabilities.hides_schema {
        return (format, system.map(Cow::Borrowed));
    }
    let gap = if system.is_some() { "\n\n" } else { "" };
    let lead = if chat.tools.is_empty() && chat.parameters.provider_tools.is_empty() { "" } else { AFTER_TOOLS };
    (format, Some([system.unwrap_or_default(), gap, lead, INSTRUCTION, shape.plain()].concat().into()))
}

/// The tool's parameters in strict form, if the model has strict tools and the dialect can express them.
pub(super) fn strict_parameters<'a>(capabilities: &Capabilities, tool: &ToolSpec<'a>) -> Option<&'a Translation> {
    let has_strict_tools = capabilities.strict_tools && capabilities.structured == Structured::Schema;
    has_strict_tools.then(|| tool.parameters.translation(capabilities.dialect)).flatten()
}
