//! The providers that are known by name, as one table.

/// A wire protocol.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Api {
    Chat,
    Responses,
    Anthropic,
    Gemini,
    /// Amazon Bedrock's own.
    Converse,
}

impl Api {
    /// The protocol's name inside stored digests, which must never change.
    #[must_use]
    pub const fn stored_name(self) -> &'static str {
        match self {
            Self::Chat => "Chat",
            Self::Responses => "Responses",
            Self::Anthropic => "Anthropic",
            Self::Gemini => "Gemini",
            Self::Converse => "Converse",
        }
    }
}

/// The best way in which a model can be told a schema.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Structured {
    /// It takes a JSON Schema.
    Schema,
    /// It has a JSON mode, so the schema goes into the prompt.
    Json,
    /// It has neither.
    Prompt,
}

/// Where a provider is, how it is paid, and how it departs from its protocol.
#[derive(Clone, Copy, Debug)]
pub struct Preset {
    pub name: &'static str,
    pub api: Api,
    pub base_url: Option<&'static str>,
    pub base_url_env: Option<&'static str>,
    /// Added to a base URL that does not end in a version, as the provider's own SDK does.
    pub version_path: &'static str,
    /// In order of precedence.
    pub key_env: &'static [&'static str],
    /// Read after `key_env`, and sent as a bearer token whatever header a key would go in.
    pub token_env: Option<&'static str>,
    /// The vendor's own domains, which are sent the key, the token and `optional_headers`. One that starts with `-`
    /// follows a region's name, and `*` stands for a region of AWS. A server that users host themselves has none, and
    /// those go to any address.
    pub domains: &'static [&'static str],
    pub needs_key: bool,
    /// It runs models itself, and may have to load one before it answers.
    pub local: bool,
    /// Pairs of a header and the variable that fills it, if set.
    pub optional_headers: &'static [(&'static str, &'static str)],
    /// The variable in which its SDK takes further headers, as lines of `Name: value`.
    pub headers_env: Option<&'static str>,
    pub structured: Structured,
    /// The server turns a schema into a grammar, and does not show it to the model.
    pub grammar: bool,
    /// It takes schemas that the strict dialect cannot express, such as those of maps and tuples.
    pub any_schema: bool,
    /// A response format leaves the model free to call tools.
    pub format_with_tools: bool,
    pub strict_tools: bool,
    pub images: bool,
    pub pdfs: bool,
    pub embeddings: Option<Embeddings>,
    pub chat: ChatQuirks,
}

/// What one request for embeddings may hold.
#[derive(Clone, Copy, Debug)]
pub struct Embeddings {
    pub texts: usize,
    /// Providers count tokens, and no token is shorter than a byte.
    pub bytes: usize,
    pub dimensions_field: &'static str,
}

/// The differences among servers that speak Chat Completions.
#[derive(Clone, Copy, Debug)]
pub struct ChatQuirks {
    /// The token limit is `max_completion_tokens`, not `max_tokens`.
    pub max_completion_tokens: bool,
    /// A stream has usage only if `stream_options` asks for it. The others send it anyway, and may refuse the field.
    pub stream_options: bool,
    /// Every assistant turn needs `reasoning_content` once the request has tools.
    pub reasoning_in_history: bool,
    /// A PDF is a `document_url` part, not a `file`.
    pub document_url: bool,
    /// Prompt caching is asked for with `cache_control`.
    pub cache_control: bool,
    /// Thinking is turned off in a `thinking` field, not by an effort.
    pub thinking_field: bool,
}

const CHAT: ChatQuirks = ChatQuirks {
    max_completion_tokens: false,
    stream_options: true,
    reasoning_in_history: false,
    document_url: false,
    cache_control: false,
    thinking_field: false,
};
const USAGE_UNASKED: ChatQuirks = ChatQuirks { stream_options: false, ..CHAT };
const BATCH: Embeddings = Embeddings { texts: 128, bytes: 300_000, dimensions_field: "dimensions" };

const HOSTED: Preset = Preset {
    name: "",
    api: Api::Chat,
    base_url: None,
    base_url_env: None,
    version_path: "/v1",
    key_env: &[],
    token_env: None,
    domains: &[],
    needs_key: true,
    local: false,
    optional_headers: &[],
    headers_env: None,
    structured: Structured::Schema,
    grammar: false,
    any_schema: false,
    format_with_tools: false,
    strict_tools: false,
    images: true,
    pdfs: false,
    embeddings: Some(BATCH),
    chat: CHAT,
};
const SELF_HOSTED: Preset = Preset { needs_key: false, grammar: true, any_schema: true, ..HOSTED };
const LOCAL: Preset = Preset { local: true, ..SELF_HOSTED };
const FIRST_PARTY: Preset = Preset { format_with_tools: true, strict_tools: true, pdfs: true, ..HOSTED };
const GPT: Preset = Preset {
    version_path: "",
    embeddings: Some(Embeddings { texts: 2048, ..BATCH }),
    chat: ChatQuirks { max_completion_tokens: true, ..CHAT },
    ..FIRST_PARTY
};

