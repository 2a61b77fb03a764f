//! Walks the file's tables, and collects mistakes so that all of them come at once.

use std::collections::BTreeSet;

use toml::de::{DeTable, DeValue};

use crate::config::check::Fault;
use crate::keys::names::shared_keys;
use crate::text::{secret, shown, suggest};
use crate::{Problem, Value, nearest, parse_duration};

/// One key of the file, with its value.
pub(super) struct Entry<'a> {
    /// The names of the enclosing tables.
    pub table: Vec<&'a str>,
    pub key: &'a str,
    pub value: &'a DeValue<'a>,
}

impl<'a> Entry<'a> {
    pub fn all(table: &'a DeTable<'a>, path: &[&'a str]) -> Vec<Self> {
        table
            .iter()
            .map(|(key, value)| Self { table: path.to_vec(), key: key.get_ref(), value: value.get_ref() })
            .collect()
    }

    fn path_of(&self, key: &str) -> Vec<String> {
        self.table.iter().chain([&key]).map(|name| (*name).to_owned()).collect()
    }
}

#[derive(Default)]
pub(super) struct Reader {
    faults: Vec<Fault>,
    /// The keys that could not be read, or that a misspelt key stood for.
    unread: BTreeSet<Vec<String>>,
}

impl Reader {
    pub fn into_faults(self) -> Vec<Fault> {
        self.faults
    }

    /// Whether a fault of the configuration merely follows from a key that could not be read.
    pub fn explains(&self, fault: &Fault) -> bool {
        let table_referred_to = match fault.path.last().map(String::as_str) {
            Some("default" | "model" | "fallback") => Some("models"),
            Some("bulkhead") => Some("bulkheads"),
            _ => None,
        };
        (1..=fault.path.len()).any(|length| self.unread.contains(&fault.path[..length]))
            || table_referred_to.is_some_and(|table| self.unread.contains([table.to_owned()].as_slice()))
    }

    pub fn refuse(&mut self, entry: &Entry<'_>, message: String) {
        self.refuse_item(entry, None, message);
    }

    fn refuse_item(&mut self, entry: &Entry<'_>, item: Option<usize>, message: String) {
        self.unread.insert(entry.path_of(entry.key));
        self.faults.push(Fault { path: entry.path_of(entry.key), item, message });
    }

    pub fn refuse_secret(&mut self, entry: &Entry<'_>) {
        let instead = match entry.table.as_slice() {
            ["store"] => "put the whole URL in an environment variable, and name that in `url_env`",
            ["models", _, "headers"] => "put it in an environment variable, and name that in `headers_env`",
            _ => "put it in an environment variable, and name that in the model's `api_key_env` or `headers_env`",
        };
        let key = shown(entry.key);
        self.refuse(entry, format!("`{key}` holds a secret, and this file is compiled into the program: {instead}"));
    }

    /// Reports that `table` lacks a key, unless the key is there but could not be read.
    pub fn require(&mut self, table: &Entry<'_>, key: &str) {
        let mut path = table.path_of(table.key);
        path.push(key.to_owned());
        let fault = Fault { path, item: None, message: format!("`{key}` is missing: add it") };
        if !self.explains(&fault) {
            self.unread.insert(fault.path.clone());
            self.faults.push(fault);
        }
    }

    /// The entries of a table.
    pub fn table<'a>(&mut self, entry: &Entry<'a>) -> Vec<Entry<'a>> {
        let path = [entry.table.as_slice(), &[entry.key]].concat();
        if let Some(table) = entry.value.as_table() {
            return Entry::all(table, &path);
        }
        let header = path.iter().map(|name| shown(name)).collect::<Vec<_>>().join(".");
        self.refuse(entry, format!("`{}` must be a table, with its keys under a line `[{header}]`", shown(entry.key)));
        Vec::new()
    }

    /// The entry's value, as `read` understands it.
    pub fn read<T>(&mut self, entry: &Entry<'_>, read: impl FnOnce(&Value, &str) -> Result<T, String>) -> Option<T> {
        self.read_items(entry, |value| read(value, &shown(entry.key)).map_err(|why| vec![Problem::new(None, why)]))
    }

    /// As [`Self::read`], for a reading that can blame the items of a list.
    pub fn read_items<T>(
        &mut self,
        entry: &Entry<'_>,
        read: impl FnOnce(&Value) -> Result<T, Vec<Problem>>,
    ) -> Option<T> {
        if entry.value.as_str().is_some_and(secret::is_key) && !entry.key.ends_with("_env") {
            self.refuse_secret(entry);
            return None;
        }
        let value = plain(entry.value).map_err(|found| format!("`{}` cannot be {found}", shown(entry.key)));
        let problems = match value.map(|value| read(&value)) {
            Ok(Ok(value)) => return Some(value),
            Ok(Err(problems)) => problems,
            Err(message) => vec![Problem::new(None, message)],
        };
        for problem in problems {
            self.refuse_item(entry, problem.item, problem.message);
        }
        None
    }

    /// Reports a key that its table does not have.
    pub fn unknown(&mut self, entry: &Entry<'_>, known: &[&str]) {
        let key = entry.key;
        // A misspelt `timeout_first_token` also ends in "token".
        let is_secret = |text| secret::is_key(text) || (secret::names_a_secret(key) && parse_duration(text).is_err());
        if entry.value.as_str().is_some_and(is_secret) {
            return self.refuse_secret(entry);
        }
        let message = if key == "default" {
            "`default` belongs at the top of the file: move it above the first table".to_owned()
        } else if matches!(entry.table.as_slice(), [] | ["models", _])
            && !entry.value.is_table()
            && shared_keys().any(|shared| shared == key && key != "model")
        {
            format!("`{key}` is a key of a function: move it to `[defaults]`, a named policy or the attribute")
        } else {
            let meant = match key {
                "model" if known.contains(&"name") => Some("name"),
                "model" if entry.table.is_empty() && !entry.value.is_table() => Some("default"),
                _ => nearest(key, known.iter().copied()),
            };
            self.unread.extend(meant.map(|meant| entry.path_of(meant)));
            suggest::worded("key", key, meant, known)
        };
        self.refuse(entry, message);
    }
}

/// The value, or what it is instead of a plain one. The TOML parser bounds the depth.
pub(crate) fn plain(value: &DeValue<'_>) -> Result<Value, &'static str> {
    const TOO_LARGE: &str = "so large a number";
    match value {
        DeValue::String(text) => Ok(Value::Str(text.replace("\r\n", "\n"))),
        DeValue::Integer(number) => {
            i64::from_str_radix(number.as_str(), number.radix()).map(Value::Int).map_err(|_| TOO_LARGE)
        }
        DeValue::Float(number) => number.as_str().parse().map(Value::Float).map_err(|_| TOO_LARGE),
        DeValue::Boolean(flag) => Ok(Value::Bool(*flag)),
        DeValue::Array(items) => {
            items.iter().map(|item| plain(item.get_ref())).collect::<Result<_, _>>().map(Value::List)
        }
        DeValue::Datetime(_) => Err("a date or a time of day: put text in quotes"),
        DeValue::Table(table) => {
            let fields = table.iter().map(|(name, value)| Ok((name.get_ref().to_string(), plain(value.get_ref())?)));
            fields.collect::<Result<_, _>>().map(Value::Table)
        }
    }
}
