//! Calls from code that is not async.

use std::sync::OnceLock;
use std::thread;

use tokio::runtime::{Builder, Handle, Runtime};
use tracing::Instrument as _;
use tracing::instrument::WithSubscriber as _;

use crate::client::{Inherited, is_within_call, within_call};
use crate::driver::keeping_interceptor_depth;
use crate::{Error, ErrorKind};

/// A call itself runs on its caller's thread. These serve the timers, the sockets, streams and side effects.
const WORKERS: usize = 2;

/// Waits for any future of this crate, from code that is not async: a builder's call, a stream's next event, or
/// [`Client::shutdown`](crate::Client::shutdown). An attribute on a plain `fn` does this by itself.
///
/// ```
/// use resilience_runtime::{Client, Error, block_on};
///
/// fn greet(client: &Client) -> Result<String, Error> {
///     Ok(block_on(client.call("Say hello.").send())?.value)
/// }
/// ```
///
/// It works from any number of threads, and the future stays in the caller's scope. It uses a Tokio runtime of this
/// crate's, which the first blocking call starts. Inside another runtime it works too, but holds up that thread's other
/// tasks.
///
/// # Panics
///
/// If the system has no thread or descriptor left for that runtime.
pub fn block_on<F: Future<Output: Send> + Send>(future: F) -> F::Output {
    try_block_on(future).unwrap_or_else(|error| panic!("{error}"))
}

pub(crate) fn try_block_on<F: Future<Output: Send> + Send>(future: F) -> Result<F::Output, Error> {
    let runtime = runtime()?;
    let Ok(enclosing) = Handle::try_current() else { return Ok(runtime.block_on(future)) };
    // Tokio does not nest runtimes, and leaves some wake-ups to this thread's scheduler, which is about to stand still.
    // So the future moves to a thread of its own, with all that it would have inherited here.
    let future = keeping_interceptor_depth(Inherited::current().around(Box::pin(future)));
    let (future, is_nested) = (future.in_current_span().with_current_subscriber(), is_within_call());
    let run = move || if is_nested { runtime.block_on(within_call(future)) } else { runtime.block_on(future) };
    let wait = || {
        thread::scope(|scope| {
            let thread = thread::Builder::new().name("resilience-call".to_owned()).spawn_scoped(scope, run);
            Ok(thread.map_err(cannot_start)?.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
        })
    };
    // A tool that blocks must not take a worker from the calls that wait for it. Another runtime may forbid this.
    if enclosing.id() == runtime.handle().id() { tokio::task::block_in_place(wait) } else { wait() }
}

/// It lasts as long as the process, since a side effect and the writes that follow a call outlive the call.
fn runtime() -> Result<&'static Runtime, Error> {
    static RUNTIME: OnceLock<Runtime> = OnceLock::new();
    static STARTING: std::sync::Mutex<()> = std::sync::Mutex::new(());
    if let Some(runtime) = RUNTIME.get() {
        return Ok(runtime);
    }
    // Only one is ever built: a spare could not be dropped inside another runtime.
    let _starting = crate::types::lock(&STARTING);
    if let Some(runtime) = RUNTIME.get() {
        return Ok(runtime);
    }
    let built = Builder::new_multi_thread().worker_threads(WORKERS).thread_name("resilience").enable_all().build();
    built.map(|built| RUNTIME.get_or_init(|| built)).map_err(cannot_start)
}

fn cannot_start(error: std::io::Error) -> Error {
    Error::new(ErrorKind::Connection, format!("this process cannot start a blocking call: {error}"))
}
