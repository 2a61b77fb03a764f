//! Money that an attempt holds: reserved before it is sent, and settled once.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures_util::FutureExt as _;
use futures_util::future::BoxFuture;
use resilience_policy::BudgetSpec;
use tokio::task::JoinHandle;
use tokio_util::task::TaskTracker;

use crate::decide::period;
use crate::observe::{AlertKind, Alerter};
use crate::store::{Account, Balance, SpendingStore};
use crate::types::{Digest, Failure, Money, lock, unique_id};

/// The `max_cost` of one call, and those of the calls whose tools it runs in.
pub(crate) struct CostCap {
    limit: Money,
    used: Mutex<Used>,
    outer: Option<Arc<CostCap>>,
}

#[derive(Default)]
struct Used {
    spent: Money,
    held: Money,
}

impl CostCap {
    pub(crate) fn new(limit: f64, outer: Option<Arc<Self>>) -> Arc<Self> {
        Arc::new(Self { limit: Money::of(limit), used: Mutex::default(), outer })
    }

    /// Takes `amount` from all of them or from none.
    fn reserve(&self, amount: Money) -> Result<(), Shortfall> {
        // Locks are always taken from the inside out.
        let mut used = lock(&self.used);
        let (left, limit) = ((self.limit - used.spent - used.held).max(Money::ZERO), self.limit);
        if amount > left {
            let message = format!("the request could cost {amount}, and {left} is left of a `max_cost` of {limit}");
            return Err(Shortfall { message, may_pass: used.spent + amount <= limit });
        }
        self.outer.iter().try_for_each(|outer| outer.reserve(amount))?;
        used.held = used.held + amount;
        Ok(())
    }

    fn settle(&self, reserved: Money, charge: Money) {
        for cap in std::iter::successors(Some(self), |cap| cap.outer.as_deref()) {
            let mut used = lock(&cap.used);
            *used = Used { spent: used.spent + charge, held: used.held - reserved };
        }
    }
}

/// Why a request does not fit.
pub(crate) struct Shortfall {
    pub(crate) message: String,
    /// It would fit but for what running requests hold.
    pub(crate) may_pass: bool,
}

/// One budget, as it binds one tenant.
pub(crate) struct Budget {
    pub(crate) name: String,
    pub(crate) spec: BudgetSpec,
    pub(crate) store: Arc<dyn SpendingStore>,
    owner: String,
}

impl Budget {
    pub(crate) fn new(name: &str, spec: BudgetSpec, tenant: Option<&str>, store: Arc<dyn SpendingStore>) -> Self {
        // Spending is stored under this, so its layout must never change.
        let owner = Digest::new("budget 1").part(name).optional(tenant.filter(|_| spec.per_tenant)).finish();
        Self { name: name.to_owned(), spec, store, owner }
    }

    /// The account of the period that is running.
    pub(crate) fn account(&self) -> Account {
        let period = period::around(self.spec.period, self.store.now());
        Account { owner: self.owner.clone(), period, limit: Money::of(self.spec.limit) }
    }
}

/// What pays for one call's requests.
pub(crate) struct Payer {
    pub(crate) cap: Option<Arc<CostCap>>,
    pub(crate) budget: Option<(Budget, Alerter)>,
    pub(crate) tasks: TaskTracker,
    pub(crate) settling: Mutex<Vec<JoinHandle<()>>>,
}

impl Payer {
    /// Reserves `amount` for a request that ends `within` this time. It fails if the store does.
    pub(crate) async fn hold(
        self: &Arc<Self>,
        amount: Money,
        within: Duration,
    ) -> Result<Result<Hold, Shortfall>, Failure> {
        if let Some(Err(shortfall)) = self.cap.as_ref().map(|cap| cap.reserve(amount)) {
            return Ok(Err(shortfall));
        }
        let mut hold = Hold { payer: Arc::clone(self), reserved: amount, charge: Money::ZERO, stored: None };
        let Some((budget, _)) = &self.budget else { return Ok(Ok(hold)) };
        // Noted first: the store may take the hold though we never hear of it, and it must then be released.
        let (account, id) = hold.stored.insert((budget.account(), unique_id()));
        let (is_granted, balance) = budget.store.hold(account, id, amount, within).await?;
        self.alert(&balance);
        if is_granted {
            return Ok(Ok(hold));
        }
        hold.stored = None;
        let Balance { limit, spent, held, .. } = balance;
        let message = format!(
            "the request could cost {amount}, and the budget `{}` has {spent} spent and {held} held, of {limit}",
            budget.name
        );
        Ok(Err(Shortfall { message, may_pass: spent + amount <= limit }))
    }

    /// Waits until the store knows what the call's ended attempts cost.
    pub(crate) async fn settled(&self) {
        let settling = std::mem::take(&mut *lock(&self.settling));
        futures_util::future::join_all(settling).await;
    }

    fn settle(self: &Arc<Self>, account: Account, id: String, charge: Money) {
        let payer = Arc::clone(self);
        let mut settling: BoxFuture<'static, ()> = Box::pin(async move {
            let Some((budget, _)) = &payer.budget else { return };
            match budget.store.settle(&account, &id, charge).await {
                Ok(balance) => payer.alert(&balance),
                Err(failure) => {
                    let why = failure.message;
                    tracing::warn!(budget = budget.name, "a request may be charged its worst case: {why}");
                }
            }
        });
        // The first poll hands the work to the store's own thread, where it goes on even if this runtime is ending.
        if (&mut settling).now_or_never().is_none()
            && let Ok(runtime) = tokio::runtime::Handle::try_current()
        {
            lock(&self.settling).push(self.tasks.spawn_on(settling, &runtime));
        }
    }

    fn alert(&self, balance: &Balance) {
        let Some((Budget { name, .. }, alerter)) = &self.budget else { return };
        let Balance { limit, spent, .. } = balance;
        if balance.became_low {
            alerter.raise(AlertKind::BudgetLow, format!("the budget `{name}` has {spent} spent, of {limit}"));
        }
        if balance.became_spent {
            let message = format!("the budget `{name}` has {spent} spent, of {limit}, and turns requests away");
            alerter.raise(AlertKind::BudgetSpent, message);
        }
    }
}

/// Settles when dropped: for nothing, unless a charge has been set.
pub(crate) struct Hold {
    payer: Arc<Payer>,
    pub(crate) reserved: Money,
    pub(crate) charge: Money,
    stored: Option<(Account, String)>,
}

impl Drop for Hold {
    fn drop(&mut self) {
        self.payer.cap.iter().for_each(|cap| cap.settle(self.reserved, self.charge));
        if let Some((account, id)) = self.stored.take() {
            self.payer.settle(account, id, self.charge);
        }
    }
}
