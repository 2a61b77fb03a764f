//! What is known of a model, and what follows from it for a written key.

use super::date::{self, Date};
use super::effort::{Effort, Efforts, ThinkingMode, ThinkingModes};
use crate::Value;
use crate::text::suggest;

/// The default is that of a model that nothing is known of, which is sent what was written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Facts {
    /// It thinks when no effort is sent.
    pub thinks: bool,
    /// Its thinking is streamed on Chat Completions.
    pub shows_thinking: bool,
    /// What its field for an effort takes. Empty if it has no such field.
    pub efforts: Efforts,
    pub thinking_modes: Option<ThinkingModes>,
    pub sampling: Sampling,
    pub output_limit: Option<u32>,
    pub schema_dialect: Option<SchemaDialect>,
    pub on_chat: OnChat,
    pub images: Option<bool>,
    pub retires: Option<Date>,
}

/// When a model takes a temperature.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sampling {
    Always,
    WithoutThinking,
    Never,
}

/// Whose subset of JSON Schema a model enforces, whichever protocol a gateway offers it in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SchemaDialect {
    OpenAi,
    Anthropic,
    Gemini,
}

/// What an OpenAI model does on Chat Completions. The rest needs Responses.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OnChat {
    Everything,
    ToolsWithoutThinking,
    NoTools,
    Nothing,
}

const MODES: [(&str, ThinkingMode); 4] = [
    ("adaptive", ThinkingMode::Adaptive),
    ("budget", ThinkingMode::Budget),
    ("disabled", ThinkingMode::Disabled),
    ("between_tools", ThinkingMode::BetweenTools),
];
const SAMPLING: [(&str, Sampling); 3] =
    [("always", Sampling::Always), ("without_thinking", Sampling::WithoutThinking), ("never", Sampling::Never)];
const DIALECTS: [(&str, SchemaDialect); 3] =
    [("openai", SchemaDialect::OpenAi), ("anthropic", SchemaDialect::Anthropic), ("gemini", SchemaDialect::Gemini)];
const ON_CHAT: [(&str, OnChat); 4] = [
    ("everything", OnChat::Everything),
    ("tools_without_thinking", OnChat::ToolsWithoutThinking),
    ("no_tools", OnChat::NoTools),
    ("nothing", OnChat::Nothing),
];

impl Facts {
    pub const UNKNOWN: Self = Self {
        thinks: false,
        shows_thinking: false,
        efforts: Efforts::ALL,
        thinking_modes: None,
        sampling: Sampling::Always,
        output_limit: None,
        schema_dialect: None,
        on_chat: OnChat::Everything,
        images: None,
        retires: None,
    };

    /// Reads one key, of the catalogue or of a model's table.
    pub(crate) fn set(&mut self, key: &str, value: &Value) -> Result<(), String> {
        match key {
            "thinks" => self.thinks = value.flag(key)?,
            "shows_thinking" => self.shows_thinking = value.flag(key)?,
            "efforts" => self.efforts = words(key, value, "effort", &Effort::WORDS)?,
            "thinking_modes" => self.thinking_modes = Some(words(key, value, "thinking mode", &MODES)?),
            "sampling" => self.sampling = value.word(key, "`sampling`", &SAMPLING)?,
            "output_limit" => match value.count(key)? {
                0 => return Err("`output_limit` must be at least 1".to_owned()),
                limit => self.output_limit = Some(limit),
            },
            "schema_dialect" => self.schema_dialect = Some(value.word(key, "`schema_dialect`", &DIALECTS)?),
            "on_chat" => self.on_chat = value.word(key, "`on_chat`", &ON_CHAT)?,
            "images" => self.images = Some(value.flag(key)?),
            "retires" => {
                let text = value.name(key)?;
                self.retires = if text.eq_ignore_ascii_case("never") { None } else { Some(date::read(key, &text)?) };
            }
            _ => {
                let known = "thinks shows_thinking efforts thinking_modes sampling output_limit schema_dialect on_chat \
                             images retires";
                return Err(suggest::unknown("key", key, known.split(' ')));
            }
        }
        Ok(())
    }

    /// The effort nearest to `written` that the model can be told, by its field or by a mode. `None` if there is none.
    #[must_use]
    pub fn effort_for(&self, written: Effort) -> Option<Effort> {
        let modes = self.thinking_modes.unwrap_or_default();
        let is_off = written == Effort::None;
        if is_off && modes.first_of([ThinkingMode::Disabled, ThinkingMode::BetweenTools]).is_some() {
            return Some(written);
        }
        let by_mode = modes.contains(ThinkingMode::Budget).then_some(written.max(Effort::Minimal));
        self.efforts.nearest(written).or(by_mode)
    }

    /// Whether it thinks when it is told this effort, or none at all.
    #[must_use]
    pub fn thinks_at(&self, effort: Option<Effort>) -> bool {
        effort.map_or(self.thinks, |effort| effort != Effort::None)
    }

    #[must_use]
    pub fn takes_temperature(&self, is_thinking: bool) -> bool {
        self.sampling == Sampling::Always || (self.sampling == Sampling::WithoutThinking && !is_thinking)
    }
}

fn words<T: Copy, C: FromIterator<T>>(key: &str, value: &Value, thing: &str, all: &[(&str, T)]) -> Result<C, String> {
    value.items(key)?.iter().map(|item| item.word(key, thing, all)).collect()
}
