//! The one table of plain keys, behind the attribute, the file and the builders.

use std::time::Duration;

use super::{extras, provider_tools};
use crate::range::{self, CONCURRENCY, LONGEST_CACHE, LONGEST_CLOCK, LONGEST_DEADLINE, QUEUE, RETRIES};
use crate::text::suggest;
use crate::{ERROR_KINDS, Effort, ErrorKind, InputType, Keys, Mode, Problem, ToolChoice, Value, WhenBusy};

const MOST_FALLBACKS: usize = 32;
const LONGEST_APPROVAL: Duration = Duration::from_secs(365 * 24 * 60 * 60);
const LONGEST_NAME: usize = 1024;
const MOST_STOPS: usize = 16;
const LONGEST_STOP: usize = 256;
/// Gemini's seed is a signed 32-bit number.
const HIGHEST_SEED: u32 = i32::MAX.unsigned_abs();

/// The functions for which a key means something.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Scope {
    All,
    Chat,
    Embed,
}

impl Scope {
    pub(crate) fn covers(self, mode: Mode) -> bool {
        self == Self::All || (self == Self::Embed) == (mode == Mode::Embed)
    }
}

pub(crate) struct Key {
    pub name: &'static str,
    pub scope: Scope,
    pub is_set: fn(&Keys) -> bool,
    /// Copies this key from the second set to the first.
    pub copy: fn(&mut Keys, &Keys),
    /// What is wrong with the value, if it is set and out of range.
    pub out_of_range: fn(&Keys) -> Option<String>,
    read: fn(&mut Keys, &Value) -> Result<(), Vec<Problem>>,
}

macro_rules! keys {
    ($($scope:ident $name:ident: $shape:ident($read:path) $(, $check:path $(, $bound:expr)?)?;)*) => {
        pub(crate) static KEYS: &[Key] = &[$(Key {
            name: stringify!($name),
            scope: Scope::$scope,
            is_set: |keys| keys.$name.is_some(),
            copy: |to, from| to.$name.clone_from(&from.$name),
            out_of_range: |_keys| None$(.or($check(stringify!($name), _keys.$name.as_ref()? $(, $bound)?)))?,
            read: |keys, value| $shape(stringify!($name), value, $read).map(|value| keys.$name = Some(value)),
        }),*];
    };
}

keys! {
    All model: one(Value::name), range::not_blank;
    All fallback: list(model_name), few_fallbacks;
    All fallback_on: list(kind);
    All stop_on: list(kind);
    Chat system: one(Value::text);
    Chat temperature: one(Value::number), range::within, &(0.0..=2.0);
    Chat top_p: one(Value::number), range::within, &(0.0..=1.0);
    Chat stop: list(Value::text), stop_sequences;
    Chat seed: one(Value::count), range::within, &(0..=HIGHEST_SEED);
    Chat reasoning_effort: one(Value::name), known_effort;
    Chat max_tokens: one(Value::count), range::within, &(1..=100_000_000);
    All body: one(Value::fields), extras::check_body;
    All headers: one(Value::fields), extras::check_headers;
    Chat provider_tools: list(provider_tools::read), provider_tools::check;
    Chat allow_truncated: one(Value::flag);
    Chat restart: one(Value::flag);
    All timeout_connect: one(Value::duration), clock;
    Chat timeout_first_token: one(Value::duration), clock;
    Chat timeout_idle: one(Value::duration), clock;
    Chat timeout_thinking: one(Value::duration), clock;
    All timeout_attempt: one(Value::duration), clock;
    All deadline: one(Value::duration), range::at_most, LONGEST_DEADLINE;
    All retries: one(Value::count), range::within, &RETRIES;
    All backoff: one(Value::duration), clock;
    All backoff_max: one(Value::duration), clock;
    Chat repairs: one(Value::count), range::within, &RETRIES;
    Chat local_repair: one(Value::flag);
    Chat max_steps: one(Value::count), range::within, &(1..=1_000);
    Chat answer_on_last_step: one(Value::flag);
    Chat tool_choice: one(tool_choice), chosen_tool;
    Chat parallel_tools: one(Value::flag);
    Chat approval_timeout: one(Value::duration), range::at_most, LONGEST_APPROVAL;
    All max_concurrency: one(Value::count), range::within, &CONCURRENCY;
    All max_queue: one(Value::count), range::within, &QUEUE;
    All bulkhead: one(Value::name), range::not_blank;
    All budget: one(Value::name), range::not_blank;
    All max_cost: one(Value::number), range::within, &crate::AMOUNTS;
    Chat max_input_tokens: one(Value::count), range::within, &(1..=100_000_000);
    All when_busy: one(when_busy);
    All hedge_after: one(Value::duration), clock;
    Chat cache: one(Value::duration), range::at_most, LONGEST_CACHE;
    Chat stale_if_error: one(Value::duration), range::at_most, LONGEST_CACHE;
    Embed dimensions: one(Value::count), range::within, &(1..=100_000);
    Embed same_vector_space: one(Value::flag);
    Embed input_type: one(input_type);
    Embed parallel_batches: one(Value::count), range::within, &(1..=256);
    All policy: one(Value::name), range::not_blank;
    All name: one(Value::name), function_name;
}

