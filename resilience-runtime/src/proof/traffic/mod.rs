//! The differential simulation: the same traffic meets the same provider through our client on its defaults, and
//! through a plain client with two retries.

mod provider;

use std::ops::Range;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use fastrand::Rng;
use tokio::time::{Instant, sleep_until};

use self::provider::{End, Flaw, HINT, Line, Outage, OutageKind, Provider};
use super::{Checked, ms, repeatably, seeds};
use crate::types::lock;
use crate::{Client, Model};

const SEEDS: &str = "TRAFFIC_SEEDS";
const USUAL_SEEDS: u64 = 20;

/// After an outage, the time for which we may answer fewer calls.
const RECOVERY: Duration = ms(3_000);
/// After an outage begins to show, the time for which we may send as many requests.
const DETECTION: Duration = ms(2_000);
/// The default `timeout_first_token`. No client can know of a hang sooner.
const HANG_SHOWS: Duration = ms(30_000);
/// As in the vendors' SDKs.
const PLAIN_TIMEOUT: Duration = ms(600_000);

#[derive(Debug)]
struct Scenario {
    provider: Provider,
    /// Calls a second.
    rate: f64,
    length: Duration,
}

/// How one client fared.
#[derive(Default)]
struct Outcomes {
    /// For each call: when it ended, and whether it was answered.
    calls: Vec<(Duration, bool)>,
    requests: Vec<Duration>,
}

impl Scenario {
    fn draw(seed: u64) -> Self {
        let rng = &mut Rng::with_seed(seed).fork();
        // Low rates are drawn more often, since they are quicker to run.
        let rate = 500_f64.powf(rng.f64().powi(2));
        // Slow traffic runs for longer, to have enough calls.
        let stretch = (20.0 / rate).max(1.0);
        let kinds = [OutageKind::Refusing, OutageKind::Crashed, OutageKind::BreakingOff, OutageKind::Hanging];
        let kind = kinds[rng.usize(..if rate < 40.0 { 4 } else { 3 })];
        // A hang's timeouts come half a minute after it.
        let late = if kind == OutageKind::Hanging { HANG_SHOWS } else { Duration::ZERO };
        let start = ms(rng.u64(1_000..3_000)).mul_f64(stretch);
        let lasts = match rng.u8(..4) {
            0 => Duration::ZERO,
            1 => ms(rng.u64(100..2_000)),
            _ => late + ms(rng.u64(8_000..12_000)).mul_f64(stretch.min(4.0)),
        };
        let flaws = [Flaw::Quick, Flaw::Late, Flaw::MidAnswer, Flaw::Hinted];
        let provider = Provider {
            seed,
            first_token: ms(
                rng.u64(50..if matches!(kind, OutageKind::Refusing | OutageKind::Crashed) { 10_000 } else { 1_500 })
            ),
            thinking: if rng.u8(..4) == 0 { ms(rng.u64(5_000..90_000)) } else { Duration::ZERO },
            answer: ms(400).mul_f64(225_f64.powf(rng.f64())),
            failure_rate: rng.choice([0.0, 0.02, 0.05, 0.1, 0.15]).unwrap(),
            failures: flaws.get(rng.usize(..6)).map_or(flaws[..3].to_vec(), |flaw| vec![*flaw]),
            outage: (!lasts.is_zero()).then_some(Outage { during: start..start + lasts, kind }),
        };
        Self { provider, rate, length: start + lasts + late + RECOVERY + ms(5_000).mul_f64(stretch) }
    }

    /// Calls arrive at random, as from independent users.
    fn arrivals(&self) -> Vec<Duration> {
        let (mut rng, mut now) = (Rng::with_seed(!self.provider.seed), Duration::ZERO);
        let next = || {
            now += Duration::from_secs_f64(-(1.0 - rng.f64()).ln() / self.rate);
            ms(now.as_millis() as u64)
        };
        std::iter::repeat_with(next).take_while(|at| *at < self.length).collect()
    }

    /// Three attempts, with half a second and then a second between them, less up to a quarter; or the provider's hint.
    fn plain(&self, arrivals: &[Duration]) -> Outcomes {
        let (mut rng, mut outcomes) = (Rng::with_seed(self.provider.seed), Outcomes::default());
        for &arrival in arrivals {
            let (mut now, mut end) = (arrival, End::Refused);
            for backoff in [0, 500, 1_000].map(ms) {
                now += if end == End::Hinted { HINT } else { backoff.mul_f64(1.0 - rng.f64() / 4.0) };
                outcomes.requests.push(now);
                let fate = self.provider.fate(now);
                now = if fate.end == End::Silent { fate.at + PLAIN_TIMEOUT } else { fate.at };
                end = fate.end;
                if end == End::Answered {
                    break;
                }
            }
            outcomes.calls.push((now, end == End::Answered));
        }
        outcomes
    }

