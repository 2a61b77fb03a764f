//! Everything that a seed decides in advance: models, policies, weather and callers.

use std::ops::RangeInclusive;
use std::time::Duration;

use fastrand::Rng;
use resilience_policy::{Context, Link, Mode, Stage, Traits, resolve};

use super::weather::Forecast;
use crate::proof::shop::Errand;
use crate::proof::{model_of_any_protocol, ms};
use crate::{Breaker, Client, ClientBuilder, ErrorKind, Model, Policy, StructuredMode, WhenBusy};

pub(super) const ALIASES: [&str; 3] = ["a", "b", "c"];
/// The tenant that has a key of its own for the first model.
pub(super) const PAYING_TENANT: usize = 2;
/// The topics from here on belong to follow-up calls, and need no tools.
pub(super) const FIRST_PROBE: usize = 100;

#[derive(Debug)]
pub(super) struct Scenario {
    pub(super) builder: ClientBuilder,
    /// One for each model.
    pub(super) forecasts: Vec<Forecast>,
    pub(super) functions: Vec<Function>,
    pub(super) calls: Vec<Caller>,
    pub(super) store_is_slow: bool,
    pub(super) store_fails: bool,
}

#[derive(Debug)]
pub(super) struct Function {
    pub(super) written: Policy,
    pub(super) policy: resilience_policy::Policy,
    pub(super) typed: bool,
    pub(super) streamed: bool,
    pub(super) validates: bool,
    pub(super) degrades: bool,
    /// Empty for a function without tools.
    pub(super) errand: Errand,
    pub(super) tool_retries: u32,
}

#[derive(Clone, Debug, Default)]
pub(super) struct Caller {
    pub(super) function: usize,
    /// 0 is the client itself.
    pub(super) tenant: usize,
    pub(super) topic: usize,
    pub(super) key: Option<usize>,
    pub(super) start: Duration,
    pub(super) cancel_after: Option<Duration>,
    /// After each event of a stream.
    pub(super) reading_pause: Duration,
    pub(super) validating: Duration,
}

pub(super) trait Dice {
    fn one_in(&mut self, odds: u32) -> bool;
    /// Times lie on a coarse grid, so that things often happen at the same instant.
    fn time(&mut self, millis: RangeInclusive<u64>) -> Duration;
    /// Applies a setting to one in `odds` of the things that it is given.
    fn maybe<T>(&mut self, odds: u32, thing: T, set: impl FnOnce(T, &mut Self) -> T) -> T {
        if self.one_in(odds) { set(thing, self) } else { thing }
    }
}

impl Dice for Rng {
    fn one_in(&mut self, odds: u32) -> bool {
        self.u32(..odds) == 0
    }

    fn time(&mut self, millis: RangeInclusive<u64>) -> Duration {
        ms(self.u64(millis.start() / 20..=millis.end() / 20) * 20)
    }
}

impl Scenario {
    pub(super) fn draw(rng: &mut Rng) -> Self {
        let aliases = &ALIASES[..rng.usize(1..=ALIASES.len())];
        let mut builder = Client::builder().store("memory").breaker(breaker(rng)).store_lease(rng.time(1_000..=10_000));
        builder = builder.bulkhead("shared", rng.u32(1..=3), rng.u32(..3)).policy("named", Policy::new().retries(1));
        builder = rng.maybe(3, builder, |builder, rng| builder.retry_budget(rng.u32(1..4), 0.2));
        for alias in aliases {
            builder = builder.model(*alias, model(rng, alias));
        }
        let functions: Vec<_> = (0..rng.usize(1..=2)).map(|at| Function::draw(rng, at, aliases, &builder)).collect();
        let (span, keyed) = (rng.choice([0, 2_000, 8_000]).unwrap(), rng.bool());
        Self {
            calls: (0..rng.usize(3..=8)).map(|_| Caller::draw(rng, &functions, span, keyed)).collect(),
            forecasts: aliases.iter().map(|_| Forecast::draw(rng)).collect(),
            builder,
            functions,
            store_is_slow: rng.bool(),
            store_fails: rng.one_in(4),
        }
    }
}

