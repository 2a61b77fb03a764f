use std::fmt;
use std::sync::Arc;

use super::Failure;

/// Room for the largest signed tokens. Servers refuse a longer header.
const LONGEST_KEY: usize = 16 << 10;
/// How many bytes tell a key from the prefix that all of its vendor's keys have.
const TELLING_START: usize = 12;

/// A credential. It has no `Display` and no `Serialize`, and its `Debug` shows nothing.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct Secret(Arc<str>);

impl Secret {
    /// Trims the value, since keys read from files and secret stores often end in a newline.
    pub(crate) fn new(value: &str) -> Self {
        Self(value.trim().into())
    }

    /// The signature and the tokens in the query of a signed URL, as they are written there.
    pub(crate) fn in_url(url: &str) -> impl Iterator<Item = Self> {
        let pairs = url.split_once('?').into_iter().flat_map(|(_, query)| query.split('&'));
        let signs = |name: &str| ["signature", "sig"].iter().any(|end| name.to_ascii_lowercase().ends_with(end));
        (pairs.filter_map(|pair| pair.split_once('=')))
            .filter(move |(name, _)| signs(name) || resilience_policy::names_a_secret(name))
            .map(|(_, value)| Self::new(value))
    }

    pub(crate) fn expose(&self) -> &str {
        &self.0
    }

    pub(crate) fn check_length(&self) -> Result<(), Failure> {
        match self.0.len() {
            ..=LONGEST_KEY => Ok(()),
            bytes => Err(Failure::config(format!("the API key has {bytes} bytes, over the limit of 16 KiB"))),
        }
    }

    /// Removes the credential from a text that a provider wrote, and also the start of it that a cut has left.
    pub(crate) fn redact(&self, text: &mut String) {
        let start = &self.0[..self.0.floor_char_boundary(TELLING_START)];
        // Local servers get placeholders such as "x", and replacing those would only shred the message.
        if start.len() < 4 || !text.contains(start) {
            return;
        }
        let (mut clean, mut rest) = (String::new(), text.as_str());
        while let Some((before, found)) = rest.find(start).map(|at| rest.split_at(at)) {
            let matching = found.chars().zip(self.0.chars()).take_while(|(said, own)| said == own);
            rest = &found[matching.map(|(said, _)| said.len_utf8()).sum()..];
            clean.extend([before, "[redacted]"]);
        }
        *text = clean + rest;
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("[redacted]")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn whole_and_cut_copies_are_removed_and_a_masked_one_is_left() {
        let mut text = "sk-proj-é123456789, sk-proj-é12345… and sk-proj-****6789".to_owned();
        Secret::new("sk-proj-é123456789\n").redact(&mut text);
        assert_eq!(text, "[redacted], [redacted]… and sk-proj-****6789");
    }
}
