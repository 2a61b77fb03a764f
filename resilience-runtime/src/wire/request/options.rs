//! Turns what was written into what one model takes, and notes the differences.

use resilience_policy::{Api, Effort, Efforts, OnChat, Structured, ThinkingMode};

use super::sampling::Sampling;
use super::{Json, Model};
use crate::types::{Adaptation, Adaptations, Role};
use crate::wire::capabilities::Capabilities;
use crate::wire::{ChatRequest, native};

/// Anthropic's protocol requires a limit, and counts thinking towards it. Without one, Bedrock holds quota for the
/// longest answer that the model could give.
const ANTHROPIC_MAX_TOKENS: u32 = 8192;
const ANTHROPIC_MAX_TOKENS_WHILE_THINKING: u32 = 32_000;
const ANTHROPIC_LEAST_BUDGET: u32 = 1024;
const GEMINI_LEAST_BUDGET: u32 = 128;

/// The options of one request, as they are sent.
pub(super) struct Options<'a> {
    /// The model's, with what refusals have taught.
    pub(super) capabilities: &'a Capabilities,
    temperature: Option<f64>,
    sampling: Option<Box<Sampling>>,
    pub(super) max_tokens: Option<u32>,
    /// For the protocol's field for an effort.
    pub(super) effort: Option<&'a str>,
    pub(super) thinking: Option<ThinkingMode>,
    /// The tokens of [`ThinkingMode::Budget`].
    pub(super) budget: u32,
    pub(super) adaptations: Adaptations,
}

impl<'a> Options<'a> {
    pub(super) fn new(model: &'a Model, capabilities: &'a Capabilities, chat: &ChatRequest<'_>) -> Self {
        let facts = &capabilities.facts;
        let must_not_think = facts.on_chat == OnChat::ToolsWithoutThinking && !chat.tools.is_empty();
        let effort = if must_not_think { Some(Effort::None) } else { model.effort };
        // On Converse, the lowest effort would turn thinking on.
        let is_off_unasked =
            capabilities.rules == Api::Converse && !facts.thinks && !facts.efforts.contains(Effort::None);
        let effort = effort.filter(|wanted| *wanted != Effort::None || !is_off_unasked);
        let effort = effort.and_then(|wanted| facts.effort_for(wanted));
        let mut is_thinking = facts.thinks_at(effort);
        let mut this = Self {
            capabilities,
            temperature: None,
            sampling: None,
            max_tokens: None,
            effort: None,
            thinking: None,
            budget: 0,
            adaptations: Adaptations::default(),
        };
        this.limit_tokens(model, chat, is_thinking);
        if let Some(effort) = effort {
            this.think(model, chat, effort);
            is_thinking &= capabilities.rules != Api::Anthropic || this.thinking.is_some() || facts.thinks;
        }
        if effort != model.effort && (model.effort.is_some() || facts.thinks) {
            this.adaptations.add_if(effort.is_some(), Adaptation::ReasoningEffortChanged);
            this.adaptations.add_if(effort.is_none(), Adaptation::ReasoningEffortLeftOut);
        }
        if let Some(written) = chat.parameters.temperature {
            this.temperature = facts.takes_temperature(is_thinking).then(|| written.min(capabilities.max_temperature));
            if this.temperature != Some(written) && !model.body_sets("temperature") {
                this.adaptations.add_if(this.temperature.is_some(), Adaptation::TemperatureLowered);
                this.adaptations.add_if(this.temperature.is_none(), Adaptation::TemperatureLeftOut);
            }
        }
        let has_temperature = this.temperature.is_some();
        this.sampling =
            Sampling::new(chat.parameters, capabilities, is_thinking, has_temperature, &mut this.adaptations);
        this
    }

