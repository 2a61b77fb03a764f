//! The program's annotated functions, as they are known before their first call.

use std::collections::BTreeSet;

use resilience_policy::{Config, Keys, Mode, Traits, nearest};

use super::site::{CONFIG_VARIABLE, function_path};
use super::snapshot::Snapshot;
use super::{Client, Site, check_label, env};

/// What an attribute says beyond its plain keys.
#[derive(Debug)]
#[expect(missing_docs, reason = "only generated code names the fields")]
pub struct Annotated {
    pub site: &'static Site,
    pub embeds: bool,
    pub streams: bool,
    pub degrades: bool,
    pub has_tools: bool,
    pub has_key: bool,
    pub has_client: bool,
    /// The keys whose values are expressions.
    pub computed: &'static [&'static str],
}

/// What is known of one function's `tools`.
#[derive(Debug)]
pub struct AnnotatedTools {
    /// As [`Site::path`].
    pub path: fn() -> &'static str,
    /// Whether any of them has a side effect.
    pub has_side_effects: bool,
}

inventory::collect!(Annotated);
inventory::collect!(AnnotatedTools);

impl Annotated {
    pub(super) fn all() -> impl Iterator<Item = &'static Self> {
        inventory::iter::<Self>.into_iter()
    }

    pub(super) fn name(&self) -> String {
        (self.site.keys)().name.unwrap_or_else(|| self.site.name())
    }

    /// Its keys, with a stand-in for a `max_tokens` that only a call can tell.
    pub(super) fn keys(&self) -> Keys {
        let keys = (self.site.keys)();
        Keys { max_tokens: keys.max_tokens.or(self.computed.contains(&"max_tokens").then_some(1024)), ..keys }
    }

    pub(super) fn traits(&self) -> Traits {
        let mode = match (self.embeds, self.streams) {
            (true, _) => Mode::Embed,
            (_, true) => Mode::Stream,
            _ => Mode::Value,
        };
        Traits {
            mode,
            degrade: self.degrades,
            tools: self.has_tools,
            idempotency_key: self.has_key,
            ..Traits::default()
        }
    }

    pub(super) fn has_keyed_effects(&self) -> bool {
        let is_own = |tools: &AnnotatedTools| function_path((tools.path)()) == self.site.name();
        self.has_key && inventory::iter::<AnnotatedTools>.into_iter().any(|it| it.has_side_effects && is_own(it))
    }
}

/// What the check of the annotated functions found.
#[derive(Default)]
pub(super) struct Findings {
    /// Of the functions that the client serves.
    pub(super) problems: Vec<String>,
    /// Faulty policies of functions that it is only presumed to serve: none has been called on it, or has a table.
    pub(super) presumed: Vec<String>,
    /// Each with the name of its function.
    pub(super) warnings: Vec<(String, String)>,
    /// A function that it serves has keyed side effects.
    pub(super) has_keyed_effects: bool,
}

impl Client {
    /// `was_called` tells of functions that this client serves, whatever the settings suggest.
    pub(super) fn check_functions(&self, settings: &Snapshot, was_called: impl Fn(&'static Site) -> bool) -> Findings {
        let config = &*settings.config;
        let (mut found, mut warnings, mut has_keyed_effects) = (BTreeSet::new(), Vec::new(), false);
        let mut presumed = BTreeSet::new();
        for function in Annotated::all() {
            let name = function.name();
            let is_known = config.functions.contains_key(&name) || was_called(function.site);
            if !is_known && (function.has_client || function.site.files.in_dependency) {
                continue;
            }
            let mut keys = function.keys();
            config.functions.get(&name).into_iter().for_each(|table| keys.override_with(table));
            let labels = keys.model.iter().chain(keys.fallback.iter().flatten()).flat_map(|it| config.members_of(it));
            let unknown: Vec<_> = labels.filter_map(|label| Some((label, check_label(config, label).err()?))).collect();
            let is_served = is_known
                || self.is_default_of(function.site, settings, unknown.is_empty())
                || unknown.iter().any(|(label, _)| is_slip(label, config));
            let mut own: Vec<_> = unknown.into_iter().map(|(_, failure)| failure.message).collect();
            if function.has_keyed_effects() {
                has_keyed_effects |= is_served;
                own.extend(lacks_store(config));
            }
            if !is_served {
                warnings.extend(own.iter().map(|it| (name.clone(), format!("if this client serves it: {it}"))));
                continue;
            }
            found.extend(own.into_iter().map(|problem| format!("function `{name}`: {problem}")));
            // With these unknown, the rest of the policy cannot be judged.
            if !function.computed.iter().any(|key| matches!(*key, "model" | "deadline")) {
                let policy = Self::policy_under(settings, &function.keys(), Some(function.site), function.traits());
                let problems = if is_known { &mut found } else { &mut presumed };
                problems.extend(policy.err().map(|failure| failure.message));
            }
        }
        for name in config.functions.keys().filter(|name| !Annotated::all().any(|it| it.name() == **name)) {
            let warning = "no annotated function has this name, so its table serves builders alone";
            warnings.push((name.clone(), warning.to_owned()));
        }
        Findings {
            problems: found.into_iter().collect(),
            presumed: presumed.into_iter().collect(),
            warnings,
            has_keyed_effects,
        }
    }

    /// Whether the function runs on these settings when no scope says otherwise.
    pub(super) fn is_default_of(&self, site: &Site, settings: &Snapshot, knows_its_models: bool) -> bool {
        let file = site.files.for_client();
        let has_same_file = settings.additions.loaded_in.is_some_and(|loaded| loaded.for_client() == file);
        // With no file at all, an alias can only be meant for some client that is built in code.
        self.is_installed() || (has_same_file && (knows_its_models || file.is_some() || env(CONFIG_VARIABLE).is_some()))
    }
}

pub(super) fn lacks_store(config: &Config) -> Option<String> {
    let message = "it has side effects and no store for its journal; write `url` under `[store]`, or call \
                   `ClientBuilder::store`";
    (config.store.url.is_none() && config.store.url_env.is_none()).then(|| message.to_owned())
}

/// Whether an unknown alias is a misspelling of a known one. `fast-1` beside `fast-2` is more likely meant.
fn is_slip(label: &str, config: &Config) -> bool {
    let is_sibling = |alias: &str| {
        let stem = |name: &str| name.trim_end_matches(|c: char| c.is_ascii_digit()).to_owned();
        let prefix = |name: &str| name.rsplit_once(['-', '_']).map(|(prefix, _)| prefix.to_owned());
        stem(alias) == stem(label) || prefix(alias).is_some_and(|own| Some(own) == prefix(label))
    };
    label.len() >= 4 && nearest(label, config.models.keys().map(String::as_str)).is_some_and(|it| !is_sibling(it))
}
