//! The settings of a server that runs as a child process.

use std::ffi::OsString;
use std::fmt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::child::Program;
use super::connection::{CONNECT_TIMEOUT, Endpoint, Transport};
use super::secrets::Secrets;
use super::server::Server;
use crate::Error;

/// A server to run as a child process. Its environment is empty but for what you give it.
///
/// When the last [`Server`] and the last of its tools are dropped, its input is closed. Two seconds later it is
/// killed, on Unix with every process of its group.
#[derive(Clone)]
#[must_use]
pub struct Stdio {
    program: Program,
    connect_timeout: Duration,
}

impl Stdio {
    /// A path, or a name to look for in the `PATH` that the child is given. No shell reads it.
    pub fn new(program: impl Into<OsString>) -> Self {
        Self { program: Program { path: program.into(), ..Program::default() }, connect_timeout: CONNECT_TIMEOUT }
    }

    /// Adds arguments.
    pub fn args(mut self, arguments: impl IntoIterator<Item = impl Into<OsString>>) -> Self {
        self.program.arguments.extend(arguments.into_iter().map(Into::into));
        self
    }

    /// Gives the child a variable.
    pub fn env(mut self, name: impl Into<OsString>, value: impl Into<OsString>) -> Self {
        self.program.variables.insert(name.into(), value.into());
        self
    }

    /// Gives the child those of these variables that this process has now. `npx` and `uvx` need `PATH` and `HOME`.
    pub fn inherit_env(mut self, names: impl IntoIterator<Item = impl Into<OsString>>) -> Self {
        let found = names.into_iter().map(Into::into).filter_map(|name| Some((name.clone(), std::env::var_os(name)?)));
        self.program.variables.extend(found);
        self
    }

    /// The child's working directory, by default this process's.
    pub fn current_dir(mut self, directory: impl Into<PathBuf>) -> Self {
        self.program.directory = Some(directory.into());
        self
    }

    /// The time to start and to list its tools, now and after each death. The default is 30 seconds.
    pub fn connect_timeout(mut self, timeout: Duration) -> Self {
        self.connect_timeout = timeout;
        self
    }

    /// Starts the server.
    ///
    /// # Errors
    ///
    /// `config` if the program cannot be run. Otherwise `connection`, `timeout` or `server`, with the end of what the
    /// child wrote to its standard error.
    pub async fn connect(self) -> Result<Server, Error> {
        let mut secrets = Secrets::default();
        for (name, value) in &self.program.variables {
            secrets.add(&name.to_string_lossy(), &value.to_string_lossy());
        }
        let arguments: Vec<String> = self.program.arguments.iter().map(|it| it.to_string_lossy().into()).collect();
        secrets.add_arguments(&arguments);
        let (name, transport) = (self.name(), Transport::Stdio(self.program));
        Server::connect(Endpoint::new(name, transport, secrets.into(), self.connect_timeout)).await
    }

    /// The file's name. It ends at a space, in case a whole command line with a secret was given as the program.
    fn name(&self) -> String {
        let path = self.program.path.to_string_lossy();
        let program = if Path::new(&*path).exists() { &path } else { path.split(' ').next().unwrap_or_default() };
        Path::new(program).file_name().unwrap_or_default().to_string_lossy().into()
    }
}

impl fmt::Debug for Stdio {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Stdio").field("program", &self.name()).finish_non_exhaustive()
    }
}
