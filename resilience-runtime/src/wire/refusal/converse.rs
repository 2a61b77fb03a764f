//! Gives the options of a request to Converse the places that they have in the other protocols, so that one diagnosis
//! serves all.

use serde_json::{Value, json};

/// Where an option is in Converse, and its usual name.
const PLACES: [(&str, &str); 10] = [
    ("/inferenceConfig/topP", "top_p"),
    ("/inferenceConfig/stopSequences", "stop"),
    ("/inferenceConfig/maxTokens", "max_tokens"),
    ("/inferenceConfig/temperature", "temperature"),
    ("/additionalModelRequestFields/thinking", "thinking"),
    ("/additionalModelRequestFields/reasoning_effort", "reasoning_effort"),
    ("/additionalModelRequestFields/reasoning_config", "reasoning_effort"),
    ("/additionalModelRequestFields/reasoningConfig/maxReasoningEffort", "reasoning_effort"),
    ("/outputConfig/effort", "reasoning_effort"),
    ("/toolConfig/toolChoice", "tool_choice"),
];

pub(super) fn in_usual_places(fields: &Value) -> Value {
    let mut usual: Value =
        PLACES.iter().filter_map(|(path, name)| Some((*name, fields.pointer(path)?.clone()))).collect();
    if let Some(format) = fields.pointer("/outputConfig/textFormat") {
        usual["output_config"] = json!({ "format": format });
    }
    if let Some(tools) = fields["toolConfig"]["tools"].as_array() {
        usual["tools"] = tools.iter().map(|tool| json!({ "strict": tool["toolSpec"]["strict"] })).collect();
    }
    usual
}
