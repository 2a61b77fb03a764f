//! Turns the name of a model or a provider into what it stands for.

use crate::text::{shown, suggest};
use crate::{Config, ModelSpec, provider_names};

const CUSTOM: &str = "custom:";
/// Room for any cloud's resource name, or the path of a local model's file.
const MAX_NAME_BYTES: usize = 512;

/// The provider as it is stored.
pub(crate) fn normal_provider(text: &str) -> String {
    text.trim().to_lowercase()
}

/// What is wrong with the name of a provider, if anything.
pub(crate) fn unknown_provider(text: &str) -> Option<String> {
    let provider = normal_provider(text);
    match provider.as_str() {
        "custom" | CUSTOM => Some("a custom provider needs the name it is registered under: `custom:NAME`".to_owned()),
        "google" => Some("unknown provider `google`: did you mean `gemini`?".to_owned()),
        "aws" | "amazon" => Some(format!("unknown provider `{provider}`: did you mean `bedrock`?")),
        "gcp" | "vertex_ai" | "vertexai" => Some(format!("unknown provider `{provider}`: did you mean `vertex`?")),
        name if name.starts_with(CUSTOM) || provider_names().any(|known| known == name) => None,
        _ => Some(suggest::unknown("provider", text, provider_names())),
    }
}

/// A name may come from an expression, and goes into logs, errors and URLs. No message repeats it.
fn check_name(text: &str) -> Result<(), String> {
    if text.len() > MAX_NAME_BYTES {
        return Err(format!("a model's name has at most {MAX_NAME_BYTES} bytes, and this one has {}", text.len()));
    }
    // Besides control characters, those that are invisible, break a line or turn its direction.
    let is_hidden = |c: &char| {
        c.is_control() || matches!(c, '\u{200b}'..='\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
    };
    match text.trim().chars().find(is_hidden) {
        Some(c) => Err(format!("a model's name holds the control character U+{:04X}; remove it", u32::from(c))),
        None => Ok(()),
    }
}

impl ModelSpec {
    /// Checks that `name` is fit to be shown and sent.
    ///
    /// # Errors
    /// A message with the fix, when it is too long or holds a control character.
    pub fn check_name(&self) -> Result<(), String> {
        check_name(&self.name)
    }

    /// Reads `"provider/name"` or `"custom:NAME/name"`. The model's name may hold further slashes.
    ///
    /// # Errors
    /// A message with the fix, when either part is missing, the provider is unknown or the text is no name.
    pub fn from_shorthand(text: &str) -> Result<Self, String> {
        check_name(text)?;
        let parts = text.split_once('/').map(|(provider, name)| (provider.trim(), name.trim()));
        let Some((provider, name)) = parts.filter(|(provider, name)| !provider.is_empty() && !name.is_empty()) else {
            return Err(format!(
                "`{}` does not name a model: write \"provider/name\", as in \"openai/gpt-6-luna\"",
                shown(text)
            ));
        };
        match unknown_provider(provider) {
            Some(message) => Err(message),
            None => Ok(Self { provider: normal_provider(provider), name: name.to_owned(), ..Self::default() }),
        }
    }
}

impl Config {
    /// The model that an alias or `"provider/name"` stands for.
    pub(crate) fn model(&self, label: &str) -> Result<ModelSpec, String> {
        if let Some(spec) = self.models.get(label) {
            return Ok(ModelSpec { provider: normal_provider(&spec.provider), ..spec.clone() });
        }
        if label.contains('/') {
            return ModelSpec::from_shorthand(label);
        }
        Err(format!(
            "{} A model is a `[models.NAME]` table of resilience.toml, a model added to the client, or \"provider/name\"",
            suggest::unknown("model", label, self.models.keys().chain(self.pools.keys()).map(String::as_str)),
        ))
    }
}
