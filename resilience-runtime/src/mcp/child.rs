//! Runs a server's process, and leaves none of it behind.

use std::collections::{BTreeMap, VecDeque};
use std::ffi::OsString;
use std::io;
use std::path::PathBuf;
use std::process::Stdio;
use std::time::Duration;

use rmcp::RoleClient;
use rmcp::model::{ClientJsonRpcMessage, ServerJsonRpcMessage};
use rmcp::transport::Transport;
use rmcp::transport::async_rw::AsyncRwTransport;
use tokio::io::AsyncReadExt as _;
use tokio::process::{Child, ChildStderr, ChildStdin, ChildStdout, Command};
use tokio::task::JoinHandle;
use tokio::time::timeout;
use tokio_util::sync::{CancellationToken, DropGuard};

use super::failure::McpFailure;
use crate::ErrorKind;

/// The time to exit after its input is closed. `docker run` needs it to remove its container.
const GRACE: Duration = Duration::from_secs(2);
const STDERR_BYTES_KEPT: usize = 900;

#[derive(Clone, Default)]
pub(super) struct Program {
    pub(super) path: OsString,
    pub(super) arguments: Vec<OsString>,
    pub(super) variables: BTreeMap<OsString, OsString>,
    pub(super) directory: Option<PathBuf>,
}

impl Program {
    /// `ended` is cancelled when the process ends or closes its output. Cancelling it ends the process.
    pub(super) fn spawn(&self, ended: &CancellationToken) -> Result<(Pipes, Stderr), McpFailure> {
        let mut command = Command::new(&self.path);
        command.args(&self.arguments).env_clear().envs(&self.variables).kill_on_drop(true);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        if let Some(directory) = &self.directory {
            command.current_dir(directory);
        }
        #[cfg(unix)]
        command.process_group(0);
        let mut child = command.spawn().map_err(|error| self.not_started(&error))?;
        let (Some(input), Some(output), Some(stderr)) = (child.stdin.take(), child.stdout.take(), child.stderr.take())
        else {
            return Err(self.not_started(&io::ErrorKind::BrokenPipe.into()));
        };
        tokio::spawn(supervise(ProcessGroup(child.id()), child, ended.clone()));
        let lines = AsyncRwTransport::new(output, input);
        Ok((Pipes { lines, ended: Some(ended.clone().drop_guard()) }, Stderr(tokio::spawn(read_tail(stderr)))))
    }

    fn not_started(&self, error: &io::Error) -> McpFailure {
        use io::ErrorKind::{InvalidInput, NotADirectory, NotFound, PermissionDenied};
        let advice = match error.kind() {
            _ if self.directory.as_ref().is_some_and(|directory| !directory.is_dir()) => "; check `current_dir`",
            NotFound if self.path.as_encoded_bytes().contains(&b' ') => "; give its arguments with `args`",
            NotFound => "; give its full path, or a `PATH` with `inherit_env([\"PATH\"])`",
            _ => "",
        };
        let is_config = matches!(error.kind(), NotFound | NotADirectory | PermissionDenied | InvalidInput);
        let kind = if is_config { ErrorKind::Config } else { ErrorKind::Connection };
        McpFailure::refused(kind, format!("the program could not be started: {error}{advice}"))
    }
}

async fn supervise(group: ProcessGroup, mut child: Child, ended: CancellationToken) {
    ended.run_until_cancelled(child.wait()).await;
    ended.cancel();
    let _ = timeout(GRACE, child.wait()).await;
    // This also closes pipes that the server's own children hold, so that calls in flight learn of its end.
    drop(group);
    let _ = child.kill().await;
}

/// Kills a launcher's children with it, also when the runtime ends and drops its tasks.
#[cfg_attr(not(unix), allow(dead_code))]
struct ProcessGroup(Option<u32>);

impl Drop for ProcessGroup {
    fn drop(&mut self) {
        #[cfg(unix)]
        if let Some(group) = self.0.and_then(|id| rustix::process::Pid::from_raw(id.try_into().ok()?)) {
            let _ = rustix::process::kill_process_group(group, rustix::process::Signal::KILL);
        }
    }
}

/// A child's input and output, as lines of JSON.
pub(super) struct Pipes {
    lines: AsyncRwTransport<RoleClient, ChildStdout, ChildStdin>,
    ended: Option<DropGuard>,
}

impl Transport<RoleClient> for Pipes {
    type Error = io::Error;

    fn send(&mut self, message: ClientJsonRpcMessage) -> impl Future<Output = io::Result<()>> + Send + 'static {
        self.lines.send(message)
    }

    async fn receive(&mut self) -> Option<ServerJsonRpcMessage> {
        let message = self.lines.receive().await;
        // Before any call fails, so that the next one is not given to this connection and left in doubt.
        if message.is_none() {
            self.ended = None;
        }
        message
    }

    async fn close(&mut self) -> io::Result<()> {
        self.lines.close().await
    }
}

/// The end of what a child writes to its standard error. It is read all along, or a full pipe would block the child.
pub(super) struct Stderr(JoinHandle<String>);

impl Stderr {
    /// Waits for the child to end.
    pub(super) async fn tail(self) -> String {
        timeout(GRACE + GRACE, self.0).await.ok().and_then(Result::ok).unwrap_or_default()
    }
}

async fn read_tail(mut stderr: ChildStderr) -> String {
    let (mut tail, mut buffer, mut is_cut) = (VecDeque::<u8>::new(), vec![0; 8 << 10], false);
    while let Ok(count @ 1..) = stderr.read(&mut buffer).await {
        tail.extend(&buffer[..count]);
        is_cut |= tail.drain(..tail.len().saturating_sub(STDERR_BYTES_KEPT)).len() > 0;
    }
    let text = String::from_utf8_lossy(tail.make_contiguous());
    // A word that was cut could be the end of a secret, which no redaction would recognise.
    if is_cut { text.trim_start_matches(|c: char| !c.is_whitespace()).into() } else { text.into() }
}