fn breaker(rng: &mut Rng) -> Breaker {
    let longest = rng.choice([1_000, 4_000]).unwrap();
    let breaker = Breaker::new()
        .enabled(!rng.one_in(10))
        .consecutive(rng.choice([1, 1, 2, 2, 3, 5]).unwrap())
        .window(rng.u32(4..=8));
    breaker.failure_rate(rng.choice([0.25, 0.5, 0.75]).unwrap()).cooldown(rng.time(200..=longest))
}

fn model(rng: &mut Rng, alias: &str) -> Model {
    let modes = [StructuredMode::Schema, StructuredMode::Json, StructuredMode::Prompt];
    let mut model = model_of_any_protocol(rng, alias);
    model = rng.maybe(5, model, |model, _| model.stream(false));
    model = rng.maybe(5, model, |model, rng| model.structured(rng.choice(modes).unwrap()));
    model = rng.maybe(5, model, |model, rng| model.requests_per_minute(rng.u32(4..=12)));
    model = rng.maybe(8, model, |model, rng| model.tokens_per_minute(rng.u32(2_000..=4_000)));
    model = rng.maybe(8, model, |model, rng| model.timeout_first_token(rng.time(1_000..=3_000)));
    model = rng.maybe(8, model, |model, rng| model.timeout_idle(rng.time(1_000..=3_000)));
    model = rng.maybe(8, model, |model, rng| model.retries(rng.u32(..2)));
    rng.maybe(5, model, |model, rng| model.breaker(breaker(rng)))
}

impl Function {
    fn draw(rng: &mut Rng, number: usize, aliases: &[&str], client: &ClientBuilder) -> Self {
        let (typed, streamed, validates, degrades) = (rng.bool(), rng.one_in(3), rng.bool(), rng.one_in(4));
        let errand = rng.maybe(4, Errand::default(), |_, rng| Errand::draw(rng, 2));
        let (mode, tools) = (if streamed { Mode::Stream } else { Mode::Value }, !errand.0.is_empty());
        let traits =
            Traits { mode, structured: typed, degrade: degrades, tools, side_effects: tools, ..Traits::default() };
        let context =
            Context { config: Some(&client.config), workspace_rules: None, stage: Stage::Run { env_model: None } };
        loop {
            let written = Policy::new().name(format!("f{number}")).exempt("require_idempotency_key", "simulated");
            let written = chain(rng, written, aliases);
            let written = clocks(rng, written);
            let written = protections(rng, written, traits);
            // Keys that conflict are drawn again.
            if let Ok(policy) = resolve(&written.keys, traits, &context) {
                return Self {
                    written,
                    policy,
                    typed,
                    streamed,
                    validates,
                    degrades,
                    errand,
                    tool_retries: rng.u32(..3),
                };
            }
        }
    }

    pub(super) fn link(&self, model: usize) -> &Link {
        self.policy.chain.iter().find(|link| link.label == ALIASES[model]).unwrap()
    }

    /// Whether its calls can share a request, which then belongs to no single one of them.
    pub(super) fn caches(&self) -> bool {
        self.policy.cache.or(self.policy.stale_if_error).is_some()
    }
}

fn chain(rng: &mut Rng, mut policy: Policy, aliases: &[&str]) -> Policy {
    use ErrorKind::{Auth, BreakerOpen, ContentFilter, InvalidOutput, InvalidRequest, RateLimited, Server, Timeout};
    let mut models = aliases.to_vec();
    if rng.one_in(3) {
        rng.shuffle(&mut models);
        models.truncate(rng.usize(1..=models.len()));
    }
    if rng.one_in(12) {
        models.insert(rng.usize(1..=models.len()), "custom:unregistered/model");
    }
    policy = policy.model(models.remove(0));
    if !models.is_empty() {
        policy = rng.maybe(3, policy.fallback(models), |policy, rng| policy.hedge_after(rng.time(40..=600)));
    }
    policy = rng.maybe(5, policy, |policy, rng| policy.fallback_on(rng.choice([Auth, InvalidRequest])));
    let stopping = [Timeout, Server, RateLimited, BreakerOpen, InvalidOutput, ContentFilter];
    rng.maybe(6, policy, |policy, rng| policy.stop_on(rng.choice(stopping)))
}

