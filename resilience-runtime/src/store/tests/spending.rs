//! What every store must do for budgets.

use super::*;
use crate::store::{Account, Balance, SpendingStore};
use crate::types::Money;

pub(super) fn open(url: &str) -> Arc<dyn SpendingStore> {
    Store::open(&spec(url), &|_| None).unwrap().spending
}

pub(super) fn account(store: &dyn SpendingStore, owner: u8) -> Account {
    Account { owner: id(owner), period: store.now()..store.now() + 3_600_000, limit: Money(100) }
}

/// Random operations on `store` give what they give in memory.
#[cfg(any(feature = "sqlite", feature = "redis", feature = "postgres"))]
pub(super) async fn agrees_with_memory(store: Arc<dyn SpendingStore>) {
    let (memory, mut rng) = (open("memory"), fastrand::Rng::with_seed(7));
    for owner in 0..10 {
        let account = account(&*store, owner);
        for _ in 0..40 {
            let (operation, hold, amount) = (rng.u8(..20), rng.u8(..6).to_string(), Money(rng.i64(0..40)));
            let apply = async |store: &dyn SpendingStore| match operation {
                0..10 => store.hold(&account, &hold, amount, LONG).await.unwrap(),
                10..18 => (false, store.settle(&account, &hold, amount).await.unwrap()),
                _ => {
                    store.set_limit(&account.owner, (operation == 18).then_some(amount + Money(90))).await.unwrap();
                    (false, store.balance(&account).await.unwrap())
                }
            };
            assert_eq!(apply(&*store).await, apply(&*memory).await);
        }
    }
}

/// `expire` lets the time of every hold run out.
pub(super) async fn charges_an_expired_hold_once(store: Arc<dyn SpendingStore>, expire: impl AsyncFnOnce(&Account)) {
    let account = account(&*store, 99);
    assert!(store.hold(&account, "crashed", Money(60), BRIEF).await.unwrap().0);
    assert!(store.hold(&account, "crashed", Money(60), BRIEF).await.unwrap().0, "a hold may be sent twice");
    assert!(!store.hold(&account, "next", Money(41), BRIEF).await.unwrap().0);
    expire(&account).await;
    let charged = Balance { limit: Money(100), spent: Money(60), ..Balance::default() };
    assert_eq!(store.balance(&account).await, Ok(charged));
    assert_eq!(store.settle(&account, "crashed", Money(10)).await, Ok(charged));
}

#[tokio::test(start_paused = true)]
async fn in_memory() {
    charges_an_expired_hold_once(open("memory"), async |_| tokio::time::sleep(LONG).await).await;
}

#[cfg(feature = "sqlite")]
#[tokio::test]
async fn in_a_file_that_had_only_journals() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("store.db");
    let url = format!("sqlite://{}", path.display());
    journals(&url, LONG, LONG).claim(by(ID, "a")).await.unwrap();
    agrees_with_memory(open(&url)).await;
    let file = rusqlite::Connection::open(&path).unwrap();
    let expire = async |_: &Account| file.execute_batch("UPDATE budget_holds SET expires_at = 0").unwrap();
    charges_an_expired_hold_once(open(&url), expire).await;
    assert_eq!(file.pragma_query_value(None, "user_version", |row| row.get(0)), Ok(1));
}

#[cfg(feature = "redis")]
#[tokio::test]
#[ignore = "needs redis-server"]
async fn on_redis() {
    let server = super::redis::Server::start();
    agrees_with_memory(open(&server.url)).await;
    let expire = async |Account { owner, period, .. }: &Account| {
        let key = format!("{}:{{{owner}}}:budget-holds:{}:{}", StoreSpec::default().prefix, period.start, period.end);
        let mut connection = ::redis::Client::open(server.url.as_str()).unwrap().get_connection().unwrap();
        ::redis::cmd("ZADD").arg(key).arg("XX").arg(0).arg("crashed").exec(&mut connection).unwrap();
    };
    charges_an_expired_hold_once(open(&server.url), expire).await;
}
