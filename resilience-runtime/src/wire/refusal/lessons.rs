//! What one model's refusals have taught.

use std::cell::LazyCell;
use std::hash::{DefaultHasher, Hash as _, Hasher as _};
use std::sync::OnceLock;

use arc_swap::ArcSwap;
use resilience_policy::{Effort, Efforts, OnChat, Sampling, Structured, ThinkingMode, ThinkingModes};

use crate::wire::capabilities::Capabilities;
use crate::wire::{ChatRequest, native};

/// The most lessons about single schemas or conversations. The oldest go first, and can be learned again.
const MOST_NARROW: usize = 512;

/// A change to a model's capabilities. Making one twice is the same as making it once, since many calls learn the
/// same thing at the same time.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(in crate::wire) enum Change {
    NoTemperature,
    MaxTemperature(f64),
    NoTopP,
    NoTopPWithTemperature,
    NoStop,
    NoSeed,
    OutputLimit(u32),
    LeastOutput(u32),
    MaxCompletionTokens(bool),
    Efforts(Efforts),
    NoMode(ThinkingMode),
    NoModes,
    ToolsWithoutThinking,
    Structured(Structured),
    NoFormatWithTools,
    NoStrictTools,
    NoForcedTools,
    NoForbiddenTools,
    NoLimitOnToolCalls,
    NoStreamOptions,
    NoPromptCaching,
    NoReasoning,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Lesson {
    change: Change,
    scope: Scope,
}

/// The requests that a lesson holds for. One schema that is too large says nothing about the others.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Scope {
    Model,
    /// A function's own `reasoning_effort`, or the lack of one.
    Effort(Option<Effort>),
    Schemas(u64),
    Conversation(u64),
}

impl Lesson {
    pub(in crate::wire) fn lowers_output_limit(&self) -> bool {
        matches!(self.change, Change::OutputLimit(_))
    }

    pub(in crate::wire) fn for_model(change: Change) -> Self {
        Self { change, scope: Scope::Model }
    }

    pub(in crate::wire) fn for_effort(change: Change, chat: &ChatRequest<'_>) -> Self {
        Self { change, scope: Scope::Effort(chat.parameters.effort) }
    }

    pub(in crate::wire) fn for_schemas(change: Change, chat: &ChatRequest<'_>) -> Self {
        Self { change, scope: Scope::Schemas(schemas(chat)) }
    }

    pub(in crate::wire) fn for_conversation(change: Change, origin: &str, chat: &ChatRequest<'_>) -> Option<Self> {
        Some(Self { change, scope: Scope::Conversation(conversation(origin, chat)?) })
    }
}

/// Empty until the first refusal, so that a healthy model's requests pay for one atomic load.
#[derive(Default)]
pub(in crate::wire) struct Lessons(OnceLock<ArcSwap<Vec<Lesson>>>);

impl Lessons {
    pub(in crate::wire) fn is_empty(&self) -> bool {
        self.0.get().is_none()
    }

    pub(in crate::wire) fn add(&self, new: &[Lesson]) {
        self.0.get_or_init(ArcSwap::default).rcu(|known| {
            let mut all: Vec<_> = known.iter().filter(|lesson| !new.contains(lesson)).chain(new).copied().collect();
            let oldest_narrow =
                all.iter().position(|lesson| matches!(lesson.scope, Scope::Schemas(_) | Scope::Conversation(_)));
            if all.len() > MOST_NARROW {
                all.remove(oldest_narrow.unwrap_or_default());
            }
            all
        });
    }

    pub(in crate::wire) fn remove(&self, wrong: &[Lesson]) {
        if let Some(lessons) = self.0.get() {
            lessons.rcu(|known| known.iter().filter(|lesson| !wrong.contains(lesson)).copied().collect::<Vec<_>>());
        }
    }

    /// `capabilities` with every lesson that holds for this request.
    pub(in crate::wire) fn apply(
        &self,
        mut capabilities: Capabilities,
        origin: &str,
        chat: &ChatRequest<'_>,
    ) -> Capabilities {
        let Some(lessons) = self.0.get() else { return capabilities };
        let (schemas, conversation) = (LazyCell::new(|| schemas(chat)), LazyCell::new(|| conversation(origin, chat)));
        for lesson in lessons.load().iter() {
            let holds = match lesson.scope {
                Scope::Model => true,
                Scope::Effort(effort) => effort == chat.parameters.effort,
                Scope::Schemas(these) => these == *schemas,
                Scope::Conversation(this) => Some(this) == *conversation,
            };
            if holds {
                lesson.change.make(&mut capabilities);
            }
        }
        capabilities
    }
}

impl Change {
    fn make(self, capabilities: &mut Capabilities) {
        let facts = &mut capabilities.facts;
        match self {
            Self::NoTemperature => facts.sampling = Sampling::Never,
            Self::MaxTemperature(most) => capabilities.max_temperature = capabilities.max_temperature.min(most),
            Self::NoTopP => capabilities.top_p = false,
            Self::NoTopPWithTemperature => capabilities.top_p_with_temperature = false,
            Self::NoStop => capabilities.stop = false,
            Self::NoSeed => capabilities.seed = None,
            Self::OutputLimit(most) => facts.output_limit = Some(facts.output_limit.unwrap_or(most).min(most)),
            Self::LeastOutput(least) => capabilities.least_output = capabilities.least_output.max(least),
            Self::MaxCompletionTokens(is_the_name) => capabilities.chat.max_completion_tokens = is_the_name,
            Self::Efforts(efforts) => {
                facts.efforts = efforts.iter().filter(|one| facts.efforts.contains(*one)).collect()
            }
            Self::NoMode(mode) => {
                facts.thinking_modes = facts.thinking_modes.map(|modes| modes.without(mode));
                if mode == ThinkingMode::Disabled {
                    // A model that cannot stop thinking seldom takes the next lowest effort either.
                    facts.efforts = facts.efforts.without(Effort::Minimal);
                }
            }
            Self::NoModes => facts.thinking_modes = Some(ThinkingModes::default()),
            Self::ToolsWithoutThinking => (facts.on_chat, facts.thinks) = (OnChat::ToolsWithoutThinking, true),
            Self::Structured(_) if capabilities.structured == Structured::Prompt => {}
            Self::Structured(structured) => capabilities.structured = structured,
            Self::NoFormatWithTools => capabilities.format_with_tools = false,
            Self::NoStrictTools => capabilities.strict_tools = false,
            Self::NoForcedTools => capabilities.forces_tools = false,
            Self::NoForbiddenTools => capabilities.forbids_tools = false,
            Self::NoLimitOnToolCalls => capabilities.limits_tool_calls = false,
            Self::NoStreamOptions => capabilities.chat.stream_options = false,
            Self::NoPromptCaching => (capabilities.prompt_caching, capabilities.marks_prefix) = (false, false),
            Self::NoReasoning => capabilities.takes_reasoning = false,
        }
    }
}

fn schemas(chat: &ChatRequest<'_>) -> u64 {
    let mut hasher = DefaultHasher::new();
    let shapes = chat.output.into_iter().chain(chat.tools.iter().map(|tool| tool.parameters));
    shapes.for_each(|shape| shape.plain().hash(&mut hasher));
    hasher.finish()
}

/// A conversation is known by its first signed turn, which every later request repeats.
fn conversation(origin: &str, chat: &ChatRequest<'_>) -> Option<u64> {
    let mut hasher = DefaultHasher::new();
    chat.messages.iter().find_map(|message| native::items_of(origin, message))?.to_string().hash(&mut hasher);
    Some(hasher.finish())
}
