//! What each family of models takes, from `catalogue.toml`, and how a model's name finds its family.

pub(crate) mod date;
mod effort;
mod facts;
mod read;
#[cfg(test)]
mod tests;

use std::sync::LazyLock;

pub use self::date::Date;
pub use self::effort::{Effort, Efforts, ThinkingMode, ThinkingModes};
pub use self::facts::{Facts, OnChat, Sampling, SchemaDialect};
use crate::text::suggest;
use crate::{Api, ModelSpec, preset};

/// The `family` of a model whose name only looks like one in the catalogue.
const NO_FAMILY: &str = "none";
/// The least `max_output_tokens` that Responses takes.
pub const LEAST_OUTPUT_ON_RESPONSES: u32 = 16;

/// A test reads the same text, and fails on any mistake in it.
static CATALOGUE: LazyLock<Catalogue> =
    LazyLock::new(|| Catalogue::new(read::families(include_str!("../../catalogue.toml")).unwrap_or_default()));

/// One name of a family.
struct Family {
    name: String,
    /// The name means this family at one provider only.
    only_at: Option<String>,
    facts: Facts,
}

/// Families by the first word of their names, and then longest first.
struct Catalogue(Vec<(String, Vec<Family>)>);

impl Catalogue {
    fn new(mut families: Vec<Family>) -> Self {
        families.sort_by_key(|family| std::cmp::Reverse(family.name.len()));
        let mut groups: Vec<(String, Vec<Family>)> = Vec::new();
        for family in families {
            let word = family.name.split(is_separator).next().unwrap_or_default();
            match groups.iter_mut().find(|(first, _)| first == word) {
                Some((_, group)) => group.push(family),
                None => groups.push((word.to_owned(), vec![family])),
            }
        }
        Self(groups)
    }

    /// The family whose name starts at the earliest word of `name`, as in `us.anthropic.claude-haiku-4-5-v1:0`.
    fn find(&self, name: &str, provider: Option<&str>) -> Option<&Family> {
        let is_here = |family: &Family| provider.zip(family.only_at.as_deref()).is_none_or(|(at, only)| at == only);
        let mut rest = name;
        loop {
            let (word, after) = rest.split_once(is_separator)?;
            let group = self.0.iter().find(|(first, _)| first.eq_ignore_ascii_case(word));
            let mut families = group.into_iter().flat_map(|(_, families)| families);
            if let Some(family) = families.find(|family| starts_with(rest, &family.name) && is_here(family)) {
                return Some(family);
            }
            rest = after;
        }
    }
}

fn is_separator(c: char) -> bool {
    !c.is_ascii_alphanumeric()
}

/// All separators read alike. A further version number makes another model: `opus-5-6` is no `opus-5`.
fn starts_with(name: &str, family: &str) -> bool {
    let Some((start, rest)) = name.split_at_checked(family.len()) else { return false };
    let same = |(a, b): (u8, u8)| a.eq_ignore_ascii_case(&b) || (is_separator(a.into()) && is_separator(b.into()));
    if !start.bytes().zip(family.bytes()).rev().all(same) || rest.starts_with(|c| !is_separator(c)) {
        return false;
    }
    let next = rest.strip_prefix(['-', '.', '_']).and_then(|rest| rest.split(is_separator).next()).unwrap_or_default();
    let is_version = matches!(next.len(), 1 | 2) && next.bytes().all(|byte| byte.is_ascii_digit());
    !(is_version && family.ends_with(|c: char| c.is_ascii_digit()))
}

