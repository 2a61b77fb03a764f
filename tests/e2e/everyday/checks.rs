use std::rc::Rc;

use futures_util::StreamExt as _;
use resilience_runtime::testing::Reply;
use resilience_runtime::{Error, Event, Streamed, llm_call};

use crate::rig::Rig;

fn is_among(id: u32, ids: &[u32]) -> Result<(), String> {
    if ids.contains(&id) { Ok(()) } else { Err(format!("{id} is none of {ids:?}")) }
}

#[llm_call(
    validate = |&id, ids: &[u32], title| is_among(id, ids).map_err(|why| format!("{why} in {title}")),
    degrade = from,
)]
async fn cite(from: u32, title: &str) -> Result<u32, Error> {
    let ids: Vec<u32> = async { (from..from + 2).collect() }.await;
    let (title, not_send) = (title.trim(), Rc::new("Cite"));
    format!("{not_send} one of {ids:?} in {title}")
}

#[tokio::test(start_paused = true)]
async fn validate_gets_the_variables_of_the_body_that_it_names() {
    let rig = Rig::new();
    rig.a.script([Reply::text("3"), Reply::text("8")]);
    assert_eq!(tokio::spawn(rig.client.scope(cite(7, " Soups "))).await.unwrap().unwrap(), 8);
    assert!(rig.a.requests()[1].body().contains("3 is none of [7, 8] in Soups"));
}

fn words(text: &str) -> usize {
    text.split_whitespace().count()
}

#[llm_call(
    repairs = 0,
    validate = |short| if words(short) < words(text) && text.len() > 1 { Ok(()) } else { Err("too long") },
)]
async fn shorten(text: &str) -> Result<String, Error> {
    let (words, text) = (words(text), "?");
    format!("Use fewer than {words} words{text}")
}

#[tokio::test(start_paused = true)]
async fn a_variable_that_it_does_not_name_hides_no_argument_or_function() {
    assert_eq!(Rig::new().client.scope(shorten("one two three")).await.unwrap(), "from a");
}

#[llm_call(validate = |&id, ids| is_among(id, ids))]
async fn cite_live() -> Result<Streamed<u32>, Error> {
    let ids = vec![4, 5];
    format!("{ids:?}")
}

#[llm_call(validate = |&id, ids| is_among(id, ids))]
fn cite_blocking() -> Result<u32, Error> {
    let ids = vec![4, 5];
    format!("{ids:?}")
}

#[tokio::test(start_paused = true)]
async fn so_does_that_of_a_stream_and_of_a_plain_function() {
    let rig = Rig::new();
    rig.a.script(["3", "4", "3", "5"].map(Reply::text));
    let events: Vec<_> = rig.client.scope(cite_live()).await.unwrap().collect().await;
    assert!(matches!(events.last(), Some(Ok(Event::Done(answer))) if answer.value == 4));
    assert_eq!(rig.client.in_scope(cite_blocking).unwrap(), 5);
}
