//! What a failed command says about whether it ran, and where to send it next.

use redis::RedisError;

use super::endpoint::{Address, Endpoint};
use crate::types::Failure;

#[derive(Clone)]
pub(super) struct Fault {
    pub(super) cause: Cause,
    pub(super) failure: Failure,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Cause {
    /// Not run: the slot belongs to that node.
    Moved(Address),
    /// Not run: the slot is on its way to that node, and these keys have left.
    Ask(Address),
    /// Not run: the server cannot serve these keys just now.
    Unavailable,
    /// Not run: the server is a replica.
    ReadOnly,
    /// Not sent.
    Unreachable,
    /// Perhaps run.
    Broken,
    /// Perhaps run.
    TimedOut,
    /// Sending it again would not help.
    Refused,
}

impl Fault {
    pub(super) fn new(endpoint: &Endpoint, error: &RedisError) -> Self {
        Self { cause: Cause::of(error, &endpoint.address), failure: endpoint.failure(error) }
    }
}

impl Cause {
    /// `server` is the one that gave the error.
    pub(super) fn of(error: &RedisError, server: &Address) -> Self {
        let detail = error.detail().unwrap_or_default();
        let target = || {
            let (host, port) = detail.split_whitespace().nth(1)?.rsplit_once(':')?;
            Some(server.resolve(host, port.parse().ok()?))
        };
        match error.code() {
            Some("MOVED") => target().map_or(Self::Refused, Self::Moved),
            Some("ASK") => target().map_or(Self::Refused, Self::Ask),
            Some("TRYAGAIN" | "CLUSTERDOWN" | "LOADING") => Self::Unavailable,
            // `UNBLOCKED` ends a `WAIT` whose server has become a replica.
            Some("READONLY" | "MASTERDOWN" | "UNBLOCKED") => Self::ReadOnly,
            // Before Redis 7, the error of a command in a script is wrapped in one of the script's own.
            Some("ERR") if detail.contains("-READONLY ") || detail.starts_with("WAIT cannot be used with") => {
                Self::ReadOnly
            }
            _ if error.kind() == redis::ErrorKind::AuthenticationFailed => Self::Refused,
            _ if error.is_io_error() || error.is_unrecoverable_error() => Self::Broken,
            _ => Self::Refused,
        }
    }
}

/// The command is forbidden to this user, or unknown to this server.
pub(super) fn is_refusal(error: &RedisError) -> bool {
    matches!(error.code(), Some("NOPERM" | "ERR"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_reply_has_its_cause() {
        let at = |host: &str, port| Address { host: host.into(), port };
        for (reply, cause) in [
            ("MOVED 3999 node-2:6381", Cause::Moved(at("node-2", 6381))),
            ("MOVED 3999 :6381", Cause::Moved(at("seed", 6381))),
            ("ASK 3999 ::1:6381", Cause::Ask(at("::1", 6381))),
            ("MOVED 3999 nowhere", Cause::Refused),
            ("TRYAGAIN Multiple keys request during rehashing of slot", Cause::Unavailable),
            ("CLUSTERDOWN The cluster is down", Cause::Unavailable),
            ("READONLY You can't write against a read only replica. script: 1f", Cause::ReadOnly),
            ("ERR Error running script (call to f_1f): @user_script:4: -READONLY You can't write", Cause::ReadOnly),
            ("ERR Error running script (call to f_1f): READONLY:format has format 2", Cause::Refused),
            ("OOM command not allowed", Cause::Refused),
        ] {
            let value = redis::parse_redis_value(format!("-{reply}\r\n").as_bytes()).unwrap();
            assert_eq!(Cause::of(&value.extract_error().unwrap_err(), &at("seed", 6379)), cause, "{reply}");
        }
    }
}
