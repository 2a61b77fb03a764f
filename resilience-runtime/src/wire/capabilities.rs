//! What one model can do at one host. Encoders and decoders ask this, and never look at a name or an address.

use resilience_policy::{
    Api, ChatQuirks, Effort, Efforts, Embeddings, Facts, LEAST_OUTPUT_ON_RESPONSES, OnChat, Sampling, SchemaDialect,
    Structured, ThinkingMode,
};

use super::embedder::Embedder;
use super::host::Settings;
use super::schema::Dialect;
use super::vendor::Vendor;

const FIRST_ANTHROPIC_VERSION_WITHOUT_TEMPERATURE: &str = "2026-10-21";
const OLLAMA_PORT: &str = ":11434";

#[derive(Clone, Copy)]
pub(super) struct Capabilities {
    /// The protocol whose rules for thinking and sampling hold. Claude brings Anthropic's to Converse.
    pub(super) rules: Api,
    /// Only Converse asks.
    pub(super) vendor: Vendor,
    pub(super) structured: Structured,
    pub(super) dialect: Dialect,
    /// The model may never see a schema that is sent as the format: the server makes a grammar of it, or ignores it.
    pub(super) hides_schema: bool,
    /// It takes schemas that the strict dialect cannot express.
    pub(super) any_schema: bool,
    /// A response format leaves the model free to call tools.
    pub(super) format_with_tools: bool,
    pub(super) strict_tools: bool,
    /// It can be told to call a tool, to call none, and to call one at a time.
    pub(super) forces_tools: bool,
    pub(super) forbids_tools: bool,
    pub(super) limits_tool_calls: bool,
    pub(super) images: bool,
    pub(super) gifs: bool,
    pub(super) pdfs: bool,
    /// The catalogue's, narrowed to what the protocol can say.
    pub(super) facts: Facts,
    pub(super) max_temperature: f64,
    pub(super) top_p: bool,
    pub(super) top_p_with_temperature: bool,
    pub(super) stop: bool,
    /// Its field for a seed, quoted and with its colon.
    pub(super) seed: Option<&'static str>,
    /// It can be told where the prefix to cache ends.
    pub(super) marks_prefix: bool,
    pub(super) audio: bool,
    /// The provider fetches an image, and a PDF, from a URL.
    pub(super) image_urls: bool,
    pub(super) pdf_urls: bool,
    pub(super) least_output: u32,
    pub(super) prompt_caching: bool,
    /// It has no `cache_control` for the whole request, so the last block is marked.
    pub(super) caches_by_block: bool,
    /// Gemini's calls and their results may have ids.
    pub(super) call_ids: bool,
    /// It takes back the signed or encrypted reasoning of its earlier turns.
    pub(super) takes_reasoning: bool,
    /// It is known to say so when the token limit cuts an answer off.
    pub(super) reports_truncation: bool,
    /// It cuts a prompt that is over its window, and answers as if it had read all of it.
    pub(super) cuts_prompts: bool,
    /// It runs the model itself, and may have to load it first.
    pub(super) loads_model: bool,
    pub(super) embeddings: Option<Embeddings>,
    pub(super) embedder: Option<Embedder>,
    pub(super) base64_embeddings: bool,
    pub(super) chat: ChatQuirks,
}

