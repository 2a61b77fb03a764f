use futures_util::future::join_all;
use tokio::time::sleep;

use super::*;
use crate::store::Doubt;
use crate::store::Status::{Awaiting, Finished, InDoubt, Open};

/// Makes a test of each function here. `$place` gives a URL by `as_ref`, and is kept until the test ends.
macro_rules! suite {
    ($place:expr, $(#[$attribute:meta])*) => {
        suite!(@each [$(#[$attribute])*] $place;
            a_finished_journal_is_replayed
            a_peek_answers_as_a_claim_would_and_changes_nothing
            one_of_many_claimants_is_granted
            another_fingerprint_conflicts_even_while_busy
            a_claim_without_a_fingerprint_matches_any_and_creates_none
            a_released_token_is_fenced
            a_lapsed_owner_writes_until_another_claims
            renewing_outlasts_lease_and_retention
            repeated_appends_change_nothing
            entries_are_never_replaced_or_skipped
            a_finished_journal_can_be_reopened
            only_journals_in_doubt_outlast_retention
            doubts_are_listed_until_settled_unless_leased
            a_journal_that_awaits_approval_is_listed_and_kept_until_that_ends
            only_its_owner_deletes_a_journal_and_nothing_of_it_stays
            any_text_stays_data
            endless_terms_do_not_overflow
        );
    };
    (@each $attributes:tt $place:expr; $($name:ident)*) => { $(suite!(@one $attributes $place; $name);)* };
    (@one [$($attribute:tt)*] $place:expr; $name:ident) => {
        $($attribute)*
        async fn $name() {
            $crate::store::tests::suite::$name($place.as_ref()).await;
        }
    };
}

pub(super) async fn a_finished_journal_is_replayed(url: &str) {
    let store = journals(url, LONG, LONG);
    assert_eq!(store.ping().await, Ok(()));
    assert_eq!(store.claim(by(ID, "a")).await, granted(&[]));
    assert_eq!(store.append(ID, "a", 0, &texts(&["one", "two"]), Open).await, Ok(true));
    assert_eq!(store.claim(by(ID, "a")).await, granted(&["one", "two"]));
    assert_eq!(store.append(ID, "a", 2, &texts(&["three"]), Finished).await, Ok(true));
    assert_eq!(store.claim(by(ID, "b")).await, Ok(Claim::Finished(texts(&["one", "two", "three"]))));
    assert_eq!(store.renew(ID, "a").await, Ok(false));
    assert_eq!(store.append(ID, "a", 3, &texts(&["four"]), Finished).await, Ok(false));
}

pub(super) async fn a_peek_answers_as_a_claim_would_and_changes_nothing(url: &str) {
    let store = journals(url, LONG, LONG);
    let other = Claimant { fingerprint: Some("other"), ..by(ID, "b") };
    assert_eq!(store.peek(other).await, granted(&[]));
    assert_eq!(store.claim(by(ID, "a")).await, granted(&[]));
    assert_eq!((store.peek(by(ID, "b")).await, store.peek(other).await), (Ok(Claim::Busy), Ok(Claim::Conflict)));
    store.append(ID, "a", 0, &texts(&["one"]), Open).await.unwrap();
    store.release(ID, "a").await.unwrap();
    assert_eq!(store.peek(by(ID, "b")).await, granted(&["one"]));
    assert_eq!(store.claim(by(ID, "c")).await, granted(&["one"]));
    store.append(ID, "c", 1, &[], Finished).await.unwrap();
    assert_eq!(store.peek(by(ID, "b")).await, Ok(Claim::Finished(texts(&["one"]))));
}

pub(super) async fn one_of_many_claimants_is_granted(url: &str) {
    let store = journals(url, LONG, LONG);
    let tokens: Vec<_> = (0..200).map(id).collect();
    let claims = join_all(tokens.iter().map(|token| store.claim(by(ID, token)))).await;
    assert_eq!(claims.into_iter().filter(|claim| *claim != Ok(Claim::Busy)).collect::<Vec<_>>(), [granted(&[])]);
}

pub(super) async fn another_fingerprint_conflicts_even_while_busy(url: &str) {
    let store = journals(url, LONG, LONG);
    let other = Claimant { fingerprint: Some(""), ..by(ID, "b") };
    store.claim(by(ID, "a")).await.unwrap();
    assert_eq!(store.claim(other).await, Ok(Claim::Conflict));
    store.append(ID, "a", 0, &[], Finished).await.unwrap();
    assert_eq!(store.claim(other).await, Ok(Claim::Conflict));
}

pub(super) async fn a_claim_without_a_fingerprint_matches_any_and_creates_none(url: &str) {
    let store = journals(url, LONG, LONG);
    let any = Claimant { fingerprint: None, ..by(ID, "b") };
    assert_eq!(store.claim(any).await, Ok(Claim::Missing));
    assert_eq!(store.claim(by(ID, "a")).await, granted(&[]));
    store.release(ID, "a").await.unwrap();
    assert_eq!(store.claim(any).await, granted(&[]));
    assert_eq!(store.claim(by(ID, "c")).await, Ok(Claim::Busy));
}

pub(super) async fn a_released_token_is_fenced(url: &str) {
    let store = journals(url, LONG, LONG);
    assert_eq!(store.append(ID, "a", 0, &texts(&["early"]), Open).await, Ok(false));
    store.claim(by(ID, "a")).await.unwrap();
    store.release(ID, "stranger").await.unwrap();
    assert_eq!(store.append(ID, "a", 0, &texts(&["one"]), Open).await, Ok(true));
    store.release(ID, "a").await.unwrap();
    assert_eq!(store.renew(ID, "a").await, Ok(false));
    assert_eq!(store.append(ID, "a", 1, &texts(&["late"]), Open).await, Ok(false));
    assert_eq!(store.claim(by(ID, "b")).await, granted(&["one"]));
}

pub(super) async fn a_lapsed_owner_writes_until_another_claims(url: &str) {
    let store = journals(url, BRIEF, LONG);
    store.claim(by(ID, "a")).await.unwrap();
    sleep(A_WHILE).await;
    assert_eq!(store.append(ID, "a", 0, &texts(&["one"]), Open).await, Ok(true));
    sleep(A_WHILE).await;
    assert_eq!(store.claim(by(ID, "b")).await, granted(&["one"]));
    sleep(A_WHILE).await;
    assert_eq!(store.append(ID, "a", 1, &texts(&["late"]), Open).await, Ok(false));
    assert_eq!(store.renew(ID, "a").await, Ok(false));
    store.release(ID, "a").await.unwrap();
    assert_eq!(store.renew(ID, "b").await, Ok(true));
}

pub(super) async fn renewing_outlasts_lease_and_retention(url: &str) {
    let store = journals(url, 20 * A_WHILE, BRIEF);
    store.claim(by(ID, "a")).await.unwrap();
    for _ in 0..22 {
        sleep(A_WHILE).await;
        assert_eq!(store.claim(by(ID, "b")).await, Ok(Claim::Busy));
        assert_eq!(store.renew(ID, "a").await, Ok(true));
    }
}

pub(super) async fn repeated_appends_change_nothing(url: &str) {
    let store = journals(url, LONG, LONG);
    store.claim(by(ID, "a")).await.unwrap();
    for (at, entry, status) in [(0, "one", Open), (0, "one", Open), (1, "two", InDoubt), (0, "one", Open)] {
        assert_eq!(store.append(ID, "a", at, &texts(&[entry]), status).await, Ok(true));
    }
    store.release(ID, "a").await.unwrap();
    assert_eq!(store.in_doubt().await.unwrap().len(), 1, "the late repeat must not end the doubt");
    store.claim(by(ID, "b")).await.unwrap();
    for _ in 0..2 {
        assert_eq!(store.append(ID, "b", 1, &texts(&["two", "three"]), Finished).await, Ok(true));
    }
    assert_eq!(store.claim(by(ID, "c")).await, Ok(Claim::Finished(texts(&["one", "two", "three"]))));
}

pub(super) async fn entries_are_never_replaced_or_skipped(url: &str) {
    let store = journals(url, LONG, LONG);
    store.claim(by(ID, "a")).await.unwrap();
    store.append(ID, "a", 0, &texts(&["one"]), Open).await.unwrap();
    let (other, two) = (texts(&["other", "more"]), texts(&["two"]));
    let (replacing, fitting, skipping) = tokio::join!(
        store.append(ID, "a", 0, &other, Finished),
        store.append(ID, "a", 1, &two, Open),
        store.append(ID, "a", 5, &other, Finished),
    );
    assert!(failure(replacing).contains("at entry 0"));
    assert_eq!(fitting, Ok(true));
    assert!(failure(skipping).contains("at entry 5"));
    assert_eq!(store.claim(by(ID, "a")).await, granted(&["one", "two"]));
}

pub(super) async fn a_finished_journal_can_be_reopened(url: &str) {
    let store = journals(url, LONG, LONG);
    store.claim(by(ID, "a")).await.unwrap();
    store.append(ID, "a", 0, &texts(&["stale"]), Finished).await.unwrap();
    assert_eq!(store.claim(Claimant { reopen: true, ..by(ID, "b") }).await, granted(&["stale"]));
    assert_eq!(store.claim(by(ID, "c")).await, Ok(Claim::Busy));
    assert_eq!(store.append(ID, "b", 1, &texts(&["again"]), Open).await, Ok(true));
    store.release(ID, "b").await.unwrap();
    assert_eq!(store.claim(by(ID, "c")).await, granted(&["stale", "again"]));
}

pub(super) async fn only_journals_in_doubt_outlast_retention(url: &str) {
    let store = journals(url, LONG, BRIEF);
    for (number, status) in [(0, Open), (1, Finished), (2, InDoubt)] {
        store.claim(by(&id(number), "a")).await.unwrap();
        assert_eq!(store.append(&id(number), "a", 0, &texts(&["one"]), status).await, Ok(true));
        store.release(&id(number), "a").await.unwrap();
    }
    sleep(A_WHILE).await;
    assert_eq!(store.claim(Claimant { fingerprint: Some("new"), ..by(&id(0), "b") }).await, granted(&[]));
    assert_eq!(store.claim(Claimant { fingerprint: None, ..by(&id(1), "b") }).await, Ok(Claim::Missing));
    // Enough new journals to set off any purge.
    let others: Vec<_> = (3..150).map(id).collect();
    join_all(others.iter().map(|id| store.claim(by(id, "a")))).await;
    assert_eq!(store.claim(by(&id(0), "c")).await, Ok(Claim::Conflict));
    assert_eq!(store.claim(by(&id(2), "b")).await, granted(&["one"]));
}

pub(super) async fn doubts_are_listed_until_settled_unless_leased(url: &str) {
    let store = journals(url, LONG, LONG);
    let listed = async || store.in_doubt().await.unwrap().into_iter().map(|doubt| doubt.id).collect::<Vec<_>>();
    for id in [id(255), id(0)] {
        store.claim(by(&id, "a")).await.unwrap();
        store.append(&id, "a", 0, &texts(&["started"]), InDoubt).await.unwrap();
        assert!(!listed().await.contains(&id));
        store.release(&id, "a").await.unwrap();
    }
    assert_eq!(listed().await, [id(0), id(255)]);
    store.claim(by(&id(0), "b")).await.unwrap();
    store.append(&id(0), "b", 1, &texts(&["settled"]), Open).await.unwrap();
    store.release(&id(0), "b").await.unwrap();
    assert_eq!(listed().await, [id(255)]);
}

pub(super) async fn only_its_owner_deletes_a_journal_and_nothing_of_it_stays(url: &str) {
    let store = journals(url, LONG, LONG);
    assert_eq!(store.forget(ID, "a").await, Ok(false));
    store.claim(by(&id(1), "a")).await.unwrap();
    store.append(&id(1), "a", 0, &texts(&["other"]), Finished).await.unwrap();
    let until = store.now().await.unwrap() + 600_000;
    for status in [Open, Finished, InDoubt, Awaiting { until }] {
        let fresh = Claimant { fingerprint: Some(&format!("{status:?}")), ..by(ID, "a") };
        assert_eq!(store.claim(fresh).await, granted(&[]));
        store.append(ID, "a", 0, &texts(&["one", "two"]), status).await.unwrap();
        store.release(ID, "a").await.unwrap();
        assert_eq!(store.forget(ID, "a").await, Ok(false));
        let any = Claimant { fingerprint: None, reopen: true, ..by(ID, "b") };
        assert_eq!(store.claim(any).await, granted(&["one", "two"]));
        assert_eq!((store.forget(ID, "a").await, store.forget(ID, "b").await), (Ok(false), Ok(true)));
        assert_eq!(store.append(ID, "b", 2, &texts(&["late"]), Open).await, Ok(false));
        assert_eq!(store.peek(any).await, Ok(Claim::Missing));
        assert_eq!((store.in_doubt().await, store.awaiting().await), (Ok(Vec::new()), Ok(Vec::new())));
    }
    assert_eq!(store.claim(by(&id(1), "b")).await, Ok(Claim::Finished(texts(&["other"]))));
}

pub(super) async fn any_text_stays_data(url: &str) {
    let store = journals(url, BRIEF, LONG);
    let odd = "'; DROP TABLE journals; --\"]]:{a}\0\r\n名前🦀";
    let entries = texts(&[odd, "", "007", &"é".repeat(100_000)]);
    let mut expected = Vec::new();
    for (id, tenant) in (0..).map(id).zip([None, Some(""), Some(odd)]) {
        let label = Label { tenant: tenant.map(str::to_owned), function: odd.into(), key: "1e3".into() };
        store.claim(Claimant { label: &label, ..by(&id, "a") }).await.unwrap();
        store.append(&id, "a", 0, &entries, InDoubt).await.unwrap();
        expected.push(Doubt { id, label, entries: entries.clone() });
    }
    sleep(A_WHILE).await;
    assert!(store.in_doubt().await == Ok(expected));
}

pub(super) async fn endless_terms_do_not_overflow(url: &str) {
    let store = journals(url, Duration::MAX, Duration::MAX);
    assert_eq!(store.claim(by(ID, "a")).await, granted(&[]));
    assert_eq!(store.claim(by(ID, "b")).await, Ok(Claim::Busy));
}

pub(super) async fn a_journal_that_awaits_approval_is_listed_and_kept_until_that_ends(url: &str) {
    let store = journals(url, LONG, BRIEF);
    let listed = async || store.awaiting().await.unwrap().into_iter().map(|journal| journal.id).collect::<Vec<_>>();
    assert!(listed().await.is_empty());
    let now = store.now().await.unwrap();
    for (number, until) in [(1, now + 600_000), (2, now + 10)] {
        store.claim(by(&id(number), "a")).await.unwrap();
        store.append(&id(number), "a", 0, &texts(&["asked"]), Awaiting { until }).await.unwrap();
        store.release(&id(number), "a").await.unwrap();
    }
    sleep(A_WHILE).await;
    assert_eq!(store.claim(by(&id(2), "b")).await, granted(&[]));
    assert_eq!(store.claim(by(&id(1), "b")).await, granted(&["asked"]));
    assert_eq!((store.claim(by(&id(1), "c")).await, listed().await), (Ok(Claim::Busy), vec![id(1)]));
    store.release(&id(1), "b").await.unwrap();
    sleep(A_WHILE).await;
    assert_eq!((store.in_doubt().await, listed().await), (Ok(Vec::new()), vec![id(1)]));

    assert_eq!(store.claim(by(&id(1), "c")).await, granted(&["asked"]));
    store.append(&id(1), "c", 1, &texts(&["started"]), InDoubt).await.unwrap();
    assert_eq!(listed().await, [id(1)]);
    store.append(&id(1), "c", 2, &texts(&["decided"]), Open).await.unwrap();
    store.release(&id(1), "c").await.unwrap();
    assert!(listed().await.is_empty());
    sleep(A_WHILE).await;
    assert_eq!(store.claim(by(&id(1), "d")).await, granted(&[]));
}
