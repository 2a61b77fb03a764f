//! Puts a fake under a client.

use super::FakeModel;
use crate::client::spec_of;
use crate::{ClientBuilder, Model};

impl From<&FakeModel> for Model {
    /// A model in memory that speaks Chat Completions, and is named after its alias.
    fn from(fake: &FakeModel) -> Self {
        Self { transport: Some(fake.transport()), ..Self::new("openai", "").chat_api() }
    }
}

impl ClientBuilder {
    /// Answers for `model` from a fake, in memory and with no key.
    ///
    /// A model of the file, or a `"provider/name"`, keeps its protocol and its settings. Any other alias is added.
    /// A client with a fake keeps its journals in memory, unless a store is written.
    pub fn fake(mut self, model: &str, fake: &FakeModel) -> Self {
        if spec_of(&self.config, model).is_err() {
            return self.model(model, fake);
        }
        self.additions.transports.insert(model.to_owned(), fake.transport());
        self
    }
}
