//! A `redis-server` of the benchmark's own, on a free loopback port.

use std::net::{Ipv4Addr, TcpListener};
use std::process::Command;

use anyhow::{Context, Result};
use rustix::process::{Signal, kill_process};
use tempfile::TempDir;

use super::child::Child;

pub struct Redis {
    pub url: String,
    server: Child,
    _folder: TempDir,
}

impl Redis {
    pub fn start() -> Result<Self> {
        let port = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?.local_addr()?.port().to_string();
        let folder = TempDir::new()?;
        let settings = ["--bind", "127.0.0.1", "--port", &port, "--save", ""];
        let mut server = Child::start(Command::new("redis-server").args(settings).current_dir(&folder))?;
        while !server.line().context("redis-server did not start")?.contains("Ready to accept") {}
        Ok(Self { url: format!("redis://127.0.0.1:{port}"), server, _folder: folder })
    }

    /// Freezes the server for good. Its connections stay open, and the kernel still accepts new ones.
    pub fn hang(&self) -> Result<()> {
        Ok(kill_process(self.server.id(), Signal::STOP)?)
    }
}
