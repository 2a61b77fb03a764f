//! Side effects through the failover of a real Redis, on the store's defaults. `--nocapture` shows the counts.

#[path = "../../../resilience-runtime/src/store/tests/redis/deployments.rs"]
mod deployments;

use std::sync::{Arc, Mutex};

use futures_util::future::{join_all, try_join_all};
use resilience_runtime::testing::Reply;
use resilience_runtime::{Client, Error, ErrorKind, ToolError, llm_call, tool};
use serde_json::json;
use tokio::time::{Instant, sleep};

use crate::rig::{Rig, ms, secs};
use crate::tools::redis_server::Server;
use deployments::{Cluster, Watched};

const EFFECTS: usize = 400;
const DURABLE: &str = "--appendonly yes";

/// Each letter that has been sent.
type Sent = Mutex<Vec<usize>>;

/// Sends a letter. It takes no key, so nothing but the journal stops a repeat.
#[tool(side_effect)]
async fn send(#[context] sent: &Sent, letter: usize) -> Result<String, ToolError> {
    sent.lock().unwrap().push(letter);
    sleep(ms(20)).await;
    Ok("sent".to_owned())
}

#[llm_call(tools = [send], context = Arc::clone(sent), idempotency_key = letter, client = client, name = "mail")]
async fn mail(client: &Client, sent: &Arc<Sent>, letter: usize) -> Result<String, Error> {
    format!("{letter}")
}

fn sender(url: &str, allow_volatile: bool) -> Rig {
    let rig = Rig::with(|builder, _| builder.store(url).store_allow_volatile(allow_volatile));
    rig.a.script_fn(|request| match request.json()["messages"].as_array().unwrap().as_slice() {
        [.., last] if last["role"] == "user" => {
            let letter: usize = last["content"].as_str().unwrap().parse().unwrap();
            Reply::text("").and_tool_call("send", json!({"letter": letter}))
        }
        _ => Reply::text("done"),
    });
    rig
}

/// Calls until the letter is done, or is in doubt, which gives false.
async fn insist(client: &Client, sent: &Arc<Sent>, letter: usize) -> bool {
    let start = Instant::now();
    loop {
        match mail(client, sent, letter).await {
            Ok(_) => return true,
            Err(error) if error.kind() == ErrorKind::Tool => return false,
            Err(error) => assert!(error.kind() != ErrorKind::Config && start.elapsed() < secs(120), "{error}"),
        }
        sleep(ms(500)).await;
    }
}

/// How many effects were repeated. A call starts every 10 ms, and `fault` begins at the hundredth effect. When it and
/// the calls have ended, a new client asks for every letter again.
async fn repeats(case: &str, url: &str, allow_volatile: bool, fault: impl FnOnce()) -> usize {
    let (rig, sent) = (sender(url, allow_volatile), Arc::<Sent>::default());
    rig.client.check().await.unwrap();
    let call = |letter| {
        let (client, sent) = (rig.client.clone(), Arc::clone(&sent));
        tokio::spawn(async move {
            sleep(ms(10 * letter as u64)).await;
            insist(&client, &sent, letter).await
        })
    };
    let calls: Vec<_> = (0..EFFECTS).map(call).collect();
    while sent.lock().unwrap().len() < EFFECTS / 4 {
        assert!(!calls[EFFECTS - 1].is_finished(), "the calls ended early");
        sleep(ms(5)).await;
    }
    fault();
    try_join_all(calls).await.unwrap();

    let later = sender(url, allow_volatile);
    let done = join_all((0..EFFECTS).map(|letter| insist(&later.client, &sent, letter))).await;
    let in_doubt = done.iter().filter(|done| !**done).count();
    assert_eq!(later.client.in_doubt().await.unwrap().len(), in_doubt);
    let sent = sent.lock().unwrap();
    let runs = |letter| sent.iter().filter(|sent| **sent == letter).count();
    assert!((0..EFFECTS).all(|letter| runs(letter) > 0 || !done[letter]), "a letter is done and was never sent");
    let repeated = (0..EFFECTS).filter(|letter| runs(*letter) > 1).count();
    let unsent = (0..EFFECTS).filter(|letter| runs(*letter) == 0).count();
    println!("{case}: of {EFFECTS} effects, {repeated} repeated and {in_doubt} in doubt, of which {unsent} never ran");
    repeated
}

