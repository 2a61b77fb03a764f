//! Journals in a file: what an earlier release wrote, and what happens when the file is no good.

use std::path::Path;
use std::sync::Arc;

use resilience_runtime::testing::Reply;
use resilience_runtime::{ErrorKind, Source};

use super::{calls, restock};
use crate::rig::Rig;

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
