use tokio_postgres::config::Host;

use super::*;
use crate::ErrorKind;

fn parse(address: &str) -> Address {
    Address::parse(address, None, &|_| None).unwrap()
}

fn refusal(address: &str) -> String {
    let failure = Address::parse(address, None, &|_| None).err().unwrap_or_else(|| panic!("{address} was taken"));
    assert_eq!(failure.kind, ErrorKind::Config);
    failure.message
}

#[test]
fn the_urls_of_hosted_services_are_read() {
    for (address, user, shown, database) in [
        (
            "u:p@ep-a-pooler.example/main?sslmode=require&channel_binding=require",
            "u",
            "ep-a-pooler.example:5432",
            "main",
        ),
        (
            "postgres.ref:p@pool.example:6543/postgres?pgbouncer=true&supa=x",
            "postgres.ref",
            "pool.example:6543",
            "postgres",
        ),
        ("me%40server:p@db.example/my%20app/?ssl=true", "me@server", "db.example:5432", "my app"),
        ("db.example/app?user=me@server&password=p&port=1", "me@server", "db.example:1", "app"),
        ("u:p@/app?host=/cloudsql/project:region:name", "u", "/cloudsql/project:region:name:5432", "app"),
        ("u:p@%2Frun%2Fpostgresql:1/app", "u", "/run/postgresql:1", "app"),
        ("u:p@localhost:1/app?host=/run/postgresql", "u", "/run/postgresql:1", "app"),
        ("u:p@[::1]/app", "u", "::1:5432", "app"),
        ("u:p@[::1]:1,b,c:3/app?target_session_attrs=read-write", "u", "::1:1, b:5432, c:3", "app"),
    ] {
        let Address { servers, shown: hosts, .. } = parse(address);
        let read = (servers[0].get_user(), servers[0].get_password(), servers[0].get_dbname(), hosts.as_str());
        assert_eq!(read, (Some(user), Some(&b"p"[..]), Some(database), shown));
    }
    let address = parse("h/d?options=endpoint%3Dep-a+-c%20x%3D1&schema=app&connection_limit=3&connect_timeout=15");
    assert_eq!(address.servers[0].get_options(), Some("endpoint=ep-a -c x=1"));
    assert_eq!(address.servers[0].get_hosts(), [Host::Tcp("h".into())]);
    assert_eq!(
        (address.schema.as_deref(), address.connections, address.connect_timeout.as_secs()),
        (Some("app"), 3, 15)
    );
}

#[test]
fn a_password_is_decoded_once() {
    for (written, meant) in [("a%2Fb%3F%40%2541", "a/b?@%41"), ("a@b:c#d+e&f", "a@b:c#d+e&f"), ("100%", "100%")] {
        assert_eq!(parse(&format!("u:{written}@h/d")).servers[0].get_password(), Some(meant.as_bytes()));
    }
}

#[test]
fn variables_fill_in_only_what_the_url_lacks() {
    let env = |name: &str| Some(if name == "PGSSLMODE" { "require\r\n".to_owned() } else { format!("{name}\n") });
    let server = &Address::parse("u@h/d", None, &env).unwrap().servers[0];
    let read = (server.get_user(), server.get_password(), server.get_ssl_mode());
    assert_eq!(read, (Some("u"), Some(&b"PGPASSWORD"[..]), SslMode::Require));
}

#[test]
fn each_sslmode_has_its_checks() {
    for (query, ca_file, mode, check) in [
        ("", None, SslMode::Prefer, Check::Nothing),
        ("sslmode=allow", None, SslMode::Prefer, Check::Nothing),
        ("", Some("ca.pem"), SslMode::Require, Check::IssuerAndName),
        ("sslmode=prefer&sslrootcert=system", None, SslMode::Require, Check::IssuerAndName),
        ("sslmode=disable", Some("ca.pem"), SslMode::Disable, Check::Nothing),
        ("sslmode=no-verify", None, SslMode::Require, Check::Nothing),
        ("SSLMode=Require", None, SslMode::Require, Check::IssuerAndName),
        ("sslmode=verify-ca", None, SslMode::Require, Check::Issuer),
        ("sslmode=VERIFY_FULL", None, SslMode::Require, Check::IssuerAndName),
    ] {
        let address = Address::parse(&format!("h/d?{query}"), ca_file, &|_| None).unwrap();
        assert_eq!((address.servers[0].get_ssl_mode(), address.tls.check), (mode, check), "{query}");
    }
}

#[test]
fn a_refusal_names_its_cause_and_no_piece_of_a_password() {
    for (address, cause) in [
        ("", "must have the form"),
        ("u:hunter2@/d", "must have the form"),
        ("u:hunter2@h:port", "must have the form"),
        ("u:1/hunter2@h/d", "percent-encoded"),
        ("u:1?hunter2@h/d", "percent-encoded"),
        ("u:1?hunter2=@h/d&hunter2=x", "percent-encoded"),
        ("u:hunter2%00@h/d", "percent-encoded"),
        ("h/d?password=a&hunter2=b", "percent-encoded"),
        ("u:hunter2@h/d?sslmod=require", "\"sslmod\""),
        ("h/d?sslmode=hunter2", "verify-full"),
        ("h/d?gssencmode=require", "`gssencmode`"),
        ("h/d?sslcert=hunter2", "`sslkey`"),
        ("h/d?connection_limit=0", "at least 1"),
        ("h/d?connect_timeout=hunter2", "whole number"),
    ] {
        let message = refusal(address);
        assert!(message.contains(cause) && !message.contains("hunter2"), "{address}: {message}");
    }
}
