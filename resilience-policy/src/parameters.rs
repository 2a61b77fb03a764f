//! What a request tells the model beside its prompt.

use crate::Keys;

/// A new parameter is a key, a field here, and a line in each encoder that can send it. Unset ones are not sent.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Parameters {
    pub temperature: Option<f64>,
    pub max_tokens: Option<u32>,
}

impl Parameters {
    pub(crate) fn of(keys: &Keys) -> Self {
        Self { temperature: keys.temperature, max_tokens: keys.max_tokens }
    }

    /// The values as the parts of a digest. Cached answers are stored under it, so a new parameter must add its name
    /// and value only when it is set.
    #[must_use]
    pub fn digest_parts(&self) -> Vec<Option<Vec<u8>>> {
        let Self { temperature, max_tokens } = self;
        vec![temperature.map(|value| value.to_be_bytes().into()), max_tokens.map(|value| value.to_be_bytes().into())]
    }
}

/// So that a request with nothing set can be written with `..Default::default()`.
impl Default for &Parameters {
    fn default() -> Self {
        &Parameters { temperature: None, max_tokens: None }
    }
}
