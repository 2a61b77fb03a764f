//! This program again, as another process. It takes its orders as JSON, and reports in lines of JSON.

use std::io::{BufRead, BufReader};
use std::process::{self, ChildStdout, Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use serde::Serialize;
use serde::de::DeserializeOwned;

pub const FLAG: &str = "--child";
const LONGEST_LIFE: Duration = Duration::from_secs(180);

/// A process that is killed when this is dropped.
pub struct Child {
    process: process::Child,
    output: BufReader<ChildStdout>,
}

/// The command for a child in `role`, under `wrapper` if that is not empty.
pub fn command(wrapper: &[&str], role: &str, orders: &impl Serialize) -> Result<Command> {
    let mut words = wrapper.iter().map(Into::into).chain([std::env::current_exe()?.into_os_string()]);
    let mut command = Command::new(words.next().context("no program to run")?);
    command.args(words).args([FLAG, role, &serde_json::to_string(orders)?]);
    Ok(command)
}

impl Child {
    pub fn start(command: &mut Command) -> Result<Self> {
        let started = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn();
        let program = command.get_program().display();
        let mut process = started.with_context(|| format!("cannot start `{program}`; install it"))?;
        let output = BufReader::new(process.stdout.take().context("the child has no output")?);
        Ok(Self { process, output })
    }

    pub fn line(&mut self) -> Result<String> {
        let mut line = String::new();
        ensure!(self.output.read_line(&mut line)? > 0, "a child process ended before it had reported");
        Ok(line)
    }

    /// Blocks until the child's next [`report`].
    pub fn receive<T: DeserializeOwned>(&mut self) -> Result<T> {
        Ok(serde_json::from_str(&self.line()?)?)
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        _ = self.process.kill();
        _ = self.process.wait();
    }
}

pub fn report(value: &impl Serialize) -> Result<()> {
    println!("{}", serde_json::to_string(value)?);
    Ok(())
}

/// Ends this [`Child`] if its parent dies, which closes its input.
pub fn end_with_parent() {
    std::thread::spawn(|| {
        _ = std::io::stdin().read_line(&mut String::new());
        process::exit(1);
    });
}

pub fn end_if_hung() {
    std::thread::spawn(|| {
        std::thread::sleep(LONGEST_LIFE);
        eprintln!("error: a child process was still running after {LONGEST_LIFE:?}");
        process::exit(1);
    });
}
