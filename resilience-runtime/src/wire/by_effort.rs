//! A fact about a model that depends on its effort, which each function may set for itself.

use resilience_policy::{Effort, Efforts, ModelSpec};

#[derive(Clone, Copy)]
pub(crate) struct ByEffort {
    /// At the model's own effort.
    usual: bool,
    holds_at: Efforts,
}

impl ByEffort {
    pub(super) fn new(spec: &ModelSpec, holds: impl Fn(&ModelSpec) -> bool) -> Self {
        let holds_at = Efforts::ALL.iter().filter(|effort| holds(&spec.at_effort(Some(*effort)))).collect();
        Self { usual: holds(spec), holds_at }
    }

    /// `effort` is the function's.
    pub(crate) fn at(self, effort: Option<Effort>) -> bool {
        effort.map_or(self.usual, |effort| self.holds_at.contains(effort))
    }

    pub(super) fn ever(self) -> bool {
        self.usual || self.holds_at != Efforts::EMPTY
    }
}
