use futures_util::StreamExt as _;
use resilience_runtime::testing::Reply;
use resilience_runtime::{Answer, Error, ErrorKind, Event, Policy, StreamedList, llm_call, tool};
use schemars::JsonSchema;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tokio::time::{Instant, sleep};

use crate::rig::{Rig, ms, once, secs};

#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
struct Dish {
    name: String,
    #[schemars(range(max = 240))]
    minutes: u32,
}

/// One character each millisecond.
fn slowly(text: &str) -> Reply {
    Reply::text(text).chunks(text.chars().count()).gap(ms(1))
}

async fn start<T>(rig: &Rig, policy: Policy) -> StreamedList<T>
where
    T: DeserializeOwned + JsonSchema + Clone + Send + 'static,
{
    rig.client.call::<Vec<T>>("hi").policy(policy).stream_list().await.unwrap()
}

/// The events in short. At `Done`, the items must be the answer.
async fn seen<T: Clone + PartialEq + std::fmt::Debug + 'static>(mut stream: StreamedList<T>) -> String {
    let (mut words, mut items) = (Vec::new(), Vec::new());
    while let Some(event) = stream.next_event().await {
        words.push(match event {
            Ok(Event::Item(item)) => format!("{:?}", items.push_mut(item)),
            Ok(Event::Restart) => {
                items.clear();
                "restart".to_owned()
            }
            Ok(Event::Done(answer)) => {
                assert_eq!(answer.value, items);
                "done".to_owned()
            }
            Ok(Event::Text(text)) => panic!("{text}"),
            Ok(_) => continue,
            Err(error) => error.kind().to_string(),
        });
    }
    words.join(" ")
}

#[llm_call]
async fn dishes(known: Option<Dish>) -> Result<StreamedList<Dish>, Error> {
    if let Some(dish) = known {
        return Ok(Answer::new(vec![dish]).into());
    }
    "Name dishes"
}

