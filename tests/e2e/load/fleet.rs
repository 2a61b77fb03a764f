//! Clients that share nothing but a real Redis, as processes do.

use std::process::Command;

use resilience_runtime::testing::Reply;
use resilience_runtime::{Breaker, Client, ErrorKind, Model, Policy, Source};
use tokio::time::sleep;

use crate::rig::{Rig, count, ms, once, secs};
use crate::tools::redis_server::Server as Redis;

impl Redis {
    fn ask(&self, arguments: &[&str]) -> String {
        let reply = Command::new("redis-cli").args(["-p", &self.port.to_string()]).args(arguments).output().unwrap();
        String::from_utf8(reply.stdout).unwrap()
    }

    /// Members whose model `a` is limited to `requests` a minute, and who have all met the store.
    async fn members<const N: usize>(&self, requests: u32) -> [Rig; N] {
        let members = [(); N].map(|()| {
            Rig::with(|builder, a| {
                let builder = builder.model("a", a.requests_per_minute(requests));
                builder.store(&self.url).breaker(Breaker::new().consecutive(2).cooldown(secs(2)))
            })
        });
        for member in &members {
            member.client.check().await.unwrap();
            member.value(&Policy::new().model("c")).await;
        }
        members
    }
}

#[tokio::test]
#[ignore = "needs redis-server"]
async fn redis_shares_the_breaker_and_its_single_trial() {
    let redis = Redis::start();
    let members = redis.members::<3>(10_000).await;
    members[0].a.script([Reply::status(500)]);
    members[0].many(2, &once()).await;
    members.iter().for_each(|member| member.a.script([Reply::text("back").after(ms(500))]));
    sleep(ms(700)).await;
    for member in &members {
        assert_eq!(member.value(&once()).await, "from b");
    }
    sleep(ms(1600)).await;
    let policy = once();
    let all = || futures_util::future::join_all(members.iter().map(|member| member.many(4, &policy)));
    assert_eq!(count(&all().await.concat(), "back"), 1);
    sleep(ms(700)).await;
    assert_eq!(count(&all().await.concat(), "back"), 12);
}

#[tokio::test]
#[ignore = "needs redis-server"]
async fn an_open_breaker_survives_redis_losing_its_data_and_stops_a_newcomers_first_call() {
    let member = |port: u16| Rig::with(|builder, _| builder.store(format!("redis://127.0.0.1:{port}")));
    let mut redis = Redis::start();
    let (port, veteran) = (redis.port, member(redis.port));
    veteran.a.script([Reply::quota()]);
    veteran.value(&once()).await;
    sleep(ms(700)).await;
    redis.kill();
    redis.revive();
    sleep(secs(2)).await;
    let newcomer = member(port);
    newcomer.client.check().await.unwrap();
    assert_eq!((newcomer.value(&once()).await.as_str(), veteran.value(&once()).await.as_str()), ("from b", "from b"));
    let unchecked = member(port);
    unchecked.value(&Policy::new().model("c")).await;
    sleep(ms(700)).await;
    assert_eq!(unchecked.value(&once()).await, "from b");
    assert_eq!((veteran.a.hits(), newcomer.a.hits(), unchecked.a.hits()), (1, 0, 0));
}

#[tokio::test]
#[ignore = "needs redis-server"]
async fn redis_shares_hints_limits_and_the_cache() {
    let redis = Redis::start();
    let [one, two] = redis.members(4).await;
    assert_eq!(count(&[one.many(3, &once()).await, two.many(3, &once()).await].concat(), "from a"), 4);

    let cached = Policy::new().model("b").cache(secs(60));
    one.value(&cached).await;
    one.c.script([Reply::status(429).retry_after(secs(60))]);
    let limited = once().model("c").backoff(ms(1)).backoff_max(ms(1));
    one.value(&limited).await;
    sleep(ms(700)).await;
    assert_eq!(two.ask(&cached).await.unwrap().report.source, Source::Cache);
    assert_eq!(two.value(&limited).await, "from b");
}

#[tokio::test]
#[ignore = "needs redis-server"]
async fn without_redis_calls_carry_on_and_journals_wait_for_its_return() {
    let mut redis = Redis::start();
    let [member] = redis.members(10_000).await;
    let keyed = || member.client.call::<String>("hi").policy(Policy::new().name("story")).idempotency_key("k").send();
    redis.kill();
    assert_eq!(member.value(&Policy::new().cache(secs(60))).await, "from a");
    assert_eq!(keyed().await.unwrap_err().kind(), ErrorKind::Store);
    redis.revive();
    sleep(secs(1)).await;
    assert_eq!(keyed().await.unwrap().report.source, Source::Model);
}

#[tokio::test]
#[ignore = "needs redis-server"]
async fn redis_hears_of_every_tenants_breaker_and_is_not_asked_about_idle_ones() {
    let redis = Redis::start();
    let [member] = redis.members(10_000).await;
    member.b.script([Reply::quota()]);
    for tenant in 0..500 {
        let client = member.client.tenant(tenant).with_api_key("b", format!("key-{tenant}")).unwrap();
        client.call::<String>("hi").policy(Policy::new().model("b")).send().await.unwrap_err();
    }
    sleep(secs(7)).await;
    assert_eq!(redis.ask(&["keys", "*:circuit"]).lines().count(), 500);
    redis.ask(&["config", "resetstat"]);
    sleep(secs(1)).await;
    let stats = redis.ask(&["info", "commandstats"]);
    let polls = stats.split("cmdstat_hmget:calls=").nth(1).and_then(|rest| rest.split(',').next());
    assert!(polls.unwrap().parse::<u32>().unwrap() <= 3 * 6, "only the three configured models are followed: {stats}");
}

/// The key and the value are format 1. Never regenerate them.
#[tokio::test]
#[ignore = "needs redis-server"]
async fn redis_answers_that_the_first_release_cached_are_still_found() {
    let redis = Redis::start();
    let value = r#"{"model":"a","message":{"role":"assistant","parts":[{"text":"Shakshuka"}]}}"#;
    redis.ask(&["hset", "resilience:{46c86c929d68da3ce342368c1132cbdf}:cache", "value", value, "at", "99999999999999"]);
    let model = Model::new("openai", "m").base_url("http://127.0.0.1:9/v1").api_key("key");
    let builder = Client::builder().model("a", model.reasoning_effort("low").body_field("seed", 7));
    let client = builder.store(&redis.url).build().unwrap();
    client.check().await.unwrap();
    let policy = Policy::new().name("dinner").model("a").system("Be brief.").temperature(0.5).max_tokens(100);
    let answer = client.tenant("acme").call::<String>("hello").policy(policy.cache(secs(60))).send().await.unwrap();
    assert_eq!((answer.value.as_str(), answer.report.source), ("Shakshuka", Source::Cache));
}

#[tokio::test]
#[ignore = "needs redis-server"]
async fn redis_keeps_the_answers_of_two_deployments_apart() {
    let redis = Redis::start();
    let cached = Policy::new().cache(secs(60));
    let mut sources = Vec::new();
    for deployment in ["staging", "production", "staging"] {
        let member = Rig::with(|builder, a| builder.model("a", a.header("x-route", deployment)).store(&redis.url));
        member.client.check().await.unwrap();
        sources.push(member.ask(&cached).await.unwrap().report.source);
        sleep(ms(200)).await;
    }
    assert_eq!(sources, [Source::Model, Source::Model, Source::Cache]);
}
