//! How hard a model thinks.

/// A value of `reasoning_effort`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Effort {
    None,
    Minimal,
    Low,
    Medium,
    High,
    Xhigh,
    Max,
    /// A provider's own word, which has no place in the order.
    Other,
}

impl Effort {
    pub const WORDS: [(&str, Self); 7] = [
        ("none", Self::None),
        ("minimal", Self::Minimal),
        ("low", Self::Low),
        ("medium", Self::Medium),
        ("high", Self::High),
        ("xhigh", Self::Xhigh),
        ("max", Self::Max),
    ];

    #[must_use]
    pub fn of(word: &str) -> Self {
        let found = Self::WORDS.iter().find(|(known, _)| known.eq_ignore_ascii_case(word.trim()));
        found.map_or(Self::Other, |(_, effort)| *effort)
    }

    #[must_use]
    pub fn word(self) -> Option<&'static str> {
        Self::WORDS.get(self as usize).map(|(word, _)| *word)
    }
}

/// A set of efforts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Efforts(u8);

impl Efforts {
    pub const EMPTY: Self = Self(0);
    /// What a model that nothing is known of is taken to accept.
    pub const ALL: Self = Self(u8::MAX);

    #[must_use]
    pub fn contains(self, effort: Effort) -> bool {
        self.0 & (1 << effort as u8) != 0
    }

    #[must_use]
    pub fn without(self, effort: Effort) -> Self {
        Self(self.0 & !(1 << effort as u8))
    }

    pub fn iter(self) -> impl Iterator<Item = Effort> {
        Effort::WORDS.into_iter().map(|(_, effort)| effort).filter(move |effort| self.contains(*effort))
    }

    /// The member nearest to `wanted`, and the lower of two. A wish to think is never met with `none`.
    #[must_use]
    pub fn nearest(self, wanted: Effort) -> Option<Effort> {
        if self.contains(wanted) || (wanted == Effort::Other && self != Self::EMPTY) {
            return Some(wanted);
        }
        self.without(Effort::None).iter().min_by_key(|effort| (*effort as u8).abs_diff(wanted as u8))
    }
}

impl FromIterator<Effort> for Efforts {
    fn from_iter<I: IntoIterator<Item = Effort>>(efforts: I) -> Self {
        Self(efforts.into_iter().fold(0, |bits, effort| bits | 1 << effort as u8))
    }
}

/// A way to turn thinking on or off, apart from an effort.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ThinkingMode {
    /// The model decides how much.
    Adaptive,
    /// It is given a number of tokens.
    Budget,
    Disabled,
    /// The least that a model which cannot be `Disabled` will do.
    BetweenTools,
}

/// A set of thinking modes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ThinkingModes(u8);

impl ThinkingModes {
    #[must_use]
    pub fn contains(self, mode: ThinkingMode) -> bool {
        self.0 & (1 << mode as u8) != 0
    }

    #[must_use]
    pub fn without(self, mode: ThinkingMode) -> Self {
        Self(self.0 & !(1 << mode as u8))
    }

    /// The first of `modes` that is in the set.
    #[must_use]
    pub fn first_of<const N: usize>(self, modes: [ThinkingMode; N]) -> Option<ThinkingMode> {
        modes.into_iter().find(|mode| self.contains(*mode))
    }
}

impl FromIterator<ThinkingMode> for ThinkingModes {
    fn from_iter<I: IntoIterator<Item = ThinkingMode>>(modes: I) -> Self {
        Self(modes.into_iter().fold(0, |bits, mode| bits | 1 << mode as u8))
    }
}
