//! Passwords, TLS and rights.

use super::*;

/// An authority with a certificate for `localhost` and one for the role `holder`; a certificate of version 1, which
/// has no names; and an unrelated one that signed itself.
const CERTIFY: &str = "
    umask 077
    new='-newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes'
    sign='-CA ca.pem -CAkey ca.key -days 1'
    leaf='-addext basicConstraints=critical,CA:FALSE'
    openssl req -x509 $new -days 1 -keyout ca.key -out ca.pem -subj /CN=authority
    name='-addext subjectAltName=DNS:localhost'
    openssl req -x509 $new $sign $leaf $name -keyout server.key -out server.crt -subj /CN=server
    openssl req -x509 $new $sign $leaf -keyout holder.key -out holder.pem -subj /CN=holder
    openssl req $new -keyout old.key -subj /CN=old | openssl x509 -req $sign -out old.pem
    openssl req -x509 $new $name -days 1 -keyout own.key -out own.pem -subj /CN=own
    printf '%s\\n' 'local all app trust' 'host all app all trust' 'hostssl all holder all cert' \
        'hostssl all all all scram-sha-256' > pg_hba.conf";

async fn ping(url: &str, ca_file: Option<String>) -> Result<(), Failure> {
    Store::open(&StoreSpec { ca_file, ..spec(url) }, &|_| None)?.journals.ping().await
}

/// Each case has the URL's login and host, its parameters, the `ca_file`, and a piece of the error if there is one.
async fn expect(server: &Server, cases: &[(&str, &str, Option<&str>, Option<&str>)]) {
    for (host, query, ca_file, error) in cases {
        let url =
            format!("postgresql://{host}:{}/postgres?{}", server.port, query.replace("DATA", &server.file("data")));
        match (ping(&url, ca_file.map(|name| server.file(&format!("data/{name}")))).await, error) {
            (Ok(()), None) => {}
            (Err(failure), Some(error)) if failure.message.contains(error) && !failure.message.contains("hunter") => {}
            (outcome, _) => panic!("{url}: {outcome:?}"),
        }
    }
}

#[tokio::test]
#[ignore = "needs postgres and openssl"]
async fn each_sslmode_checks_what_it_should() {
    let server = Server::prepared("-c ssl=on -c ssl_ca_file=ca.pem", CERTIFY);
    server.sql("CREATE ROLE web LOGIN SUPERUSER PASSWORD 'hunter2/?@% é'; CREATE ROLE holder LOGIN SUPERUSER");
    let (named, numbered) =
        ("web:hunter2%2F%3F%40%25%20%C3%A9@localhost", "web:hunter2%2F%3F%40%25%20%C3%A9@127.0.0.1");
    let cases = [
        (named, "", None, None),
        (named, "sslmode=allow", None, None),
        (named, "sslmode=no-verify&channel_binding=require", None, None),
        (named, "sslmode=disable", None, Some("no encryption")),
        (named, "sslmode=require", None, Some("`ca_file`")),
        (named, "sslmode=verify-ca", None, Some("`ca_file`")),
        (named, "sslmode=require&channel_binding=require", Some("ca.pem"), None),
        (named, "sslmode=verify-full&sslrootcert=DATA/ca.pem", None, None),
        (named, "", Some("own.pem"), Some("invalid peer certificate")),
        (numbered, "sslmode=verify-full", Some("ca.pem"), Some("`sslmode=verify-ca`")),
        (numbered, "sslmode=verify-ca", Some("ca.pem"), None),
        (numbered, "sslmode=verify-ca&sslrootcert=DATA/own.pem", None, Some("invalid peer certificate")),
        (named, "sslrootcert=DATA/absent.pem", None, Some("`sslrootcert` names")),
        ("web:hunter3@localhost", "", None, Some("password authentication failed")),
        ("web@localhost", "", None, Some("password missing")),
        ("app@localhost", "channel_binding=require", None, Some("channel binding")),
        ("holder@localhost", "sslcert=DATA/holder.pem&sslkey=DATA/holder.key", Some("ca.pem"), None),
        ("holder@localhost", "", Some("ca.pem"), Some("client certificate")),
        ("app@localhost", "sslmode=require&host=DATA/..", None, None),
    ];
    expect(&server, &cases).await;
}

#[tokio::test]
#[ignore = "needs postgres and openssl"]
async fn home_made_certificates_work_and_a_server_without_tls_is_refused_on_request() {
    let own = Server::prepared("-c ssl=on -c ssl_cert_file=own.pem -c ssl_key_file=own.key", CERTIFY);
    let cases = [
        ("app@localhost", "sslmode=verify-full", Some("own.pem"), None),
        ("app@127.0.0.1", "sslmode=verify-full", Some("own.pem"), Some("not valid for name")),
        ("app@127.0.0.1", "sslmode=verify-ca", Some("own.pem"), None),
        ("app@localhost", "sslmode=verify-ca", Some("ca.pem"), Some("invalid peer certificate")),
    ];
    expect(&own, &cases).await;
    let old = Server::prepared("-c ssl=on -c ssl_cert_file=old.pem -c ssl_key_file=old.key", CERTIFY);
    expect(&old, &[("app@localhost", "", None, None)]).await;
    let refusal = Some("does not support TLS");
    let cases = [("app@localhost", "sslmode=no-verify", None, refusal), ("app@localhost", "", Some("ca.pem"), refusal)];
    expect(&Server::prepared("", CERTIFY), &cases).await;
}

#[tokio::test]
#[ignore = "needs postgres"]
async fn a_role_that_may_not_create_works_on_the_shipped_tables() {
    let server = Server::start();
    server.sql("REVOKE CREATE ON SCHEMA public FROM PUBLIC; CREATE ROLE web LOGIN");
    server.sql("CREATE ROLE anon; ALTER DEFAULT PRIVILEGES GRANT ALL ON TABLES TO anon");
    let url = server.url.replace("app@", "web@");
    let store = store(&url);
    assert!(failure(store.ping().await).contains("schema.sql"));

    let file = include_str!("../../postgres/schema.sql");
    server.sql(&file.repeat(2));
    assert!(failure(store.ping().await).contains("permission denied"));
    let grants: Vec<_> = file.lines().filter_map(|line| line.strip_prefix("--   ")).collect();
    server.sql(&grants.concat().replace("TO app", "TO web"));
    server.sql("REVOKE ALL ON pg_stat_replication FROM PUBLIC");
    suite::only_its_owner_deletes_a_journal_and_nothing_of_it_stays(&url).await;
    assert!(failure(store.wait_for_replica(&id(1), "a", 1).await).contains("allow_volatile"));
    agrees_with_memory(budgets(&url)).await;
    assert_eq!(server.sql("SELECT count(*) FROM information_schema.table_privileges WHERE grantee = 'anon'"), "0");
}