impl Capabilities {
    /// Starts from the provider's preset, adds what the catalogue tells, and lets the model's table override both.
    pub(super) fn new(settings: &Settings<'_>, api: Api, facts: Facts) -> Self {
        let Settings { spec, preset, base, .. } = *settings;
        let is_vendors = preset.domains.iter().any(|domain| base.is_within(domain));
        let (vendor, is_vertex) = (Vendor::of(spec), preset.name == "vertex");
        // Bedrock enforces schemas for few of the models whose vendors do.
        let enforced = facts.schema_dialect.filter(|_| api != Api::Converse);
        let is_claude_on_vertex = is_vertex && api == Api::Anthropic;
        let fetches = !is_claude_on_vertex && !matches!(preset.name, "bedrock" | "ollama");
        let mut this = Self {
            rules: if api == Api::Converse && vendor == Vendor::Claude { Api::Anthropic } else { api },
            vendor,
            structured: spec.structured.unwrap_or(enforced.map_or(preset.structured, |_| Structured::Schema)),
            dialect: match (api, facts.schema_dialect) {
                (Api::Anthropic | Api::Converse, _) => Dialect::Anthropic,
                (Api::Gemini, _) | (_, Some(SchemaDialect::Gemini)) => Dialect::Gemini,
                (_, Some(SchemaDialect::Anthropic)) => Dialect::Anthropic,
                _ if spec.name.starts_with("ft:") => Dialect::OpenAiFineTuned,
                (_, None) if preset.grammar => Dialect::Grammar,
                _ => Dialect::OpenAi,
            },
            // Local servers offer these two protocols too, under any provider's name, and ignore the schema there.
            hides_schema: preset.grammar
                || (matches!(api, Api::Anthropic | Api::Responses) && !is_vendors && facts.schema_dialect.is_none()),
            any_schema: preset.any_schema,
            format_with_tools: preset.format_with_tools,
            strict_tools: preset.strict_tools,
            images: spec.images.or(facts.images).unwrap_or(preset.images),
            forces_tools: true,
            forbids_tools: true,
            limits_tool_calls: true,
            gifs: api != Api::Gemini,
            pdfs: spec.pdfs.unwrap_or(preset.pdfs),
            facts,
            max_temperature: f64::INFINITY,
            top_p: true,
            top_p_with_temperature: true,
            stop: api != Api::Responses,
            seed: match api {
                Api::Chat if preset.name == "mistral" => Some(r#""random_seed":"#),
                Api::Chat | Api::Gemini => Some(r#""seed":"#),
                Api::Responses | Api::Anthropic | Api::Converse => None,
            },
            marks_prefix: match api {
                Api::Anthropic => true,
                Api::Converse => vendor.takes_cache_points(),
                Api::Chat => preset.chat.cache_control,
                Api::Responses | Api::Gemini => false,
            },
            audio: api == Api::Gemini || (api == Api::Chat && preset.images && preset.name != "ollama"),
            image_urls: fetches,
            pdf_urls: fetches && (api != Api::Chat || matches!(preset.name, "mistral" | "openrouter")),
            least_output: 0,
            prompt_caching: spec.prompt_caching.unwrap_or(false)
                && (api != Api::Converse || vendor.takes_cache_points()),
            caches_by_block: is_vertex,
            call_ids: !is_vertex || !(spec.is_named("gemini-1") || spec.is_named("gemini-2")),
            takes_reasoning: true,
            reports_truncation: is_vendors,
            cuts_prompts: preset.name == "ollama" || base.as_str().contains(OLLAMA_PORT),
            loads_model: preset.local || preset.name == "compatible",
            embeddings: preset.embeddings.filter(|_| api != Api::Anthropic),
            embedder: Embedder::of(spec, api),
            base64_embeddings: matches!(preset.name, "openai" | "azure"),
            chat: preset.chat,
        };
        let reasons_at_openai = match facts.schema_dialect {
            Some(SchemaDialect::OpenAi) => facts.efforts != Efforts::EMPTY,
            _ => preset.name == "openai" && is_openai_reasoning_model(&spec.name),
        };
        // These refuse `max_tokens` behind a proxy too. OpenRouter translates it.
        this.chat.max_completion_tokens |= reasons_at_openai && preset.name != "openrouter";
        let is_copy = preset.name == "openai" && !base.is_within("api.openai.com") && !base.is_within("azure.com");
        this.base64_embeddings &= !is_copy || spec.name.starts_with("text-embedding-3");
        if is_copy && !reasons_at_openai {
            // Such a server may ignore `max_completion_tokens`, and its grammar may leave no room for a tool call.
            this.chat.max_completion_tokens = false;
            this.any_schema = true;
            this.format_with_tools = api == Api::Responses;
        }
        if api == Api::Gemini && ["gemini-1", "gemini-2"].iter().any(|old| spec.name.contains(old)) {
            this.format_with_tools = false;
        }
        if spec.adapt == Some(false) {
            this.facts = Facts { thinks: facts.thinks, ..Facts::UNKNOWN };
        } else {
            this.narrow_to_protocol(settings, this.rules);
        }
        this.assume_thinking_modes(&spec.name, this.rules);
        this
    }

    /// Adds the limits that every model has on this protocol.
    fn narrow_to_protocol(&mut self, settings: &Settings<'_>, api: Api) {
        let (spec, facts) = (settings.spec, &mut self.facts);
        let is_openais = matches!(settings.preset.name, "openai" | "azure");
        self.top_p_with_temperature = self.vendor != Vendor::Claude;
        match api {
            Api::Anthropic => {
                self.max_temperature = 1.0;
                facts.efforts = facts.efforts.without(Effort::None).without(Effort::Minimal);
                let version = spec.api_version.as_deref().map(|version| version.trim_start_matches("vertex-"));
                if version >= Some(FIRST_ANTHROPIC_VERSION_WITHOUT_TEMPERATURE) {
                    facts.sampling = Sampling::Never;
                } else if facts.sampling == Sampling::Always {
                    facts.sampling = Sampling::WithoutThinking;
                }
            }
            Api::Responses if !self.loads_model => self.least_output = LEAST_OUTPUT_ON_RESPONSES,
            Api::Chat if is_openais && facts.schema_dialect == Some(SchemaDialect::OpenAi) => {
                facts.efforts = facts.efforts.without(Effort::Max);
            }
            Api::Gemini => facts.efforts = facts.efforts.without(Effort::None).without(Effort::Max),
            Api::Converse => {
                self.max_temperature = 1.0;
                facts.efforts = match self.vendor {
                    Vendor::Qwen => [Effort::Low, Effort::High].into_iter().collect(),
                    _ => facts.efforts.without(Effort::None).without(Effort::Minimal),
                };
            }
            Api::Chat | Api::Responses => {}
        }
        // A gateway makes its own choice of protocol.
        if api != Api::Chat || !is_openais || spec.body_sets_thinking() {
            facts.on_chat = OnChat::Everything;
        }
        if spec.body_sets_thinking() && facts.sampling == Sampling::WithoutThinking {
            facts.sampling = Sampling::Always;
        }
    }

    /// A model that the catalogue lacks is taken to be like its vendor's newer ones, until it refuses.
    fn assume_thinking_modes(&mut self, name: &str, api: Api) {
        use ThinkingMode::{Adaptive, Budget, Disabled};
        let facts = &mut self.facts;
        match api {
            _ if facts.thinking_modes.is_some() => {}
            Api::Anthropic => facts.thinking_modes = Some([Adaptive, Budget, Disabled].into_iter().collect()),
            Api::Gemini => {
                facts.thinking_modes = Some([Budget, Disabled].into_iter().collect());
                if name.contains("gemini-2") {
                    facts.efforts = Efforts::EMPTY;
                }
            }
            Api::Chat | Api::Responses | Api::Converse => {}
        }
    }
}

fn is_openai_reasoning_model(name: &str) -> bool {
    matches!(name.as_bytes(), [b'g', b'p', b't', b'-', b'5'..=b'9', ..] | [b'o', b'1'..=b'9', ..])
}
