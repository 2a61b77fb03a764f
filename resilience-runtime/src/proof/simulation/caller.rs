//! One caller, who uses the public API and writes down what came back and when.

use std::sync::Arc;
use std::time::Duration;

use schemars::JsonSchema;
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::time::timeout;

use super::provider::OWN_KEY;
use super::scenario::{ALIASES, Caller, Function, PAYING_TENANT};
use super::weather::{Dish, SOUR};
use super::world::{World, pause};
use crate::proof::ms;
use crate::proof::shop::Visit;
use crate::{Answer, Call, Client, Error, Event, Prompt, Report};

/// A call that is still running by then has hung.
const WATCHDOG: Duration = ms(3_600_000);

#[derive(Debug)]
pub(super) struct Record {
    pub(super) number: usize,
    /// With the time at which it really started.
    pub(super) caller: Caller,
    /// The last moment at which the caller was kept waiting. A slow reader's own pauses do not count.
    pub(super) waited_until: Duration,
    /// `None` if it was dropped.
    pub(super) outcome: Option<Result<Got, Error>>,
}

#[derive(Debug)]
pub(super) struct Got {
    /// As JSON.
    pub(super) value: String,
    pub(super) report: Report,
    /// The text of a stream since its last restart.
    pub(super) shown: Option<String>,
}

impl Record {
    pub(super) fn report(&self) -> Option<&Report> {
        Some(self.outcome.as_ref()?.as_ref().map_or_else(Error::report, |got| &got.report))
    }

    pub(super) fn answer(&self) -> Option<&Got> {
        self.outcome.as_ref()?.as_ref().ok()
    }
}

pub(super) async fn call(world: Arc<World>, client: Client, number: usize, mut caller: Caller) -> Record {
    pause(caller.start.saturating_sub(world.now())).await;
    caller.start = world.now();
    let mut client = caller.tenant_id().map_or_else(|| client.clone(), |id| client.tenant(id));
    if caller.tenant == PAYING_TENANT {
        client = client.with_api_key(ALIASES[0], OWN_KEY).unwrap().allow_operator_keys();
    }
    let function = &world.scenario.functions[caller.function];
    let mut calling = Calling { world: &world, function, number, caller: &caller, waited_until: caller.start };
    let made = async {
        if function.typed { calling.make::<Dish>(&client).await } else { calling.make::<String>(&client).await }
    };
    let outcome = timeout(caller.cancel_after.unwrap_or(WATCHDOG), made).await.ok();
    let waited_until = if outcome.is_some() { calling.waited_until } else { world.now() };
    Record { number, caller, waited_until, outcome }
}

struct Calling<'a> {
    world: &'a Arc<World>,
    function: &'a Function,
    number: usize,
    caller: &'a Caller,
    waited_until: Duration,
}

impl Calling<'_> {
    async fn make<T>(&mut self, client: &Client) -> Result<Got, Error>
    where
        T: Default + Serialize + DeserializeOwned + JsonSchema + Send + 'static,
    {
        let call = self.configure(client.call::<T>(self.prompt()));
        let got = |answer: Answer<T>, shown| Got { value: json(&answer.value), report: answer.report, shown };
        if !self.function.streamed {
            return self.wait_for(call.send()).await.map(|answer| got(answer, None));
        }
        let (mut events, mut shown) = (self.wait_for(call.stream()).await?, String::new());
        loop {
            let event = self.wait_for(events.next_event()).await;
            match event.expect("the stream ended with neither an answer nor an error")? {
                Event::Text(more) => shown.push_str(&more),
                Event::Restart => shown.clear(),
                Event::Done(answer) => return Ok(got(answer, Some(shown))),
                _ => {}
            }
            pause(self.caller.reading_pause).await;
        }
    }

    /// The system text is no part of a journal's messages, so it can name the call. No text names the tenant.
    fn prompt(&self) -> Prompt {
        let Caller { function, topic, .. } = self.caller;
        let call = if self.function.caches() { String::new() } else { format!(" call#{};", self.number) };
        Prompt::new().system(format!("function#{function};{call}")).user(format!("topic#{topic};"))
    }

    fn configure<T: Default + Serialize + Send + 'static>(&self, mut call: Call<'static, T>) -> Call<'static, T> {
        let (function, validating) = (self.function, self.caller.validating);
        call = call.policy(function.written.clone());
        if function.validates {
            call = call.validate_async(move |value| {
                let verdict = if json(value).contains(SOUR) { Err("it is sour") } else { Ok(()) };
                async move {
                    pause(validating).await;
                    verdict
                }
            });
        }
        if function.degrades {
            call = call.degrade(|_| T::default());
        }
        if let Some(key) = self.caller.key {
            call = call.idempotency_key(key);
        }
        if function.errand.0.is_empty() {
            return call;
        }
        let (shop, hazard, owner) = (self.world.shop.clone(), self.world.hazard(), self.caller.owner(self.number));
        Visit { shop, hazard, owner, call: self.number, timeout: ms(1_000), retries: function.tool_retries }.equip(call)
    }

    async fn wait_for<T>(&mut self, future: impl Future<Output = T>) -> T {
        let asked = self.world.now();
        let result = future.await;
        if self.world.now() > asked {
            self.waited_until = self.world.now();
        }
        result
    }
}

fn json(value: &impl Serialize) -> String {
    serde_json::to_string(value).unwrap()
}
