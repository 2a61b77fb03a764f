//! A journal is a log of opaque text entries that one owner at a time may extend, under a lease.

use std::future::ready;

use super::Fut;

/// Whose journal this is, for the person who has to settle it.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Label {
    pub(crate) tenant: Option<String>,
    pub(crate) function: String,
    pub(crate) key: String,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Claimant<'a> {
    /// 32 hex digits.
    pub(crate) id: &'a str,
    /// Unique to this claim: the fencing token.
    pub(crate) token: &'a str,
    pub(crate) label: &'a Label,
    /// `None` matches any journal, and never creates one.
    pub(crate) fingerprint: Option<&'a str>,
    /// Take the lease even if the journal is finished.
    pub(crate) reopen: bool,
}

/// The answer to a claim. `E` is the journal's entries, or their number while they are still to be read.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Claim<E = Vec<String>> {
    Granted(E),
    Finished(E),
    /// Another token holds a live lease, be it on a finished journal that it reopened.
    Busy,
    /// The journal has another fingerprint. Reported even while it is busy.
    Conflict,
    Missing,
}

impl Claim<usize> {
    pub(super) fn length(self) -> usize {
        match self {
            Self::Granted(length) | Self::Finished(length) => length,
            Self::Busy | Self::Conflict | Self::Missing => 0,
        }
    }

    pub(super) fn with_entries(self, entries: Vec<String>) -> Claim {
        match self {
            Self::Granted(_) => Claim::Granted(entries),
            Self::Finished(_) => Claim::Finished(entries),
            Self::Busy => Claim::Busy,
            Self::Conflict => Claim::Conflict,
            Self::Missing => Claim::Missing,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Status {
    Open,
    InDoubt,
    /// A request for approval is undecided. The last one expires at `until`, and retention starts no earlier.
    Awaiting {
        until: i64,
    },
    Finished,
}

#[cfg(any(feature = "sqlite", feature = "redis", feature = "postgres"))]
impl Status {
    /// As stored.
    pub(super) fn as_str(self) -> &'static str {
        match self {
            Self::Open => "open",
            Self::InDoubt => "in_doubt",
            Self::Awaiting { .. } => "awaiting_approval",
            Self::Finished => "finished",
        }
    }
}

/// A journal that needs a person.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Doubt {
    pub(crate) id: String,
    pub(crate) label: Label,
    pub(crate) entries: Vec<String>,
}

pub(crate) trait Journals: Send + Sync {
    fn ping(&self) -> Fut<'_, ()>;

    /// Fails with `config` if the store is set up so that it may lose a journal, and the user has not accepted that.
    fn check_durability(&self) -> Fut<'_, ()> {
        Box::pin(ready(Ok(())))
    }

    /// What [`Self::claim`] would answer now. It writes nothing, so `Granted` grants nothing.
    fn peek<'a>(&'a self, claimant: Claimant<'a>) -> Fut<'a, Claim>;

    /// Takes the lease, creating the journal if it is absent or past retention. The holder is granted it again.
    fn claim<'a>(&'a self, claimant: Claimant<'a>) -> Fut<'a, Claim>;

    /// One atomic, durable write that also renews the lease and the retention. `Finished` releases the lease, and
    /// `InDoubt` never expires.
    ///
    /// False means fenced: another token has claimed since, or this one has released. A lapsed lease that nobody took
    /// may still write. `at` is the index of the first entry, so that repeating an append is harmless and true.
    /// Entries are never replaced: an append that contradicts them, or leaves a gap, fails.
    fn append<'a>(
        &'a self,
        id: &'a str,
        token: &'a str,
        at: usize,
        entries: &'a [String],
        status: Status,
    ) -> Fut<'a, bool>;

    /// Waits until the `length` entries that `token` has appended would survive a failover. A store needs this only
    /// if it acknowledges a write before its replicas have it.
    fn wait_for_replica<'a>(&'a self, _id: &'a str, _token: &'a str, _length: usize) -> Fut<'a, ()> {
        Box::pin(ready(Ok(())))
    }

    /// False means fenced. A leased journal never expires under its owner.
    fn renew<'a>(&'a self, id: &'a str, token: &'a str) -> Fut<'a, bool>;

    fn release<'a>(&'a self, id: &'a str, token: &'a str) -> Fut<'a, ()>;

    /// Deletes the journal whole, if `token` holds its lease. False means fenced.
    fn forget<'a>(&'a self, id: &'a str, token: &'a str) -> Fut<'a, bool>;

    /// The journals of all tenants that are in doubt and have no live lease, ordered by id.
    fn in_doubt(&self) -> Fut<'_, Vec<Doubt>>;

    /// The journals of all tenants that may hold an undecided request for approval, leased or not, ordered by id: those
    /// that are `Awaiting` and not yet at `until`, and at least those of them that have since been `InDoubt`.
    fn awaiting(&self) -> Fut<'_, Vec<Doubt>>;

    /// The store's clock, in milliseconds.
    fn now(&self) -> Fut<'_, i64>;
}
