//! The caller's own names for its calls.

use std::fmt::Display;
use std::sync::Arc;

use super::Client;
use crate::observe::Labels;
use crate::types::Failure;

/// In all names and values together. They are copied into each report.
const MOST_BYTES: usize = 8 << 10;

impl Client {
    /// This client with a label, such as a request id or a user id, on each call that it makes or has in its scope.
    ///
    /// Labels reach the call's report, its span, interceptors and nested calls, and never a metric or a provider. An inner
    /// scope adds its labels to those of the outer. With over 8 KiB of them, a call is `config`.
    ///
    /// ```
    /// # use resilience_runtime::{Client, Error};
    /// # async fn handle(client: &Client, id: u64) -> Result<(), Error> {
    /// let answer = client.label("request_id", id).call::<String>("hello").send().await?;
    /// assert_eq!(answer.report.labels["request_id"], id.to_string());
    /// # Ok(()) }
    /// ```
    #[must_use]
    pub fn label(&self, name: impl Into<String>, value: impl Display) -> Self {
        let mut client = self.clone();
        client.labels_mut().insert(name.into(), value.to_string());
        client
    }

    /// Adds the labels of an enclosing scope, where this client has none of the same name.
    #[inline]
    pub(crate) fn inherit_labels(&mut self, scope: Option<&Self>) {
        for (name, value) in scope.and_then(Self::labels).into_iter().flatten() {
            if self.labels().is_none_or(|own| !own.contains_key(name)) {
                self.labels_mut().insert(name.clone(), value.clone());
            }
        }
    }

    #[inline]
    pub(crate) fn labels(&self) -> Option<&Labels> {
        self.tenant.as_ref().map(|tenant| &tenant.labels)
    }

    fn labels_mut(&mut self) -> &mut Labels {
        &mut Arc::make_mut(self.tenant.get_or_insert_default()).labels
    }

    #[inline]
    pub(crate) fn check_labels(&self) -> Result<(), Failure> {
        let Some(labels) = self.labels() else { return Ok(()) };
        let bytes: usize = labels.iter().map(|(name, value)| name.len() + value.len()).sum();
        if bytes > MOST_BYTES {
            return Err(Failure::config(format!(
                "the labels have {bytes} bytes, over the limit of 8 KiB; shorten them"
            )));
        }
        Ok(())
    }

    /// The labels for the report of a call that was refused, perhaps for their size.
    pub(super) fn labels_within_limit(&self) -> Labels {
        self.labels().filter(|_| self.check_labels().is_ok()).cloned().unwrap_or_default()
    }
}
