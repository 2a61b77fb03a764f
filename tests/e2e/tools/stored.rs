//! Journals in a file: what an earlier release wrote, and what happens when the file is no good.

use std::path::Path;
use std::sync::Arc;

use resilience_runtime::testing::Reply;
use resilience_runtime::{ErrorKind, Source};

use super::{calls, restock, results, wanting};
use crate::rig::{Rig, ms, secs};

fn on_file(path: &Path) -> Rig {
    Rig::with(|builder, _| builder.store(format!("sqlite://{}", path.display())))
}

/// The file holds a finished journal, one in doubt and a settled one, and never expires. It must never be rewritten:
/// it pins the entries, and the digests that find them.
#[tokio::test]
async fn journals_of_format_1_replay_and_resume() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("ledger.db");
    std::fs::write(&path, include_bytes!("journals-format-1.db")).unwrap();
    let (rig, shop) = (on_file(&path), Arc::default());
    let tenant = rig.client.tenant("café");

    let finished = restock(&rig.client, &shop, "finished", "eggs").await.unwrap();
    assert_eq!((finished.value.as_str(), finished.report.source, finished.messages.len()), ("done", Source::Replay, 4));

    let [doubt] = &tenant.in_doubt().await.unwrap()[..] else { panic!() };
    rig.a.script([calls(&[("order", "eggs"), ("order", "milk")]), Reply::text("resumed")]);
    restock(&tenant, &shop, "in doubt", "eggs").await.unwrap_err();
    assert_eq!(shop.keys(), doubt.effect_key.as_slice());
    assert_eq!(restock(&tenant, &shop, "in doubt", "eggs").await.unwrap().value, "resumed");
    // The eggs were ordered before, and the milk is the third order of this journal.
    assert_eq!(
        (shop.items(), shop.keys()[2].as_str()),
        (["lost", "lost", "milk"].map(String::from).to_vec(), "6f573e6a24cc5a0576eae8aa8e34de97")
    );

    assert_eq!(restock(&rig.client, &shop, "cleared", "eggs").await.unwrap().value, "resumed");
    assert_eq!(shop.items().len(), 4);
}

#[tokio::test]
async fn a_corrupt_file_stops_the_call_before_any_effect_and_is_left_alone() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let junk = "not a database ".repeat(100);
    std::fs::write(&file, &junk).unwrap();
    let (rig, shop) = (on_file(file.path()), Arc::default());
    assert_eq!(rig.client.check().await.unwrap_err().kind(), ErrorKind::Store);
    // An earlier call may have ordered under this key, so `degrade` must not answer.
    assert_eq!(restock(&rig.client, &shop, "k", "eggs").await.unwrap_err().kind(), ErrorKind::Store);
    assert_eq!((rig.a.hits(), std::fs::read_to_string(&file).unwrap()), (0, junk));
}

/// The first release stored a repeat as a copy of the first result, and no system text.
#[tokio::test]
async fn a_repeat_that_the_first_release_journalled_is_told_as_one() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("ledger.db");
    let (rig, shop) = (on_file(&path), Arc::default());
    rig.a.script([calls(&[("post", "eggs"), ("post", "eggs")]), Reply::status(500), Reply::text("done")]);
    rig.b.script([Reply::status(500)]);
    restock(&rig.client, &shop, "k", "eggs").await.unwrap_err();
    let old = r#"{"format":1,"entry":"returned","call":1,"result":{"content":"receipt for eggs","is_error":false}}"#;
    let rewrite = "UPDATE entries SET entry = ?1 WHERE entry LIKE '%repeat_of%'";
    assert_eq!(rusqlite::Connection::open(&path).unwrap().execute(rewrite, [old]), Ok(1));

    let report = restock(&rig.client, &shop, "k", "eggs").await.unwrap().report;
    let told = results(&rig.a.requests()[2]);
    assert!(told[0] == "receipt for eggs" && told[1].starts_with("Not run"), "{told:?}");
    assert_eq!(report.repeats, report.effects);
}

/// A call is dropped on a runtime that then idles, and another with a runtime that ends. Neither keeps its lease.
pub(crate) fn works_from_runtimes_that_idle_or_end(url: &str) {
    let runtime = || tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    let (rig, shop) = (Rig::with(|builder, _| builder.store(url).store_lease(secs(600))), Arc::default());
    let requests_reach = async |count| {
        while rig.a.hits() < count {
            tokio::time::sleep(ms(5)).await;
        }
    };
    rig.a.script([Reply::hang()]);
    let idle = runtime();
    idle.block_on(async {
        tokio::select! {
            outcome = restock(&rig.client, &shop, "idle", "eggs") => panic!("{outcome:?}"),
            () = requests_reach(1) => {}
        }
    });
    let (ending, client, own_shop) = (runtime(), rig.client.clone(), Arc::clone(&shop));
    ending.spawn(async move { restock(&client, &own_shop, "ended", "eggs").await });
    ending.block_on(requests_reach(2));
    drop(ending);

    rig.a.script_fn(wanting("post", "eggs"));
    for key in ["idle", "ended"] {
        let call = async { tokio::time::timeout(secs(30), restock(&rig.client, &shop, key, "eggs")).await };
        assert_eq!(runtime().block_on(call).expect("a free journal").unwrap().value, "receipt for eggs");
    }
}

#[test]
fn sqlite_works_from_runtimes_that_idle_or_end() {
    let folder = tempfile::tempdir().unwrap();
    works_from_runtimes_that_idle_or_end(&format!("sqlite://{}", folder.path().join("ledger.db").display()));
}
