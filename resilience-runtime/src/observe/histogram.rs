//! Durations in a fixed number of buckets, and their percentiles when some were cut short.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use super::stats::Percentiles;

/// Each doubling has 2^5 buckets, so a bucket is at most 1/32 as wide as its values.
const PRECISION: u32 = 5;
/// In milliseconds: about 70 minutes. Anything longer shares the last bucket.
const LONGEST: u64 = (1 << 22) - 1;
const BUCKETS: usize = bucket(LONGEST) + 1;

const fn bucket(millis: u64) -> usize {
    let shift = (millis | (1 << PRECISION)).ilog2() - PRECISION;
    ((shift as usize) << PRECISION) + (millis >> shift) as usize
}

/// The most milliseconds that fall into a bucket.
fn upper_bound(bucket: usize) -> u64 {
    if bucket == BUCKETS - 1 {
        return u64::MAX;
    }
    let shift = (bucket >> PRECISION).saturating_sub(1);
    ((bucket - (shift << PRECISION) + 1) << shift) as u64 - 1
}

pub(super) struct Histogram {
    /// For each bucket: the durations that ended there, and those that were cut off there.
    buckets: Box<[[AtomicU64; 2]]>,
    longest: AtomicU64,
}

impl Default for Histogram {
    fn default() -> Self {
        Self { buckets: (0..BUCKETS).map(|_| Default::default()).collect(), longest: AtomicU64::new(0) }
    }
}

impl Histogram {
    /// If it `was_cut`, the true duration is unknown and longer.
    pub(super) fn add(&self, duration: Duration, was_cut: bool) {
        let part = u64::from(duration.subsec_nanos().div_ceil(1_000_000));
        let millis = duration.as_secs().saturating_mul(1000).saturating_add(part);
        if !was_cut && millis > self.longest.load(Relaxed) {
            self.longest.fetch_max(millis, Relaxed);
        }
        self.buckets[bucket(millis.min(LONGEST))][usize::from(was_cut)].fetch_add(1, Relaxed);
    }

    pub(super) fn read(&self) -> Percentiles {
        let counts: Vec<[u64; 2]> = self.buckets.iter().map(|both| both.each_ref().map(|n| n.load(Relaxed))).collect();
        let [samples, cut_off] = [0, 1].map(|which| counts.iter().map(|both| both[which]).sum::<u64>());
        let longest = self.longest.load(Relaxed);
        let at = |share| {
            let bucket = percentile(&counts, samples + cut_off, share)?;
            Some(Duration::from_millis(upper_bound(bucket).min(longest)))
        };
        let max = (samples > 0).then(|| Duration::from_millis(longest));
        Percentiles { samples, cut_off, p50: at(0.5), p90: at(0.9), p99: at(0.99), max }
    }
}

/// The first bucket by which `share` of all durations have ended, by the Kaplan-Meier estimate: one that was cut off
/// counts as still running up to its cut, and from there on as like the others that ran so long. Leaving those out
/// would make a model look the faster the more often it times out.
fn percentile(counts: &[[u64; 2]], mut running: u64, share: f64) -> Option<usize> {
    const ROUNDING: f64 = 1e-9;
    let mut unfinished = 1.0;
    counts.iter().position(|&[ended, cut]| {
        if ended > 0 {
            unfinished *= 1.0 - ended as f64 / running as f64;
        }
        running -= ended + cut;
        unfinished <= 1.0 - share + ROUNDING
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn of(ended: impl IntoIterator<Item = u64>, cut: impl IntoIterator<Item = u64>) -> Percentiles {
        let histogram = Histogram::default();
        ended.into_iter().for_each(|millis| histogram.add(Duration::from_millis(millis), false));
        cut.into_iter().for_each(|millis| histogram.add(Duration::from_millis(millis), true));
        histogram.read()
    }

    #[test]
    fn a_percentile_is_never_below_the_true_one_and_at_most_a_32nd_above() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..200 {
            let (count, most) = (random.usize(1..400), 1 << random.u32(1..22));
            let mut sorted: Vec<u64> = (0..count).map(|_| random.u64(0..most)).collect();
            sorted.sort_unstable();
            let read = of(sorted.iter().copied(), []);
            for (percent, got) in [(50, read.p50), (90, read.p90), (99, read.p99), (100, read.max)] {
                let exact = u128::from(sorted[(count * percent).div_ceil(100) - 1]);
                assert!((exact..=exact + exact / 32).contains(&got.unwrap().as_millis()), "{exact} {got:?}");
            }
        }
    }

    #[test]
    fn late_cuts_hide_the_tail_and_early_ones_do_not() {
        let late = of(1..=40, [3000; 10]);
        assert_eq!((late.p50, late.p90), (Some(Duration::from_millis(25)), None));
        let early = of(11..=50, [5; 10]);
        assert_eq!((early.p50, early.p99), (Some(Duration::from_millis(30)), Some(Duration::from_millis(50))));
    }

    #[test]
    fn durations_past_the_last_bucket_are_kept() {
        assert_eq!(of([LONGEST * 9], []).p50, Some(Duration::from_millis(LONGEST * 9)));
    }
}
