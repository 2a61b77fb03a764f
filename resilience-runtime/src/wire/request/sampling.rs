//! `top_p`, `stop` and `seed`: what a model takes of them, and their fields in each protocol.

use resilience_policy::{Api, Parameters};

use super::Json;
use crate::types::{Adaptation, Adaptations};
use crate::wire::capabilities::Capabilities;

/// Every provider takes this many. The driver cuts the answer at the others.
const MOST_STOPS: usize = 4;

#[derive(Default)]
pub(super) struct Sampling {
    top_p: Option<f64>,
    stop: Vec<String>,
    seed: Option<(&'static str, u32)>,
}

impl Sampling {
    /// `None` if the function sets none of them.
    #[inline]
    pub(super) fn new(
        written: &Parameters,
        model: &Capabilities,
        is_thinking: bool,
        has_temperature: bool,
        adaptations: &mut Adaptations,
    ) -> Option<Box<Self>> {
        if written.top_p.is_none() && written.stop.is_empty() && written.seed.is_none() {
            return None;
        }
        let takes_top_p = model.top_p
            && model.facts.takes_temperature(is_thinking)
            && (model.top_p_with_temperature || !has_temperature);
        // Claude refuses a sequence of white space alone.
        let is_taken =
            |sequence: &&String| model.stop && !(model.rules == Api::Anthropic && sequence.trim().is_empty());
        let this = Self {
            top_p: written.top_p.filter(|_| takes_top_p),
            stop: written.stop.iter().filter(is_taken).take(MOST_STOPS).cloned().collect(),
            seed: model.seed.zip(written.seed),
        };
        adaptations.add_if(this.top_p != written.top_p, Adaptation::TopPLeftOut);
        adaptations.add_if(this.stop != written.stop, Adaptation::StopLeftOut);
        adaptations.add_if(this.seed.is_none() && written.seed.is_some(), Adaptation::SeedLeftOut);
        Some(Box::new(this))
    }

    /// Writes them into the object that holds the temperature.
    pub(super) fn encode(&self, api: Api, json: &mut Json) {
        let (top_p, stop) = match api {
            Api::Chat | Api::Responses => (r#""top_p":"#, r#""stop":"#),
            Api::Anthropic => (r#""top_p":"#, r#""stop_sequences":"#),
            Api::Gemini | Api::Converse => (r#""topP":"#, r#""stopSequences":"#),
        };
        json.optional(top_p, self.top_p).optional(stop, Some(&self.stop).filter(|stop| !stop.is_empty()));
        if let Some((field, seed)) = self.seed {
            json.next(field).value(&seed);
        }
    }
}
