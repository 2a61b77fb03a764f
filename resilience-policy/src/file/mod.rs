//! Reads `resilience.toml`. No message repeats a line of the file, since the line may hold a secret.

mod json;
mod model;
pub(crate) mod reader;
mod tables;

use toml::de::DeTable;

use self::reader::{Entry, Reader};
use crate::Config;
use crate::config::check::Fault;

const LARGEST_FILE: usize = 1 << 20;

impl Config {
    /// Reads and checks the text of a file.
    ///
    /// # Errors
    /// Every mistake in the order of the file, each starting with `file_name` and its line. Text that is not TOML
    /// gives its first syntax error.
    pub fn parse(text: &str, file_name: &str) -> Result<Self, Vec<String>> {
        if text.len() > LARGEST_FILE {
            return Err(vec![format!("{file_name}:1: the file has {} bytes, over the limit of 1 MiB", text.len())]);
        }
        let text = text.strip_prefix('\u{feff}').unwrap_or(text);
        let root = match DeTable::parse(text) {
            Ok(root) => root.into_inner(),
            Err(error) => {
                let message = format!("this is not valid TOML: {}", error.message());
                return Err(with_lines(vec![(error.span().map_or(0, |span| span.start), message)], text, file_name));
            }
        };
        let mut reader = Reader::default();
        let config = tables::config(&mut reader, &Entry::all(&root, &[]));
        let mut faults = config.faults();
        faults.retain(|fault| !reader.explains(fault));
        faults.extend(reader.into_faults());
        if faults.is_empty() {
            return Ok(config);
        }
        Err(with_lines(faults.iter().map(|fault| (offset(&root, fault), fault.text())).collect(), text, file_name))
    }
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
