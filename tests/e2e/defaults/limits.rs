use resilience_runtime::{Client, ClientBuilder, Model, Policy};

use super::{assert_refused, shop};
use crate::rig::Rig;

#[tokio::test]
async fn ids_names_and_keys_work_up_to_their_limits_and_are_refused_past_them() {
    let (client, fake, _) = shop();
    let long = |bytes| "x".repeat(bytes);
    let ask = async |client: Client, name: usize, key: usize| {
        client.call::<String>("Hi.").policy(Policy::new().name(long(name))).idempotency_key(long(key)).send().await
    };
    assert_refused(ask(client.tenant(long(1025)), 1, 1).await, "tenant's id has 1025 bytes");
    assert_refused(ask(client.tenant(long(600)).tenant(long(600)), 1, 1).await, "limit of 1024");
    assert_refused(ask(client.clone(), 1025, 1).await, "`name` has 1025 bytes");
    assert_refused(ask(client.clone(), 1, (64 << 10) + 1).await, "limit of 64 KiB");
    assert!(ask(client.clone(), 1 << 20, 1).await.unwrap_err().to_string().len() < 2000);
    assert_refused(client.tenant("t").with_api_key("a", long((16 << 10) + 1)), "16 KiB");
    assert_refused(Client::builder().model("a", Model::from(&fake).api_key(long(1 << 20))).build(), "16 KiB");
    assert_eq!(fake.hits(), 0);

    let at_each_limit = client.tenant(long(1024)).with_api_key("a", long(16 << 10)).unwrap();
    ask(at_each_limit, 1024, 64 << 10).await.unwrap();
}

#[test]
fn a_file_is_read_no_further_than_its_limit() {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, " ".repeat(1 << 20)).unwrap();
    assert!(ClientBuilder::from_file(&file).is_ok());
    // This one has no end.
    #[cfg(unix)]
    assert_refused(ClientBuilder::from_file("/dev/zero"), "1 MiB");
}

#[tokio::test]
async fn restart_is_harmless_without_a_stream_and_refused_for_embeddings() {
    let rig = Rig::new();
    assert_eq!(rig.value(&Policy::new().restart(true)).await, "from a");
    assert_refused(rig.client.embed(["Hi."]).policy(Policy::new().model("a").restart(true)).send().await, "`restart`");
}