    async fn ours(&self, arrivals: &[Duration]) -> Outcomes {
        let (origin, requests) = (Instant::now(), Arc::new(Mutex::default()));
        let line = Line { provider: self.provider.clone(), origin, requests: Arc::clone(&requests) };
        let model = Model { transport: Some(Arc::new(line)), ..Model::new("anthropic", "model") };
        let client = Client::builder().model("a", model).default_model("a").build().unwrap();
        let mut running = Vec::new();
        for &arrival in arrivals {
            sleep_until(origin + arrival).await;
            let client = client.clone();
            running.push(tokio::spawn(async move {
                let is_answered = client.call::<String>("Dinner?").send().await.is_ok();
                (origin.elapsed(), is_answered)
            }));
        }
        let calls = futures_util::future::try_join_all(running).await.unwrap();
        Outcomes { calls, requests: std::mem::take(&mut lock(&requests)) }
    }

    /// Compares the calls that ended before the outage for both clients, or began once its recovery time was over.
    fn answers_as_many(&self, arrivals: &[Duration], ours: &Outcomes, plain: &Outcomes) -> Checked {
        let outage = self.provider.outage.as_ref().map(|outage| &outage.during);
        let is_outside = |call: &usize| {
            let ended = ours.calls[*call].0.max(plain.calls[*call].0);
            outage.is_none_or(|during| ended < during.start || arrivals[*call] >= during.end + RECOVERY)
        };
        let compared: Vec<_> = (0..arrivals.len()).filter(is_outside).collect();
        let failed = |outcomes: &Outcomes| compared.iter().filter(|call| !outcomes.calls[**call].1).count() as f64;
        // Both lose the calls whose three attempts fail, but their retries fall at different times.
        let unlucky = compared.len() as f64 * self.provider.failure_rate.powi(3);
        let margin = if unlucky > 0.0 { 2.0 + 4.0 * (2.0 * unlucky).sqrt() } else { 0.0 };
        let (ours, plain) = (failed(ours), failed(plain));
        ensure!(ours <= plain + margin, "of {} calls we failed {ours}, and the plain client {plain}", compared.len());
        Ok(())
    }

    fn spares_the_provider(&self, ours: &Outcomes, plain: &Outcomes) -> Checked {
        let Some(Outage { during, kind }) = &self.provider.outage else { return Ok(()) };
        let shows = match kind {
            OutageKind::Hanging => HANG_SHOWS,
            OutageKind::BreakingOff => self.provider.first_token,
            OutageKind::Refusing | OutageKind::Crashed => Duration::ZERO,
        };
        // While a retry hint holds every call back, no request can find the outage.
        let first = ours.requests.iter().copied().find(|at| during.contains(at));
        let found = first.filter(|at| *at > during.start + DETECTION).unwrap_or(during.start);
        let known: Range<Duration> = found + shows + DETECTION..during.end;
        let count = |outcomes: &Outcomes| outcomes.requests.iter().filter(|at| known.contains(*at)).count() as f64;
        // In slow traffic the failures that open the breaker, and its trial each second, are more than a fifth.
        let least = 10.0 + known.end.saturating_sub(known.start).as_secs_f64();
        let (ours, plain) = (count(ours), count(plain));
        ensure!(ours < (plain / 5.0).max(least), "in the outage we sent {ours} requests, and the plain client {plain}");
        Ok(())
    }
}

fn compare(seed: u64, scenario: &Scenario) -> Checked {
    let arrivals = scenario.arrivals();
    let (ours, plain) = (repeatably(seed, scenario.ours(&arrivals)), scenario.plain(&arrivals));
    let checked = scenario.answers_as_many(&arrivals, &ours, &plain).and(scenario.spares_the_provider(&ours, &plain));
    checked.map_err(|broken| format!("{broken}\n{scenario:?}"))
}

#[test]
fn a_burst_of_long_thinking_has_its_retries_after_the_traffic_has_stopped() {
    let (first_token, thinking, answer) = (ms(1_000), ms(40_000), ms(3_000));
    let failures = vec![Flaw::MidAnswer];
    let provider = Provider { seed: 1, first_token, thinking, answer, failure_rate: 0.15, failures, outage: None };
    assert_eq!(compare(1, &Scenario { provider, rate: 300.0, length: ms(8_000) }), Ok(()));
}

#[test]
fn we_answer_what_a_plain_client_does_and_spare_a_provider_that_is_down() {
    seeds::check_each(seeds::chosen(SEEDS, USUAL_SEEDS), SEEDS, "proof::traffic", |seed| {
        compare(seed, &Scenario::draw(seed))
    });
}
