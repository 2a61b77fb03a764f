use std::collections::VecDeque;
use std::sync::{Arc, Mutex};
use std::{fmt, io, mem};

use super::playback::Playback;
use super::reply::Content;
use super::{Reply, Request, Server, staging};
use crate::types::lock;

const MOST_RECORDED: usize = 4096;
const MOST_RECORDED_BYTES: usize = 64 << 20;

/// A provider that follows a script and records what it is asked. Clones share the script and the record.
#[derive(Clone)]
pub struct FakeModel(Arc<Mutex<State>>);

#[derive(Default)]
struct State {
    script: Script,
    record: VecDeque<Request>,
    recorded_bytes: usize,
    hits: usize,
    open: usize,
    peak: usize,
}

#[derive(Clone, Default)]
enum Script {
    #[default]
    Empty,
    List {
        replies: Arc<[Reply]>,
        first_hit: usize,
    },
    Function(Arc<dyn Fn(&Request) -> Reply + Send + Sync>),
}

impl FakeModel {
    /// Gives the n-th request the n-th reply, and repeats the last. With no replies, every request gets a 500.
    pub fn new(replies: impl IntoIterator<Item = Reply>) -> Self {
        let fake = Self(Arc::default());
        fake.script(replies);
        fake
    }

    /// Asks the function for each reply.
    pub fn from_fn(reply: impl Fn(&Request) -> Reply + Send + Sync + 'static) -> Self {
        let fake = Self(Arc::default());
        fake.script_fn(reply);
        fake
    }

    /// Replaces the script: the next request gets the first of these replies. The record is kept.
    pub fn script(&self, replies: impl IntoIterator<Item = Reply>) {
        let replies = replies.into_iter().collect();
        self.replace_script(|first_hit| Script::List { replies, first_hit });
    }

    /// Replaces the script with a function. The record is kept.
    pub fn script_fn(&self, reply: impl Fn(&Request) -> Reply + Send + Sync + 'static) {
        self.replace_script(|_| Script::Function(Arc::new(reply)));
    }

    /// The requests so far, oldest first. Only the latest 4,096 are kept, or fewer if their bodies pass 64 MiB.
    pub fn requests(&self) -> Vec<Request> {
        lock(&self.0).record.iter().cloned().collect()
    }

    /// How many requests have arrived in all.
    pub fn hits(&self) -> usize {
        lock(&self.0).hits
    }

    /// How many replies are in progress: neither sent in full nor abandoned by the client.
    pub fn open(&self) -> usize {
        lock(&self.0).open
    }

    /// The most replies that were ever in progress at once.
    pub fn peak(&self) -> usize {
        lock(&self.0).peak
    }

    /// Serves the script over HTTP on a free loopback port, until the [`Server`] is dropped.
    ///
    /// Use real time with it: a paused clock jumps ahead whenever a task waits on a socket.
    pub async fn listen(&self) -> io::Result<Server> {
        Server::start(self.clone())
    }

    /// Records the request, and stages the reply that the script has for it.
    pub(super) fn receive(&self, request: Request) -> Playback {
        let (script, hit) = lock(&self.0).admit(request.clone());
        let open = Open(self.clone());
        // Outside the lock, so that a script's function may look at its own fake.
        let reply = script.reply(&request, hit);
        Playback::new(staging::stage(&reply, &request, hit), request.at(), open)
    }

    fn replace_script(&self, from_hit: impl FnOnce(usize) -> Script) {
        let mut state = lock(&self.0);
        let script = from_hit(state.hits);
        let old = mem::replace(&mut state.script, script);
        // What the old function captured may use this fake as it drops.
        drop((state, old));
    }
}

impl fmt::Debug for FakeModel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("FakeModel").field("hits", &self.hits()).field("open", &self.open()).finish_non_exhaustive()
    }
}

impl State {
    /// Returns the script in force, and the request's number from 0.
    fn admit(&mut self, request: Request) -> (Script, usize) {
        self.recorded_bytes += request.body().len();
        while (self.record.len() >= MOST_RECORDED || self.recorded_bytes > MOST_RECORDED_BYTES)
            && let Some(oldest) = self.record.pop_front()
        {
            self.recorded_bytes -= oldest.body().len();
        }
        self.record.push_back(request);
        self.open += 1;
        self.peak = self.peak.max(self.open);
        self.hits += 1;
        (self.script.clone(), self.hits - 1)
    }
}

impl Script {
    fn reply(&self, request: &Request, hit: usize) -> Reply {
        let scripted = match self {
            Self::Empty => None,
            Self::List { replies, first_hit } => replies.get(hit - first_hit).or(replies.last()).cloned(),
            Self::Function(reply) => Some(reply(request)),
        };
        scripted.unwrap_or_else(|| {
            Reply::of(Content::Mistake(500, "FakeModel: the script is empty; give it at least one Reply".into()))
        })
    }
}

/// Counts one reply as in progress while it lives.
pub(super) struct Open(FakeModel);

impl Drop for Open {
    fn drop(&mut self) {
        lock(&self.0.0).open -= 1;
    }
}
