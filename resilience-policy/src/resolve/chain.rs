//! Finds the models that a function asks, in order.

use std::time::Duration;

use super::draft::{Draft, Layer};
use super::{Context, Stage};
use crate::config::url;
use crate::text::shown;
use crate::{BreakerKeys, BreakerSettings, Config, Member, Mode, ModelSpec, preset};

/// The label of a first model that is not known at compile time.
const CHOSEN_LATER: &str = "(chosen at run time)";
const NO_MODEL: &str = "no model is named: set RESILIENCE_MODEL to \"provider/name\", as in \"openai/gpt-6-luna\", \
                        or give the function a `model`, or set `default` in resilience.toml";
const NO_EMBEDDING_MODEL: &str = "an embedding function needs a `model` of its own, since the default is a chat model: \
                                  add one, as in `model = \"openai/text-embedding-3-small\"`";

/// A member that has recovered should have its share back within half a minute.
const MEMBER_COOLDOWN: Duration = Duration::from_secs(10);

#[derive(Clone)]
pub(super) struct Model {
    pub label: String,
    pub spec: Result<ModelSpec, String>,
    /// Its place in `fallback`; `None` for the first model.
    pub item: Option<usize>,
    /// See [`Link::turn`](crate::Link::turn).
    pub turn: usize,
    pub member: Option<Member>,
}

impl Model {
    fn new(label: &str, spec: Result<ModelSpec, String>) -> Self {
        Self { label: label.to_owned(), spec, item: None, turn: 0, member: None }
    }

    /// The members of the pool that this names, or else itself.
    fn members(self, context: &Context<'_>) -> Vec<Self> {
        let pool = context.config.and_then(|config| config.pools.get(&self.label));
        let Some(pool) = pool.filter(|pool| !pool.members.is_empty()) else { return vec![self] };
        let member = |(label, weight): &(String, u32)| Self {
            label: label.clone(),
            spec: look_up(label, context),
            member: Some(Member { pool: self.label.clone(), weight: *weight }),
            ..self
        };
        pool.members.iter().map(member).collect()
    }

    pub fn breaker(&self, of_client: &BreakerKeys) -> BreakerSettings {
        let mut settings = self.spec.as_ref().map(|spec| spec.breaker).unwrap_or_default().over(of_client);
        if self.member.is_some() && !settings.cooldown_is_written {
            settings.cooldown = MEMBER_COOLDOWN;
        }
        settings
    }

    fn is(&self, other: &Self) -> bool {
        self.label == other.label || (self.spec.is_ok() && self.spec == other.spec)
    }
}

pub(super) struct Models {
    /// Never empty. A pool is there as its members.
    pub list: Vec<Model>,
    /// No fallback is missing from the list, for being unknown or a mistake.
    pub whole: bool,
}

impl Models {
    /// How many models there are, when a pool counts as one.
    pub fn turns(&self) -> usize {
        self.list.last().map_or(0, |model| model.turn + 1)
    }

    /// One model for each turn. A pool's has the longest timeouts that any of its members has written.
    pub fn slowest_of_each_turn(&self) -> Vec<Model> {
        let slowest = |members: &[Model]| {
            let mut model = members[0].clone();
            for other in members.iter().filter_map(|member| member.spec.as_ref().ok()) {
                if let Ok(spec) = &mut model.spec {
                    spec.timeout_first_token = spec.timeout_first_token.max(other.timeout_first_token);
                    spec.timeout_idle = spec.timeout_idle.max(other.timeout_idle);
                    spec.timeout_thinking = spec.timeout_thinking.max(other.timeout_thinking);
                }
            }
            model
        };
        self.list.chunk_by(|one, next| one.turn == next.turn).map(slowest).collect()
    }
}

pub(super) fn models(draft: &mut Draft, mode: Mode, context: &Context<'_>) -> Models {
    let first = first_model(draft, mode, context).members(context);
    for (at, member) in first.iter().enumerate().skip(1) {
        if let Some(message) = other_vector_space(&first[..at], member, mode, draft) {
            draft.report(&["model"], message + &draft.origin("model"));
        }
    }
    let first_may_repeat = match (draft.layer("model"), draft.layer("fallback")) {
        (Some(model), Some(fallback)) => fallback < model,
        // An operator who makes a fallback the default, in an outage, must not break every call.
        (None, fallback) => fallback != Some(Layer::Own) || matches!(context.stage, Stage::Run { .. }),
        (Some(_), None) => false,
    };
    let mut models = Models { list: first, whole: draft.knows("fallback") };
    for (item, label) in draft.keys.fallback.clone().unwrap_or_default().into_iter().enumerate() {
        let named = Model { item: Some(item), turn: models.turns(), ..Model::new(&label, look_up(&label, context)) };
        for model in named.members(context) {
            let mistake = match models.list.iter().find(|earlier| earlier.turn != model.turn && earlier.is(&model)) {
                Some(earlier) if earlier.item.is_none() && first_may_repeat => continue,
                // Adding a model to a pool must not break the functions that name it as well.
                Some(earlier) if earlier.member.is_some() || model.member.is_some() => continue,
                Some(earlier) => Some(twice(earlier, &model, draft)),
                None => missing(&model, context).or_else(|| other_vector_space(&models.list, &model, mode, draft)),
            };
            match mistake {
                Some(message) => {
                    models.whole = false;
                    draft.report_item("fallback", item, message + &draft.origin("fallback"));
                }
                None => models.list.push(model),
            }
        }
    }
    models
}

