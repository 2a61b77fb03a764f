//! A progress bar on standard error, when that is a terminal.

use std::io::{IsTerminal as _, Write as _, stderr};

const WIDTH: usize = 30;
const CLEAR_LINE: &str = "\r\x1b[2K";

/// It erases itself when dropped.
pub(super) struct Progress {
    unit: &'static str,
    done: usize,
    total: usize,
}

impl Progress {
    pub(super) fn start(total: usize, unit: &'static str) -> Self {
        let progress = Self { unit, done: 0, total };
        show(&progress.line());
        progress
    }

    pub(super) fn advance(&mut self) {
        self.done += 1;
        show(&self.line());
    }

    fn line(&self) -> String {
        let Self { unit, done, total } = *self;
        format!("[{:WIDTH$}] {done}/{total} {unit}", "#".repeat(WIDTH * done / total.max(1)))
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        show("");
    }
}

fn show(line: &str) {
    if stderr().is_terminal() {
        _ = write!(stderr(), "{CLEAR_LINE}{line}");
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_bar_fills_in_proportion() {
        assert_eq!(Progress { unit: "cases", done: 1, total: 3 }.line(), "[##########                    ] 1/3 cases");
    }
}
