//! The providers that are known by name.

/// A wire protocol.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Api {
    Chat,
    Responses,
    Anthropic,
    Gemini,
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

/// Every value of `provider`, apart from `custom:NAME`.
pub fn provider_names() -> impl Iterator<Item = &'static str> {
    [
        "openai",
        "azure",
        "anthropic",
        "gemini",
        "deepseek",
        "openrouter",
        "groq",
        "mistral",
        "xai",
        "together",
        "fireworks",
        "ollama",
        "llamacpp",
        "vllm",
        "litellm",
        "compatible",
    ]
    .into_iter()
}
