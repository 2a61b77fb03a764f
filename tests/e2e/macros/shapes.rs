use std::rc::Rc;

use futures_util::StreamExt;
use resilience_runtime::testing::Reply;
use resilience_runtime::{Answer, Error, ErrorKind, Event, Prompt, Streamed, llm_call};
use schemars::JsonSchema;
use serde::de::DeserializeOwned;

use super::{Dish, echoing, scripted, sendable};

const SOUP: &str = r#"{"name": "soup"}"#;

#[llm_call]
async fn ask<T: DeserializeOwned + JsonSchema + 'static>(text: &str) -> Result<T, Error> {
    text
}

#[tokio::test]
async fn the_type_decides_between_text_and_a_value_even_when_generic() {
    let client = echoing();
    assert_eq!(client.scope(sendable(ask::<String>(SOUP))).await.unwrap(), SOUP);
    assert_eq!(client.scope(ask::<Dish>(SOUP)).await.unwrap().name, "soup");
    assert_eq!(client.scope(ask::<Vec<u8>>("[1, 2]")).await.unwrap(), [1, 2]);
}

type Reported = anyhow::Result<Answer<Dish>>;
type Story = Result<Streamed<String>, Box<dyn std::error::Error + Send + Sync>>;
type Text = String;

#[llm_call]
async fn reported(text: &str) -> Reported {
    text
}

#[llm_call]
async fn story(text: &str) -> Story {
    text
}

#[llm_call(allow_truncated)]
async fn beginning() -> Result<Text, Error> {
    "Begin"
}

#[tokio::test]
async fn aliases_have_the_shape_of_what_they_stand_for() {
    let client = echoing();
    let answer = client.scope(sendable(reported(SOUP))).await.unwrap();
    assert_eq!((answer.value.name.as_str(), answer.messages.len()), ("soup", 2));

    let stream = client.scope(sendable(story("Once upon a time"))).await.unwrap();
    let events = tokio::spawn(stream.collect::<Vec<_>>()).await.unwrap();
    assert!(matches!(events.first(), Some(Ok(Event::Text(_)))));
    assert!(matches!(events.last(), Some(Ok(Event::Done(answer))) if answer.value == "Once upon a time"));

    let (client, _) = scripted([Reply::text("Once upon").truncated()]);
    assert_eq!(client.scope(beginning()).await.unwrap(), "Once upon");
}

#[derive(Debug)]
enum AppError {
    Number,
    Model(ErrorKind),
}

impl From<Error> for AppError {
    fn from(error: Error) -> Self {
        Self::Model(error.kind())
    }
}

#[llm_call]
async fn double(number: &str) -> Result<u32, AppError> {
    let number: u32 = number.parse().map_err(|_| AppError::Number)?;
    if number == 0 {
        return Ok(0);
    }
    tokio::task::yield_now().await;
    let not_send = Rc::new(format!("Double {number}"));
    not_send.as_str()
}

#[tokio::test]
async fn the_body_can_return_early_and_the_error_converts() {
    let (client, fake) = scripted([Reply::status(401)]);
    assert!(matches!(client.scope(sendable(double("0"))).await, Ok(0)));
    assert!(matches!(client.scope(double("x")).await, Err(AppError::Number)));
    assert_eq!(fake.hits(), 0);
    assert!(matches!(client.scope(double("2")).await, Err(AppError::Model(ErrorKind::Auth))));
    assert!(fake.requests()[0].body().contains("Double 2"));
}

#[derive(Debug, PartialEq)]
struct Even(u32);

impl TryFrom<u32> for Even {
    type Error = &'static str;

    fn try_from(number: u32) -> Result<Self, Self::Error> {
        if number.is_multiple_of(2) { Ok(Self(number)) } else { Err("that is odd") }
    }
}

#[llm_call(output = u32)]
async fn even() -> Result<Even, Error> {
    Prompt::new().system("You count.").user("An even number")
}

#[tokio::test]
async fn a_failed_conversion_of_the_output_is_asked_again() {
    let (client, fake) = scripted([Reply::text("3"), Reply::text("4")]);
    assert_eq!(client.scope(even()).await.unwrap(), Even(4));
    assert!(fake.requests()[1].body().contains("that is odd"));
}
