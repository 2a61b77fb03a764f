//! The store on real servers, which each test starts.

mod access;
mod failover;
mod faults;
mod relay;
mod server;

mod direct {
    suite!(super::Server::start(), #[tokio::test] #[ignore = "needs postgres"]);
}

mod through_pgbouncer {
    suite!(super::PgBouncer::start(), #[tokio::test] #[ignore = "needs postgres and pgbouncer"]);
}

use futures_util::future::join_all;
use tokio::time::sleep;

use super::spending::{account, agrees_with_memory, charges_an_expired_hold_once, open as budgets};
use super::*;
use crate::store::Account;
use crate::store::Status::{Finished, InDoubt, Open};
use crate::types::Money;
use server::{PgBouncer, Server};

const CONNECTIONS: &str = "SELECT count(*) FROM pg_stat_activity WHERE application_name = 'resilience-runtime'";

fn store(url: &str) -> Arc<dyn Journals> {
    journals(url, LONG, LONG)
}

fn numbered(count: u32) -> Vec<String> {
    (0..count).map(|number| format!("{number:032x}")).collect()
}

#[tokio::test]
#[ignore = "needs postgres and pgbouncer"]
async fn budgets_follow_the_rules_of_every_store() {
    let pooler = PgBouncer::start();
    for url in [&pooler.url, &pooler.server.url] {
        agrees_with_memory(budgets(url)).await;
        let expire = async |_: &Account| drop(pooler.server.sql("UPDATE resilience_budget_holds SET expires_at = 0"));
        charges_an_expired_hold_once(budgets(url), expire).await;
        pooler.server.sql("TRUNCATE resilience_budget_accounts, resilience_budget_limits CASCADE");
    }
}

#[tokio::test]
#[ignore = "needs postgres"]
async fn a_crowd_in_several_processes_fills_a_budget_exactly_whatever_the_default_isolation() {
    let server = Server::with("-c default_transaction_isolation=serializable -c lock_timeout=1");
    let stores: Vec<_> = (0..4).map(|_| budgets(&server.url)).collect();
    let (account, ids) = (account(&*stores[0], 1), numbered(1000));
    let spend = async |(id, store): (&String, &Arc<dyn crate::store::SpendingStore>)| {
        let (fits, balance) = store.hold(&account, id, Money(1), LONG).await.unwrap();
        let settled = store.settle(&account, id, Money(1)).await.unwrap();
        [fits, balance.became_low || settled.became_low]
    };
    let outcomes = join_all(ids.iter().zip(stores.iter().cycle()).map(spend)).await;
    assert_eq!([0, 1].map(|at| outcomes.iter().filter(|outcome| outcome[at]).count()), [100, 1]);
    let balance = stores[0].balance(&account).await.unwrap();
    assert_eq!((balance.spent, balance.held), (Money(100), Money::ZERO));
    assert_eq!(server.sql("SELECT count(*) FROM resilience_budget_holds"), "0");
}

#[tokio::test]
#[ignore = "needs postgres and pgbouncer"]
async fn many_that_start_at_once_make_the_tables_once_and_one_gets_the_journal() {
    let pooler = PgBouncer::start();
    let stores: Vec<_> = [&pooler.url, &pooler.server.url].repeat(8).into_iter().map(|url| store(url)).collect();
    let tokens = numbered(16);
    let claims = join_all(stores.iter().zip(&tokens).map(|(store, token)| store.claim(by(ID, token)))).await;
    assert_eq!(claims.into_iter().filter(|claim| *claim != Ok(Claim::Busy)).collect::<Vec<_>>(), [granted(&[])]);
}

#[tokio::test]
#[ignore = "needs postgres"]
async fn expired_journals_and_accounts_are_removed_by_new_ones() {
    let server = Server::start();
    let (brief, ids) = (journals(&server.url, LONG, BRIEF), numbered(60));
    let (old, new) = ids.split_at(40);
    let lasting = store(&server.url);
    for id in old {
        lasting.claim(by(id, "a")).await.unwrap();
    }
    for (number, id) in old.iter().enumerate() {
        let status = if number == 0 { InDoubt } else { Finished };
        assert_eq!(brief.append(id, "a", 0, &texts(&["one"]), status).await, Ok(true));
    }
    sleep(A_WHILE).await;
    for id in new {
        lasting.claim(by(id, "a")).await.unwrap();
    }
    assert_eq!(
        server.sql("SELECT count(*), (SELECT count(*) FROM resilience_entries) FROM resilience_journals"),
        "21|1"
    );

    let budgets = budgets(&server.url);
    let past = Account { period: 0..1000, ..account(&*budgets, 1) };
    assert!(budgets.hold(&past, "old", Money(1), LONG).await.unwrap().0);
    budgets.balance(&account(&*budgets, 1)).await.unwrap();
    let left = "SELECT count(*), (SELECT count(*) FROM resilience_budget_holds) FROM resilience_budget_accounts";
    assert_eq!(server.sql(left), "1|0");
}

#[tokio::test]
#[ignore = "needs postgres"]
async fn prefixes_and_schemas_keep_applications_apart() {
    let server = Server::start();
    server.sql(r#"CREATE SCHEMA "a""; b"; CREATE SCHEMA other"#);
    let places = [
        ("", "resilience"),
        ("", "it's"),
        ("?schema=a%22%3B%20b", "resilience"),
        ("?options=-c%20search_path%3Dother", "resilience"),
    ];
    let account = account(&*budgets("memory"), 1);
    for (query, prefix) in places {
        let spec = StoreSpec { prefix: prefix.into(), ..spec(&format!("{}{query}", server.url)) };
        let Store { journals, spending, .. } = Store::open(&spec, &|_| None).unwrap();
        assert_eq!((journals.in_doubt().await, journals.claim(by(ID, "a")).await), (Ok(Vec::new()), granted(&[])));
        journals.append(ID, "a", 0, &texts(&["one"]), InDoubt).await.unwrap();
        journals.release(ID, "a").await.unwrap();
        assert!(spending.hold(&account, prefix, Money(100), LONG).await.unwrap().0);
        spending.set_limit(&account.owner, Some(Money(1))).await.unwrap();
    }
    assert_eq!(server.sql("SELECT count(*) FROM pg_tables WHERE tablename = 'resilience_journals'"), "3");
}

#[tokio::test]
#[ignore = "needs postgres"]
async fn a_newer_format_or_a_damaged_journal_is_refused() {
    let server = Server::start();
    let first = store(&server.url);
    first.claim(by(ID, "a")).await.unwrap();
    first.append(ID, "a", 0, &texts(&["one", "two"]), Open).await.unwrap();
    server.sql("DELETE FROM resilience_entries WHERE position = 0; UPDATE resilience_format SET version = 2");
    assert!(failure(first.claim(by(ID, "a")).await).contains("lost entries"));
    server.sql("UPDATE resilience_journals SET status = 'newer'");
    assert!(failure(first.renew(ID, "a").await).contains("unknown status"));
    assert!(failure(store(&server.url).ping().await).contains("format 2"));
}
