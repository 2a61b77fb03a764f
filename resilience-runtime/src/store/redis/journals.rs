//! Journals fall into 256 groups by the first two digits of their id. A group shares a slot with its own indexes of
//! journals in doubt and awaiting approval, so one script changes them all and no crash can set them at odds.

use futures_util::future::try_join_all;

use super::Redis;
use super::script::{Call, JOURNAL};
use crate::store::rules::misplaced;
use crate::store::{Claim, Claimant, Doubt, Fut, Journals, Label, Status};

impl Redis {
    fn journal_call(&self, operation: &str, id: &str, token: &str) -> Call {
        let group = id.get(..2).unwrap_or(id);
        let keys = [self.key(group, &format!("journal:{id}")), self.key(group, "doubts"), self.key(group, "awaiting")];
        // While a slot moves, a script runs only if it has one key or all of its keys exist. Reads need only the first.
        let keys = if matches!(operation, "peek" | "read_doubt" | "read_awaiting") { &keys[..1] } else { &keys[..] };
        Call::new(&JOURNAL, operation, keys).with((id, token, self.terms.lease, self.terms.retention))
    }

    fn claim_or_peek<'a>(&'a self, operation: &str, claimant: Claimant<'a>) -> Fut<'a, Claim> {
        let Claimant { id, token, label, fingerprint, reopen } = claimant;
        let call = (self.journal_call(operation, id, token))
            .with((reopen, fingerprint.is_some(), fingerprint.unwrap_or_default()))
            .with((&label.function, &label.key, &label.tenant));
        Box::pin(async move {
            let (verdict, entries): (String, _) = self.send(call).await?;
            Ok(match verdict.as_str() {
                "granted" => Claim::Granted(entries),
                "finished" => Claim::Finished(entries),
                "conflict" => Claim::Conflict,
                "missing" => Claim::Missing,
                _ => Claim::Busy,
            })
        })
    }

    /// Every group's `index` is read with the operation `list`, and each of its journals with `read`.
    fn list(&self, index: &'static str, list: &'static str, read: &'static str) -> Fut<'_, Vec<Doubt>> {
        Box::pin(async move {
            let groups = (0..=u8::MAX).map(|group| {
                let index = self.key(&format!("{group:02x}"), index);
                self.send::<Vec<String>>(Call::new(&JOURNAL, list, [index]))
            });
            let mut ids = try_join_all(groups).await?.concat();
            ids.sort();
            let mut doubts = Vec::new();
            // In pieces, so that a long list neither runs out of time nor holds up other calls.
            for ids in ids.chunks(256) {
                let reads = ids.iter().map(|id| self.send::<Option<_>>(self.journal_call(read, id, "")));
                for (id, found) in ids.iter().zip(try_join_all(reads).await?) {
                    doubts.extend(found.map(|(tenant, function, key, entries)| Doubt {
                        id: id.clone(),
                        label: Label { tenant, function, key },
                        entries,
                    }));
                }
            }
            Ok(doubts)
        })
    }
}

impl Journals for Redis {
    fn ping(&self) -> Fut<'_, ()> {
        Box::pin(async move {
            self.send::<()>(self.router.greeting.clone()).await?;
            // Not an error: such a server suits an application that has no side effects.
            if let Err(failure) = self.check_durability().await {
                tracing::warn!(cause = failure.message, "keyed calls with side effects will be refused");
            }
            Ok(())
        })
    }

    fn check_durability(&self) -> Fut<'_, ()> {
        let durability = self.durability.clone();
        self.run(async move { durability.check().await })
    }

    fn peek<'a>(&'a self, claimant: Claimant<'a>) -> Fut<'a, Claim> {
        self.claim_or_peek("peek", claimant)
    }

    fn claim<'a>(&'a self, claimant: Claimant<'a>) -> Fut<'a, Claim> {
        self.claim_or_peek("claim", claimant)
    }

    fn append<'a>(
        &'a self,
        id: &'a str,
        token: &'a str,
        at: usize,
        entries: &'a [String],
        status: Status,
    ) -> Fut<'a, bool> {
        let until = if let Status::Awaiting { until } = status { until.to_string() } else { String::new() };
        let call = self.journal_call("append", id, token).with((at, status.as_str(), until, entries));
        Box::pin(async move { self.send::<Option<bool>>(call).await?.ok_or_else(|| misplaced(id, at)) })
    }

    fn wait_for_replica<'a>(&'a self, id: &'a str, token: &'a str, length: usize) -> Fut<'a, ()> {
        let (durability, confirm) = (self.durability.clone(), self.journal_call("confirm", id, token).with(length));
        self.run(async move { durability.wait_for_replica(&confirm).await })
    }

    fn renew<'a>(&'a self, id: &'a str, token: &'a str) -> Fut<'a, bool> {
        self.send(self.journal_call("keep_lease", id, token).with(true))
    }

    fn release<'a>(&'a self, id: &'a str, token: &'a str) -> Fut<'a, ()> {
        self.send(self.journal_call("keep_lease", id, token).with(false))
    }

    fn forget<'a>(&'a self, id: &'a str, token: &'a str) -> Fut<'a, bool> {
        // A second run would find no journal, and answer that the token was fenced.
        self.send(self.journal_call("forget", id, token).at_most_once())
    }

    fn in_doubt(&self) -> Fut<'_, Vec<Doubt>> {
        self.list("doubts", "list_doubts", "read_doubt")
    }

    fn awaiting(&self) -> Fut<'_, Vec<Doubt>> {
        self.list("awaiting", "list_awaiting", "read_awaiting")
    }

    fn now(&self) -> Fut<'_, i64> {
        self.send(Call::new(&JOURNAL, "now", [self.key("00", "awaiting")]))
    }
}
