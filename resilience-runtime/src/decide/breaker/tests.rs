use resilience_policy::Clocks;

use super::*;
use crate::types::Clock;

const SETTINGS: BreakerSettings = BreakerSettings {
    enabled: true,
    consecutive: 3,
    window: 10,
    failure_rate: 0.5,
    cooldown: secs(30),
    cooldown_is_written: false,
};
const REFUSED: Verdict = fault(Progress::ACCEPTED, Weight::One);
const BROKEN: Verdict = fault(Progress::COMPLETE, Weight::BrokenConnection);

const fn secs(seconds: u64) -> Duration {
    Duration::from_secs(seconds)
}

const fn fault(bar: Progress, weight: Weight) -> Verdict {
    Verdict::Failure(Evidence { cause: Cause::Fault, bar, lasted: Some(Duration::ZERO), weight })
}

fn no_first_token(seconds: u64) -> Verdict {
    Verdict::of_timeout(Clock::FirstToken, secs(seconds), Progress::ACCEPTED)
}

struct Rig {
    breaker: Breaker,
    progress: ProgressLog,
    now: Instant,
}

impl Rig {
    /// Each attempt ends before the next starts.
    fn after(verdicts: &[Verdict]) -> Self {
        let now = Instant::now();
        let mut rig = Self { breaker: Breaker::default(), progress: ProgressLog::new(now), now };
        for verdict in verdicts {
            let ticket = rig.start(None);
            rig.record(ticket, *verdict);
        }
        rig
    }

    fn start(&mut self, trial: Option<Trial>) -> Ticket {
        let ticket = Ticket { number: self.progress.start(), trial };
        self.breaker.begin(ticket, self.now + secs(60), self.now);
        ticket
    }

    fn start_many(&mut self, count: usize) -> Vec<Ticket> {
        (0..count).map(|_| self.start(None)).collect()
    }

    fn record(&mut self, ticket: Ticket, verdict: Verdict) -> Option<Change> {
        if verdict == Verdict::Success {
            self.progress.advance(ticket.number, Progress::SENT, Progress::COMPLETE, self.now);
        }
        self.breaker.record(ticket, verdict, &SETTINGS, &self.progress, self.now).change
    }

    fn is_open(&self) -> bool {
        self.breaker.open().is_some()
    }

    fn spares(&self, first_token: u64) -> bool {
        let clocks = Clocks {
            first_token: secs(first_token),
            connect: secs(1),
            idle: secs(5),
            thinking: secs(5),
            ..Clocks::default()
        };
        self.breaker.open().unwrap().reason.cause.spares(&clocks, secs(600))
    }
}

#[test]
fn a_streak_opens_it_and_an_attempt_with_no_verdict_does_not_break_the_streak() {
    assert!(!Rig::after(&[REFUSED, REFUSED, Verdict::Success, REFUSED, REFUSED]).is_open());
    assert!(Rig::after(&[REFUSED, REFUSED, Verdict::Nothing, REFUSED]).is_open());
    assert!(Rig::after(&[fault(Progress::ACCEPTED, Weight::OpensAtOnce)]).breaker.open().unwrap().reason.at_once);
}

#[test]
fn it_opens_above_the_failure_rate_and_not_at_it() {
    assert!(!Rig::after(&[REFUSED, Verdict::Success].repeat(50)).is_open());
    assert!(!Rig::after(&[REFUSED, REFUSED, Verdict::Success].repeat(3)[..7]).is_open());
    assert!(Rig::after(&[REFUSED, REFUSED, Verdict::Success].repeat(3)[..8]).is_open());
}

#[test]
fn failures_that_arrive_together_are_no_streak_while_the_attempts_between_them_run() {
    let mut rig = Rig::after(&[]);
    let tickets = rig.start_many(300);
    assert!(tickets.iter().step_by(3).all(|ticket| rig.record(*ticket, REFUSED).is_none()));
    assert_eq!(rig.record(tickets[151], REFUSED), None);
    assert_eq!(rig.record(tickets[149], REFUSED), Some(Change::Opened));
}

#[test]
fn a_failure_is_old_news_once_an_attempt_a_window_later_has_got_further() {
    for (reached, opens) in [(Progress::ACCEPTED, true), (Progress::FIRST_TOKEN, false)] {
        let mut rig = Rig::after(&[]);
        let tickets = rig.start_many(11);
        rig.progress.advance(tickets[10].number, Progress::SENT, reached, rig.now);
        tickets[..3].iter().for_each(|ticket| _ = rig.record(*ticket, no_first_token(30)));
        assert_eq!(rig.is_open(), opens);
    }
}

