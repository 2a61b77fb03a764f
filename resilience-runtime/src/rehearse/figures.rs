//! The arithmetic of both reports.

use std::time::Duration;

/// The part of `items` that `counts` holds for, from 0 to 1.
pub(super) fn share<T>(items: &[T], counts: impl Fn(&T) -> bool) -> f64 {
    items.iter().filter(|item| counts(item)).count() as f64 / items.len().max(1) as f64
}

/// The 50th and the 99th percentile by nearest rank, so that each is a time that was measured.
pub(super) fn percentiles(times: impl Iterator<Item = Duration>) -> [Duration; 2] {
    let mut times: Vec<Duration> = times.collect();
    times.sort();
    let rank = |percent: usize| (times.len() * percent).div_ceil(100).saturating_sub(1);
    [50, 99].map(|percent| times.get(rank(percent)).copied().unwrap_or_default())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn percentiles_are_by_nearest_rank() {
        let up_to = |count| percentiles((1..=count).rev().map(Duration::from_secs)).map(|time| time.as_secs());
        assert_eq!([1, 2, 3, 100, 200].map(up_to), [[1, 1], [1, 2], [2, 3], [50, 99], [100, 198]]);
    }
}
