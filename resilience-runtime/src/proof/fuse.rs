//! Stops a process at its n-th point, in one of several ways.

use std::future::pending;
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use futures_util::FutureExt as _;
use tokio::sync::Notify;
use tokio::time::{Instant, sleep, sleep_until};

use super::hazard::{Hazard, Mishap, Point};
use super::ms;
use super::shop::Shop;
use crate::types::lock;

/// Long enough for the lease to be renewed while some tools run.
const TOOL_TIME: Duration = ms(2_000);

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Stop {
    /// The process is gone: it writes nothing more, and releases nothing.
    Death,
    /// The caller drops the call, and the process lives on.
    Cancellation,
    /// This one write or tool run gives an error.
    Blip,
    /// Every write from here on gives an error.
    Outage,
    /// The process freezes for longer than its lease, and then goes on.
    Stall,
}

pub(super) const STOPS: [Stop; 4] = [Stop::Death, Stop::Cancellation, Stop::Blip, Stop::Outage];
const STALL: Duration = ms(100_000);

pub(super) struct Fuse {
    pub(super) stop: Option<(usize, Stop)>,
    pub(super) shop: Shop,
    /// Each point so far, with the number of effects that had happened by then.
    pub(super) passed: Mutex<Vec<(Point, usize)>>,
    pub(super) abandon: Notify,
    pub(super) stalled: Notify,
    stalled_until: OnceLock<Instant>,
}

impl Fuse {
    pub(super) fn new(stop: Option<(usize, Stop)>, shop: Shop) -> Arc<Self> {
        let (abandon, stalled) = (Notify::new(), Notify::new());
        Arc::new(Self { stop, shop, passed: Mutex::default(), abandon, stalled, stalled_until: OnceLock::new() })
    }

    pub(super) fn hazard(self: &Arc<Self>) -> Hazard {
        let fuse = Arc::clone(self);
        Arc::new(move |point| Arc::clone(&fuse).pass(point).boxed())
    }

    async fn pass(self: Arc<Self>, point: Point) -> Result<(), Mishap> {
        let here = {
            let mut passed = lock(&self.passed);
            passed.push((point, self.shop.deeds().len()));
            passed.len() - 1
        };
        match self.stop {
            Some((at, Stop::Death)) if here >= at => {
                self.abandon.notify_one();
                pending().await
            }
            Some((at, Stop::Cancellation)) if here == at => {
                self.abandon.notify_one();
                sleep(ms(1)).await;
            }
            Some((at, Stop::Blip)) if here == at => return Err(Mishap::Failed),
            Some((at, Stop::Outage)) if here >= at && point.is_in_store() => return Err(Mishap::Failed),
            Some((at, Stop::Stall)) if here >= at => {
                let until = *self.stalled_until.get_or_init(|| Instant::now() + STALL);
                self.stalled.notify_one();
                sleep_until(until).await;
            }
            _ => {}
        }
        if point == Point::AfterTool {
            sleep(TOOL_TIME).await;
        }
        Ok(())
    }
}
