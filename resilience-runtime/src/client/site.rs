//! What the macros record about an annotated function.

use std::collections::BTreeMap;
use std::sync::Mutex;

use resilience_policy::{Config, Keys, Rules};

use crate::types::{Failure, lock};

pub(super) const FILE_NAME: &str = "resilience.toml";
pub(super) const CONFIG_VARIABLE: &str = "RESILIENCE_CONFIG";

/// One annotated function.
#[derive(Debug)]
pub struct Site {
    /// The `type_name` of a function item that is nested in it.
    pub path: fn() -> &'static str,
    /// The keys of its attribute that hold plain values.
    pub keys: fn() -> Keys,
    /// The files that it was checked against.
    pub files: Embedded,
}

/// The texts of the `resilience.toml` files that a crate was compiled with.
#[derive(Clone, Copy, Debug)]
pub struct Embedded {
    /// The one nearest to the crate.
    pub nearest: Option<&'static str>,
    /// The workspace root's, when that is another file.
    pub root: Option<&'static str>,
}

impl Site {
    pub(super) fn address(&'static self) -> usize {
        std::ptr::from_ref(self).addr()
    }

    pub(super) fn name(&self) -> String {
        function_path((self.path)())
    }
}

impl Embedded {
    pub(super) fn workspace_rules(self) -> Result<Option<Rules>, Failure> {
        // A function whose keys are expressions is checked on every call, and should not parse the file each time.
        static PARSED: Mutex<BTreeMap<&str, Rules>> = Mutex::new(BTreeMap::new());
        let Some(text) = self.root.or(self.nearest) else { return Ok(None) };
        let mut parsed = lock(&PARSED);
        if !parsed.contains_key(text) {
            parsed.insert(text, parse(text, FILE_NAME)?.rules);
        }
        Ok(parsed.get(text).cloned())
    }
}

pub(super) fn parse(text: &str, file_name: &str) -> Result<Config, Failure> {
    Config::parse(text, file_name).map_err(|problems| Failure::config(problems.join("; ")))
}

/// Journals are stored under this name, so it leaves out what compilers print differently: closures and generic
/// arguments.
fn function_path(nested_item: &str) -> String {
    let mut plain = String::new();
    // For each open bracket, whether it holds generic arguments rather than `Type as Trait` or `impl Type`.
    let mut brackets: Vec<bool> = Vec::new();
    let mut previous = ':';
    for c in nested_item.chars() {
        match c {
            '<' => brackets.push(previous != ':' && previous != '<'),
            '>' if previous != '-' => drop(brackets.pop()),
            _ if brackets.contains(&true) => {}
            _ => plain.push(c),
        }
        previous = c;
    }
    let mut segments: Vec<&str> = plain.split("::").filter(|segment| !segment.starts_with('{')).collect();
    segments.pop();
    segments.join("::")
}

#[cfg(test)]
mod tests {
    use super::function_path;

    #[test]
    fn names_leave_out_closures_and_generic_arguments() {
        for (printed, name) in [
            ("app::dinner::{{closure}}::here", "app::dinner"),
            ("app::Chef<'_, fn() -> u8>::suggest::{{closure}}::{closure#0}::SITE", "app::Chef::suggest"),
            ("<app::Chef<T> as app::Cook<alloc::vec::Vec<u8>>>::suggest::here", "app::Chef as app::Cook::suggest"),
        ] {
            assert_eq!(function_path(printed), name);
        }
    }
}
