//! The forms of a Redis URL. No message repeats one, since it may hold a password.

use percent_encoding::percent_decode_str;
use redis::{ConnectionAddr, IntoConnectionInfo, RedisConnectionInfo};

use super::endpoint::Address;
use crate::types::Failure;

const SENTINEL_PORT: u16 = 26379;

pub(super) struct Url {
    pub(super) kind: Kind,
    pub(super) tls: bool,
    /// Never empty.
    pub(super) hosts: Vec<Address>,
    pub(super) login: RedisConnectionInfo,
}

/// What the hosts of a URL are.
pub(super) enum Kind {
    /// One server, which may turn out to be a node of a cluster.
    Server,
    Cluster,
    /// Sentinels that watch a primary of this name. They may have a login of their own.
    Sentinel {
        name: String,
        login: Option<RedisConnectionInfo>,
    },
}

impl Url {
    /// `scheme` is in lower case, and `rest` is what follows its `://`.
    pub(super) fn parse(scheme: &str, rest: &str) -> Result<Self, Failure> {
        let (base, suffix) = scheme.split_once('+').unwrap_or((scheme, ""));
        let tls = matches!(base, "rediss" | "valkeys");
        let (url, form) = match suffix {
            "" => (
                plain(Kind::Server, tls, rest).filter(|url| url.hosts.len() == 1),
                "`redis://[[USER]:PASSWORD@]HOST[:PORT][/DATABASE]`, with no options (for several hosts, start with \
                 `redis+cluster://` or `redis+sentinel://`)",
            ),
            "cluster" => (
                plain(Kind::Cluster, tls, rest),
                "`redis+cluster://[[USER]:PASSWORD@]HOST[:PORT][,HOST[:PORT]...]`, with no options",
            ),
            "sentinel" => (
                sentinel(tls, rest),
                "`redis+sentinel://[[USER]:PASSWORD@]HOST[:PORT][,HOST[:PORT]...]/NAME[/DATABASE]`, where NAME is the \
                 primary's, with no options but `sentinel_password` and its `sentinel_username`",
            ),
            _ => return Err(Failure::config("after `redis`, the store's URL may have `+cluster` or `+sentinel`")),
        };
        url.ok_or_else(|| {
            Failure::config(format!(
                "the store's URL must have the form {form}, and with any `/`, `?`, `#` or `@` in a password \
                 percent-encoded"
            ))
        })
    }
}

fn plain(kind: Kind, tls: bool, rest: &str) -> Option<Url> {
    let (authority, database) = rest.split_once('/').unwrap_or((rest, ""));
    // A bare `?` or `#` in a password would turn the start of it into a host or port, which errors show.
    if rest.contains(['?', '#']) {
        return None;
    }
    let (login, list) = authority.split_at(authority.rfind('@').map_or(0, |at| at + 1));
    let (mut hosts, mut settings) = (Vec::new(), None);
    for host in list.split(',').map(str::trim) {
        let info = format!("redis://{login}{host}/{database}").into_connection_info().ok()?;
        let ConnectionAddr::Tcp(name, port) = info.addr() else { return None };
        let has_port = host.contains(':') && !host.ends_with([']', ':']);
        let port = if has_port || !matches!(kind, Kind::Sentinel { .. }) { *port } else { SENTINEL_PORT };
        let address = Address { host: name.clone(), port };
        // A Sentinel that is listed twice must not count twice.
        if !hosts.contains(&address) {
            hosts.push(address);
        }
        settings = Some(info.redis_settings().clone());
    }
    Some(Url { kind, tls, hosts, login: settings? })
}

fn sentinel(tls: bool, rest: &str) -> Option<Url> {
    let (authority, tail) = rest.split_once('/').filter(|(_, tail)| !tail.contains(['@', '#']))?;
    let (path, query) = tail.split_once('?').unwrap_or((tail, ""));
    let (name, database) = path.split_once('/').unwrap_or((path, ""));
    let decode = |text| percent_decode_str(text).decode_utf8().ok().filter(|text| !text.is_empty());
    let mut login = None::<RedisConnectionInfo>;
    for option in query.split('&').filter(|option| !option.is_empty()) {
        login = Some(match option.split_once('=')? {
            ("sentinel_username", value) => login.unwrap_or_default().set_username(decode(value)?),
            ("sentinel_password", value) => login.unwrap_or_default().set_password(decode(value)?),
            _ => return None,
        });
    }
    if login.as_ref().is_some_and(|login| login.password().is_none()) {
        return None;
    }
    plain(Kind::Sentinel { name: decode(name)?.into_owned(), login }, tls, &format!("{authority}/{database}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn hosts(url: &Url) -> Vec<String> {
        url.hosts.iter().map(Address::to_string).collect()
    }

    #[test]
    fn a_cluster_has_several_hosts_and_one_login() {
        let url = Url::parse("rediss+cluster", "app:a,b%2F@one, two:7001,[::1]:7002/").unwrap();
        assert_eq!(hosts(&url), ["one:6379", "two:7001", "[::1]:7002"]);
        assert_eq!((url.tls, url.login.username(), url.login.password()), (true, Some("app"), Some("a,b/")));
    }

    #[test]
    fn sentinels_have_their_own_port_and_login() {
        let rest = ":data@one,one:26379,two:6379,[::1]/my%20app/3/?sentinel_password=a+b%26&sentinel_username=eye";
        let url = Url::parse("valkey+sentinel", rest).unwrap();
        assert_eq!(hosts(&url), ["one:26379", "two:6379", "[::1]:26379"]);
        assert_eq!((url.tls, url.login.password(), url.login.db()), (false, Some("data"), 3));
        let Kind::Sentinel { name, login: Some(login) } = url.kind else { panic!("no login") };
        assert_eq!((&*name, login.username(), login.password()), ("my app", Some("eye"), Some("a+b&")));
    }
}
