//! Whether a call of the latest turn may start, as far as approval goes.

use std::collections::BTreeMap;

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

/// The latest request for each tool and meaning of its arguments. Equal calls share its decision.
pub(super) struct Gates<'a>(BTreeMap<(&'a str, &'a str), &'a Call>);

impl<'a> Gates<'a> {
    pub(super) fn of(history: &'a History) -> Self {
        let counts = |call: &&Call| matches!(call.approval, Some((_, Some(_)))) || call.undecided().is_some();
        Self(history.calls().filter(counts).filter_map(|call| Some((identity(call)?, call))).collect())
    }

    /// A request in the journal binds whatever today's rule says, and today's rule can add one.
    pub(super) fn before(&self, call: &'a Call) -> Gate {
        let asker =
            if call.approval.is_some() { Some(call) } else { identity(call).and_then(|it| self.0.get(&it).copied()) };
        let Some((asker, (_, verdict))) = asker.and_then(|asker| Some((asker, asker.approval.as_ref()?))) else {
            let needs_approval = call.reading.as_ref().is_some_and(|reading| reading.needs_approval);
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

fn identity(call: &Call) -> Option<(&str, &str)> {
    let reading = call.reading.as_ref().filter(|reading| !reading.repeatable)?;
    Some((&call.asked.name, &reading.meaning))
}

fn denied(why: &str) -> Gate {
    Gate::Denied(format!("Not run: this call needs approval, and {why}"))
}
