//! What the macros record about an annotated function.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use resilience_policy::{Config, Keys};

use crate::types::{Failure, lock};

pub(super) const FILE_NAME: &str = "resilience.toml";
pub(super) const CONFIG_VARIABLE: &str = "RESILIENCE_CONFIG";
const PROFILE_VARIABLE: &str = "RESILIENCE_PROFILE";
pub(super) const MODEL_VARIABLE: &str = "RESILIENCE_MODEL";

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

/// The `resilience.toml` files that a crate was compiled with.
#[derive(Clone, Copy, Debug)]
pub struct Embedded {
    /// The one nearest to the crate.
    pub nearest: Option<EmbeddedFile>,
    /// The workspace root's, when that is another file.
    pub root: Option<EmbeddedFile>,
    /// The crate is a git or registry dependency, so its files choose no model and set no rule at run time.
    pub in_dependency: bool,
}

/// One of those files.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct EmbeddedFile {
    /// Its path from the workspace's root.
    pub name: &'static str,
    /// Its content.
    pub text: &'static str,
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
    /// The file that may configure a client.
    pub(super) fn for_client(self) -> Option<EmbeddedFile> {
        self.nearest.filter(|_| !self.in_dependency)
    }

    /// The file whose rules hold under any client.
    pub(super) fn for_rules(self) -> Result<Option<Arc<Config>>, Failure> {
        self.root.or(self.nearest).filter(|_| !self.in_dependency).map(EmbeddedFile::parsed).transpose()
    }

    /// A dependency's own file, which is empty if it has none. `None` for the application's crates.
    pub(super) fn of_dependency(self) -> Result<Option<Arc<Config>>, Failure> {
        self.in_dependency.then(|| self.nearest.unwrap_or(EmbeddedFile::EMPTY).parsed()).transpose()
    }
}

impl EmbeddedFile {
    pub(super) const EMPTY: Self = Self { name: FILE_NAME, text: "" };

    fn parsed(self) -> Result<Arc<Config>, Failure> {
        // A function whose keys are expressions is checked on every call, and should not parse the file each time.
        static PARSED: Mutex<BTreeMap<EmbeddedFile, Arc<Config>>> = Mutex::new(BTreeMap::new());
        let mut parsed = lock(&PARSED);
        if let Some(config) = parsed.get(&self) {
            return Ok(Arc::clone(config));
        }
        let config = Arc::new(Config::parse(self.text, self.name).map_err(refused)?);
        parsed.insert(self, Arc::clone(&config));
        Ok(config)
    }
}

/// A client's file, under the profile that the environment names.
pub(super) fn parse(text: &str, file_name: &str) -> Result<Config, Failure> {
    Config::parse_profile(text, file_name, super::env(PROFILE_VARIABLE).as_deref()).map_err(refused)
}

fn refused(problems: Vec<String>) -> Failure {
    Failure::config(problems.join("; "))
}

/// Cached answers are stored under this name, so it leaves out what compilers print differently: closures and generic
/// arguments.
pub(super) fn function_path(nested_item: &str) -> String {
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
