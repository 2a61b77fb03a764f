//! A call in a rehearsal.

use std::sync::Arc;

use super::Job;
use crate::client::Rehearsal;

impl Job {
    #[cold]
    pub(crate) fn rehearsed(mut self, rehearsal: &Arc<Rehearsal>) -> Self {
        let named = self.client_was_named.then_some(&self.client);
        self.tools.iter_mut().for_each(|tool| tool.rehearse(rehearsal, named.cloned()));
        let (client, plan) = rehearsal.redirect(&self.client, &self.plan);
        // With its key, every call after the first would be a replay.
        Self { client, plan, key: None, ..self }
    }
}
