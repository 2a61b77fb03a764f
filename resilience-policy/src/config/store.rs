//! The `[store]` table.

use std::time::Duration;

#[derive(Clone, PartialEq, Eq)]
pub struct StoreSpec {
    pub url: Option<String>,
    pub url_env: Option<String>,
    /// A PEM file of authorities to trust beside the system's.
    pub ca_file: Option<String>,
    /// Keeps applications apart on one server.
    pub prefix: String,
    pub lease: Duration,
    pub retention: Duration,
    /// Side effects may run on a Redis that can lose its data.
    pub allow_volatile: bool,
    /// The size at which the `memory` store refuses new keys.
    pub memory_bytes: usize,
}

impl Default for StoreSpec {
    fn default() -> Self {
        Self {
            url: None,
            url_env: None,
            ca_file: None,
            prefix: "resilience".to_owned(),
            lease: Duration::from_secs(10),
            retention: Duration::from_secs(7 * 24 * 60 * 60),
            allow_volatile: false,
            memory_bytes: 256 << 20,
        }
    }
}

impl std::fmt::Debug for StoreSpec {
    // A URL given in code may hold a password.
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("StoreSpec")
            .field("url_env", &self.url_env)
            .field("prefix", &self.prefix)
            .finish_non_exhaustive()
    }
}