/// Not all of `azure.com`, where any customer can run a server.
const AZURE_DOMAINS: &[&str] = &[
    "openai.azure.com",
    "cognitiveservices.azure.com",
    "services.ai.azure.com",
    "models.ai.azure.com",
    "inference.ai.azure.com",
    "api.cognitive.microsoft.com",
    "openai.azure.us",
    "cognitiveservices.azure.us",
    "services.ai.azure.us",
    "api.cognitive.microsoft.us",
    "openai.azure.cn",
    "cognitiveservices.azure.cn",
    "api.cognitive.azure.cn",
];
/// Not all of `googleapis.com`, which has customers' buckets. All but the first are Vertex AI's.
const GOOGLE_DOMAINS: &[&str] = &[
    "generativelanguage.googleapis.com",
    "aiplatform.googleapis.com",
    "-aiplatform.googleapis.com",
    "aiplatform.us.rep.googleapis.com",
    "aiplatform.eu.rep.googleapis.com",
];
const VERTEX_DOMAINS: &[&str] = GOOGLE_DOMAINS.split_at(1).1;
/// Not all of `amazonaws.com`, which has customers' buckets and servers.
const BEDROCK_DOMAINS: &[&str] = &[
    "bedrock-runtime.*.amazonaws.com",
    "bedrock-runtime.*.api.aws",
    "bedrock-runtime.*.vpce.amazonaws.com",
    "bedrock-runtime-fips.*.amazonaws.com",
    "bedrock-runtime-fips.*.vpce.amazonaws.com",
];

