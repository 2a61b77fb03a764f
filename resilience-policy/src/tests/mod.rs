//! Tests of the crate through its public functions. A function's keys are written here as an inline TOML table.

mod chain;
mod clocks;
mod dependencies;
mod describe;
mod file;
mod keys;
mod layers;
mod rules;
mod secrets;
mod text;

use std::time::Duration;

use toml::de::DeValue;

use crate::file::reader::plain;
use crate::{Config, Context, Keys, Mode, Policy, Problem, Stage, Traits, resolve};

const MODELS: &str = r#"default = "a"
models.a = { provider = "openai", name = "model-a" }
models.b = { provider = "openai", name = "model-b" }
models.c = { provider = "anthropic", name = "model-c" }
"#;

const COMPILE: Stage<'static> = Stage::Compile { expressions: &[] };
const RUN: Stage<'static> = Stage::Run { env_model: None };

fn time(text: &str) -> Duration {
    crate::parse_duration(text).unwrap()
}

fn try_keys(attribute: &str) -> Result<Keys, Vec<Problem>> {
    let text = format!("{{ {attribute} }}");
    let mut keys = Keys::default();
    for (key, value) in DeValue::parse(&text).unwrap().get_ref().as_table().unwrap() {
        keys.set(key.get_ref(), &plain(value.get_ref()).unwrap())?;
    }
    Ok(keys)
}

/// The three models, and then `more`.
fn config(more: &str) -> Config {
    Config::parse(&format!("{MODELS}{more}"), "resilience.toml").unwrap()
}

/// The one mistake in a file.
#[track_caller]
fn file_mistake(text: &str) -> String {
    only(Config::parse(text, "resilience.toml").unwrap_err())
}

#[track_caller]
fn only<T: std::fmt::Debug>(mut found: Vec<T>) -> T {
    assert_eq!(found.len(), 1, "{found:#?}");
    found.remove(0)
}

#[track_caller]
fn assert_says(message: &str, words: &[&str]) {
    for word in words {
        assert!(message.contains(word), "no {word:?} in: {message}");
    }
}

/// An annotated function, and what it is resolved against.
struct Function {
    keys: Keys,
    traits: Traits,
    config: Option<Config>,
    workspace: Option<Config>,
    stage: Stage<'static>,
}

fn function(attribute: &str) -> Function {
    let keys = try_keys(attribute).unwrap();
    Function { keys, traits: Traits::default(), config: Some(config("")), workspace: None, stage: COMPILE }
}

impl Function {
    fn file(self, more: &str) -> Self {
        Self { config: Some(config(more)), ..self }
    }

    fn no_file(self) -> Self {
        Self { config: None, ..self }
    }

    fn at(self, stage: Stage<'static>) -> Self {
        Self { stage, ..self }
    }

    fn with(mut self, change: impl FnOnce(&mut Self)) -> Self {
        change(&mut self);
        self
    }

    fn embed(self) -> Self {
        self.with(|f| f.traits.mode = Mode::Embed)
    }

    fn tools(self) -> Self {
        self.with(|f| f.traits.tools = true)
    }

    fn context(&self) -> Context<'_> {
        let workspace_rules = self.workspace.as_ref().map(|config| &config.rules);
        Context { config: self.config.as_ref(), workspace_rules, stage: self.stage }
    }

    fn resolve(&self) -> Result<Policy, Vec<Problem>> {
        resolve(&self.keys, self.traits, &self.context())
    }

    #[track_caller]
    fn policy(&self) -> Policy {
        self.resolve().unwrap()
    }

    #[track_caller]
    fn labels(&self) -> Vec<String> {
        self.policy().chain.into_iter().map(|link| link.label).collect()
    }

    /// Asserts that there is one mistake, on this key (empty for none) and with these words.
    #[track_caller]
    fn fails(&self, key: &str, words: &[&str]) -> Problem {
        let problem = only(self.resolve().unwrap_err());
        assert_eq!(problem.key.unwrap_or_default(), key, "{problem}");
        assert_says(&problem.message, words);
        problem
    }
}
