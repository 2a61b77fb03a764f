use std::fmt;
use std::ops::{Add, Sub};

/// Billionths of the unit that prices are in, so that sums are exact.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Money(pub(crate) i64);

impl Money {
    pub(crate) const ZERO: Self = Self(0);
    const UNIT: f64 = 1e9;
    /// Twice the highest limit. A provider's absurd count of tokens then overflows nothing.
    const MOST: f64 = 2e18;

    pub(crate) fn of(amount: f64) -> Self {
        Self((amount * Self::UNIT).round().min(Self::MOST) as i64)
    }

    pub(crate) fn amount(self) -> f64 {
        self.0 as f64 / Self::UNIT
    }
}

impl Add for Money {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self(self.0.saturating_add(other.0))
    }
}

impl Sub for Money {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self(self.0.saturating_sub(other.0))
    }
}

impl fmt::Display for Money {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.amount().fmt(f)
    }
}
