use std::fmt;
use std::sync::Arc;

/// A credential. It has no `Display` and no `Serialize`, and its `Debug` shows nothing.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct Secret(Arc<str>);

impl Secret {
    /// Trims the value, since keys read from files and secret stores often end in a newline.
    pub(crate) fn new(value: &str) -> Self {
        Self(value.trim().into())
    }

    pub(crate) fn expose(&self) -> &str {
        &self.0
    }

    /// Removes the credential from a text that a provider wrote.
    pub(crate) fn redact(&self, text: &mut String) {
        // Local servers get placeholders such as "x", and replacing those would only shred the message.
        if self.0.len() >= 4 && text.contains(&*self.0) {
            *text = text.replace(&*self.0, "[redacted]");
        }
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("[redacted]")
    }
}
