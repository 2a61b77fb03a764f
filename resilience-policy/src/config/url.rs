//! Checks on URLs. No message repeats one, since it may hold a password.

const REDIS_SCHEMES: [&str; 4] = ["redis", "rediss", "valkey", "valkeys"];

/// The URL without space around it, and with its scheme in lower case.
pub(crate) fn normal(url: &str) -> String {
    match url.trim().split_once("://") {
        Some((scheme, rest)) => format!("{}://{rest}", scheme.to_ascii_lowercase()),
        None if url.trim().eq_ignore_ascii_case("memory") => "memory".to_owned(),
        None => url.trim().to_owned(),
    }
}

pub(crate) fn bad_base_url(url: &str) -> Option<String> {
    let url = normal(url);
    let why = match url.split_once("://") {
        Some(("http" | "https", rest)) => bad_address(rest)?,
        _ => "must start with https:// or http://",
    };
    Some(format!("`base_url` {why}, as in \"http://127.0.0.1:8080/v1\""))
}

pub(crate) fn bad_store_url(url: &str) -> Option<String> {
    let url = normal(url);
    match url.split_once("://") {
        None if url == "memory" => None,
        Some(("sqlite", path)) => {
            path.is_empty().then(|| "`url` needs the path of a file, as in \"sqlite://ledger.db\"".to_owned())
        }
        // These may name several hosts, or a socket's folder, so the store reads them itself.
        Some(("postgres" | "postgresql", _)) => None,
        Some((scheme, rest)) if REDIS_SCHEMES.contains(&scheme) => {
            bad_address(rest).map(|why| format!("`url` {why}, as in \"{scheme}://127.0.0.1:6379\""))
        }
        _ => Some(
            "`url` must be \"memory\", or start with sqlite://, postgres://, redis://, rediss://, valkey:// or valkeys://"
                .to_owned(),
        ),
    }
}

/// What is wrong with the part of a URL after its scheme.
fn bad_address(rest: &str) -> Option<&'static str> {
    if rest.contains(|c: char| c.is_whitespace() || c.is_control()) {
        return Some("must hold no spaces");
    }
    let authority = rest.split(['/', '?', '#']).next().unwrap_or(rest);
    let address = authority.rsplit('@').next().unwrap_or(authority);
    let (host, port) = match address.rsplit_once(':') {
        Some((host, port)) if !address.ends_with(']') => (host, Some(port)),
        _ => (address, None),
    };
    if host.is_empty() {
        return Some("needs a host");
    }
    port.is_some_and(|port| port.parse::<u16>().is_err()).then_some("needs a port that is a number up to 65535")
}
