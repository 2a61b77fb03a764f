//! Makes sure that a call has its report, also when its caller drops it.

use std::borrow::Borrow;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::tenant::TenantPermits;
use super::{CallState, Job};
use crate::types::{Failure, Report};

/// Holds a call's state, and reports the call as dropped unless something else has taken over its report.
///
/// It must outlive the futures that work on that state, so that their attempts have ended by then.
pub(super) struct Record<J: Borrow<Job>> {
    pub(super) job: J,
    pub(super) call_state: CallState,
    /// A copy of the state has gone back to the caller.
    is_claimed: AtomicBool,
    permits: Option<Box<TenantPermits>>,
}

impl<J: Borrow<Job>> Record<J> {
    pub(super) fn new(job: J, call_state: CallState) -> Self {
        Self { job, call_state, is_claimed: AtomicBool::new(false), permits: None }
    }

    /// Takes the call's share of its tenant's limits, and keeps it until the call's usage is known.
    pub(super) async fn enter_tenant_limits(&mut self) -> Result<(), Failure> {
        self.permits = Some(TenantPermits::acquire(self.job.borrow(), &mut self.call_state).await?);
        Ok(())
    }

    /// The state, for a caller who will see to the report.
    pub(super) fn claim(&self) -> CallState {
        self.is_claimed.store(true, Relaxed);
        self.call_state.clone()
    }

    #[cold]
    fn report_dropped(&mut self) {
        let job = self.job.borrow();
        self.call_state.add_dropped_attempts(job);
        job.observed().finished(&Report { dropped: true, ..self.call_state.take_report(job, None, false) });
    }
}

impl<J: Borrow<Job>> Drop for Record<J> {
    #[inline]
    fn drop(&mut self) {
        if self.call_state.owes_report && !*self.is_claimed.get_mut() {
            self.report_dropped();
        }
        if let Some(permits) = &mut self.permits {
            permits.settle(self.call_state.report.usage);
        }
    }
}