impl ModelSpec {
    /// What the catalogue says of the model's family, under what its own table says. It allocates nothing.
    #[must_use]
    pub fn facts(&self) -> Facts {
        let family = match &self.family {
            Some(family) => CATALOGUE.find(family.trim(), None),
            // Local models are often named after those that they imitate, and a custom provider is sent no options.
            None => CATALOGUE
                .find(&self.name, Some(&self.provider))
                .filter(|_| preset(&self.provider).is_some_and(|preset| !preset.local)),
        };
        let mut facts = family.map_or(Facts::UNKNOWN, |family| family.facts);
        if matches!(&*self.provider, "azure" | "bedrock" | "vertex") {
            // A cloud retires models on days of its own.
            facts.retires = None;
        }
        for (key, value) in &self.overrides {
            // `Config::check` reports a value that cannot be read.
            _ = facts.set(key, value);
        }
        facts.thinks = self.thinks.unwrap_or(facts.thinks);
        facts
    }

    /// The written `reasoning_effort`.
    #[must_use]
    pub fn effort(&self) -> Option<Effort> {
        self.reasoning_effort.as_deref().map(Effort::of)
    }

    /// Whether `body` says how much to think, so that the catalogue cannot tell if the model does.
    #[must_use]
    pub fn body_sets_thinking(&self) -> bool {
        self.body.iter().any(|(field, json)| match field.as_str() {
            "reasoning" => json.contains("effort") || json.contains("enabled"),
            "additionalModelRequestFields" => json.contains("\"thinking\"") || json.contains("\"reasoning"),
            "outputConfig" => json.contains("\"effort\""),
            field => matches!(field, "reasoning_effort" | "thinking"),
        })
    }

    /// Whether its `family`, or without one its name, holds this word, which is in lower case.
    #[must_use]
    pub fn is_named(&self, word: &str) -> bool {
        let name = self.family.as_ref().unwrap_or(&self.name);
        name.as_bytes().windows(word.len()).any(|part| part.eq_ignore_ascii_case(word.as_bytes()))
    }

    /// The protocol, as far as the table tells. An address in a variable may change it.
    pub(crate) fn likely_api(&self) -> Option<Api> {
        // Claude keeps the rules of its own protocol in both clouds.
        if self.api.is_none() && matches!(&*self.provider, "bedrock" | "vertex") && self.is_named("claude") {
            return Some(Api::Anthropic);
        }
        let is_relay = self.base_url.as_ref().is_some_and(|url| !url.contains("api.openai.com"));
        let usual = || preset(&self.provider).map(|preset| preset.api);
        self.api.or_else(|| usual().map(|api| if api == Api::Responses && is_relay { Api::Chat } else { api }))
    }

    /// Whether its family thinks, at the written effort, with nothing on the wire to show it.
    #[must_use]
    pub fn thinks_unseen_on(&self, api: Option<Api>) -> bool {
        let facts = self.facts();
        let effort = self.effort().and_then(|written| facts.effort_for(written));
        let is_known = facts.thinks || facts.efforts != Efforts::ALL;
        is_known
            && self.thinks != Some(false)
            && facts.thinks_at(effort)
            && match api {
                Some(Api::Chat | Api::Converse) => !facts.shows_thinking,
                // A written effort asks for the thoughts too.
                Some(Api::Gemini) => effort.is_none(),
                Some(Api::Responses | Api::Anthropic) | None => false,
            }
    }

    /// The mistakes in `family` and in the keys that override the catalogue, each with its key.
    pub(crate) fn catalogue_mistakes(&self) -> Vec<(&'static str, String)> {
        let is_unknown = |name: &&str| !name.eq_ignore_ascii_case(NO_FAMILY) && CATALOGUE.find(name, None).is_none();
        let family = self.family.as_deref().map(str::trim).filter(is_unknown).map(|name| {
            let known = CATALOGUE.0.iter().flat_map(|(_, families)| families).map(|family| family.name.as_str());
            ("family", suggest::unknown("family", name, known.chain([NO_FAMILY])))
        });
        let mut facts = Facts::UNKNOWN;
        let overrides = self.overrides.iter().filter_map(|(key, value)| Some((*key, facts.set(key, value).err()?)));
        family.into_iter().chain(overrides).collect()
    }
}
