//! The merged keys of a function, with where each came from, so that a mistake is blamed on the right one.

use super::{Context, Stage};
use crate::keys::extras;
use crate::keys::names::UNSHARED_KEYS;
use crate::keys::table::{self, KEYS, Key};
use crate::text::{shown, suggest};
use crate::{Config, Keys, Mode, Problem, unknown_key};

/// Where a value was written. A later layer overrides an earlier one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Layer {
    Defaults,
    /// The named policy as a dependency's own file has it.
    Dependency,
    Policy,
    /// The attribute or the builder.
    Own,
    /// The operator's `[functions."NAME"]`.
    Function,
}

#[derive(Default)]
pub(super) struct Draft {
    /// The values that someone wrote, and that are known and in range.
    pub keys: Keys,
    pub problems: Vec<Problem>,
    written: Vec<(&'static str, Layer)>,
    /// Keys that were written, but have no usable value.
    unknown: Vec<&'static str>,
    /// A layer is not at hand, so a key that seems unwritten may have a value.
    open: bool,
}

impl Draft {
    pub fn merge(own: &Keys, mode: Mode, context: &Context<'_>, dependency: Option<&Config>) -> Self {
        let mut draft = Self::default();
        let expressions = match context.stage {
            Stage::Compile { expressions } => expressions,
            Stage::Run { .. } => &[],
        };
        draft.open = expressions.contains(&"policy");
        let suggested = own.policy.as_ref().and_then(|name| dependency?.policies.get(name));
        let named = own.policy.as_deref().and_then(|name| match suggested {
            Some(_) => context.config?.policies.get(name),
            None => draft.named_policy(name, context),
        });
        let layers = [
            (Layer::Function, own.name.as_ref().and_then(|name| context.config?.functions.get(name))),
            (Layer::Own, Some(own)),
            (Layer::Policy, named),
            (Layer::Dependency, suggested),
            (Layer::Defaults, context.config.map(|config| &config.defaults).filter(|_| !draft.open)),
        ];
        for key in KEYS {
            if !key.scope.covers(mode) {
                let message = (key.is_set)(own).then(|| unknown_key(key.name, mode)).flatten();
                draft.problems.extend(message.map(|message| Problem::new(Some(key.name), message).on_name()));
            } else if expressions.contains(&key.name) {
                draft.written.push((key.name, Layer::Own));
                draft.unknown.push(key.name);
            } else if let Some((layer, keys)) = layers.iter().find_map(|(layer, keys)| {
                keys.filter(|keys| (key.is_set)(keys) && passes_down(key.name, *layer, mode)).map(|keys| (*layer, keys))
            }) {
                draft.take(key, layer, keys);
            }
        }
        // These are tables, to which each layer adds.
        for (layer, keys) in layers.into_iter().filter_map(|(layer, keys)| Some((layer, keys?))) {
            extras::inherit(&mut draft.keys.body, keys.body.clone().filter(|_| passes_down("body", layer, mode)));
            extras::inherit(&mut draft.keys.headers, keys.headers.clone());
        }
        draft
    }

    /// One shared table, seen apart from any function.
    pub fn of_table(keys: &Keys) -> Self {
        let mut draft = Self { open: true, ..Self::default() };
        for key in KEYS.iter().filter(|key| (key.is_set)(keys) && !UNSHARED_KEYS.contains(&key.name)) {
            draft.take(key, Layer::Own, keys);
        }
        draft
    }

    fn named_policy<'a>(&mut self, name: &str, context: &Context<'a>) -> Option<&'a Keys> {
        let found = context.config.and_then(|config| config.policies.get(name));
        if found.is_none() {
            self.open = true;
            if context.knows_every_name() && !name.trim().is_empty() {
                let known = context.config.iter().flat_map(|config| config.policies.keys()).map(String::as_str);
                let unknown = suggest::unknown("policy", name, known);
                let message = format!("{unknown} A policy is a `[policies.NAME]` table of resilience.toml");
                self.problems.push(Problem::new(Some("policy"), message));
            }
        }
        found
    }

    fn take(&mut self, key: &'static Key, layer: Layer, from: &Keys) {
        self.written.push((key.name, layer));
        match (key.out_of_range)(from) {
            None => (key.copy)(&mut self.keys, from),
            Some(message) => {
                self.unknown.push(key.name);
                self.report(&[key.name], message + &self.origin(key.name));
            }
        }
    }

    /// Where the key was written, if it was.
    pub fn layer(&self, key: &str) -> Option<Layer> {
        self.written.iter().find(|(name, _)| *name == key).map(|(_, layer)| *layer)
    }

    /// Whether the key's value, or that it has none, is certain.
    pub fn knows(&self, key: &str) -> bool {
        !self.unknown.contains(&key) && (!self.open || self.layer(key).is_some())
    }

    /// Goes on as if nobody had written the key.
    pub fn forget(&mut self, key: &str) {
        self.written.retain(|(name, _)| *name != key);
        if let Some(key) = table::find(key) {
            (key.copy)(&mut self.keys, &Keys::default());
        }
    }

    /// Words to follow an inherited value, such as ` (from [defaults])`. Empty for the function's own.
    pub fn origin(&self, key: &str) -> String {
        let policy = || shown(self.keys.policy.as_deref().unwrap_or_default());
        match self.layer(key) {
            Some(Layer::Defaults) => " (from [defaults])".to_owned(),
            Some(Layer::Dependency) => {
                format!(" (from the dependency's [policies.{}], which yours overrides)", policy())
            }
            Some(Layer::Policy) => format!(" (from [policies.{}])", policy()),
            Some(Layer::Function) => " (from its table under [functions])".to_owned(),
            Some(Layer::Own) | None => String::new(),
        }
    }

    /// Blames the first of `keys` that the function wrote, or else the named policy that holds one of them.
    pub fn report(&mut self, keys: &[&'static str], message: String) {
        let written_in = |layer| keys.iter().copied().find(|key| self.layer(key) == Some(layer));
        let key = written_in(Layer::Own).or_else(|| written_in(Layer::Policy).map(|_| "policy"));
        self.problems.push(Problem::new(key, message));
    }

    /// Blames one item of a list.
    pub fn report_item(&mut self, key: &'static str, item: usize, message: String) {
        self.report_with(key, message, |problem| problem.item = Some(item));
    }

    /// Blames a key for being there at all.
    pub fn report_name(&mut self, key: &'static str, message: String) {
        self.report_with(key, message, |problem| problem.on_name = true);
    }

    fn report_with(&mut self, key: &'static str, message: String, refine: impl FnOnce(&mut Problem)) {
        self.report(&[key], message);
        if let Some(problem) = self.problems.last_mut().filter(|problem| problem.key == Some(key)) {
            refine(problem);
        }
    }
}

fn passes_down(key: &str, layer: Layer, mode: Mode) -> bool {
    let names_models = matches!(key, "model" | "fallback");
    match layer {
        Layer::Own => true,
        _ if UNSHARED_KEYS.contains(&key) => false,
        Layer::Policy | Layer::Function => true,
        // What it says of vector spaces is true only of its own models.
        Layer::Dependency => !names_models && key != "same_vector_space",
        // The default models are chat models, and the default fields are theirs.
        Layer::Defaults => !((names_models || key == "body") && mode == Mode::Embed),
    }
}

impl Context<'_> {
    /// False at compile time with no file, when a client may yet define any alias, policy or bulkhead.
    pub(super) fn knows_every_name(&self) -> bool {
        self.config.is_some() || matches!(self.stage, Stage::Run { .. })
    }
}