#[tokio::test(start_paused = true)]
async fn each_item_arrives_with_its_last_character() {
    let list = r#"[{"name": "a\"]},é\\", "minutes": 5}, {"Name": "b", "minutes": "7"}]"#;
    let thought = format!("<think>[1, 2] {}</think>\n", "hm ".repeat(200));
    for (before, after) in [("", ""), (r#"{ "value" : "#, "}"), ("\u{feff}```json\r\n", "\r\n```"), (&thought, "")] {
        let rig = Rig::new();
        rig.a.script([slowly(&format!("{before}{list}{after}"))]);
        let (began, mut arrivals) = (Instant::now(), Vec::new());
        let mut stream = rig.client.scope(dishes(None)).await.unwrap();
        while let Some(Ok(Event::Item(dish))) = stream.next_event().await {
            // In tens, since the fake does not cut exactly at each character.
            let at = (began.elapsed().as_millis() as usize - before.chars().count()) / 10;
            arrivals.push((dish.name, dish.minutes, at));
        }
        assert_eq!(arrivals, [("a\"]},é\\".to_owned(), 5, 3), ("b".to_owned(), 7, 6)], "{before}");
    }
}

#[tokio::test(start_paused = true)]
async fn what_is_in_doubt_waits_for_the_whole_answer() {
    for text in [
        "Sure, not [9, 9] but:</think>[1, 2, 3]",
        "Here it is: [1, 2, 3]",
        "[1, /* 9, */ 2, 3,]",
        "[[1, 2, 3]]",
        r#"["[1, 2, 3]"]"#,
        r#"{"numbers": [1, 2, 3]}"#,
        "[think]9, 9[/think][1, 2, 3]",
    ] {
        let rig = Rig::new();
        rig.a.script([slowly(text)]);
        assert_eq!(seen(start::<u32>(&rig, once()).await).await, "1 2 3 done", "{text}");
        assert_eq!(rig.hits(), [1, 0, 0], "{text}");
    }
}

#[tokio::test(start_paused = true)]
async fn after_an_item_only_restart_allows_another_answer() {
    for (reply, plain, restarting) in [
        (slowly("[1, 2, 33333]  ").cut(), "1 2 connection", "1 2 restart 7 8 done"),
        (slowly("[1, 2, 3").truncated(), "1 2 truncated", "1 2 restart 7 8 done"),
        (slowly("[1, -2, 3]"), "1 invalid_output", "1 restart 7 8 done"),
        (slowly("[1, 2]</think>[3]"), "1 2 invalid_output", "1 2 restart 3 done"),
        (slowly("[1, 2]</think>[1, 22]"), "1 2 invalid_output", "1 2 restart 1 22 done"),
        (slowly("[-1, 2]"), "7 8 done", "7 8 done"),
        (slowly("[1111111]").cut(), "7 8 done", "7 8 done"),
        (Reply::text("[]"), "done", "done"),
    ] {
        for (restart, expected) in [(false, plain), (true, restarting)] {
            let rig = Rig::new();
            rig.a.script([reply.clone()]);
            rig.b.script([slowly("[7, 8]")]);
            assert_eq!(seen(start::<u32>(&rig, once().repairs(0).restart(restart)).await).await, expected);
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_refused_list_is_degraded_only_with_restart_and_the_error_says_so() {
    let rig = Rig::new();
    rig.a.script([slowly("[1, 2]")]);
    let call = |restart| {
        let call = rig.client.call::<Vec<u32>>("hi").policy(Policy::new().repairs(0).restart(restart));
        call.validate(|_| Err("no")).degrade(|_| vec![9]).stream_list()
    };
    assert_eq!(seen(call(true).await.unwrap()).await, "1 2 restart 9 done");
    let error = call(false).await.unwrap().collect::<Vec<_>>().await.pop().unwrap().unwrap_err();
    assert!(error.to_string().contains("`restart`"), "{error}");

    rig.a.script([Reply::status(500)]);
    assert_eq!(seen(call(false).await.unwrap()).await, "9 done");
    assert_eq!(rig.client.scope(dishes(None)).await.unwrap_err().kind(), ErrorKind::Server);
}

#[tokio::test(start_paused = true)]
async fn an_item_that_its_type_refuses_is_never_given() {
    #[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
    #[serde(try_from = "u32")]
    struct Even(u32);
    impl TryFrom<u32> for Even {
        type Error = &'static str;
        fn try_from(number: u32) -> Result<Self, Self::Error> {
            number.is_multiple_of(2).then_some(Self(number)).ok_or("odd")
        }
    }
    let rig = Rig::new();
    rig.a.script([slowly("[1, 2]"), slowly("[4]"), slowly(r#"["5", 6]"#), slowly("[8]")]);
    assert_eq!(seen(start::<Even>(&rig, once()).await).await, "Even(4) done");
    assert_eq!(seen(start::<u32>(&rig, once().local_repair(false)).await).await, "8 done");
}

#[tokio::test(start_paused = true)]
async fn stored_answers_and_early_returns_come_as_items_too() {
    let rig = Rig::new();
    rig.a.script([slowly("[1, 2]")]);
    for _ in 0..2 {
        assert_eq!(seen(start::<u32>(&rig, once().cache(secs(60))).await).await, "1 2 done");
    }
    assert_eq!(rig.a.hits(), 1);
    let early = dishes(Some(Dish { name: "Dal".into(), minutes: 1 })).await.unwrap();
    assert_eq!(seen(early).await, r#"Dish { name: "Dal", minutes: 1 } done"#);
}

/// Looks.
#[tool(read_only)]
async fn look() -> u32 {
    3
}

#[tokio::test(start_paused = true)]
async fn items_of_a_turn_that_called_a_tool_stand_only_if_the_answer_has_them() {
    for (answer, restart, expected) in
        [("[1, 3]", false, "1 3 done"), ("[3]", false, "1 invalid_output"), ("[3]", true, "1 restart 3 done")]
    {
        let rig = Rig::new();
        rig.a.script([Reply::text("[1]").and_tool_call("look", json!({})), slowly(answer)]);
        let call = rig.client.call::<Vec<u32>>("hi").policy(once().restart(restart)).tool::<look>();
        assert_eq!(seen(call.stream_list().await.unwrap()).await, expected);
    }
}

#[tokio::test(start_paused = true)]
async fn a_long_list_loses_nothing_whether_or_not_its_reader_keeps_up() {
    let rig = Rig::new();
    let list: Vec<Value> = (0..20_000).map(|number| json!({"n": [number]})).collect();
    rig.a.script([Reply::json(&list).chunks(5_000).gap(ms(1))]);
    for pause in [0, 60] {
        let began = Instant::now();
        let stream = start::<Value>(&rig, once()).await;
        assert!(began.elapsed() < ms(10));
        sleep(secs(pause)).await;
        let item =
            async |event: Result<_, Error>| if let Event::Item(item) = event.unwrap() { Some(item) } else { None };
        assert!(stream.filter_map(item).collect::<Vec<_>>().await == list);
    }
}
