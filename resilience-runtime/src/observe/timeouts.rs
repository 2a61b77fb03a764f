//! Turns measured times into timeouts to paste.

use std::time::Duration;

use resilience_policy::show_duration;

use super::stats::{Percentiles, Timeouts};

/// With fewer, the 99th percentile is no more than the slowest sample.
const LEAST_SAMPLES: u64 = 100;
const MARGIN: u32 = 2;
/// One lost packet or a busy scheduler must not fail an attempt.
const SHORTEST: Duration = Duration::from_secs(1);

pub(super) fn suggest(first_token: &Percentiles, longest_gap: &Percentiles, total: &Percentiles) -> Timeouts {
    let mut timeouts = Timeouts::default();
    let mut least_attempt = Some(Duration::ZERO);
    // Embeddings have no tokens to time, and their functions refuse these two keys.
    let only_embeds = first_token.samples + first_token.cut_off == 0 && total.samples + total.cut_off > 0;
    if !only_embeds {
        let first_token = timeouts.add("timeout_first_token", clock(first_token));
        let idle = timeouts.add("timeout_idle", clock(longest_gap));
        least_attempt = first_token.zip(idle).map(|(first_token, idle)| first_token + idle);
    }
    let attempt = clock(total).and_then(|attempt| {
        let least = least_attempt.ok_or("it must leave room for the other two, and one of them is unknown")?;
        Ok(attempt.max(least))
    });
    timeouts.add("timeout_attempt", attempt);
    timeouts
}

impl Timeouts {
    fn add(&mut self, key: &str, clock: Result<Duration, String>) -> Option<Duration> {
        match &clock {
            Ok(length) => self.lines.push(format!("{key} = \"{}\"", show_duration(*length))),
            Err(why) => self.notes.push(format!("no suggestion for `{key}`: {why}")),
        }
        clock.ok()
    }
}

fn clock(times: &Percentiles) -> Result<Duration, String> {
    let Percentiles { samples, cut_off, p99, .. } = *times;
    if samples < LEAST_SAMPLES {
        return Err(format!("too few samples ({samples} of the {LEAST_SAMPLES} needed, and {cut_off} cut off)"));
    }
    let p99 = p99.ok_or_else(|| {
        format!(
            "{cut_off} of {} requests were cut off, which hides the 99th percentile; unless the model was down, raise \
             the timeout or `hedge_after` that cut them and measure again",
            samples + cut_off
        )
    })?;
    Ok(rounded_up(p99.saturating_mul(MARGIN).max(SHORTEST)))
}

fn rounded_up(length: Duration) -> Duration {
    let step = if length < Duration::from_secs(10) { 100 } else { 1000 };
    Duration::from_millis(u64::try_from(length.as_millis().next_multiple_of(step)).unwrap_or(u64::MAX))
}
