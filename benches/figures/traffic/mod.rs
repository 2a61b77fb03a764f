//! Ordinary trouble under traffic: how many calls the defaults answer, beside a plain client with two retries.

mod callers;
mod nginx;
mod relay;
mod situations;

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result};
use futures_util::future::try_join_all;
use resilience_runtime::testing::{FakeModel, Server};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use serde::{Deserialize, Serialize};
use tokio::time::{Instant, sleep};

use self::callers::{Caller, Kind};
use self::nginx::Nginx;
use self::relay::Relay;
use self::situations::{Judged, SITUATIONS, Situation, Trouble};
use crate::rig::child::{self, Child};
use crate::rig::{Bound, Figures, on_all_cores, paced};

pub const ROLE: &str = "traffic-client";
const OPEN_FILES: u64 = 8_000;

#[derive(Clone, Copy, Serialize, Deserialize)]
struct Tally {
    calls: usize,
    answered: usize,
    requests: usize,
}

pub fn run(figures: &mut Figures) -> Result<()> {
    setrlimit(Resource::Nofile, Rlimit { current: Some(OPEN_FILES), ..getrlimit(Resource::Nofile) })?;
    let certificates = nginx::certificates()?;
    // The calls are made by a child, since the authority to trust is named in the environment.
    let folder = certificates.as_ref().map(|folder| folder.path());
    let mut command = child::command(&[], ROLE, &folder)?;
    command.envs(folder.map(|folder| ("SSL_CERT_FILE", folder.join(nginx::AUTHORITY))));
    let tallies: Vec<Option<(Tally, Tally)>> = Child::start(&mut command)?.receive()?;

    for (Situation { name, judged, .. }, tallies) in SITUATIONS.iter().zip(tallies) {
        let Some((ours, plain)) = tallies else {
            println!("  {name}: SKIPPED, since it needs nginx and openssl");
            continue;
        };
        let (value, bound, what, theirs) = match *judged {
            Judged::Answers { margin, .. } => {
                (ours.answered, Bound::AtLeast(plain.answered.saturating_sub(margin) as f64), "answers", plain.answered)
            }
            Judged::Requests { most } => (ours.requests, Bound::AtMost(most as f64), "requests", plain.requests),
        };
        let detail = format!("{what} for {} calls; the plain client: {theirs}", ours.calls);
        figures.check(name, value as f64, bound, &detail);
    }
    Ok(())
}

/// Runs every situation for both clients, all at once.
pub fn measure(certificates: Option<PathBuf>) -> Result<()> {
    child::end_with_parent();
    child::end_if_hung();
    let tallies = on_all_cores(async {
        let mut pairs = Vec::new();
        // Setting up blocks, so all of it comes before any clock starts.
        for situation in &SITUATIONS {
            let ours = Run::prepare(situation, Kind::Ours, certificates.as_ref()).await?;
            pairs.push(ours.zip(Run::prepare(situation, Kind::Plain, certificates.as_ref()).await?));
        }
        try_join_all(pairs.into_iter().map(compare)).await
    })?;
    child::report(&tallies)
}

async fn compare(pair: Option<(Run, Run)>) -> Result<Option<(Tally, Tally)>> {
    let Some((ours, plain)) = pair else { return Ok(None) };
    tokio::try_join!(ours.tally(), plain.tally()).map(Some)
}

/// One client in one situation, with a provider of its own.
struct Run {
    situation: &'static Situation,
    caller: Caller,
    provider: FakeModel,
    _server: Server,
    front: Option<(Nginx, Relay)>,
}

impl Run {
    /// `None` if the situation needs nginx and there is none.
    async fn prepare(
        situation: &'static Situation,
        kind: Kind,
        certificates: Option<&PathBuf>,
    ) -> Result<Option<Self>> {
        let provider = FakeModel::new([situations::brief_answer()]);
        let server = provider.listen().await?;
        let (base_url, front) = match (&situation.front, certificates) {
            (None, _) => (server.base_url(), None),
            (Some(_), None) => return Ok(None),
            (Some(front), Some(certificates)) => {
                let nginx = Nginx::start(certificates, &server.origin(), front.directives).await?;
                let relay = Relay::start(nginx.address, front.delay).await?;
                (format!("https://{}/v1", relay.address), Some((nginx, relay)))
            }
        };
        Ok(Some(Self { situation, caller: Caller::new(kind, &base_url)?, provider, _server: server, front }))
    }

    async fn tally(self) -> Result<Tally> {
        let Situation { name, calls, span, reply, ref front, ref judged, .. } = *self.situation;
        let warm = paced(10, Duration::ZERO, |_| self.caller.clone().call()).await;
        warm.into_iter().collect::<Result<()>>().with_context(|| format!("{name}: before the trouble began"))?;

        let (start, earlier) = (Instant::now(), self.provider.hits());
        self.provider.script_fn(move |_| reply(start.elapsed()));
        let trouble = async {
            match (front.as_ref().map(|front| front.trouble), &self.front) {
                (Some(Trouble::ResetAfter(wait)), Some((_, relay))) => {
                    sleep(wait).await;
                    relay.reset();
                }
                (Some(Trouble::Forgotten), Some((_, relay))) => relay.forget(),
                _ => {}
            }
        };
        let call = |number| {
            let answering = self.caller.clone().call();
            async move { (span * number / calls, answering.await.is_ok()) }
        };
        let ((), mut outcomes) = tokio::join!(trouble, paced(calls, span, call));
        if let Judged::Answers { from, .. } = judged {
            outcomes.retain(|(started, _)| started >= from);
        }
        let answered = outcomes.iter().filter(|(_, is_answered)| *is_answered).count();
        Ok(Tally { calls: outcomes.len(), answered, requests: self.provider.hits() - earlier })
    }
}