fn first_model(draft: &mut Draft, mode: Mode, context: &Context<'_>) -> Model {
    let named = |label: &str| Model::new(label, look_up(label, context));
    let absent = |label: &str, why: &str| Model::new(label, Err(why.to_owned()));
    if let Some(label) = &draft.keys.model {
        let model = named(label);
        if let Some(message) = missing(&model, context) {
            draft.report(&["model"], message + &draft.origin("model"));
        }
        return model;
    }
    if !draft.knows("model") {
        return absent(CHOSEN_LATER, NO_MODEL);
    }
    let default = context.config.and_then(|config| config.default.as_deref());
    match (context.stage, default) {
        (Stage::Compile { .. }, _) if mode == Mode::Embed => {
            draft.report(&[], NO_EMBEDDING_MODEL.to_owned());
            absent(CHOSEN_LATER, NO_EMBEDDING_MODEL)
        }
        (Stage::Run { .. }, _) if mode == Mode::Embed => absent("(no model)", NO_EMBEDDING_MODEL),
        (_, Some(label)) => named(label),
        (Stage::Compile { .. }, None) => absent(CHOSEN_LATER, NO_MODEL),
        (Stage::Run { env_model }, None) => match env_model.map(str::trim).filter(|label| !label.is_empty()) {
            Some(label) => {
                let model = named(label);
                Model { spec: model.spec.map_err(|why| format!("RESILIENCE_MODEL: {why}")), ..model }
            }
            None => absent("(no model)", NO_MODEL),
        },
    }
}

fn look_up(label: &str, context: &Context<'_>) -> Result<ModelSpec, String> {
    context.config.map_or_else(|| Config::default().model(label), |config| config.model(label))
}

/// Why the model does not exist, when that should fail the build. At run time only its own attempts fail.
fn missing(model: &Model, context: &Context<'_>) -> Option<String> {
    // A pool's own table answers for its members.
    let is_pool =
        model.member.is_some() || context.config.is_some_and(|config| config.pools.contains_key(&model.label));
    let compiling = matches!(context.stage, Stage::Compile { .. }) && !is_pool;
    model
        .spec
        .as_ref()
        .err()
        .filter(|_| compiling && (context.knows_every_name() || model.label.contains('/')))
        .cloned()
}

fn twice(earlier: &Model, model: &Model, draft: &Draft) -> String {
    let label = shown(&model.label);
    let why = if earlier.label != model.label {
        format!(", since `{}` is the same model", shown(&earlier.label))
    } else if earlier.item.is_some() {
        String::new()
    } else if draft.layer("model").is_none() {
        ", since it is the file's `default` and so the first model".to_owned()
    } else {
        format!(", since it is also the first model{}", draft.origin("model"))
    };
    format!("`{label}` stands twice in the chain{why}: use `retries` to ask it again, and remove it from `fallback`")
}

fn other_vector_space(earlier: &[Model], model: &Model, mode: Mode, draft: &Draft) -> Option<String> {
    if mode != Mode::Embed || draft.keys.same_vector_space == Some(true) || !draft.knows("same_vector_space") {
        return None;
    }
    let first = earlier.iter().find(|model| model.spec.is_ok())?;
    let (first_spec, spec) = (first.spec.as_ref().ok()?, model.spec.as_ref().ok()?);
    let fact = if spec.name != first_spec.name {
        format!("vectors from `{}` cannot be compared with those from `{}`", shown(&spec.name), shown(&first_spec.name))
    } else if (names_are_arbitrary(spec) || names_are_arbitrary(first_spec)) && address(spec) != address(first_spec) {
        format!(
            "`{}` and `{}` are on different servers, which can give the name `{}` to different models",
            shown(&model.label),
            shown(&first.label),
            shown(&spec.name),
        )
    } else {
        return None;
    };
    let list =
        model.member.as_ref().map_or_else(|| "`fallback`".to_owned(), |it| format!("the pool `{}`", shown(&it.pool)));
    Some(format!(
        "{fact}, and mixing them ruins an index: write `same_vector_space = true` if the two are one model, or else \
         remove it from {list}"
    ))
}

/// Whoever runs such a server chooses what its models are called. These are the providers that need no account.
fn names_are_arbitrary(spec: &ModelSpec) -> bool {
    preset(&spec.provider).is_some_and(|preset| !preset.needs_key)
}

/// The written address, or else the provider, which stands for its usual one.
fn address(spec: &ModelSpec) -> String {
    let written = spec.base_url.as_deref().map(|address| url::normal(address).trim_end_matches('/').to_owned());
    written.unwrap_or_else(|| spec.provider.clone())
}

/// A label from an expression may hold anything, and goes into logs, errors and metrics.
pub(super) fn printable(label: String) -> String {
    let spec = ModelSpec { name: label, ..ModelSpec::default() };
    match spec.check_name() {
        Ok(()) if !spec.name.contains(char::is_control) => spec.name,
        Ok(()) => spec.name.trim().to_owned(),
        Err(_) => spec.name.chars().take(60).flat_map(char::escape_default).collect(),
    }
}
