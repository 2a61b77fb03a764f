use super::*;

fn refusal(spec: &StoreSpec) -> String {
    let failure = Store::open(spec, &|_| None).err().expect("a refusal");
    assert_eq!(failure.kind, ErrorKind::Config);
    failure.message
}

#[test]
fn memory_is_the_default() {
    for spec in [StoreSpec::default(), spec("memory"), spec(" Memory\r\n")] {
        let store = Store::open(&spec, &|_| None).unwrap();
        assert!(store.fleet.is_none());
    }
}

#[test]
fn the_url_may_come_from_a_variable_that_must_be_set() {
    let spec = StoreSpec { url_env: Some("LEDGER".into()), ..StoreSpec::default() };
    assert!(refusal(&spec).contains("LEDGER"));
    assert!(Store::open(&spec, &|name| (name == "LEDGER").then(|| "memory".into())).is_ok());
}

#[test]
fn bad_urls_are_refused_without_being_quoted() {
    for url in [
        "postgres://user:hunter2@localhost:port",
        "hunter2",
        "redis://",
        "redis://:hunter2@localhost:port",
        "redis://:hunter2@localhost/first",
        "redis://hunter2:1#@localhost",
        "redis://:hunter2@one,two",
        "redis+ring://:hunter2@one",
        "redis+cluster://:hunter2@one,,two",
        "redis+sentinel://:hunter2@one",
        "redis+sentinel://user:1/hunter2@one/main",
        "redis+sentinel://one/main?password=hunter2",
        "redis+sentinel://one/main?sentinel_username=hunter2",
        "sqlite://",
        "sqlite://:memory:",
        "sqlite://ledger.db?mode=rwc",
    ] {
        assert!(!refusal(&spec(url)).contains("hunter2"), "{url}");
    }
}

#[test]
fn a_store_opens_without_a_runtime_or_names_its_feature() {
    let sqlite = ("SQLite://ledger.db", "`sqlite`", cfg!(feature = "sqlite"));
    let redis = [
        "redis://localhost",
        "rediss://[::1]:1/2",
        "valkey://u:p@localhost/",
        "VALKEYS://localhost\n",
        "Redis+Cluster://one,two/",
        "valkeys+sentinel://one,two/main/\r\n",
    ];
    for (url, feature, on) in redis.map(|url| (url, "`redis`", cfg!(feature = "redis"))).into_iter().chain([sqlite]) {
        if on {
            assert_eq!(Store::open(&spec(url), &|_| None).unwrap().fleet.is_some(), feature == "`redis`");
        } else {
            assert!(refusal(&spec(url)).contains(feature));
        }
    }
}

#[cfg(feature = "redis")]
#[test]
fn a_prefix_cannot_hold_a_hash_tag() {
    assert!(refusal(&StoreSpec { prefix: "app{}".into(), ..spec("redis://localhost") }).contains("`prefix`"));
}
