//! A mistake in a function's policy, and where to point at it.

use std::fmt;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Problem {
    /// The key to blame. `None` when the function wrote nothing that bears on the mistake.
    pub key: Option<&'static str>,
    /// The item to blame, when the key holds a list.
    pub item: Option<usize>,
    /// Blame the key's name rather than its value.
    pub on_name: bool,
    /// The reason and the fix.
    pub message: String,
}

impl Problem {
    pub(crate) fn new(key: Option<&'static str>, message: String) -> Self {
        Self { key, item: None, on_name: false, message }
    }

    pub(crate) fn on_name(self) -> Self {
        Self { on_name: true, ..self }
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}
