use std::sync::atomic::Ordering;

use resilience_runtime::rehearse::{Eval, Fault, GameDay};
use resilience_runtime::{ClientBuilder, Error, Policy, Rules, llm_call};

use super::{Orders, assert_refused, order, restock, shop};
use crate::process::in_own_process;

#[tokio::test]
async fn a_side_effect_needs_a_key_and_a_key_needs_a_name() {
    let (client, fake, orders) = shop();
    let call = || client.call::<String>("My usual.").tool_with::<order, _>(&orders);
    assert_refused(call().send().await, "`require_idempotency_key` forbids (on by default)");
    assert_refused(call().idempotency_key(1).send().await, "`name = ");
    assert_refused(client.call::<String>("Hi.").idempotency_key(1).send().await, "`name = ");
    assert_eq!(fake.hits(), 0);

    let exempt = Policy::new().exempt("require_idempotency_key", "nobody retries this call");
    assert_eq!(call().policy(exempt).send().await.unwrap().value, "receipt 0");
}

#[tokio::test]
async fn a_file_turns_the_rule_off_unless_it_is_written_on_elsewhere() {
    let (_, fake, orders) = shop();
    let lax = ClientBuilder::from_toml("default = 'openai/m'\nrules.require_idempotency_key = false").unwrap();
    let unkeyed = async |rules| {
        let client = lax.clone().fake("openai/m", &fake).rules(rules).build().unwrap();
        client.call::<String>("My usual.").tool_with::<order, _>(&orders).send().await
    };
    assert_refused(unkeyed(Rules::new().require_idempotency_key()).await, "set in the client's builder");
    unkeyed(Rules::new().max_attempts(9)).await.unwrap();
}

mod moved {
    use super::{Error, Orders, llm_call, order};

    #[llm_call(tools = [order], context = orders, idempotency_key = "ticket 1", name = "restock")]
    pub async fn renamed(orders: Orders) -> Result<String, Error> {
        "My usual."
    }
}

#[tokio::test]
async fn a_function_that_is_moved_and_renamed_keeps_its_journals() {
    let (client, _, orders) = shop();
    assert_eq!(client.scope(restock(orders.clone())).await.unwrap(), "receipt 0");
    assert_eq!(client.scope(moved::renamed(orders.clone())).await.unwrap(), "receipt 0");
    assert_eq!(orders.load(Ordering::Relaxed), 1);
}

#[tokio::test(start_paused = true)]
async fn a_rehearsal_of_code_that_spawns_places_no_real_order() {
    if !in_own_process(&[]) {
        return;
    }
    let (client, _, orders) = shop();
    client.install().unwrap();
    let spawns = async |is_scoped: bool| {
        let call = restock(orders.clone());
        let task = if is_scoped { tokio::spawn(client.scope(call)) } else { tokio::spawn(call) };
        task.await.unwrap()
    };
    for is_scoped in [false, true] {
        assert_refused(GameDay::new(|| spawns(is_scoped)).run().await, "`tokio::spawn` leaves a rehearsal");
        assert_refused(Eval::new([()], |()| spawns(is_scoped), |(), _| true).run().await, "leaves a rehearsal");
    }

    let leaves_a_task_behind = || async {
        let greeting = client.call::<String>("Hi.").send().await;
        let (client, orders) = (client.clone(), orders.clone());
        tokio::spawn(async move { client.tenant("acme").scope(restock(orders)).await });
        greeting
    };
    GameDay::new(leaves_a_task_behind).faults([Fault::Healthy]).run().await.unwrap();
    tokio::time::sleep(std::time::Duration::from_secs(1)).await;
    assert_eq!(orders.load(Ordering::Relaxed), 0);
    assert_eq!(client.scope(restock(orders)).await.unwrap(), "receipt 0", "the rehearsal is over");
}

#[tokio::test(start_paused = true)]
async fn a_client_that_the_rehearsal_has_not_used_goes_on_working() {
    let ((rehearsed, ..), (other, _, orders)) = (shop(), shop());
    let day = GameDay::new(|| rehearsed.scope(restock(Orders::default()))).faults([Fault::Hang]).calls(1);
    let (day, (same, other)) = tokio::join!(biased; day.run(), async {
        (rehearsed.scope(restock(orders.clone())).await, other.scope(restock(orders.clone())).await)
    });
    day.unwrap();
    assert_refused(same, "outside it");
    assert_eq!(other.unwrap(), "receipt 0");
}
