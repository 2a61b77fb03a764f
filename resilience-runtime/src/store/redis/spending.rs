//! Budgets. All of an owner's keys are in one slot.

use std::time::Duration;

use super::Redis;
use super::script::{Call, SPENDING};
use crate::store::rules::millis;
use crate::store::spending::{GRACE, KEPT};
use crate::store::{Account, Balance, Fut, SpendingStore};
use crate::types::{Failure, Money};

const OWN_LIMIT: &str = "budget-limit";

impl Redis {
    fn account_call(&self, operation: &str, account: &Account) -> Call {
        let Account { owner, period, limit } = account;
        let of_period = |name| self.key(owner, &format!("{name}:{}:{}", period.start, period.end));
        let keep = (period.end - self.now()).max(0) + millis(KEPT);
        let keys = [of_period("budget"), of_period("budget-holds"), self.key(owner, OWN_LIMIT)];
        Call::new(&SPENDING, operation, keys).with((limit.0, keep))
    }

    async fn ask_account(&self, call: Call) -> Result<(bool, Balance), Failure> {
        let (is_granted, limit, spent, held, became_low, became_spent) = self.send(call).await?;
        Ok((
            is_granted,
            Balance { limit: Money(limit), spent: Money(spent), held: Money(held), became_low, became_spent },
        ))
    }
}

impl SpendingStore for Redis {
    fn hold<'a>(
        &'a self,
        account: &'a Account,
        id: &'a str,
        amount: Money,
        within: Duration,
    ) -> Fut<'a, (bool, Balance)> {
        Box::pin(self.ask_account(self.account_call("hold", account).with((id, amount.0, millis(within + GRACE)))))
    }

    fn settle<'a>(&'a self, account: &'a Account, id: &'a str, charge: Money) -> Fut<'a, Balance> {
        Box::pin(
            async move { Ok(self.ask_account(self.account_call("settle", account).with((id, charge.0))).await?.1) },
        )
    }

    fn balance<'a>(&'a self, account: &'a Account) -> Fut<'a, Balance> {
        Box::pin(async move { Ok(self.ask_account(self.account_call("balance", account)).await?.1) })
    }

    fn set_limit<'a>(&'a self, owner: &'a str, limit: Option<Money>) -> Fut<'a, ()> {
        let call = Call::new(&SPENDING, "set_limit", [self.key(owner, OWN_LIMIT)]).with(limit.map(|limit| limit.0));
        self.send(call)
    }
}
