//! Tools that write down what they really did, and a model that runs an errand with them.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use fastrand::Rng;
use futures_util::FutureExt as _;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Checked;
use super::hazard::{Hazard, Mishap, Point};
use crate::driver::{BoundTool, NeedsApproval, ToolInfo};
use crate::testing::Reply;
use crate::types::lock;
use crate::{Call, InDoubt, Settlement, Tool, ToolError};

const LOOK: &str = "look";
pub(super) const UNKEYED: &str = "charge";
const KEYED: &str = "ship";

#[derive(Deserialize, Serialize, JsonSchema)]
struct Order {
    step: usize,
    /// Differs in every turn, so that no comparison of arguments can spot a repeat.
    wording: usize,
}

/// A side effect that happened.
#[derive(Clone, Debug)]
pub(super) struct Deed {
    /// The calls that share an owner must not repeat each other's effects.
    pub(super) owner: String,
    pub(super) call: usize,
    pub(super) step: usize,
    /// `None` for the tool that takes none.
    key: Option<String>,
}

#[derive(Clone, Default)]
pub(super) struct Shop(Arc<Mutex<Vec<Deed>>>);

impl Shop {
    pub(super) fn deeds(&self) -> Vec<Deed> {
        lock(&self.0).clone()
    }

    pub(super) fn has_done(&self, owner: &str, step: usize) -> bool {
        lock(&self.0).iter().any(|deed| deed.owner == owner && deed.step == step)
    }

    /// What someone who asks the shop finds out.
    pub(super) fn truth_about(&self, owner: &str, doubt: &InDoubt) -> Settlement {
        let Order { step, .. } = serde_json::from_str(&doubt.arguments).unwrap();
        if self.has_done(owner, step) { Settlement::Happened(receipt(step)) } else { Settlement::DidNotHappen }
    }

    /// An effect ran twice only if both runs had one key, and no two effects had the same.
    pub(super) fn check_nothing_was_repeated(&self) -> Checked {
        let deeds = lock(&self.0);
        for (at, later) in deeds.iter().enumerate() {
            for earlier in &deeds[..at] {
                let same_effect = (&earlier.owner, earlier.step) == (&later.owner, later.step);
                let same_key = later.key.is_some() && earlier.key == later.key;
                ensure!(same_key || !same_effect, "a side effect was repeated: {earlier:?}, then {later:?}");
                ensure!(same_effect || !same_key, "two side effects share a key: {earlier:?} and {later:?}");
            }
        }
        Ok(())
    }
}

/// The context of one call's tools.
pub(super) struct Visit {
    pub(super) shop: Shop,
    pub(super) hazard: Hazard,
    pub(super) owner: String,
    pub(super) call: usize,
    pub(super) timeout: Duration,
    pub(super) retries: u32,
}

impl Visit {
    pub(super) fn equip<T: Send + 'static>(self, call: Call<'_, T>) -> Call<'_, T> {
        let visit = Arc::new(self);
        call.tool_with::<Counter<false, false>, _>(&visit)
            .tool_with::<Counter<true, false>, _>(&visit)
            .tool_with::<Counter<true, true>, _>(&visit)
    }

    async fn pass(&self, point: Point) -> Result<(), ToolError> {
        (self.hazard)(point).await.map_err(|mishap| match mishap {
            Mishap::Failed => ToolError::failed("the line went dead"),
            Mishap::Rejected => ToolError::rejected("not now"),
        })
    }
}

struct Counter<const SIDE_EFFECT: bool, const TAKES_KEY: bool>;

impl<const SIDE_EFFECT: bool, const TAKES_KEY: bool> Tool<Visit> for Counter<SIDE_EFFECT, TAKES_KEY> {
    fn bind(visit: &Arc<Visit>) -> BoundTool {
        let info = ToolInfo {
            needs_approval: NeedsApproval::Never,
            name: if SIDE_EFFECT { effect_name(TAKES_KEY) } else { LOOK },
            description: "Serves a customer.",
            side_effect: SIDE_EFFECT,
            keyed: TAKES_KEY,
            repeatable: false,
            timeout: visit.timeout,
            retries: if SIDE_EFFECT && !TAKES_KEY { 0 } else { visit.retries },
        };
        let visit = Arc::clone(visit);
        BoundTool::new(info, move |Order { step, .. }, key| {
            let visit = Arc::clone(&visit);
            async move {
                visit.pass(Point::BeforeTool).await?;
                if SIDE_EFFECT {
                    let key = TAKES_KEY.then(|| key.to_string());
                    lock(&visit.shop.0).push(Deed { owner: visit.owner.clone(), call: visit.call, step, key });
                }
                visit.pass(Point::AfterTool).await?;
                Ok(if SIDE_EFFECT { receipt(step) } else { "in stock".to_owned() })
            }
            .map(|result: Result<String, _>| result.map(Into::into))
            .boxed()
        })
    }
}

fn effect_name(takes_key: bool) -> &'static str {
    if takes_key { KEYED } else { UNKEYED }
}

fn receipt(step: usize) -> String {
    format!("receipt#{step}")
}

/// The side effects that a model wants to see done: the tool of each step.
#[derive(Clone, Debug, Default)]
pub(super) struct Errand(pub(super) Vec<&'static str>);

impl Errand {
    pub(super) fn draw(rng: &mut Rng, most_steps: usize) -> Self {
        Self((0..rng.usize(1..=most_steps)).map(|_| effect_name(rng.bool())).collect())
    }

    /// Asks for up to `most` of the steps for which the request shows no receipt; `None` when the errand is done.
    ///
    /// The model knows only the transcript, so it asks again for whatever the runtime forgets.
    pub(super) fn next_turn(&self, body: &str, most: usize, wording: usize, rng: &mut Rng) -> Option<Reply> {
        let missing = self.0.iter().enumerate().filter(|(step, _)| !body.contains(&receipt(*step)));
        let mut turn = None;
        for (step, tool) in missing.take(most) {
            let order = Order { step, wording };
            let so_far = turn.unwrap_or_else(|| Reply::text(if rng.bool() { "One moment." } else { "" }));
            let asked = so_far.and_tool_call(tool, &order);
            turn = Some(match rng.u8(..6) {
                0 => asked.and_tool_call(tool, &order),
                1 | 2 => asked.and_tool_call(LOOK, &order),
                _ => asked,
            });
        }
        turn
    }
}
