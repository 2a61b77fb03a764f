//! How a request differed from what was written.

use std::fmt;

use serde::{Serialize, Serializer};

/// One way in which a request was changed to suit its model.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Adaptation {
    /// The model takes no temperature, or none while it thinks.
    TemperatureLeftOut,
    /// The temperature was over the model's highest.
    TemperatureLowered,
    /// The token limit was over the model's highest.
    MaxTokensLowered,
    /// The token limit was under the model's lowest.
    MaxTokensRaised,
    /// The token limit went under its other name on Chat Completions.
    MaxTokensRenamed,
    /// The model was told the nearest effort that it takes.
    ReasoningEffortChanged,
    /// The model takes no effort.
    ReasoningEffortLeftOut,
    /// Thinking was asked for in another mode, or not at all.
    ThinkingChanged,
    /// The output's schema went into the prompt. The answer was still checked against it.
    SchemaInPrompt,
    /// The tools were not marked as strict. Their arguments were still checked.
    StrictToolsLeftOut,
    /// The model was not told `tool_choice` or `parallel_tools`. Its reply was still held to them.
    ToolOptionLeftOut,
    /// The stream was not asked for its usage.
    StreamOptionsLeftOut,
    /// The provider was not asked to cache the prompt.
    PromptCachingLeftOut,
    /// The signed or encrypted reasoning of earlier turns was not sent back.
    EarlierReasoningLeftOut,
    /// The model takes no `top_p`, none while it thinks, or none beside a temperature.
    TopPLeftOut,
    /// The model takes no seed.
    SeedLeftOut,
    /// The model was not told every `stop` sequence. Its answer was still cut at the first.
    StopLeftOut,
    /// The function's `body` is written for the first model's protocol, and this model speaks another.
    BodyLeftOut,
}

const ALL: [(Adaptation, &str); 18] = [
    (Adaptation::TemperatureLeftOut, "`temperature` left out"),
    (Adaptation::TemperatureLowered, "`temperature` lowered"),
    (Adaptation::MaxTokensLowered, "`max_tokens` lowered"),
    (Adaptation::MaxTokensRaised, "`max_tokens` raised"),
    (Adaptation::MaxTokensRenamed, "`max_tokens` renamed"),
    (Adaptation::ReasoningEffortChanged, "`reasoning_effort` changed"),
    (Adaptation::ReasoningEffortLeftOut, "`reasoning_effort` left out"),
    (Adaptation::ThinkingChanged, "thinking mode changed"),
    (Adaptation::SchemaInPrompt, "schema moved into the prompt"),
    (Adaptation::StrictToolsLeftOut, "tools not strict"),
    (Adaptation::ToolOptionLeftOut, "`tool_choice` or `parallel_tools` left out"),
    (Adaptation::StreamOptionsLeftOut, "`stream_options` left out"),
    (Adaptation::PromptCachingLeftOut, "`prompt_caching` left out"),
    (Adaptation::EarlierReasoningLeftOut, "earlier reasoning left out"),
    (Adaptation::TopPLeftOut, "`top_p` left out"),
    (Adaptation::SeedLeftOut, "`seed` left out"),
    (Adaptation::StopLeftOut, "`stop` left out"),
    (Adaptation::BodyLeftOut, "the function's `body` left out"),
];

/// The [`Adaptation`]s of one request. It serializes as a list of their names.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Adaptations(pub(crate) u32);

impl Adaptations {
    /// Whether the request went as it was written.
    #[must_use]
    pub fn is_empty(self) -> bool {
        self.0 == 0
    }

    /// Whether this is one of them.
    #[must_use]
    pub fn contains(self, adaptation: Adaptation) -> bool {
        self.0 & (1 << adaptation as u32) != 0
    }

    /// Each of them.
    pub fn iter(self) -> impl Iterator<Item = Adaptation> {
        ALL.into_iter().map(|(adaptation, _)| adaptation).filter(move |adaptation| self.contains(*adaptation))
    }

    pub(crate) fn add_if(&mut self, happened: bool, adaptation: Adaptation) {
        self.0 |= u32::from(happened) << adaptation as u32;
    }
}

impl fmt::Display for Adaptations {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let words: Vec<_> = ALL.iter().filter(|(one, _)| self.contains(*one)).map(|(_, words)| *words).collect();
        f.pad(&words.join(", "))
    }
}

impl fmt::Debug for Adaptations {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.iter()).finish()
    }
}

impl Serialize for Adaptations {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.iter().collect::<Vec<_>>().serialize(serializer)
    }
}
