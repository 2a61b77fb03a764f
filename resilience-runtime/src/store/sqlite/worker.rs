//! The thread that owns the connection. Operations run in the order they were sent, whole or not at all, whether or
//! not anyone still waits for them. Those that queue up share one commit.

use std::collections::VecDeque;
use std::path::PathBuf;
use std::sync::Mutex;
use std::sync::mpsc::{Receiver, Sender, channel};
use std::time::{Duration, Instant, SystemTime};

use tokio::sync::oneshot;

use super::file::{File, Trouble};
use super::table::Tables;
use crate::store::rules::{Ledger, Terms, millis};
use crate::types::{Failure, lock};

const LOCK_WAIT: Duration = Duration::from_secs(2);
/// Bounds how long other processes are kept from the lock.
const BATCH: usize = 128;

pub(super) struct Worker {
    path: PathBuf,
    terms: Terms,
    /// The thread starts on first use, and ends once this is dropped and its queue is empty.
    queue: Mutex<Option<Sender<Queued>>>,
}

impl Worker {
    pub(super) fn new(path: PathBuf, terms: Terms) -> Self {
        Self { path, terms, queue: Mutex::default() }
    }

    /// `work` may run more than once, but only its last run is committed.
    pub(super) async fn run<T: Send + 'static>(
        &self,
        work: impl Fn(&mut Ledger<'_, Tables<'_>>) -> Result<T, Failure> + Send + 'static,
    ) -> Result<T, Failure> {
        let (reply, outcome) = oneshot::channel();
        self.send(Queued { job: Box::new(Operation { work, value: None, reply }), at: Instant::now() });
        let outcome = outcome.await.unwrap_or_else(|_| Err(Failure::store("its thread could not be started")));
        outcome.map_err(|cause| Failure::store(format!("SQLite store {}: {}", self.path.display(), cause.message)))
    }

    fn send(&self, queued: Queued) {
        let mut queue = lock(&self.queue);
        if queue.is_none() {
            let (sender, receiver) = channel();
            let thread = Thread { path: self.path.clone(), terms: self.terms, file: None };
            let started = std::thread::Builder::new().name("resilience-sqlite".into()).spawn(|| thread.serve(receiver));
            *queue = started.ok().map(|_| sender);
        }
        queue.take_if(|sender| sender.send(queued).is_err());
    }
}

struct Queued {
    job: Box<dyn Job>,
    at: Instant,
}

trait Job: Send {
    fn run(&mut self, ledger: &mut Ledger<'_, Tables<'_>>) -> Result<(), Failure>;
    /// Called once the fate of the transaction is known.
    fn reply(self: Box<Self>, committed: Result<(), Failure>);
}

struct Operation<F, T> {
    work: F,
    value: Option<T>,
    reply: oneshot::Sender<Result<T, Failure>>,
}

impl<F, T: Send> Job for Operation<F, T>
where
    F: Fn(&mut Ledger<'_, Tables<'_>>) -> Result<T, Failure> + Send,
{
    fn run(&mut self, ledger: &mut Ledger<'_, Tables<'_>>) -> Result<(), Failure> {
        self.value = Some((self.work)(ledger)?);
        Ok(())
    }

    fn reply(self: Box<Self>, committed: Result<(), Failure>) {
        let Self { value, reply, .. } = *self;
        if let Some(outcome) = committed.map(|()| value).transpose() {
            let _ = reply.send(outcome);
        }
    }
}

struct Thread {
    path: PathBuf,
    terms: Terms,
    file: Option<File>,
}

impl Thread {
    fn serve(mut self, receiver: Receiver<Queued>) {
        while let Ok(first) = receiver.recv() {
            self.drain(VecDeque::from([first]), &receiver);
        }
        if let Some(file) = self.file {
            file.close();
        }
    }

    fn drain(&mut self, mut pending: VecDeque<Queued>, receiver: &Receiver<Queued>) {
        let mut locked_since = None;
        // How many must run singly, so that the one that spoiled their batch fails alone.
        let mut suspects = 0_usize;
        loop {
            pending.extend(receiver.try_iter());
            let count = pending.len().min(if suspects > 0 { 1 } else { BATCH });
            if count == 0 {
                return;
            }
            let committed = match self.commit(pending.range_mut(..count)) {
                Ok(()) => Ok(()),
                Err(Trouble::Failed(_)) if count > 1 => {
                    suspects = count;
                    continue;
                }
                Err(Trouble::Failed(failure)) => Err(failure),
                Err(Trouble::Locked) => {
                    wait_for_lock(&mut pending, *locked_since.get_or_insert_with(Instant::now));
                    continue;
                }
            };
            locked_since = None;
            suspects = suspects.saturating_sub(1);
            pending.drain(..count).for_each(|queued| queued.job.reply(committed.clone()));
        }
    }

    fn commit<'a>(&mut self, mut batch: impl Iterator<Item = &'a mut Queued>) -> Result<(), Trouble> {
        let file = match &mut self.file {
            Some(file) => file,
            closed => closed.insert(File::open(&self.path)?),
        };
        let outcome = file.transact(|connection| {
            let now = millis(SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default());
            let mut ledger = Ledger { table: &mut Tables(connection), terms: self.terms, now };
            batch.try_for_each(|queued| queued.job.run(&mut ledger))
        });
        // Opening afresh is how a repaired or replaced file gets noticed.
        if let Err(Trouble::Failed(_)) = outcome {
            self.file = None;
        }
        outcome
    }
}

/// Fails those that the lock has held up for too long, and pauses. Time spent behind our own work does not count.
fn wait_for_lock(pending: &mut VecDeque<Queued>, locked_since: Instant) {
    while let Some(queued) = pending.pop_front_if(|queued| queued.at.max(locked_since).elapsed() >= LOCK_WAIT) {
        let message = format!(
            "the database stayed locked for {}; end the transaction that holds it",
            resilience_policy::show_duration(LOCK_WAIT)
        );
        queued.job.reply(Err(Failure::store(message)));
    }
    // Short and even: with a growing pause, a busy neighbour would starve us.
    std::thread::sleep(Duration::from_millis(1));
}
