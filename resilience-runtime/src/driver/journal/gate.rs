//! Whether a call of the latest turn may start, as far as approval goes.

use std::collections::{BTreeMap, BTreeSet};

use super::entry::Verdict;
use super::history::{Call, History};

#[derive(Debug, PartialEq)]
pub(super) enum Gate {
    Open,
    /// It needs a decision, and nobody has been asked.
    Ask,
    Wait,
    /// It holds what the model is told.
    Denied(String),
}

/// A tool's name, and the meaning of a call's arguments.
type Identity<'a> = (&'a str, &'a str);

pub(super) struct Gates<'a> {
    /// The latest request for each identity. Equal calls share its decision.
    shared: BTreeMap<Identity<'a>, &'a Call>,
    /// The requests of the latest turn. An equal call that shared one needs its own once the tool is `repeatable`,
    /// even if the rule has gone.
    requested: BTreeSet<Identity<'a>>,
}

impl<'a> Gates<'a> {
    pub(super) fn of(history: &'a History) -> Self {
        let counts = |call: &&Call| matches!(call.approval, Some((_, Some(_)))) || call.undecided().is_some();
        let requested = history.latest_calls().iter().filter(|call| call.approval.is_some());
        Self {
            shared: history.calls().filter(counts).filter_map(|call| Some((shared_identity(call)?, call))).collect(),
            requested: requested.filter_map(identity).collect(),
        }
    }

    /// A request in the journal binds whatever today's rule says, and today's rule can add one.
    pub(super) fn before(&self, call: &'a Call) -> Gate {
        let asker = if call.approval.is_some() {
            Some(call)
        } else {
            shared_identity(call).and_then(|it| self.shared.get(&it).copied())
        };
        let Some((asker, (_, verdict))) = asker.and_then(|asker| Some((asker, asker.approval.as_ref()?))) else {
            let needs_approval = call.reading.as_ref().is_some_and(|reading| reading.needs_approval)
                || identity(call).is_some_and(|it| self.requested.contains(&it));
            return if needs_approval { Gate::Ask } else { Gate::Open };
        };
        match verdict {
            Some(Verdict::Denied { reason, .. }) if reason.trim().is_empty() => denied("a person denied it."),
            Some(Verdict::Denied { reason, .. }) => denied(&format!("a person denied it. Their reason: {reason}")),
            Some(Verdict::Expired) => denied("nobody approved it in time."),
            _ if is_read_differently(asker) => Gate::Ask,
            Some(Verdict::Approved { .. }) => Gate::Open,
            None => Gate::Wait,
        }
    }
}

/// Whether the tool would now get other arguments than the person was shown.
pub(super) fn is_read_differently(call: &Call) -> bool {
    let today = call.reading.as_ref().map(|reading| &reading.binding);
    call.approval.as_ref().is_some_and(|(request, _)| today != Some(&request.binding))
}

fn identity(call: &Call) -> Option<Identity<'_>> {
    Some((&call.asked.name, &call.reading.as_ref()?.meaning))
}

/// `None` for a `repeatable` tool, whose calls are each decided alone.
fn shared_identity(call: &Call) -> Option<Identity<'_>> {
    identity(call).filter(|_| call.reading.as_ref().is_some_and(|reading| !reading.repeatable))
}

fn denied(why: &str) -> Gate {
    Gate::Denied(format!("Not run: this call needs approval, and {why}"))
}
