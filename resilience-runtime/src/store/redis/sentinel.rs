//! What the Sentinels say of their primary.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures_util::stream::FuturesUnordered;
use futures_util::{FutureExt as _, StreamExt as _};
use redis::RedisResult;
use tokio::time::{Instant, timeout_at};

use super::cluster::{Standby, has_flag};
use super::endpoint::{Address, Connection, Endpoint};
use super::link::{Checks, Link};
use crate::types::{Failure, lock};

const REPLY_TIMEOUT: Duration = Duration::from_millis(1500);
/// A Sentinel that has been silent for this long is no longer waited for.
const GONE_AFTER: Duration = Duration::from_secs(5);
/// How long such a Sentinel has once the others have answered.
const GRACE: Duration = Duration::from_millis(250);

pub(super) struct Sentinels {
    name: String,
    members: Vec<Arc<Sentinel>>,
}

struct Sentinel {
    link: Arc<Link>,
    /// When it last answered.
    heard: Mutex<Option<Instant>>,
}

/// The answers of the Sentinels, taken together.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Survey {
    pub(super) primary: Address,
    pub(super) standby: Standby,
    /// Most of them answered, as did all that lately have, and none is about to replace this primary.
    pub(super) is_settled: bool,
}

struct Answer {
    primary: Address,
    /// Each failover raises it.
    epoch: u64,
    is_being_replaced: bool,
    standby: Standby,
}

impl Sentinels {
    pub(super) fn new(name: String, endpoints: impl Iterator<Item = Endpoint>) -> Self {
        let new =
            |endpoint| Arc::new(Sentinel { link: Link::new(endpoint, Checks::default()), heard: Mutex::default() });
        Self { name, members: endpoints.map(new).collect() }
    }

    /// Asks them all, since one that was cut off still names the old primary, and only the one that leads a failover
    /// knows of it at first.
    pub(super) async fn survey(&self) -> Result<Survey, Failure> {
        let start = |sentinel: &Arc<Sentinel>| {
            let is_awaited = lock(&sentinel.heard).is_some_and(|heard| heard.elapsed() < GONE_AFTER);
            // As a task, so that a silent Sentinel's connection reaches its time limit and is replaced.
            let task = tokio::spawn(ask(Arc::clone(sentinel), self.name.clone()));
            (is_awaited, task.map(move |outcome| (is_awaited, outcome)))
        };
        let (awaited, mut asking): (Vec<_>, FuturesUnordered<_>) = self.members.iter().map(start).unzip();
        let mut missing = awaited.into_iter().filter(|is_awaited| *is_awaited).count();
        let (mut answers, mut causes, mut until) = (Vec::new(), Vec::new(), Instant::now() + 2 * REPLY_TIMEOUT);
        while let Ok(Some((is_awaited, Ok(outcome)))) = timeout_at(until, asking.next()).await {
            match outcome {
                Ok(answer) => {
                    answers.push(answer);
                    missing -= usize::from(is_awaited);
                }
                Err(failure) => causes.push(failure.message),
            }
            if missing == 0 && !answers.is_empty() {
                until = until.min(Instant::now() + GRACE);
            }
        }
        let survey = combine(&answers, self.members.len())
            .ok_or_else(|| Failure::store(format!("no Sentinel names the primary: {}", causes.join("; "))))?;
        Ok(Survey { is_settled: survey.is_settled && missing == 0, ..survey })
    }
}

fn combine(answers: &[Answer], asked: usize) -> Option<Survey> {
    let latest = answers.iter().max_by_key(|answer| answer.epoch)?;
    let primary = latest.primary.clone();
    let agreeing = || answers.iter().filter(|answer| answer.primary == primary);
    let standby = Standby {
        known: agreeing().map(|answer| answer.standby.known).max()?,
        promotable: agreeing().map(|answer| answer.standby.promotable).max()?,
    };
    let is_disputed = answers.iter().any(|answer| answer.primary != primary && answer.epoch == latest.epoch);
    let is_settled = 2 * agreeing().count() > asked && !is_disputed && !agreeing().any(|a| a.is_being_replaced);
    Some(Survey { primary, standby, is_settled })
}

async fn ask(sentinel: Arc<Sentinel>, name: String) -> Result<Answer, Failure> {
    let link = &sentinel.link;
    let answer = link.read(REPLY_TIMEOUT, |connection| question(connection, &name)).await?;
    let unknown = || link.endpoint.failure(format_args!("this Sentinel watches no primary named `{name}`"));
    answer.ok_or_else(unknown).inspect(|_| *lock(&sentinel.heard) = Some(Instant::now()))
}

async fn question(connection: Arc<Connection>, name: &str) -> RedisResult<Option<Answer>> {
    type Fields = HashMap<String, String>;
    let command = |verb: &str| redis::cmd("SENTINEL").arg(verb).arg(name).clone();
    let field = |fields: &Fields, name: &str| fields.get(name).cloned().unwrap_or_default();
    // The epoch is read before the address, so that a failover in between cannot give the old address the new epoch.
    let state = connection.query::<Fields>(&command("MASTER")).await;
    let address = connection.query::<Option<(String, u16)>>(&command("GET-MASTER-ADDR-BY-NAME")).await?;
    let Some((host, port)) = address else { return Ok(None) };
    let (state, replicas) = (state?, connection.query::<Vec<Fields>>(&command("REPLICAS")).await?);
    // After a promotion, the flags are the old primary's until every replica has been told.
    let is_current = field(&state, "ip") == host && field(&state, "port") == port.to_string();
    let is_promotable = |replica: &&Fields| {
        !has_flag(&field(replica, "flags"), &["s_down", "disconnected"]) && field(replica, "slave-priority") != "0"
    };
    Ok(Some(Answer {
        primary: Address { host, port },
        epoch: field(&state, "config-epoch").parse().unwrap_or_default(),
        is_being_replaced: is_current && has_flag(&field(&state, "flags"), &["o_down", "failover_in_progress"]),
        standby: Standby { known: replicas.len(), promotable: replicas.iter().filter(is_promotable).count() },
    }))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_latest_primary_wins_and_is_settled_by_a_majority() {
        let answer = |port, epoch, is_being_replaced| Answer {
            primary: Address { host: "host".into(), port },
            epoch,
            is_being_replaced,
            standby: Standby::default(),
        };
        for (answers, expected) in [
            (vec![], None),
            (vec![answer(1, 0, false)], Some((1, false))),
            (vec![answer(1, 0, false), answer(1, 0, false)], Some((1, true))),
            (vec![answer(1, 0, false), answer(1, 0, false), answer(1, 0, true)], Some((1, false))),
            (vec![answer(1, 0, false), answer(2, 1, false), answer(1, 0, false)], Some((2, false))),
            (vec![answer(2, 0, false), answer(1, 0, false), answer(1, 0, false)], Some((1, false))),
            (vec![answer(2, 1, false), answer(2, 1, false), answer(1, 0, true)], Some((2, true))),
        ] {
            assert_eq!(combine(&answers, 3).map(|survey| (survey.primary.port, survey.is_settled)), expected);
        }
    }
}
