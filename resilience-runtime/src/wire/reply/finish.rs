//! What a finish reason means. Gateways pass on any vendor's reason in any protocol, so all share one reading.

use super::draft::Draft;
use super::error::{DecodeError, explained, filtered};
use crate::ErrorKind;
use crate::types::Failure;
use crate::wire::Stop;

/// Parts of words, separated by `|`. The first list that matches decides.
const FILTER: &str = "filter|safe|recitation|block|blacklist|prohibit|pii|guard|moderat|policy|refus|sensitive|\
    censor|armor|toxic|copyright|violat|flagged|inspection|escalation|language|harm|nsfw|jailbreak|abuse|\
    inappropriate|banned|denied|reject|risk|security|compliance|firewall|shield";
const ERROR: &str = "error|fail|abort|cancel|malformed|invalid|unexpected|too_many_tool|insufficient|exception|\
    interrupt|disconnect|timeout|timed_out|overload|unavailable|throttl|rate_limit|crash|killed|internal";
const LENGTH: &str = "length|max_|maxtoken|limit|context_window|truncat|incomplete|continuation|pause";
const TOOLS: &str = "tool|function";

/// Ends the turn for this reason, unless it is a placeholder. `detail` is the provider's explanation.
pub(super) fn read(reason: &str, detail: &str, draft: &mut Draft) -> Result<(), DecodeError> {
    let stop = match reason {
        "" | "null" | "FINISH_REASON_UNSPECIFIED" => return Ok(()),
        "stop" | "STOP" | "end_turn" | "completed" => Stop::Done,
        _ => unusual(reason, detail, draft)?,
    };
    draft.name_finish_reason(reason);
    draft.stop(stop);
    Ok(())
}

fn unusual(reason: &str, detail: &str, draft: &mut Draft) -> Result<Stop, DecodeError> {
    let fail = |kind| Err(Failure::new(kind, explained("the model stopped with", reason, detail)).into());
    let word = reason[..reason.floor_char_boundary(200)].to_ascii_lowercase();
    let has = |parts: &str| parts.split('|').any(|part| word.contains(part));
    match &*word {
        "tool_calls" | "tool_use" => draft.ended_for_tools = true,
        "missing_thought_signature" => return fail(ErrorKind::InvalidRequest),
        "pup_limited_disabled" => return fail(ErrorKind::Auth),
        "other" | "image_other" => return fail(ErrorKind::Server),
        _ if has(FILTER) => return Ok(filtered(reason, detail)),
        _ if has(ERROR) => return fail(ErrorKind::Server),
        _ if has(LENGTH) => return Ok(Stop::Length),
        _ => draft.ended_for_tools |= has(TOOLS),
    }
    Ok(Stop::Done)
}
