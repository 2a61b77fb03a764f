//! What was wrong with an answer, bounded, and worded for the model that has to put it right.

use std::fmt::{Display, Write};

use crate::types::excerpt;

const MAX_PROBLEMS: usize = 10;
const PROBLEM_CHARS: usize = 400;
const PATH_CHARS: usize = 160;
const SUMMARY_CHARS: usize = 200;

/// Why an answer was not accepted.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct ValidationError {
    problems: Vec<String>,
    unlisted: usize,
    /// Replaces the usual request to send the answer again.
    instruction: Option<String>,
}

impl ValidationError {
    /// A problem with the answer as a whole.
    pub(crate) fn new(problem: impl Display) -> Self {
        Self { problems: vec![excerpt(&problem.to_string(), PROBLEM_CHARS)], ..Self::default() }
    }

    /// A problem that the model mends by doing something else than answering again.
    pub(crate) fn with_instruction(problem: &str, instruction: String) -> Self {
        Self { instruction: Some(instruction), ..Self::new(problem) }
    }

    /// Adds a problem at a JSON path. Past the limit it is only counted.
    pub(super) fn add(&mut self, path_and_problem: impl FnOnce() -> (String, String)) {
        if self.problems.len() < MAX_PROBLEMS {
            let (path, problem) = path_and_problem();
            self.problems.push(format!("{}: {}", excerpt(&path, PATH_CHARS), excerpt(&problem, PROBLEM_CHARS)));
        } else {
            self.unlisted += 1;
        }
    }

    pub(super) fn at(path: String, problem: impl Display) -> Self {
        let mut invalid = Self::default();
        invalid.add(|| (path, problem.to_string()));
        invalid
    }

    /// One short line, for an error.
    pub(crate) fn summary(&self) -> String {
        let first = excerpt(self.problems.first().map_or("", String::as_str), SUMMARY_CHARS);
        match self.problems.len().saturating_sub(1) + self.unlisted {
            0 => first,
            more => format!("{first} (and {more} more)"),
        }
    }

    /// The user message that follows the rejected answer. `structured` is false when plain text was asked for.
    pub(crate) fn re_ask(&self, structured: bool) -> String {
        if let Some(instruction) = &self.instruction {
            return instruction.clone();
        }
        let request = if structured {
            "Fix this and send the whole answer again as one JSON value that matches the schema. \
             Write only the JSON, with no other text."
        } else {
            "Fix this and send the whole answer again."
        };
        format!("Your answer could not be used:\n{}{request}", self.list())
    }

    /// The result of a tool call whose arguments were rejected.
    pub(crate) fn for_tool(&self) -> String {
        format!(
            "The tool was not run, because its arguments are invalid:\n{}Fix this and call the tool again.",
            self.list()
        )
    }

    fn list(&self) -> String {
        let mut list = String::new();
        for problem in &self.problems {
            let _ = writeln!(list, "- {problem}");
        }
        if self.unlisted > 0 {
            let _ = writeln!(list, "- and {} more", self.unlisted);
        }
        list
    }
}