    /// Writes the temperature, and the settings that stand beside it in every protocol.
    pub(super) fn encode_sampling<'j>(&self, api: Api, json: &'j mut Json) -> &'j mut Json {
        json.optional(r#""temperature":"#, self.temperature);
        if let Some(sampling) = &self.sampling {
            sampling.encode(api, json);
        }
        json
    }

    fn limit_tokens(&mut self, model: &Model, chat: &ChatRequest<'_>, is_thinking: bool) {
        let most = self.capabilities.facts.output_limit.unwrap_or(u32::MAX);
        let Some(written) = chat.parameters.max_tokens else {
            let usual = if is_thinking { ANTHROPIC_MAX_TOKENS_WHILE_THINKING } else { ANTHROPIC_MAX_TOKENS };
            self.max_tokens = matches!(model.api, Api::Anthropic | Api::Converse).then(|| usual.min(most));
            return;
        };
        let tokens = written.max(self.capabilities.least_output).min(most);
        self.max_tokens = Some(tokens);
        if model.token_limit_in_body.is_none() {
            self.adaptations.add_if(tokens < written, Adaptation::MaxTokensLowered);
            self.adaptations.add_if(tokens > written, Adaptation::MaxTokensRaised);
        }
    }

    /// Says `effort` in the protocol's way: in its field, by a mode, or both.
    fn think(&mut self, model: &'a Model, chat: &ChatRequest<'_>, effort: Effort) {
        use ThinkingMode::{Adaptive, BetweenTools, Budget, Disabled};
        let facts = &self.capabilities.facts;
        let (modes, has_field) = (facts.thinking_modes.unwrap_or_default(), facts.efforts != Efforts::EMPTY);
        let word = effort.word().or(model.reasoning_effort.as_deref());
        let wants_none = model.effort == Some(Effort::None);
        self.budget = match effort {
            Effort::None | Effort::Minimal | Effort::Low => 1024,
            Effort::Medium => 8192,
            _ => 24_576,
        };
        (self.effort, self.thinking) = match (self.capabilities.rules, effort) {
            (Api::Anthropic, Effort::None) => (None, modes.first_of([Disabled, BetweenTools])),
            (Api::Anthropic, _) => {
                (word.filter(|_| has_field), modes.first_of([Adaptive, Budget]).filter(|_| !wants_none))
            }
            (Api::Gemini, Effort::None) => (None, Some(Disabled)),
            (Api::Gemini, _) if !has_field => (None, Some(Budget)),
            (Api::Chat, Effort::None) if self.capabilities.chat.thinking_field && modes.contains(Disabled) => {
                (None, Some(Disabled))
            }
            _ => (word, None),
        };
        match (self.capabilities.rules, self.thinking) {
            (Api::Gemini, Some(Budget)) if wants_none => self.budget = GEMINI_LEAST_BUDGET,
            (Api::Anthropic, Some(Budget)) => self.fit_anthropic_budget(model, chat),
            _ => {}
        }
    }

    /// The budget must be under the token limit, and a turn that is under way must have begun with thinking.
    fn fit_anthropic_budget(&mut self, model: &Model, chat: &ChatRequest<'_>) {
        let limit = model.token_limit_in_body.unwrap_or(self.max_tokens.map(u64::from)).unwrap_or_default();
        let limit = u32::try_from(limit).unwrap_or(u32::MAX);
        self.budget = self.budget.min(limit / 2).max(ANTHROPIC_LEAST_BUDGET);
        let since_user = chat.messages.rsplit(|message| message.role == Role::User).next().unwrap_or_default();
        let began_with_thinking = since_user
            .first()
            .is_none_or(|first| self.capabilities.takes_reasoning && native::items_of(&model.origin, first).is_some());
        if self.budget >= limit || !began_with_thinking {
            self.thinking = None;
            self.adaptations.add_if(true, Adaptation::ThinkingChanged);
        }
    }

    /// Notes how this request differs from the one that would have been sent before any refusal.
    pub(super) fn note_lessons(&mut self, model: &Model, chat: &ChatRequest<'_>) {
        let (before, now) = (&model.capabilities, self.capabilities);
        let first = Options::new(model, before, chat);
        let has_tools = !chat.tools.is_empty();
        let format =
            |it: &Capabilities| if has_tools && !it.format_with_tools { Structured::Prompt } else { it.structured };
        let is_renamed = before.chat.max_completion_tokens != now.chat.max_completion_tokens;
        let is_lowered = self.max_tokens < first.max_tokens && now.facts.output_limit == self.max_tokens;
        for (happened, adaptation) in [
            (is_renamed && self.max_tokens.is_some(), Adaptation::MaxTokensRenamed),
            (is_lowered, Adaptation::MaxTokensLowered),
            (first.effort.is_some() && self.effort.is_none(), Adaptation::ReasoningEffortLeftOut),
            (first.thinking != self.thinking, Adaptation::ThinkingChanged),
            (chat.output.is_some() && format(before) != format(now), Adaptation::SchemaInPrompt),
            (has_tools && before.strict_tools != now.strict_tools, Adaptation::StrictToolsLeftOut),
            (super::tool_use::taken(chat.tool_use, now) != chat.tool_use, Adaptation::ToolOptionLeftOut),
            (before.chat.stream_options != now.chat.stream_options, Adaptation::StreamOptionsLeftOut),
            (before.prompt_caching != now.prompt_caching, Adaptation::PromptCachingLeftOut),
            (chat.prefix.is_some() && before.marks_prefix != now.marks_prefix, Adaptation::PromptCachingLeftOut),
            (!now.takes_reasoning, Adaptation::EarlierReasoningLeftOut),
        ] {
            self.adaptations.add_if(happened, adaptation);
        }
    }

    /// The mark of the turns whose reasoning goes back. No turn has the empty one.
    pub(super) fn origin<'m>(&self, model: &'m Model) -> &'m str {
        if self.capabilities.takes_reasoning { &model.origin } else { "" }
    }
}
