//! Finds the models that a function asks, in order.

use super::draft::{Draft, Layer};
use super::{Context, Stage};
use crate::config::url;
use crate::text::shown;
use crate::{Config, Mode, ModelSpec, preset};

/// The label of a first model that is not known at compile time.
const CHOSEN_LATER: &str = "(chosen at run time)";
const NO_MODEL: &str = "no model is named: set RESILIENCE_MODEL to \"provider/name\", as in \"openai/gpt-4o-mini\", \
                        or give the function a `model`, or set `default` in resilience.toml";
const NO_EMBEDDING_MODEL: &str = "an embedding function needs a `model` of its own, since the default is a chat model: \
                                  add one, as in `model = \"openai/text-embedding-3-small\"`";

pub(super) struct Model {
    pub label: String,
    pub spec: Result<ModelSpec, String>,
    /// Its place in `fallback`; `None` for the first model.
    pub item: Option<usize>,
}

impl Model {
    fn is(&self, other: &Self) -> bool {
        self.label == other.label || (self.spec.is_ok() && self.spec == other.spec)
    }
}

pub(super) struct Models {
    /// Never empty.
    pub list: Vec<Model>,
    /// No fallback is missing from the list, for being unknown or a mistake.
    pub whole: bool,
}

pub(super) fn models(draft: &mut Draft, mode: Mode, context: &Context<'_>) -> Models {
    let first = first_model(draft, mode, context);
    let first_may_repeat = match (draft.layer("model"), draft.layer("fallback")) {
        (Some(model), Some(fallback)) => fallback < model,
        // An operator who makes a fallback the default, in an outage, must not break every call.
        (None, fallback) => fallback != Some(Layer::Own) || matches!(context.stage, Stage::Run { .. }),
        (Some(_), None) => false,
    };
    let mut models = Models { list: vec![first], whole: draft.knows("fallback") };
    for (item, label) in draft.keys.fallback.clone().unwrap_or_default().into_iter().enumerate() {
        let model = Model { spec: look_up(&label, context), label, item: Some(item) };
        let mistake = match models.list.iter().find(|earlier| earlier.is(&model)) {
            Some(earlier) if earlier.item.is_none() && first_may_repeat => continue,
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
    models
}

fn first_model(draft: &mut Draft, mode: Mode, context: &Context<'_>) -> Model {
    let named = |label: &str| Model { label: label.to_owned(), spec: look_up(label, context), item: None };
    let absent = |label: &str, why: &str| Model { label: label.to_owned(), spec: Err(why.to_owned()), item: None };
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
    let compiling = matches!(context.stage, Stage::Compile { .. });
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
    Some(format!(
        "{fact}, and mixing them ruins an index: write `same_vector_space = true` if the two are one model, or else \
         remove it from `fallback`"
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
