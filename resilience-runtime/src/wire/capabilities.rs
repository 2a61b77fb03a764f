//! What one model can do at one host. Encoders and decoders ask this, and never look at a name or an address.

use resilience_policy::{Api, ChatQuirks, Embeddings, Structured};

use super::host::Settings;
use super::schema::Dialect;

/// Anthropic's protocol requires a limit, and counts thinking towards it.
const ANTHROPIC_MAX_TOKENS: u32 = 8192;
const FIRST_ANTHROPIC_VERSION_WITHOUT_TEMPERATURE: &str = "2026-10-21";

#[derive(Clone, Copy)]
pub(super) struct Capabilities {
    pub(super) structured: Structured,
    pub(super) dialect: Dialect,
    /// The server turns a schema into a grammar, and does not show it to the model.
    pub(super) grammar: bool,
    /// It takes schemas that the strict dialect cannot express.
    pub(super) any_schema: bool,
    /// A response format leaves the model free to call tools.
    pub(super) format_with_tools: bool,
    pub(super) strict_tools: bool,
    pub(super) images: bool,
    pub(super) gifs: bool,
    pub(super) pdfs: bool,
    /// `None` if it takes no temperature.
    pub(super) max_temperature: Option<f64>,
    /// It is told how much to think in tokens, not as a level.
    pub(super) thinking_budget: bool,
    /// The token limit to send when the call has none.
    pub(super) default_max_tokens: Option<u32>,
    /// It is known to say so when the token limit cuts an answer off.
    pub(super) reports_truncation: bool,
    pub(super) embeddings: Option<Embeddings>,
    pub(super) chat: ChatQuirks,
}

impl Capabilities {
    /// Starts from the provider's preset, adds what the model's name tells, and lets the model's table override both.
    pub(super) fn new(settings: &Settings<'_>, api: Api) -> Self {
        let Settings { spec, preset, base, .. } = *settings;
        let is_anthropic = api == Api::Anthropic;
        let mut this = Self {
            structured: spec.structured.unwrap_or(preset.structured),
            dialect: match api {
                Api::Anthropic => Dialect::Anthropic,
                Api::Gemini => Dialect::Gemini,
                Api::Chat | Api::Responses if spec.name.starts_with("ft:") => Dialect::OpenAiFineTuned,
                Api::Chat | Api::Responses if preset.grammar => Dialect::Grammar,
                Api::Chat | Api::Responses => Dialect::OpenAi,
            },
            grammar: preset.grammar,
            any_schema: preset.any_schema,
            format_with_tools: preset.format_with_tools,
            strict_tools: preset.strict_tools,
            images: spec.images.unwrap_or(preset.images),
            gifs: api != Api::Gemini,
            pdfs: spec.pdfs.unwrap_or(preset.pdfs),
            max_temperature: match api {
                Api::Anthropic if spec.api_version.as_deref() >= Some(FIRST_ANTHROPIC_VERSION_WITHOUT_TEMPERATURE) => {
                    None
                }
                Api::Anthropic => Some(1.0),
                _ => Some(f64::INFINITY),
            },
            thinking_budget: spec.name.contains("gemini-2"),
            default_max_tokens: is_anthropic.then_some(ANTHROPIC_MAX_TOKENS),
            reports_truncation: preset.domains.iter().any(|domain| base.is_within(domain)),
            embeddings: preset.embeddings.filter(|_| !is_anthropic),
            chat: preset.chat,
        };
        let only_copies_openai = preset.name == "openai"
            && !base.is_within("api.openai.com")
            && !base.is_within("azure.com")
            && !is_openai_reasoning_model(&spec.name);
        if only_copies_openai {
            // Such a server may ignore `max_completion_tokens`, and its grammar may leave no room for a tool call.
            this.chat.max_completion_tokens = false;
            this.any_schema = true;
            this.format_with_tools = api == Api::Responses;
        }
        if api == Api::Gemini && ["gemini-1", "gemini-2"].iter().any(|old| spec.name.contains(old)) {
            this.format_with_tools = false;
        }
        this
    }
}

/// These refuse `max_tokens` behind a proxy too.
fn is_openai_reasoning_model(name: &str) -> bool {
    matches!(name.as_bytes(), [b'g', b'p', b't', b'-', b'5'..=b'9', ..] | [b'o', b'1'..=b'9', ..])
}