#[test]
fn connections_that_break_in_one_moment_are_one_failure() {
    let mut rig = Rig::after(&[BROKEN; 100]);
    assert!(!rig.is_open());
    for _ in 0..2 {
        rig.now += SAME_MOMENT;
        let ticket = rig.start(None);
        rig.record(ticket, BROKEN);
    }
    assert!(rig.is_open());
}

#[test]
fn a_trial_closes_it_as_soon_as_it_gets_further_than_the_latest_failure() {
    let mid_answer = fault(Progress::after_ticks(3), Weight::One);
    for (failure, too_little, enough) in [
        (REFUSED, Progress::SENT, Progress::ACCEPTED),
        (no_first_token(1), Progress::ACCEPTED, Progress::FIRST_TOKEN),
        (mid_answer, Progress::after_ticks(2), Progress::after_ticks(3)),
    ] {
        let mut rig = Rig::after(&[BROKEN, failure, failure]);
        let trial = rig.start(Some(Trial::Early));
        assert_eq!(rig.breaker.advance(trial, too_little, rig.now), None);
        assert_eq!(rig.breaker.advance(trial, enough, rig.now), Some(Change::Closed));
    }
}

#[test]
fn an_early_trial_that_thinks_outlasts_quick_failures_but_not_a_hang() {
    for (failure, closes) in [(REFUSED, Some(Change::Closed)), (no_first_token(1), None)] {
        let mut rig = Rig::after(&[failure; 3]);
        let trial = rig.start(Some(Trial::Early));
        assert_eq!(rig.breaker.outlast(trial, secs(1), rig.now), None);
        assert_eq!(rig.breaker.outlast(trial, secs(2), rig.now), closes);
    }
}

#[test]
fn only_the_trial_after_a_cooldown_starts_another() {
    let mut rig = Rig::after(&[REFUSED; 3]);
    let wait = |rig: &Rig| rig.breaker.open().unwrap().closed_to_trials_until(rig.now).map(|until| until - rig.now);
    rig.now += secs(10);
    let early = rig.start(Some(Trial::Early));
    assert_eq!((rig.record(early, REFUSED), wait(&rig)), (None, Some(secs(20))));
    rig.now += secs(20);
    let dropped = rig.start(Some(Trial::AfterCooldown));
    assert_eq!(wait(&rig), Some(secs(60)));
    assert_eq!((rig.record(dropped, Verdict::Nothing), wait(&rig)), (None, None));
    let failed = rig.start(Some(Trial::AfterCooldown));
    assert_eq!((rig.record(failed, REFUSED), wait(&rig)), (Some(Change::Extended), Some(secs(30))));
}

#[test]
fn a_leaked_trial_lapses_and_its_result_is_then_ignored() {
    let mut rig = Rig::after(&[REFUSED; 3]);
    rig.now += secs(30);
    let leaked = rig.start(Some(Trial::AfterCooldown));
    rig.now += secs(60);
    assert_eq!(rig.breaker.open().unwrap().closed_to_trials_until(rig.now), None);
    rig.start(Some(Trial::AfterCooldown));
    assert_eq!(rig.record(leaked, Verdict::Success), None);
}

#[test]
fn results_from_before_a_change_of_state_change_nothing() {
    let mut rig = Rig::after(&[]);
    let tickets = rig.start_many(7);
    tickets[..3].iter().for_each(|ticket| _ = rig.record(*ticket, REFUSED));
    assert_eq!(rig.record(tickets[3], Verdict::Success), None);
    let trial = rig.start(Some(Trial::Early));
    assert_eq!(rig.record(trial, Verdict::Success), Some(Change::Closed));
    assert!(tickets[4..].iter().all(|ticket| rig.record(*ticket, REFUSED).is_none()));
}

#[test]
fn short_timeouts_do_not_stop_a_patient_function_until_it_fails_too() {
    let mut rig = Rig::after(&[no_first_token(1); 3]);
    assert!(!rig.spares(2) && rig.spares(3), "twice as long is not over twice as long");
    let patient = rig.start(None);
    rig.record(patient, no_first_token(3));
    assert!(!rig.spares(3) && rig.spares(7));
    let more_patient = rig.start(None);
    rig.record(more_patient, REFUSED);
    assert!(!rig.spares(500));
}

#[test]
fn patience_counts_only_on_the_timeout_that_ran_out() {
    let stalled = Verdict::of_timeout(Clock::Idle, secs(5), Progress::FIRST_TOKEN);
    assert!(!Rig::after(&[stalled; 3]).spares(100));
    assert!(!Rig::after(&[no_first_token(1), REFUSED, no_first_token(1)]).spares(100));
}
