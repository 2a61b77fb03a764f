use std::sync::Arc;

use async_trait::async_trait;
use resilience_runtime::testing::Reply;
use resilience_runtime::{Client, Error, llm_call};
use tracing::instrument;

use super::{echoing, scripted, sendable};

struct Chef {
    llm: Client,
    cuisine: &'static str,
    served: u32,
}

const fn chef(llm: Client) -> Chef {
    Chef { llm, cuisine: "Greek", served: 0 }
}

impl Chef {
    #[llm_call(client = self.llm, degrade = self.cuisine.to_owned())]
    async fn borrowed(&self) -> Result<String, Error> {
        self.cuisine
    }

    #[llm_call(client = self.llm)]
    async fn counted(&mut self) -> Result<String, Error> {
        self.served += 1;
        format!("dish {}", self.served)
    }

    #[llm_call(client = &self.llm)]
    async fn shared(self: Arc<Self>) -> Result<String, Error> {
        self.cuisine
    }
}

#[tokio::test]
async fn methods_take_any_receiver() {
    let mut chef = chef(echoing());
    assert_eq!(sendable(chef.borrowed()).await.unwrap(), "Greek");
    assert_eq!(sendable(chef.counted()).await.unwrap(), "dish 1");
    assert_eq!(tokio::spawn(Arc::new(chef).shared()).await.unwrap().unwrap(), "Greek");
}

trait Counter: Sync {
    type Count;

    fn topic(&self) -> &str;

    fn count(&self) -> impl Future<Output = Result<Self::Count, Error>> + Send;

    #[llm_call]
    async fn describe(&self) -> Result<String, Error> {
        self.topic()
    }
}

impl Counter for Chef {
    type Count = u32;

    fn topic(&self) -> &str {
        self.cuisine
    }

    #[llm_call]
    async fn count(&self) -> Result<Self::Count, Error> {
        self.served.to_string()
    }
}

#[tokio::test]
async fn trait_impls_and_default_methods_work() {
    let chef = chef(echoing());
    assert_eq!(chef.llm.scope(chef.count()).await.unwrap(), 0);
    assert_eq!(chef.llm.scope(chef.describe()).await.unwrap(), "Greek");
}

#[async_trait]
trait Waiter: Sync {
    async fn plain(&self, dish: String) -> Result<String, Error>;
    async fn traced_outside(&self, dish: &str) -> Result<String, Error>;
    async fn traced_inside(&self, dish: &str) -> Result<String, Error>;

    #[llm_call]
    async fn greet(&self, name: &str) -> anyhow::Result<String> {
        anyhow::ensure!(!name.is_empty(), "nobody came");
        format!("Hello, {name}")
    }
}

#[async_trait]
impl Waiter for Chef {
    #[llm_call(client = self.llm, retries = 0, degrade = format!("no {} {dish}", self.cuisine))]
    async fn plain(&self, dish: String) -> Result<String, Error> {
        format!("{} {dish}", self.cuisine)
    }

    #[instrument(skip(self), err)]
    #[llm_call(client = self.llm)]
    async fn traced_outside(&self, dish: &str) -> Result<String, Error> {
        dish
    }

    #[llm_call(client = self.llm)]
    #[instrument(skip(self))]
    async fn traced_inside(&self, dish: &str) -> Result<String, Error> {
        dish
    }
}

#[tokio::test]
async fn async_trait_works_alone_and_with_instrument_in_each_order() {
    let client = echoing();
    let waiter: Box<dyn Waiter> = Box::new(chef(client.clone()));
    assert_eq!(waiter.plain("salad".to_owned()).await.unwrap(), "Greek salad");
    assert_eq!(waiter.traced_outside("olives").await.unwrap(), "olives");
    assert_eq!(waiter.traced_inside("feta").await.unwrap(), "feta");
    assert_eq!(client.scope(waiter.greet("Ada")).await.unwrap(), "Hello, Ada");
    assert_eq!(client.scope(waiter.greet("")).await.unwrap_err().to_string(), "nobody came");

    let failing = chef(scripted([Reply::status(500)]).0);
    assert_eq!(failing.plain("salad".to_owned()).await.unwrap(), "no Greek salad");
}

#[instrument(ret, err)]
#[llm_call(degrade = dish.to_owned())]
async fn traced_outside(dish: &str) -> Result<String, Error> {
    if dish.is_empty() {
        return Ok("nothing".to_owned());
    }
    let loud = dish.to_uppercase();
    &loud
}

#[llm_call]
#[instrument]
async fn traced_inside(dish: &str) -> Result<String, Error> {
    #[instrument]
    fn shout(dish: &str) -> String {
        dish.to_uppercase()
    }
    shout(dish)
}

#[tokio::test]
async fn instrument_works_in_each_order() {
    let client = echoing();
    assert_eq!(client.scope(sendable(traced_outside("feta"))).await.unwrap(), "FETA");
    assert_eq!(client.scope(traced_outside("")).await.unwrap(), "nothing");
    assert_eq!(client.scope(sendable(traced_inside("feta"))).await.unwrap(), "FETA");
}

macro_rules! asker {
    ($name:ident, $model:expr, $retries:literal, $ok:ty, |$text:ident| $body:expr) => {
        #[llm_call(model = $model, retries = $retries, degrade = Default::default())]
        async fn $name($text: &str) -> Result<$ok, Error> {
            $body
        }
    };
}

asker!(generated, "a", 1, u32, |text| format!("Count {text}"));

#[tokio::test(start_paused = true)]
async fn macro_rules_can_write_the_function_and_its_keys() {
    let (client, fake) = scripted([Reply::status(500)]);
    assert_eq!(client.scope(generated("sheep")).await.unwrap(), 0);
    assert_eq!(fake.hits(), 2);
}
