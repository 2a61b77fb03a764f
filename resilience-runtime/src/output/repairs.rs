use crate::types::Repair;

/// A set of repairs that is free to copy and to merge.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Repairs(u16);

impl Repairs {
    const IN_ORDER: [Repair; 8] = [
        Repair::Surroundings,
        Repair::Reasoning,
        Repair::Syntax,
        Repair::Repetition,
        Repair::Wrapper,
        Repair::DoubleEncoding,
        Repair::Scalar,
        Repair::LetterCase,
    ];

    pub(super) fn add(&mut self, repair: Repair) {
        self.0 |= 1 << repair as u16;
    }

    pub(super) fn merge(&mut self, other: Self) {
        self.0 |= other.0;
    }

    pub(super) fn is_empty(self) -> bool {
        self.0 == 0
    }

    pub(super) fn to_vec(self) -> Vec<Repair> {
        Self::IN_ORDER.into_iter().filter(|&repair| self.0 & (1 << repair as u16) != 0).collect()
    }
}
