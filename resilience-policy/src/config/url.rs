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
        Some((scheme, rest)) if REDIS_SCHEMES.contains(&scheme) && has_bare_slash_in_password(rest) => {
            Some("`url` has a `/` in its password: write it as %2F".to_owned())
        }
        Some((scheme, rest)) if REDIS_SCHEMES.contains(&scheme) && hosts(rest).contains(',') => {
            Some(format!("`url` has several hosts, so it must start with {scheme}+cluster:// or {scheme}+sentinel://"))
        }
        Some((scheme, rest)) if REDIS_SCHEMES.contains(&scheme) => {
            bad_address(rest).map(|why| format!("`url` {why}, as in \"{scheme}://127.0.0.1:6379\""))
        }
        Some((scheme, rest)) if is_redis_with(scheme, "+cluster") => {
            bad_hosts(rest).map(|why| format!("`url` {why}, as in \"{scheme}://10.0.0.1:6379,10.0.0.2:6379\""))
        }
        Some((scheme, rest)) if is_redis_with(scheme, "+sentinel") => {
            let name = rest.split('?').next().and_then(|rest| rest.split('/').nth(1)).unwrap_or_default();
            let why = bad_hosts(rest).or(name.is_empty().then_some("needs the primary's name after the hosts"))?;
            Some(format!("`url` {why}, as in \"{scheme}://10.0.0.1:26379,10.0.0.2:26379/mymaster\""))
        }
        _ => Some(
            "`url` must be \"memory\", or start with sqlite://, postgres://, redis://, rediss://, valkey:// or \
             valkeys://; the last four may have +cluster or +sentinel before the colon"
                .to_owned(),
        ),
    }
}

fn has_bare_slash_in_password(rest: &str) -> bool {
    rest.split_once('/').is_some_and(|(before, after)| !before.contains('@') && after.contains('@'))
}

fn is_redis_with(scheme: &str, suffix: &str) -> bool {
    scheme.strip_suffix(suffix).is_some_and(|base| REDIS_SCHEMES.contains(&base))
}

/// The hosts and ports in the part of a URL after its scheme.
fn hosts(rest: &str) -> &str {
    let authority = rest.split(['/', '?', '#']).next().unwrap_or(rest);
    authority.rsplit('@').next().unwrap_or(authority)
}

fn bad_hosts(rest: &str) -> Option<&'static str> {
    hosts(rest).split(',').map(str::trim).find_map(bad_address)
}

/// What is wrong with the part of a URL after its scheme.
fn bad_address(rest: &str) -> Option<&'static str> {
    if rest.contains(|c: char| c.is_whitespace() || c.is_control()) {
        return Some("must hold no spaces");
    }
    let address = hosts(rest);
    let (host, port) = match address.rsplit_once(':') {
        Some((host, port)) if !address.ends_with(']') => (host, Some(port)),
        _ => (address, None),
    };
    if host.is_empty() {
        return Some("needs a host");
    }
    port.is_some_and(|port| port.parse::<u16>().is_err()).then_some("needs a port that is a number up to 65535")
}

#[cfg(test)]
mod tests {
    use super::bad_store_url;

    #[test]
    fn several_redis_hosts_need_a_scheme_that_says_what_they_are() {
        for (url, problem) in [
            ("Rediss+Cluster://a:7000, b,[::1]:7002/", None),
            ("valkey+sentinel://a,b:26380/app/2", None),
            ("redis://:a,b@host", None),
            ("redis://:a/b@host", Some("%2F")),
            ("redis://a:7000,b:7001", Some("redis+cluster://")),
            ("redis+cluster://a:x,b:7001", Some("needs a port")),
            ("redis+cluster://a,,b", Some("needs a host")),
            ("redis+sentinel://a,b/", Some("the primary's name")),
            ("redis+ring://a", Some("+cluster or +sentinel")),
        ] {
            let found = bad_store_url(url);
            assert_eq!(found.is_some(), problem.is_some(), "{url}");
            assert!(found.unwrap_or_default().contains(problem.unwrap_or_default()), "{url}");
        }
    }
}
