//! Reads JSON Lines so that a bad line spoils only itself.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use anyhow::{Context, anyhow, ensure};
use serde_json::Value;

const MAX_FILE_MIB: usize = 64;
const MAX_LINE_KIB: usize = 32;

pub struct Line {
    /// From 1, blank lines included, as an editor counts.
    pub number: usize,
    pub text: anyhow::Result<String>,
}

pub fn read(path: &Path) -> anyhow::Result<Vec<Line>> {
    let (mut bytes, limit) = (Vec::new(), MAX_FILE_MIB << 20);
    File::open(path)?.take(limit as u64 + 1).read_to_end(&mut bytes)?;
    ensure!(bytes.len() <= limit, "it is over {MAX_FILE_MIB} MiB; split it");
    Ok(parse(&bytes))
}

pub fn parse(bytes: &[u8]) -> Vec<Line> {
    let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes);
    let lines = bytes.split(|byte| *byte == b'\n').map(<[u8]>::trim_ascii_end).zip(1..);
    lines.filter(|(line, _)| !line.is_empty()).map(|(line, number)| Line { number, text: text_of(line) }).collect()
}

fn text_of(line: &[u8]) -> anyhow::Result<String> {
    ensure!(line.len() <= MAX_LINE_KIB << 10, "longer than {MAX_LINE_KIB} KiB; shorten it");
    let line = str::from_utf8(line).ok().context("not UTF-8; save the file as UTF-8")?;
    let record: Value = serde_json::from_str(line)
        .map_err(|error| anyhow!("not JSON at column {}; write one whole object on each line", error.column()))?;
    let text = record["text"].as_str().filter(|text| !text.trim().is_empty());
    Ok(text.context(r#"no text; write {"text": "the message"}"#)?.to_owned())
}