pub(crate) fn find(name: &str) -> Option<&'static Key> {
    KEYS.iter().find(|key| key.name == name)
}

impl Keys {
    /// Takes every key that `more` sets, and keeps the others.
    pub fn override_with(&mut self, more: &Self) {
        KEYS.iter().filter(|key| (key.is_set)(more)).for_each(|key| (key.copy)(self, more));
        self.exempt.extend_from_slice(&more.exempt);
    }

    /// Sets one plain key. On a mistake the key keeps its value.
    ///
    /// # Errors
    /// The key is unknown, or its value is of the wrong type or out of range. Each bad item of a list is one problem.
    pub fn set(&mut self, key: &str, value: &Value) -> Result<(), Vec<Problem>> {
        let Some(key) = find(key) else {
            let message = suggest::unknown("key", key, KEYS.iter().map(|key| key.name));
            return Err(vec![Problem::new(None, message).on_name()]);
        };
        let mut read = Self::default();
        (key.read)(&mut read, value)?;
        if let Some(message) = (key.out_of_range)(&read) {
            return Err(vec![Problem::new(Some(key.name), message)]);
        }
        (key.copy)(self, &read);
        Ok(())
    }
}

type Read<T> = fn(&Value, &str) -> Result<T, String>;

fn one<T>(key: &'static str, value: &Value, read: Read<T>) -> Result<T, Vec<Problem>> {
    read(value, key).map_err(|message| vec![Problem::new(Some(key), message)])
}

pub(crate) fn list<T>(key: &'static str, value: &Value, read: Read<T>) -> Result<Vec<T>, Vec<Problem>> {
    let items = value.items(key).map_err(|message| vec![Problem::new(Some(key), message)])?;
    let (mut values, mut problems) = (Vec::new(), Vec::new());
    for (index, item) in items.iter().enumerate() {
        match read(item, key) {
            Ok(value) => values.push(value),
            Err(message) => problems.push(Problem { item: Some(index), ..Problem::new(Some(key), message) }),
        }
    }
    if problems.is_empty() { Ok(values) } else { Err(problems) }
}

fn model_name(value: &Value, key: &str) -> Result<String, String> {
    let name = value.name(key)?;
    if name.is_empty() {
        Err(format!("`{key}` has an empty name: write an alias or \"provider/name\""))
    } else {
        Ok(name)
    }
}

fn kind(value: &Value, key: &str) -> Result<ErrorKind, String> {
    let words: Vec<_> = ERROR_KINDS.iter().map(|kind| (kind.as_str(), *kind)).collect();
    value.word(key, "error kind", &words)
}

fn when_busy(value: &Value, key: &str) -> Result<WhenBusy, String> {
    value.word(key, "`when_busy` value", &[("wait", WhenBusy::Wait), ("move_on", WhenBusy::MoveOn)])
}

fn input_type(value: &Value, key: &str) -> Result<InputType, String> {
    value.word(key, "`input_type`", &[("query", InputType::Query), ("document", InputType::Document)])
}

/// A provider's own word could not be translated for the other models of a chain.
fn known_effort(_: &str, word: &str) -> Option<String> {
    (Effort::of(word) == Effort::Other).then(|| suggest::unknown("effort", word, Effort::WORDS.map(|(word, _)| word)))
}

fn stop_sequences(key: &str, sequences: &[String]) -> Option<String> {
    let fits = sequences.len() <= MOST_STOPS && sequences.iter().all(|one| (1..=LONGEST_STOP).contains(&one.len()));
    (!fits).then(|| format!("`{key}` takes at most {MOST_STOPS} texts, each of 1 to {LONGEST_STOP} bytes"))
}

fn tool_choice(value: &Value, key: &str) -> Result<ToolChoice, String> {
    let name = value.name(key)?;
    Ok(match name.to_ascii_lowercase().as_str() {
        "auto" => ToolChoice::Auto,
        "required" => ToolChoice::Required,
        "none" => ToolChoice::None,
        _ => ToolChoice::Named(name),
    })
}

fn chosen_tool(key: &str, choice: &ToolChoice) -> Option<String> {
    matches!(choice, ToolChoice::Named(name) if super::tools::refused_tool_name(name).is_some())
        .then(|| format!("`{key}` takes \"auto\", \"required\", \"none\" or the name of a tool"))
}

fn clock(key: &str, value: &Duration) -> Option<String> {
    range::at_most(key, value, LONGEST_CLOCK)
}

fn function_name(key: &str, name: &str) -> Option<String> {
    if name.len() > LONGEST_NAME {
        return Some(format!("`{key}` has {} bytes, over the limit of {LONGEST_NAME}: shorten it", name.len()));
    }
    range::not_blank(key, name)
}

fn few_fallbacks(key: &str, models: &[String]) -> Option<String> {
    (models.len() > MOST_FALLBACKS)
        .then(|| format!("`{key}` has {} models, but takes at most {MOST_FALLBACKS}", models.len()))
}
