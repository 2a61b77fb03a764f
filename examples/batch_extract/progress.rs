//! Counts the lines, with a bar on standard error when that is a terminal.

use std::io::{self, IsTerminal};

use anyhow::ensure;
use resilience_runtime::Source;

use crate::JOURNAL;

const WIDTH: usize = 30;

pub struct Progress {
    total: usize,
    extracted: usize,
    replayed: usize,
    failed: usize,
    on_terminal: bool,
}

impl Progress {
    pub fn start(total: usize) -> Self {
        let progress = Self { total, extracted: 0, replayed: 0, failed: 0, on_terminal: io::stderr().is_terminal() };
        progress.draw();
        progress
    }

    pub fn answered(&mut self, source: Source) {
        match source {
            Source::Replay => self.replayed += 1,
            _ => self.extracted += 1,
        }
        self.draw();
    }

    pub fn failed(&mut self) {
        self.failed += 1;
        self.draw();
    }

    /// Clears the bar, to make way for a line of output.
    pub fn hide(&self) {
        if self.on_terminal {
            eprint!("\r\x1b[K");
        }
    }

    /// Prints the counts. It is an error unless every line has its answer.
    pub fn finish(self) -> anyhow::Result<()> {
        let Self { total, extracted, replayed, failed, .. } = self;
        self.hide();
        eprintln!("{extracted} extracted, {replayed} replayed from {JOURNAL}, {failed} failed");
        ensure!(self.done() == total, "interrupted after {} of {total} lines; run it again to resume", self.done());
        ensure!(failed == 0, "{failed} of {total} lines failed; a second run replays the others");
        Ok(())
    }

    fn done(&self) -> usize {
        self.extracted + self.replayed + self.failed
    }

    fn draw(&self) {
        if self.on_terminal {
            let bar = "#".repeat(WIDTH * self.done() / self.total.max(1));
            eprint!("\r[{bar:WIDTH$}] {}/{}", self.done(), self.total);
        }
    }
}
