//! Four processes that spend one budget while some are killed, and the round trips that a budget adds on Redis.

use anyhow::{Context, Result, ensure};
use resilience_runtime::testing::{FakeModel, Reply};
use resilience_runtime::{Budget, Client, Period, Policy, Price};
use tokio::io::{AsyncBufReadExt as _, AsyncWriteExt as _, BufReader};
use tokio::net::TcpStream;
use tokio::time::{sleep, timeout};

use crate::rig::child::{self, Child};
use crate::rig::{Bound, Figures, Redis, model_at, ms, on_all_cores, on_one_thread};

pub const ROLE: &str = "spender";
const PROCESSES: usize = 4;
const CALLERS_EACH: usize = 50;
const LIMIT: f64 = 1500.0;
/// Each request reserves 1.00, and costs this.
const COST: f64 = 0.7;

/// The provider's address and the store's.
type Orders = (String, String);

pub fn run(figures: &mut Figures) -> Result<()> {
    let (redis, folder) = (Redis::start(), tempfile::tempdir()?);
    on_all_cores(async {
        round_trips(figures, &redis.url).await?;
        spend(figures, "SQLite", format!("sqlite://{}", folder.path().join("store.db").display())).await?;
        spend(figures, "Redis", redis.url.clone()).await
    })
}

fn client((base_url, store): &Orders, budget: &str) -> Result<Client> {
    let builder = Client::builder().model("a", model_at(base_url).price(Price::per_million(0.0, 100_000.0)));
    let policy = Policy::new().model("a").budget(budget).max_tokens(10);
    Ok(builder.budget(budget, Budget::new(LIMIT, Period::Month)).defaults(policy).store(store).build()?)
}

fn answer() -> Reply {
    Reply::text("Shakshuka").usage(11, 7)
}

async fn spend(figures: &mut Figures, name: &str, store: String) -> Result<()> {
    let provider = FakeModel::new([answer().after(ms(1000))]);
    let server = provider.listen().await?;
    let orders = (server.base_url(), store);
    let start = || Child::start(&mut child::command(&[], ROLE, &orders)?);
    let mut spenders: Vec<Child> = (0..PROCESSES).map(|_| start()).collect::<Result<_>>()?;
    spenders.iter_mut().try_for_each(Child::receive::<()>)?;
    for spender in &mut spenders {
        sleep(ms(1500)).await;
        *spender = start()?;
    }
    let mut seen = 0;
    while std::mem::replace(&mut seen, provider.hits()) != seen {
        sleep(ms(3000)).await;
    }
    let spending = client(&orders, "team")?.spending("team").await?;
    ensure!(
        spending.held > 0.0 || spending.spent > seen as f64 * COST + 1.0,
        "no process was killed with a request in flight"
    );
    let detail = format!("{seen} requests, {} at once, {PROCESSES} kills", provider.peak());
    figures.check(
        &format!("{name}: the provider's bill over the limit"),
        seen as f64 * COST / LIMIT,
        Bound::Between(0.9, 1.0),
        &detail,
    );
    Ok(())
}

pub fn spender(orders: Orders) -> Result<()> {
    child::end_with_parent();
    let client = client(&orders, "team")?;
    on_one_thread(async {
        child::report(&())?;
        let caller = async |_| loop {
            if client.call::<String>("Name a dish.").send().await.is_err() {
                sleep(ms(500)).await;
            }
        };
        futures_util::future::join_all((0..CALLERS_EACH).map(caller)).await;
        Ok(())
    })
}

async fn round_trips(figures: &mut Figures, store: &str) -> Result<()> {
    const CALLS: u32 = 100;
    let server = FakeModel::new([answer()]).listen().await?;
    let client = client(&(server.base_url(), store.to_owned()), "counted")?;
    // The first call also loads the script.
    client.call::<String>("Name a dish.").send().await?;

    let mut monitor = TcpStream::connect(store.strip_prefix("redis://").context("not a Redis")?).await?;
    monitor.write_all(b"MONITOR\r\n").await?;
    let mut commands = BufReader::new(monitor).lines();
    commands.next_line().await?;
    for _ in 0..CALLS {
        client.call::<String>("Name a dish.").send().await?;
    }
    let mut trips = 0;
    // Breakers are polled all the while, so the end is when the budget's commands stop.
    while let Ok(found) = timeout(ms(1000), async {
        while let Some(command) = commands.next_line().await? {
            if command.contains(":budget") && !command.contains(" lua]") {
                return Ok(());
            }
        }
        anyhow::bail!("Redis closed the connection")
    })
    .await
    {
        found?;
        trips += 1;
    }
    let detail = format!("{trips} commands for {CALLS} attempts");
    figures.check(
        "round trips for each attempt",
        f64::from(trips) / f64::from(CALLS),
        Bound::Between(1.0, 2.0),
        &detail,
    );
    Ok(())
}
