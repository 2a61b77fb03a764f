//! Says what went wrong on the network, and whose trouble it is. No message quotes a URL, which can hold a key.

use std::error::Error;
use std::fmt::Display;
use std::io;
use std::iter::successors;
use std::time::Duration;

use http::StatusCode;
use tokio::net::TcpSocket;
use tokio_rustls::rustls;

use super::exchange::Unanswered;
use crate::ErrorKind;
use crate::types::{Failure, Origin, excerpt};

const LONGEST_CAUSE: usize = 300;
const PROXY_VARIABLES: &str = "`HTTPS_PROXY`, `HTTP_PROXY` or `ALL_PROXY`";
/// `WSAEMFILE`, or `ENFILE` and `EMFILE`. The standard library gives them no kind.
const NO_DESCRIPTOR: &[i32] = if cfg!(windows) { &[10024] } else { &[23, 24] };

#[cold]
pub(super) fn of_tls_setup(error: rustls::Error) -> Failure {
    if is_out_of_descriptors() {
        return no_descriptor("could not read the system's CA certificates");
    }
    Failure::config(format!(
        "could not set up HTTPS: {}; install the system's CA certificates, or name a bundle in `SSL_CERT_FILE`",
        root(&error)
    ))
}

#[cold]
pub(super) fn of_url(error: impl Display) -> Failure {
    Failure::config(format!("`base_url` is no usable http:// or https:// address: {error}"))
}

#[cold]
pub(super) fn of_lookup(peer: &str, error: &io::Error) -> Failure {
    let what = format!("could not connect to {peer}");
    // A resolver that cannot open a file or a socket may only say that the name is unknown.
    if lacks_descriptor(error) || is_out_of_descriptors() {
        return no_descriptor(&what);
    }
    failure(Origin::Request, format!("{what}: {}", root(error)))
}

/// Takes an error for each address, and reports the one that says most about the server.
#[cold]
pub(super) fn of_connecting(peer: &str, errors: Vec<io::Error>) -> Failure {
    use io::ErrorKind::*;
    let what = format!("could not connect to {peer}");
    // On a machine without IPv6, such an address gives either of the first two.
    let weight = |error: &io::Error| match error.kind() {
        NetworkUnreachable => 0,
        AddrNotAvailable => 1,
        _ if lacks_descriptor(error) || is_untrusted(error) => 3,
        _ => 2,
    };
    let error = errors.into_iter().max_by_key(weight).unwrap_or_else(|| io::Error::other("its name has no address"));
    let (origin, meaning) = match error.kind() {
        _ if lacks_descriptor(&error) => return no_descriptor(&what),
        _ if is_untrusted(&error) => (Origin::ThisProcess, "this process does not trust its certificate: "),
        AddrNotAvailable | AddrInUse => (Origin::ThisProcess, "this machine has no free local port or address: "),
        ConnectionReset | ConnectionAborted | BrokenPipe | UnexpectedEof => (Origin::BrokenConnection, ""),
        _ => (Origin::Request, ""),
    };
    let advice = if is_untrusted(&error) { "; a private authority goes in the model's `ca_file`" } else { "" };
    failure(origin, format!("{what}: {meaning}{}{advice}", root(&error)))
}

/// Whatever keeps this process from its proxy says nothing of the provider.
#[cold]
pub(super) fn of_reaching_proxy(mut failure: Failure, limit: Duration) -> Failure {
    if failure.expired.is_some() {
        failure.message = format!("no connection to the proxy within {}", resilience_policy::show_duration(limit));
    }
    if failure.origin != Origin::ThisProcess {
        failure.message += &format!("; check {PROXY_VARIABLES}");
    }
    Failure { origin: Origin::ThisProcess, ..failure }
}

#[cold]
pub(super) fn of_tunnelling(unanswered: &Unanswered) -> Failure {
    failure(Origin::ThisProcess, format!("the proxy opened no tunnel: {}", root(&unanswered.error)))
}

#[cold]
pub(super) fn of_proxy_status(status: StatusCode) -> Failure {
    if status.is_server_error() {
        return failure(Origin::Request, format!("the proxy could not reach the server: {status}"));
    }
    let advice = format!("check the address, user and password in {PROXY_VARIABLES}");
    failure(Origin::ThisProcess, format!("the proxy refuses this process: {status}; {advice}"))
}

#[cold]
pub(super) fn of_proxy_scheme() -> Failure {
    Failure::config(format!(
        "the proxy in {PROXY_VARIABLES} is not http:// or https://; name one that is, or put the host in `NO_PROXY`"
    ))
}

#[cold]
pub(super) fn of_sending(server: &str, unanswered: &Unanswered, is_reused: bool) -> Failure {
    let origin = match unanswered {
        Unanswered { error, .. } if error.is_parse() => Origin::Request,
        Unanswered { was_written: false, .. } if is_reused => Origin::Unprocessed,
        Unanswered { reply_had_begun: false, .. } if is_reused => Origin::ClosingConnection,
        _ => Origin::BrokenConnection,
    };
    after_connecting(origin, format!("no reply from {server}: {}", root(&unanswered.error)))
}

#[cold]
pub(super) fn of_reading(error: hyper::Error) -> Failure {
    after_connecting(Origin::BrokenConnection, format!("the reply broke off: {}", root(&error)))
}

#[cold]
pub(super) fn of_compression(name: &str) -> Failure {
    Failure::server(format!(
        "the reply is compressed with {name}, though the request said `accept-encoding: identity`; \
         turn compression off at the server or its gateway"
    ))
}

/// Finds out by opening a socket.
#[cold]
pub(super) fn is_out_of_descriptors() -> bool {
    TcpSocket::new_v4().is_err_and(|error| lacks_descriptor(&error))
}

fn lacks_descriptor(error: &io::Error) -> bool {
    error.raw_os_error().is_some_and(|code| NO_DESCRIPTOR.contains(&code))
}

fn is_untrusted(error: &io::Error) -> bool {
    matches!(error.get_ref().and_then(|inner| inner.downcast_ref()), Some(rustls::Error::InvalidCertificate(_)))
}

fn no_descriptor(what: &str) -> Failure {
    let advice = "each call in flight needs one, so raise `ulimit -n` or set `max_concurrency`";
    failure(Origin::ThisProcess, format!("{what}: this process has no file descriptor left; {advice}"))
}

fn failure(origin: Origin, message: String) -> Failure {
    Failure { origin, never_connected: true, ..Failure::new(ErrorKind::Connection, message) }
}

fn after_connecting(origin: Origin, message: String) -> Failure {
    Failure { never_connected: false, ..failure(origin, message) }
}

fn root(error: &(dyn Error + 'static)) -> String {
    let root = successors(Some(error), |&error| error.source()).last().unwrap_or(error);
    excerpt(&root.to_string(), LONGEST_CAUSE)
}