fn clocks(rng: &mut Rng, mut policy: Policy) -> Policy {
    if !rng.one_in(12) {
        // Its thirds and its shares for the models are whole milliseconds, as timers are.
        policy = policy.deadline(ms(480) * rng.u32(2..=25));
    }
    if !rng.one_in(4) {
        let longest = rng.choice([400, 2_400]).unwrap();
        policy = policy.timeout_first_token(rng.time(200..=longest));
    }
    policy = rng.maybe(2, policy, |policy, rng| policy.timeout_idle(rng.time(100..=1_500)));
    policy = rng.maybe(4, policy, |policy, rng| policy.timeout_thinking(rng.time(400..=3_000)));
    policy = rng.maybe(5, policy, |policy, rng| policy.timeout_attempt(rng.time(600..=4_000)));
    policy = rng.maybe(8, policy, |policy, rng| policy.timeout_connect(rng.time(100..=200)));
    policy = rng.maybe(2, policy, |policy, rng| policy.backoff(rng.time(20..=600)));
    rng.maybe(2, policy, |policy, rng| policy.backoff_max(rng.time(200..=2_000)))
}

fn protections(rng: &mut Rng, mut policy: Policy, traits: Traits) -> Policy {
    policy = rng.maybe(2, policy, |policy, rng| policy.retries(rng.u32(..4)));
    policy = rng.maybe(2, policy, |policy, rng| policy.repairs(rng.u32(..3)));
    policy = rng.maybe(4, policy, |policy, _| policy.when_busy(WhenBusy::Wait));
    policy = rng.maybe(6, policy, |policy, _| policy.local_repair(false));
    policy = rng.maybe(6, policy, |policy, _| policy.policy("named"));
    policy = rng.maybe(6, policy, |policy, _| policy.system("Be brief.").temperature(0.5).max_tokens(200));
    policy = match rng.u8(..6) {
        0 => policy.bulkhead("shared"),
        1 => policy.max_concurrency(rng.u32(1..=3)).max_queue(rng.u32(..3)),
        _ => policy,
    };
    if traits.mode == Mode::Stream {
        policy = policy.restart(rng.bool());
    }
    if !traits.structured {
        policy = rng.maybe(3, policy, |policy, _| policy.allow_truncated(true));
    }
    if traits.tools {
        return rng.maybe(2, policy, |policy, rng| policy.max_steps(rng.u32(2..=4)));
    }
    policy = rng.maybe(4, policy, |policy, rng| policy.cache(rng.time(100..=2_000)));
    rng.maybe(4, policy, |policy, rng| policy.stale_if_error(rng.time(1_000..=20_000)))
}

impl Caller {
    /// Tenants, topics and keys are few, so that calls collide.
    fn draw(rng: &mut Rng, functions: &[Function], span: u64, keyed: bool) -> Self {
        let (function, topic) = (rng.usize(..functions.len()), usize::from(rng.one_in(4)));
        let Function { policy, errand, .. } = &functions[function];
        let patience = rng.choice([200, 4_000]).unwrap().min(policy.deadline.limit().as_millis() as u64);
        let has_key = (keyed || !errand.0.is_empty()) && !rng.one_in(4);
        Self {
            function,
            tenant: rng.choice([0, 1, 1, 1, PAYING_TENANT]).unwrap(),
            topic,
            key: has_key.then(|| if rng.one_in(12) { 1 - topic } else { topic }),
            start: rng.time(0..=span),
            cancel_after: rng.one_in(5).then(|| rng.time(0..=patience)),
            reading_pause: rng.maybe(3, Duration::ZERO, |_, rng| rng.time(20..=3_000)),
            validating: rng.maybe(3, Duration::ZERO, |_, rng| rng.time(20..=1_500)),
        }
    }

    pub(super) fn tenant_id(&self) -> Option<String> {
        (self.tenant > 0).then(|| format!("tenant-{}", self.tenant))
    }

    /// Whose side effects these are: the journal's, or with no key the call's alone.
    pub(super) fn owner(&self, number: usize) -> String {
        match self.key {
            Some(key) => journal_owner(self.tenant_id().as_deref(), &format!("f{}", self.function), &key.to_string()),
            None => format!("call {number}"),
        }
    }
}

pub(super) fn journal_owner(tenant: Option<&str>, function: &str, key: &str) -> String {
    format!("{}/{function}/{key}", tenant.unwrap_or_default())
}
