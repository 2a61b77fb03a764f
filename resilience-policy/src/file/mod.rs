//! Reads `resilience.toml`. No message repeats a line of the file, since the line may hold a secret.

mod budget;
mod json;
mod model;
mod pool;
mod profiles;
pub(crate) mod reader;
mod tables;

use std::fs::File;
use std::io::{self, Read as _};
use std::path::Path;

use toml::de::DeTable;

use self::reader::{Entry, Reader};
use crate::Config;
use crate::config::check::Fault;

const LARGEST_FILE: usize = 1 << 20;

/// The text of a configuration file. No more of it is read than the limit allows.
///
/// # Errors
/// The file cannot be read, is over the limit, or is not UTF-8.
pub fn read_file(path: &Path) -> io::Result<String> {
    let mut bytes = Vec::new();
    File::open(path)?.take(LARGEST_FILE as u64 + 1).read_to_end(&mut bytes)?;
    if bytes.len() > LARGEST_FILE {
        return Err(io::Error::new(io::ErrorKind::FileTooLarge, "the file is over the limit of 1 MiB"));
    }
    String::from_utf8(bytes).map_err(|_| io::Error::new(io::ErrorKind::InvalidData, "save this file as UTF-8"))
}

impl Config {
    /// Reads and checks the text of a file.
    ///
    /// # Errors
    /// Every mistake in the order of the file, each starting with `file_name` and its line. Text that is not TOML
    /// gives its first syntax error.
    pub fn parse(text: &str, file_name: &str) -> Result<Self, Vec<String>> {
        Self::parse_profile(text, file_name, None)
    }

    /// As [`Self::parse`], with `[profiles.NAME]` laid over the rest. Every profile is checked, whichever is chosen.
    ///
    /// # Errors
    /// Also if the file has profiles and `profile` is none of them.
    pub fn parse_profile(text: &str, file_name: &str, profile: Option<&str>) -> Result<Self, Vec<String>> {
        if text.len() > LARGEST_FILE {
            return Err(vec![format!("{file_name}:1: the file has {} bytes, over the limit of 1 MiB", text.len())]);
        }
        let text = text.strip_prefix('\u{feff}').unwrap_or(text);
        let root =
            DeTable::parse(text).map_err(|error| with_lines(vec![syntax(&error, text)], text, file_name))?.into_inner();
        let chosen = read(&root).and_then(|base| profiles::choose(&root, base, profile));
        let config = chosen.map_err(|mistakes| with_lines(mistakes, text, file_name))?;
        Ok(Self { rules: config.rules.written_in(file_name), ..config })
    }
}

/// A mistake, after its offset in the file.
type Located = (usize, String);

fn read(root: &DeTable<'_>) -> Result<Config, Vec<Located>> {
    let mut reader = Reader::default();
    let config = tables::config(&mut reader, &Entry::all(root, &[]));
    let mut faults = config.faults();
    faults.retain(|fault| !reader.explains(fault));
    faults.extend(reader.into_faults());
    if faults.is_empty() {
        return Ok(config);
    }
    Err(faults.iter().map(|fault| (offset(root, fault), fault.text())).collect())
}

/// A syntax error with its offset.
fn syntax(error: &toml::de::Error, text: &str) -> (usize, String) {
    let offset = error.span().map_or(0, |span| span.start);
    let line = text.get(offset..).and_then(|rest| rest.lines().next()).unwrap_or_default();
    // Text pasted from a web page brings these, and they look like the real thing.
    let pasted = line.contains(['\u{a0}', '“', '”', '‘', '’']);
    let hint = if pasted { ". The line has a curly quote or a non-breaking space: type a plain one" } else { "" };
    (offset, format!("this is not valid TOML: {}{hint}", error.message()))
}

/// Where the faulty key or item stands, or for a missing key, its table.
fn offset(root: &DeTable<'_>, fault: &Fault) -> usize {
    let (mut table, mut offset) = (root, 0);
    for name in &fault.path {
        let Some((key, value)) = table.get_key_value(name.as_str()) else { break };
        offset = key.span().start;
        let Some(inner) = value.get_ref().as_table() else {
            let item = fault.item.and_then(|index| value.get_ref().as_array()?.get(index));
            return item.map_or(offset, |item| item.span().start);
        };
        table = inner;
    }
    offset
}

fn with_lines(mut messages: Vec<(usize, String)>, text: &str, file_name: &str) -> Vec<String> {
    let line_ends: Vec<usize> = text.match_indices('\n').map(|(offset, _)| offset).collect();
    messages.sort_by_key(|(offset, _)| *offset);
    let line = |offset| line_ends.partition_point(|end| *end < offset) + 1;
    messages.into_iter().map(|(offset, message)| format!("{file_name}:{}: {message}", line(offset))).collect()
}
