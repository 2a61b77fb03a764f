//! Reads a URL as libpq does, with the parameters that other clients have added. No refusal quotes a value.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use percent_encoding::percent_decode_str;
use tokio_postgres::Config;
use tokio_postgres::config::{ChannelBinding, SslMode, SslNegotiation, TargetSessionAttrs};

use super::tls::{Check, Tls};
use crate::types::{Failure, Secret, excerpt};

/// They tune another client, or ask for what this one does anyway.
const IGNORED: &str = "pgbouncer supa pool_mode pool_timeout socket_timeout statement_cache_size \
    statement_cache_capacity prepared_statements preparethreshold sslcompression sslsni keepalives keepalives_idle \
    keepalives_interval keepalives_count tcp_user_timeout client_encoding fallback_application_name \
    target_session_attrs load_balance_hosts";

/// Each stands in for a parameter that the URL lacks.
const VARIABLES: [(&str, &str); 4] =
    [("user", "PGUSER"), ("password", "PGPASSWORD"), ("sslmode", "PGSSLMODE"), ("sslrootcert", "PGSSLROOTCERT")];

pub(super) struct Address {
    /// One for each host.
    pub(super) servers: Vec<Config>,
    pub(super) tls: Tls,
    /// In place of the role's `search_path`.
    pub(super) schema: Option<String>,
    pub(super) connections: usize,
    pub(super) connect_timeout: Duration,
    /// The hosts and ports.
    pub(super) shown: String,
    pub(super) password: Secret,
}

impl Address {
    /// `address` is the URL after its scheme.
    pub(super) fn parse(
        address: &str,
        ca_file: Option<&str>,
        env: &dyn Fn(&str) -> Option<String>,
    ) -> Result<Self, Failure> {
        let mut given = Parameters::split(address)?;
        for (name, variable) in VARIABLES {
            if let Some(value) = env(variable).filter(|value| !value.trim().is_empty()) {
                given.values.entry(name.to_owned()).or_insert_with(|| value.trim_end_matches(['\r', '\n']).to_owned());
            }
        }
        let hosts = given.hosts()?;
        let password = given.take("password");
        let mut config = Config::new();
        given.take("user").map(|user| config.user(user));
        password.as_ref().map(|password| config.password(password));
        given.take("dbname").map(|name| config.dbname(name));
        // Encoders of forms write a space as `+`.
        given.take("options").map(|options| config.options(options.replace('+', " ")));
        config.application_name(given.take("application_name").unwrap_or_else(|| "resilience-runtime".to_owned()));
        let tls = given.tls(ca_file, &mut config)?;
        let seconds = given.number("connect_timeout")?.map_or(5, |seconds| if seconds == 0 { 60 } else { seconds });
        let connect_timeout = Duration::from_secs(seconds.clamp(5, 60).into());
        // This limit is for each address of a host, so that a silent one leaves time for the next.
        config.connect_timeout(connect_timeout / 2).keepalives_idle(Duration::from_secs(30));
        config.target_session_attrs(TargetSessionAttrs::ReadWrite);
        let connections = given.number("connection_limit")?.or(given.number("pool_max_conns")?).unwrap_or(8);
        if connections == 0 {
            return Err(Failure::config("`connection_limit` in the store's URL must be at least 1"));
        }
        // JDBC's parameter is a search path, whose first schema gets new tables.
        let first = |path: String| path.split(',').next().unwrap_or_default().trim().to_owned();
        let schema = given.take("schema").or(given.take("currentschema").map(first));
        given.refuse_the_rest()?;
        let server = |(host, port): &(String, u16)| {
            let mut config = config.clone();
            if host.starts_with('/') {
                config.ssl_mode(SslMode::Disable);
            }
            config.host(host).port(*port);
            config
        };
        Ok(Self {
            servers: hosts.iter().map(server).collect(),
            tls,
            schema,
            connections: connections.into(),
            connect_timeout,
            shown: hosts.iter().map(|(host, port)| format!("{host}:{port}")).collect::<Vec<_>>().join(", "),
            password: Secret::new(password.as_deref().unwrap_or_default()),
        })
    }
}

/// The parts of a URL that are still to be read, decoded, under libpq's names.
struct Parameters {
    values: BTreeMap<String, String>,
    /// The name of a parameter could be a piece of a password that was not encoded.
    may_quote_names: bool,
}

impl Parameters {
    fn split(address: &str) -> Result<Self, Failure> {
        let (location, query) = address.split_once('?').unwrap_or((address, ""));
        let (authority, database) = location.split_once('/').unwrap_or((location, ""));
        // A bare `/` in a password would turn the start of it into a host or port, which errors show.
        if database.contains(['@', '#']) {
            return Err(malformed());
        }
        let (login, hosts) = authority.rsplit_once('@').unwrap_or(("", authority));
        let (user, password) = login.split_once(':').unwrap_or((login, ""));
        // The port of a lone host also holds for a socket, and for a `host` parameter.
        let lone = hosts.rsplit_once(':').filter(|(host, port)| !host.contains(',') && port.parse::<u16>().is_ok());
        let (hosts, port) = lone.unwrap_or((hosts, ""));
        let database = database.trim_end_matches('/');
        let parts = [("user", user), ("password", password), ("host", hosts), ("port", port), ("dbname", database)];
        let pairs = query.split('&').filter(|pair| !pair.is_empty()).map(|pair| pair.split_once('='));
        let mut values = BTreeMap::new();
        for pair in parts.map(Some).into_iter().chain(pairs) {
            let (name, value) = pair.ok_or_else(malformed)?;
            let value = percent_decode_str(value).decode_utf8().ok().filter(|value| !value.contains('\0'));
            let value = value.ok_or_else(malformed)?;
            if !value.is_empty() {
                values.insert(name.to_ascii_lowercase(), value.into_owned());
            }
        }
        Ok(Self { values, may_quote_names: !query.contains('@') && !query.to_ascii_lowercase().contains("password=") })
    }

