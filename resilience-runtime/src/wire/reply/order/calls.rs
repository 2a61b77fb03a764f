//! Makes one tool call of a call that arrived twice, or in snapshots.

use serde::de::IgnoredAny;
use serde_json::Value;
use serde_json::value::RawValue;

use crate::types::ToolCall;
use crate::wire::errors::parse_bounded;
use crate::wire::reply::error::DecodeError;

/// A call as it arrived.
pub(crate) struct Call {
    /// Where in the stream it stood, such as its index. Calls that are listed side by side have no place.
    pub(crate) place: Option<u64>,
    pub(crate) id: String,
    pub(crate) name: String,
    pub(crate) arguments: Arguments,
}

/// The pieces of a call's arguments. Whether they were deltas or snapshots shows only at the end.
#[derive(Default)]
pub(crate) struct Arguments {
    joined: String,
    has_several_pieces: bool,
    /// The start of the last piece that began with everything since the last such piece, as a snapshot does.
    snapshot_from: usize,
}

impl Call {
    pub(crate) fn new(place: Option<u64>, id: &str, name: &str, arguments: &str) -> Self {
        Self { place, id: id.to_owned(), name: name.to_owned(), arguments: Arguments::whole(arguments) }
    }
}

impl Arguments {
    pub(crate) fn whole(text: &str) -> Self {
        Self { joined: text.to_owned(), ..Self::default() }
    }

    pub(crate) fn as_str(&self) -> &str {
        &self.joined
    }

    pub(crate) fn push(&mut self, piece: &str) {
        if !self.joined.is_empty() && !piece.is_empty() {
            self.has_several_pieces = true;
            if piece.as_bytes().starts_with(&self.joined.as_bytes()[self.snapshot_from..]) {
                self.snapshot_from = self.joined.len();
            }
        }
        self.joined.push_str(piece);
    }

    /// What is no JSON in any reading is left as it is, for the model to be told.
    fn finish(self) -> Result<String, DecodeError> {
        if !self.has_several_pieces || is_json(&self.joined) {
            return Ok(self.joined);
        }
        if let Some(snapshot) = self.joined.get(self.snapshot_from..).filter(|snapshot| is_json(snapshot)) {
            return Ok(snapshot.to_owned());
        }
        let mut latest = "";
        for value in serde_json::Deserializer::from_str(&self.joined).into_iter::<&RawValue>() {
            match value.map(RawValue::get) {
                Ok(json) if json.starts_with(['{', '[']) => latest = fuller(latest, json).ok_or_else(ambiguous)?,
                _ => return Ok(self.joined),
            }
        }
        Ok(latest.to_owned())
    }
}

/// The calls in their order, with `None` in place of each that only repeated or completed an earlier one.
pub(in crate::wire::reply) fn merge(arrived: Vec<Call>) -> Result<Vec<Option<ToolCall>>, DecodeError> {
    let mut merged: Vec<Option<(Option<u64>, ToolCall)>> = Vec::with_capacity(arrived.len());
    for Call { place, id, name, arguments } in arrived {
        let call = ToolCall { id, name, arguments: arguments.finish()? };
        let is_in_place = |earlier_place: Option<u64>| place.is_some() && earlier_place == place;
        // An id may be given only once. Servers that give none at all put different calls in one place.
        let earlier = merged.iter_mut().flatten().rfind(|(earlier_place, earlier)| {
            let has_its_id = earlier.id == call.id || (call.id.is_empty() && is_in_place(*earlier_place));
            has_its_id && !earlier.id.is_empty() && earlier.name == call.name
        });
        if let Some((earlier_place, earlier)) = earlier {
            if let Some(arguments) = fuller(&earlier.arguments, &call.arguments) {
                // In different places, `egg` and `eggplant` may as well be two calls from a server that reuses ids.
                if !is_in_place(*earlier_place) && has_grown(&earlier.arguments, &call.arguments) {
                    return Err(ambiguous());
                }
                if !is_empty(&call.arguments) {
                    earlier.arguments = arguments.to_owned();
                }
                merged.push(None);
                continue;
            }
            // In different places they are two calls from a server that reuses ids.
            if is_in_place(*earlier_place) && !call.id.is_empty() {
                return Err(ambiguous());
            }
        }
        // Without ids, nothing tells a snapshot from the next call.
        if let Some(Some((earlier_place, earlier))) = merged.last()
            && call.id.is_empty()
            && is_in_place(*earlier_place)
            && earlier.name == call.name
            && has_grown(&earlier.arguments, &call.arguments)
        {
            return Err(ambiguous());
        }
        merged.push(Some((place, call)));
    }
    Ok(merged.into_iter().map(|entry| entry.map(|(_, call)| call)).collect())
}

/// The arguments of a call that arrived twice, if the later ones repeat or complete the earlier.
pub(in crate::wire::reply) fn fuller<'a>(earlier: &'a str, later: &'a str) -> Option<&'a str> {
    if is_empty(later) && !is_empty(earlier) {
        return Some(earlier);
    }
    // The bound on length keeps the work in proportion to the later arguments.
    let completes = || {
        earlier.len() <= 8 * later.len()
            && parse_bounded(earlier).zip(parse_bounded(later)).is_some_and(|(a, b)| grows(&a, &b))
    };
    (is_empty(earlier) || later.starts_with(earlier) || completes()).then_some(later)
}

/// Whether `earlier` would do for a call by itself, and `later` holds all of it and more.
fn has_grown(earlier: &str, later: &str) -> bool {
    !is_empty(earlier)
        && earlier.len() <= 8 * later.len()
        && parse_bounded(earlier).zip(parse_bounded(later)).is_some_and(|(a, b)| a != b && grows(&a, &b))
}

/// Whether `later` is `earlier` with more written at the end of its parts.
fn grows(earlier: &Value, later: &Value) -> bool {
    match (earlier, later) {
        (Value::Object(earlier), Value::Object(later)) => {
            earlier.iter().all(|(key, value)| later.get(key).is_some_and(|later| grows(value, later)))
        }
        (Value::Array(earlier), Value::Array(later)) => {
            earlier.len() <= later.len() && earlier.iter().zip(later).all(|(earlier, later)| grows(earlier, later))
        }
        (Value::String(earlier), Value::String(later)) => later.starts_with(earlier),
        _ => earlier == later,
    }
}

fn is_empty(arguments: &str) -> bool {
    matches!(arguments.trim_ascii(), "" | "null" | "{}")
}

pub(crate) fn is_json(text: &str) -> bool {
    serde_json::from_str::<IgnoredAny>(text).is_ok()
}

#[cold]
fn ambiguous() -> DecodeError {
    DecodeError::server("the reply gives one tool call two different sets of arguments, so neither was run")
}
