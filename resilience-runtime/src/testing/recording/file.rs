//! The file: JSON, with each event of a stream on a line of its own. People keep these, so fields may only be added.

use std::collections::BTreeMap;
use std::io::{Seek as _, Write as _};
use std::path::Path;
use std::{fs, io};

use base64::Engine as _;
use base64::prelude::BASE64_STANDARD;
use bytes::Bytes;
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json::value::{RawValue, to_raw_value};

const FORMAT: u32 = 1;
const MOST_BYTES: u64 = 256 << 20;

#[derive(Deserialize)]
pub(super) struct File {
    format: u32,
    /// The addresses that came from the environment, since an address can decide the protocol.
    #[serde(default)]
    pub(super) variables: BTreeMap<String, String>,
    /// In the order in which they began.
    pub(super) exchanges: Vec<Exchange>,
    /// Where on disk the head ends, and then each exchange. Empty if all must be written anew.
    #[serde(skip)]
    ends: Vec<u64>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Exchange {
    pub(super) model: String,
    pub(super) request: Value,
    pub(super) reply: Reply,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Reply {
    /// `None` if nothing arrived.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) status: Option<u16>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub(super) headers: BTreeMap<String, String>,
    /// A body that is one JSON value.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) json: Option<Box<RawValue>>,
    /// Any other text. A string is a line, and an object is an event's `data:` line with the blank line after it.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(super) lines: Vec<Box<RawValue>>,
    /// A body that is not text.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) base64: Option<String>,
    /// What came in place of the reply's end.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) failure: Option<Interruption>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Interruption {
    Connection,
    /// The call stopped waiting.
    Timeout,
}

impl File {
    pub(super) fn new() -> Self {
        Self { format: FORMAT, variables: BTreeMap::new(), exchanges: Vec::new(), ends: Vec::new() }
    }

    pub(super) fn read(path: &Path) -> io::Result<Self> {
        if fs::metadata(path)?.len() > MOST_BYTES {
            return Err(io::Error::other("it is over the limit of 256 MiB"));
        }
        let text = fs::read_to_string(path).map_err(|error| match error.kind() {
            io::ErrorKind::InvalidData => io::Error::other("it is not saved as UTF-8"),
            _ => error,
        })?;
        let file: Self = serde_json::from_str(text.trim_start_matches('\u{feff}'))?;
        if file.format != FORMAT {
            return Err(io::Error::other(format!("it has format {}, and this release reads {FORMAT}", file.format)));
        }
        Ok(file)
    }

    pub(super) fn set_variable(&mut self, name: String, address: String) {
        if self.variables.insert(name, address.clone()) != Some(address) {
            self.ends.clear();
        }
    }

    /// Writes the exchange at `changed` and those after it, so that a long recording takes linear time.
    pub(super) fn write(&mut self, path: &Path, changed: usize) -> io::Result<()> {
        let mut ends = std::mem::take(&mut self.ends);
        ends.truncate(changed + 1);
        let (start, mut text) = (ends.last().copied().unwrap_or(0), String::new());
        if ends.is_empty() {
            text = format!("{{\n  \"format\": {},\n", self.format);
            if !self.variables.is_empty() {
                text += &format!("  \"variables\": {},\n", indented(&self.variables, "\n  ")?);
            }
            text += "  \"exchanges\": [";
            ends.push(text.len() as u64);
        }
        for (at, exchange) in self.exchanges.iter().enumerate().skip(ends.len() - 1) {
            text.extend([if at == 0 { "\n    " } else { ",\n    " }, &indented(exchange, "\n    ")?]);
            ends.push(start + text.len() as u64);
        }
        text += "\n  ]\n}\n";
        let mut file = fs::File::options().write(true).create(true).truncate(false).open(path)?;
        file.seek(io::SeekFrom::Start(start))?;
        file.write_all(text.as_bytes())?;
        file.set_len(start + text.len() as u64)?;
        self.ends = ends;
        Ok(())
    }

    /// Makes sure that `write` will work, and leaves an earlier recording as it is.
    pub(super) fn prepare(path: &Path) -> io::Result<()> {
        if path.is_dir() {
            return Err(io::Error::other("it is a folder"));
        }
        path.parent().into_iter().try_for_each(fs::create_dir_all)?;
        let draft = path.with_added_extension(format!("{:x}.tmp", fastrand::u64(..)));
        fs::write(&draft, "").and_then(|()| fs::remove_file(draft))
    }
}

fn indented(value: &impl Serialize, line_break: &str) -> io::Result<String> {
    Ok(serde_json::to_string_pretty(value)?.replace('\n', line_break))
}

impl Reply {
    pub(super) fn set_body(&mut self, body: &[u8]) {
        let Ok(text) = str::from_utf8(body) else {
            self.base64 = Some(BASE64_STANDARD.encode(body));
            return;
        };
        self.json = container(text);
        let mut lines = text.lines().filter(|_| self.json.is_none()).peekable();
        while let Some(line) = lines.next() {
            let event = line.strip_prefix("data:").and_then(container).filter(|_| lines.next_if_eq(&"").is_some());
            self.lines.extend(event.or_else(|| to_raw_value(line).ok()));
        }
    }

    /// The body, one event at a time.
    pub(super) fn chunks(&self) -> Vec<Bytes> {
        let lines = self.lines.iter().map(|line| match serde_json::from_str::<String>(line.get()) {
            Ok(line) => line + "\n",
            Err(_) => format!("data: {}\n\n", on_one_line(line.get())),
        });
        let text = self.json.iter().map(|json| json.get().to_owned()).chain(lines).map(Bytes::from);
        text.chain(self.base64.iter().flat_map(|bytes| BASE64_STANDARD.decode(bytes)).map(Bytes::from)).collect()
    }
}

/// The text as it stands, if it is a JSON object or list, so that its numbers keep every digit.
fn container(text: &str) -> Option<Box<RawValue>> {
    let is_json = text.trim_start().starts_with(['{', '[']) && serde_json::from_str::<IgnoredAny>(text).is_ok();
    is_json.then(|| RawValue::from_string(on_one_line(text)).ok())?
}

/// In JSON, a line break is never inside a string. A provider or an editor may have put some between the values.
fn on_one_line(json: &str) -> String {
    json.lines().map(str::trim_ascii).collect()
}
