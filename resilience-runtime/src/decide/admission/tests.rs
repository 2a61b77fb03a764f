use resilience_policy::{Config, Context, Keys, Stage, Traits, resolve};

use super::*;
use crate::decide::breaker::{Cause, Evidence, Verdict, Weight};
use crate::decide::progress::Progress;
use crate::types::Clock;

fn nothing_else(waited: u64) -> Alternatives {
    Alternatives::None(LastResortWait::begin(Instant::now()).after(secs(waited)))
}

const fn secs(seconds: u64) -> Duration {
    Duration::from_secs(seconds)
}

fn refused(weight: Weight) -> Verdict {
    Verdict::Failure(Evidence { cause: Cause::Fault, bar: Progress::ACCEPTED, lasted: Some(Duration::ZERO), weight })
}

struct Rig {
    config: Config,
    policy: Policy,
    breaker: Breaker,
    progress: ProgressLog,
    retries: RetryCounter,
    now: Instant,
}

impl Rig {
    /// After five such attempts in a row, and a second.
    fn new(adjust: impl FnOnce(&mut Config), verdict: Verdict) -> Self {
        let mut config = Config { default: Some("openai/m".to_owned()), ..Config::default() };
        adjust(&mut config);
        let context = Context { config: Some(&config), workspace_rules: None, stage: Stage::Run { env_model: None } };
        let policy = resolve(&Keys::default(), Traits::default(), &context).unwrap();
        let (now, mut breaker) = (Instant::now(), Breaker::default());
        let progress = ProgressLog::new(now);
        for _ in 0..5 {
            breaker.record(
                Ticket { number: progress.start(), trial: None },
                verdict,
                &policy.chain[0].breaker,
                &progress,
                now,
            );
        }
        Self { config, policy, breaker, progress, retries: RetryCounter::new(now), now: now + secs(1) }
    }

    fn ask(&mut self, purpose: Purpose, alternatives: Alternatives, room: Room) -> &'static str {
        let candidate = Candidate {
            policy: &self.policy,
            link: &self.policy.chain[0],
            retry_budget: self.config.retry_budget,
            purpose,
            alternatives,
            not_before: None,
            is_late: false,
            has_heeded_hint: false,
            latest_start: self.now + secs(50),
            limit: self.now + secs(600),
            room,
        };
        let model = ModelState {
            breaker: &mut self.breaker,
            progress: &self.progress,
            retries: &self.retries,
            held_until: None,
        };
        match decide(model, &candidate, self.now, 0.5) {
            Decision::Go(Ticket { trial: None, .. }) => "go",
            Decision::Go(_) => "trial",
            Decision::WaitUntil(..) => "wait",
            Decision::Reserve { .. } => "reserve",
            Decision::Skip(Skip { may_return: true, .. }) => "later",
            Decision::Skip(_) => "skip",
        }
    }

    fn first(&mut self, alternatives: Alternatives) -> &'static str {
        self.ask(Purpose::First, alternatives, Room::Unlimited)
    }

    fn see_it_work(&mut self) {
        self.progress.advance(1, Progress::SENT, Progress::FIRST_TOKEN, self.now);
    }
}

#[test]
fn an_open_breaker_gives_one_trial_a_second_to_calls_with_nowhere_else_to_go() {
    let mut rig = Rig::new(|_| (), refused(Weight::One));
    let calls = [Alternatives::LaterModels, nothing_else(0), nothing_else(0), Alternatives::Substitute];
    assert_eq!(calls.map(|call| rig.first(call)), ["later", "trial", "wait", "later"]);
    rig.now += secs(1);
    assert_eq!([Alternatives::Substitute, nothing_else(3)].map(|call| rig.first(call)), ["trial", "wait"]);
    let (trial, settings) = (Ticket { number: 6, trial: Some(Trial::Early) }, rig.policy.chain[0].breaker);
    rig.breaker.record(trial, refused(Weight::One), &settings, &rig.progress, rig.now);
    assert_eq!(rig.first(nothing_else(3)), "later", "once a trial has failed, three seconds are the most");
}

#[test]
fn a_written_cooldown_and_a_conclusive_failure_are_kept_whole() {
    let written = Rig::new(|config| config.breaker.cooldown = Some(secs(30)), refused(Weight::One));
    for mut rig in [written, Rig::new(|_| (), refused(Weight::OpensAtOnce))] {
        rig.see_it_work();
        assert_eq!(rig.first(nothing_else(0)), "skip");
        rig.now += secs(29);
        assert_eq!([rig.first(Alternatives::LaterModels), rig.first(nothing_else(0))], ["trial", "skip"]);
    }
}

#[test]
fn a_call_with_a_substitute_makes_no_trial_of_a_model_that_hangs() {
    let mut rig = Rig::new(|_| (), Verdict::of_timeout(Clock::FirstToken, secs(30), Progress::SENT));
    assert_eq!([Alternatives::Substitute, nothing_else(0)].map(|call| rig.first(call)), ["later", "trial"]);
}

#[test]
fn a_model_that_is_seen_to_work_stops_only_calls_that_have_another() {
    let mut rig = Rig::new(|_| (), refused(Weight::One));
    rig.see_it_work();
    let calls = [Alternatives::LaterModels, Alternatives::NoLaterModel, Alternatives::NoLaterModel];
    assert_eq!(calls.map(|call| rig.first(call)), ["later", "trial", "go"]);
    rig.now += secs(2);
    assert_eq!(rig.first(Alternatives::NoLaterModel), "later");
}

#[test]
fn only_the_built_in_retry_budget_yields_to_a_model_that_works() {
    for (written, expected) in [(None, "go"), (Some(RetryBudget::default()), "skip")] {
        let mut rig = Rig::new(|config| config.retry_budget = written, Verdict::Nothing);
        assert!((0..20).all(|_| rig.ask(Purpose::Retry, nothing_else(0), Room::Unlimited) == "go"));
        assert_ne!(rig.ask(Purpose::Retry, nothing_else(0), Room::Unlimited), "go");
        rig.see_it_work();
        assert_eq!(rig.ask(Purpose::Retry, nothing_else(0), Room::Unlimited), expected);
    }
}

#[test]
fn a_trial_is_not_taken_until_the_rate_limit_has_room() {
    let mut rig = Rig::new(|_| (), refused(Weight::One));
    let rooms = [Room::NotReserved, Room::ReservedFrom(rig.now + secs(1)), Room::ReservedFrom(rig.now)];
    assert_eq!(rooms.map(|room| rig.ask(Purpose::First, nothing_else(0), room)), ["reserve", "wait", "trial"]);
}
