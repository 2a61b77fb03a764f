//! The built-in price list, behind the feature `prices`. It is in dollars.

use crate::{Config, ModelSpec, Price};

/// What the built-in prices may be used for, beside the written ones.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ListPrices {
    /// The feature is off, or the written prices are in another currency.
    Never,
    /// Nobody has said what the written prices are in, so a limit cannot count the two together.
    ForReports,
    Always,
}

impl ListPrices {
    /// Why a limit cannot use a listed price under [`Self::ForReports`].
    pub const MIXED: &str = "its built-in price is in dollars, and the written prices may not be: write \
                             `currency = \"USD\"` at the top of resilience.toml if they are, or else give it a `price`";

    pub(crate) fn under(config: Option<&Config>) -> Self {
        if !cfg!(feature = "prices") {
            return Self::Never;
        }
        // Nothing is the same in every currency.
        let costs = |price: Price| price.input > 0.0 || price.output > 0.0;
        let has_written = |config: &Config| config.models.values().any(|spec| spec.price.is_some_and(costs));
        match config.and_then(|config| config.currency.as_ref()) {
            Some(code) if !code.eq_ignore_ascii_case("USD") => Self::Never,
            None if config.is_some_and(has_written) => Self::ForReports,
            _ => Self::Always,
        }
    }
}

/// The tokens of one request. `input` includes the other two kinds of input.
#[derive(Clone, Copy, Debug, Default)]
pub struct Tokens {
    pub input: u64,
    pub cached: u64,
    pub cache_write: u64,
    pub output: u64,
}

impl ModelSpec {
    /// What a request costs today by the built-in list, at the rate for its length; `None` if the model is not listed.
    #[must_use]
    pub fn listed_cost(&self, tokens: Tokens) -> Option<f64> {
        let cost = look_up(self, tokens)?;
        // The list also has models that are billed by something other than tokens.
        let is_priced = || look_up(self, Tokens { input: 1, output: 1, ..Tokens::default() }) > Some(0.0);
        (cost > 0.0 || self.name.ends_with(":free") || is_priced()).then_some(cost)
    }
}

#[cfg(not(feature = "prices"))]
fn look_up(_: &ModelSpec, _: Tokens) -> Option<f64> {
    None
}

#[cfg(feature = "prices")]
fn look_up(spec: &ModelSpec, tokens: Tokens) -> Option<f64> {
    use genai_prices::{PriceRequest, Usage, UsageKey};

    let provider = match spec.provider.as_str() {
        "gemini" | "vertex" => "google",
        "xai" => "x-ai",
        "bedrock" => "aws",
        same @ ("openai" | "azure" | "anthropic" | "deepseek" | "openrouter" | "groq" | "mistral" | "together"
        | "fireworks") => same,
        // Whoever runs any other server chooses its models' names, and their prices.
        _ => return None,
    };
    let cached = tokens.cached.min(tokens.input);
    let usage = Usage::from([
        (UsageKey::INPUT_TOKENS, tokens.input as f64),
        (UsageKey::CACHE_READ_TOKENS, cached as f64),
        (UsageKey::CACHE_WRITE_TOKENS, tokens.cache_write.min(tokens.input - cached) as f64),
        (UsageKey::OUTPUT_TOKENS, tokens.output as f64),
    ]);
    let mut request = PriceRequest::new(&spec.name, &usage).with_provider_id(provider);
    if let Some((field, tier)) = spec.body.iter().find(|(field, _)| field == "service_tier") {
        request = request.with_price_context(field, tier.trim_matches('"'));
    }
    genai_prices::calculate(&request).ok().map(|price| price.total_price)
}
