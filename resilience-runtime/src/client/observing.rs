//! The methods of the client and its builder that show what calls do.

use std::sync::Arc;

use super::{Client, ClientBuilder, Route, spec_of};
use crate::stats::Stats;
use crate::{Alert, Report};

impl ClientBuilder {
    /// Adds a hook for the report of each call, whether it gave an answer or an error, or its caller dropped it.
    ///
    /// Each hook runs on a thread of its own, outside any async runtime, so it may block, and a panic in it harms no
    /// call. Up to 4,096 reports wait for it; more are dropped, and counted in [`Client::stats`].
    pub fn on_report(mut self, hook: impl Fn(&Report) + Send + Sync + 'static) -> Self {
        self.listeners.on_report.push(Arc::new(hook));
        self
    }

    /// Adds a hook for each [`Alert`]. Alerts are logged through `tracing` with or without one.
    ///
    /// It runs as those of [`on_report`](Self::on_report) do. Up to 1,024 alerts of each kind wait for it.
    ///
    /// ```
    /// use resilience_runtime::Client;
    ///
    /// let client = Client::builder().on_alert(|alert| eprintln!("{alert}")).build()?;
    /// # Ok::<(), resilience_runtime::Error>(())
    /// ```
    pub fn on_alert(mut self, hook: impl Fn(&Alert) + Send + Sync + 'static) -> Self {
        self.listeners.on_alert.push(Arc::new(hook));
        self
    }

    /// Whether spans hold prompts, answers, and the arguments and results of tools. By default they do not.
    pub fn trace_content(mut self, trace: bool) -> Self {
        self.listeners.trace_content = Some(trace);
        self
    }
}

impl Client {
    /// How each function and each model has done since the client was built, with timeouts that would suit.
    ///
    /// The figures cover all tenants. The breakers are those of this client's keys.
    #[must_use]
    pub fn stats(&self) -> Stats {
        let settings = self.settings();
        let config = &settings.config;
        self.state.observer.stats(config, |label| {
            let route = spec_of(config, label).and_then(|spec| Route::new(self, &settings, label, &spec));
            Some(route.ok()?.health.breaker_state())
        })
    }

    /// Waits until the hooks have handled every report and alert so far: in a test, say.
    ///
    /// It waits as long as the slowest hook takes. [`Client::shutdown`] does the same within a limit.
    pub async fn flush_hooks(&self) {
        self.state.observer.flush().await;
    }
}