    fn take(&mut self, name: &str) -> Option<String> {
        self.values.remove(name)
    }

    fn number(&mut self, name: &str) -> Result<Option<u16>, Failure> {
        let refusal = |_| Failure::config(format!("`{name}` in the store's URL must be a whole number, up to 65535"));
        self.take(name).map(|text| text.trim().parse().map_err(refusal)).transpose()
    }

    fn choice<T: Copy>(&mut self, name: &str, choices: &[(&str, T)]) -> Result<Option<T>, Failure> {
        let Some(written) = self.take(name) else { return Ok(None) };
        let written = written.trim().replace('_', "-");
        let found = choices.iter().find(|(word, _)| word.eq_ignore_ascii_case(&written));
        found.map(|(_, value)| Some(*value)).ok_or_else(|| {
            let words: Vec<_> = choices.iter().map(|(word, _)| *word).collect();
            Failure::config(format!("`{name}` in the store's URL must be one of: {}", words.join(", ")))
        })
    }

    fn hosts(&mut self) -> Result<Vec<(String, u16)>, Failure> {
        let usual_port = self.number("port")?.unwrap_or(5432);
        let read = |text: &str| {
            if text.starts_with('/') {
                return Some((text.to_owned(), usual_port));
            }
            let (host, port) = match text.strip_prefix('[') {
                Some(bracketed) => bracketed.split_once(']')?,
                None => text.split_at(text.find(':').unwrap_or(text.len())),
            };
            let port = if port.is_empty() { usual_port } else { port.strip_prefix(':')?.parse().ok()? };
            let is_a_name = !host.is_empty() && host.chars().all(|c| c.is_alphanumeric() || "-._:%".contains(c));
            is_a_name.then(|| (host.to_owned(), port))
        };
        self.take("host").and_then(|hosts| hosts.split(',').map(read).collect()).ok_or_else(malformed)
    }

    fn tls(&mut self, ca_file: Option<&str>, config: &mut Config) -> Result<Tls, Failure> {
        const OFF: (SslMode, Check) = (SslMode::Disable, Check::Nothing);
        const IF_OFFERED: (SslMode, Check) = (SslMode::Prefer, Check::Nothing);
        const VERIFIED: (SslMode, Check) = (SslMode::Require, Check::IssuerAndName);
        let modes = [
            ("disable", OFF),
            ("allow", IF_OFFERED),
            ("prefer", IF_OFFERED),
            ("no-verify", (SslMode::Require, Check::Nothing)),
            ("require", VERIFIED),
            ("verify-ca", (SslMode::Require, Check::Issuer)),
            ("verify-full", VERIFIED),
        ];
        let switch = self.choice("ssl", &[("true", VERIFIED), ("require", VERIFIED), ("false", OFF)])?;
        let written = self.choice("sslmode", &modes)?.or(switch).unwrap_or(IF_OFFERED);
        let root = self.take("sslrootcert");
        // Whoever names an authority means it to be used.
        let has_authority = root.is_some() || ca_file.is_some();
        let (mode, check) = if written == IF_OFFERED && has_authority { VERIFIED } else { written };
        let bindings = [
            ("disable", ChannelBinding::Disable),
            ("prefer", ChannelBinding::Prefer),
            ("require", ChannelBinding::Require),
        ];
        let binding = self.choice("channel_binding", &bindings)?.unwrap_or(ChannelBinding::Prefer);
        let negotiations = [("postgres", SslNegotiation::Postgres), ("direct", SslNegotiation::Direct)];
        let negotiation = self.choice("sslnegotiation", &negotiations)?.unwrap_or(SslNegotiation::Postgres);
        self.choice("gssencmode", &[("disable", ()), ("prefer", ())])?;
        config.ssl_mode(mode).channel_binding(binding).ssl_negotiation(negotiation);
        let identity = match (self.take("sslcert"), self.take("sslkey")) {
            (Some(certificate), Some(key)) => Some((certificate.into(), key.into())),
            (None, None) => None,
            _ => {
                return Err(Failure::config(
                    "the store's URL needs both `sslcert` and `sslkey` for a client certificate, or neither; the \
                     server's authority goes in `sslrootcert`",
                ));
            }
        };
        Ok(Tls {
            check,
            root: root.filter(|root| root != "system").map(PathBuf::from),
            ca_file: ca_file.map(PathBuf::from),
            identity,
            binds_channel: binding == ChannelBinding::Require,
        })
    }

    /// An unknown parameter may be a misspelt demand for security.
    fn refuse_the_rest(self) -> Result<(), Failure> {
        match self.values.keys().find(|name| !IGNORED.split(' ').any(|ignored| ignored == *name)) {
            None => Ok(()),
            Some(name) if self.may_quote_names => Err(Failure::config(format!(
                "the store's URL has the parameter {:?}, which a PostgreSQL store does not take; correct or remove it",
                excerpt(name, 60)
            ))),
            Some(_) => Err(Failure::config(
                "the store's URL has a parameter that a PostgreSQL store does not take, or a password whose `?` or \
                 `&` is not percent-encoded",
            )),
        }
    }
}

fn malformed() -> Failure {
    Failure::config(
        "the store's URL must have the form `postgres://[USER[:PASSWORD]@]HOST[:PORT][/DATABASE][?NAME=VALUE&...]`, \
         with any `/`, `?` or `%` in the password percent-encoded",
    )
}

#[cfg(test)]
mod tests;
