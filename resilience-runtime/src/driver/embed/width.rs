//! How many batches run at once.

/// It halves under load, and grows back by one after a run of successes.
pub(super) struct Width {
    pub(super) now: usize,
    most: usize,
    successes: usize,
    /// The rounds of successes before a step up. That may cost a batch its retries, so each halving makes it rarer.
    rounds: usize,
}

impl Width {
    const MOST_ROUNDS: usize = 64;

    pub(super) fn new(most: usize) -> Self {
        Self { now: most, most, successes: 0, rounds: 1 }
    }

    pub(super) fn succeeded(&mut self) {
        self.successes += 1;
        if self.successes >= self.now * self.rounds {
            (self.now, self.successes) = (self.most.min(self.now + 1), 0);
        }
    }

    /// Batches that fail together halve it once.
    pub(super) fn failed_at(&mut self, width: usize) {
        self.successes = 0;
        if width.div_ceil(2) < self.now {
            (self.now, self.rounds) = (width.div_ceil(2), Self::MOST_ROUNDS.min(self.rounds * 4));
        }
    }
}