const PRESETS: &[Preset] = &[
    Preset {
        name: "openai",
        api: Api::Responses,
        base_url: Some("https://api.openai.com/v1"),
        base_url_env: Some("OPENAI_BASE_URL"),
        key_env: &["OPENAI_API_KEY"],
        domains: &["openai.com"],
        optional_headers: &[("openai-organization", "OPENAI_ORG_ID"), ("openai-project", "OPENAI_PROJECT_ID")],
        headers_env: Some("OPENAI_CUSTOM_HEADERS"),
        ..GPT
    },
    Preset {
        name: "azure",
        base_url_env: Some("AZURE_OPENAI_ENDPOINT"),
        key_env: &["AZURE_OPENAI_API_KEY"],
        domains: AZURE_DOMAINS,
        token_env: Some("AZURE_OPENAI_AD_TOKEN"),
        ..GPT
    },
    Preset {
        name: "anthropic",
        api: Api::Anthropic,
        base_url: Some("https://api.anthropic.com"),
        base_url_env: Some("ANTHROPIC_BASE_URL"),
        key_env: &["ANTHROPIC_API_KEY"],
        domains: &["anthropic.com"],
        token_env: Some("ANTHROPIC_AUTH_TOKEN"),
        headers_env: Some("ANTHROPIC_CUSTOM_HEADERS"),
        embeddings: None,
        ..FIRST_PARTY
    },
    Preset {
        name: "gemini",
        api: Api::Gemini,
        base_url: Some("https://generativelanguage.googleapis.com"),
        base_url_env: Some("GOOGLE_GEMINI_BASE_URL"),
        version_path: "/v1beta/openai",
        key_env: &["GOOGLE_API_KEY", "GEMINI_API_KEY"],
        domains: GOOGLE_DOMAINS,
        strict_tools: false,
        embeddings: Some(Embeddings { texts: 100, ..BATCH }),
        ..FIRST_PARTY
    },
    Preset {
        name: "bedrock",
        api: Api::Converse,
        base_url_env: Some("AWS_ENDPOINT_URL_BEDROCK_RUNTIME"),
        version_path: "/openai/v1",
        key_env: &["AWS_BEARER_TOKEN_BEDROCK"],
        domains: BEDROCK_DOMAINS,
        structured: Structured::Prompt,
        embeddings: Some(Embeddings { texts: 96, ..BATCH }),
        ..FIRST_PARTY
    },
    Preset {
        name: "vertex",
        api: Api::Gemini,
        base_url_env: Some("GOOGLE_VERTEX_BASE_URL"),
        // Not `GOOGLE_API_KEY`, which is seldom good for Vertex AI and would hide the machine's own credentials.
        key_env: &["GOOGLE_VERTEX_API_KEY"],
        token_env: Some("GOOGLE_OAUTH_ACCESS_TOKEN"),
        domains: VERTEX_DOMAINS,
        embeddings: Some(Embeddings { texts: 1, ..BATCH }),
        ..FIRST_PARTY
    },
    Preset {
        name: "deepseek",
        base_url: Some("https://api.deepseek.com"),
        base_url_env: Some("DEEPSEEK_API_BASE"),
        version_path: "",
        key_env: &["DEEPSEEK_API_KEY"],
        domains: &["deepseek.com"],
        structured: Structured::Json,
        images: false,
        embeddings: None,
        chat: ChatQuirks { reasoning_in_history: true, thinking_field: true, ..CHAT },
        ..HOSTED
    },
    Preset {
        name: "openrouter",
        base_url: Some("https://openrouter.ai/api/v1"),
        base_url_env: Some("OPENROUTER_API_BASE"),
        version_path: "",
        key_env: &["OPENROUTER_API_KEY"],
        domains: &["openrouter.ai"],
        pdfs: true,
        chat: ChatQuirks { cache_control: true, ..USAGE_UNASKED },
        ..HOSTED
    },
    Preset {
        name: "groq",
        base_url: Some("https://api.groq.com"),
        base_url_env: Some("GROQ_BASE_URL"),
        version_path: "/openai/v1",
        key_env: &["GROQ_API_KEY"],
        domains: &["groq.com"],
        structured: Structured::Json,
        embeddings: None,
        chat: USAGE_UNASKED,
        ..HOSTED
    },
    Preset {
        name: "mistral",
        base_url: Some("https://api.mistral.ai/v1"),
        base_url_env: Some("MISTRAL_API_BASE"),
        key_env: &["MISTRAL_API_KEY"],
        domains: &["mistral.ai"],
        pdfs: true,
        embeddings: Some(Embeddings { bytes: 16_000, dimensions_field: "output_dimension", ..BATCH }),
        chat: ChatQuirks { document_url: true, ..USAGE_UNASKED },
        ..HOSTED
    },
    Preset {
        name: "xai",
        base_url: Some("https://api.x.ai/v1"),
        base_url_env: Some("XAI_API_BASE"),
        key_env: &["XAI_API_KEY"],
        domains: &["x.ai"],
        embeddings: None,
        ..HOSTED
    },
    Preset {
        name: "together",
        base_url: Some("https://api-inference.together.ai/v1"),
        base_url_env: Some("TOGETHER_BASE_URL"),
        key_env: &["TOGETHER_API_KEY"],
        domains: &["together.ai", "together.xyz"],
        grammar: true,
        any_schema: true,
        chat: USAGE_UNASKED,
        ..HOSTED
    },
    Preset {
        name: "fireworks",
        base_url: Some("https://api.fireworks.ai/inference/v1"),
        base_url_env: Some("FIREWORKS_BASE_URL"),
        key_env: &["FIREWORKS_API_KEY"],
        domains: &["fireworks.ai"],
        grammar: true,
        any_schema: true,
        chat: USAGE_UNASKED,
        ..HOSTED
    },
    Preset {
        name: "ollama",
        base_url: Some("http://localhost:11434/v1"),
        base_url_env: Some("OLLAMA_HOST"),
        key_env: &["OLLAMA_API_KEY"],
        ..LOCAL
    },
    Preset { name: "llamacpp", base_url: Some("http://localhost:8080/v1"), ..LOCAL },
    Preset {
        name: "vllm",
        base_url: Some("http://localhost:8000/v1"),
        base_url_env: Some("HOSTED_VLLM_API_BASE"),
        key_env: &["HOSTED_VLLM_API_KEY"],
        ..LOCAL
    },
    Preset {
        name: "litellm",
        base_url: Some("http://localhost:4000/v1"),
        base_url_env: Some("LITELLM_PROXY_API_BASE"),
        key_env: &["LITELLM_PROXY_API_KEY"],
        needs_key: false,
        pdfs: true,
        ..HOSTED
    },
    Preset { name: "compatible", version_path: "", ..SELF_HOSTED },
];

/// The preset with this name, which is in lower case.
#[must_use]
pub fn preset(name: &str) -> Option<&'static Preset> {
    PRESETS.iter().find(|preset| preset.name == name)
}

/// Every value of `provider`, apart from `custom:NAME`.
pub fn provider_names() -> impl Iterator<Item = &'static str> {
    PRESETS.iter().map(|preset| preset.name)
}
