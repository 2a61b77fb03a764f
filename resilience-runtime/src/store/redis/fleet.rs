//! Breakers, holds, rate limits and the cache.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::{BoxFuture, join_all};
use redis::FromRedisValue;

use super::Redis;
use super::script::{Call, FLEET};
use crate::store::rules::millis;
use crate::store::{Fleet, Fut, Rate, SharedHealth, SharedOpen};

/// The version, the reason if open, and what is left of the cooldown and of the hold.
type Health = (u64, Option<String>, u64, u64);

fn health((version, reason, cooldown_left, hold): Health) -> SharedHealth {
    let open = reason.map(|reason| SharedOpen { cooldown_left: Duration::from_millis(cooldown_left), reason });
    SharedHealth { version, open, hold: Duration::from_millis(hold) }
}

impl Redis {
    fn health_call(&self, operation: &str, model: &str) -> Call {
        Call::new(&FLEET, operation, ["circuit", "circuit-trial", "hold"].map(|name| self.key(model, name)))
    }

    fn rate_call(&self, operation: &str, model: &str, rate: Rate) -> Call {
        let limits = [rate.requests, rate.tokens].map(|limit| limit.map_or(-1, i64::from));
        Call::new(&FLEET, operation, [self.key(model, "rate")]).with(&limits).at_most_once()
    }

    fn quickly<T: FromRedisValue + Send + 'static>(&self, call: Call) -> Fut<'_, T> {
        Box::pin(async move {
            self.outages.check(&call)?;
            let outages = Arc::clone(&self.outages);
            self.run(async move { outages.quick(&call).await }).await
        })
    }
}

impl Fleet for Redis {
    fn spawn(&self, work: BoxFuture<'static, ()>) {
        self.io.spawn(work);
    }

    fn health<'a>(&'a self, models: &'a [String]) -> Fut<'a, Vec<SharedHealth>> {
        let calls: Vec<_> = models.iter().map(|model| self.health_call("health", model)).collect();
        let (router, outages) = (Arc::clone(&self.router), Arc::clone(&self.outages));
        self.run(async move {
            if calls.is_empty() {
                return outages.poll(&router.greeting).await.map(|()| Vec::new());
            }
            let states = join_all(calls.iter().map(|call| outages.poll(call))).await;
            states.into_iter().map(|state| state.map(health)).collect()
        })
    }

    fn set_breaker<'a>(&'a self, model: &'a str, seen: u64, open: Option<SharedOpen>) -> Fut<'a, SharedHealth> {
        let open = open.map(|open| (millis(open.cooldown_left), open.reason));
        let call = self.health_call("set_breaker", model).with((seen, open));
        Box::pin(async move { self.quickly(call).await.map(health) })
    }

    fn claim_trial<'a>(&'a self, model: &'a str, token: &'a str, ttl: Duration) -> Fut<'a, (bool, SharedHealth)> {
        let call = self.health_call("claim_trial", model).with((token, millis(ttl).max(1)));
        Box::pin(async move { self.quickly(call).await.map(|(granted, state)| (granted, health(state))) })
    }

    fn claim_early_trial<'a>(&'a self, model: &'a str, interval: Duration) -> Fut<'a, bool> {
        let key = self.key(model, "circuit-early-trial");
        self.quickly(Call::new(&FLEET, "claim_early_trial", [key]).with(millis(interval).max(1)).at_most_once())
    }

    fn release_trial<'a>(&'a self, model: &'a str, token: &'a str) -> Fut<'a, ()> {
        self.quickly(self.health_call("release_trial", model).with(token))
    }

    fn hold<'a>(&'a self, model: &'a str, wait: Duration) -> Fut<'a, ()> {
        self.quickly(self.health_call("hold", model).with(millis(wait)))
    }

    fn reserve<'a>(
        &'a self,
        model: &'a str,
        rate: Rate,
        tokens: u64,
        max_wait: Duration,
    ) -> Fut<'a, Result<Duration, Duration>> {
        let call = self.rate_call("reserve", model, rate).with((tokens, millis(max_wait)));
        Box::pin(async move {
            let (taken, wait) = self.quickly(call).await?;
            let wait = Duration::from_millis(wait);
            Ok(if taken { Ok(wait) } else { Err(wait) })
        })
    }

    fn refund<'a>(&'a self, model: &'a str, rate: Rate, requests: i64, tokens: i64) -> Fut<'a, ()> {
        self.quickly(self.rate_call("refund", model, rate).with((requests, tokens)))
    }

    fn cache_get<'a>(&'a self, key: &'a str) -> Fut<'a, Option<(String, Duration)>> {
        Box::pin(async move {
            let found: Option<_> = self.quickly(Call::new(&FLEET, "cache_get", [self.key(key, "cache")])).await?;
            Ok(found.map(|(value, age)| (value, Duration::from_millis(age))))
        })
    }

    fn cache_put<'a>(&'a self, key: &'a str, value: &'a str, keep: Duration) -> Fut<'a, ()> {
        self.quickly(Call::new(&FLEET, "cache_put", [self.key(key, "cache")]).with((value, millis(keep))))
    }
}
