//! The most tokens that a request can come to, read from the request as it will be sent.

use serde_json::{Map, Value};

use super::{Encoded, custom};
use crate::types::{Attachment, Media, Message, Part};
use crate::wire::ModelRequest;

/// What a chat template adds, and what a provider's instructions for tools or a schema add to that.
const TEMPLATE: u64 = 256;
const INSTRUCTIONS: u64 = 1024;
/// Providers scale an image down to fewer tokens than this. GPT-4o mini counts its tiles 33 times over.
const IMAGE: u64 = 16_000;
const IMAGE_ON_4O_MINI: u64 = 50_000;
/// How the base64 of PNG, JPEG, GIF and WebP begins, and that of PDF.
const IMAGE_STARTS: [&str; 4] = ["iVBORw", "/9j/", "R0lGO", "UklGR"];
const PDF_START: &str = "JVBERi";
/// Fields with which the provider adds input of its own.
const ADDS_INPUT: [&str; 8] = [
    "web_search_options",
    "search_parameters",
    "plugins",
    "mcp_servers",
    "data_sources",
    "previous_response_id",
    "conversation",
    "cachedContent",
];
const OWN_TOOLS: &str = "a provider's own tools or stored input";

#[derive(Default)]
pub(crate) struct Size {
    /// No tokenizer makes more than one token of a byte.
    pub(crate) input: u64,
    /// `None` if the request sets no limit.
    pub(crate) output: Option<u64>,
    /// Input that `input` leaves out, since only the provider can count it.
    pub(crate) unbounded: Option<&'static str>,
    images: u64,
}

impl Encoded {
    /// `model` is the provider's name for it.
    pub(crate) fn size(&self, model_request: &ModelRequest<'_>, model: &str) -> Size {
        let mut size = match self {
            Self::Http(body) => Size::of_json(&body.bytes),
            Self::Custom(request) => Size::of_custom(request),
        };
        if let ModelRequest::Chat(chat) = model_request {
            attachments(chat.messages).for_each(|attachment| size.count_unseen(attachment));
        }
        size.input += size.images * if model.contains("4o-mini") { IMAGE_ON_4O_MINI } else { IMAGE };
        match model_request {
            ModelRequest::Embed { .. } => size.output = Some(0),
            ModelRequest::Chat(chat) if chat.tools.is_empty() && chat.output.is_none() => size.input += TEMPLATE,
            ModelRequest::Chat(_) => size.input += TEMPLATE + INSTRUCTIONS,
        }
        if model.ends_with(":online") {
            size.unbounded = Some(OWN_TOOLS);
        }
        size
    }
}

impl Size {
    fn of_json(body: &[u8]) -> Self {
        let mut size = Self { input: body.len() as u64, ..Self::default() };
        if let Ok(Value::Object(fields)) = serde_json::from_slice(body) {
            fields.values().for_each(|value| size.find_attachments(value));
            size.read_settings(&fields);
        }
        size
    }

    fn of_custom(request: &custom::Encoded) -> Self {
        // The debug form holds every text at its length or more, and no attachment's bytes.
        let mut size = Self::default();
        match request {
            custom::Encoded::Embed(request) => size.input = format!("{:?}", request.texts).len() as u64,
            custom::Encoded::Generate(request) => {
                let told = (&request.system, &request.messages, &request.schema, &request.tools, &request.body);
                (size.input, size.output) = (format!("{told:?}").len() as u64, request.max_tokens.map(u64::from));
                attachments(&request.messages).for_each(|attachment| _ = size.count_attachment(attachment.base64()));
                size.read_settings(&request.body);
            }
        }
        size
    }

    fn find_attachments(&mut self, value: &Value) {
        match value {
            Value::Array(items) => items.iter().for_each(|item| self.find_attachments(item)),
            Value::Object(fields) => {
                for (name, value) in fields {
                    let Some(text) = value.as_str() else {
                        self.find_attachments(value);
                        continue;
                    };
                    let base64 = match name.as_str() {
                        "data" | "bytes" => Some(text),
                        "url" | "image_url" | "file_data" | "document_url" => {
                            text.split_once(";base64,").map(|it| it.1)
                        }
                        _ => None,
                    };
                    if base64.is_some_and(|base64| self.count_attachment(base64)) {
                        self.input = self.input.saturating_sub(text.len() as u64);
                    }
                }
            }
            _ => {}
        }
    }

    /// Counts a file whose tokens its bytes in the request do not show.
    fn count_unseen(&mut self, attachment: &Attachment) {
        match (attachment.media(), attachment.url()) {
            (Media::Audio, _) => self.unbounded = Some("audio"),
            (Media::Pdf, Some(_)) => self.unbounded = Some("a PDF"),
            (Media::Image, Some(_)) => self.images += 1,
            _ => {}
        }
    }

    /// Says whether it is one.
    fn count_attachment(&mut self, base64: &str) -> bool {
        if base64.starts_with(PDF_START) {
            self.unbounded = Some("a PDF");
            return true;
        }
        let is_image = IMAGE_STARTS.iter().any(|start| base64.starts_with(start));
        self.images += u64::from(is_image);
        is_image
    }

    fn read_settings(&mut self, fields: &Map<String, Value>) {
        let nested = ["generationConfig", "inferenceConfig"].iter().filter_map(|name| fields.get(*name)?.as_object());
        let tables: Vec<_> = nested.chain([fields]).collect();
        let most =
            |names: &[&str]| names.iter().flat_map(|name| tables.iter().filter_map(|it| it.get(*name)?.as_u64())).max();
        let limit = most(&["max_tokens", "max_completion_tokens", "max_output_tokens", "maxOutputTokens", "maxTokens"]);
        let answers = most(&["n", "best_of", "candidateCount"]).unwrap_or(1).max(1);
        self.output = self.output.max(limit).map(|limit| limit.saturating_mul(answers));

        let is_function = |tool: &Value| {
            ["function", "input_schema", "functionDeclarations"].iter().any(|key| tool.get(key).is_some())
                || tool["type"] == "function"
        };
        let tools = fields.get("tools").and_then(Value::as_array);
        if tools.is_some_and(|tools| !tools.iter().all(is_function))
            || ADDS_INPUT.iter().any(|name| fields.contains_key(*name))
        {
            self.unbounded = Some(OWN_TOOLS);
        }
    }
}

fn attachments(messages: &[Message]) -> impl Iterator<Item = &Attachment> {
    messages.iter().flat_map(|message| &message.parts).flat_map(|part| match part {
        Part::Attachment(attachment) => std::slice::from_ref(attachment),
        Part::ToolResult(result) => &result.images[..],
        Part::Text(_) | Part::ToolCall(_) => &[],
    })
}