fn pause(millis: u64) {
    std::thread::sleep(ms(millis));
}

/// The replica falls behind, and what it lacks dies with the primary.
fn lag_and_kill(primary: &mut Server, replica: &Server, key: &str) {
    replica.signal("STOP");
    primary.fill_replication_link(key);
    pause(1000);
    primary.kill();
    replica.signal("CONT");
}

/// For long enough that the primary is known to have no replica online.
fn cut_and_kill(primary: &mut Server) {
    primary.cut_replication();
    pause(2000);
    primary.kill();
}

/// `fault` gets the primary and its replica.
async fn through_sentinel(case: &str, fault: impl FnOnce(&mut Server, &Server)) -> usize {
    let mut watched = Watched::start(1, DURABLE);
    let [primary, replica] = &mut watched.servers[..] else { unreachable!() };
    repeats(case, &watched.url, false, || fault(primary, replica)).await
}

async fn through_cluster(case: &str, fault: impl FnOnce(&mut Server, &Server)) -> usize {
    let mut cluster = Cluster::start(true, DURABLE);
    repeats(case, &cluster.url, false, || fault(&mut cluster.primaries[0], &cluster.replicas[0])).await
}

macro_rules! no_repeat {
    ($($name:ident: $through:ident, $fault:expr;)*) => {$(
        #[tokio::test(flavor = "multi_thread", worker_threads = 1)]
        #[ignore = "needs redis-server"]
        async fn $name() {
            assert_eq!($through(stringify!($name), $fault).await, 0);
        }
    )*};
}

no_repeat! {
    redis_sentinel_with_the_primary_killed: through_sentinel, |primary, _| primary.kill();
    redis_sentinel_with_a_lagging_replica: through_sentinel, |primary, replica| lag_and_kill(primary, replica, "b");
    redis_sentinel_with_replication_cut: through_sentinel, |primary, _| cut_and_kill(primary);
    redis_cluster_with_the_primary_killed: through_cluster, |primary, _| primary.kill();
    redis_cluster_with_a_lagging_replica: through_cluster, |primary, replica| lag_and_kill(primary, replica, "b");
    redis_cluster_with_replication_cut: through_cluster, |primary, _| cut_and_kill(primary);
    redis_cluster_with_a_failover_by_hand: through_cluster, |_, replica| {
        assert_eq!(replica.cli("CLUSTER FAILOVER"), "OK");
        deployments::wait_until("a failover", || replica.is_primary());
    };
}

/// The old primary lives on, and for a moment so does its link to the replica that was not promoted.
#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
#[ignore = "needs redis-server"]
async fn redis_sentinel_with_a_failover_by_hand() {
    let watched = Watched::start(2, DURABLE);
    let fault = || {
        assert_eq!(watched.sentinels[2].cli("SENTINEL FAILOVER main"), "OK");
        watched.wait_for_failover();
    };
    assert_eq!(repeats("redis_sentinel_with_a_failover_by_hand", &watched.url, false, fault).await, 0);
}

#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
#[ignore = "needs redis-server"]
async fn redis_cluster_with_a_resharding() {
    let cluster = Cluster::start(true, DURABLE);
    let fault = || {
        for groups in (0..32).collect::<Vec<u8>>().chunks(8) {
            let begin = |group| cluster.begin_migration(&format!("{{{group:02x}}}"));
            let migrations: Vec<_> = groups.iter().map(begin).collect();
            migrations.iter().for_each(|migration| migration.move_keys());
            migrations.iter().for_each(|migration| migration.finish());
        }
    };
    assert_eq!(repeats("redis_cluster_with_a_resharding", &cluster.url, false, fault).await, 0);
}

/// Shows that the count can find a repeat.
#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
#[ignore = "needs redis-server"]
async fn redis_repeats_effects_that_do_not_wait_for_a_lagging_replica() {
    let mut watched = Watched::start(1, DURABLE);
    let [primary, replica] = &mut watched.servers[..] else { unreachable!() };
    assert_eq!(primary.cli("ACL SETUSER default -wait"), "OK");
    replica.signal("STOP");
    primary.fill_replication_link("b");
    let fault = || {
        primary.kill();
        replica.signal("CONT");
    };
    assert!(repeats("redis_without_waiting", &watched.url, true, fault).await > 0);
}
