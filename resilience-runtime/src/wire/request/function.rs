//! A model as one function asks it, with that function's own effort and body fields.

use std::borrow::Cow;

use resilience_policy::Parameters;
use serde_json::Value;

use super::{Model, token_limit_in};

impl Model {
    /// A copy shares what the model's refusals have taught.
    #[inline]
    pub(in crate::wire) fn for_function(&self, parameters: &Parameters) -> Cow<'_, Self> {
        if parameters.effort.is_none() && parameters.body.is_empty() {
            Cow::Borrowed(self)
        } else {
            Cow::Owned(self.with(parameters))
        }
    }

    fn with(&self, parameters: &Parameters) -> Self {
        let mut model = Self { effort: parameters.effort.or(self.effort), ..self.clone() };
        for (name, json) in parameters.body.iter().filter(|_| !parameters.leaves_out_body(self.body_api)) {
            merge(model.extra.entry(name).or_insert(Value::Null), serde_json::from_str(json).unwrap_or_default());
        }
        Self { token_limit_in_body: token_limit_in(&model.extra), ..model }
    }
}

/// Objects merge, and any other value replaces what was there.
pub(crate) fn merge(known: &mut Value, more: Value) {
    match (known, more) {
        (Value::Object(known), Value::Object(more)) => {
            more.into_iter().for_each(|(name, value)| merge(known.entry(name).or_insert(Value::Null), value));
        }
        (known, more) => *known = more,
    }
}
