//! A runtime of the store's own. Connections then outlive any runtime that uses them, and an application that is
//! merely busy keeps no transaction open.

use std::sync::Mutex;

use futures_util::future::BoxFuture;
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use tokio::sync::oneshot;
use tokio_util::task::TaskTracker;

use crate::types::lock;

type Task = BoxFuture<'static, ()>;

/// Starts on first use. Tasks begin in the order that they were sent, and finish even after this is dropped.
#[derive(Default)]
pub(super) struct IoThread(Mutex<Option<UnboundedSender<Task>>>);

impl IoThread {
    /// `None` if the thread or its runtime could not be started. The next use tries again.
    pub(super) async fn run<T: Send + 'static>(&self, work: impl Future<Output = T> + Send + 'static) -> Option<T> {
        let (reply, outcome) = oneshot::channel();
        self.spawn(Box::pin(async move { drop(reply.send(work.await)) }));
        outcome.await.ok()
    }

    fn spawn(&self, task: Task) {
        let mut queue = lock(&self.0);
        if queue.as_ref().is_none_or(UnboundedSender::is_closed) {
            let (sender, tasks) = unbounded_channel();
            let started = std::thread::Builder::new().name("resilience-postgres".into()).spawn(|| serve(tasks));
            *queue = started.ok().map(|_| sender);
        }
        if let Some(queue) = &*queue {
            _ = queue.send(task);
        }
    }
}

fn serve(mut tasks: UnboundedReceiver<Task>) -> std::io::Result<()> {
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(async {
        let running = TaskTracker::new();
        while let Some(task) = tasks.recv().await {
            running.spawn(task);
        }
        running.close();
        running.wait().await;
    });
    Ok(())
}
