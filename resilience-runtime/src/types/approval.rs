use std::time::SystemTime;

use serde::{Serialize, Serializer};
use serde_json::Value;

/// A tool call that waits for a person. [`Client::approvals`](crate::Client::approvals) lists them, and
/// [`Client::decide`](crate::Client::decide) takes the decision.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Approval {
    /// Names this one request, and is never used for another.
    pub id: String,
    /// The `name` of the function.
    pub function: String,
    /// The tenant of the call.
    pub tenant: Option<String>,
    /// The call's `idempotency_key`.
    pub key: String,
    /// The tool's name.
    pub tool: String,
    /// The JSON that the tool will get, after repair.
    pub arguments: Value,
    /// When the model asked. It is serialized as `asked_at_ms`, in milliseconds since 1970.
    #[serde(rename = "asked_at_ms", serialize_with = "serialize_time")]
    pub asked_at: SystemTime,
    /// When the request becomes a denial. It is serialized as `expires_at_ms`.
    #[serde(rename = "expires_at_ms", serialize_with = "serialize_time")]
    pub expires_at: SystemTime,
}

pub(crate) fn unix_millis(time: SystemTime) -> u64 {
    time.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default().as_millis().try_into().unwrap_or(u64::MAX)
}

pub(crate) fn serialize_time<S: Serializer>(time: &SystemTime, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_u64(unix_millis(*time))
}
