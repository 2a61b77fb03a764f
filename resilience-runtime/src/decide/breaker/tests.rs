use super::*;

const SETTINGS: BreakerSettings = BreakerSettings {
    enabled: true,
    consecutive: 3,
    window: 10,
    failure_rate: 0.5,
    cooldown: secs(30),
    cooldown_is_written: true,
};
const FAULT: Verdict = Verdict::Failure(Cause::Fault);

const fn secs(seconds: u64) -> Duration {
    Duration::from_secs(seconds)
}

fn clocks(first_token: u64) -> Clocks {
    Clocks { connect: secs(1), first_token: secs(first_token), idle: secs(5), thinking: secs(5), ..Clocks::default() }
}

fn slow(first_token: u64) -> Verdict {
    Verdict::Failure(Cause::clock(Clock::FirstToken, &clocks(first_token)))
}

struct Rig {
    breaker: Breaker,
    now: Instant,
}

impl Rig {
    fn after(verdicts: &[Verdict]) -> Self {
        let mut rig = Self { breaker: Breaker::default(), now: Instant::now() };
        for verdict in verdicts {
            let ticket = rig.admit(1).unwrap();
            rig.record(ticket, *verdict);
        }
        rig
    }

    fn admit(&mut self, first_token: u64) -> Result<Ticket, Refusal> {
        self.breaker.admit(&clocks(first_token), self.now, self.now + secs(60))
    }

    fn record(&mut self, ticket: Ticket, verdict: Verdict) -> Option<Change> {
        self.breaker.record(ticket, verdict, &SETTINGS, self.now)
    }
}

#[test]
fn a_streak_opens_it_and_only_a_success_breaks_the_streak() {
    assert!(Rig::after(&[FAULT, FAULT, Verdict::Success, FAULT, FAULT]).admit(1).is_ok());
    assert!(Rig::after(&[FAULT, FAULT, Verdict::Nothing, FAULT]).admit(1).is_err());
    assert!(Rig::after(&[Verdict::Hopeless]).admit(1).is_err());
}

#[test]
fn it_opens_above_the_failure_rate_and_not_at_it() {
    assert!(Rig::after(&[FAULT, Verdict::Success].repeat(50)).admit(1).is_ok());
    assert!(Rig::after(&[FAULT, FAULT, Verdict::Success].repeat(3)[..8]).admit(1).is_err());
}

#[test]
fn old_failures_leave_the_window() {
    let mut verdicts = vec![FAULT];
    verdicts.extend([Verdict::Success; 9]);
    assert!(!Rig::after(&verdicts).breaker.is_clean());
    verdicts.push(Verdict::Success);
    assert!(Rig::after(&verdicts).breaker.is_clean());
}

#[test]
fn one_trial_at_a_time_decides() {
    let mut rig = Rig::after(&[FAULT; 3]);
    rig.now += secs(30);
    let dropped = rig.admit(1).unwrap();
    assert!(dropped.trial && matches!(rig.admit(1), Err(Refusal::TrialUntil(_))));
    assert_eq!(rig.record(dropped, Verdict::Nothing), None);
    let failed = rig.admit(1).unwrap();
    assert_eq!(rig.record(failed, FAULT), Some(Change::Extended));
    assert_eq!(rig.admit(1), Err(Refusal::CoolingUntil(rig.now + secs(30))));
    rig.now += secs(30);
    let passed = rig.admit(1).unwrap();
    assert_eq!(rig.record(passed, Verdict::Success), Some(Change::Closed));
}

#[test]
fn a_leaked_trial_lapses_and_its_result_is_then_ignored() {
    let mut rig = Rig::after(&[FAULT; 3]);
    rig.now += secs(30);
    let leaked = rig.admit(1).unwrap();
    rig.now += secs(60);
    assert!(rig.admit(1).unwrap().trial);
    assert_eq!(rig.record(leaked, Verdict::Success), None);
}

#[test]
fn a_result_from_before_it_opened_changes_nothing() {
    let mut rig = Rig::after(&[FAULT; 2]);
    let (late, last) = (rig.admit(1).unwrap(), rig.admit(1).unwrap());
    assert_eq!(rig.record(last, FAULT), Some(Change::Opened));
    assert_eq!(rig.record(late, Verdict::Success), None);
    assert!(rig.admit(1).is_err());
}

#[test]
fn short_clocks_do_not_stop_a_patient_function_until_it_fails_too() {
    let mut rig = Rig::after(&[slow(1); 3]);
    assert!(rig.admit(2).is_err(), "twice as long is not over twice as long");
    let patient = rig.admit(3).unwrap();
    assert_eq!(rig.record(patient, Verdict::Success), None);
    rig.record(patient, slow(3));
    assert!(rig.admit(3).is_err());
    let more_patient = rig.admit(7).unwrap();
    rig.record(more_patient, FAULT);
    assert!(rig.admit(1000).is_err());
}

#[test]
fn patience_counts_only_on_the_clock_that_ran_out() {
    let stalled = Verdict::Failure(Cause::clock(Clock::Idle, &clocks(1)));
    assert!(Rig::after(&[stalled; 3]).admit(100).is_err());
    assert!(Rig::after(&[slow(1), FAULT, slow(1)]).admit(100).is_err());
}
